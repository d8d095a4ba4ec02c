"""Joint and segment angles in degrees, for a camera that sees the athlete from the side.

They are signed by the way the athlete faces, so a mirrored clip gives the same values.
"""

import numpy as np
import pandas as pd

from ..body import SIDES, TORSO, P, directions
from ..tracking.path import shortest_path
from .signals import smooth, unwrap

#: How many seconds of clear evidence it takes to accept that the athlete has turned round.
_TURNING = 0.3
#: Degrees from one frame to the next that only a tracking error gives.
_GLITCH = 50


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Degrees counterclockwise on screen from one direction to another."""
    return -np.angle(end * np.conj(start), deg=True)


def facing(joints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """+1 in the frames where the athlete, stood upright, faces right, and -1 where left.

    Knees bend backwards and feet point forwards at any tilt, so this holds through a somersault.
    """
    d = directions(joints)
    hints = [
        sign * np.sin(np.radians(_turn(d[:, P[f"{side}_{upper}"]], d[:, P[f"{side}_{lower}"]])))
        for side in SIDES
        for upper, lower, sign in (("thigh", "lower_leg", -1), ("lower_leg", "foot", 1))
    ]
    evidence = np.nan_to_num(hints).mean(0) * (np.median(np.diff(times)) if len(times) > 1 else 1)
    switch = _TURNING * (1 - np.eye(2))
    return 2 * shortest_path(np.column_stack([evidence, -evidence]) / 2, lambda _: switch) - 1


def _stray_turns(degrees: np.ndarray) -> np.ndarray:
    """The whole turns by which an unwrapped angle to the torso has left the natural range of -120 to 240 degrees.

    Smooth motion keeps its count, as in an arm circle. A step that no limb makes is a glitch, after which counting
    starts again; otherwise one bad frame would shift the rest of the clip by 360.
    """
    turns, known = np.zeros(len(degrees)), np.flatnonzero(np.isfinite(degrees))
    for stretch in np.split(known, np.flatnonzero(np.abs(np.diff(degrees[known])) > _GLITCH) + 1) if len(known) else ():
        turns[stretch] = 360 * ((np.median(degrees[stretch]) + 120) // 360)
    return turns


def angles(joints: np.ndarray, times: np.ndarray, cutoff: float = np.inf) -> pd.DataFrame:
    """One row a frame, from joints (frames, 20, 2), smoothed at ``cutoff`` Hz.

    Joint angles are 0 in a person standing at ease, and grow with flexion (at the ankle, dorsiflexion). A segment's
    angle is 0 when it hangs straight down and grows as it swings forwards. ``body_rotation`` is the torso's lean,
    positive forwards. Segments and rotation count the body's whole turns.
    """
    d, sign, down = directions(joints), facing(joints, times), np.array(1j)
    rotation = unwrap(-sign * _turn(down, d[:, TORSO]))
    # Angles are smoothed, not positions: smoothing a fast circle would shrink it.
    columns = {"body_rotation": smooth(rotation, times, cutoff)}
    for side in SIDES[::-1]:
        segments = {part: d[:, P[f"{side}_{part}"]] for part in ("upper_arm", "forearm", "thigh", "lower_leg", "foot")}
        arm, forearm, thigh, shin, foot = segments.values()
        values = {
            "shoulder": sign * _turn(d[:, TORSO], arm),
            "elbow": np.abs(_turn(arm, forearm)),
            "hip": sign * _turn(d[:, TORSO], thigh),
            "knee": np.abs(_turn(thigh, shin)),
            "ankle": sign * _turn(shin * -1j * sign, foot),
            **{part: sign * _turn(down, direction) for part, direction in segments.items()},
        }
        for name, series in zip(values, map(unwrap, values.values()), strict=True):
            to_torso = series + np.nan_to_num(rotation) * (name in segments)
            columns[f"{side}_{name}"] = smooth(series, times, cutoff) - _stray_turns(to_torso)
    return pd.DataFrame(columns, pd.Index(times, name="time"))
