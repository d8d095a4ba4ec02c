"""Training TokenPose as in section 5: on augmented crops or, with the frozen trunk, on its cached views."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..body import JOINTS, body_size
from ..data.degrade import jitter_colours
from ..data.sample import Sample, data_hash
from ..errors import InputError
from ..geometry.crop import Crop, input_crop, narrowed
from ..geometry.figure import Figure
from ..io.files import PathLike
from ..models.stored import read_model, save_model
from ..models.tensors import normalise
from ..models.tokenpose.authors import pretrained_weights
from ..models.tokenpose.encodings import Encoding, encode, fans, head_of, onto_segments
from ..models.tokenpose.heatmaps import SIGMA, gaussians, to_cells
from ..models.tokenpose.network import HEATMAP, TokenPose, TrunkFeatures
from ..queries import Queries
from .loop import Batch, Draw, Schedule, fit, process
from .views import make_views, restore, stack

#: The paper's schedule: Adam at a constant rate.
PAPER_SCHEDULE = Schedule(steps=300_000, batch=32, rate=1e-3, anneal=False)
_POINTS = 50
#: From heatmaps and their targets (batch, queries, 64, 48) and weights (batch, queries) to one number.
#: A query without a true point has the weight 0, and every other 1.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def heatmap_loss(heatmaps: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The paper's `Loss`: half the mean squared error."""
    return (nn.functional.mse_loss(heatmaps, targets, reduction="none").mean((2, 3)) * weights).mean() / 2


class HeatmapTask(nn.Module):
    """A network with its `Loss`, for `fit`."""

    def __init__(self, network: TokenPose, loss: Loss = heatmap_loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        inputs = normalise(batch["pixels"]) if "pixels" in batch else restore(batch, 0)
        heatmaps = self.network(inputs, batch["encoded"]).float()
        return {"heatmaps": self.loss(heatmaps, gaussians(batch["cells"]), batch["weight"])}


def augmented_crop(box: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> Crop:
    """The paper's augmentation: a flip, a rotation of up to 45 degrees and a scale from 0.65 to 1.35."""
    crop = input_crop(box, shape)
    return replace(
        crop, width=crop.width * rng.uniform(0.65, 1.35), rotation=rng.uniform(-45, 45), mirrored=bool(rng.integers(2))
    )


def training_points(
    figure: Figure, crop: Crop, encoding: Encoding, rng: np.random.Generator
) -> tuple[Queries, np.ndarray]:
    """The joints and 50 random queries as they must be asked of this crop, and their true points in it."""
    queries, xy = figure.random_points(_POINTS, rng, head_of(encoding))
    queries = Queries.joints() + onto_segments(queries, fans(figure.joints, figure.anchors))
    return queries.mirrored() if crop.mirrored else queries, crop.to_crop(np.concatenate([figure.joints, xy]))


def _targets(figure: Figure, crop: Crop, encoding: Encoding, rng: np.random.Generator) -> dict[str, np.ndarray]:
    queries, xy = training_points(figure, crop, encoding, rng)
    cells, encoded = to_cells(xy), encode(queries, encoding)
    weight = ((cells > -3 * SIGMA) & (cells < np.array(HEATMAP) + 3 * SIGMA)).all(1) & np.isfinite(encoded).all(1)
    spare = len(JOINTS) + _POINTS - len(queries)
    values = {"cells": cells, "encoded": encoded, "weight": weight[:, None]}
    padded = {
        name: np.pad(np.nan_to_num(value), ((0, spare), (0, 0))).astype(np.float32) for name, value in values.items()
    }
    return padded | {"weight": padded["weight"][:, 0]}


def photo_examples(samples: Sequence[Sample], encoding: Encoding, augment: bool = True) -> Draw:
    """Draws a crop of a photo with its encoded queries."""

    def draw(rng: np.random.Generator) -> dict[str, np.ndarray]:
        sample = samples[int(rng.integers(len(samples)))]
        picture = sample.picture()
        crop = augmented_crop(sample.box, picture.shape, rng) if augment else input_crop(sample.box, picture.shape)
        pixels = crop.cut(picture, antialias=False)
        return {"pixels": jitter_colours(pixels, rng) if augment else pixels} | _targets(
            sample.figure(), crop, encoding, rng
        )

    return draw


def _view_examples(samples: Sequence[Sample], encoding: Encoding, features: TrunkFeatures, views: int) -> Draw:
    stored = [view for view in make_views(samples, (), views) if not view.unaligned]
    features.calibrate(restore(stack(stored, 1), 0))
    figure = lru_cache(2048)(Sample.figure)

    def draw(rng: np.random.Generator) -> dict[str, np.ndarray]:
        view = stored[rng.integers(len(stored))]
        return view.arrays(1) | _targets(figure(view.sample), narrowed(view.crop), encoding, rng)

    return draw


def start_from(network: TokenPose, path: PathLike) -> None:
    """Take the layers that fit. The backbone and the transformer must; embedding and head may be new."""
    weights = read_model(path)[1] if Path(path).suffix.lower() == ".safetensors" else pretrained_weights(path)
    own = network.state_dict()
    fitting = {
        name: torch.as_tensor(value)
        for name, value in weights.items()
        if name in own and own[name].shape == value.shape
    }
    if any(name not in fitting for name in own if not name.startswith(("embedding", "head"))):
        raise InputError(f"{path} has another backbone or transformer than the network to be trained")
    network.load_state_dict(fitting, strict=False)


def fit_tokenpose(
    samples: Sequence[Sample],
    schedule: Schedule,
    config: dict,
    start: PathLike | None = None,
    views: int = 6,
    loss: Loss = heatmap_loss,
) -> tuple[TokenPose, pd.DataFrame]:
    """Train ``TokenPose(**config)``. Returns it with its EMA weights, and the loss of every step.

    To fine-tune, ``start`` names an earlier run's file, such as one on COCO, or any of the authors' checkpoints.
    On the frozen trunk, each photo gives ``views`` augmented crops.
    """
    samples = [sample for sample in samples if np.isfinite(body_size(sample.joints))]
    if not samples:
        raise InputError("there is no training photo with a labelled limb")
    torch.manual_seed(schedule.seed)
    network = TokenPose(**config)
    if isinstance(network.backbone, TrunkFeatures):
        draw = _view_examples(samples, network.encoding, network.backbone, views)
    else:
        draw = photo_examples(samples, network.encoding)
    if start:
        start_from(network, start)
    return network, fit(HeatmapTask(network, loss), draw, schedule)


def train_tokenpose(
    samples: Sequence[Sample],
    out: PathLike,
    schedule: Schedule,
    config: dict,
    start: PathLike | None = None,
    views: int = 6,
    loss: Loss = heatmap_loss,
) -> pd.DataFrame:
    """As `fit_tokenpose`, but store the network at ``out`` and return only the losses."""
    network, history = fit_tokenpose(samples, schedule, config, start, views, loss)
    if process()[0] == 0:
        save_model(out, "tokenpose", network, {"data": data_hash(samples), "photos": len(samples), **asdict(schedule)})
    return history
