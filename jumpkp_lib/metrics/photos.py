"""A model's errors on labelled photos, from boxes alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from ..body import LIMB_JOINTS
from ..data.sample import Sample
from ..io.cache import cached_array
from ..io.photos import read_photo
from ..models.interface import Model
from ..queries import Queries
from .points import Errors


def paper_queries(model: Model) -> Queries:
    """The 20 joints and the paper's grid, with the head addressed as this model does."""
    return Queries.joints() + Queries.grid(model.head)


def answer(model: Model, path: Path, box: np.ndarray, queries: Queries) -> np.ndarray:
    """A model's x, y and confidence (queries, 3) for a box of a photo. Cached, so a stopped evaluation continues."""
    return cached_array(
        "answers", lambda: np.column_stack(model.encode(read_photo(path), box).points(queries)).astype(np.float32)
    )


def errors_of(samples: Sequence[Sample], queries: Queries, answers: Sequence[np.ndarray]) -> Errors:
    """The errors of one answer (queries, 3) for each sample, to queries that begin with the 20 joints.

    Beside limb joints that people labelled, one that a model filled in is no truth, and is not scored.
    """
    errors = Errors.measure([sample.figure() for sample in samples], queries, answers)
    filled = np.array([sample.model_labelled[LIMB_JOINTS] for sample in samples])
    errors.miss[:, LIMB_JOINTS] = np.where(filled & ~filled.all(), np.nan, errors.miss[:, LIMB_JOINTS])
    return errors


def evaluate(model: Model, samples: Sequence[Sample]) -> Errors:
    """A model's errors on `paper_queries`, given each sample's box."""
    queries = paper_queries(model)
    answers = [answer(model, sample.path, sample.box, queries) for sample in tqdm(samples, "evaluating", leave=False)]
    return errors_of(samples, queries, answers)
