"""Training the default model's head on cached views."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..body import HALF_WIDTHS, JOINTS, body_size, torso_length
from ..data.sample import Sample, data_hash
from ..errors import InputError
from ..geometry.surface import SECTIONS, Surface, section_queries, station_frames, typical_sections
from ..io.files import PathLike
from ..models.head import Head, JointHead
from ..models.stored import fill, read_model, save_model
from ..models.trunk import MAPS
from .loop import Batch, Schedule, fit, process
from .views import View, make_views, restore, stack

SHIPPED_SCHEDULE = Schedule(steps=10_000, batch=32, rate=2e-3, weight_decay=0.05, ema=0.998)


def cauchy(miss: Tensor) -> Tensor:
    """The loss of each point from its miss, in units of a tolerable one. A wrong label pulls little."""
    return miss.square().log1p()


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """Weights are not normalised, so that the processes' means add up to the joined batch's."""
    return (values * weights).mean()


def _trust(logits: Tensor, miss: Tensor, known: Tensor, person: Tensor) -> Tensor:
    """Confidence is the chance of lying within 0.2 torso lengths; with nobody there, none does."""
    hit = (miss < 0.2) & person
    return _mean(functional.binary_cross_entropy_with_logits(logits, hit.float(), reduction="none"), known | ~person)


class _JointTask(nn.Module):
    """The joints and their confidence."""

    def __init__(self, joints: JointHead, loss: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.joints, self.loss = joints, loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.attempt(batch, restore(batch, 0))[0]

    def attempt(self, batch: Batch, fine: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The losses, and the joints with their confidence."""
        landmarks = batch["landmarks"].clone()
        landmarks[..., :2] += torch.randn_like(landmarks[..., :2]) * torch.rand_like(landmarks[:, :1, :1]) * 1.5
        steps = torch.stack(self.joints.refine(landmarks, fine, restore(batch, 1))).float()
        known, torso = batch["joints"][..., 0].isfinite(), batch["torso"][:, None]
        miss = (steps[..., :2] - batch["joints"].nan_to_num()).norm(dim=-1) / torso
        losses = {
            "joints": _mean(self.loss(miss / 0.07), known * batch["weight"]),
            "joint confidence": _trust(steps[-1, ..., 2], miss[-1], known, batch["person"][:, None]),
        }
        return losses, torch.cat([steps[-1, ..., :2], steps[-1, ..., 2:].sigmoid()], -1).detach()


class _Task(_JointTask):
    """Joints, and outlines around them."""

    def __init__(self, head: Head, loss: Callable[[Tensor], Tensor]) -> None:
        super().__init__(head.joints, loss)
        self.outlines = head.outlines

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses, joints = self.attempt(batch, fine := restore(batch, 0))
        # Without a mask a view teaches the outlines nothing. One always runs, so that every weight has a gradient.
        rows = batch["sections"].isfinite().flatten(1).any(1)
        rows[0] = True
        share = rows.float().mean()
        outlines = self._outline_losses(batch, rows, joints[rows], fine[rows])
        return losses | {name: 2 * share * loss for name, loss in outlines.items()}

    def _outline_losses(self, batch: Batch, rows: Tensor, joints: Tensor, fine: Tensor) -> dict[str, Tensor]:
        xy, half_widths = joints[..., :2].cpu().numpy(), self.outlines.half_widths.cpu().numpy()
        sizes = np.nan_to_num([body_size(one) for one in xy], nan=1.0)
        start = torch.tensor(typical_sections(*station_frames(xy), sizes[:, None, None] * half_widths)).to(joints)
        steps = torch.stack(self.outlines.refine(start, joints, fine, restore(batch, 2, rows))).float()
        truth, torso = batch["sections"][rows], batch["torso"][rows][:, None, None, None]
        known = truth[..., 0].isfinite()
        span = truth[..., 2:, :] - truth[..., :1, :]
        span = torch.where(span.isfinite(), span, start[..., 2:, :] - start[..., :1, :])
        width = span.norm(dim=-1)
        error = steps[..., :2] - truth.nan_to_num()
        miss = error.norm(dim=-1) / torso
        # Sliding along an edge matters less than leaving it, so the step across the limb has a loss of its own.
        across = (error * span).sum(-1) / (width + 1e-6) / (0.06 * width + 0.008 * torso)
        near = (miss.detach() < 0.3) & known
        return {
            "outlines": _mean(self.loss(miss / 0.07), known) / 2 + _mean(self.loss(across.abs()), near),
            "outline confidence": _trust(steps[-1, ..., 2], miss[-1], known, torch.ones_like(known)),
        }


def _true_body(sample: Sample) -> Surface:
    sections = sample.figure().points(section_queries()).xy.reshape(*SECTIONS, 2)
    return Surface(sample.joints, sections)


