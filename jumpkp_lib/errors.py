"""The one error that is shown to users as a sentence instead of a traceback."""

from collections.abc import Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause."""


def index_of(name: str, valid: Sequence[str], kind: str) -> int:
    """Position of a name as people type it ("Left Thigh"); a misspelt one gets the nearest as a hint."""
    key = "_".join(name.lower().replace("-", " ").split())
    if key not in valid:
        nearest = get_close_matches(key, valid, n=1, cutoff=0)[0]
        raise InputError(f"unknown {kind} {name!r}; the nearest valid name is {nearest!r}")
    return valid.index(key)
