"""Where people are. BlazePose's detector is quick and takes any rotation; DETR also sees small and hidden people.

A row is a box as x, y, width and height, and then the chance that it holds a person.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice, product
from typing import Any

import cv2
import numpy as np

from ..body import box_around
from ..geometry.crop import Crop, box_crop
from ..geometry.picking import box_at
from ..io.assets import hub_folder
from .interface import Pose
from .runtime import Network, from_torch, full_precision
from .small import glance, spot
from .upright import QUARTERS

_REPOSITORY, _PERSON, _LONG_SIDE = "facebook/detr-resnet-50", 1, 704
#: The score from which a small network's pose is a person, and from which it is beyond doubt.
_SEEN, _SURE = 0.3, 0.5
#: The share of the greatest possible prominence from which a person needs no second opinion; and with less effort.
_PLAIN, _FAIRLY_PLAIN = 0.4, 0.25
#: The chance that DETR must give where it is asked many times, in tiles and in turned pictures.
_CERTAIN = 0.8


def _graph() -> Any:
    import torch
    from transformers import DetrForObjectDetection, logging

    from .tensors import normalise

    logging.set_verbosity_error()
    logging.disable_progress_bar()

    class Detector(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.detr = DetrForObjectDetection.from_pretrained(hub_folder(_REPOSITORY), attn_implementation="eager")

        def forward(self, picture: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            found = self.detr(pixel_values=normalise(picture))
            return found.logits.softmax(-1)[0, :, _PERSON], found.pred_boxes[0]

    return from_torch(Detector(), np.zeros((1, 256, 320, 3), np.uint8), shapes=[(1, -1, -1, 3)])


@cache
def _network() -> Network:
    return Network(_graph, large=True)


def _detr(picture: np.ndarray, threshold: float) -> np.ndarray:
    """Rows for the upright people of a picture."""
    size = np.array(picture.shape[1::-1])
    step = max(1, size.max() // (4 * _LONG_SIDE))
    # DETR misses people in a picture that is enlarged far, or in blocks.
    side = int(np.clip(1.5 * size.max(), _LONG_SIDE // 2, _LONG_SIDE))
    method = cv2.INTER_AREA if side < size.max() else cv2.INTER_CUBIC
    shown = cv2.resize(
        picture[::step, ::step], np.maximum(size * side // size.max(), 32).tolist(), interpolation=method
    )
    chance, boxes = _network()(shown[None])
    chance, centres, sides = chance[chance > threshold], *np.split(boxes[chance > threshold].astype(float), 2, axis=1)
    return np.column_stack([(centres - sides / 2) * size - 0.5, sides * size, chance])


def _turned(picture: np.ndarray, quarters: int, threshold: float) -> np.ndarray:
    """Rows for the people who are upright once the picture is turned counterclockwise."""
    rows = _detr(turned := np.ascontiguousarray(np.rot90(picture, quarters)), threshold)
    for _ in range(quarters % 4):
        x, y, width, height, chance = rows.T
        rows, turned = np.column_stack([len(turned) - 1 - y - height, x, height, width, chance]), np.rot90(turned, -1)
    return rows


def _window(picture: np.ndarray, centre: np.ndarray, side: float, threshold: float) -> np.ndarray:
    """Rows for the people in a square around a point, which is moved so that it lies in the picture."""
    size = np.array(picture.shape[1::-1])
    sides = np.minimum(int(side), size)
    left, top = np.clip(centre - sides / 2, 0, size - sides).astype(int)
    return _detr(picture[top : top + sides[1], left : left + sides[0]], threshold) + np.array([left, top, 0, 0, 0])


def _zooms(picture: np.ndarray) -> list[float]:
    """The sides of ever smaller windows. In the last, DETR sees every pixel of a picture of up to 4K."""
    longer = max(picture.shape[:2])
    return sorted({max(longer / parts, min(_LONG_SIDE, longer / 2)) for parts in (2.75, 5.5) if longer > 500})[::-1]


def _tiles(picture: np.ndarray, side: float) -> np.ndarray:
    """Rows for the people in overlapping windows."""
    counts = np.ceil(np.maximum(np.array(picture.shape[1::-1]) - side, 0) / (0.85 * side)).astype(int) + 1
    lines = (np.linspace(side / 2, end - side / 2, n) for end, n in zip(picture.shape[1::-1], counts, strict=True))
    return np.vstack([_window(picture, np.array(centre), side, _CERTAIN) for centre in product(*lines)])


def _spotted(picture: np.ndarray, turns: Sequence[int] = QUARTERS) -> list[Pose]:
    """The small networks' poses of large people, with the picture shown at these rotations."""
    whole = np.array([-0.5, -0.5, *picture.shape[1::-1]])
    views = (Crop(box_crop(whole).centre, whole.max(), turn) for turn in turns)
    return [glance(picture, crop) for view in views for crop in spot(picture, view, 3, 0.3)]


def _rows(poses: Sequence[Pose], least: float) -> np.ndarray:
    return np.reshape([(*box_around(p.joints[:, :2]), p.score) for p in poses if p.score > least], (-1, 5))


