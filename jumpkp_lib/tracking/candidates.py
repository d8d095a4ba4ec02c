"""A detector's answers on every rotation of every frame, already turned back."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.files import PathLike
from ..io.tables import write_table
from ..skeletons import Skeleton
from ..track import FILLED, Track

#: The paper's 36 rotations, in degrees counterclockwise.
ROTATIONS = tuple(range(0, 360, 10))


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every answer for every point.

    rotations: (rotations,) in degrees.
    times: (frames,) in seconds; frame numbers if they come from a file without times.
    values: (frames, rotations, points, 3) x and y in the unturned picture, and confidence; NaN where there is none.
    history, camera: as in `Track`. The tracks that are made from the candidates inherit them.
    """

    skeleton: Skeleton
    rotations: np.ndarray
    times: np.ndarray
    values: np.ndarray
    first_frame: int = 0
    history: dict[str, Any] = field(default_factory=dict)
    camera: np.ndarray | None = None

    @property
    def shots(self) -> np.ndarray:
        """(frames,): how many of the history's cuts have passed. Nothing is carried from one shot to the next."""
        return np.searchsorted(self.history.get("cuts", []), self.first_frame + np.arange(len(self.times)), "right")

    def track(self, values: np.ndarray, method: str, filled: np.ndarray | bool = False, **settings: Any) -> Track:
        """The track of the points (frames, points, 3) that a method chose. ``filled`` marks the predicted ones."""
        settings = {
            name: np.asarray(value).tolist() for name, value in ({"rotations": self.rotations} | settings).items()
        }
        history = self.history | {"first_frame": int(self.first_frame), "method": method, "settings": settings}
        history["passes"] = len(self.times) * len(settings["rotations"])
        values = np.where(np.isnan(values[..., :1]), (np.nan, np.nan, 0), values)
        track = Track(self.times, self.skeleton, values, history=history, camera=self.camera)
        return replace(track, status=np.where(filled, FILLED, track.status).astype(np.uint8))

    def unrotated(self) -> Track:
        """The plain detector's points."""
        if 0 not in self.rotations:
            raise InputError("there are no candidates from the unrotated frames")
        return self.track(self.values[:, list(self.rotations).index(0)], "unrotated", rotations=[0])


def without_placeholders(values: np.ndarray) -> np.ndarray:
    """Detectors write a point that they did not find as 0, 0, 0; here it is NaN."""
    return np.where(((values == 0).all(-1) | np.isnan(values[..., 0]))[..., None], np.nan, values)


def write_refined(path: PathLike, track: Track) -> Path:
    """Write ``frame,point,x,y,confidence``, a row for every point in every frame."""
    rows = pd.MultiIndex.from_product([track.frames, track.skeleton.names], names=["frame", "point"])
    table = pd.DataFrame(track.values.reshape(-1, 3), rows, ["x", "y", "confidence"])
    return write_table(path, table.round(4).reset_index())
