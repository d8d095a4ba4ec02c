"""The default model: stand the athlete upright, run the trunk, correct its joints, and fit outlines to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..body import ARM_JOINTS, HEAD, JOINTS, LEG_JOINTS, LIMB_JOINTS, OPPOSITE_JOINT, body_size
from ..errors import InputError
from ..geometry.crop import Crop
from ..geometry.surface import SECTIONS, Surface, station_frames, typical_sections
from ..io.files import PathLike, file_hash
from .people import person_in
from .runtime import Network, from_torch, full_precision, precision
from .stored import fill, read_model
from .trunk import CUES, MAPS, aligned_crop, box_crop, cleaned, run_trunk

WEIGHTS = Path(__file__).parents[1] / "weights" / "default.safetensors"
#: Scores that mean "nobody here" and "somebody here". Between them, the person detector decides.
ABSENT, PRESENT = 0.25, 0.6


@dataclass(frozen=True, eq=False)
class Sighting:
    """One pass of trunk and joint head. ``joints`` (20, 3) is x, y and confidence in the picture."""

    joints: np.ndarray
    crop: Crop
    upright: Crop
    maps: tuple[np.ndarray, ...]

    @property
    def score(self) -> float:
        """The expected share of correct limb joints."""
        return float(self.joints[LIMB_JOINTS, 2].mean())


def fuse(sightings: Sequence[Sighting]) -> np.ndarray:
    """One set of joints from several passes, the best first: a vote on the sides, then a mean of those that agree."""
    joints = np.stack([sighting.joints for sighting in sightings])
    if len(joints) == 1:
        return joints[0]
    size = np.nan_to_num(body_size(joints[0, :, :2]), nan=1.0)
    for limbs in (ARM_JOINTS, LEG_JOINTS):
        exchanged = joints[:, OPPOSITE_JOINT[limbs]]
        kept, other = (
            np.linalg.norm((j - joints[0, limbs])[..., :2], axis=-1).sum(1) for j in (joints[:, limbs], exchanged)
        )
        votes = joints[:, limbs, 2].mean(1) ** 2
        dissent = other < kept
        losers = ~dissent if votes[dissent].sum() > votes[~dissent].sum() else dissent
        joints[np.ix_(losers, limbs)] = exchanged[losers]
    apart = np.linalg.norm(joints[:, None, :, :2] - joints[None, :, :, :2], axis=-1)
    support = np.exp(-((apart / (0.2 * size)) ** 2) / 2) * (joints[..., 2] ** 2 + 1e-9)
    weights = support[support.sum(1).argmax(0), :, np.arange(len(JOINTS))].T
    return (weights[..., None] * joints).sum(0) / weights.sum(0)[:, None]


def _merit(sighting: Sighting, box: np.ndarray) -> float:
    """The score of a person who fills the box; less for a neighbour or for a small figure inside it."""
    joints, side = sighting.joints, box[2:].max()
    outside = np.maximum(np.abs(joints[:, :2] - box[:2] - box[2:] / 2) - box[2:] / 2, 0).max(1) / side
    inside = np.average(np.exp(-((outside / 0.1) ** 2)), weights=joints[:, 2] + 1e-6)
    return float(sighting.score * inside * min(1.0, np.ptp(joints[:, :2], axis=0).max() / (0.7 * side)))


def _ranked(sightings: list[Sighting], box: np.ndarray) -> list[Sighting]:
    return sorted(sightings, key=lambda sighting: -_merit(sighting, box))


def hide_outside(body: Surface, shape: tuple[int, ...]) -> Surface:
    """The body without the points that lie clearly beyond the picture's border, where nothing was seen."""
    half = np.array(shape[1::-1]) / 2
    reach = half + 0.2 * np.nan_to_num(body_size(body.joints[:, :2]))

    def hide(values: np.ndarray) -> np.ndarray:
        return np.where((np.abs(values[..., :2] - half) > reach).any(-1, keepdims=True), (np.nan, np.nan, 0), values)

    return Surface(hide(body.joints), None if body.sections is None else hide(body.sections))


