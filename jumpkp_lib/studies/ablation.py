"""The seven configurations of the paper's Table 2, trained on the frozen trunk at one equal budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..body import PART_KINDS, body_size
from ..data.sample import Sample
from ..geometry.crop import aligned_crop
from ..io.cache import cached_array, cached_file
from ..metrics.points import Errors
from ..models.loading import load_model
from ..models.runtime import precision
from ..models.tokenpose.model import TokenPoseModel
from ..queries import Queries
from ..training.loop import Schedule
from ..training.run import row_config
from ..training.tokenpose import train_tokenpose

COLUMNS = ("PCK@0.1", "PCK@0.05", "PCT", *PART_KINDS)
#: The paper's published Table 2: the jump-broadcast test set, scored by the authors' rule.
PAPER = pd.DataFrame.from_dict({
    "V-E 1 1": (90.5, 71.8, 61.3, 69.8, 79.6, 65.8, 48.1, 51.4, 38.5, 79.5, 64.5, 67.5, 42.8),
    "V-E 2 1": (90.8, 72.1, 62.5, 71.3, 80.2, 67.6, 49.4, 53.5, 40.2, 80.4, 64.9, 66.2, 47.9),
    "V-A 1 1": (91.0, 71.9, 63.1, 83.5, 80.4, 66.4, 49.1, 53.0, 39.2, 80.2, 64.4, 66.8, 46.0),
    "V-A 2 1": (91.2, 72.1, 63.3, 83.0, 79.3, 67.7, 49.2, 52.6, 40.4, 80.8, 65.0, 66.1, 46.8),
    "V-A 2 2": (91.0, 71.9, 63.0, 82.7, 79.8, 66.6, 48.0, 53.9, 40.6, 80.2, 63.4, 66.1, 47.1),
    "NP 1": (88.0, 67.9, 57.9, 83.5, 77.3, 54.6, 41.1, 44.8, 32.6, 79.8, 63.3, 65.8, 31.7),
    "NP 4": (88.1, 67.9, 58.1, 83.4, 77.9, 56.5, 41.1, 45.8, 33.3, 79.0, 63.0, 65.0, 31.5),
}, "index", columns=COLUMNS).rename_axis("model")  # fmt: skip
#: A transformer small enough for nine runs on a laptop.
SMALL = {"backbone": "trunk", "width": 128, "depth": 2}
#: In a checkout, the table of the full run on LSP.
RECORDED = Path(__file__).parents[2] / "reports" / "results" / "full" / "ablation.csv"
_REPEATED = "V-A 2 1"


def table_row(errors: Errors) -> pd.Series:
    """One model as a row of the paper's tables, with strict PCT, and the authors' rule at the end."""
    overall, parts = errors.scores()["value"], errors.per_part()["value"].xs("PCT", level="measure")
    return pd.concat([overall[list(COLUMNS[:3])], parts, overall[["PCT, authors' rule"]]])


def _scored(path: Path, samples: Sequence[Sample]) -> pd.Series:
    model = load_model(path)
    assert isinstance(model, TokenPoseModel)
    model.flip_test, queries = False, Queries.joints() + Queries.grid(model.head)

    def answers() -> np.ndarray:
        encoded = (model.encode_crop(sample.picture(), aligned_crop(sample.joints)) for sample in samples)
        return np.array([np.column_stack(one.points(queries)) for one in encoded], np.float32)

    values = cached_array("answers", answers)
    return table_row(Errors.measure([sample.figure() for sample in samples], queries, list(values)))


def run_ablation(train: Sequence[Sample], val: Sequence[Sample], steps: int, seed: int = 0) -> pd.DataFrame:
    """Our Table 2, on crops aligned from the true joints. One row is trained with three seeds, to show the noise."""
    schedule, rows = Schedule(steps, batch=16, rate=3e-3), {}
    val = [sample for sample in val if np.isfinite(body_size(sample.joints))]
    for row, offset in tqdm(
        [*((row, 0) for row in PAPER.index), (_REPEATED, 1), (_REPEATED, 2)], "ablation", leave=False
    ):
        config, seeded = row_config(row) | SMALL, replace(schedule, seed=seed + offset)
        write = partial(train_tokenpose, train, schedule=seeded, config=config)
        path = cached_file("ablation", ".safetensors", write, precision())
        rows[row, seed + offset] = _scored(path, val)
    return pd.DataFrame(rows).T.rename_axis(["model", "seed"])


def findings(table: pd.DataFrame) -> pd.DataFrame:
    """The paper's four findings, each as a difference in PCT: in the paper, here, and against the seeds' range."""

    def effects(t: pd.DataFrame) -> list[float]:
        def mean(rows: str, column: str = "PCT") -> float:
            return t.loc[t.index.str.match(rows), column].mean()

        parts = t[list(PART_KINDS)].mean()
        deeper = [
            t.loc[a, "PCT"] - t.loc[b, "PCT"]
            for a, b in (("V-E 2 1", "V-E 1 1"), ("V-A 2 1", "V-A 1 1"), ("NP 4", "NP 1"))
        ]
        hardest = parts.drop(["hand", "foot"]).min() - parts[["hand", "foot"]].max()
        return [mean("V-A", "head") - mean("V-E", "head"), mean("V") - mean("NP"), np.abs(deeper).max(), hardest]

    spread = table.loc[_REPEATED].max() - table.loc[_REPEATED].min()
    names = [
        "head angle beats extension",
        "vectors beat the normalised pose",
        "depth hardly matters",
        "hands and feet are hardest",
    ]
    noise = [spread["head"], spread["PCT"], spread["PCT"], spread[["hand", "foot"]].max()]
    result = pd.DataFrame(
        {"paper": effects(PAPER), "here": effects(table.groupby("model").mean()), "seed range": noise}, names
    )
    holds = result["here"] > result["seed range"]
    holds.iloc[2] = result["here"].iloc[2] <= max(result["paper"].iloc[2], noise[2])
    return result.assign(holds=holds).rename_axis("finding")
