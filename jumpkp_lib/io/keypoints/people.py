"""The people that a file gives for one photo or clip, and the athlete among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...body import as_complex, box_around
from ...errors import InputError
from ...skeletons import Skeleton

#: A frame or an identity that the file does not give.
UNKNOWN = -1
#: A person is looked for during this many frames after they were last seen.
_MEMORY = 30
#: How far from their expected place, in their own lengths: in the next frame, and at most after a gap.
_REACH, _FARTHEST = 0.6, 1.2
#: Movement is measured over this many frames, so that jitter counts for little.
_STRIDE = 5
#: A user's choice may be this many frames from one in which the tool found that person.
_SLACK = 10


def _lengths(xy: np.ndarray) -> np.ndarray:
    """The diagonal of each person's span in pixels, from complex points (..., points)."""
    spans = (np.fmax.reduce(axis, -1) - np.fmin.reduce(axis, -1) for axis in (xy.real, xy.imag))
    return np.maximum(np.hypot(*spans), 1)


def _mean(values: np.ndarray, empty: float = 0.0) -> np.ndarray:
    """The mean of the last axis without its NaNs."""
    count = np.isfinite(values).sum(-1)
    return np.where(count > 0, np.nansum(values, -1) / count.clip(1), empty)


@dataclass(frozen=True, eq=False)
class People:
    """One row for each person in each frame, in order of frames; a photo is frame 0.

    ``values`` is (rows, points, 3): x and y in pixels and a confidence up to 1, all NaN for a missing point.
    ``frames`` and the tool's own ``identities`` are (rows,). ``notes`` are sentences for the user.
    """

    skeleton: Skeleton
    values: np.ndarray
    frames: np.ndarray
    identities: np.ndarray
    notes: tuple[str, ...] = ()

    def at(self, frame: int = 0) -> np.ndarray:
        """Everybody in a frame, (people, points, 3)."""
        return self.values[self.frames == frame]

    def athlete(
        self, frames: ArrayLike = (0,), choice: ArrayLike | None = None, frame: int | None = None
    ) -> np.ndarray:
        """One person's points in the given frame numbers, (frames, points, 3); NaN where they are absent.

        ``choice`` is a point (x, y) on them or a box (x, y, width, height) in ``frame``, by default the first of
        ``frames``. Without it, the athlete is whoever is present and moves most; in a photo, the largest person.
        """
        wanted = np.asarray(frames, int)
        result = np.full((len(wanted), len(self.skeleton), 3), np.nan)
        if (inside := np.isin(self.frames, wanted)).any():
            if choice is None:
                groups = pd.Series(np.flatnonzero(inside)).groupby(self.persons[inside])
                person = groups.apply(lambda rows: self._activity(rows.to_numpy())).idxmax()
            else:
                person = self.persons[self._chosen(np.asarray(choice, float), wanted[0] if frame is None else frame)]
            rows = np.flatnonzero(self.persons == person)
            places = pd.Index(self.frames[rows]).get_indexer(wanted)
            result[places >= 0] = self.values[rows[places[places >= 0]]]
        return result

    @cached_property
    def persons(self) -> np.ndarray:
        """Who each row is, (rows,): by the tool's identities where it has them, otherwise by nearness."""
        given = self.identities != UNKNOWN
        if pd.DataFrame({"frame": self.frames, "id": self.identities})[given].duplicated().any():
            given[:] = False  # without its tracker, AlphaPose numbers everybody 0
        if not given.any() and len(np.unique(self.frames)) == len(self.frames):
            return np.zeros(len(self.frames), int)
        persons = np.full(len(self.frames), UNKNOWN)
        persons[given] = pd.factorize(self.identities[given])[0]
        return persons if given.all() else _linked(as_complex(self.values), self.frames, persons)

    def _activity(self, rows: np.ndarray) -> float:
        """How much one person moves, in pixels, weighted by how long and how surely they are seen.

        Travel counts less than the limbs' movement, since a panning camera sweeps bystanders through the picture.
        """
        xy, stride = as_complex(self.values[rows]), min(_STRIDE, len(rows) - 1)
        steps = xy[stride:] - xy[: len(xy) - stride]
        travel = _mean(steps)
        movement = _mean(np.abs(steps - travel[:, None])) + 0.25 * np.abs(travel)
        confidence = np.nan_to_num(self.values[rows, :, 2]).mean()
        return float(len(rows) * confidence * (movement.mean() + 0.005 * _lengths(xy).mean()))

    def _chosen(self, choice: np.ndarray, frame: int) -> int:
        """The row of the person at a point or in a box, in the frame itself or else the nearest that has one."""
        rows = np.flatnonzero(np.abs(self.frames - frame) <= _SLACK)
        boxes = np.array([box_around(points[:, :2], 0.15) for points in self.values[rows]]).reshape(-1, 4)
        low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
        if len(choice) == 2:
            fits = ((low <= choice) & (choice <= high)).all(1)
            xy = as_complex(self.values[rows])
            middles = xy[:, np.array(self.skeleton.edges, int).reshape(-1, 2)].mean(-1)
            spots = np.column_stack([xy, middles, _mean(xy)])
            cost = np.fmin.reduce(np.abs(spots - complex(*choice)), 1)
        else:
            shared = (np.minimum(high, choice[:2] + choice[2:]) - np.maximum(low, choice[:2])).clip(0).prod(1)
            areas = boxes[:, 2:].prod(1)
            fits = shared > 0.4 * np.minimum(areas, choice[2:].prod())
            cost = -shared / (areas + choice[2:].prod() - shared)
        if not fits.any():
            place = f"{'at' if len(choice) == 2 else 'in the box'} ({', '.join(f'{value:g}' for value in choice)})"
            raise InputError(f"the keypoints have nobody {place} in frame {frame}")
        return int(rows[fits][np.lexsort((cost[fits], np.abs(self.frames[rows[fits]] - frame)))[0]])