class DefaultModel:
    """A `Model`. ``passes`` counts its runs of the trunk."""

    head = HEAD

    def __init__(self, path: PathLike = WEIGHTS) -> None:
        self.path, self.passes = path, 0
        self.header, self._weights = read_model(path)
        if self.header["kind"] != "default":
            raise InputError(f"{path} is a {self.header['kind']} model, not a head for the default model")
        self._hash = file_hash(path)

    @property
    def key(self) -> str:
        """All that its answers depend on."""
        return f"{self._hash} {precision()}"

    def _compile(self, half: str, *shapes: tuple[int, ...]) -> Network:
        def build() -> object:
            from .head import Head

            module = getattr(fill(Head(**self.header["config"]), self._weights, self.path), half)
            return from_torch(module, *(np.ones((1, *shape), np.float32) for shape in shapes))

        return Network(f"{half} {self._hash}", build)

    @cached_property
    def _joint_head(self) -> Network:
        return self._compile("joints", (len(JOINTS), CUES), *((c, s, s) for c, s in MAPS[:2]))

    @cached_property
    def _outline_head(self) -> Network:
        return self._compile("outlines", (*SECTIONS, 2), (len(JOINTS), 3), *((c, s, s) for c, s in MAPS[::2]))

    def look(self, picture: np.ndarray, crop: Crop, outlines: bool = False, clean: bool = False) -> Sighting:
        """One pass. With ``outlines`` it keeps the maps that `outline` needs.

        ``clean`` helps with small, dark or backlit figures.
        """
        self.passes += 1
        pixels = crop.cut(picture)
        found = run_trunk(cleaned(pixels, crop) if clean else pixels, crop, outlines)
        joints = self._joint_head(found.cues[None], *found.maps[:2])[0][0].astype(float)
        joints[:, :2] = crop.to_picture(joints[:, :2])
        maps = found.maps[::2] if outlines else ()
        return Sighting(joints[OPPOSITE_JOINT] if crop.mirrored else joints, crop, found.upright, maps)

    def median_widths(self, joints: np.ndarray) -> np.ndarray:
        """The baseline's cross-sections: the training set's median widths on these joints."""
        size = np.nan_to_num(body_size(joints[:, :2]), nan=1.0)
        return typical_sections(*station_frames(joints[:, :2]), size * self._weights["outlines.half_widths"])

    def outline(self, sighting: Sighting, joints: np.ndarray) -> np.ndarray:
        """Cross-sections around these joints, as one pass saw them."""
        crop = sighting.crop
        seen = joints[OPPOSITE_JOINT] if crop.mirrored else joints.copy()
        seen[:, :2] = crop.to_crop(seen[:, :2])
        inputs = (values[None].astype(np.float32) for values in (self.median_widths(seen), seen))
        sections = self._outline_head(*inputs, *sighting.maps)[0][0].astype(float)
        sections[..., :2] = crop.to_picture(sections[..., :2])
        body = Surface(seen, sections)
        return (body.unmirrored() if crop.mirrored else body).sections  # type: ignore[return-value]

    def body(self, sightings: Sequence[Sighting], shape: tuple[int, ...]) -> Surface:
        """The body that several passes agree on, with outlines if any of them kept its maps."""
        joints = fuse(sightings)
        outlines = [self.outline(sighting, joints) for sighting in sightings if sighting.maps]
        return hide_outside(Surface(joints, np.mean(outlines, axis=0) if outlines else None), shape)

    def stand_upright(self, picture: np.ndarray, box: np.ndarray) -> list[Sighting]:
        """Try the box at four rotations (eight if in doubt), follow the crops that the best propose, and rank them all.

        No rotation is favoured, so a photo turned by a quarter gives the same points.
        """
        seen = _ranked([self.look(picture, box_crop(box, turn)) for turn in (0, 90, 180, 270)], box)
        seen = _ranked([self.look(picture, seen[0].upright), *seen], box)
        if _merit(seen[0], box) < 0.85:
            seen = _ranked(seen + [self.look(picture, box_crop(box, turn)) for turn in (45, 135, 225, 315)], box)
            seen += [
                self.look(picture, replace(sighting.upright, mirrored=True), clean=sighting.score < 0.5)
                for sighting in seen[:3]
            ]
        return _ranked(seen, box)

    def _both_ways(self, picture: np.ndarray, crop: Crop, zoom: float = 1, turn: float = 0) -> list[Sighting]:
        crops = (Crop(crop.centre, crop.width * zoom, crop.rotation + sign * turn, sign < 0) for sign in (1, -1))
        return [self.look(picture, one, outlines=True) for one in crops]

    @full_precision()
    def encode(self, picture: np.ndarray, box: np.ndarray) -> Surface:
        """The person in the box, or `Surface.nobody`. Six upright passes and the three best of the search vote.

        Rounding can tip a close vote, so a photo is always computed in 32 bits.
        """
        seen = self.stand_upright(picture, box)[:3]
        upright = self._both_ways(picture, seen[0].upright)
        realigned = self._both_ways(picture, aligned_crop(fuse(_ranked(upright + seen, box))[:, :2]), 0.97)
        closer = self._both_ways(picture, seen[0].upright, 0.88, 10)
        voters = _ranked(upright + realigned + closer + seen, box)
        score = fuse(voters)[LIMB_JOINTS, 2].mean()
        if score < ABSENT or (score < PRESENT and not person_in(picture, box)):
            return Surface.nobody()
        return self.body(voters, picture.shape)


@cache
def default_model() -> DefaultModel:
    """The model that ships with the package."""
    return DefaultModel()
