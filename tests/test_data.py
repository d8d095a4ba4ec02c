import json
from dataclasses import replace

import numpy as np
import pytest
from figures import drawn, drawn_samples
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from pycocotools import mask as rle
from scipy.io import savemat

from jumpkp_lib.body import ARM_JOINTS, LIMB_JOINTS, MASK_LABELS, OPPOSITE_JOINT, J
from jumpkp_lib.data.coco import read_coco
from jumpkp_lib.data.datasets import check, read_dataset
from jumpkp_lib.data.jump_broadcast import extract_frames, write_jump_broadcast
from jumpkp_lib.data.sample import Sample, split_by_athlete
from jumpkp_lib.errors import InputError
from jumpkp_lib.io.photos import read_photo, write_photo
from jumpkp_lib.io.video import write_video
from jumpkp_lib.masks.complete import complete_joints
from jumpkp_lib.masks.generate import generate_masks, sort_out
from jumpkp_lib.masks.prepare import prepare
from jumpkp_lib.masks.reviews import add_review, read_reviews
from jumpkp_lib.queries import Queries
from jumpkp_lib.skeletons import COCO


@pytest.fixture
def written(tmp_path):
    first, *rest = drawn_samples(tmp_path, 4)
    first.joints[J["left_toe"]] = np.nan
    samples = [replace(first, athlete="=Ünal; A", slow_motion=True, model_labelled=np.arange(20) == 5), *rest]
    return samples, write_jump_broadcast(samples, tmp_path / "set")


def test_the_jump_broadcast_layout_comes_back_whole(written):
    samples, folder = written
    again, grid = read_dataset(folder), Queries.joints() + Queries.grid()
    assert (again[0].athlete, again[0].slow_motion, np.flatnonzero(again[0].model_labelled).tolist()) == (
        "=Ünal; A",
        True,
        [5],
    )
    assert_allclose(again[0].figure().points(grid).xy, samples[0].figure().points(grid).xy, atol=1e-6)
    assert check(again) == []
    shifted, bare = prepare([replace(again[1], joints=again[1].joints + 90), replace(again[2], mask=None)])
    assert shifted.mask == again[1].mask and bare.mask is None
    with pytest.raises(InputError, match="not empty"):
        write_jump_broadcast(samples, folder)


def test_masks_keep_their_origin_and_are_never_silently_left_unused(written, tmp_path):
    first, second = written[0][:2]
    folder = write_jump_broadcast([replace(first, mask=replace(first.mask, generated=True)), second], tmp_path / "b")
    assert [sample.mask.model_labelled for sample in read_dataset(folder)] == [True, False]
    (folder / "bboxes_segmentations.csv").unlink()
    with pytest.raises(InputError, match="cannot be placed"):
        read_dataset(folder)


def test_labels_saved_by_a_german_spreadsheet(written):
    samples, folder = written
    file = folder / "keypoints" / "train.csv"
    text = file.read_text().partition("\n")[2].replace(";200;50;", ";200,0;50,0;").replace(";0;0;0\n", ";;;\n")
    file.write_text("\ufeff" + text.replace("head_x", "Head_X"), newline="\r\n")
    assert_allclose([s.joints for s in read_dataset(folder)], [s.joints for s in samples])


def test_the_check_names_every_fault(written):
    samples = read_dataset(written[1])
    masks = [np.asarray(Image.open(sample.mask.path)) for sample in samples]
    samples[0].path.unlink()
    write_photo(samples[1].mask.path, masks[1][::2, ::2])
    write_photo(samples[2].mask.path, masks[2] // 10)
    write_photo(samples[3].mask.path, np.dstack([masks[3]] * 3))
    samples[3].joints[J["left_knee"], 0] *= 100
    problems = check([*samples, replace(samples[3], subset="val")])
    expected = [
        "row 3: .*0_.00000..jpg: no such file",
        "row 4: .*but its box is",
        "row 5: .*unknown labels",
        *["row 6: left_knee lies far outside"] * 2,
        "also in train",
    ]
    for problem, pattern in zip(problems, expected, strict=True):
        with pytest.raises(InputError, match=pattern):
            raise InputError(problem)


def test_frames_are_extracted_exactly_and_the_missing_ones_named(written, tmp_path):
    folder = written[1]
    for sample in read_dataset(folder)[1:]:
        sample.path.unlink()
    assert extract_frames(folder, {}) == ["there is no video for event 0, so 3 frames are missing"]
    write_video(
        tmp_path / "videos" / "0.mp4", ((i / 25, np.full((32, 32, 3), 60 * i + 20, np.uint8)) for i in range(3))
    )
    (problem,) = extract_frames(folder, tmp_path / "videos")
    assert problem.endswith("ends before frame 3")
    assert_allclose([read_photo(sample.path).mean() for sample in read_dataset(folder)[1:3]], [80, 140], atol=3)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(0, 9))
def test_a_split_keeps_each_athlete_in_one_subset(athletes, seed):
    split = split_by_athlete([Sample("", None, None, None, str(a)) for a in athletes], (0.6, 0.2, 0.2), seed)
    assert len({(s.athlete, s.subset) for s in split}) == len(set(athletes))
    assert len({s.subset for s in split}) == min(3, len(set(athletes)))


