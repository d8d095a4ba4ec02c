"""Two checks of the training code: the full model can learn, and a resumed run is the same run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ..data.sample import Sample, data_hash
from ..metrics.points import Errors
from ..models.tokenpose.model import TokenPoseModel
from ..models.tokenpose.network import TokenPose
from ..queries import Queries
from ..training.loop import Batches, Schedule, Trainer, fit
from ..training.tokenpose import HeatmapTask, photo_examples


def fit_a_handful(samples: Sequence[Sample], steps: int, seed: int = 0) -> tuple[TokenPoseModel, pd.DataFrame, Errors]:
    """Train TokenPose-Base with HRNet from scratch on a few unaugmented photos, and score it on those same photos."""
    torch.manual_seed(seed)
    network, schedule = TokenPose(), Schedule(steps, batch=len(samples), ema=0.9, seed=seed)
    history = fit(
        HeatmapTask(network), photo_examples(samples, "angle", augment=False), schedule, f"handful {data_hash(samples)}"
    )
    model, queries = TokenPoseModel(network, flip_test=False), Queries.joints() + Queries.grid()
    answers = [np.column_stack(model.encode(sample.picture(), sample.box).points(queries)) for sample in samples]
    return model, history, Errors.measure([sample.figure() for sample in samples], queries, answers)


def resumption_gap(samples: Sequence[Sample], steps: int = 6, seed: int = 0) -> float:
    """The largest difference in any weight between a straight run and one that is rebuilt from a checkpoint halfway."""
    schedule, batches = Schedule(steps, batch=2, seed=seed), Batches(photo_examples(samples, "angle"), seed, range(2))

    def trained(until: int, checkpoint: Path | None = None) -> Trainer:
        torch.manual_seed(seed)
        trainer = Trainer(HeatmapTask(TokenPose(backbone="patches", width=64, depth=2)), schedule)
        if checkpoint:
            trainer.resume(checkpoint)
        for step in range(len(trainer.history), until):
            trainer.step(batches[step])
        return trainer

    with tempfile.TemporaryDirectory() as folder:
        trained(steps // 2).save(path := Path(folder, "halfway.pt"))
        straight, resumed = trained(steps).average, trained(steps, path).average
    return max(float((straight[name] - resumed[name]).abs().max()) for name in straight)
