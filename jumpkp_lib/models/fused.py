"""The shipped model: BlazePose with our head, and a tuned DINOv2, which err in different places."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from ..body import BENDS, JOINTS, LIMB_JOINTS, OPPOSITE_JOINT, SEGMENTS
from ..errors import InputError
from ..geometry.completion import EXTREMITIES, PARENT, borrowed
from ..geometry.crop import Crop, aligned_crop, box_crop, crop_around
from ..geometry.surface import Surface
from ..io.files import PathLike, file_hash
from ..sides import LIMBS, joint_order
from .default import PRESENT, WEIGHTS, DefaultModel
from .evidence import CUES, PROPOSALS, Evidence, gather
from .heatmaps import MARGIN, SIZE, Heatmaps
from .interface import Pose
from .runtime import Network, from_torch, full_precision
from .upright import ranked, search_upright

TUNED = WEIGHTS.with_name("dino.safetensors")
KINDS = ("default", "dino")
#: The confidence that every limb joint needs to spare a further pass: DINOv2's in a clip, BlazePose's on a photo.
CLEAR = 0.8
#: In a clip: the score over which one pass of DINOv2 is enough.
LIKELY = 0.7
#: Body sizes between the networks' places for a joint, and the share of its confidence that is left there. The fusion
#: learns from few such joints, and on validation photos it is too sure of them by this much.
_DISPUTED = (0.08, 0.25), (1, 0.85)
#: The mean chance of the limb joints' being in the crop, from which DINOv2 sees a person.
_THERE = 0.3
#: The head learnt from model-labelled masks, whose limbs are wider than those that people draw.
_LIMBS, _NARROWER = np.union1d(SEGMENTS, BENDS), 0.93


def _graph(path: Path, part: str) -> object:
    from .tuned import HeatmapNetwork, load_tuned

    tuned = load_tuned(path)
    if part == "dino":
        return from_torch(HeatmapNetwork(tuned.dino), np.zeros((1, SIZE, SIZE, 3), np.uint8))
    shapes = ((PROPOSALS, 2), (PROPOSALS, CUES), (2,))
    return from_torch(tuned.fusion, *(np.ones((1, len(JOINTS), *shape), np.float32) for shape in shapes))


def decided(evidence: Evidence, averaged: np.ndarray, right: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Joints (20, 3) from the fusion's answers: the likeliest place of each, under the likelier sides."""
    best = np.arange(len(JOINTS)), right.argmax(1)
    joints = np.column_stack([averaged[best] * evidence.size, right[best]])
    disputed = np.linalg.norm(evidence.blaze[:, :2] - evidence.dino[:, :2], axis=1) / evidence.size
    joints[:, 2] *= np.interp(disputed, *_DISPUTED)
    # Nobody labelled the hands and feet. They are BlazePose's where it sees the same limb, and else DINOv2's.
    joints[EXTREMITIES] = evidence.dino[EXTREMITIES] ** (1, 1, 0.5)
    joints = borrowed(joints, evidence.blaze, EXTREMITIES)
    joints[EXTREMITIES, 2] = np.minimum(joints[EXTREMITIES, 2], joints[PARENT[EXTREMITIES], 2])
    apart = np.linalg.norm(joints[:, :2] - joints[OPPOSITE_JOINT, :2], axis=1) / evidence.size
    for limb, chance in zip(LIMBS, kept, strict=True):
        joints[limb, 2] *= 1 - min(chance, 1 - chance) * np.clip(apart[limb] / 0.2 - 0.5, 0, 1)
    return joints[joint_order(kept < 0.5)]


