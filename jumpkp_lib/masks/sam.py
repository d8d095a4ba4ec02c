"""Part masks from SAM 2.1: a silhouette prompted with the joints, then divided along the skeleton."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch

from ..body import HEAD, LIMB_JOINTS, SEGMENTS, TORSO, J, axes, box_around
from ..data.sample import Sample
from ..geometry.crop import Crop
from ..geometry.divide import divide
from ..io.assets import hub_folder
from ..models.tensors import best_device, normalise

#: SAM's outlines run slightly inside people's, so a logit a little under zero still counts.
_THRESHOLD = -0.5


class Sam:
    """A `Segmenter`. ``side`` is the input size; SAM's own 1024 is no better on one cropped person."""

    def __init__(self, repository: str = "facebook/sam2.1-hiera-small", side: int = 448) -> None:
        self.repository, self.side = repository, side

    @cached_property
    def _model(self) -> Any:
        from transformers import Sam2Config, Sam2Model, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        folder = hub_folder(self.repository)
        config: Any = Sam2Config.from_pretrained(folder)
        config.prompt_encoder_config.image_size = self.side
        config.vision_config.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        model: Any = Sam2Model.from_pretrained(folder, config=config)
        return model.to(best_device()).eval()

    @torch.inference_mode()
    def silhouette(self, picture: np.ndarray, joints: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """The person's pixels: the union of SAM's answers to the joints, and to the limbs' middles with a box."""
        seen = np.where(hidden[:, None], np.nan, joints)
        prompts = [seen[[J["head"], *LIMB_JOINTS]], axes(seen)[[HEAD, TORSO, *SEGMENTS]].mean(1)]
        prompts = [points[np.isfinite(points[:, 0])] for points in prompts]
        if not any(len(points) for points in prompts):
            return np.zeros(picture.shape[:2], bool)
        box = box_around(joints, 0.12)
        crop = Crop(box[:2] + box[2:] / 2, max(1.15 * box[2:].max(), 8), size=(self.side, self.side))
        device = self._model.device
        embeddings = self._model.get_image_embeddings(normalise(torch.from_numpy(crop.cut(picture))[None].to(device)))

        def tensor(points: np.ndarray) -> torch.Tensor:
            return torch.tensor(crop.to_crop(points), dtype=torch.float32, device=device)

        boxes = [None, tensor(np.array([box[:2], box[:2] + box[2:]])).reshape(1, 1, 4)]
        answers = [
            self._model(
                image_embeddings=embeddings,
                input_points=tensor(points)[None, None],
                input_boxes=corners,
                multimask_output=False,
            ).pred_masks[0, 0, 0]
            for points, corners in zip(prompts, boxes, strict=True)
            if len(points)
        ]
        logits = cv2.resize(torch.stack(answers).amax(0).cpu().numpy(), crop.size, interpolation=cv2.INTER_CUBIC)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (picture.shape[1], picture.shape[0])
        return cv2.warpAffine(logits, crop.matrix, size, flags=flags, borderValue=(-10.0,)) > _THRESHOLD

    def __call__(self, sample: Sample) -> np.ndarray:
        """The part mask, as large as the photo."""
        return divide(self.silhouette(sample.picture(), sample.joints, sample.hidden), sample.joints, sample.hidden)
