import pickle
import sys

import numpy as np
import pytest
import torch
from figures import drawn_samples

from jumpkp_lib import load_model
from jumpkp_lib.body import MASK_LABELS
from jumpkp_lib.data.staged import stage_fall
from jumpkp_lib.errors import InputError
from jumpkp_lib.masks.densepose import FINE_LABELS, DensePose, DensePoseNetwork
from jumpkp_lib.masks.prepare import choose_segmenter
from jumpkp_lib.models.keypoint_rcnn import KeypointRcnn
from jumpkp_lib.models.rcnn import build_rcnn
from jumpkp_lib.tracking.detectors import ModelDetector
from jumpkp_lib.tracking.trial import Trial


def zoo_file(path, module, protocol=2):
    state = {name: value.numpy() for name, value in module.state_dict().items()}
    path.write_bytes(pickle.dumps({"model": state, "__author__": "a test"}, protocol))
    return path


def test_fine_labels_become_our_parts():
    names = {label: name for name, label in MASK_LABELS.items()}
    assert [names[FINE_LABELS[i]] for i in (2, 3, 5, 9, 14, 17, 22, 24)] == [
        "torso", "right_hand", "left_foot", "right_thigh", "left_lower_leg", "left_upper_arm", "right_forearm", "head",
    ]  # fmt: skip


@pytest.mark.parametrize("protocol", [2, 5])
def test_densepose_runs_on_detectron2_and_fills_the_box(tmp_path, protocol):
    pytest.importorskip("detectron2")
    torch.manual_seed(0)
    network = DensePoseNetwork()
    with torch.no_grad():
        for layer, label in zip(network.roi_heads["densepose_predictor"].values(), (1, 10), strict=True):
            layer.bias[label] = 1e6
    path = zoo_file(tmp_path / "a.pkl", network, protocol)
    assert isinstance(choose_segmenter("auto", path), DensePose)
    mask = DensePose(path, short_side=128)(drawn_samples(tmp_path, 1)[0])
    assert (mask[20:380, 85:355] == MASK_LABELS["left_thigh"]).all() and (mask > 0).sum() == 270 * 360
    with pytest.raises(InputError, match="does not hold the layers"):
        KeypointRcnn(path)


def test_keypoint_rcnn_is_turned_back_and_answers_for_the_tracker_too(tmp_path, frames):
    pytest.importorskip("detectron2")
    torch.manual_seed(0)
    network = build_rcnn()
    with torch.no_grad():
        network.backbone.bottom_up.stem.conv1.weight /= 1000
    source = KeypointRcnn(zoo_file(tmp_path / "a.pkl", network), side=80)
    source.network.roi_heads.box_predictor.test_topk_per_image = 2
    source.network.proposal_generator.post_nms_topk[False] = 20
    model, picture = load_model(source), np.ascontiguousarray(frames[20][:80, 280:360])
    turned = ModelDetector(model).detect(0, picture, (0, 90), np.array([7.5, 7.5, 64, 64]))[1]
    turned, direct = model.skeleton.convert(turned, source.skeleton), source(np.rot90(picture)[None].copy())[0]
    assert ((turned[:, 2] > 0) & (turned[:, 2] < 1)).all()
    np.testing.assert_allclose(np.column_stack([turned[:, 1], 79 - turned[:, 0]]), direct[:, :2], atol=1e-3)

    answers = []
    source.network.register_forward_hook(lambda *_: answers.append(1))
    track = Trial(stage_fall(drawn_samples(tmp_path, 1)[0], (1, 1, 1)), model).track
    assert answers and track.skeleton == model.skeleton


def test_without_detectron2_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    with pytest.raises(InputError, match="make env"):
        build_rcnn()
