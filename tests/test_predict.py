import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.body import J, tilt, torso_length
from jumpkp_lib.cli import main
from jumpkp_lib.io.video import write_video
from jumpkp_lib.models.people import find_people
from jumpkp_lib.models.stored import save_model
from jumpkp_lib.models.tokenpose.network import TokenPose
from jumpkp_lib.tracking.track import track_frames

JOINTS, GRID = jk.Queries.joints(), jk.Queries.grid()


def predict(*words):
    return main(["predict", *map(str, words)])


def hips(body):
    return body.joints[..., [J["left_hip"], J["right_hip"]], :2].mean(-2)


@pytest.fixture(scope="module")
def empty(frames):
    return np.ascontiguousarray(frames[20][:300, 420:])


def test_the_athlete_is_the_most_prominent_or_the_chosen_one(frames):
    assert_allclose(hips(jk.find_athlete(frames[20])), (305, 145), atol=20)
    for choice, place in (((325, 120), (325, 135)), ((455, 262, 114, 203), (510, 360))):
        assert_allclose(hips(jk.find_athlete(frames[100], choice)), place, atol=22)


def test_nobody_gives_no_points_and_can_be_drawn(empty):
    for choice in (None, (30, 20, 120, 200)):
        athlete = jk.find_athlete(empty, choice)
        xy, confidence = athlete.points(JOINTS + GRID)
        assert np.isnan(xy).all() and not confidence.any() and (jk.draw(empty, athlete) == empty).all()


@pytest.mark.parametrize("quarters", [1, 2])
def test_a_turned_athlete_has_the_same_points(frames, quarters):
    picture = np.ascontiguousarray(frames[100][230:490, 380:640])
    upright, turned = (jk.find_athlete(np.ascontiguousarray(np.rot90(picture, k))) for k in (0, quarters))
    xy = upright.points(GRID).xy
    for _ in range(quarters):
        xy = np.column_stack([xy[:, 1], 259 - xy[:, 0]])
    assert (
        np.linalg.norm(turned.points(GRID).xy - xy, axis=1) < 0.1 * torso_length(upright.joints[:, :2])
    ).mean() > 0.93


def test_people_are_found_in_thumbnails(shared):
    for name in ("im1225", "im1366", "im1409"):
        assert len(find_people(jk.read_photo(shared / f"data/lsp/images/{name}.jpg"), 0.6))


def test_a_batch_of_ordinary_files(tmp_path, photo, empty, capsys):
    folder = tmp_path / "Sprünge [1]"
    for name in ("a/跳 (1).PNG", "b/跳 (1).PNG"):
        (folder / name).parent.mkdir(parents=True)
        shutil.copy(photo, folder / name)
    jk.write_photo(folder / "empty.jpg", empty)
    for name in ("notes.txt", "._empty.jpg", "broken.jpg"):
        (folder / name).write_text("not a picture")
    for _ in range(2):
        assert predict(folder, "--out", folder) == 1
        table = pd.read_csv(folder / "points.csv")
        assert table["source"].unique().tolist() == ["a/跳 (1).PNG", "b/跳 (1).PNG", "empty.jpg"]
    assert list(table) == ["source", "frame", "time", "point", "part", "along", "across", "x", "y", "confidence"]
    assert table["point"].tolist() == list(jk.JOINTS) * 3 and table["x"][40:].isna().all()
    assert_allclose(table[["x", "y"]][:20], jk.find_athlete(jk.read_photo(photo)).points(JOINTS).xy, atol=0.01)
    assert (
        len(list(folder.glob("*_overlay.jpg"))) == 3 and "broken.jpg: not a readable picture" in capsys.readouterr().err
    )


def test_query_and_box_files(tmp_path, frames):
    path = jk.write_photo(tmp_path / "two.png", frames[100])
    (tmp_path / "q.csv").write_text("point;part;along;across\n=belt;Torso;1;0\n")
    (tmp_path / "b.csv").write_text("source,x,y,width,height\nTWO.PNG,296,37,58,195\n")
    assert (
        predict(
            path, "--out", tmp_path / "o", "--points", tmp_path / "q.csv", "--boxes", tmp_path / "b.csv", "--no-overlay"
        )
        == 0
    )
    (row,) = pd.read_csv(tmp_path / "o/points.csv").itertuples()
    assert (row.point, row.part, row.along) == ("'=belt", "torso", 1) and abs(row.x - 325) < 20
    assert [file.name for file in (tmp_path / "o").glob("[!.]*")] == ["points.csv"]


