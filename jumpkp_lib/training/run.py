"""``jumpkp train``: from data set folders to a model file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..data.datasets import check, read_dataset
from ..data.sample import subset
from ..errors import InputError
from ..io.files import PathLike
from ..io.photos import PHOTO_SUFFIXES
from ..masks.prepare import prepare
from .default import SHIPPED_SCHEDULE, train_head
from .tokenpose import PAPER_SCHEDULE, train_tokenpose

_ENCODINGS = {"V-E": "extension", "V-A": "angle", "NP": "normalised_pose"}


def row_config(row: str) -> dict:
    """TokenPose's configuration for a row of the paper's tables: encoding, layers, and layers before concatenation."""
    if not (match := re.fullmatch(r"(V-E|V-A|NP) +(\d)(?: +(\d))?", row.strip().upper())):
        raise InputError(f"unknown model {row!r}; use 'default' or a row such as 'V-A 2 1', 'V-E 1 1' or 'NP 4'")
    return {"encoding": _ENCODINGS[match[1]], "layers": int(match[2]), "concat_after": int(match[3] or match[1] != "NP")}


def train(
    data: Sequence[PathLike],
    out: PathLike,
    model: str = "default",
    backbone: str = "hrnet",
    steps: int | None = None,
    batch: int = 32,
    masks: int | None = None,
    backgrounds: PathLike | None = None,
    start: PathLike | None = None,
    reviews: PathLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Check and prepare the training subset of each data set, train on them together, and return the losses."""
    config = None if model == "default" else row_config(model) | {"backbone": backbone}
    if Path(out).suffix != ".safetensors":
        raise InputError(f"{out}: a model file's name must end in .safetensors")
    if start and Path(start).resolve() == Path(out).resolve():
        raise InputError(f"{out} is the starting point and would be overwritten")
    sets = [subset(read_dataset(path), "train") for path in data]
    if problems := [problem for samples in sets for problem in check(samples)]:
        raise InputError("\n".join(problems))
    empty = sorted(p for p in Path(backgrounds).iterdir() if p.suffix.lower() in PHOTO_SUFFIXES) if backgrounds else []
    samples = [sample for one in sets for sample in prepare(one, reviews=reviews, masks=masks)]
    schedule = PAPER_SCHEDULE if config else SHIPPED_SCHEDULE
    schedule = replace(schedule, steps=steps or schedule.steps, batch=batch, seed=seed)
    if config:
        return train_tokenpose(samples, out, schedule, config, start)
    return train_head(samples, out, schedule, backgrounds=empty, start=start)
