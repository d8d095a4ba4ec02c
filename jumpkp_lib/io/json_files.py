"""JSON label and result files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import InputError
from .files import PathLike
from .tables import read_text


@contextmanager
def json_file(path: PathLike, kind: str) -> Iterator[Any]:
    """A file's content. If the block trips over its structure, the error says that it is not of this kind."""
    try:
        yield json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not {kind} ({cause})") from None
