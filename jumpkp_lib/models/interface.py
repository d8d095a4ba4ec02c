"""What a pose source must offer, and what every model offers in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..body import LIMB_JOINTS
from ..geometry.crop import Crop
from ..geometry.surface import Athlete, Surface
from ..skeletons import Skeleton


class PoseSource(Protocol):
    """Any top-down pose network. ``size`` is the (width, height) of the crops that it takes."""

    skeleton: Skeleton
    size: tuple[int, int]

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """From RGB bytes (N, height, width, 3) to (N, points, 3): x and y in the crop's pixels, and confidence."""


@dataclass(frozen=True, eq=False)
class Pose:
    """One pass of a network over ``crop``.

    joints: (20, 3) x and y in the picture, and confidence; none is missing.
    upright: the crop that would stand this pose upright, with the hips in its middle.
    features: the network's maps, where they were kept for the outlines.
    extras: (points, 3) further points in the picture.
    final: whether the joints are already the model's best answer, as those of `Model.recover` are.
    """

    joints: np.ndarray
    crop: Crop
    upright: Crop
    features: tuple[np.ndarray, ...] = ()
    extras: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    final: bool = False

    @property
    def score(self) -> float:
        """The mean confidence of the twelve limb joints."""
        return float(self.joints[LIMB_JOINTS, 2].mean())

    def face_on(self, joints: np.ndarray) -> np.ndarray:
        """The ``extras``, taken as face points and moved with the head to where other joints (20, 3) have it."""
        return self.extras + np.append(joints[0, :2] - self.joints[0, :2], 0)


class Model(Protocol):
    """What `load_model` returns. Pictures are RGB bytes, and boxes are x, y, width, height in pixels.

    ``skeleton`` starts with our 20 joints. ``head`` is the part code by which the model addresses the head.
    """

    name: str
    skeleton: Skeleton
    head: int

    @property
    def key(self) -> str:
        """Its weights, settings and precision, for `fingerprint`."""

    def estimate(self, picture: np.ndarray, crops: Sequence[Crop]) -> np.ndarray:
        """(crops, points, 3) in the picture: the network's own answer for each crop as it stands."""

    def look(self, picture: np.ndarray, crop: Crop, outlines: bool = False, enhance: bool = False) -> Pose:
        """One pass, to find or follow the athlete. ``enhance`` raises the contrast of a small or dark crop."""

    def recover(self, picture: np.ndarray, crop: Crop, outlines: bool = False) -> Pose | None:
        """A slower look, at any rotation, for a person whom `look` cannot make out. None if the model has none."""

    def body(self, picture: np.ndarray, poses: Sequence[Pose], outlines: bool = True) -> Surface:
        """The final answer from some passes of `look`, the best first."""

    def find(self, picture: np.ndarray, box: np.ndarray, outlines: bool = True) -> Athlete:
        """The person in a box, stood upright. Without ``outlines``, perhaps the joints alone."""

    def encode(self, picture: np.ndarray, box: np.ndarray) -> Athlete:
        """The person in a box, as the model is scored. That is `find`, except for the paper's own protocol."""
