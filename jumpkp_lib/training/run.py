"""``jumpkp train``: from data set folders to a model file."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from ..data.datasets import check, read_dataset
from ..data.sample import Sample, subset
from ..errors import InputError
from ..io.files import PathLike, atomic
from ..io.photos import photos_in
from ..masks.prepare import prepare
from ..masks.reviews import REVIEWS
from .default import SHIPPED_SCHEDULE, train_head
from .loop import Schedule, process
from .tokenpose import PAPER_SCHEDULE, train_tokenpose

_ENCODINGS = {"V-E": "extension", "V-A": "angle", "NP": "normalised_pose"}


def row_config(row: str) -> dict:
    """TokenPose's configuration for a row of the paper's tables: encoding, layers, and layers before concatenation."""
    if not (match := re.fullmatch(r"(V-E|V-A|NP) +(\d)(?: +(\d))?", row.strip().upper())):
        raise InputError(f"unknown model {row!r}; use 'default' or a row such as 'V-A 2 1', 'V-E 1 1' or 'NP 4'")
    return {
        "encoding": _ENCODINGS[match[1]],
        "layers": int(match[2]),
        "concat_after": int(match[3] or match[1] != "NP"),
    }


def schedule_of(model: str) -> Schedule:
    """The shipped head's schedule for "default", and the paper's for a row of its tables."""
    return PAPER_SCHEDULE if model != "default" and row_config(model) else SHIPPED_SCHEDULE


def train_model(
    samples: Sequence[Sample],
    out: PathLike,
    model: str,
    schedule: Schedule,
    backbone: str = "hrnet",
    start: PathLike | None = None,
    backgrounds: Sequence[Path] = (),
) -> pd.DataFrame:
    """Train "default" or a row of the paper's tables on prepared samples, store it, and return the losses."""
    if model == "default":
        return train_head(samples, out, schedule, backgrounds=backgrounds, start=start)
    return train_tokenpose(samples, out, schedule, row_config(model) | {"backbone": backbone}, start)


def _claim(out: Path) -> Path:
    """Create an empty file under this name or, if it is taken, under the first free one of name_2, name_3 ..."""
    out.parent.mkdir(parents=True, exist_ok=True)
    names = (out.with_stem(f"{out.stem}_{number}") if number > 1 else out for number in count(1))
    while True:
        try:
            (path := next(names)).touch(exist_ok=False)
            return path
        except FileExistsError:
            continue


def train(
    data: Sequence[PathLike],
    out: PathLike,
    model: str = "default",
    backbone: str | None = None,
    steps: int | None = None,
    batch: int = 32,
    masks: int | None = None,
    backgrounds: PathLike | None = None,
    start: PathLike | None = None,
    reviews: PathLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Check and prepare the training subset of each data set, train on them together, and return the losses.

    ``reviews`` is by default the working folder's ``mask_reviews.json``, if there is one. No file is ever replaced.
    """
    schedule = schedule_of(model)
    if Path(out).suffix != ".safetensors":
        raise InputError(f"{out}: a model file's name must end in .safetensors")
    if Path(out).exists():
        raise InputError(f"{out} exists and would be overwritten; choose another name or delete it")
    if backbone and model == "default":
        raise InputError("the default model has its own trunk; a backbone goes with a model such as 'V-A 2 1'")
    if reviews is None and Path(REVIEWS).exists():
        reviews = REVIEWS
        print(f"Using the mask reviews in {Path(REVIEWS).resolve()}")
    sets = [subset(read_dataset(path), "train") for path in data]
    if problems := [problem for samples in sets for problem in check(samples)]:
        raise InputError("\n".join(problems))
    samples = [sample for one in sets for sample in prepare(one, reviews=reviews, masks=masks)]
    schedule = replace(schedule, steps=steps or schedule.steps, batch=batch, seed=seed)
    empty = photos_in(backgrounds) if backgrounds else ()
    with tempfile.TemporaryDirectory() as folder:
        trained = Path(folder, "model.safetensors")
        history = train_model(samples, trained, model, schedule, backbone or "hrnet", start, empty)
        if process()[0] == 0:
            with atomic(path := _claim(Path(out))) as scratch:
                shutil.copyfile(trained, scratch)
            if path != Path(out):
                raise InputError(f"{out} appeared during training and was left as it is; the model is in {path}")
    return history
