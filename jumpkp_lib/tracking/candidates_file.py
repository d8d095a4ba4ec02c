"""Reading the table of candidates that ``refine`` takes."""

import numpy as np
import pandas as pd

from ..errors import InputError, plain_name
from ..io.files import PathLike
from ..io.tables import Table, read_table
from ..io.video import MAX_FRAMES
from ..skeletons import Skeleton
from .candidates import Candidates, without_placeholders

MAX_CANDIDATES = 50_000_000
_TIME = r"(?:(?:frame_?|pts_)?time(?:_?stamps?|s)?|t(?=$|[_(\[/]))(?:_in)?[_(\[/-]*(%s)[)\]]?|seconds"
_SECONDS = {
    name: seconds
    for seconds, names in (
        (1, ("", "s", "sec", "secs", "seconds")),
        (1e-3, ("ms", "msec", "millis", "milliseconds")),
        (1e-6, ("us", "µs", "μs", "usec", "microseconds")),
        (1e-9, ("ns", "nanoseconds")),
        (60, ("min", "minutes")),
    )
    for name in names
}


def read_candidates(path: PathLike) -> Candidates:
    """Read ``frame,point,rotation,x,y,confidence``; a ``time`` column, if there is one, gives uneven frame times."""
    table = read_table(path, ("frame", "point", "rotation", "x", "y", "confidence"))
    if not len(table):
        raise InputError(f"{path}: there is no candidate under the header")
    frames = table.numbers("frame", whole=True)[:, 0]
    first, count = int(frames.min()), int(np.ptp(frames)) + 1
    if count > MAX_FRAMES:
        odd = int(np.argmax(np.abs(frames - np.median(frames))))
        raise InputError(
            f"{table.where(odd)}: frame {frames[odd]:.0f} takes the clip past the limit of {MAX_FRAMES:,} frames"
        )
    frames = (frames - first).astype(int)
    spelling, typed = pd.factorize(np.array(table.text("point"), object))
    same = pd.factorize(np.array([plain_name(name) for name in typed]))[0]
    points, names = same[spelling], typed[np.unique(same, return_index=True)[1]]
    rotation, rotations = pd.factorize(table.numbers("rotation")[:, 0] % 360, sort=True)
    if count * len(rotations) * len(names) > MAX_CANDIDATES:
        raise InputError(f"{path}: frames x rotations x points is over the limit of {MAX_CANDIDATES:,}")
    rows = table.numbers("x", "y", "confidence", blanks=True)
    table.refuse((names == "")[points], "the point has no name")
    table.refuse(np.isnan(rows[:, 0]) != np.isnan(rows[:, 1]), "x and y must both be given, or both be empty")
    table.refuse(np.isfinite(rows[:, 0]) & ~(rows[:, 2] >= 0), "the confidence must be 0 or more")
    shape = (count, len(rotations), len(names))
    table.refuse_repeats("frame, point and rotation", np.ravel_multi_index((frames, rotation, points), shape))
    times = _times(table, frames, count)
    del table  # Its text is the largest thing in memory.
    values = np.full((*shape, 3), np.nan)
    values[frames, rotation, points] = without_placeholders(rows)
    return Candidates(Skeleton(tuple(names)), rotations, times, values, first)


def _times(table: Table, frames: np.ndarray, count: int) -> np.ndarray:
    """Each frame's time in seconds by the time column, or its number without one."""
    numbers = np.arange(count, dtype=float)
    column = table.find("time()") or table.find(_TIME % "|".join(_SECONDS))
    if not column:
        if unknown := table.find(r"time(_?stamp)?(_?[(\[].*|_[a-z]{1,6})"):
            raise InputError(f"{table.path}: the unit of the column {unknown[0]} is unknown; call it time_s or time_ms")
        return numbers
    stamps = table.numbers(column[0], blanks=True)[:, 0] * _SECONDS[column[1] or ""]
    if not len(given := np.flatnonzero(np.isfinite(stamps))):
        return numbers
    known, row = np.unique(frames[given], return_index=True)
    table.refuse(~np.isin(frames, known), "this frame has no time")
    wrong = np.zeros(len(table), bool)
    wrong[given[row][1:]] = np.diff(stamps[given[row]]) <= 0
    table.refuse(wrong, "time must grow with the frame number")
    times = np.interp(numbers, known, stamps[given[row]])
    table.refuse(np.abs(stamps - times[frames]) > np.diff(times).min(initial=np.inf) / 2, "this frame has two times")
    return times
