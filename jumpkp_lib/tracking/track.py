"""An athlete's track through a clip: made in resumable pieces, stored, and queried like a picture."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from .. import __version__
from ..body import box_around
from ..errors import InputError
from ..geometry.surface import Points, Surface
from ..io.files import PathLike, atomic, cache_folder, content_key
from ..io.video import MAX_FRAMES, Clip
from ..models.default import DefaultModel, default_model
from ..models.interface import Model, surface_of
from ..queries import Queries
from .path import repair_sides
from .tracker import State, Tracker

FORMAT = 1
_PIECE = 300


@dataclass(frozen=True, eq=False)
class Track:
    """``body`` has one entry a frame, NaN in the gaps. ``times`` are seconds; ``passes`` counts runs of the trunk."""

    times: np.ndarray
    body: Surface
    passes: int

    def __len__(self) -> int:
        return len(self.times)

    def points(self, queries: Queries) -> Points:
        """Each query's track: ``xy`` is (frames, queries, 2)."""
        return self.body.points(queries)

    def boxes(self) -> np.ndarray:
        """The athlete's box in each frame; NaN in the gaps."""
        return np.array([box_around(joints[:, :2]) for joints in self.body.joints])

    def save(self, path: PathLike, **extras: np.ndarray) -> Path:
        """Store the track as an ``.npz`` file of plain arrays."""
        arrays = {"format": FORMAT, "times": self.times, "passes": self.passes, **vars(self.body), **extras}
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **{name: value for name, value in arrays.items() if value is not None})
        return Path(path)

    @classmethod
    def load(cls, path: PathLike) -> Track:
        """Open a stored track."""
        try:
            with np.load(path) as file:
                if (version := file["format"]) <= FORMAT:
                    return cls(file["times"], Surface(file["joints"], file.get("sections")), int(file["passes"]))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path} is missing, cut short or not a track") from None
        raise InputError(f"{path} has format {version}, which needs a newer jumpkp")


def _follow(tracker: Tracker, frames: Iterable[tuple[float, np.ndarray]], model: Model | None) -> Track:
    """Step through frames. Another model than the tracker's own answers in the boxes that the tracker finds."""
    times, bodies, passes = [], [], tracker.model.passes
    for time, picture in frames:
        body = tracker.step(time, picture)
        if model and model is not tracker.model and body.found:
            body = surface_of(model.encode(picture, box_around(body.joints[:, :2])))
        times.append(time)
        bodies.append(body)
    joints = np.array([body.joints for body in bodies], np.float32)
    sections = np.array([body.sections for body in bodies], np.float32) if tracker.outlines else None
    return Track(np.array(times), Surface(joints, sections), tracker.model.passes - passes)


def _tracker(choice: ArrayLike | None, model: Model | None, outlines: bool) -> Tracker:
    return Tracker(model if isinstance(model, DefaultModel) else default_model(), choice, outlines)


def track_frames(
    frames: Iterable[tuple[float, np.ndarray]],
    choice: ArrayLike | None = None,
    model: Model | None = None,
    outlines: bool = True,
) -> Track:
    """Follow an athlete through (time, RGB picture) pairs from any source. See `track_clip`."""
    track = _follow(_tracker(choice, model, outlines), frames, model)
    repair_sides(track.body, track.times)
    return track


def _joined(pieces: list[Path]) -> Track:
    """Pieces are copied in one at a time, so that memory holds the track only once."""
    last = Track.load(pieces[-1])
    count, passes = _PIECE * (len(pieces) - 1) + len(last), 0
    arrays = (last.times, last.body.joints, last.body.sections)
    whole = [np.empty((count, *array.shape[1:]), array.dtype) for array in arrays if array is not None]
    for index, piece in enumerate(map(Track.load, pieces)):
        for target, values in zip(whole, (piece.times, piece.body.joints, piece.body.sections), strict=False):
            target[index * _PIECE : (index + 1) * _PIECE] = values
        passes += piece.passes
    return Track(whole[0], Surface(*whole[1:]), passes)


def track_clip(
    path: PathLike, choice: ArrayLike | None = None, model: Model | None = None, outlines: bool = True
) -> Track:
    """Follow one athlete: the most prominent, or the one at a point (x, y) or in a box (x, y, w, h) of the first frame.

    Without ``outlines`` only the joints are found, which is faster. The work is cached every 300 frames by the clip's
    content, so the same call continues an interrupted run.
    """
    clip, tracker = Clip(path), _tracker(choice, model, outlines)
    clip.refuse_if_too_long()
    chosen = None if choice is None else np.asarray(choice, float)
    key = content_key(__version__, clip.path, chosen, (model or tracker.model).key, tracker.model.key, outlines)
    frames = iter(tqdm(clip, clip.path.name, clip.expected_frames or None, leave=False, unit="frame", disable=None))
    pieces: list[Path] = []
    for first in frames:
        if first.index >= MAX_FRAMES:
            raise InputError(f"{path}: more than the limit of {MAX_FRAMES:,} frames; cut it into parts")
        piece, some = cache_folder() / "tracks" / f"{key}-{len(pieces)}.npz", chain([first], islice(frames, _PIECE - 1))
        if piece.exists():
            with np.load(piece) as file:
                tracker.state = State(**{name: file[name][()] for name in asdict(tracker.state)})
            for _ in some:
                pass
        else:
            _follow(tracker, ((frame.time, frame.picture) for frame in some), model).save(
                piece, **asdict(tracker.state)
            )
        pieces.append(piece)
    track = _joined(pieces)
    repair_sides(track.body, track.times)
    return track
