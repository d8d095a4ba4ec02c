"""Mending single limbs from the frames around: those that are cut off, overlong or doubtful."""

import numpy as np

from ..body import ENCLOSING, HEAD, JOINTS, PARTS, SEGMENTS, J, axes, kind_of
from ..geometry.surface import STATIONS, Surface
from .observations import LONGEST_PART
from .plausible import around, relative_sizes
from .settings import TrackerSettings

_ARM, _LEG = ("elbow", "wrist", "hand"), ("knee", "ankle", "heel", "toe")
_ENDS = {"upper_arm": _ARM, "forearm": _ARM[1:], "thigh": _LEG, "lower_leg": _LEG[1:]}
#: (limb segments, joints): the joint at each segment's far end, and those beyond it.
_BEYOND = np.array(
    [
        np.isin(JOINTS, [PARTS[part].replace(kind_of(PARTS[part]), name) for name in _ENDS[kind_of(PARTS[part])]])
        for part in SEGMENTS
    ]
)
#: The elbows and knees, and the segments that end in them.
_BENDS = [J[f"{side}_{name}"] for side in ("left", "right") for name in ("elbow", "knee")]
_UPPER = _BEYOND[:, _BENDS].argmax(0)


def _parts_of(joints: np.ndarray) -> np.ndarray:
    """From a mask (frames, joints), the mask (frames, parts) of the parts that those joints enclose."""
    return joints @ ENCLOSING.any(1).T


def _steady(body: Surface, kept: np.ndarray, times: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Draw doubtful joints, in place, towards where the kept frames before and after put them, by their confidence.

    Outlines move with their joints. Returns (inner frames, points): which rest more on those frames than on their own.
    """
    values, (before, now, after) = body.values[kept], (times[:-2], times[1:-1], times[2:])
    share = ((now - before) / (after - before))[:, None, None]
    away = np.nan_to_num((1 - share) * values[:-2] + share * values[2:] - values[1:-1])[..., :2]
    own, near = values[1:-1, :, 2], (after - before <= settings.patience)[:, None]
    support = near * (values[:-2, :, 2] ** 2 + values[2:, :, 2] ** 2) * np.clip(1 - own / settings.clear, 0, 1)
    pull = support / (support + own**2 + 1e-9)
    shift = pull[..., None] * away
    body.joints[kept[1:-1], :, :2] += shift[:, : len(JOINTS)]
    if body.extras is not None:
        body.extras[kept[1:-1], :, :2] += shift[:, len(JOINTS) :]
    if body.sections is not None:
        ends, along = axes(shift[:, : len(JOINTS)]), np.tile(np.linspace(0, 1, STATIONS), (len(PARTS), 1))
        along[HEAD] = 1
        moved = ends[:, :, :1] + along[..., None] * (ends[:, :, 1:] - ends[:, :, :1])
        body.sections[kept[1:-1], ..., :2] += moved[:, :, :, None]
    return (pull > 0.5) & away.any(-1)


def mend_limbs(body: Surface, kept: np.ndarray, times: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Mend the frames ``kept``, at these times, in place. Returns (kept, points): which points are now filled in.

    An overlong limb is taken from the frames around. A limb is emptied if its elbow or knee is outside the picture
    in most of those frames, since a network that cannot see a limb now and then folds it into the picture.
    """
    overlong = (relative_sizes(body.joints[kept], times)[:, : len(SEGMENTS)] > LONGEST_PART) @ _BEYOND
    outside = around(np.isnan(body.joints[kept][:, _BENDS, 0]), times).mean().to_numpy() > 0.6
    frames, joints = np.nonzero(overlong)
    body.joints[kept[frames], joints, 2] = 0
    filled = np.zeros((len(kept), body[:1].values.shape[1]), bool)
    filled[1:-1] = _steady(body, kept, times, settings)
    empty = (outside @ _BEYOND[_UPPER]) | (overlong & ~filled[:, : len(JOINTS)])
    frames, joints = np.nonzero(empty)
    body.joints[kept[frames], joints] = np.nan, np.nan, 0
    if body.sections is not None:
        frames, parts = np.nonzero(_parts_of(overlong))
        body.sections[kept[frames], parts, ..., 2] = 0
        frames, parts = np.nonzero(_parts_of(empty))
        body.sections[kept[frames], parts] = np.nan, np.nan, 0
    return filled
