"""ViTPose and ViTPose+ from transformers, as a `PoseSource`."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..io.fingerprint import fingerprint
from ..io.keypoints.names import skeleton_of
from .tensors import best_device

#: Crops that go through the network at a time, which bounds memory.
_BATCH = 12


class VitPose:
    """``name`` is a model's name on the Hugging Face hub, perhaps with ``@revision``, or a folder that holds it."""

    def __init__(self, name: str) -> None:
        from transformers import AutoConfig, AutoImageProcessor, VitPoseForPoseEstimation

        source, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
        options: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
        try:
            if (kind := AutoConfig.from_pretrained(source, **options).model_type) != "vitpose":
                raise ValueError(f"it is a {kind} model")
            loader: Any = VitPoseForPoseEstimation
            network, report = loader.from_pretrained(
                source, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **options
            )
            if report["missing_keys"]:
                raise ValueError("some of its weights are missing")
            self.processor = AutoImageProcessor.from_pretrained(source, **options)
        except Exception as error:  # the hub's client, safetensors and transformers each raise their own errors
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{name} is neither a model file nor a ViTPose model that can be loaded: {cause}"
            ) from None
        self.name, self.network = Path(name).name, network.to(best_device()).eval()
        self.size = self.processor.size["width"], self.processor.size["height"]
        labels = [label for _, label in sorted(network.config.id2label.items())]
        self.skeleton = skeleton_of(name, len(labels), None if labels[0].startswith("LABEL_") else labels)
        self.key = fingerprint(network.state_dict(), network.config.to_json_string(), self.processor.to_json_string())

    @torch.inference_mode()
    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """See `PoseSource`. The confidence is the heatmap's peak."""
        device, size, answers = self.network.device, np.array(self.size), []
        for some in torch.from_numpy(crops).permute(0, 3, 1, 2).split(_BATCH):
            pixels = self.processor(list(some), boxes=None, return_tensors="pt")
            # ViTPose+ has an expert for each data set, and the first is COCO's.
            experts = torch.zeros(len(some), dtype=torch.long, device=device)
            heatmaps = self.network(pixels["pixel_values"].to(device), dataset_index=experts).heatmaps.cpu().numpy()
            centres, scales = (np.tile((size - 1) / divisor, (len(some), 1)) for divisor in (2, 200))
            xy, peaks = self.processor.keypoints_from_heatmaps(heatmaps, centres, scales)
            answers.append(np.where(peaks > 0, np.dstack([xy, peaks.clip(0, 1)]), (np.nan, np.nan, 0)))
        return np.concatenate(answers)
