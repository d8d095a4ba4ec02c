"""Any pose source, and other tools' keypoints. ViTPose and RTMPose are small networks with seeded weights."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.body import LIMB_JOINTS, J, tilt, torso_length
from jumpkp_lib.cli import main
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.io.video import write_video
from jumpkp_lib.models.head import Sampler
from jumpkp_lib.models.tensors import best_device
from jumpkp_lib.skeletons import COCO, Skeleton
from jumpkp_lib.track import FILLED, SEEN

BOX = np.array([247.0, 2, 122, 228])


class Upright:
    """Answers every crop with the same upright person, who holds a pole."""

    skeleton, size = Skeleton((*COCO.names[5:], "pole")), (192, 256)

    def __call__(self, crops):
        heights = np.append(np.repeat([70, 100, 125, 130, 175, 220], 2), 10)
        return np.tile(
            np.column_stack([96 + 12 * (-1) ** np.arange(13), heights, np.full(13, 0.8)]), (len(crops), 1, 1)
        )


@pytest.mark.parametrize("quarters", [0, 1, 2])
def test_another_model_gets_the_upright_crop(frames, quarters):
    picture = np.ascontiguousarray(np.rot90(frames[20][:240, 190:430], quarters))
    athlete = jk.find_athlete(picture, model=jk.load_model(Upright()))
    assert abs((tilt(athlete.joints[:, :2]) - 90 * quarters + 180) % 360 - 180) < 20
    assert np.isfinite(athlete.points(jk.Queries.on("left_thigh", 0.5, [-1, 1])).xy).all()


def test_another_model_answers_and_is_followed_where_ours_finds_nobody(frames, tmp_path):
    empty, box, model = np.ascontiguousarray(frames[20][:300, 420:]), (30, 20, 120, 200), jk.load_model(Upright())
    assert not jk.find_athlete(empty, box).found
    assert np.isfinite(jk.find_athlete(empty, box, model).joints[LIMB_JOINTS]).all()
    track = jk.track_clip(write_video(tmp_path / "a.mp4", ((i / 30, empty) for i in range(3))), box, model)
    track = jk.Track.load(track.save(tmp_path / "a.npz"))
    assert track.skeleton.names[-1] == "pole" and (track.status[:, [-1, J["left_knee"]]] == SEEN).all()
    assert (track.status[:, J["neck"]] == FILLED).all() and len(jk.Motion(track).angles()) == 3


@pytest.fixture(params=[1, 3], ids=["ViTPose", "ViTPose+"])
def vitpose(tmp_path, request):
    from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessor

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "part_features": 8}
    backbone = VitPoseBackboneConfig(**sizes, num_experts=request.param, out_indices=[1])
    labels = {i: name.replace("left", "L").replace("right", "R").title() for i, name in enumerate(COCO.names)}
    VitPoseForPoseEstimation(VitPoseConfig(backbone_config=backbone, id2label=labels)).save_pretrained(tmp_path / "m")
    VitPoseImageProcessor().save_pretrained(tmp_path / "m")
    return tmp_path / "m"


def test_vitpose_gives_the_points_that_transformers_gives(vitpose, frames):
    from transformers import AutoImageProcessor, VitPoseForPoseEstimation

    processor, network = AutoImageProcessor.from_pretrained(vitpose), VitPoseForPoseEstimation.from_pretrained(vitpose)
    source, crop = jk.load_model(vitpose).source, np.ascontiguousarray(frames[20][:256, 200:392])
    # transformers enlarges a box by a quarter, and maps it to the outer pixels' centres.
    boxes = [[[19.1, 19.1 * 4 / 3, 152.8, 152.8 * 4 / 3]]]
    inputs = processor(crop, boxes=boxes, do_affine_transform=False, return_tensors="pt")
    with torch.no_grad():
        outputs = network(**inputs, dataset_index=torch.tensor([0]))
    ((theirs,),) = processor.post_process_pose_estimation(outputs, boxes)
    ours = source(np.stack([crop[::-1], crop]))[1]
    assert source.skeleton == COCO
    # Where no cell of a heatmap is above zero, transformers gives a point outside the crop, and we give none.
    expected = np.where(theirs["scores"][:, None] > 0, theirs["keypoints"], np.nan)
    # Their box is forced to 3 : 4, and so spans 254.67 pixels down where the crop's centres span 255.
    assert_allclose(ours[:, :2], expected * (1, 255 / (191 * 4 / 3)), atol=0.01)
    assert_allclose(ours[:, 2], theirs["scores"].clip(0, 1), atol=1e-4)


def test_vitpose_serves_the_command_and_a_wrong_folder_is_refused(vitpose, photo, tmp_path, capsys):
    assert main(["predict", str(photo), "--model", str(vitpose), "--out", str(tmp_path / "o")]) == 0
    table = pd.read_csv(tmp_path / "o/points.csv", index_col="point")
    assert table.index.tolist() == list(jk.JOINTS) and table["confidence"]["neck"] == 0 < table["x"]["neck"]
    assert main(["predict", str(photo), "--model", str(tmp_path / "o"), "--out", str(tmp_path / "o")]) == 1
    assert "nor a ViTPose model" in capsys.readouterr().err


class Reddest(torch.nn.Module):
    """RTMPose's interface: two bins a pixel along each axis. Every point lies where the picture is reddest."""

    def forward(self, picture):
        red = (picture[:, :1] - picture[:, 2:]).repeat(1, 26, 1, 1) / 5
        return [torch.stack([red.amax(axis)] * 2, -1).flatten(2) for axis in (2, 3)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rtmpose_gets_rgb_and_its_points_come_back_to_the_picture(tmp_path):
    torch.onnx.export(Reddest(), torch.zeros(1, 3, 256, 192), tmp_path / "rtm.onnx", dynamo=False)
    picture, model = np.zeros((300, 300, 3), np.uint8), jk.load_model(tmp_path / "rtm.onnx")
    picture[99:102, 169:172, 0] = picture[199:202, 129:132, 2] = 255
    crops = [Crop(np.array([150.0, 150]), 256, turn, mirrored) for turn, mirrored in ((0, False), (120, True))]
    assert "left_heel" not in model.skeleton.filled and "left_hand" in model.skeleton.filled
    assert_allclose(model.estimate(picture, crops)[:, J["left_heel"], :2], [[170, 100]] * 2, atol=1.5)


def write_keypoints(path, source, poses):
    rows = [
        (source, frame, jk.JOINTS[joint], *pose[joint, :2], 1)
        for frame, pose in enumerate(poses)
        for joint in LIMB_JOINTS
    ]
    pd.DataFrame(rows, columns=["source", "frame", "point", "x", "y", "confidence"]).to_csv(path, index=False)
    return str(path)


def test_given_keypoints_stay_and_are_completed_outlined_and_exported(frames, tmp_path):
    pose = jk.find_athlete(frames[20], BOX).joints
    clip = write_video(tmp_path / "a.mp4", ((i / 30, frames[20]) for i in range(4)))
    given = write_keypoints(tmp_path / "k.csv", "a.mp4", [pose] * 3)
    assert main(["predict", str(clip), "--keypoints", given, "--out", str(tmp_path)]) == 0
    track = jk.Track.load(tmp_path / "a_track.npz")
    assert_allclose(track.values[1, LIMB_JOINTS, :2], pose[LIMB_JOINTS, :2], atol=1e-3)
    assert track.status[1, [J["left_knee"], J["left_toe"]]].tolist() == [SEEN, FILLED] and not track.status[3].any()
    assert np.linalg.norm(track.values[1, :, :2] - pose[:, :2], axis=1).max() < 0.3 * torso_length(pose[:, :2])
    middle = pose[[J["left_hip"], J["left_knee"]], :2].mean(0)
    assert_allclose(track.points(jk.Queries.on("left_thigh")).xy[1, 0], middle, atol=3)
    assert pd.read_csv(tmp_path / "points.csv").query("point == 'left_toe'")["confidence"].max() == 0


def test_the_device_can_be_chosen(monkeypatch):
    monkeypatch.setenv("JUMPKP_DEVICE", "cpu")
    assert best_device().type == "cpu"
    monkeypatch.setenv("JUMPKP_DEVICE", "mps" if not torch.backends.mps.is_available() else "cuda")
    with pytest.raises(jk.InputError, match="finds none"):
        best_device()


def test_features_beyond_the_map_are_the_borders_without_the_padding_that_mps_lacks():
    torch.manual_seed(0)
    maps, points = torch.rand(2, 3, 16, 16), 400 * torch.rand(2, 5, 9, 2) - 70
    border = torch.nn.functional.grid_sample(maps, (points + 0.5) / 128 - 1, padding_mode="border", align_corners=False)
    assert_allclose(Sampler(3)(maps, points), border.permute(0, 2, 3, 1), atol=1e-5)
