"""Atomic writes and content hashes."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike, folder: Path | None = None) -> Iterator[Path]:
    """A scratch path, in ``folder`` or beside ``path``, which replaces ``path`` only if the block finishes."""
    if (path := Path(path)).is_dir():
        raise InputError(f"{path} is a folder; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = (folder or path.parent) / f".partial-{secrets.token_hex(4)}{path.suffix}"
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> Path:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return Path(path)


def file_hash(path: PathLike) -> str:
    """SHA-256 of a file's bytes."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def content_key(*items: object) -> str:
    """A hash of data alone: paths count by their file's bytes, arrays by their values, the rest by their ``repr``."""
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            digest.update(np.ascontiguousarray(item).tobytes())
        else:
            digest.update((file_hash(item) if isinstance(item, Path) else repr(item)).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:32]
