"""Joints that a data set lacks, taken from the trunk and marked as model-labelled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from ..body import ARM_JOINTS, JOINTS, LEG_JOINTS, OPPOSITE_JOINT, J, body_size, kind_of
from ..data.sample import Sample
from ..io.files import cached_array, content_key
from ..models.runtime import full_precision
from ..models.trunk import aligned_crop, run_trunk

#: A missing joint is placed relative to this labelled one, so that it stays attached to the labelled limb.
_BASE = {"hand": "wrist", "heel": "ankle", "toe": "ankle"}
#: Body sizes within which the trunk must find a base joint for its hand or foot to be believed.
_AGREEMENT = 0.25


def _trunk_cues(sample: Sample) -> np.ndarray:
    def run() -> np.ndarray:
        crop = aligned_crop(sample.joints)
        # Labels, and the masks made from them, must not depend on the processor.
        with full_precision():
            found = run_trunk(crop.cut(sample.picture()), crop)
        return np.column_stack([found.joints, found.cues[:, 4]])

    return cached_array("trunk_joints", content_key(sample.path, sample.joints), run)


def _repair_sides(sample: Sample, found: np.ndarray) -> Sample:
    """Exchange the labelled arms, or legs, where that fits the trunk's joints at least twice as well."""
    order = np.arange(len(JOINTS))
    for limbs in (ARM_JOINTS, LEG_JOINTS):
        kept, exchanged = (
            np.nansum(np.linalg.norm(sample.joints[limbs] - found[source], axis=1))
            for source in (limbs, OPPOSITE_JOINT[limbs])
        )
        if 2 * exchanged < kept:
            order[limbs] = OPPOSITE_JOINT[limbs]
    return replace(sample, joints=sample.joints[order], hidden=sample.hidden[order])


def _complete(sample: Sample, absent: np.ndarray) -> Sample:
    size = body_size(sample.joints)
    if np.isnan(size):
        return sample
    found, peak = np.split(_trunk_cues(sample), [2], axis=1)
    if sample.noisy_sides and sample.subset == "train":
        sample = _repair_sides(sample, found)
    joints = sample.joints.copy()
    for index in np.flatnonzero(absent):
        side, kind = JOINTS[index].partition("_")[0], kind_of(JOINTS[index])
        if kind not in _BASE:
            joints[index] = found[index] if peak[index, 0] > 0.2 else np.nan
            continue
        base = J[f"{side}_{_BASE[kind]}"]
        # The trunk may have the sides the other way round: follow its limb that ends nearest to the label.
        pairs = [(base, index), (OPPOSITE_JOINT[base], OPPOSITE_JOINT[index])]
        misses = np.linalg.norm(found[[pair[0] for pair in pairs]] - joints[base], axis=1) * (1, 1.5)
        their_base, theirs = pairs[int(misses[1] < misses[0])]
        if misses.min() < _AGREEMENT * size:
            joints[index] = found[theirs] + (joints[base] - found[their_base]) / 2
    return replace(sample, joints=joints, model_labelled=sample.model_labelled | (absent & np.isfinite(joints[:, 0])))


def complete_joints(samples: Sequence[Sample]) -> list[Sample]:
    """Add the joints that none of these samples has a label for.

    Training samples of a set with noisy sides also get exchanged arms or legs put right.
    """
    absent = np.isfinite([sample.joints[:, 0] for sample in samples]).sum(0) == 0
    if not absent.any():
        return list(samples)
    return [_complete(sample, absent) for sample in tqdm(samples, "joints", leave=False)]
