"""Staged falls with exact labels: a labelled photo moved along a known path, with blur and spray."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..body import LIMB_JOINTS, tilt
from ..errors import InputError
from ..geometry.crop import Crop
from ..io.files import content_key
from ..io.user_files import PHASES
from ..skeletons import BODY
from .clips import LIMB_POINTS, LabelledClip, body_boxes
from .degrade import streak
from .sample import Sample

_SIZE, _RATE = (480, 360), 30
#: Degrees a frame while tumbling: a somersault in 0.8 s.
_SPIN = 15.0


def _spray(pixels: np.ndarray, around: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    snow = np.zeros(pixels.shape[:2], np.float32)
    for x, y in (rng.normal(around + rng.normal(0, 30, 2), 35, (90, 2))).astype(int).tolist():
        cv2.circle(snow, (x, y), int(rng.integers(1, 5)), (float(rng.uniform(0.3, 0.8)),), -1)
    cover = cv2.GaussianBlur(snow, (0, 0), 1.5)[..., None]
    return (pixels * (1 - cover) + 255 * cover).astype(np.uint8)


def stage_fall(sample: Sample, frames: tuple[int, int, int] = (10, 10, 24), seed: int = 0) -> LabelledClip:
    """A clip whose athlete travels upright, then wobbles, then tumbles, for so many frames each.

    Only the twelve limb joints are labelled in it. The body is rigid, unlike a real faller's.
    """
    rng = np.random.default_rng([seed, *sample.name.encode()])
    phase, direction = np.repeat(range(len(PHASES)), frames), rng.choice([-1, 1])
    progress = np.linspace(0, 1, len(phase))
    wobble = np.linspace(0, 1, frames[1] + 1)[1:]
    turns = [
        4 * np.sin(np.arange(frames[0]) / 2),
        -40 * wobble * np.sin(1.5 * np.pi * wobble),
        40 + _SPIN * np.arange(1, frames[2] + 1),
    ]
    rotations = direction * np.concatenate(turns)
    shifts = np.column_stack([-direction * 200 * (progress - 0.5), 25 * np.sin(2 * np.pi * progress)])
    width, centre = _SIZE[0] / 190 * sample.box[2:].max(), sample.box[:2] + sample.box[2:] / 2
    crops = []
    for rotation, shift in zip(rotations, shifts, strict=True):
        still = Crop(centre, width, rotation, size=_SIZE)
        crops.append(Crop(still.to_picture(still.to_crop(centre) - shift), width, rotation, size=_SIZE))

    def pictures() -> Iterator[np.ndarray]:
        photo, noise = sample.picture(), np.random.default_rng(seed)
        for crop, stage in zip(crops, phase, strict=True):
            pixels = crop.cut(photo, border=cv2.BORDER_REPLICATE)
            pixels = streak(pixels, 1 + 2 * stage, noise.uniform(0, 180))
            yield _spray(pixels, crop.to_crop(centre), noise) if stage == 2 else pixels

    joints = np.array([crop.to_crop(sample.joints) for crop in crops])
    key = content_key(sample.path, sample.box, sample.name, frames, seed)
    times, phases = np.arange(len(phase)) / _RATE, np.array(PHASES)[phase]
    return LabelledClip(
        sample.name, LIMB_POINTS, joints[:, LIMB_JOINTS], times, phases, pictures, key, body_boxes(joints, BODY)
    )


def upright_samples(samples: Sequence[Sample]) -> list[Sample]:
    """The samples that can start a staged fall: all limb joints labelled, torso within 20 degrees of upright."""
    return [s for s in samples if np.isfinite(s.joints[LIMB_JOINTS]).all() and abs(tilt(s.joints)) < 20]


def stage_falls(samples: Sequence[Sample], count: int, frames: tuple[int, int, int], seed: int) -> list[LabelledClip]:
    """`stage_fall` on at most ``count`` of the upright samples, drawn by the seed."""
    if not (upright := upright_samples(samples)):
        raise InputError("there is no upright photo with all twelve limb joints to stage a fall from")
    return [stage_fall(upright[i], frames, seed) for i in np.random.default_rng(seed).permutation(len(upright))[:count]]
