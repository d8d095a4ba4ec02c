"""Following the athlete from a known frame to one end of a shot, and back over every doubtful stretch on the way."""

import numpy as np

from ..models.interface import Model
from .follower import Follower
from .frames import Frames
from .observations import Observer
from .search import Search
from .settings import TrackerSettings

#: The rows that a follower learns from before it starts.
LEAD_IN = 60
#: The most passes that a sweep may owe, and save for doubtful frames.
_BALANCE = (-16.0, 150.0)


def is_sure(rows: np.ndarray | np.void, settings: TrackerSettings) -> np.ndarray:
    """Which rows hold the athlete beyond doubt."""
    return (rows["match"] > settings.doubtful) & ~rows["unusual"]


def same_place(rows: np.ndarray | np.void, others: np.ndarray | np.void, widths: float = 1) -> np.ndarray:
    """Which rows have their hips within about so many hip widths of the others'."""
    apart = np.linalg.norm(rows["crop"][..., :2] - others["crop"][..., :2], axis=-1)
    return (apart < 0.1 * widths * np.exp(rows["crop"][..., 2])) & (rows["match"] > 0) & (others["match"] > 0)


def _follower(observer: Observer, settings: TrackerSettings, known: np.ndarray, direction: int) -> Follower:
    known = known[known["match"] > 0]
    return Follower(observer, settings, known[is_sure(known, settings).argmax() :], direction)


def _retrace(frames: Frames, rows: np.ndarray, follower: Follower) -> bool:
    """Follow back from the first row to where the two directions meet, and keep the better pose of each frame.

    If this person turns out to have been elsewhere while the athlete was in plain view, nothing is changed, and the
    answer is False.
    """
    observer, settings, better = follower.observer, follower.settings, {}
    for index, row in enumerate(rows[1:], 1):
        sure, found = is_sure(row, settings), observer.empty_rows(rows[index : index + 1])[0]
        if seen := follower.follow(frames, row, thorough=False):
            observer.write(found, seen, follower.appearance.is_unusual(seen.colours))
            follower.learn(found)
        if sure and found["score"] > settings.doubtful and not same_place(row, found, 2.5):
            if follower.appearance.distance(found["colours"]) > 0.6 * follower.appearance.distance(row["colours"]):
                return False
        elif sure or follower.clock(row) - follower.path.time > settings.patience:
            break
        if sure or found["match"] * (1 - found["unusual"] / 2) > row["match"] * (1 - row["unusual"] / 2):
            found["passes"], found["searches"] = row["passes"], row["searches"]
            better[index] = found
    for index, found in better.items():
        rows[index] = found
    return True


def sweep(
    frames: Frames,
    known: np.ndarray,
    todo: np.ndarray,
    last: bool,
    spare: int,
    model: Model,
    outlines: bool,
    settings: TrackerSettings,
) -> np.ndarray:
    """The ``known`` rows, of which one at least has an observation, and then a row for each of ``todo``.

    Both are in the order of travel, forwards or backwards. With ``last``, the shot ends there. ``spare`` passes
    are there for doubtful frames from the start.
    """
    observer = Observer(model, outlines)
    rows = np.concatenate([known, observer.empty_rows(todo)])
    follower = _follower(observer, settings, known, 1 if todo["time"][0] > known["time"][-1] else -1)
    search, balance, doubted = Search(follower), float(spare), 0
    for index in range(len(known), len(rows)):
        row, picture = rows[index], frames.picture(rows["frame"][index])
        time, on_path = follower.clock(row), follower.clock(rows[index - 1]) - follower.path.time <= settings.patience
        seen = follower.follow(frames, row, thorough=balance > -2) if on_path else None
        earned = settings.passes_a_frame * abs(row["frame"] - rows["frame"][index - 1])
        balance = float(np.clip(balance + earned - observer.passes, *_BALANCE))
        found = search.if_due(time, picture, seen, last and index == len(rows) - 1)
        if found:
            observer.write(row, found, restart=True)
            if _retrace(frames, rows[index::-1], follower.reversed(row)):
                follower.restart(row)
            else:
                follower.appearance.learn_other(found.colours, found.match)
                rows[index], found = observer.empty_rows(rows[index : index + 1])[0], None
        if seen and not found:
            observer.write(row, seen, follower.appearance.is_unusual(seen.colours))
            follower.learn(row)
            if is_sure(row, settings) and doubted > 1:
                _retrace(frames, rows[index::-1], follower.reversed(row))
        doubted = 0 if found or is_sure(row, settings) else doubted + 1
        observer.charge(row)
    return rows
