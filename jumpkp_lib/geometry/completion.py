"""Filling in the joints that a pose lacks: from another pose of the same person, or from typical proportions."""

import numpy as np

from ..body import JOINTS, LENGTHS, OPPOSITE_JOINT, J, P, as_complex, body_size, kind_of, opposite
from ..sides import disagrees

#: A missing joint hangs from this one, and continues the line from that one's own parent.
_PARENTS = {"head": "neck", "shoulder": "neck", "hip": "neck", "elbow": "shoulder", "wrist": "elbow", "hand": "wrist",
            "knee": "hip", "ankle": "knee", "heel": "ankle", "toe": "ankle", "neck": "neck"}  # fmt: skip
PARENT = np.array([J.get(p := _PARENTS[kind_of(name)], J.get(f"{name.partition('_')[0]}_{p}")) for name in JOINTS])
EXTREMITIES = np.array([kind_of(name) in ("hand", "heel", "toe") for name in JOINTS])
#: Body sizes within which two poses must agree on a joint for one to lend the other what hangs from it.
_AGREEMENT = 0.25


def borrowed(joints: np.ndarray, other: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Joints (20, n) with the ``wanted`` ones, a mask, taken from another pose (20, n) that agrees on their parent.

    The other pose may have its sides the other way round.
    """
    joints, size = joints.copy(), body_size(joints[:, :2])
    for index in np.flatnonzero(wanted):
        parent = PARENT[index]
        theirs = OPPOSITE_JOINT if disagrees(other, joints, np.array([parent]), 1.5) else np.arange(len(JOINTS))
        offset = joints[parent, :2] - other[theirs[parent], :2]
        if np.hypot(*offset) < _AGREEMENT * size:
            joints[index] = other[theirs[index]]
            joints[index, :2] += offset / 2
    return joints


def guessed(joints: np.ndarray) -> np.ndarray:
    """Joints (20, 3) with a rough place, at confidence 0, for each missing one. At least one must be known."""
    xy, size = as_complex(joints), np.nan_to_num(body_size(joints[:, :2]), nan=1.0)
    for name in ("left_hip", "right_hip", "left_shoulder", "right_shoulder"):
        xy[J[name]] = xy[J[opposite(name)]] if np.isnan(xy[J[name]]) else xy[J[name]]
    if np.isnan(xy[J["neck"]]):
        upper = xy[[J["head"], J["left_shoulder"], J["right_shoulder"]]]
        xy[J["neck"]] = np.nanmean(upper) if np.isfinite(upper).any() else np.nanmean(xy) - 1j * size
    down = np.exp(1j * np.angle(np.nanmean(xy[2:]) - xy[J["neck"]])) if np.isfinite(xy[2:]).any() else 1j
    reach = {
        "head": -LENGTHS[P["head"]],
        "shoulder": 0.1,
        "hip": LENGTHS[P["torso"]],
        "heel": 0.08,
        "toe": 0.25,
        "hand": 0.15,
    }
    for index in np.flatnonzero(np.isnan(xy)):
        parent, kind = PARENT[index], kind_of(JOINTS[index])
        onwards = down if parent == J["neck"] else np.exp(1j * np.angle(xy[parent] - xy[PARENT[parent]]))
        xy[index] = xy[parent] + size * reach.get(kind, 0.5) * onwards
    return np.column_stack([xy.real, xy.imag, np.where(np.isnan(joints[:, 0]), 0, joints[:, 2])])
