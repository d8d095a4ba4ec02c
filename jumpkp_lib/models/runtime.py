"""Running frozen networks through OpenVINO, which needs neither torch nor a GPU at prediction time."""

import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import atomic, cache_folder, content_key

# Importing OpenVINO reports to its makers unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

# OpenVINO would otherwise drop to 16 bits on some processors, and results would depend on the machine.
_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}


class Network:
    """A compiled graph, built once by ``build`` and then kept in the cache under ``key``."""

    def __init__(self, key: str, build: Callable[[], ov.Model]) -> None:
        path = cache_folder() / "networks" / f"{content_key(key, ov.get_version())}.xml"
        if not path.exists():
            with atomic(path) as scratch:
                ov.save_model(build(), scratch, compress_to_fp16=False)
                scratch.with_suffix(".bin").replace(path.with_suffix(".bin"))
        self._request = ov.Core().compile_model(path, "CPU", _SETTINGS).create_infer_request()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs, which are valid until the next call."""
        return self._request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


def read_graph(path: Path) -> ov.Model:
    """A network file as a graph that can be edited."""
    return ov.Core().read_model(path)


def from_torch(module: Any, *examples: np.ndarray, shapes: Sequence[tuple[int, ...]] = ()) -> ov.Model:
    """A torch module as a graph, for inputs shaped like the examples or as ``shapes`` says (-1: any size)."""
    import torch

    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module.eval(), tuple(torch.tensor(x) for x in examples), check_trace=False)
        shapes = shapes or [x.shape for x in examples]
        return ov.convert_model(
            traced,
            input=[(ov.PartialShape(list(shape)), ov.Type(x.dtype)) for shape, x in zip(shapes, examples, strict=True)],
        )