class FusedModel(DefaultModel):
    """A `Model`. BlazePose follows an athlete, and DINOv2 is asked about every photo and each doubtful frame."""

    def __init__(self, tuned: PathLike = TUNED) -> None:
        super().__init__()
        self.tuned, self._tuned_hash = Path(tuned), file_hash(tuned)
        self.name = "default" if self.tuned == TUNED else self.tuned.name

    @property
    def key(self) -> str:
        """See `Model`."""
        return f"{self._tuned_hash} {super().key}"

    def _part(self, name: str) -> Network:
        if file_hash(self.tuned) != self._tuned_hash:
            raise InputError(f"{self.tuned} has changed since it was loaded; load it again")
        return Network(partial(_graph, self.tuned, name), large=name == "dino")

    @cached_property
    def _dino(self) -> Network:
        return self._part("dino")

    @cached_property
    def _fusion(self) -> Network:
        return self._part("fusion")

    def heatmaps(self, picture: np.ndarray, crop: Crop) -> Heatmaps:
        """One pass of DINOv2 over a square crop."""
        crop = replace(crop, size=(SIZE, SIZE))
        return Heatmaps.of(crop, *self._dino(crop.cut(picture)[None]))

    def _twice(self, picture: np.ndarray, crop: Crop) -> list[Heatmaps]:
        """A pass over a crop, and a mirrored one over the upright crop that it proposes."""
        first = self.heatmaps(picture, crop)
        return [first, self.heatmaps(picture, replace(first.upright, mirrored=True))]

    def _as_dino_sees(self, picture: np.ndarray, heatmaps: Heatmaps, outlines: bool) -> Pose:
        return self.look(picture, replace(aligned_crop(heatmaps.joints[:, :2]), mirrored=True), outlines)

    def passes(self, picture: np.ndarray, box: np.ndarray, outlines: bool = False) -> tuple[list[Pose], list[Heatmaps]]:
        """Each network's passes over the person in a box, the best first. No quarter turn is favoured."""
        start = search_upright(picture, box)[0].upright
        heatmaps = self._twice(picture, box_crop(box, start.rotation))
        poses = [self.look(picture, start, outlines), self._as_dino_sees(picture, heatmaps[1], outlines)]
        return ranked(poses, box), sorted(heatmaps, key=lambda one: -one.score)

    def fused(self, poses: Sequence[Pose], heatmaps: Sequence[Heatmaps]) -> np.ndarray:
        """Joints (20, 3) from both networks' passes, the best first."""
        evidence = gather(poses, heatmaps)
        inputs = (evidence.places / evidence.size, evidence.cues, evidence.sides)
        answers = self._fusion(*(np.ascontiguousarray(values[None], np.float32) for values in inputs))
        return decided(evidence, *(answer[0].astype(float) for answer in answers))

    def outline(self, pose: Pose, joints: np.ndarray) -> np.ndarray:
        """The head's cross-sections, with the limbs `_NARROWER`."""
        sections = super().outline(pose, joints)
        limbs = sections[_LIMBS, ..., :2]
        sections[_LIMBS, ..., :2] = limbs[:, :, 1:2] + _NARROWER * (limbs - limbs[:, :, 1:2])
        return sections

    def recover(self, picture: np.ndarray, crop: Crop, outlines: bool = False) -> Pose | None:
        """See `Model`. DINOv2 leads."""
        heatmaps = self._twice(picture, replace(crop, width=0.8 * crop.width, mirrored=False))
        ordered = sorted(heatmaps, key=lambda one: -one.score)
        if ordered[0].presence[LIMB_JOINTS].mean() < _THERE:
            return None
        pose = self._as_dino_sees(picture, heatmaps[1], outlines)
        joints = self.fused([pose], ordered)
        return Pose(joints, pose.crop, aligned_crop(joints[:, :2]), pose.features, pose.face_on(joints), final=True)

    def body(self, picture: np.ndarray, poses: Sequence[Pose], outlines: bool = True) -> Surface:
        """See `Model`."""
        best = poses[0]
        if best.final:
            return self.around(picture, best.joints, poses, outlines)
        poses = [pose for pose in poses if not pose.final]
        if best.joints[LIMB_JOINTS, 2].min() > CLEAR:
            return super().body(picture, poses, outlines)
        crop = crop_around(best.joints[:, :2], (SIZE, SIZE), best.upright.rotation, MARGIN)
        heatmaps = [self.heatmaps(picture, crop)] if best.score > LIKELY else self._twice(picture, crop)
        heatmaps.sort(key=lambda one: -one.score)
        return self.around(picture, self.fused(poses, heatmaps), poses, outlines)

    @full_precision()
    def encode(self, picture: np.ndarray, box: np.ndarray, outlines: bool = True) -> Surface:
        """The person in the box, or `Surface.nobody`. It is computed in 32 bits, so that processors agree."""
        poses, heatmaps = self.passes(picture, box, outlines)
        if min(one.presence[LIMB_JOINTS].mean() for one in heatmaps) < _THERE and poses[0].score < PRESENT:
            return Surface.nobody(outlines, len(self.skeleton))
        joints = self.fused(poses, heatmaps)
        if joints[LIMB_JOINTS, 2].min() < CLEAR:
            crop = aligned_crop(joints[:, :2])
            closer = self.look(picture, replace(crop, width=0.9 * crop.width, rotation=crop.rotation + 8), outlines)
            joints = self.fused(poses := ranked([*poses, closer], box), heatmaps)
        return self.around(picture, joints, poses, outlines)

    find = encode


@cache
def default_model() -> FusedModel:
    """The model that ships with the package. It holds no state, so threads can share it."""
    return FusedModel()


def stored_model(path: PathLike, kind: str) -> DefaultModel:
    """A file of one of `KINDS`: a head, which then works alone, or a tuned DINOv2 beside the shipped head."""
    return FusedModel(path) if kind == "dino" else DefaultModel(path)
