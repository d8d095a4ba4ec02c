"""The rotation study: Ski 2DPose's layout, any model's candidates, and the scores."""

import json

import numpy as np
import pytest
from figures import side_on
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.data.clips import LIMB_POINTS, matched, read_ski
from jumpkp_lib.data.sample import subset
from jumpkp_lib.data.staged import stage_fall, upright_samples
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.io.video import write_video
from jumpkp_lib.metrics.clips import clip_misses
from jumpkp_lib.pictures.overlay import paint_skeleton
from jumpkp_lib.skeletons import BODY, COCO, SKI, Skeleton
from jumpkp_lib.studies.falls import compare, grid_search
from jumpkp_lib.tracking.candidates import ROTATIONS
from jumpkp_lib.tracking.detectors import ResultFiles, candidates_along, detect_rotations, write_rotated_clips
from jumpkp_lib.tracking.kinematic import refine_kinematic
from jumpkp_lib.tracking.path import refine_path
from jumpkp_lib.tracking.trial import Trial
from jumpkp_lib.widgets.candidates import CandidateProbe

SKIER = np.nan_to_num(matched(side_on(knee=(40, 50), arm=30) / 4, BODY, SKI), nan=20.0) + np.array([60, 50])
BLANK = np.zeros((100, 160, 3), np.uint8)
PLAIN = {"plain": lambda trial: trial.candidates.unrotated()}
ROUTINE = {"routine": lambda trial: refine_kinematic(trial.candidates)}


def write_ski(folder, labels, pictures=None, visible=1, splits=("0",)):
    """``labels`` maps frame numbers to points. With ``pictures`` there is a video, at 25 frames a second."""
    size = (pictures or [BLANK])[0].shape[1::-1]
    images = {
        f"im{frame}": {"frame_idx": frame, "annotation": np.c_[(xy + 0.5) / size, visible * np.ones(24)].tolist()}
        for frame, xy in reversed(labels.items())
    }
    (folder / "ski2dpose_labels.json").write_text(json.dumps({"v": dict.fromkeys(splits, images)}))
    for split in splits:
        if pictures:
            write_video(folder / f"Videos/v/{split}.mp4", ((i / 25, p) for i, p in enumerate(pictures)), 25)
        for name in () if pictures else images:
            jk.write_photo(folder / f"Images_jpg/v/{split}/{name}.jpg", BLANK)
    return folder


class Scripted:
    """A detector that gives ``answer(frame)``, (rotations, points, 3), and notes the frames that it was asked for."""

    def __init__(self, skeleton, answer):
        self.skeleton, self.answer, self.asked = skeleton, answer, []

    def detect(self, frame, picture, rotations, box):
        self.asked.append(frame)
        return np.broadcast_to(self.answer(frame), (len(rotations), len(self.skeleton), 3))


def sure(xy, confidence=1.0):
    return np.c_[xy, np.full(len(xy), confidence)]


def test_every_frame_of_a_video_is_filtered_and_the_labelled_ones_are_scored(tmp_path):
    def place(frame):
        return SKIER + np.array([30 * np.sin(np.pi * frame / 20), 0])

    # A decoy stands where the skier was in frame 0. A filter that saw only frames 0, 10 and 30 would stay on it.
    def answer(frame):
        return np.array([sure(SKIER + np.array([0, 8]), 0.5), sure(place(frame), 0.9)])

    (clip,) = read_ski(write_ski(tmp_path, {f: place(f) for f in (0, 10, 30)}, [BLANK] * 33))
    assert not clip.stills and np.flatnonzero(np.isfinite(clip.labels[:, 0, 0])).tolist() == [0, 10, 30]
    assert_allclose(clip.times, np.arange(33) / 25, atol=1e-4)
    trial = Trial(clip, jk.load_model(), (0, 90), detector := Scripted(SKI, answer))
    table = compare([trial], PLAIN | {"routine": lambda trial: refine_kinematic(trial.candidates, k=1)})
    assert detector.asked == list(range(33))
    assert table[["PCK@0.2 all", "passes a frame"]].to_numpy().tolist() == [[0, 1], [100, 2]]
    assert_allclose(grid_search([trial], {"k": (2, 1)})[["k", "tuning clips"]], [[1, 100], [2, 100 / 3]])


def test_between_labels_the_box_follows_the_athlete(tmp_path, frames):
    shifts = np.rint(110 * np.sin(np.pi * np.arange(13) / 12)).astype(int)
    joints = jk.find_athlete(frames[20]).joints[:, :2]
    label = np.nan_to_num(matched(joints, BODY, SKI), nan=300)
    pictures = [np.roll(frames[20], shift, 1) for shift in shifts]
    (clip,) = read_ski(write_ski(tmp_path, {0: label, 12: label}, pictures))
    boxes = Trial(clip, jk.load_model()).boxes
    centres = boxes[:, 0] + boxes[:, 2] / 2
    assert_allclose(centres - centres[0], shifts, atol=15)
    assert_allclose(boxes[[0, 12]], clip.boxes[[0, 12]])


