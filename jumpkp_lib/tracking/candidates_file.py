"""Reading the table of candidates that ``refine`` takes."""

import numpy as np
import pandas as pd

from ..errors import InputError, plain_name
from ..io.files import PathLike
from ..io.tables import read_table
from ..skeletons import Skeleton
from .candidates import Candidates, without_placeholders

MAX_CANDIDATES = 50_000_000


def read_candidates(path: PathLike) -> Candidates:
    """Read ``frame,point,rotation,x,y,confidence``; a ``time`` column, if there is one, gives uneven frame times."""
    table = read_table(path, ("frame", "point", "rotation", "x", "y", "confidence"))
    if not len(table):
        raise InputError(f"{path}: there is no candidate under the header")
    frames = table.numbers("frame", whole=True)[:, 0]
    spelling, typed = pd.factorize(np.array(table.text("point")))
    same = pd.factorize(np.array([plain_name(name) for name in typed]))[0]
    points, names = same[spelling], typed[np.unique(same, return_index=True)[1]]
    rotations, rotation = np.unique(table.numbers("rotation")[:, 0] % 360, return_inverse=True)
    rows = table.numbers("x", "y", "confidence", blanks=True)
    table.refuse(names[points] == "", "the point has no name")
    table.refuse(np.isnan(rows[:, 0]) != np.isnan(rows[:, 1]), "x and y must both be given, or both be empty")
    table.refuse(np.isfinite(rows[:, 0]) & ~(rows[:, 2] >= 0), "the confidence must be 0 or more")
    table.refuse_repeats("frame, point and rotation", frames, points, rotation)
    first, count = int(frames.min()), int(np.ptp(frames)) + 1
    if count * len(rotations) * len(names) > MAX_CANDIDATES:
        raise InputError(f"{path}: frames x rotations x points is over the limit of {MAX_CANDIDATES:,}")
    frames = (frames - first).astype(int)
    values = np.full((count, len(rotations), len(names), 3), np.nan)
    values[frames, rotation, points] = without_placeholders(rows)
    times = np.arange(count, dtype=float)
    if "time" in table.columns:
        known, row = np.unique(frames, return_index=True)
        stamps = table.numbers("time")[row, 0]
        table.refuse(
            np.isin(np.arange(len(table)), row[1:][np.diff(stamps) <= 0]), "time must grow with the frame number"
        )
        times = np.interp(times, known, stamps)
    return Candidates(Skeleton(tuple(names)), rotations, times, values, first)
