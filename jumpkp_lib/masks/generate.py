"""Masks for a whole data set: made once per photo and label, scored, and sorted out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from ..data.sample import MASK_STEP, MaskFile, Sample
from ..geometry.divide import MIN_QUALITY, quality
from ..io.cache import cached_file
from ..io.files import content_key


class Segmenter(Protocol):
    """Makes a part mask as large as the sample's photo. Its masks are cached by its `fingerprint`."""

    def __call__(self, sample: Sample) -> np.ndarray: ...


@dataclass(frozen=True)
class Masked:
    """A sample with its mask, the mask's quality score, and the hash under which a review of it is kept."""

    sample: Sample
    quality: float
    key: str

    @property
    def passes(self) -> bool:
        """Whether it is kept without a review. A data set's own masks are, whatever their score."""
        return self.quality >= MIN_QUALITY or not (self.sample.mask and self.sample.mask.generated)


def _write(segmenter: Segmenter, sample: Sample, path: Path) -> None:
    Image.fromarray(segmenter(sample) * MASK_STEP).save(path)


def _masked(sample: Sample, segmenter: Segmenter) -> Masked:
    mask = sample.mask
    if mask is None:
        # What a mask does not depend on is left out, so that it is not made again for that.
        bare = Sample("", sample.path, sample.joints, sample.box, "", hidden=sample.hidden)
        write = partial(_write, segmenter, bare)
        mask = MaskFile(cached_file("masks", ".png", write), generated=True)
    labels = mask.read()
    return Masked(replace(sample, mask=mask), quality(labels, sample.joints - mask.origin), content_key(labels))


def generate_masks(samples: Sequence[Sample], segmenter: Segmenter) -> list[Masked]:
    """Segment the samples that bring no mask. Each is cached as it is made, so a stopped run continues."""
    return [_masked(sample, segmenter) for sample in tqdm(samples, "masks", leave=False)]


def sort_out(masked: Sequence[Masked], reviews: Mapping[str, bool]) -> list[Sample]:
    """The samples, without the masks that were rejected or, unreviewed, score too low. Joints stay."""
    return [item.sample if reviews.get(item.key, item.passes) else replace(item.sample, mask=None) for item in masked]
