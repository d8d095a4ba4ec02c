"""Running frozen networks through OpenVINO, which needs neither torch nor a GPU at prediction time."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import index_of
from ..io.files import atomic, cache_folder, content_key

# Importing OpenVINO reports to its makers unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

_FULL = ContextVar("full precision", default=False)


@cache
def _has_bf16() -> bool:
    return ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16


def precision() -> str:
    """What the large networks compute in: "bf16" if the processor has it, unless ``JUMPKP_PRECISION`` is "fp32"."""
    fixed = index_of(os.environ.get("JUMPKP_PRECISION") or "auto", ("auto", "fp32"), "JUMPKP_PRECISION")
    return "bf16" if not fixed and not _FULL.get() and _has_bf16() else "fp32"


@contextmanager
def full_precision() -> Iterator[None]:
    """Within this block, `precision` is "fp32"."""
    token = _FULL.set(True)
    try:
        yield
    finally:
        _FULL.reset(token)


class Network:
    """A compiled graph, built once by ``build`` and then kept in the cache under ``key``.

    A ``large`` one follows `precision`. The others compute with coordinates, which 16 bits cannot hold.
    """

    def __init__(self, key: str, build: Callable[[], ov.Model], large: bool = False) -> None:
        path = cache_folder() / "networks" / f"{content_key(key, ov.get_version())}.xml"
        if not path.exists():
            with atomic(path) as scratch:
                ov.save_model(build(), scratch, compress_to_fp16=False)
                scratch.with_suffix(".bin").replace(path.with_suffix(".bin"))
        self._path, self._large, self._requests = path, large, dict[str, ov.InferRequest]()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs, which are valid until the next call."""
        kind = "bf16" if self._large and precision() == "bf16" else "f32"
        if kind not in self._requests:
            # OpenVINO keeps kernels for each size of picture, and by default a gigabyte of them for a mixed folder.
            settings = {
                "INFERENCE_PRECISION_HINT": kind,
                "ENABLE_CPU_PINNING": False,
                "CPU_RUNTIME_CACHE_CAPACITY": 200,
            }
            self._requests[kind] = ov.Core().compile_model(self._path, "CPU", settings).create_infer_request()
        return self._requests[kind].infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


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
