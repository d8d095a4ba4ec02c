"""The default model at less effort: the small networks do the work, and the large one looks at a doubtful photo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..body import HEAD
from ..geometry.crop import Crop, box_crop
from ..geometry.surface import Surface
from ..skeletons import FACE
from .default import DefaultModel
from .interface import Pose
from .small import SKELETON, glance, spot
from .upright import QUARTERS, box_score, fuse, ranked

#: The `box_score` from which the detector's first proposal is kept, and the score under which nobody is there.
_ENOUGH, _ABSENT = 0.6, 0.15
#: The score from which the large network seldom changes which joints are right.
_CLEAR = 0.65


class FastModel:
    """A `Model`. In a clip or a clear photo every joint is BlazePose full's own, and ``large`` adds the outlines."""

    head, skeleton = HEAD, SKELETON

    def __init__(self, large: DefaultModel) -> None:
        self.large, self.name = large, f"{large.name} (fast)"

    @property
    def key(self) -> str:
        """See `Model`."""
        return f"fast {self.large.key}"

    def look(self, picture: np.ndarray, crop: Crop, outlines: bool = False, enhance: bool = False) -> Pose:
        """See `Model`."""
        return glance(picture, crop, enhance=enhance)

    def estimate(self, picture: np.ndarray, crops: Sequence[Crop]) -> np.ndarray:
        """See `Model`."""
        return np.array([np.vstack([pose.joints, pose.extras]) for pose in (glance(picture, crop) for crop in crops)])

    def recover(self, picture: np.ndarray, crop: Crop, outlines: bool = False) -> Pose | None:
        """See `Model`."""
        return None

    def body(self, picture: np.ndarray, poses: Sequence[Pose], outlines: bool = True) -> Surface:
        """See `Model`. The joints are the same with and without outlines."""
        joints = fuse(poses)
        face = poses[0].face_on(joints) * (1, 1, joints[0, 2])
        sections = self.large.complete(picture, joints, recover=False).sections if outlines else None
        return Surface(joints, sections, face).inside(picture.shape)

    def encode(self, picture: np.ndarray, box: np.ndarray, outlines: bool = True) -> Surface:
        """The person in the box, or `Surface.nobody`."""
        poses = [glance(picture, spot(picture, box_crop(box))[0])]
        if box_score(poses[0], box) < _ENOUGH:
            rough = ranked([glance(picture, box_crop(box, turn), "lite") for turn in QUARTERS], box)
            poses = ranked([*poses, glance(picture, rough[0].upright)], box)
        return self.refined(picture, poses[0], outlines)

    find = encode

    def refined(self, picture: np.ndarray, rough: Pose, outlines: bool = True) -> Surface:
        """The person whom a small network has found. If it is in doubt, the large one looks once instead."""
        if rough.score > _CLEAR:
            return self.body(picture, [rough], outlines)
        pose = self.large.look(picture, replace(rough.upright, mirrored=True), outlines)
        if max(pose.score, rough.score) < _ABSENT:
            return Surface.nobody(outlines, len(self.skeleton))
        sections = self.large.outline(pose, pose.joints) if outlines else None
        return Surface(pose.joints, sections, pose.extras[: len(FACE)]).inside(picture.shape)