def test_inputs_and_earlier_results_are_not_overwritten(tmp_path, photo):
    (queries := tmp_path / "points.csv").write_text(text := "point,part,along,across\np,torso,0,0\n")
    assert predict(photo, "--out", tmp_path, "--points", queries) == predict(photo, "--out", tmp_path) == 1
    assert queries.read_text() == text
    out = tmp_path / "o"
    rival = jk.write_photo(out / "jumper_overlay.jpg", np.zeros((40, 40, 3), np.uint8))
    assert predict(photo, rival, "--out", out) == 0 and not jk.read_photo(rival).any()
    before = (out / "points.csv").read_bytes()
    assert predict(tmp_path / "gone.jpg", "--out", out) == 1 and (out / "points.csv").read_bytes() == before


def test_tokenpose_serves_the_same_command(tmp_path, photo):
    network = TokenPose("extension", backbone="patches", depth=1)
    network.head[-1].bias.data[32 * 48 + 24] = 1
    assert (
        predict(
            photo,
            "--out",
            tmp_path,
            "--points",
            "grid",
            "--model",
            save_model(tmp_path / "m.safetensors", "tokenpose", network),
        )
        == 0
    )
    table = pd.read_csv(tmp_path / "points.csv")
    assert len(table) == 2270 and table["x"].between(280, 340).all()


def test_help_loads_no_heavy_library():
    code = "import sys, jumpkp_lib.cli; assert not {'numpy', 'torch'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_jumper_is_followed_through_every_frame_of_the_sample(tmp_path):
    assert predict(jk.sample_clip(), "--out", tmp_path) == 0
    track = jk.Track.load(tmp_path / "sample_clip_track.npz")
    # In the last two frames he is behind a tree.
    assert len(track) == 230 and track.body.found[:228].all() and track.passes / 230 <= 2.4
    assert np.linalg.norm(np.diff(hips(track.body)[:228], axis=0), axis=1).max() < 90
    assert (hips(track.body)[:165, 1] < 420).all() and hips(track.body)[227, 0] > 1300
    assert np.abs(tilt(track.body.joints[165:195, :, :2])).max() > 150
    assert_allclose(pd.read_csv(tmp_path / "points.csv")["time"][::20], np.arange(230) / 30, atol=1e-3)
    assert len(list(jk.Clip(tmp_path / "sample_clip_overlay.mp4"))) == 230


@pytest.mark.parametrize(("scale", "mirrored", "step"), [(0.4, False, 1), (0.8, True, 2)])
def test_the_backlit_somersault_is_followed_to_its_landing_in_poorer_copies(scale, mirrored, step):
    def shown(picture):
        return cv2.resize(picture[:, :: -1 if mirrored else 1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    pictures = ((i / 30, shown(p)) for i, p in jk.Clip(jk.sample_clip()).pictures(range(130, 216, step)))
    track = track_frames(pictures, scale * np.array([1768 - 750 if mirrored else 750, 260]), outlines=False)
    x, y = hips(track.body).T / scale
    x = 1768 - x if mirrored else x
    assert track.body.found.mean() > 0.8 and np.nanmin(x) > 650 and x[-1] > 1250 and y[-1] > 600


def test_precision_can_be_fixed_and_hardly_moves_the_points(frames, monkeypatch):
    box = (247, 2, 122, 228)

    def joints():
        return jk.find_athlete(frames[20], box).joints[:, :2], track_frames([(0, frames[20])], box).body.joints[
            0, :, :2
        ]

    usual = joints()
    monkeypatch.setenv("JUMPKP_PRECISION", "FP32")
    in_photo, in_clip = np.linalg.norm(np.subtract(joints(), usual), axis=-1)
    assert jk.load_model().key.endswith("fp32") and not in_photo.any()
    assert np.median(in_clip) < 0.05 * torso_length(usual[0])
    monkeypatch.setenv("JUMPKP_PRECISION", "fp23")
    with pytest.raises(jk.InputError, match=r"JUMPKP_PRECISION.*fp32"):
        joints()


def test_a_clip_with_nobody_in_it(tmp_path, empty):
    assert predict(write_video(tmp_path / "a.mp4", ((i / 30, empty) for i in range(4))), "--out", tmp_path / "o") == 0
    table = pd.read_csv(tmp_path / "o/points.csv")
    assert len(table) == 80 and table["x"].isna().all() and not (tmp_path / "o/a_coco.json").exists()
