"""Our own table, ``source,frame,point,x,y,confidence``, of which ``points.csv`` is one."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...errors import InputError
from ..tables import read_table
from ..user_files import source_key
from .names import our_name
from .saved import SavedKeypoints

#: The most points in a table, counted over all its people and frames.
MAX_POINTS = 50_000_000
#: A column with such a name would be ignored in silence, although it was meant as ours.
_OTHER_WORDS = {
    "source": ("file", "filename", "file_name", "image", "photo", "video", "clip"),
    "frame": ("time",),
    "confidence": ("score", "likelihood", "visibility"),
}


def read_keypoint_table(path: Path) -> SavedKeypoints:
    """Only ``point``, ``x`` and ``y`` are needed. A ``person`` column tells several people apart."""
    table = read_table(path, ("point", "x", "y"))

    def text(name: str) -> np.ndarray:
        return np.array(table.text(name) if name in table.columns else [""] * len(table), object)

    def numbers(name: str, default: float, **options: bool) -> np.ndarray:
        return table.numbers(name, **options)[:, 0] if name in table.columns else np.full(len(table), default)

    for name in table.columns:
        for ours in ("source", "frame", "confidence"):
            if ours not in table.columns and (name.startswith(ours[:4]) or name in _OTHER_WORDS[ours]):
                raise InputError(f"{path}: there is a column {name!r} but none called {ours}; rename it")
    xy, confidence = table.numbers("x", "y", blanks=True), numbers("confidence", np.nan, blanks=True)
    frames, sources = numbers("frame", 0, whole=True), text("source")
    table.refuse(text("point") == "", "the point has no name")
    table.refuse((sources == "") & (sources != "").any(), "the point has no source")
    table.refuse(np.isnan(xy[:, 0]) != np.isnan(xy[:, 1]), "x and y must both be given, or both be empty")
    table.refuse((confidence < 0) | (confidence > 6), "the confidence must lie between 0 and 1")
    spelling, typed = pd.factorize(text("point"))
    points = np.array([our_name(name) for name in typed], object)[spelling]
    spelling, typed = pd.factorize(sources)
    files = pd.factorize(np.array(["/".join(source_key(name)) for name in typed], object))[0][spelling]
    persons = pd.factorize(text("person"))[0]
    table.refuse_repeats("point", files, frames, persons, points)

    rows, _ = pd.MultiIndex.from_arrays([files, frames, persons]).factorize()
    first = np.unique(rows, return_index=True)[1]
    # In points.csv, a row with a part is a point on the outline, which is found again from the joints.
    kept = text("part") == ""
    columns, names = pd.factorize(points[kept])
    if len(first) * len(names) > MAX_POINTS:
        raise InputError(f"{path}: frames x people x points is over the limit of {MAX_POINTS:,}")
    values = np.full((len(first), len(names), 3), np.nan)
    values[rows[kept], columns] = np.column_stack([xy, confidence])[kept]
    named = sources[np.unique(files, return_index=True)[1]][files[first]]
    return SavedKeypoints.from_rows(
        path, list(names), values, named, frames[first].astype(int), persons[first], exact_names=True
    )
