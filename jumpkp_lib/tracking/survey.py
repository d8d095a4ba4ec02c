"""One sweep through a clip without a network: its times, cuts, repeated frames, camera motion and busiest moments."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from operator import itemgetter

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from ..geometry.camera import FLOW_SHAPE
from ..io.cache import find, store
from ..io.fingerprint import fingerprint
from ..io.video import Frame
from .activity import activity, is_cut, local_change, thumbnail
from .background import BackgroundFlow

#: One frame. ``cut`` and ``change`` compare it with the frame before, and ``camera`` is its `BackgroundFlow` row.
#: ``peak`` is the largest `activity` of any person-sized patch, or NaN where it was not measured.
SURVEY = np.dtype(
    [("frame", int), ("time", float), ("cut", bool), ("change", "f4"), ("peak", "f4"), ("camera", "f4", FLOW_SHAPE)]
)
#: The `local_change` that compression alone can cause.
_NOISE = 20
#: Seconds between measurements of the activity.
_INTERVAL = 0.09
#: Frames in one cached piece.
_PIECE = 900


def survey(frames: Iterable[Frame]) -> np.ndarray:
    """A `SURVEY` row for each of some consecutive frames."""
    background, rows, before, measured_at = BackgroundFlow(), [], None, -np.inf
    for frame in frames:
        small, camera = thumbnail(frame.picture), background.step(frame.picture)
        cut, change, peak = False, np.inf, np.nan
        if before is not None:
            cut, change = is_cut(before, small), local_change(before, small)
            if not cut and change > _NOISE / 2 and frame.time - measured_at > _INTERVAL:
                peak, measured_at = float(cv2.blur(activity(before, small, camera), (15, 15)).max()), frame.time
        rows.append((frame.index, frame.time, cut, change, peak, camera))
        before = small
    return np.array(rows, SURVEY)


def survey_in_pieces(frames: Iterator[Frame], key: str, end: float) -> np.ndarray:
    """The `survey` of one or more frames, up to the time ``end``. With a ``key`` for their clip, it is cached."""
    pairs = pairwise(chain([opening := next(frames)], frames))
    pieces = [survey([opening])]
    for before, first in pairs:
        rest = map(itemgetter(1), islice(pairs, _PIECE - 1))
        piece = chain([before, first], rest)
        if key:
            name = f"surveys/{fingerprint(survey, key, first.index, end)}.npy"
            pieces.append(np.load(find(name) or store(name, lambda path: np.save(path, survey(piece))))[1:])  # noqa: B023
        else:
            pieces.append(survey(piece)[1:])
        # A cached piece is decoded all the same, so that damage is reported again.
        deque(rest, 0)
    return np.concatenate(pieces)


def repeats(rows: np.ndarray) -> np.ndarray:
    """Which frames only repeat the one before, as in a clip whose rate was raised. Those of a still scene do not."""
    change = np.where(rows["cut"] | np.isinf(rows["change"]), 0, rows["change"])
    return (rows["change"] <= _NOISE) & (7 * rows["change"] < maximum_filter1d(change, 7))


def cuts(rows: np.ndarray) -> np.ndarray:
    """The rows that start a new shot. A cut that is blended over some frames counts once, at its end."""
    return np.flatnonzero(rows["cut"] & ~np.append(rows["cut"][1:], False))
