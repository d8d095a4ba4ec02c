"""The one rule for caches: an answer is reused only if its data, its settings and its code are the same.

An entry's name is a `fingerprint`. A seal beside it records its bytes, so a damaged entry is made again.
"""

import atexit
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from .files import PathLike, atomic, content_key, file_hash
from .fingerprint import fingerprint

#: Seconds after which an unfinished entry is taken to be that of a killed run.
_ABANDONED = 6 * 3600


def cache_folder() -> Path:
    """Where downloads and resumable work are kept: ``JUMPKP_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("JUMPKP_CACHE") or user_cache_path("jumpkp"))


@cache
def _spare_folder() -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="jumpkp-"), ignore_errors=True)
    return Path(folder)


def writable(name: str) -> Path:
    """The cache's path of this name. If the cache is read-only, a path that lasts as long as this process."""
    path = cache_folder() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError:
        (path := _spare_folder() / name).parent.mkdir(parents=True, exist_ok=True)
    return path


def locked(path: PathLike) -> FileLock:
    """A lock for changing a user's file. It lies in the cache, so that it leaves nothing beside that file."""
    return FileLock(writable(f"locks/{content_key(str(Path(path).resolve()))}"))


def _stamp(path: Path) -> str:
    return f"{path.stat().st_size}:{path.stat().st_mtime_ns}"


def find(name: str) -> Path | None:
    """The entry of this name, if it is there and holds the bytes that were stored."""
    for path in (cache_folder() / name, _spare_folder() / name):
        try:
            stamp, digest = Path(f"{path}.seal").read_bytes().decode("ascii").split()
            # A copied cache has other times, and is then checked by content.
            if stamp == _stamp(path) or digest == file_hash(path):
                return path
        except (OSError, ValueError):
            continue
    return None


def store(name: str, write: Callable[[Path], object]) -> Path:
    """Make or replace the entry of this name. ``write`` gets the path to write."""
    path = writable(name)
    (unfinished := path.parent / ".unfinished").mkdir(exist_ok=True)
    for left in unfinished.iterdir():
        with suppress(OSError):  # another process may be finishing or removing it
            if time.time() - left.stat().st_mtime > _ABANDONED:
                left.unlink()
    with atomic(f"{path}.seal", unfinished) as seal, atomic(path, unfinished) as scratch:
        write(scratch)
        seal.write_text(f"{_stamp(scratch)} {file_hash(scratch)}")
    return path


def cached_file(kind: str, suffix: str, write: Callable[[Path], object], *settings: object) -> Path:
    """The file that ``write`` makes. ``settings`` are whatever shapes it that ``write`` does not hold or name."""
    name = f"{kind}/{fingerprint(write, *settings)}{suffix}"
    return find(name) or store(name, write)


def cached_array(kind: str, make: Callable[[], np.ndarray], *settings: object) -> np.ndarray:
    """The array that ``make`` returns. See `cached_file`."""
    return np.load(cached_file(kind, ".npy", lambda path: np.save(path, make()), make, *settings))
