"""Rows of the paper's Table 2, trained on the frozen trunk at one small, equal budget."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..body import body_size
from ..data.sample import Sample
from ..errors import index_of
from ..geometry.crop import aligned_crop
from ..io.cache import cached_array
from ..metrics.photos import errors_of, paper_queries
from ..metrics.points import Errors
from ..models.tokenpose.model import TokenPoseModel
from ..models.tokenpose.network import TokenPose
from ..training.loop import Schedule
from ..training.run import row_config
from ..training.tokenpose import fit_tokenpose

ROWS = ("V-E 1 1", "V-E 2 1", "V-A 1 1", "V-A 2 1", "V-A 2 2", "NP 1", "NP 4")
#: A transformer small enough for nine runs on a laptop.
SMALL = {"backbone": "trunk", "width": 128, "depth": 2}


def table_row(errors: Errors, rule: str = "strict") -> pd.Series:
    """One model as a row of the paper's tables, in percent, with the overall PCT by the authors' rule at the end.

    "PCT" and each part's column follow ``rule``: "strict", or "authors" as in the published tables.
    """
    pct = ("PCT", "PCT, authors' rule")[index_of(rule, ("strict", "authors"), "rule")]
    overall, parts = errors.scores()["value"], errors.per_part()["value"].xs(pct, level="measure")
    first = overall[["PCK@0.1", "PCK@0.05", pct]].rename({pct: "PCT"})
    return pd.concat([first, parts, overall[["PCT, authors' rule"]]])


def aligned_errors(network: TokenPose, samples: Sequence[Sample]) -> Errors:
    """The errors of a network on the trunk, on crops aligned from the true joints and without the flip test."""
    model = TokenPoseModel(network, flip_test=False)
    queries, samples = paper_queries(model), [sample for sample in samples if np.isfinite(body_size(sample.joints))]

    def answers() -> np.ndarray:
        encoded = (model.encode_crop(sample.picture(), aligned_crop(sample.joints)) for sample in samples)
        return np.array([np.column_stack(one.points(queries)) for one in encoded], np.float32)

    return errors_of(samples, queries, list(cached_array("answers", answers)))


def ablation_row(row: str, train: Sequence[Sample], val: Sequence[Sample], steps: int, seed: int = 0) -> pd.Series:
    """Train a row such as "V-A 2 1", and return its `table_row` on ``val``."""
    network, _ = fit_tokenpose(train, Schedule(steps, batch=16, rate=3e-3, seed=seed), row_config(row) | SMALL)
    return table_row(aligned_errors(network, val))


def run_ablation(train: Sequence[Sample], val: Sequence[Sample], steps: int, seed: int = 0) -> pd.DataFrame:
    """`ablation_row` for all the rows, and with two more seeds for "V-A 2 1", to show the noise."""
    runs = [*((row, seed) for row in ROWS), ("V-A 2 1", seed + 1), ("V-A 2 1", seed + 2)]
    rows = {(row, run_seed): ablation_row(row, train, val, steps, run_seed) for row, run_seed in runs}
    return pd.DataFrame(rows).T.rename_axis(["model", "seed"])
