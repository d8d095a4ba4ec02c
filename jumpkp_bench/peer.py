"""Calls into a checkout of the authors' code, for timing. Nothing in that checkout is changed."""

import contextlib
import io
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jumpkp_lib.errors import InputError
from jumpkp_lib.io.files import PathLike

Task = Callable[[], object]


def _quiet(task: Task) -> Task:
    def run() -> object:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return task()

    return run


def _point_at(data: Path) -> None:
    """Their paths are constants of one class."""
    places = import_module("paths").YTJumpLoc
    base = places.base_path
    for name, value in list(vars(places).items()):
        if isinstance(value, str) and value.startswith(base):
            setattr(places, name, value.replace(base, str(data)))
    os.makedirs(places.test_points, exist_ok=True)


def peer_tasks(checkout: PathLike, data: Path, weights: Path) -> dict[str, Task]:
    """Their side of each task, on a scratch jump-broadcast folder. Saves their network at ``weights``."""
    if not Path(checkout, "transformer", "model", "token_pose.py").exists():
        raise InputError(f"{checkout} is not a checkout of kaulquappe23/all-keypoints-jump-broadcast")
    sys.path.insert(0, str(checkout))
    sys.dont_write_bytecode = True
    _point_at(data)
    tasks: Any = _quiet(lambda: _tasks(weights))()
    return {name: _quiet(task) for name, task in tasks.items()}


def _tasks(weights: Path) -> dict[str, Task]:
    config = import_module(
        "transformer.experiments.jump.yt_jump_segmentation_config"
    ).YTJumpSegmentationTransformerConfig()
    steps, thickness = (
        import_module("transformer.execution.pre_postprocessing"),
        import_module("metrics.thickness_metric"),
    )
    loader = import_module("transformer.data.transformer_dataset").TransformerDataset
    train, val = (loader(config, {"subset": name, "arbitrary_points": True}) for name in ("train", "val"))
    build = import_module("transformer.model.token_pose").get_token_pose_net
    network, learner = build(config, False).eval(), build(config, False)
    torch.save({"ema_model": network.state_dict()}, weights)
    crop, _, _, meta = val[0]
    vectors = [torch.as_tensor(v).float()[None] for v in steps.additional_vectors_to_list(meta["representations"])]

    # The geometry tasks start from a mask in memory, as ours do.
    labels, name = val.dataset, val.dataset.image_ids[0]
    labels.load_image, labels.load_bodypart_mask = cache(labels.load_image), cache(labels.load_bodypart_mask)
    labels.num_points_to_generate = 50
    truth = np.reshape(labels.load_keypoints(name)[0], (1, -1, 3))
    guess = truth + np.random.default_rng(0).normal(0, 3, truth.shape)
    sides = meta["representations"]["thickness_vector"][None, 20:]

    @torch.inference_mode()
    def points(count: int) -> object:
        heatmaps = network(crop[None], [v[:, -count:] for v in vectors]).numpy()
        return steps.get_final_preds(heatmaps, [meta["center"]], [meta["scale"]])

    loss, optimiser = (
        import_module("transformer.execution.joints_mse_loss").JointsMSELoss(True),
        torch.optim.Adam(learner.parameters()),
    )

    def training_step() -> None:
        crops, targets, weight, info = torch.utils.data.default_collate([train[0] for _ in range(8)])
        heatmaps = learner(crops, [v.float() for v in steps.additional_vectors_to_list(info["representations"])])
        optimiser.zero_grad()
        loss(heatmaps, targets, weight).backward()
        optimiser.step()

    return {
        "evaluation_grid": lambda: labels.generate_equally_spaced_arbitrary_kps(name, 2, 25),
        "training_points": lambda: labels.generate_arbitrary_kps(name),
        "thickness_metric": lambda: thickness.thickness_percentage_differences(
            guess[:, 20:], truth[:, 20:], truth[:, :20], config.BODYPART_ORDER, labels.load_bodypart_mask,
            labels.bboxes, [name], sides, labels.anchors, return_all_distances=True,
        ),
        "tokenpose_grid": lambda: points(truth.shape[1]),
        "requery": lambda: points(1),
        "training_step": training_step,
    }  # fmt: skip
