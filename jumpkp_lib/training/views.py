"""Augmented views of labelled photos, run through the frozen trunk once and kept on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor
from tqdm.auto import tqdm

from ..body import JOINTS, box_around
from ..data.degrade import compress, jitter_colours, streak
from ..data.sample import Sample
from ..geometry.crop import Crop, aligned_crop, box_crop
from ..io.cache import cached_file
from ..io.photos import read_photo
from ..models.runtime import precision
from ..models.trunk import LANDMARK, MAPS, SIZE, run_trunk
from .loop import Batch, collate

#: Share of views that are cut around a box at any rotation, so that confidence learns what a bad crop is.
_UNALIGNED = 0.15
_PHOTOS_A_FILE = 50
_VIEW = np.dtype(
    [
        ("photo", "i4"),
        ("crop", "f8", 5),
        ("unaligned", "?"),
        ("landmarks", "f4", (len(JOINTS), LANDMARK)),
        *((f"map{i}", "u1", (channels, side, side)) for i, (channels, side) in enumerate(MAPS)),
        *((f"range{i}", "f4", (2, channels, 1, 1)) for i, (channels, _) in enumerate(MAPS)),
    ]
)


def augment(
    picture: np.ndarray, joints: np.ndarray | None, rng: np.random.Generator, footage: bool
) -> tuple[np.ndarray, Crop, bool]:
    """A crop as the tracker or a box might give it, a little degraded. Without joints, any part of the picture.

    Labelled photos are cut close, so their crops have black borders, from which confidence would learn to tell that
    somebody is there. ``footage`` fills the borders in, and compresses the crop as video does.
    """
    unaligned = joints is None or rng.random() < _UNALIGNED
    if joints is None:
        size = np.array(picture.shape[1::-1])
        base = Crop(
            size * rng.uniform(0.15, 0.85, 2), size.min() * rng.uniform(0.2, 1.2), rng.uniform(0, 360) * rng.integers(2)
        )
    else:
        base = box_crop(box_around(joints), rng.uniform(0, 360)) if unaligned else aligned_crop(joints)
    shift, zoom, turn = rng.normal(0, 0.025, 2) * base.width, rng.lognormal(-0.03, 0.1), rng.normal(0, 10)
    crop = Crop(base.centre + shift, base.width * zoom, base.rotation + turn, bool(rng.integers(2)))
    border = int(rng.choice([cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE])) if footage else cv2.BORDER_CONSTANT
    pixels = jitter_colours(crop.cut(picture, border=border), rng)
    chance = rng.random(3)
    if chance[0] < 0.15:
        side = int(rng.integers(56, 128))
        pixels = cv2.resize(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), (SIZE, SIZE))
    if chance[1] < 0.15:
        pixels = streak(pixels, rng.uniform(3, 12), rng.uniform(0, 180))
    if footage and rng.random() < 0.7:
        pixels = compress(pixels, int(rng.integers(72, 224)), int(rng.integers(15, 70)))
    if chance[2] < 0.08:
        pixels[int(rng.integers(130, 200)) :] = 0
    return pixels, crop, unaligned


def _write(photos: Sequence[tuple[Path, np.ndarray | None, int]], seed: list[int], footage: bool, file: Path) -> None:
    views, rng = np.zeros(sum(count for *_, count in photos), _VIEW), np.random.default_rng(seed)
    rows = iter(views)
    for index, (path, joints, count) in enumerate(photos):
        picture = read_photo(path)
        for _, view in zip(range(count), rows, strict=False):
            pixels, crop, view["unaligned"] = augment(picture, joints, rng, footage)
            found = run_trunk(pixels, crop, outlines=True)
            view["photo"], view["landmarks"] = index, found.landmarks
            view["crop"] = (*crop.centre, crop.width, crop.rotation, crop.mirrored)
            for i, (values,) in enumerate(found.maps):
                low = values.min((1, 2), keepdims=True)
                step = (values.max((1, 2), keepdims=True) - low) / 255 + 1e-9
                view[f"map{i}"], view[f"range{i}"] = (values - low) / step + 0.5, (low, step)
    np.save(file, views)


@dataclass(frozen=True)
class View:
    """One stored pass of the trunk. ``sample`` is None for a picture with nobody in it."""

    sample: Sample | None
    crop: Crop
    unaligned: bool
    file: np.ndarray
    row: int
    file_key: str

    @property
    def key(self) -> tuple[object, ...]:
        """What `fingerprint` takes instead of the whole file."""
        return self.sample, self.file_key, self.row

    def arrays(self, maps: int = len(MAPS)) -> dict[str, np.ndarray]:
        """The landmarks, and the first maps as bytes with the ranges that `restore` needs."""
        names = ["landmarks", *(f"{kind}{i}" for kind in ("map", "range") for i in range(maps))]
        return {name: self.file[name][self.row] for name in names}


def restore(batch: Batch, index: int, rows: Tensor | slice = slice(None)) -> Tensor:
    """One of the trunk's maps, from its stored bytes."""
    low, step = batch[f"range{index}"][rows].unbind(1)
    return batch[f"map{index}"][rows].float().mul_(step).add_(low)


def stack(views: Sequence[View], maps: int = len(MAPS)) -> Batch:
    """A batch of about 64 views, spread over all of them, from which features can be standardised."""
    return collate([view.arrays(maps) for view in views[:: max(1, len(views) // 64)]])


def make_views(samples: Sequence[Sample], backgrounds: Sequence[Path], count: int, footage: bool = False) -> list[View]:
    """``count`` views of each sample (a third as many of noisy ones) and two of each person-free picture.

    A view takes 370 kB in the cache. They are written 50 photos at a time, so a stopped run continues.
    """
    photos: list[tuple[Path, np.ndarray | None, int]] = [
        *((s.path, s.joints, max(1, count // 3) if s.noisy_sides else count) for s in samples),
        *((path, None, 2) for path in backgrounds),
    ]
    owners = [*samples, *[None] * len(backgrounds)]
    views = []
    for first in tqdm(range(0, len(photos), _PHOTOS_A_FILE), "views", leave=False):
        some, seeds = photos[first : first + _PHOTOS_A_FILE], [int(footage), first]
        path = cached_file("views", ".npy", partial(_write, some, seeds, footage), precision())
        file = np.asarray(np.load(path, mmap_mode="r"))
        for row, (photo, (x, y, width, rotation, mirrored), unaligned) in enumerate(
            file[["photo", "crop", "unaligned"]].tolist()
        ):
            views.append(
                View(
                    owners[first + photo],
                    Crop(np.array([x, y]), width, rotation, bool(mirrored)),
                    unaligned,
                    file,
                    row,
                    path.stem,
                )
            )
    return views
