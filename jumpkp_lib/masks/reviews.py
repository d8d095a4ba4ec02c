"""A user's decisions to keep or reject masks. They are kept by each mask's hash, so they never pass to another mask."""

import json
from pathlib import Path

from ..errors import InputError
from ..io.cache import locked
from ..io.files import PathLike, write_text
from ..io.json_files import json_file

FORMAT = 1
#: Where the notebooks look for reviews unless told otherwise.
REVIEWS = "mask_reviews.json"


def _entries(path: PathLike) -> dict[str, dict]:
    if not Path(path).exists():
        return {}
    with json_file(path, "a file of mask reviews") as content:
        if content["format"] > FORMAT:
            raise InputError(f"{path} has format {content['format']}, which needs a newer jumpkp")
        return {
            key: {"photo": entry["photo"], "keep": bool(entry["keep"])} for key, entry in content["reviews"].items()
        }


def read_reviews(path: PathLike) -> dict[str, bool]:
    """Whether to keep each reviewed mask; empty if there is no such file yet."""
    return {key: entry["keep"] for key, entry in _entries(path).items()}


def add_review(path: PathLike, key: str, photo: str, keep: bool) -> None:
    """Record one decision beside all those that the file holds at this moment."""
    with locked(path):
        reviews = _entries(path) | {key: {"photo": photo, "keep": keep}}
        write_text(path, json.dumps({"format": FORMAT, "reviews": reviews}, indent=1, ensure_ascii=False))
