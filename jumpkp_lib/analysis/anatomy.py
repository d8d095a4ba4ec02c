"""What the build of a body gives: its centre of mass, its height, and how far it is turned towards the camera.

Masses and lengths are Winter's (Biomechanics and Motor Control of Human Movement, chapter 4), after Dempster.
"""

import numpy as np

from ..body import JOINTS, OPPOSITE_JOINT, SIDES, TORSO, J, as_complex, directions

#: Each side's segments: the two ends, the share of the body's mass, and where the mass sits from the first end.
SEGMENTS = (
    ("head", "head", 0.081 / 2, 0.0),
    ("shoulder", "hip", 0.497 / 2, 0.5),
    ("shoulder", "elbow", 0.028, 0.436),
    ("elbow", "wrist", 0.016, 0.43),
    ("wrist", "hand", 0.006, 0.75),
    ("hip", "knee", 0.1, 0.433),
    ("knee", "ankle", 0.0465, 0.433),
    ("ankle", "toe", 0.0145, 0.5),
)
#: Shoulder to hip, hip to knee and knee to ankle add up to this share of a person's height.
CHAIN = 0.779
#: Facing the camera, the shoulders' and the hips' widths add up to this share of it (measured on the default model).
_WIDTHS = 0.285
_STAND_INS = (("shoulder", "elbow"), ("elbow", "wrist"), ("wrist", "hand"), ("ankle", "toe"), ("shoulder", "head"))


def _index(side: str, name: str) -> int:
    return J.get(f"{side}_{name}", J["head"])


def centre_of_mass(joints: np.ndarray) -> np.ndarray:
    """(frames, 2) from joints (frames, 20, 2). NaN without a trunk and a leg.

    A missing joint is taken from the other side or, in an arm, a foot or the head, from the next joint inwards.
    """
    joints, masses = np.where(np.isnan(joints), joints[:, OPPOSITE_JOINT], joints), np.zeros(len(JOINTS))
    for side in SIDES:
        for inner, outer in _STAND_INS:
            missing = joints[:, _index(side, outer)]
            np.copyto(missing, joints[:, _index(side, inner)], where=np.isnan(missing))
        for start, end, mass, place in SEGMENTS:
            np.add.at(masses, [_index(side, start), _index(side, end)], [mass * (1 - place), mass * place])
    return masses[masses > 0] @ joints[:, masses > 0]


def _span(joints: np.ndarray, start: str, end: str) -> np.ndarray:
    return np.linalg.norm(joints[:, J[start]] - joints[:, J[end]], axis=-1)


def stature(joints: np.ndarray) -> np.ndarray:
    """The athlete's standing height as each frame's trunk and legs give it, in the joints' unit."""
    total = np.zeros(len(joints))
    for start, end in (("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle")):
        one, other = (_span(joints, f"{side}_{start}", f"{side}_{end}") for side in SIDES)
        total += (np.fmin(one, other) + np.fmax(one, other)) / 2
    return np.where(total > 0, total / CHAIN, np.nan)


def turned(joints: np.ndarray, height: np.ndarray | float) -> np.ndarray:
    """Degrees by which each frame's trunk is turned from a side view (0) towards a view from front or back (90)."""
    xy, trunk = as_complex(joints), np.exp(-1j * np.angle(directions(joints)[:, TORSO]))
    # Only widths across the trunk count: a high camera sees one shoulder over the other.
    widths = sum(
        np.abs(((xy[:, J[f"left_{name}"]] - xy[:, J[f"right_{name}"]]) * trunk).imag) for name in ("shoulder", "hip")
    )
    return np.degrees(np.arcsin(np.minimum(widths / (_WIDTHS * height), 1)))
