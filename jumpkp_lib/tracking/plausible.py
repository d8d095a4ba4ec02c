"""Judging poses by those around them: which cannot be right, and where a track may change person."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from ..body import JOINTS, LIMB_JOINTS, TORSO
from .appearance import COLOURS, difference
from .observations import LONGEST_PART, part_sizes
from .settings import TrackerSettings

#: Seconds of the window in which a pose is compared with the others.
_WINDOW = 0.6
#: The number of poses on either side of a change of colours.
_LASTING = 9


def around(values: np.ndarray, times: np.ndarray) -> Any:
    """The values within `_WINDOW` of each, as pandas' rolling window."""
    return pd.DataFrame(values, pd.to_timedelta(times, "s")).rolling(pd.Timedelta(_WINDOW, "s"), center=True)


def relative_sizes(joints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each pose's `part_sizes`, as shares of the usual body size in the poses around it."""
    sizes = part_sizes(joints)
    return sizes / around(pd.DataFrame(sizes).quantile(0.7, axis=1).to_numpy(), times).median().to_numpy()


def _steps(rows: np.ndarray, apart: int = 1) -> np.ndarray:
    """How far the hips move between rows so far apart, in crop widths."""
    crops = rows["crop"]
    widths = np.exp(np.maximum(crops[apart:, 2], crops[:-apart, 2]))
    return np.linalg.norm(crops[apart:, :2] - crops[:-apart, :2], axis=1) / widths


def impossible(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Which of a shot's observed rows cannot be right.

    Their size or their torso's does not fit the poses around, or their hips leap away and back. In unusual colours,
    a small step aside is enough: that is somebody who crosses.
    """
    sizes = relative_sizes(rows["values"][:, : len(JOINTS)], rows["time"])
    size = pd.DataFrame(sizes).quantile(0.7, axis=1).to_numpy()
    wrong = (size > settings.size_change) | (size < 1 / settings.size_change) | (sizes[:, -1] > LONGEST_PART)
    # A doubtful pose often fits only a part of the body.
    xy = rows["values"][:, LIMB_JOINTS, :2]
    extent = np.hypot(*(np.fmax.reduce(xy, 1) - np.fmin.reduce(xy, 1)).T)
    shrunk = extent < settings.least_extent * around(extent, rows["time"]).median().to_numpy()[:, 0]
    wrong |= shrunk & (rows["score"] < settings.doubtful)
    steps = _steps(rows)
    wrong[1:-1] |= np.minimum(steps[1:], steps[:-1]) > 0.15 + 2 * _steps(rows, 2)
    if (own := rows[~rows["unusual"]]).size > 1:
        after = np.clip(np.searchsorted(own["time"], rows["time"]), 1, len(own) - 1)
        start, end = own["time"][after - 1], own["time"][after]
        bridged = (start < rows["time"]) & (rows["time"] < end) & (end - start <= settings.longest_fill)
        path = np.column_stack([np.interp(rows["time"], own["time"], axis) for axis in own["crop"][:, :2].T])
        wrong |= bridged & (np.linalg.norm(rows["crop"][:, :2] - path, axis=1) > 0.08 * np.exp(rows["crop"][:, 2]))
    return wrong


def breaks(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Which of a shot's observed rows do not follow on from the one before, which is too long ago or too far away."""
    gaps = np.diff(rows["time"])
    unseen = (gaps > settings.patience) & (np.diff(rows["frame"]) > 1)
    return np.append(False, unseen | (_steps(rows) > 0.3 + settings.top_speed * gaps))[: len(rows)]


def colour_changes(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """The frames of an unbroken stretch at which the clear poses take on another person's colours, and keep them."""
    clear = rows[rows["score"] > settings.doubtful]
    means = pd.DataFrame(clear["colours"].reshape(-1, np.prod(COLOURS))).rolling(_LASTING).mean().to_numpy()
    means = means[_LASTING - 1 :].reshape(-1, *COLOURS)
    later, earlier = means[_LASTING:], means[:-_LASTING]
    # Limbs change colour as they fold or pass behind something, so the torso must change too.
    change = np.pad(np.minimum(difference(later, earlier), 2 * difference(later[:, [TORSO]], earlier[:, [TORSO]])), 1)
    return clear["frame"][find_peaks(change, settings.other_person, distance=_LASTING)[0] + _LASTING - 1]
