"""Data sets made from videos: DeepLabCut's labelled frames, and a model's saved results beside their clip."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from ..body import JOINTS, box_around
from ..errors import InputError
from ..io.cache import find, store
from ..io.fingerprint import fingerprint
from ..io.keypoints import read_keypoints
from ..io.photos import write_photo
from ..io.video import Clip, kind_of
from ..skeletons import Skeleton
from .sample import Sample, split_by_athlete

#: A result file's name: its clip's, then our ending or DeepLabCut's.
_RESULTS = re.compile(r"(.+?)(_coco\.json|_deeplabcut\.csv|DLC_.*\.(csv|h5))")
#: A model's point is a label from this confidence up.
MIN_CONFIDENCE = 0.5
#: Neighbouring frames teach little, and each takes room in the cache.
MAX_FRAMES_A_CLIP = 1000
_MIN_JOINTS = 6


def _joints(skeleton: Skeleton, values: np.ndarray) -> np.ndarray:
    """(rows, 20, 2) from any skeleton's (rows, points, 3); NaN for absent and doubtful points."""
    joints = np.full((len(values), len(JOINTS), 2), np.nan)
    for index, name in enumerate(skeleton.names):
        if name in JOINTS:
            joints[:, JOINTS.index(name)] = np.where(
                values[:, index, 2:] >= MIN_CONFIDENCE, values[:, index, :2], np.nan
            )
    return joints


def _usable(joints: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isfinite(joints[..., 0]).sum(1) >= _MIN_JOINTS)


def _split(samples: list[Sample]) -> list[Sample]:
    """By video. A single video validates on its last fifth, since neighbouring frames are nearly copies."""
    if len({sample.athlete for sample in samples}) > 1:
        return split_by_athlete(samples)
    frames = list(dict.fromkeys(sample.path for sample in samples))
    last = set(frames[len(frames) - len(frames) // 5 :])
    return [replace(s, athlete=f"{s.athlete}, last fifth", subset="val") if s.path in last else s for s in samples]


def collected_files(path: Path) -> list[Path]:
    """The ``CollectedData`` files of a DeepLabCut project, of its ``labeled-data``, or of one video's folder."""
    if not path.is_dir():
        return [path] if path.name.startswith("CollectedData") else []
    found = [file for place in ("", "*/", "labeled-data/*/") for file in path.glob(f"{place}CollectedData*")]
    # DeepLabCut saves each table in both forms.
    return sorted(
        {file.with_suffix(""): file for end in (".h5", ".csv") for file in found if file.suffix == end}.values()
    )


def read_collected(files: Sequence[Path]) -> list[Sample]:
    """Read DeepLabCut's labelled frames, which lie beside each file."""
    samples = []
    for file in files:
        saved, video = read_keypoints(file), file.absolute().parent.name
        joints = _joints(saved.skeleton, saved.values)
        for row in sorted(_usable(joints), key=lambda row: (len(saved.sources[row]), saved.sources[row])):
            path = file.parent / PureWindowsPath(saved.sources[row]).name
            name, source = f"{video}_{path.stem}_{saved.identities[row]}", f"{file}, {path.name}"
            samples.append(Sample(name, path, joints[row], box_around(joints[row]), video, source=source))
    return _split(samples)


def result_files(path: Path) -> list[Path]:
    """The file itself if it holds a model's results, or a folder's: one a clip, and COCO's form before the others."""
    files: dict[str, Path] = {}
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        if (match := _RESULTS.fullmatch(file.name)) and not _holds_labels(file):
            files[match[1]] = file if file.suffix == ".json" else files.get(match[1], file)
    return list(files.values())


def _holds_labels(file: Path) -> bool:
    """COCO's labels are a JSON object, and its results a list."""
    with file.open("rb") as stream:
        return file.suffix == ".json" and stream.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()[:1] == b"{"


def _clip_beside(file: Path) -> Clip:
    stem = _RESULTS.sub(r"\1", file.name)
    clips = [path for path in sorted(file.parent.iterdir()) if path.stem == stem and path.is_file()]
    clips = [path for path in clips if kind_of(path)[0] == "clip"]
    if not clips and (file.parent / stem).is_dir():
        clips = [file.parent / stem]
    if len(clips) != 1:
        found = " and ".join(path.name for path in clips) or "none"
        raise InputError(
            f"{file}: its clip, such as {stem}.mp4, must be the only one of that name beside it; found {found}"
        )
    return Clip(clips[0], rate=1)


def _frame_files(clip: Clip, frames: list[int]) -> dict[int, Path | None]:
    """These frames as photos in the cache; None for one that the clip lacks."""
    key = fingerprint(Clip, *clip.files)
    names = {frame: f"frames/{key}/{frame}.jpg" for frame in frames}
    if lacking := [frame for frame in frames if not find(names[frame])]:
        for frame, picture in clip.pictures(lacking):
            store(names[frame], partial(write_photo, picture=picture))
    return {frame: find(name) for frame, name in names.items()}


def read_results(files: Sequence[Path]) -> list[Sample]:
    """Read COCO results or DeepLabCut predictions, each beside its clip, as model-labelled samples."""
    samples = []
    for file in files:
        clip = _clip_beside(file)
        people = read_keypoints(file).of(clip.path)
        joints = _joints(people.skeleton, people.values)
        rows = _usable(joints)
        frames = np.unique(people.frames[rows])
        frames = frames[np.linspace(0, len(frames) - 1, min(len(frames), MAX_FRAMES_A_CLIP)).round().astype(int)]
        paths = _frame_files(clip, frames.tolist())
        for row in rows[np.isin(people.frames[rows], frames)]:
            frame, xy = int(people.frames[row]), joints[row]
            if (path := paths[frame]) is None:
                raise InputError(f"{file} has points in frame {frame}, but {clip.path.name} ends before it")
            others = row - np.searchsorted(people.frames, frame)
            name, source = f"{clip.path.stem}_{frame}" + f"_{others}" * bool(others), f"{file}, frame {frame}"
            made = np.ones(len(JOINTS), bool)
            samples.append(Sample(name, path, xy, box_around(xy), clip.path.stem, model_labelled=made, source=source))
    return _split(samples)
