"""The folders that labelling tools really give, with their own subsets and with copies of a photo together."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

import jumpkp_lib as jk
from jumpkp_lib.cli import main
from jumpkp_lib.data.datasets import check
from jumpkp_lib.io.video import write_video
from jumpkp_lib.skeletons import COCO

KNEE = jk.JOINTS.index("left_knee")


def labels(file, folder, photos, image=None, names=COCO.names, **more):
    """A COCO file with one person on each photo, every joint at (10, 20), and photos that all differ."""
    for path in (folder / name for name in photos if folder):
        noise = np.random.default_rng(list(bytes(path))).integers(0, 255, (40, 30, 3), np.uint8)
        jk.write_photo(path, noise)
    person = {"category_id": 1, "bbox": [1, 2, 20, 30], "keypoints": [10, 20, 2] * len(names)}
    content = {
        "images": [{"id": i, "file_name": n, "width": 30, "height": 40} | (image or {}) for i, n in enumerate(photos)],
        "annotations": [person | {"id": i, "image_id": i} for i in range(len(photos))],
        "categories": [{"id": 1, "keypoints": names}, {"id": 2, "keypoints": ["bar_start", "bar_end"]}],
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content | more))
    return file


def subsets(path):
    samples = jk.read_dataset(path)
    assert check(samples) == [] and len({sample.name for sample in samples}) == len(samples)
    return sorted((sample.path.parent.name, sample.subset) for sample in samples)


def test_cvats_subsets_whose_frames_have_the_same_names(tmp_path):
    for name in ("Train", "Validation", "Test", "default"):
        file = tmp_path / f"annotations/person_keypoints_{name}.json"
        labels(file, tmp_path / "images" / name, ["frame_000000.png"], names=["LKnee", "RKnee", *COCO.names[:13]])
    assert subsets(tmp_path) == [("Test", "test"), ("Train", "train"), ("Validation", "val"), ("default", "train")]


@pytest.mark.parametrize("photos", ["", "images"])
@pytest.mark.parametrize(
    "form", ["annotations/densepose_{0}2014", "densepose_coco_2014_{0}", "DensePose_COCO/densepose_coco_2014_{0}"]
)
def test_densepose_cocos_download(tmp_path, form, photos):
    for part, folder in (("train", "train2014"), ("minival", "val2014"), ("valminusminival", "val2014")):
        labels(tmp_path / f"{form.format(part)}.json", tmp_path / photos / folder, [f"{part}.jpg"])
    assert subsets(tmp_path) == [("train2014", "train"), ("val2014", "train"), ("val2014", "val")]
    assert subsets(tmp_path / f"{form.format('train')}.json") == [("train2014", "train")]


def test_cocos_download_with_and_without_its_training_photos(tmp_path):
    for part in ("train", "val"):
        file = tmp_path / f"annotations/person_keypoints_{part}2017.json"
        labels(file, tmp_path / f"{part}2017", [f"{part}{i}.jpg" for i in range(5)])
    (tmp_path / "annotations/captions_val2017.json").write_text("never opened")
    assert (
        subsets(tmp_path)
        == subsets(tmp_path / "annotations")
        == [("train2017", "train")] * 5 + [("val2017", "val")] * 5
    )
    shutil.rmtree(tmp_path / "train2017")
    with pytest.warns(UserWarning, match="train2017.json is left out"):
        assert subsets(tmp_path) == [("val2017", "train")] * 4 + [("val2017", "val")]


@pytest.mark.filterwarnings("ignore:.*copies in two subsets")
@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=6), min_size=1, max_size=3))
def test_roboflows_copies_of_a_photo_share_a_subset(tmp_path_factory, folders):
    root, named = tmp_path_factory.mktemp("roboflow"), dict(zip(("train", "valid", "test"), folders, strict=False))
    for name, photos in named.items():
        files = [f"p{photo}_jpg.rf.{name}{copy}.jpg" for copy, photo in enumerate(photos)]
        labels(root / name / "_annotations.coco.json", root / name, files)
    samples = jk.read_dataset(root)
    places = {(sample.path.name[:2], sample.subset) for sample in samples}
    assert len(samples) == sum(map(len, folders)) and len(places) == len(dict(places))
    assert all(dict(places)[f"p{photo}"] == "val" for photo in set(named.get("valid", ())) - set(named["train"]))


def test_a_photo_saved_twice_is_one_photo_and_two_versions_of_labels_are_refused(tmp_path):
    file = labels(tmp_path / "a.json", tmp_path, [f"{i}.jpg" for i in range(10)])
    for i in range(5):
        shutil.copy(tmp_path / f"{i}.jpg", tmp_path / f"{i + 5}.jpg")
    (tmp_path / "mask_reviews.json").write_text('{"format": 1}')
    found = [sample.subset for sample in jk.read_dataset(tmp_path)]
    assert found[:5] == found[5:] and found.count("val") == 2
    shutil.copy(file, tmp_path / "b.json")
    with pytest.raises(jk.InputError, match="both label"):
        jk.read_dataset(tmp_path)


def test_a_damaged_annotation_is_named(tmp_path):
    file = labels(tmp_path / "a.json", tmp_path, ["a.jpg"])
    file.write_text(file.read_text().replace("[10, 20, 2,", "[10, 2,"))
    with pytest.raises(jk.InputError, match=r"a\.json, annotation 0: 50 numbers"):
        jk.read_dataset(file)


def test_real_cvat_and_roboflow_folders(shared):
    assert subsets(shared / "data/field/cvat") == [("default", "train")] * 8 + [("default", "val")] * 2
    assert subsets(shared / "data/field/roboflow") == [("train", "train")] * 60 + [("valid", "val")] * 5
    places = {(s.path.name.partition("_")[0], s.subset) for s in jk.read_dataset(shared / "data/field/roboflow/train")}
    assert len(places) == 20 and sum(subset == "val" for _, subset in places) == 4


def tagged(path, orientation, on_shown):
    """A black photo of 30 x 40 pixels with a white dot at (10, 20), both as shown or both as stored."""
    picture = np.zeros((40, 30, 3), np.uint8)
    picture[20, 10] = 255
    image, exif = Image.fromarray(picture), Image.Exif()
    if on_shown:
        image.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
        image = Image.fromarray(np.asarray(ImageOps.exif_transpose(image)))
    exif[0x0112] = orientation
    image.save(path, exif=exif)


def on_the_dot(file):
    return all(s.picture()[int(s.joints[KNEE, 1]), int(s.joints[KNEE, 0]), 0] == 255 for s in jk.read_dataset(file))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("use", ["applied", "ignored"])
def test_labels_stay_on_their_pixels_under_any_exif_orientation(tmp_path, orientation, use):
    tagged(tmp_path / "a.png", orientation, use == "applied")
    assert on_the_dot(labels(tmp_path / "a.json", None, ["a.png"], info={"exif_orientation": use}))


def test_a_half_turn_is_read_where_the_file_shows_how_and_refused_elsewhere(tmp_path):
    tagged(tmp_path / "a.png", 3, False)
    assert on_the_dot(labels(tmp_path / "a.json", None, ["a.png"], {"coco_url": "images.cocodataset.org/a.png"}))
    with pytest.raises(jk.InputError, match=r"annotation 0: a\.png has an EXIF orientation"):
        jk.read_dataset(labels(tmp_path / "a.json", None, ["a.png"]))
    tagged(tmp_path / "a.png", 3, True)
    tagged(tmp_path / "b.png", 6, True)
    assert on_the_dot(labels(tmp_path / "a.json", None, ["a.png", "b.png"]))


def test_a_deeplabcut_project_is_split_by_video(tmp_path):
    columns = pd.MultiIndex.from_product([["me"], COCO.names[5:], ["x", "y"]], names=["scorer", "bodyparts", "coords"])
    for video in ("a", "b"):
        folder, pictures = tmp_path / "labeled-data" / video, [f"img{i:03d}.png" for i in range(5)]
        for name in pictures:
            jk.write_photo(folder / name, np.zeros((40, 30, 3), np.uint8))
        index = pd.MultiIndex.from_product([["labeled-data"], [video], pictures])
        pd.DataFrame(np.tile([10.5, 20], (5, 12)), index, columns).to_csv(folder / "CollectedData_me.csv")
    assert sorted(set(subsets(tmp_path))) in ([("a", "train"), ("b", "val")], [("a", "val"), ("b", "train")])
    samples = jk.read_dataset(tmp_path / "labeled-data/a")
    assert [sample.subset for sample in samples] == ["train"] * 4 + ["val"] and check(samples) == []
    assert samples[0].joints[KNEE].tolist() == [10.5, 20] and not samples[0].model_labelled.any()


def test_our_own_exports_beside_their_clip_are_model_labelled_samples(tmp_path, frames):
    clip = write_video(tmp_path / "jump.mp4", ((i / 30, np.roll(frames[20], 6 * i, 1)) for i in range(5)))
    assert main(["predict", str(clip), "--out", str(tmp_path), "--no-overlay"]) == 0
    knees = pd.read_csv(tmp_path / "points.csv").query("point == 'left_knee'")[["x", "y"]]
    for path in (tmp_path, tmp_path / "jump_coco.json", tmp_path / "jump_deeplabcut.csv"):
        samples = jk.read_dataset(path)
        assert_allclose([sample.joints[KNEE] for sample in samples], knees, atol=0.02)
        assert check(samples) == [] and all(sample.model_labelled[KNEE] for sample in samples)
        assert np.argmin([np.abs(samples[3].picture().astype(int) - f.picture).mean() for f in jk.Clip(clip)]) == 3
    write_video(clip, [(0, frames[20]), (1, frames[20])])
    with pytest.raises(jk.InputError, match="ends before it"):
        jk.read_dataset(tmp_path)
    clip.unlink()
    with pytest.raises(jk.InputError, match=r"such as jump\.mp4"):
        jk.read_dataset(tmp_path)
