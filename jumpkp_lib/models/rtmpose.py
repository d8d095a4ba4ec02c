"""RTMPose through rtmlib, as a `PoseSource`."""

import os
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..errors import InputError, index_of
from ..io.files import file_hash
from ..io.keypoints.names import skeleton_of
from .runtime import read_graph

#: rtmlib's names for its three sizes of the model with feet.
MODES = {"rtmpose_s": "lightweight", "rtmpose_m": "balanced", "rtmpose_x": "performance"}


def _backend() -> tuple[str, str]:
    """rtmlib's backend and device: CUDA where ONNX Runtime has it, else OpenVINO on the CPU."""
    if os.environ.get("JUMPKP_DEVICE") != "cpu" and find_spec("onnxruntime"):
        import onnxruntime

        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            return "onnxruntime", "cuda"
    return "openvino", "cpu"


class RtmPose:
    """``name`` is an ``.onnx`` file with SimCC outputs, or one of `MODES`, which rtmlib downloads."""

    def __init__(self, name: str) -> None:
        try:
            import rtmlib
            from rtmlib.tools.file import download_checkpoint
        except ImportError:
            raise InputError("RTMPose needs rtmlib: pip install --no-deps rtmlib") from None
        self.name, self._lock = Path(name).name, threading.Lock()
        if not name.lower().endswith(".onnx"):
            mode = list(MODES.values())[index_of(name, list(MODES), "model")]
            address = rtmlib.BodyWithFeet.MODE[mode]["pose"]
            try:
                name = download_checkpoint(address)
            except OSError as error:
                raise InputError(f"could not fetch {address} ({error}). Unpack it, and give its .onnx file") from None
        self.key = file_hash(name)
        try:
            graph = read_graph(Path(name))
            height, width = (side.get_length() for side in graph.input().partial_shape[2:])
            self.size, (backend, device) = (width, height), _backend()
            self.network = rtmlib.RTMPose(name, self.size, backend=backend, device=device)
            points = self(np.zeros((1, height, width, 3), np.uint8)).shape[1]
        except (RuntimeError, ValueError, AssertionError):
            raise InputError(f"{name} is not an RTMPose network with one picture in and two SimCC outputs") from None
        self.skeleton = skeleton_of(name, points, None)

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """See `PoseSource`. The networks were trained on RGB, which rtmlib passes on as it gets it."""
        # rtmlib enlarges a box by a quarter, so this one gives the whole crop.
        box = [*(0.1 * np.array(self.size)), *(0.9 * np.array(self.size))]
        with self._lock:
            xy, scores = map(np.concatenate, zip(*(self.network(crop, [box]) for crop in crops), strict=True))
        return np.where(scores[..., None] > 0, np.dstack([xy, scores.clip(0, 1)]), (np.nan, np.nan, 0))