def _targets(view: View, body: Surface | None) -> dict[str, np.ndarray]:
    joints, sections, weight = np.full((len(JOINTS), 2), np.nan), np.full((*SECTIONS, 2), np.nan), np.ones(len(JOINTS))
    torso = 64.0
    if view.sample and body and body.sections is not None:
        # Mirroring is its own inverse, so the renaming that undoes it also applies it.
        named = Surface(np.column_stack([body.joints, view.sample.model_labelled]), body.sections)
        named = named.unmirrored() if view.crop.mirrored else named
        joints = view.crop.to_crop(named.joints[:, :2])
        if not view.unaligned and named.sections is not None:
            sections = view.crop.to_crop(named.sections)
        weight = (1 - 0.5 * named.joints[:, 2]) * (0.6 if view.sample.noisy_sides else 1)
        torso = float(np.fmax(torso_length(joints), 0.7 * body_size(joints)))
    values = {"joints": joints, "sections": sections, "weight": weight, "torso": torso}
    return {name: np.asarray(value, np.float32) for name, value in values.items()} | {
        "person": np.array(body is not None)
    }


def _median_half_widths(bodies: Sequence[Surface]) -> np.ndarray:
    widths = [
        np.linalg.norm(body.sections[..., ::2, :] - body.sections[..., 1:2, :], axis=-1) / body_size(body.joints)
        for body in bodies
        if body.sections is not None
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        medians = np.nanmedian(widths, axis=(0, 3))
    return np.maximum(np.where(np.isnan(medians), HALF_WIDTHS[:, None], medians), 0.03)


def train_head(
    samples: Sequence[Sample],
    out: PathLike,
    schedule: Schedule,
    views: int = 6,
    backgrounds: Sequence[Path] = (),
    start: PathLike | None = None,
    loss: Callable[[Tensor], Tensor] = cauchy,
) -> pd.DataFrame:
    """Train a head on the samples, from scratch or from the model file ``start``, and store it at ``out``.

    ``backgrounds`` are person-free pictures, from which confidence learns to say "nobody here".
    ``loss`` takes and returns what `cauchy` does.
    The schedule is followed by 30% as many steps again with views that look like footage mixed in, and then by 60% for
    the joints alone, on fresh views. Returns the losses of every step.
    """
    samples = [sample for sample in samples if np.isfinite(body_size(sample.joints))]
    if not samples:
        raise InputError("there is no training photo with a labelled limb")
    stored = make_views(samples, backgrounds, views)
    bodies: dict[Sample | None, Surface] = {sample: _true_body(sample) for sample in samples}

    def draw(pool: list[View], rng: np.random.Generator) -> dict[str, np.ndarray]:
        view = pool[rng.integers(len(pool))]
        return view.arrays() | _targets(view, bodies.get(view.sample))

    torch.manual_seed(schedule.seed)
    if start:
        header, weights = read_model(start)
        if header["kind"] != "default":
            raise InputError(f"{start} is a {header['kind']} model, so the default head cannot start from it")
        head = fill(Head(**header["config"]), weights, start)
    else:
        head = Head()
        batch = stack(stored)
        fine, deep, sharp = (restore(batch, index) for index in range(len(MAPS)))
        for sampler, maps in (
            (head.joints.fine, fine),
            (head.joints.deep, deep),
            (head.outlines.fine, fine),
            (head.outlines.sharp, sharp),
        ):
            sampler.calibrate(maps)
        head.outlines.half_widths.copy_(torch.from_numpy(_median_half_widths(list(bodies.values()))))
    data = data_hash(samples)
    first = fit(_Task(head, loss), partial(draw, stored), schedule)
    footage = make_views(samples[::2], backgrounds[::2], max(1, 2 * views // 3), footage=True)
    shorter = replace(schedule, steps=math.ceil(0.3 * schedule.steps), rate=schedule.rate / 2)
    second = fit(_Task(head, loss), partial(draw, stored + 2 * footage), shorter)
    fresh = make_views(samples, backgrounds, 3 * views // 2)
    fresh += make_views(samples[1::2], backgrounds[1::2], max(1, 2 * views // 3), footage=True)
    last = replace(shorter, steps=math.ceil(0.6 * schedule.steps), seed=schedule.seed + 1)
    third = fit(_JointTask(head.joints, loss), partial(draw, fresh), last)
    if process()[0] == 0:
        counts = {
            "photos": len(samples),
            "masks": sum(s.mask is not None for s in samples),
            "backgrounds": len(backgrounds),
        }
        save_model(
            out, "default", head, {"data": data, "views": len(stored + footage + fresh), **counts, **asdict(schedule)}
        )
    return pd.concat([first, second, third], ignore_index=True).rename_axis("step")
