"""The 20 joints, the 18 parts and the 14 mask labels. Left and right are the athlete's own."""

import numpy as np

SIDES = ("right", "left")
_ARM = ("shoulder", "elbow", "wrist", "hand")
_LEG = ("hip", "knee", "ankle", "heel", "toe")

#: In the order of the jump-broadcast data set.
JOINTS = ("head", "neck", *(f"{side}_{name}" for limb in (_ARM, _LEG) for side in SIDES for name in limb))
J = {name: index for index, name in enumerate(JOINTS)}

#: Left and right merged, in the order of the paper's tables.
PART_KINDS = ("head", "torso", "upper_arm", "elbow", "forearm", "hand", "thigh", "knee", "lower_leg", "foot")
PARTS = (*PART_KINDS[:2], *(f"{side}_{kind}" for side in ("left", "right") for kind in PART_KINDS[2:]))
P = {name: index for index, name in enumerate(PARTS)}
HEAD, TORSO = P["head"], P["torso"]

#: Label of each part in a mask, as in jump-broadcast. Elbows and knees use both their segments.
MASK_LABELS = {
    "torso": 1, "head": 2, "right_hand": 3, "left_hand": 4, "left_foot": 5, "right_foot": 6,
    "right_thigh": 7, "left_thigh": 8, "right_lower_leg": 9, "left_lower_leg": 10,
    "left_upper_arm": 11, "right_upper_arm": 12, "left_forearm": 13, "right_forearm": 14,
}  # fmt: skip

_ENCLOSING = {
    "upper_arm": ("shoulder", "elbow"), "elbow": ("elbow", "elbow"), "forearm": ("elbow", "wrist"),
    "hand": ("wrist", "hand"), "thigh": ("hip", "knee"), "knee": ("knee", "knee"),
    "lower_leg": ("knee", "ankle"), "foot": ("heel", "toe"),
}  # fmt: skip


def kind_of(name: str) -> str:
    """A joint's or part's name without its side."""
    return name.removeprefix("left_").removeprefix("right_")


def opposite(name: str) -> str:
    """The same joint or part on the other side."""
    side, _, rest = name.partition("_")
    return {"left": f"right_{rest}", "right": f"left_{rest}"}.get(side, name)


def _enclosing_weights() -> np.ndarray:
    weights = np.zeros((len(PARTS), 2, len(JOINTS)))
    weights[[HEAD, TORSO], 0, J["neck"]] = 1
    weights[HEAD, 1, J["head"]] = 1
    weights[TORSO, 1, [J["left_hip"], J["right_hip"]]] = 0.5
    for part in PARTS[2:]:
        for end, joint in enumerate(_ENCLOSING[kind_of(part)]):
            weights[P[part], end, J[f"{part.partition('_')[0]}_{joint}"]] = 1
    return weights


#: (part, end, joint): the enclosing keypoints of each part as weighted joints.
ENCLOSING = _enclosing_weights()
#: Elbows and knees. Part ``b - 1`` is the upper segment of bend ``b``, and ``b + 1`` the lower.
BENDS = np.array([P[part] for part in PARTS if kind_of(part) in ("elbow", "knee")])
#: The twelve joints that every data set shares.
LIMB_JOINTS = np.array([J[j] for j in JOINTS if kind_of(j) in (*_ARM[:3], *_LEG[:3])])
#: The eight limb segments.
SEGMENTS = np.sort(np.concatenate([BENDS - 1, BENDS + 1]))
ARM_JOINTS, LEG_JOINTS = (np.array([J[j] for j in JOINTS if kind_of(j) in limb]) for limb in (_ARM, _LEG))
OPPOSITE_JOINT = np.array([J[opposite(name)] for name in JOINTS])
OPPOSITE_PART = np.array([P[opposite(name)] for name in PARTS])
_END_JOINTS = np.stack([ENCLOSING.argmax(-1), len(JOINTS) - 1 - ENCLOSING[..., ::-1].argmax(-1)])

#: Typical axis length and half-width of each kind of part, in body sizes (see `body_size`).
PROPORTIONS = {
    "head": (0.24, 0.20), "torso": (1.05, 0.28), "upper_arm": (0.52, 0.095), "elbow": (0.0, 0.085),
    "forearm": (0.46, 0.075), "hand": (0.15, 0.07), "thigh": (0.76, 0.155), "knee": (0.0, 0.115),
    "lower_leg": (0.74, 0.10), "foot": (0.32, 0.08),
}  # fmt: skip
LENGTHS, HALF_WIDTHS = np.array([PROPORTIONS[kind_of(part)] for part in PARTS]).T


def axes(joints: np.ndarray) -> np.ndarray:
    """Each part's enclosing keypoints, (..., 18, 2, 2), from joints (..., 20, 2). NaN where one is missing."""
    return joints[..., _END_JOINTS, :].mean(-4)


def as_complex(points: np.ndarray) -> np.ndarray:
    """Points (..., 2) as x + iy. With y down, multiplying by ``1j`` turns a quarter clockwise on screen."""
    return points[..., 0] + 1j * points[..., 1]


def directions(joints: np.ndarray) -> np.ndarray:
    """Each part's axis from its first enclosing keypoint to its second, (..., 18), as a complex number."""
    return np.diff(as_complex(axes(joints)))[..., 0]


def torso_length(joints: np.ndarray) -> np.ndarray:
    """PCK's reference: left shoulder to right hip or, where that is missing or zero, the other diagonal."""
    first, second = (
        np.linalg.norm(joints[..., J[f"{a}_shoulder"], :] - joints[..., J[f"{b}_hip"], :], axis=-1)
        for a, b in (("left", "right"), ("right", "left"))
    )
    return np.where(first > 0, first, np.where(second > 0, second, np.nan))


def body_size(joints: np.ndarray) -> float:
    """About one torso length in pixels, judged from the longest-looking parts so that foreshortening matters little."""
    parts = np.append(SEGMENTS, TORSO)
    ends = axes(joints)[parts]
    sizes = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=-1) / LENGTHS[parts]
    sizes = sizes[sizes > 0]
    return float(np.quantile(sizes, 0.7)) if len(sizes) else np.nan


def tilt(joints: np.ndarray) -> np.ndarray:
    """Degrees by which the torso leans from upright, counterclockwise on screen, in (-180, 180]."""
    neck, hips = np.moveaxis(axes(joints)[..., TORSO, :, :], -2, 0)
    shoulders = joints[..., [J["left_shoulder"], J["right_shoulder"]], :].mean(-2)
    up = np.where(np.isnan(neck), shoulders, neck) - hips
    return np.degrees(np.arctan2(-up[..., 0], -up[..., 1]))


def box_around(points: np.ndarray, padding: float = 0.08) -> np.ndarray:
    """(x, y, width, height) of the points' span, padded by a share of its longer side. NaN without points."""
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    margin = padding * (high - low).max()
    return np.concatenate([low - margin, high - low + 2 * margin])
