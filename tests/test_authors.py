import json
import os
import re
from argparse import Namespace
from collections import defaultdict

import numpy as np
import parity
import pytest
import torch
from numpy.testing import assert_allclose

from jumpkp_lib.body import BENDS, HEAD, JOINTS, PARTS, P, kind_of
from jumpkp_lib.errors import InputError
from jumpkp_lib.geometry.figure import Figure
from jumpkp_lib.metrics.points import thickness_errors
from jumpkp_lib.models.loading import load_model
from jumpkp_lib.models.tokenpose.authors import _on_template, pretrained_weights, read_network, translate
from jumpkp_lib.models.tokenpose.network import TokenPose
from jumpkp_lib.queries import Queries
from jumpkp_lib.training.tokenpose import start_from


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def checkpoint(path, state):
    extras = {
        "config": Namespace(LR=np.float64(1e-3), seen=defaultdict(list, a=[1]), kind=Namespace),
        "train_utils": Trap(path.parent / "ran"),
    }
    torch.save({"state_dict": {"stale": torch.zeros(1)}, "ema_model": state, "epoch": 5, **extras}, path)
    return path


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("variant", ["head_angle_2L", "head_endpoint_2L", "norm_pose_4L"])
def test_their_checkpoints_give_their_heatmaps_and_run_nothing(shared, tmp_path, variant, older):
    names = {
        new: old
        for old, new in json.loads((shared / "parity/older_key_names.json").read_text())[variant].items()
        if older
    }
    state = {names.get(key, key): value for key, value in parity.weights(shared, variant).items()}
    network, expected = (
        read_network(checkpoint(tmp_path / "a.pth.tar", state)),
        np.load(shared / "parity" / f"{variant}.npz"),
    )
    queries = torch.tensor(
        np.hstack(list(json.loads((shared / "parity/queries.json").read_text())[variant].values()))
    ).float()
    with torch.no_grad():
        assert_allclose(network(parity.picture(), queries[None])[0], expected["heatmaps"], atol=1e-4, rtol=0)
    assert_allclose(network.position[0, ::37], expected["position_sample"], atol=1e-5)
    assert not (tmp_path / "ran").exists()


def original_spelling(key):
    for pattern, replacement in {
        r"cnn\.(stem\.)?": "module.pre_feature.",
        r"\.stage\.": ".",
        "vision_transformer.pos_encoding": "module.transformer.pos_embedding",
        "vision_transformer.patch_embed.proj": "module.transformer.patch_to_embedding",
        "^mlp_head": "module.transformer.mlp_head",
        "vision_transformer.blocks": "module.transformer.transformer.layers",
        "norm1": "0.fn.norm",
        "norm2": "1.fn.norm",
        "attn.qkv": "0.fn.fn.to_qkv",
        "attn.proj": "0.fn.fn.to_out.0",
        "mlp.fc1": "1.fn.fn.net.0",
        "mlp.fc2": "1.fn.fn.net.3",
    }.items():
        key = re.sub(pattern, replacement, key)
    return key


def third_spelling(key):
    stem = "token_embedding.embeddings.before_concat"
    return key.replace(f"{stem}.0.0", "token_embed").replace(f"{stem}.1.0", "thickness_embed")


@pytest.mark.parametrize("spell", [str, third_spelling, original_spelling])
def test_the_coco_file_starts_training_but_cannot_predict(shared, tmp_path, spell):
    state = parity.weights(shared, "coco_limbs_assumed")
    path = checkpoint(tmp_path / "coco.pth.tar", {spell(key): value for key, value in state.items()})
    start_from(network := TokenPose().eval(), path)
    assert (network.blocks[11].fc2.weight == state["vision_transformer.blocks.11.mlp.fc2.weight"]).all()
    with torch.no_grad():
        sample = network.backbone(parity.picture())[0, :, ::8, ::8]
    assert_allclose(sample, np.load(shared / "parity/coco_limbs_assumed.npz")["backbone_sample"], atol=1e-4)
    with pytest.raises(InputError, match="start of a training run"):
        load_model(path)


