"""A hash of values together with the code that they reach: the key of everything in the cache.

A function counts by its bytecode, defaults and closure, and by the globals that it names, followed in turn. A class
counts by those of its methods and constants that some reached code names. So an edit changes exactly the keys whose
results it can change, whether it is made in the library, in a user's module or in a notebook. Comments, docstrings and
line numbers do not count. Other installed packages count by their names alone.
"""

import ast
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .files import file_hash

_PACKAGE = __name__.partition(".")[0]
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
#: Modules that store and check results without shaping them.
_NEUTRAL = {f"{_PACKAGE}.{name}" for name in ("errors", "io.cache", "io.files", "io.fingerprint")}
_PLAIN_BASES = ("builtins", "typing", "abc")
#: Methods that Python or torch calls without any code naming them.
_IMPLICIT = {"__init__", "__post_init__", "__call__", "__getitem__", "__iter__", "__len__", "__add__", "forward"}


def _is_own(module: str | None) -> bool:
    """Whether a module's code is followed: it is jumpkp's, a notebook's, or a file outside the environment."""
    top = (module or "__main__").partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    installed = top in sys.stdlib_module_names or file.startswith(_INSTALLED) or "site-packages" in file
    return module not in _NEUTRAL and (top in (_PACKAGE, "__main__") or not installed)


@cache
def _source(module: str) -> str:
    """A module that a function imports only when it runs counts by its text, since importing it may take seconds."""
    spec = find_spec(module)
    tree = ast.parse(Path(spec.origin).read_bytes() if spec and spec.origin else "")
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


@cache
def _read(code: CodeType) -> tuple[bytes, frozenset[str], frozenset[str], frozenset[str]]:
    """A hash of bytecode, then its globals, every name in it, and its relative imports; nested functions included."""
    digest, named, imported = hashlib.sha256(code.co_exceptiontable), set[str](), set[str]()
    mentioned, constants = set(code.co_names), list[Any]()
    for op in dis.get_instructions(code):
        value = op.argval
        if isinstance(value, CodeType):
            value, *inner = _read(value)
            for found, more in zip((named, mentioned, imported), inner, strict=True):
                found |= more
        elif op.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            named.add(value)
        elif op.opname == "IMPORT_NAME" and constants[-2]:
            imported.add("." * constants[-2] + value)
        constants.append(value)
        digest.update(repr((op.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value)).encode())
    return digest.digest(), frozenset(named), frozenset(mentioned), frozenset(imported)


def _enclosed(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]


class _Walk:
    """One fingerprint in the making. Members of classes and modules wait until reached code names them."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[object, bytes]] = {}
        self.names = set(_IMPLICIT)
        self.waiting: dict[tuple[int, str], type | ModuleType] = {}

    def digest(self, value: Any) -> bytes:
        if value is None or isinstance(value, bool | int | float | complex | str | bytes | np.generic):
            return repr(value).encode()
        if id(value) not in self.seen:
            # The first entry stands for the value where it refers to itself, and keeps its id from being reused.
            self.seen[id(value)] = value, b"itself"
            digest = hashlib.sha256(type(value).__name__.encode() if not isinstance(value, Path) else b"")
            if isinstance(value, np.ndarray) and not value.dtype.hasobject:
                digest.update(f"{value.dtype} {value.shape}".encode() + value.tobytes())
            else:
                for part in self._parts(value):
                    digest.update(self.digest(part) + b"\0")
            self.seen[id(value)] = value, digest.digest()
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        if isinstance(value, Path):
            yield file_hash(value) if value.is_file() else str(value)
        elif isinstance(value, list | tuple | np.ndarray | Iterator) and not _is_own(type(value).__module__):
            yield from () if isinstance(value, Iterator) else value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, Mapping):
            yield from (item for pair in value.items() for item in pair)
        elif isinstance(value, type | ModuleType):
            yield from self._namespace(value)
        elif isinstance(value, FunctionType) and _is_own(value.__globals__.get("__name__")):
            yield from self._function(value)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, partial | cached_property):
            yield from (value.func, getattr(value, "args", ()), getattr(value, "keywords", {}))
        elif isinstance(value, property):
            yield value.fget
        elif hasattr(value, "__wrapped__"):
            yield value.__wrapped__
        elif isinstance(value, FunctionType):
            yield from (value.__name__, *_enclosed(value))
        elif hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
            yield value.__name__
        else:
            yield from self._instance(value)

    def _function(self, function: FunctionType) -> Iterator[object]:
        code, named, mentioned, imported = _read(function.__code__)
        self.names |= mentioned
        yield from (code, function.__defaults__, function.__kwdefaults__)
        yield from _enclosed(function)
        yield from (function.__globals__.get(name) for name in sorted(named))
        yield from (_source(resolve_name(name, function.__globals__["__package__"])) for name in sorted(imported))

    def _namespace(self, owner: type | ModuleType) -> Iterator[object]:
        yield owner.__name__
        if _is_own(owner.__module__ if isinstance(owner, type) else owner.__name__):
            names = vars(owner) if isinstance(owner, type) else dir(owner)
            self.waiting |= {(id(owner), name): owner for name in names if name[:2] != "__" or name in _IMPLICIT}
            yield from (base for base in getattr(owner, "__bases__", ()) if base.__module__ not in _PLAIN_BASES)

    def _instance(self, value: Any) -> Iterator[object]:
        """An object with a ``key`` counts by that; any other by what pickling would store of it."""
        yield type(value)
        if _is_own(type(value).__module__) and hasattr(value, "key"):
            yield value.key() if callable(value.key) else value.key
        elif hasattr(value, "detach"):
            yield value.detach().cpu().double().numpy()
        elif _is_own(type(value).__module__) and hasattr(value, "__dict__"):
            lazy = {name for name in vars(value) if isinstance(getattr(type(value), name, None), cached_property)}
            yield {name: item for name, item in vars(value).items() if name not in lazy}
        else:
            try:
                yield [list(item) if isinstance(item, Iterator) else item for item in value.__reduce_ex__(4)]
            except TypeError:  # a lock, an open file or the like, which holds no data
                return

    def members(self) -> list[bytes]:
        """The hashes of all the members that reached code names."""
        found = []
        while due := [key for key in self.waiting if key[1] in self.names]:
            for key in due:
                owner, name = self.waiting.pop(key), key[1]
                member = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
                found.append(f"{owner.__name__}.{name}".encode() + self.digest(member))
        return sorted(found)


def fingerprint(*items: object) -> str:
    """32 hexadecimal digits that change with any item's content or code. A `Path` counts by its file's bytes."""
    walk = _Walk()
    return hashlib.sha256(b"".join([walk.digest(items), *walk.members()])).hexdigest()[:32]