def _linked(xy: np.ndarray, frames: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """Give each `UNKNOWN` row the person whose pose, carried on at their speed, is nearest; or a new number."""
    lengths, velocities, count = _lengths(xy), np.zeros(len(xy), complex), persons.max() + 1
    ages, latest = np.ones(len(xy)), dict[int, int]()
    for rows in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames)) + 1):
        frame, new = frames[rows[0]], rows[persons[rows] == UNKNOWN]
        latest = {person: row for person, row in latest.items() if frame - frames[row] <= _MEMORY}
        old = np.array([row for person, row in latest.items() if person not in persons[rows]], int)
        gaps = frame - frames[old]
        expected = xy[old] + (velocities[old] * gaps)[:, None]
        distances = np.abs(xy[new, None] - expected)
        cost = _mean(distances, np.inf) / np.maximum(lengths[new, None], lengths[old])
        near = cost < np.minimum(_REACH + 0.05 * (gaps - 1), _FARTHEST)
        # Tools split off part of a body as a second person. Such a fragment has few points and a short past.
        cost += 0.3 * np.isnan(distances).mean(-1) + 0.3 / ages[old] + 0.01 * gaps
        # The best pair goes first. The least total cost would give up one good pair for two poor ones.
        while near.any():
            i, j = np.unravel_index(np.where(near, cost, np.inf).argmin(), near.shape)
            persons[new[i]], near[i], near[:, j] = persons[old[j]], False, False
        for row in rows:
            if persons[row] == UNKNOWN:
                persons[row], count = count, count + 1
            if (before := latest.get(persons[row])) is not None:
                step = _mean(xy[row] - xy[before]) / (frame - frames[before])
                velocities[row] = 0.6 * velocities[before] + 0.4 * step
                ages[row] = ages[before] + 1
            latest[persons[row]] = int(row)
    return persons
