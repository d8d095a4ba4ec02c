"""Dividing a silhouette into the 14 parts along the skeleton, and scoring any part mask against its joints."""

import numpy as np

from ..body import ENCLOSING, HALF_WIDTHS, MASK_LABELS, TORSO, J, P, axes, body_size, kind_of

_PARTS = np.array([P[name] for name in MASK_LABELS])
_LABELS = np.array(list(MASK_LABELS.values()), np.uint8)
_KINDS = np.array([kind_of(name) for name in MASK_LABELS])
#: Half-widths from an axis beyond which a pixel is a ball, a racket or somebody else.
_REACH = 2.4
#: Masks that score below this are sorted out.
MIN_QUALITY = 0.7


def _capsules(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axis ends (14, 2, 2) and radii at both ends (14, 2) of a typical body on these joints."""
    ends, size = axes(joints)[_PARTS], body_size(joints)
    radii = np.repeat(HALF_WIDTHS[_PARTS, None] * size, 2, axis=1)
    span = {"head": (0.85, 1.25), "torso": (0.24, 0.9), "hand": (0.55, 1.25), "thigh": (0.08, 1.0),
            "upper_arm": (0.05, 1.0), "foot": (0.1, 0.9)}  # fmt: skip
    taper = {"thigh": (1.1, 0.75), "lower_leg": (1.15, 0.7), "upper_arm": (1.1, 0.85), "forearm": (1.08, 0.8)}
    for index, kind in enumerate(_KINDS):
        start, end = ends[index]
        ends[index] = start + np.outer(span.get(kind, (0, 1)), end - start)
        radii[index] *= taper.get(kind, (1, 1))
    for end, name in enumerate(("shoulder", "hip")):
        breadth = np.linalg.norm(joints[J[f"left_{name}"]] - joints[J[f"right_{name}"]])
        radii[0, end] = np.fmax(0.9 * radii[0, end], 0.45 * breadth)
    return ends, radii


def _distances(pixels: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance of each pixel from each part's axis (N, 14), infinite without one, and the part's radius there."""
    ends, radii = (a.astype(np.float32) for a in _capsules(joints))
    offset, axis = pixels.astype(np.float32)[:, None] - ends[:, 0], ends[:, 1] - ends[:, 0]
    along = np.clip((offset * axis).sum(-1) / np.maximum((axis**2).sum(-1), 1e-6), 0, 1)
    distance = np.linalg.norm(offset - along[..., None] * axis, axis=-1)
    radius = radii[:, 0] + along * (radii[:, 1] - radii[:, 0])
    return np.nan_to_num(distance, nan=np.inf), np.nan_to_num(radius, nan=1.0)


def divide(silhouette: np.ndarray, joints: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Give each pixel of a silhouette to the part whose typical outline it lies deepest in or nearest to."""
    rows, columns = np.nonzero(silhouette)
    pixels = np.column_stack([columns, rows])
    distance, radius = _distances(pixels, joints)
    depth = distance / radius
    behind = (ENCLOSING[_PARTS] @ hidden).mean(1) * ~np.isin(_KINDS, ("torso", "head"))
    # Where parts overlap, a visible arm lies in front of the rest, and a hidden limb behind it.
    in_front = np.isin(_KINDS, ("upper_arm", "forearm", "hand")) * (behind == 0)
    cost = np.where(depth < 1, depth - 1 - in_front, (distance - radius) / (0.1 * body_size(joints))) + 0.8 * behind
    # The torso ends square at the hips instead of tapering between the thighs.
    neck, hips = axes(joints)[TORSO]
    down = (pixels - neck) @ (hips - neck) / max(((hips - neck) ** 2).sum(), 1e-6)
    ends = axes(joints)[_PARTS[_KINDS == "thigh"]]
    thigh = ends[:, 1] - ends[:, 0]
    out = ((pixels[:, None] - ends[:, 0]) * thigh).sum(-1) / np.maximum((thigh**2).sum(-1), 1e-6)
    cost[:, _KINDS == "thigh"] += 2 * ((down < 1.02)[:, None] & (out < 0.25))
    cost[:, _KINDS == "torso"] += 0.5 * (down > 1.02)[:, None]
    nearest = cost.argmin(1)
    mask = np.zeros(silhouette.shape, np.uint8)
    mask[rows, columns] = _LABELS[nearest] * (depth.min(1) < _REACH)
    return mask


def skeleton_pixels(joints: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(N, 2) x and y of nine pixels along each labelled part's axis, inside a mask of this (height, width)."""
    ends = _capsules(joints)[0]
    ends = ends[np.isfinite(ends).all((1, 2))]
    stations = ends[:, :1] + np.linspace(0.1, 0.9, 9)[:, None] * (ends[:, 1:] - ends[:, :1])
    return np.clip(np.rint(stations).astype(int), 0, np.array(shape[::-1]) - 1).reshape(-1, 2)


def axis_distances(mask: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """For up to 5,000 mask pixels, the distance from their own part's axis in typical half-widths; 0 without one."""
    rows, columns = (a[:: 1 + len(a) // 5000] for a in np.nonzero(mask))
    distance, radius = _distances(np.column_stack([columns, rows]), joints)
    own = (distance / radius)[np.arange(len(rows)), np.argsort(_LABELS)[mask[rows, columns] - 1]]
    return np.where(np.isfinite(own), own, 0)


def quality(mask: np.ndarray, joints: np.ndarray) -> float:
    """From 0 to 1: the share of the skeleton that the mask covers, less its spill far from each part's axis.

    A mask that lacks one limb keeps most of its score, so partly correct masks stay in use.
    """
    if not mask.any() or np.isnan(body_size(joints)):
        return 0.0
    x, y = skeleton_pixels(joints, mask.shape).T
    return float((mask[y, x] > 0).mean() * max(0.0, 1 - 2.5 * (axis_distances(mask, joints) > 1.7).mean()))


def draw_figure(joints: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The part mask of a body of typical build on these joints."""
    rows, columns = np.indices(shape).reshape(2, -1)
    distance, radius = _distances(np.column_stack([columns, rows]), joints)
    return divide(np.reshape((distance < radius).any(1), shape), joints, np.zeros(len(joints), bool))
