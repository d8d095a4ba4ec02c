"""The effort "fast", and the small networks behind it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.body import LIMB_JOINTS, box_around, tilt, torso_length
from jumpkp_lib.cli import main
from jumpkp_lib.data.sample import subset
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.models.upright import search_upright
from jumpkp_lib.skeletons import COCO
from jumpkp_lib.tracking.track import track_frames

BOX = np.array([455, 262, 114, 203.0])


@pytest.mark.parametrize("turn", np.random.default_rng(0).integers(0, 360, 5).tolist())
def test_the_search_finds_any_rotation(frames, turn):
    joints = jk.load_model("fast").find(frames[100], BOX).joints[:, :2]
    view = Crop(BOX[:2] + BOX[2:] / 2, 300, turn, size=(300, 300))
    turned = view.to_crop(joints)
    best = search_upright(view.cut(frames[100]), box_around(turned))[0]
    assert abs((best.upright.rotation + tilt(turned) + 180) % 360 - 180) < 20


def test_fast_is_right_on_real_photos_without_a_box(shared):
    model, hits = jk.load_model(effort="fast"), []
    for sample in subset(jk.read_dataset(shared / "data/lsp"), "val", 100):
        found = jk.find_athlete(sample.picture(), model=model, outlines=False).joints[:, :2]
        hits.append(np.linalg.norm(found - sample.joints, axis=1)[LIMB_JOINTS] <= 0.2 * torso_length(sample.joints))
    assert np.mean(hits) > 0.85


def test_outlines_leave_a_fast_track_s_joints_as_they_are_and_lie_near_the_best_model_s(frames):
    pairs = [(index / 30, np.roll(frames[100], 2 * index, 1)) for index in range(4)]
    bare, outlined = (track_frames(pairs, BOX, jk.load_model("fast"), outlines) for outlines in (False, True))
    assert bare.body.found.all()
    assert_allclose(outlined.values, bare.values)
    best, grid = jk.find_athlete(frames[100], BOX), jk.Queries.grid()
    apart = np.linalg.norm(outlined.points(grid).xy[0] - best.points(grid).xy, axis=1)
    assert np.median(apart) < 0.08 * torso_length(best.joints[:, :2])


@pytest.mark.parametrize("quarters", range(4))
def test_fast_needs_neither_detr_nor_dinov2_for_a_plain_photo_at_any_turn(frames, monkeypatch, quarters):
    for slow in ("people._detr", "fused.FusedModel.heatmaps"):
        monkeypatch.setattr(f"jumpkp_lib.models.{slow}", None)
    picture, model = np.ascontiguousarray(np.rot90(frames[100][240:480, 410:620], quarters)), jk.load_model("fast")
    bare, outlined = (jk.find_athlete(picture, None, model, outlines) for outlines in (False, True))
    assert abs((tilt(bare.joints[:, :2]) - 90 * quarters + 180) % 360 - 180) < 30
    assert_allclose(outlined.joints, bare.joints, atol=0.01)


def test_fast_finds_nobody_in_an_empty_box(frames):
    assert not jk.find_athlete(
        np.ascontiguousarray(frames[20][:300, 420:]), (30, 20, 120, 200), jk.load_model("fast")
    ).found


def test_the_command_takes_an_effort(photo, tmp_path):
    assert main(["predict", str(photo), "--effort", "fast", "--out", str(tmp_path)]) == 0
    wanted = jk.find_athlete(jk.read_photo(photo), model=jk.load_model("fast")).joints[:, :2]
    assert_allclose(pd.read_csv(tmp_path / "points.csv")[["x", "y"]], wanted, atol=0.01)


def test_other_models_and_unknown_efforts_are_refused():
    class Source:
        skeleton, size = COCO, (192, 256)

        def __call__(self, crops):
            return np.zeros((len(crops), 17, 3))

    with pytest.raises(jk.InputError, match="only the default model"):
        jk.load_model(Source(), effort="fast")
    with pytest.raises(jk.InputError, match="unknown effort"):
        jk.load_model(effort="quick")
