import numpy as np
import pytest
from figures import side_on, track_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jumpkp_lib.analysis.angles import angles
from jumpkp_lib.analysis.motion import Motion, metres_per_pixel
from jumpkp_lib.analysis.signals import smooth
from jumpkp_lib.body import J

PIXELS_A_METRE = 200


@given(st.floats(-180, 180), st.booleans())
def test_joint_angles_are_the_same_at_any_tilt_and_in_either_direction(lean, mirrored):
    joints = side_on(lean=lean, thigh=(50, -20), knee=(70, 10), arm=170, elbow=90) * (-1 if mirrored else 1, 1)
    row = angles(joints[None], np.zeros(1)).iloc[0]
    names = ["left_hip", "right_hip", "left_knee", "right_knee", "left_shoulder", "left_elbow", "left_ankle"]
    assert_allclose(row[names], [50, -20, 70, 10, 170, 90, 0], atol=1e-6)
    assert_allclose(
        np.exp(1j * np.radians(row[["body_rotation", "left_thigh"]])),
        np.exp(1j * np.radians([lean, 50 - lean])),
        atol=1e-6,
    )


def test_an_arm_swings_through_the_wrap_and_a_gap_without_jumping():
    swing = np.linspace(140, 230, 31)
    joints = np.array([side_on(arm=a, knee=(20, 20)) for a in swing])
    joints[12:16] = swing[12:16] = np.nan
    joints[20, [J["left_toe"], J["right_toe"]], 0] -= 70
    table = angles(joints, np.arange(31) / 30)
    assert_allclose(table["left_shoulder"], swing, atol=1e-6)
    assert_allclose(table["left_upper_arm"], swing, atol=1e-6)


def test_arm_circles_are_counted_but_a_glitch_does_not_shift_the_rest_by_a_turn():
    circles, glitch = np.linspace(0, 720, 40), np.r_[[20] * 18, 140, 260, [20] * 20]
    table = angles(
        np.array([side_on(arm=a, thigh=(g, 0), knee=(30, 30)) for a, g in zip(circles, glitch, strict=True)]),
        np.arange(40) / 30,
    )
    assert_allclose(table["left_shoulder"].diff()[1:], 720 / 39)
    assert_allclose(table[["left_hip", "left_thigh"]].iloc[[0, -1]], 20)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_double_somersault_in_slow_motion(direction):
    joints = [side_on(lean=lean, thigh=(90, 90), knee=(100, 100)) * (direction, 1) for lean in np.linspace(0, 720, 121)]
    table = Motion(track_of(joints, 30), slow_motion=4).angles()
    assert table["body_rotation"].iloc[-1] == pytest.approx(720, abs=1)
    assert_allclose(table["body_rotation_rate"], 720, rtol=0.02)


def test_a_frame_that_is_upside_down_is_not_a_somersault():
    joints = np.array([side_on(lean=lean, knee=(30, 30)) for lean in [0] * 9 + [4, 182] + [0] * 9])
    assert angles(joints, np.arange(20) / 30)["body_rotation"].iloc[-1] == pytest.approx(0)


def test_feet_that_leave_the_picture_are_not_a_flight():
    joints = np.array([side_on()] * 60)
    joints[20:40, [J[f"{side}_{name}"] for side in ("left", "right") for name in ("heel", "toe")]] = np.nan
    assert Motion(track_of(joints, 30)).flights().empty


def jump(forward, upward=2.943, rate=100, jitter=0.0):
    """Stands for 0.5 s, flies for 0.6 s, stands again."""
    flying = np.clip(np.arange(0, 1.6, 1 / rate) - 0.5, 0, 0.6)
    hips = PIXELS_A_METRE * np.column_stack([forward * flying, 4.905 * flying**2 - upward * flying])
    joints = np.array([side_on(xy, knee=(10, 10)) for xy in hips])
    track = track_of(joints + np.random.default_rng(0).normal(0, jitter, joints.shape), rate)
    return Motion(track, metres_per_pixel=metres_per_pixel((0, 0), (300, 400), 2.5))


@pytest.mark.parametrize(("forward", "rate", "jitter"), [(3, 100, 0), (0, 100, 0), (3, 30, 1), (-3, 60, 1)])
def test_a_jump_with_a_known_flight(forward, rate, jitter):
    (flight,) = jump(forward, rate=rate, jitter=jitter).flights().itertuples()
    assert flight.take_off == pytest.approx(0.5, abs=0.035) and flight.flight_time == pytest.approx(0.6, abs=0.04)
    assert flight.speed == pytest.approx(np.hypot(forward, 2.943), rel=0.06)
    assert flight.angle == pytest.approx(np.degrees(np.arctan2(2.943, abs(forward))), abs=3)
    # From toe to heel: the foot is 0.16 m long.
    assert flight.length == pytest.approx(max(0.6 * abs(forward) - 0.16 * (forward > 0), 0), abs=0.05)
    assert flight.rise == pytest.approx(0.441, abs=0.07)


def test_running_has_its_speed_contacts_and_step_frequency():
    times = np.arange(300) / 100
    joints = np.array([side_on((4 * PIXELS_A_METRE * t, 0), knee=(20, 20)) for t in times])
    for side, offset in (("left", 0.1), ("right", 0.1 + 1 / 3)):
        strides, phase = np.divmod(times - offset, 2 / 3)
        swing = np.clip((phase - 0.2) / (2 / 3 - 0.2), 0, 1)
        foot = np.column_stack([(strides + swing) * 8 / 3 * PIXELS_A_METRE, 160 - 50 * np.sin(np.pi * swing)])
        joints[:, J[f"{side}_heel"]], joints[:, J[f"{side}_toe"]] = foot, foot + np.array([30, 0])
    motion = Motion(track_of(joints), metres_per_pixel=1 / PIXELS_A_METRE)
    contacts, travel = motion.contacts(), motion.travel()
    assert motion.step_frequency() == pytest.approx(3, rel=0.03)
    assert len(contacts) == 9 and (contacts["take_off"] - contacts["touch_down"]).median() == pytest.approx(
        0.2, abs=0.025
    )
    assert_allclose(travel["speed"], 4, rtol=0.01)
    assert travel["distance"].iloc[-1] == pytest.approx(4 * 2.99, rel=0.01)


def test_the_back_over_a_bar():
    # Lying on the back, the torso's lower edge is 0.28 body sizes = 28 px under its axis.
    motion = Motion(track_of([side_on((x, 100), lean=-90) for x in (50, 900)]), metres_per_pixel=0.01)
    assert_allclose(motion.clearance([[20, 150], [-20, 150]], "torso"), [0.22, np.nan], atol=1e-6)
    assert motion.clearance([0, 120, 20, 120], "torso").iloc[0] == pytest.approx(-0.08)


def test_smoothing_keeps_slow_motion_and_gaps_at_uneven_times():
    times = np.cumsum(np.random.default_rng(0).uniform(0.008, 0.012, 300))
    slow = np.sin(2 * np.pi * times)
    slow[100:110] = np.nan
    assert_allclose(
        smooth(slow + 0.2 * np.sin(60 * np.pi * times) * np.hanning(300) * (abs(np.arange(300) - 105) > 12), times, 6),
        slow,
        atol=0.04,
    )
