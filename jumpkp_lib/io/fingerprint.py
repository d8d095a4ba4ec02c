"""A hash of values together with the code that they reach: the key of everything in the cache.

A function counts by its bytecode, defaults and closure, and by the globals that it names, followed in turn. A class
counts by those of its methods and constants that some reached code names. So an edit changes exactly the keys whose
results it can change, whether it is made in the library, in a user's module or in a notebook. Comments, docstrings and
line numbers do not count. Other installed packages count by their names alone. An object whose content cannot be
read, such as a compiled network, gives a new hash every time, unless it has a ``cache_key``.
"""

import ast
import dis
import hashlib
import io
import itertools
import secrets
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sized
from contextvars import ContextVar
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from .files import file_hash

_PACKAGE = __name__.partition(".")[0]
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
#: Modules that store and check results without shaping them.
_NEUTRAL = {f"{_PACKAGE}.{name}" for name in ("errors", "io.cache", "io.files", "io.fingerprint")}
#: Objects that hold no data.
_EMPTY = (type(threading.Lock()), type(threading.RLock()), threading.local, ContextVar, io.IOBase, itertools.count)


@cache
def _is_own(module: str | None) -> bool:
    """Whether a module's code is followed: it is jumpkp's, a notebook's, or a file outside the environment."""
    top = (module or "__main__").partition(".")[0]
    if top in (_PACKAGE, "__main__") or top in sys.stdlib_module_names:
        return top in (_PACKAGE, "__main__") and module not in _NEUTRAL
    loaded = sys.modules.get(top)
    file = getattr(loaded, "__file__", None) if loaded else getattr(find_spec(top), "origin", None)
    return not (file or "").startswith(_INSTALLED) and "site-packages" not in (file or "")


