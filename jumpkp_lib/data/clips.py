"""Labelled clips for the rotation study: Ski 2DPose and JHMDB."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..body import box_around
from ..errors import InputError
from ..io.files import PathLike, content_key
from ..io.json_files import json_file
from ..io.photos import photo_size, read_photo
from ..io.user_files import read_phases
from ..io.video import Clip
from ..skeletons import JHMDB, SKI, Skeleton

SKI_LABELS = "ski2dpose_labels.json"


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """``labels`` is (frames, points, 2); ``phases`` may be empty text; ``key`` hashes the pictures."""

    name: str
    skeleton: Skeleton
    labels: np.ndarray
    times: np.ndarray
    phases: np.ndarray
    pictures: Callable[[], Iterator[np.ndarray]]
    key: str
    #: Where the athlete is in each frame, (frames, 4); None if the labels do not say.
    boxes: np.ndarray | None


def body_boxes(labels: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Each frame's box around the body, without poles and skis."""
    body = [i for i, name in enumerate(skeleton.names) if "ski" not in name and "pole" not in name]
    return np.array([box_around(points[body]) for points in labels])


def _ski_picture(root: Path, *parts: str) -> Path:
    paths = [root.joinpath(f"Images_{kind}", *parts[:-1], f"{parts[-1]}.{kind}") for kind in ("png", "jpg", "webp")]
    return next(filter(Path.exists, paths), paths[0])


def read_ski(folder: PathLike, phases: PathLike | None = None, rate: float = 30.0) -> list[LabelledClip]:
    """One clip, named ``video/split``, for each split of a folder in the Ski 2DPose layout.

    ``phases`` is a table ``clip,frame,phase`` whose frames are the labels' ``frame_idx``; by default ``phases.csv``
    in the folder, if it is there.
    """
    root, clips = Path(folder), []
    phases = phases or next(root.glob("phases.csv"), None)
    phase_of = read_phases(phases) if phases else {}
    with json_file(root / SKI_LABELS, "a Ski 2DPose label file") as videos:
        for video, split, images in (
            (v, s, images) for v, splits in videos.items() for s, images in splits.items() if images
        ):
            name, ids = f"{video}/{split}", sorted(images, key=lambda image: images[image]["frame_idx"])
            frames = np.array([images[image]["frame_idx"] for image in ids])
            paths = [_ski_picture(root, video, split, image) for image in ids]
            shares = np.array([images[image]["annotation"] for image in ids], float).reshape(len(ids), len(SKI), 3)
            if np.nanmedian(shares[..., :2]) > 2:
                raise InputError(
                    f"{root / SKI_LABELS}, {name}: x and y must be fractions of width and height, not pixels"
                )
            # Hidden points keep their coordinates; 0, 0, 0 is how labelling tools write a point that was left out.
            shares[(shares == 0).all(-1)] = np.nan
            labels = shares[..., :2] * np.array([photo_size(path) for path in paths])[:, None] - 0.5
            named = np.array([phase_of.pop((name, frame), "") for frame in frames.tolist()])
            pictures = partial(map, read_photo, paths)
            clips.append(
                LabelledClip(
                    name, SKI, labels, frames / rate, named, pictures, content_key(*paths), body_boxes(labels, SKI)
                )
            )
    if not clips:
        raise InputError(f"{root / SKI_LABELS}: there is no labelled frame in it")
    for name, frame in phase_of:
        raise InputError(
            f"{phases}: clip {name!r} has no labelled frame {frame}; clips are named like {clips[0].name!r}"
        )
    return clips


def _pictures(clip: Clip, count: int) -> Iterator[np.ndarray]:
    return (picture for _, picture in clip.pictures(range(count)))


def read_jhmdb(folder: PathLike) -> list[LabelledClip]:
    """The clips of ``pos_world.json``. Its labels have no known scale or origin: only their directions count."""
    clips = []
    with json_file(Path(folder) / "pos_world.json", "a JHMDB label file") as content:
        for name, frames in sorted(content.items()):
            clip, labels = Clip(Path(folder) / name), np.array(frames, float).reshape(len(frames), len(JHMDB), 2)
            times, pictures = np.arange(len(labels)) / float(clip.rate), partial(_pictures, clip, len(labels))
            clips.append(
                LabelledClip(
                    name, JHMDB, labels, times, np.full(len(labels), ""), pictures, content_key(clip.path), None
                )
            )
    return clips
