"""Masks and true points on a labelled person: the paper's Figures 2 to 7."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..body import BENDS, HALF_WIDTHS, HEAD, PARTS, P, axes, body_size, directions
from ..data.sample import Sample
from ..geometry.crop import Crop, frame_crop
from ..geometry.figure import Figure
from ..geometry.surface import SECTIONS, Surface, section_queries
from ..masks.generate import Masked
from ..models.tokenpose.encodings import template
from ..queries import HEAD_EXTENSION, Queries
from ..skeletons import BODY
from .figures import Plot, gallery
from .overlay import WHITE, YELLOW, closeup, dots, line, paint_skeleton, tint

RED, GREEN, BLUE, ORANGE = (255, 40, 40), (40, 220, 60), (60, 130, 255), (255, 150, 0)


def mask_picture(sample: Sample, side: int = 320) -> np.ndarray:
    """A person with their mask and joints."""
    figure, picture = sample.figure(), sample.picture()
    crop = frame_crop(sample.joints, picture.shape, side)
    canvas = crop.cut(tint(picture, figure.mask, tuple(figure.origin)))
    dots(canvas, crop.to_crop(sample.joints), WHITE, 2)
    return canvas


def true_outlines(sample: Sample, side: int = 480) -> np.ndarray:
    """The true cross-sections, drawn as a model's are."""
    sections = np.pad(sample.figure().points(section_queries()).xy, ((0, 0), (0, 1)), constant_values=1)
    joints = np.pad(sample.joints, ((0, 0), (0, 1)), constant_values=1)
    return closeup(sample.picture(), Surface(joints, sections.reshape(*SECTIONS, 3)), side=side)


def template_picture() -> np.ndarray:
    """The normalised pose (Figure 6)."""
    figure = template()
    canvas = tint(np.full((*figure.mask.shape, 3), 255, np.uint8), figure.mask)
    paint_skeleton(canvas, figure.joints, BODY, WHITE, 1)
    return canvas


class Construction:
    """Draws, step by step, how a part's true points are made."""

    def __init__(self, picture: np.ndarray, figure: Figure, part: str, side: int = 360) -> None:
        self.figure, self.part = figure, part
        self.code = int(Queries.on(part).part[0])
        own = HEAD if self.code == HEAD_EXTENSION else self.code
        self.ends = axes(figure.joints)[[own - 1, own + 1] if own in BENDS else [own]].reshape(-1, 2)
        outline = self.at(np.linspace(0, 1, 9), [[-1], [1]])
        near = [self.ends[1] + 0.7 * (self.ends - self.ends[1]), outline] if own in BENDS else [self.ends, outline]
        self.crop: Crop = frame_crop(np.concatenate(near), picture.shape, side)
        self.background = self.crop.cut(
            cv2.addWeighted(picture, 0.4, tint(picture, figure.mask, tuple(figure.origin)), 0.6, 0)
        )

    def at(self, along: object, across: object) -> np.ndarray:
        """True points of this part. On the head, a negative ``across`` is the opposite ray."""
        s, t = np.broadcast_arrays(np.asarray(along, float), np.asarray(across, float))
        if self.code == HEAD:
            s, t = (s + (t < 0) / 2) % 1, np.abs(t)
        return self.figure.points(Queries.on(self.part, s, t)).xy

    def draw(self, along: float = 0.4, across: float = 0.6, step: int = 3) -> np.ndarray:
        """Step 1: the axis, its extension or the anchor. Step 2: the cross-section and its edges. Step 3: the point."""
        canvas, to_crop = self.background.copy(), self.crop.to_crop
        line(canvas, to_crop(self.ends), WHITE, 2)
        dots(canvas, to_crop(self.ends), WHITE)
        if self.code in BENDS:
            anchor = self.figure.anchors[list(BENDS).index(self.code)]
            line(canvas, to_crop(np.array([*self.at(0, 0), anchor, *self.at(1, 0)])), YELLOW, 1)
            dots(canvas, to_crop(anchor[None]), ORANGE, 6)
        elif self.code in (HEAD_EXTENSION, P["left_hand"], P["right_hand"]):
            line(canvas, to_crop(self.at([0, 1], 0)), ORANGE, 1)
            dots(canvas, to_crop(self.at([0, 1], 0)), ORANGE, 5)
        if step >= 2:
            section = to_crop(self.at(along, [-1, 0, 1]))
            line(canvas, section, WHITE, 1)
            for point, colour in zip(section, (BLUE, GREEN, YELLOW), strict=True):
                dots(canvas, point[None], colour)
        if step >= 3:
            dots(canvas, to_crop(self.at(along, across)), RED, 5)
        return canvas

    def lines(self) -> np.ndarray:
        """The left edge in blue and the right in yellow, through both segments of a bend (against Figure 7)."""
        canvas = self.background.copy()
        parts = PARTS[self.code - 1 : self.code + 2] if self.code in BENDS else [self.part]
        for part in parts:
            for across, colour in ((-1, BLUE), (-0.5, BLUE), (0, WHITE), (0.5, YELLOW), (1, YELLOW))[
                2 * (self.code == HEAD) :
            ]:
                line(
                    canvas,
                    self.crop.to_crop(self.figure.points(Queries.on(part, np.linspace(0, 1, 25), across)).xy),
                    colour,
                    2,
                )
        return canvas


def construction_steps(sample: Sample, part: str) -> Plot:
    """One strategy in four pictures."""
    drawing = Construction(sample.picture(), sample.figure(), part)
    pictures = [*(drawing.draw(step=step) for step in (1, 2, 3)), drawing.lines()]
    return gallery(pictures, [f"{part}: the axis", "a cross-section", "along 0.4, across 0.6", "all its lines"])


def best_example(samples: list[Sample], kind: str) -> tuple[Sample, str]:
    """The sample and side that best show a part: complete, large, of typical width and, for a bend, clearly bent."""

    def merit(choice: tuple[Sample, str]) -> float:
        figure, code = choice[0].figure(), P[choice[1].removesuffix("_extension")]
        d, parts = directions(figure.joints), PARTS[code - 1 : code + 2] if code in BENDS else [choice[1]]
        edges = np.array([figure.points(Queries.on(part, np.linspace(0.1, 0.9, 9), [[0], [1]])).xy for part in parts])
        made = np.isfinite(figure.points(Queries.grid()).xy).mean() * np.isfinite(edges).mean()
        width = np.nan_to_num(np.linalg.norm(edges[:, 1] - edges[:, 0], axis=-1)).mean() / body_size(figure.joints)
        typical = np.exp(-2 * abs(np.log(width / HALF_WIDTHS[code] + 1e-9)))
        shown = abs(np.sin(np.angle(d[code + 1] * d[code - 1].conj()))) ** 0.5 if code in BENDS else abs(d[code])
        return float(np.nan_to_num(made**6 * typical * shown))

    parts = [kind] if kind.startswith(("head", "torso")) else [f"left_{kind}", f"right_{kind}"]
    return max(((sample, part) for sample in samples for part in parts), key=merit)


def mask_gallery(masked: Sequence[Masked], count: int = 12) -> Plot:
    """Masks at even steps from the best score to the worst."""
    ranked = sorted(masked, key=lambda item: -item.quality)
    shown = [ranked[i] for i in np.unique(np.linspace(0, len(ranked) - 1, count).astype(int))]
    return gallery([mask_picture(item.sample) for item in shown], [f"{i.sample.name}: {i.quality:.2f}" for i in shown])