def test_wrong_and_truncated_checkpoints_get_one_sentence(tmp_path):
    path = checkpoint(tmp_path / "a.pth.tar", torch.nn.Linear(90, 90).state_dict())
    with pytest.raises(InputError, match="not those of a TokenPose"):
        pretrained_weights(path)
    path.write_bytes(path.read_bytes()[:9000])
    for broken in (path, path.with_suffix(".safetensors")):
        broken.write_bytes(path.read_bytes())
        with pytest.raises(InputError, match="cut short"):
            load_model(broken)


@pytest.fixture(scope="module")
def case(shared):
    """Their drawn figure, and for each slot of their grid our query that translates to their input."""
    data = dict(np.load(shared / "parity/geometry_case.npz"))
    figure = Figure(data["points"][:20, :2], data["parts"], tuple(data["box"][:2].astype(int)))
    limbs = ("upper_arm", "forearm", "thigh", "lower_leg")
    order = [*(f"{side}_{kind}" for side in ("left", "right") for kind in limbs), "torso", "right_foot", "left_foot"]
    order += ["right_hand", "left_hand", "left_elbow", "right_elbow", "left_knee", "right_knee", "head"]
    theirs = np.hstack([data[name].reshape(2270, -1) for name in ("keypoint", "thickness", "angle")])[20:]
    groups = []
    for slot, name in enumerate(order):
        options = Queries.on(name, np.linspace(0, 1, 481), np.linspace(0 if name == "head" else -1, 1, 5)[:, None])
        encoded = translate(options, figure.joints, figure.anchors, "angle")
        gaps = np.abs(encoded - theirs[125 * slot : 125 * slot + 125, None]).max(-1)
        groups.append((options[gaps.argmin(1)], gaps.min(1)))
    valid = data["points"][20:, 2] > 0
    return (
        figure,
        Queries.join([q for q, _ in groups])[valid],
        np.concatenate([g for _, g in groups])[valid],
        data,
        valid,
    )


def test_translated_queries_mean_the_same_spots_as_theirs(case):
    figure, queries, gaps, data, valid = case
    miss = np.linalg.norm(figure.points(queries).xy - data["points"][20:, :2][valid], axis=1)
    # Their edges are whole pixels inside the mask; ours lie on the outline between pixels.
    assert gaps.max() < 0.002 and np.median(miss) < 0.5 and (miss < 2).mean() > 0.99


@pytest.mark.parametrize("noise", ["3px", "25px"])
def test_their_thickness_rule_is_reproduced(case, noise):
    figure, queries, _, data, valid = case
    truth, theirs = figure.points(queries).xy, data[f"error_{noise}"][valid]
    ours = thickness_errors(figure, queries, truth, data[f"pred_{noise}"][20:][valid], strict=False)
    both = np.isfinite(ours + theirs)
    assert abs((ours[both] <= 0.2).mean() - (theirs[both] <= 0.2).mean()) < 0.005
    assert np.median(np.abs(ours - theirs)[both]) < 0.02 and ((ours <= 0.2) == (theirs <= 0.2))[both].mean() > 0.94


def test_their_template_is_matched_to_a_pixel_or_two(shared):
    outline, misses = json.loads((shared / "parity/norm_pose_outline.json").read_text()), []
    short = {"upper_arm": "uarm", "forearm": "farm", "lower_leg": "lleg"}
    for part in (part for part in PARTS if P[part] not in BENDS):
        stations = outline[part if P[part] < 2 else f"{part[0]}_{short.get(kind_of(part), kind_of(part))}"]
        for along, station in zip(np.linspace(0, 1, 49), stations, strict=True):
            query = Queries.on(
                part, 1 - along if kind_of(part) == "foot" else along, [0, 1] if P[part] == HEAD else [-1, 0, 1]
            )
            if station and None not in station:
                misses += np.linalg.norm(_on_template(query) * (382, 388) - station, axis=1).tolist()
    assert np.median(misses) < 1 and np.quantile(misses, 0.95) < 2
    assert _on_template(Queries.joints())[JOINTS.index("head")].tolist() == [191, 30]
