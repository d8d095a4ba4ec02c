"""A detector's answers on every rotation of every frame, already turned back, and the files that hold them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, plain_name
from ..io.files import PathLike
from ..io.tables import read_table, write_table
from ..skeletons import Skeleton

#: The paper's 36 rotations, in degrees counterclockwise.
ROTATIONS = tuple(range(0, 360, 10))
MAX_CANDIDATES = 50_000_000


@dataclass(frozen=True, eq=False)
class Candidates:
    """``values`` is (frames, rotations, points, 3): x, y and confidence, NaN where there is no candidate."""

    skeleton: Skeleton
    rotations: np.ndarray
    times: np.ndarray
    values: np.ndarray
    first_frame: int = 0

    def unrotated(self) -> "Refined":
        """The plain detector's points."""
        if 0 not in self.rotations:
            raise InputError("there are no candidates from the unrotated frames")
        return Refined(self, self.values[:, list(self.rotations).index(0)], {"method": "unrotated"})


@dataclass(frozen=True, eq=False)
class Refined:
    """One point a frame, (frames, points, 3), with the settings that chose it.

    ``predicted`` marks points that a filter carried on without a measurement; their confidence is 0.
    """

    candidates: Candidates
    values: np.ndarray
    settings: dict[str, object]
    predicted: np.ndarray = field(default_factory=lambda: np.array(False))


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


def without_placeholders(values: np.ndarray) -> np.ndarray:
    """Detectors write a point that they did not find as 0, 0, 0; here it is NaN."""
    return np.where(((values == 0).all(-1) | np.isnan(values[..., 0]))[..., None], np.nan, values)


def write_refined(path: PathLike, refined: Refined) -> Path:
    """Write ``frame,point,x,y,confidence``, a row for every point in every frame."""
    source = refined.candidates
    rows = pd.MultiIndex.from_product(
        [source.first_frame + np.arange(len(source.times)), source.skeleton.names], names=["frame", "point"]
    )
    table = pd.DataFrame(refined.values.reshape(-1, 3), rows, ["x", "y", "confidence"]).fillna({"confidence": 0})
    return write_table(path, table.round(4).reset_index())
