"""detectron2's Keypoint R-CNN as a pose source."""

import numpy as np
import torch

from ..io.files import PathLike, file_hash
from ..skeletons import COCO
from .rcnn import build_rcnn, load_zoo_weights, rcnn_input

#: The score from which detectron2 draws a keypoint. Its scores have no upper bound; this one becomes confidence 0.5.
_VISIBLE = 0.05


class KeypointRcnn:
    """A `PoseSource`: ``keypoint_rcnn_R_50_FPN_3x`` from the model zoo's weight file, on crops of ``side`` pixels."""

    skeleton = COCO

    def __init__(self, weights: PathLike, side: int = 384) -> None:
        self.size, self.key = (side, side), f"{file_hash(weights)} {side}"
        self.network = load_zoo_weights(build_rcnn(), weights)

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """(N, 17, 3) from RGB crops (N, side, side, 3): the person who best fills each crop's middle, or NaN."""
        from detectron2.structures import Boxes, pairwise_iou

        side, points = self.size[0], np.full((len(crops), len(COCO), 3), np.nan)
        middle = Boxes(side * torch.tensor([[0.1, 0.1, 0.9, 0.9]]))
        for crop, row in zip(crops, points, strict=True):
            # One crop at a time: 36 at once take gigabytes in the feature pyramid.
            with torch.inference_mode():
                people = self.network([{"image": rcnn_input(crop, side)}])[0]["instances"].to("cpu")
            if len(people):
                best = (people.scores * pairwise_iou(middle, people.pred_boxes)[0]).argmax()
                x, y, score = people.pred_keypoints[best].numpy().T
                # detectron2 puts pixel centres at +0.5.
                row[:] = np.column_stack([x - 0.5, y - 0.5, score / (score + _VISIBLE)])
        return points
