"""`Track`, and the stored formats that came with it."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from figures import side_on
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.body import J
from jumpkp_lib.io.outputs import write_output
from jumpkp_lib.skeletons import BODY, COCO
from jumpkp_lib.track import FILLED, SEEN, SET

STORED = Path(__file__).parent / "stored"


def test_a_track_of_format_2_opens_whole():
    track = jk.Track.load(STORED / "track_2.npz")
    assert track.frames.tolist() == [4, 5] and track.history["clip"] == "a.mp4" and len(track.camera) == 2
    assert track.skeleton.names[-1] == "left_ski_tip" and track.values[1, -1].tolist() == [7, 8, 0.5]
    assert track.status[1, [0, 1, -1]].tolist() == [SEEN, FILLED, SET]
    assert track.points(jk.Queries.on("torso", 1, 0)).xy[1, 0].tolist() == [10, 20]


@pytest.mark.parametrize("name", ["track_1.npz", "track_2.npz"])
def test_stored_tracks_can_be_measured(name):
    motion = jk.Motion(jk.Track.load(STORED / name))
    assert len(motion.angles()) == 2 and motion.flights().empty and motion.verdict()


def test_a_record_of_outputs_of_format_1_is_obeyed(tmp_path):
    (tmp_path / ".jumpkp").mkdir()
    shutil.copy(STORED / "written_1.json", tmp_path / ".jumpkp/written.json")
    (file := tmp_path / "refined.csv").write_text("old")
    assert write_output(file, "input", lambda path: path.write_text("new")).read_text() == "new"


def test_any_skeleton_gives_a_body_with_a_neck_and_no_invented_feet():
    joints = np.pad(side_on(), ((0, 0), (0, 1)), constant_values=0.9)
    body = jk.Track(np.zeros(1), COCO, BODY.convert(joints, COCO)[None]).body[0]
    assert_allclose(body.joints[[J["neck"], J["left_knee"]]], joints[[J["neck"], J["left_knee"]]], atol=2)
    assert np.isnan(body.joints[J["left_toe"], :2]).all()


def test_a_track_needs_only_numpy():
    code = "import sys, jumpkp_lib.track; assert not {'cv2', 'pandas', 'scipy', 'openvino', 'torch'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
