import json

import numpy as np
import pandas as pd
import pytest
from figures import side_on, track_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jumpkp_lib.body import LEG_JOINTS, OPPOSITE_JOINT
from jumpkp_lib.cli import main
from jumpkp_lib.data.clips import read_ski
from jumpkp_lib.errors import InputError
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.io.photos import write_photo
from jumpkp_lib.io.video import Clip, write_video
from jumpkp_lib.pictures.overlay import paint_skeleton
from jumpkp_lib.skeletons import BODY, SKI, Skeleton
from jumpkp_lib.studies import falls
from jumpkp_lib.tracking.candidates import ROTATIONS, Candidates
from jumpkp_lib.tracking.detectors import ResultFiles, detect_rotations, write_rotated_clips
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


def test_the_gains_on_paper():
    # Residual 8: x = 4, v = 2, a = 2. Then the estimate is 7, the residual 3.
    assert_allclose(xs(refine_kinematic(candidates([[(0, 1)], [(8, 1)], [(10, 1)]]), 1, 0.5, 0.25, 0.125)), [0, 4, 8.5])


@pytest.mark.parametrize(("scores", "mean"), [((0.02, 1.1, 5.3), (11 + 106) / 6.42), ((0, 0, 0), 10)])
def test_scores_above_one_or_all_zero(scores, mean):
    assert xs(refine_kinematic(candidates([list(zip((0, 10, 20), scores, strict=True))])))[0] == pytest.approx(mean)


def test_a_gap_is_coasted_for_a_bounded_time_and_marked():
    refined = refine_kinematic(candidates([[GONE], [(0, 1)], [(2, 1)], *[[GONE]] * 3, [(50, 1)], [GONE]]), coast=2)
    assert_allclose(xs(refined), [np.nan, 0, 2, 4, 6, np.nan, 50, 50])
    assert np.flatnonzero(refined.predicted).tolist() == [3, 4, 7] and not refined.values[[3, 4], 0, 2].any()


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


def test_rotated_clips_keep_the_corners(tmp_path):
    source = write_video(tmp_path / "a.mp4", [(0, np.full((60, 120, 3), 200, np.uint8))])
    turned = Clip(write_rotated_clips(source, tmp_path / "turned", (40,))[40]).picture()
    assert turned.mean() * turned[..., 0].size == pytest.approx(200 * 60 * 120, rel=0.03)


@pytest.fixture
def ski(tmp_path):
    """Eleven frames of a skier in the Ski 2DPose layout, and a perfect detector's files that skip frames 0 and 5."""
    points = np.nan_to_num(BODY.convert(side_on(knee=(40, 50), arm=30) / 4, SKI), nan=20.0) + np.array([60, 50])
    labels = np.array([points + np.array([2 * frame, 0]) for frame in range(11)])
    images = {
        f"im{f}": {"frame_idx": 100 + f, "annotation": np.c_[(xy + 0.5) / (160, 100), np.ones(24)].tolist()}
        for f, xy in enumerate(labels)
    }
    (tmp_path / "ski2dpose_labels.json").write_text(json.dumps({"v": {"0": dict(reversed(images.items()))}}))
    (tmp_path / "phases.csv").write_text(
        "clip;frame;phase\n" + "".join(f"v/0;{100 + f};{'Fall' if f else 'regular'}\n" for f in range(11))
    )
    for name in images:
        write_photo(tmp_path / "Images_jpg/v/0" / f"{name}.jpg", np.zeros((100, 160, 3), np.uint8))
    for rotation in ROTATIONS:
        turn = Crop.whole((100, 160), rotation)
        results = [
            {
                "image_id": f"{f}.jpg",
                "score": score,
                "keypoints": np.c_[turn.to_crop(labels[f] + shift), np.full(24, 1.2)].ravel().tolist(),
            }
            for f in (10, 2, 1, 3, 4, 6, 7, 8, 9)
            for shift, score in ((45, 3.0), (0, 2.5))
        ]
        (tmp_path / f"{rotation}.json").write_text(json.dumps(results))
    return tmp_path, labels


def test_a_ski_point_that_was_left_out_is_no_label_and_pixels_are_refused(ski):
    file = ski[0] / "ski2dpose_labels.json"
    content = json.loads(file.read_text())
    frames = [frame for splits in content.values() for images in splits.values() for frame in images.values()]
    for frame in frames:
        frame["annotation"][3] = [0, 0, 0]
    file.write_text(json.dumps(content))
    (clip,) = read_ski(ski[0])
    assert np.isnan(clip.labels[:, 3]).all() and np.isfinite(clip.labels[:, 4:]).all()
    for frame in frames:
        frame["annotation"] = (100 * np.array(frame["annotation"])).tolist()
    for wrong, message in ((content, "not pixels"), ({}, "no labelled frame")):
        file.write_text(json.dumps(wrong))
        with pytest.raises(InputError, match=message):
            read_ski(ski[0])


def test_the_ski_scheme_loads_refines_scores_and_draws(ski):
    folder, labels = ski
    (clip,), detector = read_ski(folder), ResultFiles({r: folder / f"{r}.json" for r in ROTATIONS}, SKI)
    assert_allclose(clip.labels, labels, atol=1e-9)
    assert_allclose(
        detect_rotations(detector, clip.pictures(), clip.boxes)[[2, 10], 13, :, :2], labels[[2, 10]], atol=1e-6
    )
    table = falls.compare([falls.Trial(clip, detector)])
    assert table.loc[[falls.PLAIN, falls.KINEMATIC], "PCK@0.2 fall"].tolist() == [90, 100]
    assert table.loc[falls.KINEMATIC, "PCK@0.2 regular"] == 0 and table.loc[
        falls.KINEMATIC, "AP fall"
    ] == pytest.approx(100)
    paint_skeleton(canvas := np.zeros((100, 160, 3), np.uint8), labels[0], SKI)
    assert canvas.any() and (SKI.names.index("left_ski_tail"), SKI.names.index("left_ski_tip")) in SKI.edges
    with pytest.raises(InputError, match="17 keypoints"):
        ResultFiles({0: folder / "0.json"})
