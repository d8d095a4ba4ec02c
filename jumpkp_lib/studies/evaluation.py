"""Scoring models on labelled photos, from boxes alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..body import LIMB_JOINTS, SEGMENTS, TORSO, torso_length
from ..data.sample import Sample
from ..geometry.surface import Surface
from ..io.cache import cached_array
from ..io.photos import read_photo
from ..metrics.points import Errors, distances, pck
from ..models.default import default_model
from ..models.interface import Model
from ..models.loading import find_athlete
from ..models.runtime import full_precision, precision
from ..queries import FIRST_JOINT, Queries

_LIMBS_AND_TORSO = [*SEGMENTS, TORSO]


def answer(model: Model, path: Path, box: np.ndarray, queries: Queries) -> np.ndarray:
    """A model's (queries, 3) for a box of a photo. Cached by content, so a stopped evaluation continues."""
    return cached_array(
        "answers", lambda: np.column_stack(model.encode(read_photo(path), box).points(queries)).astype(np.float32)
    )


def _queries(model: Model) -> Queries:
    return Queries.joints() + Queries.grid(model.head)


def evaluate(model: Model, samples: Sequence[Sample]) -> tuple[Errors, Errors]:
    """Errors on the 20 joints and the grid: the model's, and those of median limb widths on the model's joints."""
    queries, answers, baseline = _queries(model), [], []
    for sample in tqdm(samples, "evaluating", leave=False):
        answers.append(values := answer(model, sample.path, sample.box, queries))
        joints = values[queries.is_joint].astype(float)
        sections = np.pad(default_model().median_widths(joints), [(0, 0)] * 3 + [(0, 1)], constant_values=1)
        baseline.append(np.column_stack(Surface(joints, sections).points(_queries(default_model()))))
    figures = [sample.figure() for sample in samples]
    errors = Errors.measure(figures, queries, answers), Errors.measure(figures, _queries(default_model()), baseline)
    # Beside limb joints that people labelled, one that the trunk filled in is no truth to score against.
    filled = np.array([sample.model_labelled[LIMB_JOINTS] for sample in samples])
    for one in errors:
        one.miss[:, LIMB_JOINTS] = np.where(filled & ~filled.all(), np.nan, one.miss[:, LIMB_JOINTS])
    return errors


def summary(errors: dict[str, Errors], seed: int = 0) -> pd.DataFrame:
    """Each model's scores on the 12 limb joints, on the grid of limbs and torso, and on all points as in the paper."""
    tables: dict[tuple[str, str], pd.DataFrame] = {}
    for name, one in errors.items():
        part = one.queries.part
        groups = {
            "limb joints": np.isin(part - FIRST_JOINT, LIMB_JOINTS),
            "limbs and torso": np.isin(part, _LIMBS_AND_TORSO),
            "all points": part >= 0,
        }
        tables |= {(group, name): one.on(chosen).scores(seed).dropna(how="all") for group, chosen in groups.items()}
    return pd.concat(tables, names=["points", "model"]).sort_index(level="points", sort_remaining=False, kind="stable")


def with_intervals(scores: pd.DataFrame) -> pd.DataFrame:
    """A `summary` for reading: one column a measure, each cell with its interval."""

    def cell(row: pd.Series) -> str:
        digits = 2 if row.name[-1] == "mean thickness error" else 1
        return ("{:.{n}f}" if row.hasnans else "{:.{n}f} ({:.{n}f} to {:.{n}f})").format(*row, n=digits)

    cells = scores.apply(cell, axis=1).unstack("measure")
    return cells[scores.index.unique("measure")].fillna("")


def verdict(scores: pd.DataFrame) -> str:
    """A `summary` of "model" and "median widths" in a sentence."""
    value = scores["value"].to_dict()
    if ("limbs and torso", "model", "PCT") not in value:
        return "No photo has a usable mask, so only the joints were scored."
    model, baseline = (
        [value["limbs and torso", name, measure] for measure in ("PCK@0.1", "PCT")]
        for name in ("model", "median widths")
    )
    return (
        f"On limbs and torso the model reaches PCK@0.1 {model[0]:.1f} and strict PCT {model[1]:.1f}; "
        f"median widths reach {baseline[0]:.1f} and {baseline[1]:.1f}."
    )


def precision_gap(model: Model, samples: Sequence[Sample]) -> pd.DataFrame:
    """PCK as this processor computes it, in 32-bit floats, and the difference."""
    errors = {f"as run ({precision()})": evaluate(model, samples)[0]}
    with full_precision():
        errors["fp32"] = evaluate(model, samples)[0]
    table = summary(errors)["value"].unstack("model")[list(errors)].query("measure in ('PCK@0.1', 'PCK@0.2')")
    return table.assign(difference=table.iloc[:, 0] - table["fp32"])


def calibration(errors: Errors, bins: int = 10) -> pd.DataFrame:
    """For joints and for surface points: mean confidence in each bin, and the share really within 0.2 torso lengths."""
    kind = np.broadcast_to(errors.queries.is_joint, errors.miss.shape)
    scored = np.isfinite(errors.miss)
    table = pd.DataFrame(
        {"joint": kind[scored], "confidence": errors.confidence[scored], "hit": errors.miss[scored] <= 0.2}
    )
    groups = table.groupby(["joint", np.minimum(table["confidence"] * bins // 1, bins - 1).rename("bin")])
    result = groups.agg(confidence=("confidence", "mean"), hits=("hit", "mean"), count=("hit", "size")).reset_index()
    return result.assign(points=result["joint"].map({True: "joints", False: "surface"}))[
        ["points", "confidence", "hits", "count"]
    ]


def turning_agreement(model: Model, samples: Sequence[Sample]) -> pd.Series:
    """Percentage of edge points that stay within 0.1 torso lengths when the photo turns by 90 and 180 degrees."""
    queries, misses = _queries(model), {angle: list[np.ndarray]() for angle in (90, 180)}
    edges = np.abs(queries.across) == 1
    for sample in tqdm(samples, "turning", leave=False):
        upright, picture = answer(model, sample.path, sample.box, queries)[edges, :2], sample.picture()
        corners = np.array([sample.box[:2], sample.box[:2] + sample.box[2:]])
        for angle in misses:
            upright, corners = (
                np.column_stack([xy[:, 1], picture.shape[1] - 1 - xy[:, 0]]) for xy in (upright, corners)
            )
            picture = np.ascontiguousarray(np.rot90(picture))
            turned = model.encode(picture, np.concatenate([corners.min(0), np.ptp(corners, axis=0)]))
            misses[angle].append(distances(upright, turned.points(queries[edges]).xy, torso_length(sample.joints)))
    return pd.Series(
        {f"{angle} degrees": pck(np.array(values), 0.1) for angle, values in misses.items()},
        name="edge points that stay (%)",
    )


def false_alarms(model: Model, paths: Sequence[Path], seed: int = 0) -> pd.Series:
    """Percentage of person-free photos that give points: with no box, and with a random box forced on the model."""
    rng, rows = np.random.default_rng(seed), []
    for path in tqdm(paths, "empty photos", leave=False):
        picture = read_photo(path)
        size = np.array(picture.shape[1::-1])
        box = np.concatenate([size * rng.uniform(0, 0.5, 2), size * rng.uniform(0.25, 0.5, 2)])
        rows.append(
            [np.isfinite(find_athlete(picture, c, model).points(Queries.joints()).xy).any() for c in (None, box)]
        )
    return pd.Series(
        100 * np.mean(rows, axis=0), ["no box", "random box"], name=f"of {len(paths)} photos, with points (%)"
    )
