"""From a data set as it was read to samples that can be trained on and scored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..data.sample import Sample
from ..errors import InputError, index_of
from ..io.files import PathLike
from .complete import complete_joints
from .generate import Segmenter, generate_masks, sort_out
from .reviews import REVIEWS, read_reviews
from .sam import Sam


def choose_segmenter(name: str = "auto", densepose_weights: PathLike | None = None) -> Segmenter:
    """``"sam"``, ``"densepose"``, or ``"auto"``: DensePose if its weights are given."""
    if index_of(name, ("auto", "sam", "densepose"), "segmenter") == 1 or (name == "auto" and not densepose_weights):
        return Sam()
    if not densepose_weights:
        raise InputError("DensePose needs its weights: set densepose_weights to the model zoo's model_final_162be9.pkl")
    from .densepose import DensePose

    return DensePose(densepose_weights)


def prepare(
    samples: Sequence[Sample],
    segmenter: Segmenter | None = None,
    reviews: PathLike | None = None,
    masks: int | None = None,
) -> list[Sample]:
    """Complete the joints, and give masks to the samples that lack one: to all, or to the ``masks`` best labelled.

    A data set that brings masks gets no others unless ``masks`` asks for them, so that it is scored on its own truth.
    Masks that score too low, or that the file ``reviews`` rejects, are left out.
    """
    if reviews and str(reviews) != REVIEWS and not Path(reviews).exists():
        raise InputError(f"{reviews}: there is no such file of mask reviews")
    if masks is None and any(sample.mask for sample in samples):
        masks = 0
    samples = complete_joints(samples)
    labels = [(np.isfinite(sample.joints[:, 0]) & ~sample.model_labelled).sum() for sample in samples]
    lacking = [i for i in np.argsort(np.negative(labels), kind="stable") if samples[i].mask is None]
    chosen = sorted([*lacking[:masks], *(i for i, sample in enumerate(samples) if sample.mask)])
    masked = generate_masks([samples[i] for i in chosen], segmenter or Sam())
    for index, sample in zip(chosen, sort_out(masked, read_reviews(reviews) if reviews else {}), strict=True):
        samples[index] = sample
    return samples
