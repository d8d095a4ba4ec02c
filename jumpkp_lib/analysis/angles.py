"""Joint and segment angles in degrees, for a camera that sees the athlete from the side.

They are signed by the way the athlete faces, so a mirrored clip gives the same values.
"""

import numpy as np
import pandas as pd

from ..body import SIDES, TORSO, P, directions
from ..tracking.path import shortest_path
from .signals import unwrap

#: How many seconds of clear evidence it takes to accept that the athlete has turned round.
_TURNING = 0.3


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


def angles(joints: np.ndarray, times: np.ndarray) -> pd.DataFrame:
    """One row a frame, from joints (frames, 20, 2).

    Joint angles are 0 in a person standing at ease, and grow with flexion (at the ankle, dorsiflexion). A segment's
    angle is 0 when it hangs straight down and grows as it swings forwards. ``body_rotation`` is the torso's lean,
    positive forwards. Segments and rotation count whole turns.
    """
    d, sign = directions(joints), facing(joints, times)
    columns = {"body_rotation": unwrap(-sign * _turn(np.array(1j), d[:, TORSO]))}
    for side in SIDES[::-1]:
        arm, forearm, thigh, shin, foot = (
            d[:, P[f"{side}_{part}"]] for part in ("upper_arm", "forearm", "thigh", "lower_leg", "foot")
        )
        columns[f"{side}_elbow"], columns[f"{side}_knee"] = np.abs(_turn(arm, forearm)), np.abs(_turn(thigh, shin))
        signed = {
            "shoulder": sign * _turn(d[:, TORSO], arm),
            "hip": sign * _turn(d[:, TORSO], thigh),
            "ankle": sign * _turn(shin * -1j * sign, foot),
        }
        for name, values in signed.items():
            values = unwrap(values)
            # An arm that starts overhead is at 185 degrees, not at -175.
            turns = np.floor((np.nanmedian(values) + 120) / 360) if np.isfinite(values).any() else 0
            columns[f"{side}_{name}"] = values - 360 * turns
        for name, direction in zip(
            ("upper_arm", "forearm", "thigh", "lower_leg", "foot"), (arm, forearm, thigh, shin, foot), strict=True
        ):
            columns[f"{side}_{name}"] = unwrap(sign * _turn(np.array(1j), direction))
    return pd.DataFrame(columns, pd.Index(times, name="time"))
