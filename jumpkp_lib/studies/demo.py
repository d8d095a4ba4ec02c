"""The notebooks' data: a user's data set or, without one, model-labelled frames of the sample clip."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..body import JOINTS, box_around
from ..data.datasets import check, read_dataset
from ..data.sample import Sample, subset
from ..errors import InputError
from ..io.assets import sample_clip
from ..io.cache import cached_array, find, store
from ..io.files import PathLike
from ..io.fingerprint import fingerprint
from ..io.photos import read_photo, write_photo
from ..io.video import Clip
from ..models.default import default_model
from ..tracking.track import track_frames

DEMONSTRATION = (
    "These are frames of the sample clip. Their joints are model-labelled by the shipped model, "
    "so every score here is a demonstration, not a measurement. Pass `--data` for real labels."
)
#: Each person's subset, a point on them in the first of their frames, and their frames.
_PEOPLE = {"jumper": ("train", (650, 250), range(0, 156, 12)), "bystander": ("val", (1380, 720), range(60, 180, 20))}


def _joints(path: Path, point: tuple[int, int], frames: range) -> np.ndarray:
    clip = Clip(path)
    followed = ((i / float(clip.rate), picture) for i, picture in clip.pictures(range(frames.start, frames.stop, 2)))
    return track_frames(followed, point, outlines=False).body.joints[:: frames.step // 2, :, :2].astype(float)


def demo_samples() -> list[Sample]:
    """The jumper's upright frames to train on, and the bystander's to validate on."""
    clip, samples = Clip(sample_clip()), []
    for athlete, (name, point, frames) in _PEOPLE.items():
        joints = cached_array("demo", partial(_joints, clip.path, point, frames), default_model())
        names = {frame: f"demo/{fingerprint(clip.path, frame)}.jpg" for frame in frames}
        for frame, picture in clip.pictures(frame for frame in frames if not find(names[frame])):
            store(names[frame], partial(write_photo, picture=picture))
        paths = {frame: Path(find(names[frame]) or "") for frame in frames}
        samples += [
            Sample(
                f"{athlete}_{frame}", path, xy, box_around(xy), athlete, name, model_labelled=np.ones(len(JOINTS), bool)
            )
            for (frame, path), xy in zip(paths.items(), joints, strict=True)
            if np.isfinite(xy).all()
        ]
    return samples


def load_samples(data: PathLike | None, name: str, limit: int | None = None) -> list[Sample]:
    """One subset of a data set or of the demo, checked; with a limit, that many spread through it."""
    samples = subset(read_dataset(data) if data else demo_samples(), name, limit)
    if not samples:
        raise InputError(f"{data} has no photo in its {name!r} subset")
    if problems := check(samples):
        raise InputError("\n".join(problems))
    return samples


def describe(samples: Sequence[Sample], data: PathLike | None) -> str:
    """A sentence on where the labels come from."""
    if not data:
        return DEMONSTRATION
    derived = np.any([sample.model_labelled for sample in samples], axis=0).sum()
    supplied = any((mask := s.mask) and not (mask.generated or mask.model_labelled) for s in samples)
    masks = "came with the data set" if supplied else "are model-labelled"
    return f"Photos used: {len(samples)}. {derived} of the 20 joints are model-labelled; part masks {masks}."


def with_masks(samples: Sequence[Sample]) -> list[Sample]:
    """The samples that have a mask; there must be one."""
    if not (masked := [sample for sample in samples if sample.mask]):
        raise InputError("none of these photos has a usable mask; look at them in 01_masks")
    return masked


def probe_photos(photo: PathLike | None, data: PathLike | None) -> dict[str, np.ndarray]:
    """Pictures by name: the user's own, three of a data set, or three frames of the sample clip."""
    if photo or data:
        paths = [Path(photo)] if photo else [sample.path for sample in load_samples(data, "val", 3)]
        return {path.name: read_photo(path) for path in paths}
    return {f"sample clip, frame {index}": picture for index, picture in Clip(sample_clip()).pictures((20, 100, 220))}
