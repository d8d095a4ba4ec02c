from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from figures import side_on, track_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jumpkp_lib import Motion
from jumpkp_lib.body import LEG_JOINTS, OPPOSITE_JOINT
from jumpkp_lib.cli import main
from jumpkp_lib.errors import InputError
from jumpkp_lib.skeletons import BODY, COCO, Skeleton
from jumpkp_lib.track import FILLED, Track
from jumpkp_lib.tracking.candidates import Candidates
from jumpkp_lib.tracking.kinematic import refine_kinematic
from jumpkp_lib.tracking.path import refine_path, repair_sides

GONE = (np.nan, np.nan)


def candidates(frames, times=None):
    """One point on the x axis, from (x, confidence) pairs for each frame."""
    x, confidence = np.moveaxis(np.array(frames, float), -1, 0)
    values = np.stack([x, 0 * x, confidence], -1)[:, :, None]
    return Candidates(
        Skeleton(("p",)), np.arange(x.shape[1]), np.arange(len(x)) if times is None else np.array(times), values
    )


def xs(refined):
    return refined.values[:, 0, 0]


def test_the_routine_on_paper():
    frames = [[(0, 0.9), (4, 0.3), (90, 0.5)], [(10, 0.5), (12, 0.5), (90, 1)], [(11, 1), (20, 0.2), (23, 0.4)]]
    # Starts at the surest, 0; then predicts 1, and 11 + 10 = 21.
    assert_allclose(xs(refine_kinematic(candidates(frames), k=2)), [1, 11, 22])


def test_every_tenth_frame_with_names_typed_two_ways_is_one_track(tmp_path):
    rows = "0,Left Knee,0,10,5,1\n10,left_knee,0,20,5,0.5\n10,left knee,10,200,5,0.9\n20,left_knee,0,30,5,1"
    (file := tmp_path / "a.csv").write_text(f"frame,point,rotation,x,y,confidence\n{rows}")
    assert main(["refine", str(file), "--k", "1", "--out", str(tmp_path / "b.csv")]) == 0
    table = pd.read_csv(tmp_path / "b.csv")
    assert set(table["point"]) == {"Left Knee"} and table.query("confidence > 0")["x"].tolist() == [10, 20, 30]


def test_the_result_is_the_weighted_mean_and_the_gains_shape_the_predictions():
    # Residual 8: x = 4, v = 2, a = 2. Prediction 7, residual 3: x = 8.5, v = 4.75, a = 2.75. Prediction 14.625.
    refined = refine_kinematic(candidates([[(0, 1)], [(8, 1)], [(10, 1)], [GONE]]), 1, 0.5, 0.25, 0.125)
    assert_allclose(xs(refined), [0, 8, 10, 14.625])


def test_a_merge_rule_gets_the_nearest_first_and_no_gaps():
    def farthest(nearest, prediction):
        asked.append((nearest[0, :, 0].tolist(), prediction[0, 0]))
        return nearest[:, -1, :2]

    asked, frames = [], candidates([[(9, 0.1), (0, 0.9), (2, 0.5)], [GONE, (7, 1), GONE]])
    refined = refine_kinematic(frames, k=2, merge=farthest)
    assert asked == [([0, 2], 0), ([7], 2)] and xs(refined).tolist() == [2, 7]
    with pytest.raises(InputError, match="merge rule must return"):
        refine_kinematic(frames, merge=lambda nearest, prediction: nearest[:, 0])


@pytest.mark.parametrize("refine", [lambda frames: refine_kinematic(frames, k=1), refine_path])
def test_nothing_is_carried_across_a_cut(refine):
    frames = replace(candidates([[(0, 1), GONE]] * 2 + [[(0, 0.8), (500, 0.9)]] * 2), first_frame=10)
    assert xs(refine(frames)).tolist() == [0, 0, 0, 0]
    assert xs(refine(replace(frames, history={"cuts": [12]}))).tolist() == [0, 0, 500, 500]


def test_sparse_detections_coast_for_five_frames():
    refined = refine_kinematic(candidates([[(f, 1) if f in (0, 30, 60) else GONE] for f in range(200)]))
    assert np.flatnonzero(np.isfinite(xs(refined))).tolist() == [*range(6), *range(30, 36), *range(60, 66)]
    assert_allclose(xs(refined)[60:66], range(60, 66))


