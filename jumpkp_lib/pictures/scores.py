"""Plots of training and evaluation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns

from ..body import LIMB_JOINTS
from ..data.sample import Sample
from ..geometry.crop import frame_crop
from ..metrics.points import Errors, pck
from ..models.interface import Model
from ..queries import Queries
from ..skeletons import BODY
from ..training.tokenpose import augmented_crop, training_points
from .figures import Plot, gallery, panels
from .overlay import closeup, dots, paint_skeleton
from .truth import BLUE, GREEN, YELLOW


def plot_augmentation(sample: Sample, seed: int = 0) -> Plot:
    """Augmented crops with their true points: blue left of the axis, yellow right of it."""
    rng, picture, pictures, titles = np.random.default_rng(seed), sample.picture(), [], []
    for _ in range(6):
        crop = augmented_crop(sample.box, picture.shape, rng)
        (queries, xy), canvas = training_points(sample.figure(), crop, "angle", rng), crop.cut(picture)
        for chosen, colour in ((queries.across < 0, BLUE), (queries.across > 0, YELLOW)):
            dots(canvas, xy[chosen], colour, 2)
        pictures.append(canvas)
        titles.append(f"{crop.rotation:+.0f}°{', mirrored' * crop.mirrored}")
    return gallery(pictures, titles, 6)


def plot_losses(history: pd.DataFrame) -> Plot:
    """Each loss at every step, and its running mean."""
    figure, axes = panels(1, history.shape[1], (min(9.6, 5 * history.shape[1]), 2.8))
    for one, name in zip(axes, history, strict=True):
        one.plot(history[name], color="C0", alpha=0.25, linewidth=0.6)
        one.plot(history[name].rolling(max(2, len(history) // 20), min_periods=1, center=True).mean(), color="C0")
        one.set(title=name, xlabel="step")
    return figure


def plot_parts(table: pd.DataFrame) -> Plot:
    """PCK@0.1 and strict PCT by model and part, with 95% intervals, from a table indexed by model, part and measure."""
    figure, axes = panels(2, 1, (9.6, 5.6), sharex=True)
    for one, measure in zip(axes, ("PCK@0.1", "PCT"), strict=True):
        models = table.xs(measure, level="measure").groupby("model", sort=False)
        for index, (name, rows) in enumerate(models):
            x = np.arange(len(rows)) + 0.8 * (index + 0.5) / len(models) - 0.4
            spread = np.abs([rows["value"] - rows["low"], rows["high"] - rows["value"]])
            one.bar(x, rows["value"], 0.8 / len(models), yerr=spread, label=name, error_kw={"linewidth": 0.8})
            one.set_xticks(
                range(len(rows)), rows.index.get_level_values("part").str.replace("_", " "), rotation=40, ha="right"
            )
        one.set(ylabel=f"{'strict ' * (measure == 'PCT')}{measure} (%)", ylim=(0, 100))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_calibration(errors: dict[str, Errors], table: pd.DataFrame) -> Plot:
    """PCK against its threshold, and confidence against the share of hits."""
    figure, (curve, calibration) = panels(1, 2)
    thresholds = np.linspace(0, 0.3, 16)
    for name, one in errors.items():
        curve.plot(thresholds, [pck(one.miss, threshold) for threshold in thresholds], label=name)
    curve.set(xlabel="threshold (torso lengths)", ylabel="PCK of all points (%)", ylim=(0, 100))
    curve.legend(frameon=False)
    calibration.plot([0, 1], [0, 1], color="grey", linestyle=":")
    sns.lineplot(table[table["count"] >= 20], x="confidence", y="hits", hue="points", marker="o", ax=calibration)
    calibration.set(ylabel="share within 0.2 torso lengths")
    return figure


def plot_quality(scores: Sequence[float], threshold: float) -> Plot:
    """The masks' quality scores, and the line under which they are sorted out."""
    figure, (one,) = panels(size=(6, 2.4))
    sns.histplot(x=list(scores), binrange=(0, 1), bins=25, ax=one)
    one.axvline(threshold, color="C3")
    one.set(xlabel="quality score", ylabel="masks")
    return figure


def worst_cases(model: Model, samples: Sequence[Sample], errors: Errors, count: int = 8) -> Plot:
    """The photos with the lowest PCK@0.1, with the labelled limbs in green."""
    scores, pictures = np.array([pck(row, 0.1) for row in errors.miss]), []
    for index in np.argsort(scores)[:count]:
        sample, picture = samples[index], samples[index].picture()
        athlete = model.encode(picture, sample.box)
        crop = frame_crop(athlete.points(Queries.joints()).xy, picture.shape, 360)
        pictures.append(closeup(picture, athlete, side=360))
        limbs = np.where(np.isin(range(len(BODY)), LIMB_JOINTS)[:, None], sample.joints, np.nan)
        paint_skeleton(pictures[-1], crop.to_crop(limbs), BODY, GREEN, 1)
    return gallery(pictures, [f"{samples[i].name}: {scores[i]:.0f}%" for i in np.argsort(scores)[:count]])


def plot_times(times: pd.DataFrame) -> Plot:
    """Our time and the peer's for each task."""
    figure, (one,) = panels(size=(7.5, 3.4))
    one.hlines(times.index, times["ours_s"], times["peer_s"].fillna(times["ours_s"]), color="lightgrey")
    for column, label in (("ours_s", "ours"), ("peer_s", "peer")):
        one.plot(times[column], times.index, "o", label=label)
    one.set(xscale="log", xlabel="seconds")
    one.invert_yaxis()
    one.legend(frameon=False)
    return figure
