"""Other tools' point orders and spellings, in our names."""

import re
from collections.abc import Sequence

from ...body import JOINTS, kind_of
from ...errors import InputError
from ...skeletons import COCO, SKI, Skeleton


def _on(side: str, kinds: str) -> tuple[str, ...]:
    return tuple(f"{side}_{kind}" for kind in kinds.split())


def _face_and_hands(face: int, hand: int) -> tuple[str, ...]:
    counts = {"face": face, "left_hand": hand, "right_hand": hand}
    return tuple(f"{group}_{i}" for group, count in counts.items() for i in range(count))


_ARM, _LEG, _FOOT = "shoulder elbow wrist", "hip knee ankle", "toe small_toe heel"
_OPENPOSE_TOP = ("nose", "neck", *_on("right", _ARM), *_on("left", _ARM))
_OPENPOSE_REST = (*_on("right", _LEG), *_on("left", _LEG), "right_eye", "left_eye", "right_ear", "left_ear")
_FEET = (*_on("left", _FOOT), *_on("right", _FOOT))
_MPII_LEGS, _MPII_ARMS = (
    (*_on("right", _LEG)[::-1], *_on("left", _LEG)),
    (*_on("right", _ARM)[::-1], *_on("left", _ARM)),
)
# What HALPE and MPII call the head is its top; ours is its middle.
_HALPE = (*COCO.names, "head_top", "neck", "mid_hip", *(f"{s}_{k}" for k in _FOOT.split() for s in ("left", "right")))

#: By their number of points: MPII, COCO, HALPE-26, COCO-WholeBody and HALPE-136.
RESULT_ORDERS = {
    16: (*_MPII_LEGS, "mid_hip", "thorax", "neck", "head_top", *_MPII_ARMS),
    17: COCO.names,
    26: _HALPE,
    133: (*COCO.names, *_FEET, *_face_and_hands(68, 21)),
    136: (*_HALPE, *_face_and_hands(68, 21)),
}
#: OpenPose's 18 points and BODY_25. Pose2Sim writes the other orders in OpenPose's layout.
OPENPOSE_ORDERS = RESULT_ORDERS | {
    18: (*_OPENPOSE_TOP, *_OPENPOSE_REST),
    25: (*_OPENPOSE_TOP, "mid_hip", *_OPENPOSE_REST, *_FEET),
}

#: DeepLabCut's human model numbers its sides, in MPII's order.
_NUMBERED = dict(
    zip(
        "ankle1 knee1 hip1 hip2 knee2 ankle2 wrist1 elbow1 shoulder1 shoulder2 elbow2 wrist2".split(),  # noqa: SIM905
        _MPII_LEGS + _MPII_ARMS,
        strict=True,
    )
)
_OURS = {*JOINTS, *SKI.names, *_HALPE}
_SYNONYMS = {
    "bigtoe": "toe", "toes": "toe", "toetip": "toe", "footindex": "toe", "sho": "shoulder", "elb": "elbow",
    "wri": "wrist", "kne": "knee", "ank": "ankle", "pelvis": "mid_hip", "hipcenter": "mid_hip", "hipcentre": "mid_hip",
    "topofhead": "head_top", "tophead": "head_top", "headcentre": "head", "headcenter": "head", "upperneck": "neck",
}  # fmt: skip
_KINDS = {kind_of(name).replace("_", ""): kind_of(name) for name in _OURS} | _SYNONYMS
#: Each name without separators, with its side in front or behind, as a word or a letter.
_SPELLINGS = {spelling: kind for spelling, kind in _KINDS.items() if kind in _OURS} | {
    joined: f"{side}_{kind}"
    for spelling, kind in _KINDS.items()
    for side in ("left", "right")
    for mark in (side, side[0])
    for joined in (mark + spelling, spelling + mark)
    if f"{side}_{kind}" in _OURS
}


def our_name(name: str) -> str:
    """``LKnee``, ``knee_l`` and ``Left Knee`` give ``left_knee``. A point that is not ours keeps its name."""
    return _SPELLINGS.get(re.sub(r"[\W_]", "", name.lower()), name.strip())


def our_names(names: Sequence[str]) -> tuple[str, ...]:
    """A file's point names as ours. Two that mean the same point are refused."""
    numbered = _NUMBERED if [*_NUMBERED, "chin", "forehead"] == list(names) else {}
    spelt: dict[str, str] = {}
    for name in names:
        if (ours := numbered.get(name) or our_name(name)) in spelt:
            raise InputError(f"the points {spelt[ours]!r} and {name!r} both mean {ours}; rename one")
        spelt[ours] = name
    return tuple(spelt)


def skeleton_of(model: str, count: int, names: Sequence[str] | None) -> Skeleton:
    """A pose network's points, from their names or else from their number."""
    if not names and count not in RESULT_ORDERS:
        raise InputError(f"{model} gives {count} unnamed points; the known orders have {list(RESULT_ORDERS)}")
    return Skeleton(our_names(names) if names else RESULT_ORDERS[count])