def _prominence(rows: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """From 0 to about 1: large, central and surely a person."""
    size = np.array(picture.shape[1::-1])
    off_centre = np.hypot(*((rows[:, :2] + 0.5 + rows[:, 2:4] / 2) / size - 0.5).T)
    return rows[:, 4] * np.hypot(*rows[:, 2:4].T) / np.hypot(*size) * np.maximum(1 - 0.8 * off_centre, 0.01)


def _ranked(rows: np.ndarray, picture: np.ndarray, overlap: float = 0.55) -> np.ndarray:
    """The rows by prominence, without those that overlap an earlier one by more than this IoU."""
    return rows[list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), _prominence(rows, picture).tolist(), 0.0, overlap))]


def overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The intersection over union of each of some boxes (N, 4) with one."""
    sides = np.minimum(boxes[:, :2] + boxes[:, 2:4], box[:2] + box[2:4]) - np.maximum(boxes[:, :2], box[:2])
    shared = sides.clip(0).prod(1)
    return shared / (boxes[:, 2:4].prod(1) + box[2:4].prod() - shared)


def _looks(picture: np.ndarray, poses: Sequence[Pose], threshold: float) -> Iterator[np.ndarray]:
    """Ranked rows from ever longer searches: with the poses that were spotted, in the turned picture, and in tiles."""
    best = max(poses, key=lambda pose: pose.score, default=None)
    likely = {0, round(best.upright.rotation / 90) % 4 if best and best.score > _SEEN / 2 else 0}
    rows = _ranked(np.vstack([_turned(picture, turn, threshold) for turn in sorted(likely)]), picture)
    seen = _ranked(_rows(poses, _SEEN), picture, 0.35)
    for row in seen:  # each takes the place of DETR's box for the same person
        shared = overlaps(rows, row)
        rows = rows[shared < max(shared.max(initial=0), 0.35)]
    # DETR gives a plain person a chance near 1, and a pose's score is lower.
    seen[:, 4] = np.minimum(seen[:, 4] + 0.3, 1)
    yield _ranked(np.vstack([seen, rows]), picture, 0.7)
    yield _ranked(np.vstack([_turned(picture, turn, _CERTAIN) for turn in range(4) if turn not in likely]), picture)
    yield from (_ranked(_tiles(picture, side), picture) for side in _zooms(picture))


def plain_pose(picture: np.ndarray) -> Pose | None:
    """The pose of a fairly prominent person, from the first rotation at which the small networks find one."""
    for turn in (0, 180, 90, 270):
        poses = [pose for pose in _spotted(picture, [turn]) if pose.score > (_SURE if turn else _SEEN)]
        if ((prominence := _prominence(_rows(poses, 0), picture)) > _FAIRLY_PLAIN).any():
            return poses[prominence.argmax()]
    return None


def search_people(picture: np.ndarray) -> Iterator[np.ndarray]:
    """Rows (N, 5) from ever longer searches, each the most prominent first. The first may be one plain person alone."""
    with full_precision():  # so that rounding does not give a turned photo another box
        poses = _spotted(picture)
    if (_prominence(first := _ranked(_rows(poses, _SURE), picture)[:1], picture) > _PLAIN).any():
        yield first
    yield from _looks(picture, poses, 0.3)


def find_people(picture: np.ndarray, threshold: float = 0.3) -> np.ndarray:
    """Boxes (N, 4) as x, y, width, height; the most prominent first: large, central and surely a person.

    If nobody is seen at first, the picture is turned, and then searched in tiles.
    """
    return next(filter(len, _looks(picture, _spotted(picture), threshold)), np.zeros((0, 5)))[:, :4]


def people_in_frame(picture: np.ndarray, any_rotation: bool = False) -> np.ndarray:
    """As `find_people`, from one run of DETR. ``any_rotation`` adds large, tilted people whom that has missed."""
    rows = _detr(picture, 0.3)
    if any_rotation:
        tilted = [pose for pose in _spotted(picture) if abs(pose.upright.rotation) > 60]
        missed = [row for row in _rows(tilted, _SURE) if not (overlaps(rows, row) > 0.3).any()]
        rows = np.vstack([rows, _ranked(np.reshape(missed, (-1, 5)), picture)])
    return _ranked(rows, picture, 0.7)[:, :4]


def person_at(picture: np.ndarray, point: np.ndarray) -> np.ndarray | None:
    """The box of the person at a point (x, y), who may be small or upside down."""
    closer = (_window(picture, point, side, 0.3) for side in _zooms(picture))
    searches = chain(islice(_looks(picture, _spotted(picture), 0.1), 1), closer)
    searches = chain(searches, (_turned(picture, turn, 0.3) for turn in (2, 1, 3)))
    return next((box for rows in searches if (box := box_at(rows[:, :4], point)) is not None), None)


def person_in(picture: np.ndarray, box: np.ndarray) -> bool:
    """Whether DETR is fairly sure of a person whose box overlaps this one by a third, or certain on a closer look."""
    sides = [side for side in _zooms(picture) if side > 3 * box[2:].max()]
    closer = (_window(picture, box[:2] + box[2:] / 2, side, _CERTAIN) for side in sides)
    searches = chain([_detr(picture, 0.6)], closer, (_turned(picture, turn, _CERTAIN) for turn in (2, 1, 3)))
    return any((overlaps(rows, box) > 1 / 3).any() for rows in searches)
