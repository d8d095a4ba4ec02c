"""The exports, loaded by the programs that they are for: OpenSim, pycocotools and movement."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from figures import side_on, track_of
from hypothesis import given, settings
from hypothesis import strategies as st
from movement.io import load_poses
from numpy.testing import assert_allclose
from pycocotools.coco import COCO as Labels
from pycocotools.cocoeval import COCOeval
from trc import TRCData

from jumpkp_lib import Motion, Queries, Track
from jumpkp_lib.analysis.exports import write_all, write_coco_results, write_deeplabcut, write_trc
from jumpkp_lib.analysis.exports.columns import distinct
from jumpkp_lib.body import JOINTS, J
from jumpkp_lib.io.keypoints import read_keypoints
from jumpkp_lib.skeletons import BODY, COCO, FACE, SKI, Skeleton
from jumpkp_lib.track import FILLED, SET

RATE, FIRST, ENTRY, FRAMES = 30000 / 1001, 7, 5, 60
#: The athlete stands for 15 frames, and then eases into these angles in the air.
EASE = (1 - np.cos(np.pi * np.clip((np.arange(FRAMES) - 20) / 30, 0, 1))) / 2
PRESENT = np.delete(np.arange(FRAMES), [*range(ENTRY), 12, 13])
DRAWN = {"hip_flexion_l": 60, "hip_flexion_r": -15, "knee_angle_l": 80, "knee_angle_r": 30, "ankle_angle_l": 0,
         "arm_flex_r": 70, "elbow_flex_l": 50}  # fmt: skip


def leap(facing=1):
    """With a face, from frame `FIRST` of its clip, with a late entry and a gap."""
    joints = [
        side_on((100 * e, 500 - 40 * e), 25 * e, (60 * e, -15 * e), (80 * e, 30 * e), 70 * e, 50 * e) for e in EASE
    ]
    body = track_of(np.multiply(joints, (facing, 1)) + np.array([400, 0]), RATE).body
    face = body.joints[:, [J["head"]]] + [(facing * x, y, 0) for x, y in [(18, 2), (13, -4), (14, -4), (-1, 0), (0, 0)]]
    values = np.concatenate([body.joints, face], 1)
    absent = np.setdiff1d(range(FRAMES), PRESENT)
    values[absent] = body.sections[absent] = np.nan, np.nan, 0
    times, skeleton = (FIRST + np.arange(FRAMES)) / RATE, Skeleton(JOINTS + FACE.names)
    return Track(times, skeleton, values, body.sections, history={"first_frame": FIRST})


@pytest.fixture(scope="module")
def opensim(tmp_path_factory):
    if not find_spec("opensim"):
        pytest.skip("OpenSim has no wheel for this system")
    folder = tmp_path_factory.mktemp("opensim")
    named = [Queries.on("left_thigh", name=name) for name in ("a b", "a_b", "LKnee", '=süß/"x"')]
    for stem, facing in (("to right", 1), ("to left", -1)):
        motion = Motion(leap(facing), metres_per_pixel=0.005)
        assert not write_all(folder / stem, motion, Queries.join([Queries.joints(), *named])).notes
    script = Path(__file__).with_name("opensim_model.py")
    subprocess.run([sys.executable, script, "to right", "to left"], cwd=folder, check=True)
    return json.loads((folder / "opensim.json").read_text())


def marker(loaded, name):
    return np.transpose([loaded["trc"][f"{name}_{axis}"] for axis in (1, 2, 3)])


def test_opensim_loads_every_row_and_marker(opensim):
    loaded = opensim["to right"]
    assert loaded["storage_rows"] == FRAMES and loaded["marker_data_frames"] == len(PRESENT)
    assert_allclose(loaded["mot"]["time"], leap().times, atol=1e-8)
    assert_allclose(loaded["trc"]["time"], leap().times[PRESENT], atol=1e-8)
    assert loaded["markers"][-4:] == ["a_b", "a_b_2", "LKnee_2", "_süß__x_"]
    assert {"Nose", "LEar", "REye"} < set(loaded["markers"])
    assert_allclose(marker(loaded, "a_b"), (marker(loaded, "LHip") + marker(loaded, "LKnee")) / 2, atol=1e-4)
    assert np.isnan(loaded["mot"]["knee_angle_l"][:ENTRY]).all()
    assert loaded["mot"]["left_knee"][-1] == pytest.approx(80, abs=0.1)


def test_the_athlete_stands_on_the_floor(opensim):
    heights = [marker(opensim["to left"], name)[2, 1] for name in ("LHeel", "RBigToe", "Hip", "Head")]
    assert 0 <= round(heights[0], 3) < 0.04
    assert_allclose(np.subtract(heights, heights[0]), [0, 0, 0.79, 1.526], atol=0.002)


@pytest.mark.parametrize(("stem", "facing"), [("to right", 1), ("to left", -1)])
def test_inverse_kinematics_finds_the_drawn_angles(opensim, stem, facing):
    solved = pd.DataFrame(opensim[stem]["ik"])
    for name, degrees in (DRAWN | {"pelvis_tilt": -25 * facing}).items():
        assert_allclose(solved[name], degrees * EASE[PRESENT], atol=0.5, err_msg=name)
    assert_allclose(np.cos(np.radians(solved["pelvis_rotation"])), facing, atol=1e-3)


@pytest.mark.parametrize("stem", ["to right", "to left"])
def test_the_mot_file_poses_the_model_on_the_markers(opensim, stem):
    assert len(opensim[stem]["posed"]) == 19
    for name, positions in opensim[stem]["posed"].items():
        assert_allclose(np.array(positions)[PRESENT], marker(opensim[stem], name), atol=0.005, err_msg=name)


def average_precision(path, track):
    points = track.skeleton.convert(track.values, COCO)
    labels, found = Labels(), np.flatnonzero(track.body.found).tolist()
    points[..., 2], ids = 2, track.frames.tolist()
    common = {"category_id": 1, "iscrowd": 0, "num_keypoints": 17, "area": 15_000, "bbox": [0, 0, 800, 800]}
    labels.dataset = {
        "info": {},
        "images": [{"id": i} for i in ids],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": i, "image_id": ids[i], "keypoints": points[i].ravel().tolist(), **common} for i in found
        ],
    }
    labels.createIndex()
    evaluation = COCOeval(labels, labels.loadRes(str(path)), "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def test_exact_joints_score_an_ap_of_one(tmp_path):
    track = leap()
    assert average_precision(write_coco_results(tmp_path / "a.json", track), track) == pytest.approx(1)
    faceless = replace(track, skeleton=BODY, values=track.values[:, :20], status=None)
    # Five points at 0, 0 would cap the OKS at 12/17, which passes five of the ten thresholds.
    assert 0.5 < average_precision(write_coco_results(tmp_path / "a.json", faceless), track) < 1
    assert json.loads((tmp_path / "a.json").read_text())[0]["keypoints"][:3] == [400, 372, 0]


def test_movement_loads_every_point_asked_for_in_its_own_frame(tmp_path):
    track, queries = leap(), Queries.joints() + Queries.grid(stations=3) + Queries.on("torso", name="=a, b")
    track.status[30, J["left_knee"]], track.status[31, J["left_knee"]] = FILLED, SET
    poses = load_poses.from_dlc_file(write_deeplabcut(tmp_path / "a.csv", track, queries)).squeeze()
    keypoint = next(name for name in poses.dims if name.startswith("keypoint"))  # plural in movement for Python 3.11
    assert poses[keypoint].values.tolist() == [*queries.names[:-1], "'=a, b", *FACE.names] and len(queries) > 200
    position = poses.position.transpose("time", keypoint, "space").values
    assert_allclose(position[FIRST:], np.hstack([track.points(queries).xy, track.values[:, 20:, :2]]), atol=1e-3)
    assert np.isnan(position[: FIRST + ENTRY]).all()
    assert_allclose(poses.confidence.sel({keypoint: "left_knee"})[FIRST + 29 : FIRST + 32], [0.9, 0, 1])
    few = load_poses.from_dlc_file(write_deeplabcut(tmp_path / "a.csv", track, queries[-2:]))
    assert few.sizes[keypoint] == 2


@pytest.mark.parametrize("skeleton", [Skeleton(JOINTS + FACE.names), COCO, SKI], ids=["default", "coco", "ski"])
def test_any_skeleton_comes_back_as_it_went_out(tmp_path, skeleton):
    whole = leap()
    values = whole.skeleton.convert(whole.values, skeleton)
    if skeleton is SKI:
        values[:, SKI.names.index("left_ski_tip")] = whole.values[:, J["left_toe"]] + (150, 0, 0)
    track = Track(whole.times, skeleton, values, history=whole.history)
    exported = write_all(tmp_path / "leap", Motion(track, metres_per_pixel=0.005), Queries.joints())
    assert not exported.notes and sorted(exported.paths) == sorted(tmp_path.iterdir())
    for name in ("leap_coco.json", "leap_deeplabcut.csv"):
        people = read_keypoints(tmp_path / name).of("leap.mp4")
        # Points that were filled in, such as the neck of a COCO skeleton, do not come back as seen.
        expected = skeleton.convert(np.where(np.isnan(values[..., :1]), np.nan, values), people.skeleton)
        assert_allclose(people.athlete(track.frames), expected, atol=1e-3)
        assert set(np.array(skeleton.names)[np.isfinite(values[-1, :, 0])]) <= set(people.skeleton.names)
    markers = TRCData()
    markers.load(str(tmp_path / "leap_markers.trc"))
    assert ("left_ski_tip" in markers["Markers"]) == (skeleton is SKI) and "LHip" in markers["Markers"]
    assert ("LHeel" in markers["Markers"]) == (skeleton is not COCO)


def test_a_guess_is_no_marker(tmp_path):
    track = leap()
    track.status[:, [J["left_toe"], J["right_toe"]]], track.values[:, J["left_toe"], 2] = FILLED, 0
    markers = TRCData()
    markers.load(str(write_trc(tmp_path / "a.trc", Motion(track, metres_per_pixel=0.005), Queries.joints())))
    assert "RBigToe" in markers["Markers"] and "LBigToe" not in markers["Markers"]


def test_a_file_that_cannot_be_valid_is_left_out_with_the_reason(tmp_path):
    track = leap()
    paths, notes = write_all(tmp_path / "a", Motion(track), Queries.joints())
    assert notes == ["a_markers.trc was not written: OpenSim needs metres, so give the athlete's height or a scale."]
    assert sorted(paths) == sorted(tmp_path.iterdir()) and not (tmp_path / "a_markers.trc").exists()
    columns = pd.read_csv(tmp_path / "a_angles.mot", sep="\t", skiprows=6).columns
    assert "knee_angle_r" in columns and "pelvis_tx" not in columns

    nobody = Track(track.times[:ENTRY], track.skeleton, track.values[:ENTRY])
    notes = write_all(tmp_path / "b", Motion(nobody, metres_per_pixel=0.005), Queries.joints()).notes
    assert notes == [
        f"b_{name} was not written: nobody was found." for name in ("coco.json", "markers.trc", "angles.mot")
    ]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["a", "a_2", "a_3", "a_2_2", "b"])))
def test_names_become_distinct_and_the_first_of_each_stays(names):
    result = distinct(names)
    assert len(set(result)) == len(names) and all(result[names.index(name)] == name for name in names)