@cache
def _source(module: str) -> frozenset[str]:
    """Hashes of the text of one of our modules, and of ours that it imports. Importing it may take seconds."""
    spec: Any = find_spec(module)
    tree = ast.parse(Path(spec.origin).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    names = ["." * n.level + n.module for n in tree.body if isinstance(n, ast.ImportFrom) and n.level and n.module]
    imported = filter(_is_own, (resolve_name(name, spec.parent) for name in names))
    return frozenset({hashlib.sha256(ast.dump(tree).encode()).hexdigest()}).union(*map(_source, imported))


@cache
def _read(code: CodeType) -> tuple[bytes, frozenset[str], frozenset[str], frozenset[str]]:
    """A hash of bytecode, then its globals, every name in it, and its imports; nested functions included."""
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
        elif op.opname == "IMPORT_NAME":
            imported.add("." * constants[-2] + value)
        constants.append(value)
        digest.update(repr((op.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value)).encode())
    return digest.digest(), frozenset(named), frozenset(mentioned), frozenset(imported)


def _listing(folder: Path) -> list[tuple[str, int, int]]:
    """Name, size and time of the files that lie directly in a folder."""
    return sorted(
        (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*") if path.is_file()
    )


def _enclosed(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]


def _is_named_by_python(name: str, member: object) -> bool:
    """Whether Python or torch calls a class's member without any code naming it."""
    special = name.startswith("__") and isinstance(member, FunctionType) and name not in ("__repr__", "__str__")
    return special or name in ("forward", "backward")


class _Walk:
    """One fingerprint in the making. Members of classes and modules wait until reached code names them."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[object, bytes]] = {}
        self.names = set[str]()
        self.waiting: dict[tuple[int, str], type | ModuleType] = {}

    def digest(self, value: Any) -> bytes:
        if value is None or isinstance(value, bool | int | float | complex | str | bytes | np.generic):
            return repr(value).encode()
        if id(value) not in self.seen:
            # The first entry stands for the value where it refers to itself, and keeps its id from being reused.
            self.seen[id(value)] = value, b"itself"
            digest = hashlib.sha256(type(value).__name__.encode())
            if type(value) is np.ndarray and not value.dtype.hasobject:
                digest.update(f"{value.dtype} {value.shape}".encode() + value.tobytes())
            else:
                for part in self._parts(value):
                    digest.update(self.digest(part) + b"\0")
            self.seen[id(value)] = value, digest.digest()
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        if isinstance(value, Path):
            yield file_hash(value) if value.is_file() else [str(value), *_listing(value)]
        elif type(value) in (list, tuple):
            yield from value
        elif type(value) in (dict, MappingProxyType):
            yield from (item for pair in value.items() for item in pair)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, type | ModuleType):
            yield from self._namespace(value)
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, BuiltinFunctionType):
            yield from (value.__name__, value.__self__ if isinstance(value.__self__, Sized) else None)
        elif isinstance(value, partial | cached_property):
            yield from (value.func, getattr(value, "args", ()), getattr(value, "keywords", {}))
        elif isinstance(value, property):
            yield value.fget
        elif not isinstance(value, _EMPTY):
            yield from self._instance(value)

    def _function(self, function: FunctionType) -> Iterator[object]:
        if not _is_own(function.__globals__.get("__name__")):
            wrapped = [vars(function).get(name) for name in ("__wrapped__", "registry")]
            yield from (function.__name__, *(wrapped if wrapped[0] else _enclosed(function)))
            return
        code, named, mentioned, imported = _read(function.__code__)
        self.names |= mentioned
        yield from (code, function.__defaults__, function.__kwdefaults__, vars(function), *_enclosed(function))
        yield from (function.__globals__.get(name) for name in sorted(named))
        for name in sorted(imported):
            package = function.__globals__.get("__package__") or ""
            if _is_own(module := resolve_name(name, package)) and find_spec(module.partition(".")[0]):
                yield _source(module) if package.startswith(_PACKAGE) else import_module(module)

    def _namespace(self, owner: type | ModuleType) -> Iterator[object]:
        yield owner.__name__
        if isinstance(owner, type) and _is_own(owner.__module__):
            self.names |= {name for name, member in vars(owner).items() if _is_named_by_python(name, member)}
            members = [name for name, member in vars(owner).items() if name[:2] != "__" or callable(member)]
            self.waiting |= {(id(owner), name): owner for name in members}
            yield from owner.__bases__
        elif isinstance(owner, ModuleType) and _is_own(owner.__name__):
            self.waiting |= {(id(owner), name): owner for name in dir(owner) if name[:2] != "__"}

    def _instance(self, value: Any) -> Iterator[object]:
        """Ours count by their ``key`` and others by their ``cache_key``; without one, by what pickling would store."""
        yield (kind := type(value))
        name, own = "key" if kind.__module__.startswith(_PACKAGE) else "cache_key", _is_own(kind.__module__)
        if name != "key" and any("key" in vars(base) for base in kind.__mro__ if base.__module__.startswith(_PACKAGE)):
            yield value.key
        if own and hasattr(value, name):
            yield key() if callable(key := getattr(value, name)) else key
        elif hasattr(kind, "detach"):
            yield from (str(value.dtype), value.requires_grad, value.detach().cpu().float().numpy())
        elif not own and hasattr(value, "__wrapped__"):
            yield value.__wrapped__
        elif own and hasattr(value, "__dict__") and not isinstance(value, list | dict | tuple):
            lazy = {name for name in vars(value) if isinstance(getattr(kind, name, None), cached_property)}
            yield {name: item for name, item in vars(value).items() if name not in lazy}
        elif isinstance(value, np.ufunc) and " " in value.__name__:  # made of a function that it does not show
            yield secrets.token_hex()
        else:
            try:
                stored = value.__reduce_ex__(4)
            except Exception:  # each library refuses in its own way
                stored = secrets.token_hex()
            # The fourth and fifth items run through a list's or a dict's content.
            yield stored if isinstance(stored, str) else [stored[:3], *(list(items or ()) for items in stored[3:5])]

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
