"""A head on BlazePose heavy: stand the athlete upright, run the trunk, correct its joints, and fit outlines to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ..body import ENCLOSING, HEAD, JOINTS, LIMB_JOINTS, OPPOSITE_JOINT, axes, body_size
from ..errors import InputError
from ..geometry.completion import EXTREMITIES, PARENT, borrowed, guessed
from ..geometry.crop import Crop, aligned_crop
from ..geometry.surface import SECTIONS, Surface, station_frames, typical_sections
from ..io.files import PathLike, file_hash
from ..skeletons import FACE, Skeleton
from .interface import Pose
from .people import person_in
from .runtime import Network, from_torch, full_precision, precision
from .stored import fill, read_model
from .trunk import LANDMARK, MAPS, enhanced, run_trunk
from .upright import fuse, ranked, stand_upright

WEIGHTS = Path(__file__).parents[1] / "weights" / "default.safetensors"
#: Scores that mean "nobody here" and "somebody here". Between them, the person detector decides.
ABSENT, PRESENT = 0.25, 0.6
#: The confidence that one of our joints needs to fill in for another source's.
_LEAST_TO_LEND = 0.3


def _head_graph(path: Path, half: str, *shapes: tuple[int, ...]) -> object:
    from .head import Head

    header, weights = read_model(path)
    module = getattr(fill(Head(**header["config"]), weights, path), half)
    return from_torch(module, *(np.ones((1, *shape), np.float32) for shape in shapes))


class DefaultModel:
    """A `Model`: our head on the frozen trunk. The face points are the trunk's own."""

    head, skeleton = HEAD, Skeleton((*JOINTS, *FACE.names))

    def __init__(self, path: PathLike = WEIGHTS) -> None:
        self.path, self.name = Path(path), Path(path).name
        self.header, self._weights = read_model(path)
        if self.header["kind"] != "default":
            raise InputError(f"{path} is a {self.header['kind']} model, not a head for the default model")
        self._hash = file_hash(path)

    @property
    def key(self) -> str:
        """See `Model`."""
        return f"{self._hash} {precision()}"

    def _compile(self, half: str, *shapes: tuple[int, ...]) -> Network:
        if file_hash(self.path) != self._hash:
            raise InputError(f"{self.path} has changed since it was loaded; load it again")
        return Network(partial(_head_graph, self.path, half, *shapes))

    @cached_property
    def _joint_head(self) -> Network:
        return self._compile("joints", (len(JOINTS), LANDMARK), *((c, s, s) for c, s in MAPS[:2]))

    @cached_property
    def _outline_head(self) -> Network:
        return self._compile("outlines", (*SECTIONS, 2), (len(JOINTS), 3), *((c, s, s) for c, s in MAPS[::2]))

    def look(self, picture: np.ndarray, crop: Crop, outlines: bool = False, enhance: bool = False) -> Pose:
        """See `Model`. With ``outlines`` the pose keeps the features that `outline` needs."""
        pixels = crop.cut(picture)
        found = run_trunk(enhanced(pixels, crop) if enhance else pixels, crop, outlines)
        values = np.vstack([self._joint_head(found.landmarks[None], *found.maps[:2])[0][0], found.face]).astype(float)
        values[:, :2] = crop.to_picture(values[:, :2])
        joints, face = np.split(values[self.skeleton.opposite] if crop.mirrored else values, [len(JOINTS)])
        return Pose(joints, crop, found.upright, found.maps[::2] if outlines else (), face)

    def estimate(self, picture: np.ndarray, crops: Sequence[Crop]) -> np.ndarray:
        """See `Model`."""
        return np.array([np.vstack([pose.joints, pose.extras]) for pose in map(partial(self.look, picture), crops)])

    def median_widths(self, joints: np.ndarray) -> np.ndarray:
        """The baseline's cross-sections (18, 9, 3, 2): the training set's median widths on joints (20, 3)."""
        size = np.nan_to_num(body_size(joints[:, :2]), nan=1.0)
        return typical_sections(*station_frames(joints[:, :2]), size * self._weights["outlines.half_widths"])

    def outline(self, pose: Pose, joints: np.ndarray) -> np.ndarray:
        """Cross-sections (18, 9, 3, 3) around joints (20, 3), from the features of one pass."""
        crop = pose.crop
        seen = joints[OPPOSITE_JOINT] if crop.mirrored else joints.copy()
        seen[:, :2] = crop.to_crop(seen[:, :2])
        inputs = (values[None].astype(np.float32) for values in (self.median_widths(seen), seen))
        sections = self._outline_head(*inputs, *pose.features)[0][0].astype(float)
        sections[..., :2] = crop.to_picture(sections[..., :2])
        body = Surface(seen, sections)
        return (body.unmirrored() if crop.mirrored else body).sections  # type: ignore[return-value]

    def recover(self, picture: np.ndarray, crop: Crop, outlines: bool = False) -> Pose | None:
        """See `Model`."""
        return None

    def body(self, picture: np.ndarray, poses: Sequence[Pose], outlines: bool = True) -> Surface:
        """See `Model`."""
        return self.around(picture, fuse(poses), poses, outlines)

    def around(self, picture: np.ndarray, joints: np.ndarray, poses: Sequence[Pose], outlines: bool) -> Surface:
        """The body on joints (20, 3). Its outlines are the mean over the passes that kept their features."""
        found = [self.outline(pose, joints) for pose in poses if outlines and pose.features]
        face = poses[0].face_on(joints) * (1, 1, joints[0, 2])
        return Surface(joints, np.mean(found, axis=0) if found else None, face).inside(picture.shape)

    def complete(self, picture: np.ndarray, joints: np.ndarray, outlines: bool = True, recover: bool = True) -> Surface:
        """A body around another source's joints (20, 3), which stay as they are.

        A missing joint is taken from this model where it sees the same limb. Otherwise a hand or foot is guessed, at
        confidence 0, and any other joint stays missing, as do the outlines of the parts that end in it.
        With ``recover``, a doubtful pass is followed by the slower look.
        """
        if np.isnan(body_size(joints[:, :2])):
            return Surface(joints, Surface.nobody(outlines).sections)
        pose = self.look(picture, aligned_crop(guessed(joints)[:, :2]), outlines)
        if recover and pose.score < PRESENT and (recovered := self.recover(picture, pose.crop, outlines)):
            pose = max(pose, recovered, key=lambda one: one.score)
        lent = np.where(pose.joints[:, 2:] > _LEAST_TO_LEND, pose.joints, (np.nan, np.nan, 0))
        joints = borrowed(joints, lent, np.isnan(joints[:, 0]))
        start = guessed(joints).clip(None, (np.inf, np.inf, 1))
        joints = np.where(
            (np.isnan(joints[:, 0]) & EXTREMITIES & np.isfinite(joints[PARENT, 0]))[:, None], start, joints
        )
        if not outlines:
            return Surface(joints)
        sections = self.outline(pose, start)
        # The head moves a part towards the limb that it sees. The source has the last word on where the axis lies.
        sections[..., :2] += (station_frames(start[:, :2])[0] - sections[:, :, 1, :2]).mean(1)[:, None, None]
        sections[(ENCLOSING @ joints[:, 2]).min(1) == 0, ..., 2] = 0
        sections[np.isnan(axes(joints[:, :2])).any((1, 2))] = np.nan, np.nan, 0
        return Surface(joints, sections)

    def _both_ways(self, picture: np.ndarray, crop: Crop, zoom: float = 1, turn: float = 0) -> list[Pose]:
        crops = (Crop(crop.centre, crop.width * zoom, crop.rotation + sign * turn, sign < 0) for sign in (1, -1))
        return [self.look(picture, one, outlines=True) for one in crops]

    @full_precision()
    def encode(self, picture: np.ndarray, box: np.ndarray, outlines: bool = True) -> Surface:
        """The person in the box, or `Surface.nobody`. Six upright passes and the three best of the search vote.

        Rounding can tip a close vote, so a photo is always computed in 32 bits.
        """
        best = stand_upright(self, picture, box)[:3]
        upright = self._both_ways(picture, best[0].upright)
        realigned = self._both_ways(picture, aligned_crop(fuse(ranked(upright + best, box))[:, :2]), 0.97)
        closer = self._both_ways(picture, best[0].upright, 0.88, 10)
        voters = ranked(upright + realigned + closer + best, box)
        score = fuse(voters)[LIMB_JOINTS, 2].mean()
        if score < ABSENT or (score < PRESENT and not person_in(picture, box)):
            return Surface.nobody(outlines, len(self.skeleton))
        return self.body(picture, voters, outlines)

    find = encode