def test_a_filter_is_not_judged_on_stills(tmp_path):
    (clip,) = read_ski(write_ski(tmp_path, dict.fromkeys((0, 40, 300), SKIER)))
    trials = [Trial(clip, jk.load_model(), detector=Scripted(SKI, lambda _: sure(SKIER)))]
    each_alone = PLAIN | {"surest": lambda trial: refine_path(trial.candidates, stiffness=0)}
    assert compare(trials, each_alone)["PCK@0.2 all"].tolist() == [100, 100]
    for method in (ROUTINE["routine"], lambda trial: refine_path(trial.candidates), lambda trial: trial.track):
        with pytest.raises(jk.InputError, match="kinematic filter cannot be judged on stills"):
            compare(trials, {"any": method})


def test_a_quick_reading_keeps_a_few_short_runs_where_most_is_labelled(tmp_path):
    pictures = [np.full_like(BLANK, 4 * frame) for frame in range(60)]
    write_ski(tmp_path, dict.fromkeys((2, 30, 35, 55), SKIER), pictures, splits="012345")
    (tmp_path / "Videos/v/0.mp4").unlink()
    (tmp_path / "Videos/v/2.mp4").write_text("never opened")
    (tmp_path / "phases.csv").write_text("clip,frame,phase\nv/1,35,fall\nv/5,2,regular\n")
    clips = read_ski(tmp_path, count=2, length=10)
    assert [(clip.name, clip.first_frame, len(clip.times)) for clip in clips] == [("v/1", 26, 10), ("v/3", 26, 10)]
    assert_allclose([picture.mean() / 4 for picture in clips[0].pictures()], range(26, 36), atol=0.6)
    assert_allclose(clips[0].labels[[4, 9]], [SKIER] * 2)
    assert clips[0].phases.tolist() == [""] * 9 + ["fall"]


def test_hidden_points_are_scored_apart_and_every_detector_on_the_same_points(tmp_path):
    hidden = np.isin(SKI.names, ("left_knee", "left_ankle"))
    (clip,) = read_ski(write_ski(tmp_path, {0: SKIER}, visible=~hidden))
    wrong = hidden | np.isin(SKI.names, ("right_hand", "head"))
    answer = sure(SKIER + 40 * wrong[:, None])
    for skeleton in (SKI, COCO, BODY):
        detector = Scripted(skeleton, lambda _, to=skeleton: matched(answer, SKI, to))
        row = compare([Trial(clip, jk.load_model(), (0,), detector)], PLAIN).loc["plain"]
        assert (row["PCK@0.2 all"], row["PCK@0.2 hidden points"]) == (90, 0)
    everything = compare([Trial(clip, jk.load_model(), (0,), Scripted(SKI, lambda _: answer))], PLAIN, SKI)
    assert everything.loc["plain", "PCK@0.2 all"] == pytest.approx(100 * 20 / 22)


def test_faulty_ski_labels(tmp_path):
    left_out = np.where(np.arange(24)[:, None] == 3, -0.5, SKIER)
    (clip,) = read_ski(write_ski(tmp_path, {0: left_out}, visible=np.arange(24) != 3))
    assert np.isnan(clip.labels[:, 3]).all() and np.isfinite(clip.labels[:, 4:]).all()
    for labels, message in (
        ({0: 100 * SKIER}, "not pixels"),
        ({}, "no labelled frame"),
        ({-1: SKIER}, "frame_idx"),
        ({3: SKIER}, "has 3 frames, but frame 3"),
    ):
        with pytest.raises(jk.InputError, match=message):
            read_ski(write_ski(tmp_path, labels, [BLANK] * 3))


