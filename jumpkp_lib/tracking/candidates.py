"""A detector's answers on every rotation of every frame, already turned back, and the files that hold them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.files import PathLike
from ..io.tables import write_table
from ..skeletons import Skeleton

#: The paper's 36 rotations, in degrees counterclockwise.
ROTATIONS = tuple(range(0, 360, 10))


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
