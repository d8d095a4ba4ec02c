"""Candidates for the rotation routine: from any model, or from the files that another tool wrote."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from ..geometry.crop import Crop, box_crop
from ..io.cache import cached_array
from ..io.files import PathLike, content_key
from ..io.json_files import json_file
from ..io.outputs import Outputs, Request, numbered
from ..io.video import Clip, write_video
from ..models.interface import Model
from ..skeletons import COCO, Skeleton
from ..track import Track
from .candidates import ROTATIONS, Candidates, without_placeholders


class Detector(Protocol):
    """A source of candidates."""

    skeleton: Skeleton

    def detect(self, frame: int, picture: np.ndarray, rotations: Sequence[int], box: np.ndarray) -> np.ndarray:
        """(rotations, points, 3): the athlete's points in each turned picture, turned back. NaN if not found."""


class ModelDetector:
    """Any model of `load_model`, on the athlete's box at every rotation. Without a box it finds nothing."""

    def __init__(self, model: Model) -> None:
        self.model, self.skeleton = model, model.skeleton

    def detect(self, frame: int, picture: np.ndarray, rotations: Sequence[int], box: np.ndarray) -> np.ndarray:
        """See `Detector`. Cutting the turned box equals turning the frame and then cutting, and is faster."""
        if np.isnan(box).any():
            return np.full((len(rotations), len(self.skeleton), 3), np.nan)
        return without_placeholders(self.model.estimate(picture, [box_crop(box, turn) for turn in rotations]))


def _the_athlete(people: np.ndarray, scores: np.ndarray, turn: Crop, box: np.ndarray) -> np.ndarray:
    """Of several people (N, points, 3) on a turned frame: the nearest to the box or, without one, the best scored."""
    people = np.concatenate([turn.to_picture(people[..., :2]), people[..., 2:]], -1)
    seen = np.isfinite(people[..., 0]).any(1)
    if not seen.any():
        return np.full(people.shape[1:], np.nan)
    if np.isnan(box).any():
        return people[seen][scores[seen].argmax()]
    away = np.nanmean(np.linalg.norm(people[seen, :, :2] - box[:2] - box[2:] / 2, axis=-1), axis=1)
    return people[seen][away.argmin()] if away.min() < box[2:].max() else np.full(people.shape[1:], np.nan)


class ResultFiles:
    """AlphaPose or COCO result files, one for each clip of `write_rotated_clips`, by rotation."""

    def __init__(self, files: Mapping[int, PathLike], skeleton: Skeleton = COCO) -> None:
        self.skeleton, self.key = skeleton, content_key(sorted(files), *(Path(files[r]) for r in sorted(files)))
        self._people: dict[tuple[float, int], list[tuple[np.ndarray, float]]] = {}
        for rotation, path in files.items():
            with json_file(path, f"a list of results with {len(skeleton)} keypoints each") as results:
                for result in results:
                    frame = int(re.findall(r"\d+", Path(str(result["image_id"])).stem)[-1])
                    points = without_placeholders(np.array(result["keypoints"], float).reshape(len(skeleton), 3))
                    self._people.setdefault((rotation, frame), []).append((points, float(result["score"])))

    def detect(self, frame: int, picture: np.ndarray, rotations: Sequence[int], box: np.ndarray) -> np.ndarray:
        """See `Detector`."""
        answers = []
        for rotation in rotations:
            found, turn = self._people.get((rotation, frame), []), Crop.whole(picture.shape, rotation)
            people = np.array([points for points, _ in found]).reshape(-1, len(self.skeleton), 3)
            answers.append(_the_athlete(people, np.array([score for _, score in found]), turn, box))
        return np.array(answers)


def detect_rotations(
    detector: Detector,
    pictures: Iterable[np.ndarray],
    boxes: np.ndarray,
    rotations: Sequence[int] = ROTATIONS,
    first_frame: int = 0,
) -> np.ndarray:
    """The values of `Candidates` for RGB pictures and the athlete's boxes (frames, 4), which are NaN if not known."""
    frames = enumerate(zip(pictures, boxes, strict=False), first_frame)
    return np.array([detector.detect(frame, picture, rotations, box) for frame, (picture, box) in frames])


def find_candidates(
    detector: Detector,
    pictures: Callable[[], Iterable[np.ndarray]],
    times: np.ndarray,
    boxes: np.ndarray,
    rotations: Sequence[int] = ROTATIONS,
    first_frame: int = 0,
) -> Candidates:
    """`detect_rotations` as `Candidates`, cached. ``pictures`` is called only if they are not in the cache."""
    values = cached_array("candidates", lambda: detect_rotations(detector, pictures(), boxes, rotations, first_frame))
    return Candidates(detector.skeleton, np.array(rotations), times, values, first_frame)


def candidates_along(
    track: Track, clip: Clip | PathLike, model: Model, rotations: Sequence[int] = ROTATIONS
) -> Candidates:
    """A model's candidates in the frames and boxes of a track of this clip, with that track's camera."""
    video, frames = Clip.of(clip), track.frames.tolist()

    def pictures() -> Iterable[np.ndarray]:
        return (picture for _, picture in video.pictures(frames))

    found = find_candidates(ModelDetector(model), pictures, track.times, track.boxes(), rotations, frames[0])
    return replace(found, history=track.history | {"model": model.name}, camera=track.camera)


def _write_turned(clip: Clip, rotation: int, path: Path) -> None:
    frames = ((frame.time, Crop.whole(frame.picture.shape, rotation).cut(frame.picture)) for frame in clip)
    write_video(path, frames, clip.rate)


def write_rotated_clips(
    path: Clip | PathLike, folder: PathLike, rotations: Sequence[int] = ROTATIONS
) -> dict[int, Path]:
    """Write the clip at every rotation, with its corners kept, to run another detector on. Returns the files.

    They are named like ``clip_090.mp4``, or ``clip_2_090.mp4`` where the rule for outputs keeps a file of that name.
    """
    clip, written = Clip.of(path), {}
    key = content_key(*clip.files, clip.rate)
    with Outputs(folder) as outputs:
        for rotation in rotations:
            stems = numbered(clip.path.stem, ending := f"_{rotation:03d}")
            request = Request(clip.path.stem + ending, key, stems, lambda stem: [f"{stem}.mp4"])
            written[rotation] = outputs.write(request, partial(_write_turned, clip, rotation))
    return written