def test_another_tools_results_load_refine_score_and_draw(tmp_path):
    """Eleven consecutive pictures, and a perfect detector's files that skip frames 0 and 5 and have a second person."""
    labels = np.array([SKIER + np.array([2 * frame, 0]) for frame in range(11)])
    (write_ski(tmp_path, dict(enumerate(labels, 100))) / "phases.csv").write_text(
        "clip;frame;phase\n" + "".join(f"v/0;{100 + f};{'Fall' if f else 'regular'}\n" for f in range(11))
    )
    for rotation in ROTATIONS:
        turn = Crop.whole(BLANK.shape, rotation)
        results = [
            {"image_id": f"{100 + f}.jpg", "score": score, "keypoints": sure(xy, 1.2).ravel().tolist()}
            for f in (10, 2, 1, 3, 4, 6, 7, 8, 9)
            for xy, score in ((turn.to_crop(labels[f] + 45), 3.0), (turn.to_crop(labels[f]), 2.5))
        ]
        (tmp_path / f"{rotation}.json").write_text(json.dumps(results))
    (clip,), detector = read_ski(tmp_path), ResultFiles({r: tmp_path / f"{r}.json" for r in ROTATIONS}, SKI)
    assert_allclose(clip.labels, labels, atol=1e-9)
    values = detect_rotations(detector, clip.pictures(), clip.boxes, first_frame=100)
    assert_allclose(values[[2, 10], 13, :, :2], labels[[2, 10]], atol=1e-6)
    table = compare([trial := Trial(clip, jk.load_model(), detector=detector)], PLAIN | ROUTINE, SKI)
    assert table["PCK@0.2 fall"].tolist() == [90, 100]
    assert_allclose(table.loc["routine", ["PCK@0.2 regular", "AP fall"]], [0, 100])
    paint_skeleton(canvas := BLANK.copy(), labels[0], SKI)
    assert canvas.any() and (SKI.names.index("left_ski_tail"), SKI.names.index("left_ski_tip")) in SKI.edges
    probe = CandidateProbe(clip.pictures(), trial.candidates, refine_kinematic(trial.candidates), labels)
    before, probe.frame.value, probe.point.value = probe.image.value, 100, "left_ski_tip"
    assert probe.text.startswith("left_ski_tip, frame 100") and probe.image.value != before
    with pytest.raises(jk.InputError, match="17 keypoints"):
        ResultFiles({0: tmp_path / "0.json"})


class Spot:
    """A pose source of one point: the middle of what is bright."""

    skeleton, size = Skeleton(("nose",)), (96, 128)

    def __call__(self, crops):
        return np.array([[[*np.argwhere(crop[..., 0] > 128).mean(0)[::-1], 0.8]] for crop in crops])


def test_any_source_is_rotated_turned_back_and_refined(tmp_path):
    pictures = np.zeros((5, *BLANK.shape), np.uint8)
    for frame, picture in enumerate(pictures):
        picture[38:43, 68 + 2 * frame : 73 + 2 * frame] = 255
    path = write_video(tmp_path / "spot.mp4", ((i / 30, picture) for i, picture in enumerate(pictures)))
    values = np.array([sure(matched(SKIER, SKI, LIMB_POINTS))] * 3)
    track = jk.Track(np.arange(2, 5) / 30, LIMB_POINTS, values, history={"first_frame": 2, "size": [160, 100]})
    candidates = candidates_along(track, path, jk.load_model(Spot()))
    spots = np.array([(74, 40), (76, 40), (78, 40)])
    nose = candidates.skeleton.names.index("nose")
    assert_allclose(candidates.values[:, :, nose, :2], spots[:, None].repeat(36, 1), atol=0.3)
    refined = refine_kinematic(candidates)
    assert_allclose(refined.values[:, nose, :2], spots, atol=0.2)
    assert (refined.frames.tolist(), refined.passes, refined.history["size"]) == ([2, 3, 4], 108, [160, 100])


def test_rotated_clips_keep_the_corners(tmp_path):
    source = write_video(tmp_path / "a.mp4", [(0, np.full((60, 120, 3), 200, np.uint8))])
    turned = jk.Clip(write_rotated_clips(source, tmp_path / "turned", (40,))[40]).picture()
    assert turned.mean() * turned[..., 0].size == pytest.approx(200 * 60 * 120, rel=0.03)


def test_rotated_clips_replace_only_their_own_files(tmp_path):
    monday, tuesday = (write_video(tmp_path / day / "a.mp4", [(0, BLANK + 90 * i)]) for i, day in enumerate("mt"))
    (users := tmp_path / "a_090.mp4").write_text("mine")
    first = write_rotated_clips(monday, tmp_path, (0, 90))
    assert [path.name for path in first.values()] == ["a_000.mp4", "a_2_090.mp4"]
    assert write_rotated_clips(monday, tmp_path, (0, 90)) == first
    assert write_rotated_clips(tuesday, tmp_path, (0,))[0].name == "a_2_000.mp4"
    assert users.read_text() == "mine" and jk.Clip(first[0]).picture().max() < 10


def test_the_tracker_holds_a_staged_fall_that_the_plain_detector_loses(shared):
    sample = upright_samples(subset(jk.read_dataset(shared / "data/lsp"), "train"))[1]
    trial = Trial(stage_fall(sample, (3, 6, 22)), jk.load_model(), rotations=(0,))
    plain, tracked = ((clip_misses(trial.clip, t) > 0.2).mean() for t in (trial.candidates.unrotated(), trial.track))
    assert tracked < 0.4 * plain