@pytest.mark.parametrize(("refine", "setting"), [(refine_kinematic, "k"), (refine_path, "stiffness")])
def test_a_refined_track_is_stored_with_its_settings_and_measured(tmp_path, refine, setting):
    joints = BODY.convert(side_on(knee=(40, 70)), COCO)
    values = np.tile(np.c_[joints, np.ones(len(COCO))], (20, 2, 1, 1))
    track = refine(Candidates(COCO, np.array([0, 90]), np.arange(20) / 30, values, 7), np.int64(2))
    stored = Track.load(track.save(tmp_path / "a.npz"))
    settings = stored.history["settings"]
    assert (settings[setting], settings["rotations"], stored.frames[0]) == (2, [0, 90], 7)
    assert_allclose(Motion(stored).angles()[["left_knee", "right_knee"]], [(40, 70)] * 20, atol=0.01)


@pytest.mark.parametrize(("scores", "mean"), [((0.02, 1.1, 5.3), (11 + 106) / 6.42), ((0, 0, 0), 10)])
def test_scores_above_one_or_all_zero(scores, mean):
    assert xs(refine_kinematic(candidates([list(zip((0, 10, 20), scores, strict=True))])))[0] == pytest.approx(mean)


def test_a_gap_is_coasted_for_a_bounded_time_and_marked():
    refined = refine_kinematic(candidates([[GONE], [(0, 1)], [(2, 1)], *[[GONE]] * 3, [(50, 1)], [GONE]]), coast=2)
    assert_allclose(xs(refined), [np.nan, 0, 2, 4, 6, np.nan, 50, 50])
    assert np.flatnonzero(refined.status == FILLED).tolist() == [3, 4, 7] and not refined.values[[3, 4], 0, 2].any()


@given(st.lists(st.floats(0.02, 0.08), min_size=4, max_size=12))
def test_steady_motion_is_followed_past_a_decoy_at_uneven_times(gaps):
    times = np.cumsum(gaps)
    frames = [
        [(300 * t, 0.5), (300 * t - 3, 0.9) if i > 1 else GONE] if i != 3 else [GONE] * 2 for i, t in enumerate(times)
    ]
    assert_allclose(xs(refine_kinematic(candidates(frames, times), k=1)), 300 * times, atol=1e-6)


def test_the_path_sees_the_whole_clip_where_the_filter_locks_on():
    frames = candidates(
        [[(500, 0.9), (0, 0.8)], *[[(500, 0.2), (i, 0.9)] for i in range(1, 6)], [GONE, GONE], [GONE, (7, 0.9)]]
    )
    assert_allclose(xs(refine_path(frames)), [0, 1, 2, 3, 4, 5, np.nan, 7])
    assert xs(refine_kinematic(frames, k=1))[5] == 500


@pytest.mark.parametrize("method", ["kinematic", "path"])
def test_the_command_fills_missing_frames_and_keeps_its_input(tmp_path, method):
    text = "Frame;Point;Rotation;X;Y;Confidence\n10;=tip;0;3,5;1;2,5\n2;=tip;0;1,5;1;0,5\n2;=tip;10;0;0;0\n"
    (source := tmp_path / "in.csv").write_text(text)
    assert main(["refine", str(source), "--out", str(tmp_path / "out.csv"), "--method", method]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["frame", "point", "x", "y", "confidence"] and table["frame"].tolist() == list(range(2, 11))
    assert (
        table["x"].iloc[[0, -1]].tolist() == [1.5, 3.5] and np.isnan(table["x"][7]) and set(table["point"]) == {"'=tip"}
    )
    assert main(["refine", str(source), "--out", str(source)]) == 1 and source.read_text() == text


@pytest.mark.parametrize("rate", [30, 50])
def test_swapped_legs_are_repaired_and_crossing_legs_are_not(rate):
    swing = 35 * np.sin(2 * np.pi * 1.4 * np.arange(2 * rate) / rate)
    true = track_of([side_on((5 * i, 0), thigh=(s, -s), knee=(40 - s, 40 + s)) for i, s in enumerate(swing)], rate)
    joints = true.body.joints[..., :2].copy()
    for frame in (0, 9, 10, 11, 18, 21, 22, 40):
        joints[frame, LEG_JOINTS] = joints[frame, OPPOSITE_JOINT[LEG_JOINTS]]
    joints[30:33] = true.body.joints[30:33, :, :2] = true.body.sections[30:33, ..., :2] = np.nan
    track = track_of(joints, rate)
    repair_sides(track.body, track.times)
    assert_allclose(track.body.joints[..., :2], true.body.joints[..., :2])
    assert_allclose(track.body.sections[..., :2], true.body.sections[..., :2], atol=1e-6)
