"""Person boxes from DETR: for a photo, a clip's first frame, and finding a lost athlete again."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from ..io.assets import hub_folder
from .runtime import Network, from_torch

_REPOSITORY, _PERSON, _LONG_SIDE = "facebook/detr-resnet-50", 1, 704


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


def find_people(picture: np.ndarray, threshold: float = 0.3) -> np.ndarray:
    """Boxes (N, 4) as x, y, width, height; the most prominent first: large, central and surely a person."""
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
    boxes = np.hstack([(centres - sides / 2) * size - 0.5, sides * size])
    prominence = chance * np.hypot(*boxes[:, 2:].T) * (1 - 0.8 * np.hypot(*(centres - 0.5).T))
    return boxes[list(cv2.dnn.NMSBoxes(boxes.tolist(), prominence.tolist(), 0.0, 0.7))].reshape(-1, 4)


def box_at(boxes: np.ndarray, point: np.ndarray) -> np.ndarray | None:
    """The box that a click means: of those that hold it, the one whose centre is nearest."""
    offsets = np.abs(point - boxes[:, :2] - boxes[:, 2:] / 2)
    distances = np.where((offsets <= 0.6 * boxes[:, 2:]).all(1), np.hypot(*offsets.T), np.inf)
    return boxes[distances.argmin()] if np.isfinite(distances).any() else None


def person_in(picture: np.ndarray, box: np.ndarray) -> bool:
    """Whether the detector is fairly sure of a person whose box overlaps this one by a third."""
    boxes = find_people(picture, 0.6)
    sides = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = sides.clip(0).prod(1)
    return bool((3 * shared > boxes[:, 2:].prod(1) + box[2:].prod() - shared).any())
