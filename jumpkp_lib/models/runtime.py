"""Running frozen networks through OpenVINO, which needs neither torch nor a GPU at prediction time."""

import os
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..errors import index_of
from ..io.cache import find, store
from ..io.fingerprint import fingerprint

# Importing OpenVINO reports to its makers unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

_FULL = ContextVar("full precision", default=False)
_BUILDING = threading.RLock()
#: OpenVINO keeps kernels for each size of picture: by default a gigabyte of them for a mixed folder.
_SETTINGS = {"ENABLE_CPU_PINNING": False, "CPU_RUNTIME_CACHE_CAPACITY": 200}


@cache
def _processor() -> list[object]:
    about = (ov.Core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
    return [*about, cv2.getCPUFeaturesLine()]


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
    """The graph that ``build`` returns, kept in the cache and compiled on first use. Threads can share it.

    A ``large`` one follows `precision`. The others compute with coordinates, which 16 bits cannot hold.
    """

    def __init__(self, build: Callable[[], ov.Model], large: bool = False) -> None:
        name, kinds = f"networks/{fingerprint(build, ov.get_version())}", (".xml", ".bin")
        with _BUILDING:
            files = [find(name + kind) for kind in kinds]
            if not all(files):
                with tempfile.TemporaryDirectory() as folder:
                    ov.save_model(build(), f"{folder}/graph.xml", compress_to_fp16=False)
                    files = [store(name + kind, partial(shutil.copyfile, f"{folder}/graph{kind}")) for kind in kinds]
        self.key, self._files, self._large = name, files, large
        self._compiled, self._requests = dict[str, ov.CompiledModel](), threading.local()
        #: The mapped files from which the compiled graphs read their weights.
        self._blobs: list[ov.Tensor] = []

    def _compile(self, kind: str) -> ov.CompiledModel:
        with _BUILDING:
            if kind not in self._compiled:
                core, settings = ov.Core(), _SETTINGS | {"INFERENCE_PRECISION_HINT": kind}

                def export(path: Path) -> None:
                    compiled = core.compile_model(core.read_model(*self._files), "CPU", settings)
                    path.write_bytes(compiled.export_model().getbuffer())

                # Loading a compiled graph takes a quarter of the time of compiling it, but it suits only one processor.
                name = f"{self.key}_{fingerprint(settings, _processor())}.blob"
                self._blobs.append(ov.Tensor(np.memmap(find(name) or store(name, export), mode="c"), True))
                self._compiled[kind] = core.import_model(self._blobs[-1], "CPU", settings)
            return self._compiled[kind]

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs, which are valid until this thread's next call."""
        kind, requests = "bf16" if self._large and precision() == "bf16" else "f32", vars(self._requests)
        if kind not in requests:
            requests[kind] = self._compile(kind).create_infer_request()
        return requests[kind].infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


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
