"""What every reader gives: one row for each person in each picture, and the rows that belong to an input."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...body import JOINTS
from ...errors import InputError
from ...skeletons import Skeleton
from ..files import PathLike
from ..photos import PHOTO_SUFFIXES
from ..user_files import source_key
from ..video import VIDEO_SUFFIXES, Clip, kind_of
from .names import our_names
from .people import UNKNOWN, People

#: The most points in a file, counted over all its people and frames.
MAX_POINTS = 50_000_000
_NUMBERED = re.compile(r"(.*?)(\d{1,15})\D*")


def _stem(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if f".{suffix}" in PHOTO_SUFFIXES + VIDEO_SUFFIXES else name


def _likeness(source: str, parts: tuple[str, ...], any_folder: bool) -> int:
    """0 unless a source names the file with these path parts; then more for its ending and each folder that agrees."""
    key = source_key(source)
    if not key or key[-1] not in (parts[-1], _stem(parts[-1])):
        return 0
    folders = [a == b for a, b in zip(key[-2::-1], parts[-2::-1], strict=False)]
    agreeing = [*folders, False].index(False)
    return 1 + (key[-1] == parts[-1]) + 2 * agreeing if any_folder or agreeing == len(key) - 1 else 0


@dataclass(frozen=True, eq=False)
class SavedKeypoints:
    """A file's content. ``values`` is (rows, points, 3): x and y in pixels, and confidence; NaN where missing.

    The other arrays are (rows,). A source is the name of a photo or clip, or empty. Its frame is `UNKNOWN` where the
    file only names pictures, which may be photos or a clip's numbered frames.
    """

    path: Path
    skeleton: Skeleton
    values: np.ndarray
    sources: np.ndarray
    frames: np.ndarray
    identities: np.ndarray
    #: Whether the sources were written for jumpkp, so that a name or folder which differs means another file.
    exact_names: bool = False

    @classmethod
    def from_rows(
        cls,
        path: Path,
        names: Sequence[str],
        values: np.ndarray,
        sources: ArrayLike = "",
        frames: ArrayLike = UNKNOWN,
        identities: ArrayLike = UNKNOWN,
        exact_names: bool = False,
    ) -> "SavedKeypoints":
        """From a tool's own names and values. No confidence counts as 1; confidence 0, or 0, 0, means missing."""
        try:
            skeleton = Skeleton(our_names(names))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        xy, confidence = values[..., :2], np.nan_to_num(values[..., 2:], nan=1).clip(0, 1)
        known = np.isfinite(xy).all(-1) & xy.any(-1) & (confidence[..., 0] > 0)
        if not known.any():
            raise InputError(f"{path}: there is no point in this file")
        if not set(skeleton.names) & set(JOINTS[2:]):
            raise InputError(
                f"{path}: none of its points ({', '.join(names[:6])}) is a limb's joint with a side; "
                "name them like left_knee, LKnee or knee_l"
            )
        if np.abs(xy[known]).max() < 4:
            raise InputError(f"{path}: no x or y reaches 4, so these are not pixels; save the points in pixels")
        values = np.where(known[..., None], np.concatenate([xy, confidence], -1), np.nan)
        columns = (np.broadcast_to(column, len(values)) for column in (sources, frames, identities))
        return cls(path, skeleton, values, next(columns).astype(str), next(columns), next(columns), exact_names)

    def of(self, source: PathLike) -> People:
        """The people in one photo or clip. An `InputError` says why the file does not cover it."""
        return self.of_each([source])[0]

    def of_each(self, inputs: Sequence[PathLike]) -> list[People]:
        """The people in each input. Of several inputs, one that the file does not name has nobody, and a note."""
        groups = pd.Series(self.sources).groupby(self.sources).indices
        by_stem: dict[str, list[str]] = {}
        for name in groups:
            stem = _stem((source_key(name) or ("",))[-1])
            by_stem.setdefault(str(int(stem)) if stem.isdecimal() else stem, []).append(name)
        paths = [Path(path).absolute() for path in inputs]
        names = [self._name_of(path, by_stem) for path in paths]
        for name, users in pd.Series(paths).groupby(pd.Series(names, dtype=object)):
            if len(set(users)) > 1:
                first, second = sorted(set(users))[:2]
                raise InputError(f"{self.path}: {name!r} fits both {first} and {second}; run them one at a time")
        if len(paths) == 1 and (names[0] is None or not self._is_whole(paths[0], groups[names[0]])):
            return [self._unnamed(paths[0], list(groups))]
        if not any(names):
            raise InputError(
                f"{self.path} names none of the {len(paths)} inputs; if it holds one clip, give only that clip"
            )
        return [
            self._people(rows := groups[name], self.frames[rows].clip(0))
            if name is not None and self._is_whole(path, groups[name])
            else self._people(np.zeros(0, int), np.zeros(0, int), f"{self.path} has no points for {path.name}")
            for path, name in zip(paths, names, strict=True)
        ]

    def _name_of(self, path: Path, by_stem: dict[str, list[str]]) -> str | None:
        """The source that names an input. COCO's image ids name a photo by the number that ends its name."""
        parts = source_key(path)
        stem, number = _stem(parts[-1]), _NUMBERED.fullmatch(_stem(parts[-1]))
        scores = {
            name: _likeness(name, parts, not self.exact_names)
            for name in by_stem.get(str(int(stem)) if stem.isdecimal() else stem, [])
        }
        best = [name for name, score in scores.items() if score == max(scores.values()) > 0]
        if len(best) > 1:
            raise InputError(f"{self.path}: both {best[0]!r} and {best[1]!r} could be {path.name}")
        if not best and number and _is_photo(path) and not self.exact_names:
            best = [name for name in by_stem.get(str(int(number[2])), []) if name.isdecimal()]
        return best[0] if best else None

    def _is_whole(self, path: Path, rows: np.ndarray) -> bool:
        """Whether rows are of the input's kind: a single picture for a photo, frames for a clip."""
        return bool((self.frames[rows] <= 0).all() if _is_photo(path) else (self.frames[rows] >= 0).all())

    def _unnamed(self, path: Path, names: list[str]) -> People:
        """The whole file as the only input's points, if it can hold nothing else."""
        rows, photo = np.arange(len(self.values)), _is_photo(path)
        if len(names) == 1 and self._is_whole(path, rows):
            # Clips get renamed and converted, and a file of one clip can mean no other input.
            if not names[0] or not (self.exact_names or names[0].lower().endswith(PHOTO_SUFFIXES)):
                note = f"{self.path} was made for {names[0]!r}, and is used for {path.name}" if names[0] else ""
                return self._people(rows, self.frames.clip(0), note)
        elif len(names) == 1 and photo:
            raise InputError(f"{self.path} has points up to frame {self.frames.max()}, but {path.name} is a photo")
        if not photo and (self.frames <= (0 if path.is_dir() else UNKNOWN)).all():
            frames = pd.Series(self.sources).map(_frames_of(names, path))
            if frames.notna().all():
                return self._people(rows, frames.to_numpy(int))
        listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        raise InputError(f"{self.path} has no points for {path.name}; it names {listed}")

    def _people(self, rows: np.ndarray, frames: np.ndarray, note: str = "") -> People:
        found = np.flatnonzero(np.isfinite(self.values[rows, :, 0]).any(1))
        order = found[np.argsort(frames[found], kind="stable")]
        notes = (note,) if note else ()
        return People(self.skeleton, self.values[rows[order]], frames[order], self.identities[rows[order]], notes)


def _is_photo(path: Path) -> bool:
    return kind_of(path)[0] == "photo" if path.is_file() else path.suffix.lower() in PHOTO_SUFFIXES


def _frames_of(pictures: list[str], clip: Path) -> dict[str, int]:
    """Each picture's frame: its place in a folder of frames, or the number in names that differ in nothing else."""
    stems = {name: _stem((source_key(name) or ("",))[-1]) for name in pictures}
    if clip.is_dir():
        places = {_stem(source_key(file)[-1]): place for place, file in enumerate(Clip(clip, rate=1).files)}
        if set(stems.values()) <= set(places):
            return {name: places[stem] for name, stem in stems.items()}
        if not all(name.isdecimal() for name in pictures):
            return {}
    numbers = {name: match for name, stem in stems.items() if (match := _NUMBERED.fullmatch(stem))}
    alike = len({(source_key(name)[:-1], match[1]) for name, match in numbers.items()}) == 1
    return {name: int(match[2]) for name, match in numbers.items()} if alike else {}
