"""What DensePose and Keypoint R-CNN share: detectron2's R-50 FPN, and the model zoo's weight files."""

import warnings
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..io.files import PathLike
from ..io.pickles import read_weights
from .stored import fill
from .tensors import best_device

_CONFIG = "COCO-Keypoints/keypoint_rcnn_R_50_FPN_3x.yaml"


def build_rcnn() -> Any:
    """detectron2's Keypoint R-CNN with untrained weights."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from detectron2 import model_zoo, modeling
    except ImportError:
        raise InputError(
            "this needs detectron2, which `make env` installs when micromamba, mamba or conda is there"
        ) from None
    config = model_zoo.get_config(_CONFIG)
    config.MODEL.DEVICE = "cpu"
    return modeling.build_model(config)


def load_zoo_weights(module: Any, path: PathLike) -> Any:
    """The module with its layers read from a model-zoo file, on CUDA if there is one."""
    own = module.state_dict()
    weights = {name: value for name, value in read_weights(path, ("model",)).items() if name in own}
    return fill(module, weights, path).to("cuda" if best_device().type == "cuda" else "cpu")


def rcnn_input(picture: np.ndarray, short_side: int) -> torch.Tensor:
    """An RGB picture as detectron2's predictors feed it: resized, BGR, channels first."""
    from detectron2.data.transforms import ResizeShortestEdge

    resized = ResizeShortestEdge(short_side, short_side * 1333 // 800).get_transform(picture).apply_image(picture)
    return torch.from_numpy(resized[..., ::-1].transpose(2, 0, 1).astype(np.float32))
