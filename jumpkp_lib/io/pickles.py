"""The arrays inside other projects' pickled weight files. Nothing that a file names is imported or called."""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .files import PathLike

_STORAGES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "DoubleStorage": "<f8",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
}


class _Inert:
    """Stands in for any class or function, and keeps what it was given."""

    name = ""
    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: object, **_: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state

    def _ignore(self, *_: object) -> None:
        pass

    __setitem__ = __call__ = append = extend = add = _ignore


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return (
            OrderedDict
            if (module, name) == ("collections", "OrderedDict")
            else type("Inert", (_Inert,), {"name": name})
        )

    def persistent_load(self, identifier: Any) -> Any:
        return identifier


def _numpy_array(value: _Inert) -> np.ndarray:
    if value.name == "_frombuffer":
        data, dtype, shape, order = value.arguments[:4]
    else:
        _, shape, dtype, fortran, data = value.state
        order = "F" if fortran else "C"
    data = data.arguments[0] if isinstance(data, _Inert) else data
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype.arguments[0]).reshape(
        shape, order=order
    )


def _torch_array(value: _Inert, archive: zipfile.ZipFile, folder: str) -> np.ndarray:
    (_, storage, key, *_), offset, shape, strides = value.arguments[:4]
    data = np.frombuffer(archive.read(f"{folder}/data/{key}"), _STORAGES[storage.name])
    # The constructor refuses strides that reach outside the buffer.
    return np.ndarray(shape, data.dtype, data, offset * data.itemsize, [stride * data.itemsize for stride in strides])


def read_weights(path: PathLike, entries: tuple[str, ...]) -> dict[str, np.ndarray]:
    """The arrays of a ``torch.save`` file or plain pickle: under the first of ``entries`` in it, or at its top."""

    def chosen(file: io.BytesIO) -> dict[str, _Inert]:
        content = _Unpickler(file, encoding="latin1").load()
        content = next((content[entry] for entry in entries if entry in content), content)
        return {name: value for name, value in content.items() if isinstance(value, _Inert)}

    try:
        file = io.BytesIO(Path(path).read_bytes())
        if file.getbuffer()[:2] != b"PK":
            return {name: _numpy_array(value).copy() for name, value in chosen(file).items()}
        with zipfile.ZipFile(file) as archive:
            folder = archive.namelist()[0].partition("/")[0]
            values = chosen(io.BytesIO(archive.read(f"{folder}/data.pkl")))
            return {name: _torch_array(value, archive, folder).copy() for name, value in values.items()}
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except Exception:  # a broken pickle raises nearly anything
        raise InputError(f"{path} is cut short or is not a file of network weights") from None