def test_the_two_lsp_layouts_read_their_flags_oppositely(tmp_path):
    rows = np.column_stack([np.arange(14) + 0.5, np.full(14, 10.5), np.arange(14) > 0])
    savemat(tmp_path / "joints.mat", {"joints": rows.T[..., None]})
    (lsp,) = read_dataset(tmp_path)
    savemat(tmp_path / "joints.mat", {"joints": rows[..., None]})
    (extended,) = read_dataset(tmp_path)
    assert lsp.joints[[J["right_ankle"], J["left_wrist"], J["head"]], 0].tolist() == [0, 11, 12.5]
    assert lsp.hidden[J["right_knee"]] and not lsp.hidden[J["right_ankle"]]
    assert np.isnan(extended.joints[J["right_ankle"]]).all() and not extended.hidden.any()


def coco_file(folder, **person):
    write_photo(folder / "a.jpg", np.zeros((100, 60, 3), np.uint8))
    person = {
        "id": 1,
        "image_id": 1,
        "category_id": 1,
        "bbox": [10, 20, 40, 64],
        "keypoints": [20, 30, 2] * 17,
        **person,
    }
    content = {"images": [{"id": 1, "file_name": "a.jpg", "width": 60, "height": 100}], "annotations": [person]}
    (folder / "a.json").write_text(json.dumps(content | {"categories": [{"id": 1, "keypoints": COCO.names}]}))
    return folder / "a.json"


def test_densepose_coco_masks_get_our_labels_and_the_boxs_size(tmp_path):
    top = np.zeros((256, 256), np.uint8, order="F")
    top[:128] = 1
    parts = [[] for _ in range(14)]
    parts[1] = {"size": [256, 256], "counts": rle.encode(top)["counts"].decode()}
    figure = read_coco(coco_file(tmp_path, dp_masks=parts))[0].figure()
    assert figure.mask.shape == (64, 40) and figure.origin.tolist() == [10, 20]
    assert (figure.mask[:32] == MASK_LABELS["right_hand"]).all() and not figure.mask[32:].any()


def test_labels_that_ignore_the_exif_orientation_are_refused(tmp_path):
    file, exif = coco_file(tmp_path), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 100)).save(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(InputError, match=r"annotation 1: .*EXIF"):
        read_coco(file)


def test_real_files_are_read(shared):
    lsp = read_dataset(shared / "data/lsp")
    assert [sum(s.subset == name for s in lsp) for name in ("train", "val")] == [1000, 500]
    assert check(read_dataset(shared / "data/coco") + read_dataset(shared / "data/timing_figure")) == []
    export = shared / "data/ski_jump/annotations_jump10.json"
    with pytest.raises(InputError, match="numbers for names"):
        read_coco(export)
    assert read_coco(export, {"1": "head", "2": "neck"}, min_joints=2)[0].joints[0].tolist() == [794.333, 289.903]


def test_missing_joints_come_from_the_trunk_and_noisy_sides_are_repaired(shared):
    sample = read_dataset(shared / "data/lsp")[1]
    swapped = sample.joints.copy()
    swapped[ARM_JOINTS] = swapped[OPPOSITE_JOINT[ARM_JOINTS]]
    noisy = replace(sample, joints=swapped, noisy_sides=True)
    done, repaired, validation = complete_joints([sample, noisy, replace(noisy, subset="val")])
    assert done.model_labelled.sum() == 6 and not done.model_labelled[LIMB_JOINTS].any()
    assert np.linalg.norm(done.joints[J["left_heel"]] - sample.joints[J["left_ankle"]]) < 12
    assert_allclose(repaired.joints[LIMB_JOINTS], sample.joints[LIMB_JOINTS])
    assert_allclose(validation.joints[LIMB_JOINTS], swapped[LIMB_JOINTS])


class Counting:
    cache_key = "counting"

    def __init__(self, limit=99):
        self.calls, self.limit = 0, limit

    def __call__(self, sample):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        return drawn(sample.joints).mask


def test_masks_resume_follow_edits_and_obey_reviews(tmp_path):
    samples = [replace(sample, mask=None) for sample in drawn_samples(tmp_path, 3)]
    with pytest.raises(KeyboardInterrupt):
        generate_masks(samples, Counting(limit=2))
    masked = generate_masks(samples, segmenter := Counting())
    assert segmenter.calls == 1
    reviews = tmp_path / "reviews.json"
    add_review(reviews, masked[0].key, "s0", False)
    add_review(reviews, masked[1].key, "s1", True)
    masked[1:] = [replace(item, quality=0.1) for item in masked[1:]]
    assert [s.mask is not None for s in sort_out(masked, read_reviews(reviews))] == [False, True, False]
    (edited,) = generate_masks([replace(samples[0], joints=samples[0].joints + 3)], segmenter)
    assert segmenter.calls == 2 and edited.key not in read_reviews(reviews)


def test_a_damaged_review_file_is_never_replaced(tmp_path):
    (path := tmp_path / "reviews.json").write_text('{"format": 1, "revi')
    with pytest.raises(InputError, match="mask reviews"):
        add_review(path, "key", "photo", True)
    assert path.read_text() == '{"format": 1, "revi'
