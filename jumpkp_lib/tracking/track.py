"""An athlete's track through a clip: made in resumable pieces, stored, and queried like a picture."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from ..errors import InputError
from ..io.cache import find, store
from ..io.files import PathLike
from ..io.fingerprint import fingerprint
from ..io.video import MAX_FRAMES, Clip
from ..models.default import default_model
from ..models.interface import Model
from ..track import Track
from .path import repair_sides
from .tracker import State, Tracker

_PIECE = 300


def _follow(tracker: Tracker, frames: Iterable[tuple[float, np.ndarray]]) -> Track:
    passes = tracker.passes
    times, bodies = zip(*((time, tracker.step(time, picture)) for time, picture in frames), strict=True)
    values = np.array([body.values for body in bodies], np.float32)
    sections = np.array([body.sections for body in bodies], np.float32) if tracker.outlines else None
    return Track(np.array(times), tracker.model.skeleton, values, sections, history={"passes": tracker.passes - passes})


def _tracker(choice: ArrayLike | None, model: Model | None, outlines: bool) -> Tracker:
    return Tracker(model or default_model(), choice, outlines)


def track_frames(
    frames: Iterable[tuple[float, np.ndarray]],
    choice: ArrayLike | None = None,
    model: Model | None = None,
    outlines: bool = True,
) -> Track:
    """Follow an athlete through (time, RGB picture) pairs from any source. See `track_clip`."""
    track = _follow(_tracker(choice, model, outlines), frames)
    repair_sides(track.body, track.times)
    return track


def _joined(pieces: list[Path]) -> Track:
    """Pieces are copied in one at a time, so that memory holds the track only once."""
    last = Track.load(pieces[-1])
    count, passes = _PIECE * (len(pieces) - 1) + len(last), 0
    arrays = (last.times, last.values, last.sections)
    whole = [np.empty((count, *array.shape[1:]), array.dtype) for array in arrays if array is not None]
    for index, piece in enumerate(map(Track.load, pieces)):
        for target, values in zip(whole, (piece.times, piece.values, piece.sections), strict=False):
            target[index * _PIECE : (index + 1) * _PIECE] = values
        passes += piece.passes
    return Track(whole[0], last.skeleton, whole[1], whole[2] if len(whole) > 2 else None, history={"passes": passes})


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
    key = fingerprint(_follow, tracker, clip.path, chosen)
    frames = iter(tqdm(clip, clip.path.name, clip.expected_frames or None, leave=False, unit="frame", disable=None))
    pieces: list[Path] = []
    for first in frames:
        if first.index >= MAX_FRAMES:
            raise InputError(f"{path}: more than the limit of {MAX_FRAMES:,} frames; cut it into parts")
        name, some = f"tracks/{key}-{len(pieces)}", chain([first], islice(frames, _PIECE - 1))
        if (piece := find(f"{name}.npz")) and (state := find(f"{name}-state.npz")):
            with np.load(state) as file:
                tracker.state = State(**{name: file[name][()] for name in asdict(tracker.state)})
            for _ in some:
                pass
        else:
            piece = store(f"{name}.npz", _follow(tracker, ((frame.time, frame.picture) for frame in some)).save)
            store(f"{name}-state.npz", lambda path: np.savez(path, **asdict(tracker.state)))
        pieces.append(piece)
    track = _joined(pieces)
    repair_sides(track.body, track.times)
    return track
