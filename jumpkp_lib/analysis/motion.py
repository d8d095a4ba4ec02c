"""What a coach measures on a track. Everything but the angles assumes a fixed camera, side-on to the motion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..body import SIDES, TORSO, J, as_complex, axes, body_size
from ..errors import InputError
from ..queries import Queries
from ..track import Track
from .angles import angles, facing
from .signals import rate_of, runs, smooth

#: A foot stands while it moves less than this many body sizes a second (about 1 m/s), for at least so many seconds.
_STANDING, _SHORTEST = 2.0, 0.05
#: Pauses between contacts that are longer than this many seconds are not steps or flights.
_LONGEST = 2.0


def metres_per_pixel(start: ArrayLike, end: ArrayLike, metres: float) -> float:
    """The scale given by two points of a frame that lie a known distance apart, in the plane of the motion."""
    pixels = float(np.linalg.norm(np.subtract(start, end)))
    if not (pixels > 0 and metres > 0):
        raise InputError("a known length needs two different points and a distance above 0")
    return metres / pixels


@dataclass(frozen=True, eq=False)
class Motion:
    """``slow_motion=4`` is a replay at quarter speed. Lengths are pixels unless ``metres_per_pixel`` is given."""

    track: Track
    slow_motion: float = 1.0
    metres_per_pixel: float | None = None
    #: Hertz of real time above which movement counts as jitter.
    cutoff: float = 6.0
    #: The athlete's height in metres.
    height: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cutoff", 6.0 if self.cutoff is None else self.cutoff)
        if not all(0 < value < np.inf for value in (self.slow_motion, self.scale, self.cutoff)):
            raise InputError("the slow-motion factor, the scale and the cutoff must be above 0")

    @property
    def scale(self) -> float:
        """`unit` a pixel."""
        return 1.0 if self.metres_per_pixel is None else self.metres_per_pixel

    @property
    def unit(self) -> str:
        """The unit of lengths."""
        return "px" if self.metres_per_pixel is None else "m"

    @cached_property
    def times(self) -> np.ndarray:
        """Seconds of real time."""
        return self.track.times / self.slow_motion

    def positions(self, queries: Queries, smoothed: bool = True) -> np.ndarray:
        """(frames, queries, 2) in pixels."""
        xy = self.track.points(queries).xy
        return smooth(xy, self.times, self.cutoff) if smoothed else xy

    def world(self, queries: Queries | np.ndarray, smoothed: bool = True) -> np.ndarray:
        """(frames, queries, 2) in `unit`, with y up and 0 at the lowest point of the feet."""
        floor = np.fmax.reduce(self.track.body.joints[..., 1].ravel())
        xy = self.positions(queries, False) if isinstance(queries, Queries) else queries
        return (smooth(xy, self.times, self.cutoff if smoothed else np.inf) - (0, floor)) * (self.scale, -self.scale)

    @cached_property
    def facing(self) -> np.ndarray:
        """+1 in the frames where the athlete faces right, and -1 where left."""
        return facing(self.track.body.joints[..., :2], self.times)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of measures, by the ending of their files' names."""
        return {"angles": self.angles().reset_index(), "contacts": self.contacts(), "flights": self.flights()}

    def verdict(self) -> list[str]:
        """How far the measures can be trusted, in a few plain lines."""
        return [f"Followed in {self.track.body.found.sum()} of {len(self.track)} frames."]

    def angles(self, smoothed: bool = True) -> pd.DataFrame:
        """The table of `analysis.angles.angles`, with ``body_rotation_rate`` in degrees a second."""
        table = angles(
            self.positions(Queries.joints(), smoothed=False), self.times, self.cutoff if smoothed else np.inf
        )
        return table.assign(body_rotation_rate=rate_of(table["body_rotation"].to_numpy(), self.times))

    def travel(self, query: Queries | None = None) -> pd.DataFrame:
        """Position (y up), velocity, speed and path length of one point; by default of the middle of the hips."""
        xy = self.positions(query)[:, 0] if query else axes(self.positions(Queries.joints()))[:, TORSO, 1]
        xy = xy * (self.scale, -self.scale)
        velocity, steps = rate_of(xy, self.times), np.linalg.norm(np.diff(xy, axis=0, prepend=xy[:1]), axis=1)
        values = np.column_stack([xy, velocity, np.hypot(*velocity.T), np.nancumsum(steps)])
        return pd.DataFrame(values, pd.Index(self.times, name="time"), ["x", "y", "vx", "vy", "speed", "distance"])

    def contacts(self) -> pd.DataFrame:
        """Each ground contact's foot, touch-down and take-off in seconds, and its x in `unit`."""
        rows, joints, times = [], self.positions(Queries.joints(), smoothed=False), self.times
        found = joints[self.track.body.found]
        size = np.nanmedian([body_size(one) for one in found[:: 1 + len(found) // 50]]) if len(found) else np.nan
        for side in SIDES if len(times) > 1 else ():
            # A contact is too brief for the usual cutoff.
            foot = smooth(joints[:, [J[f"{side}_heel"], J[f"{side}_toe"]]], times, 2 * self.cutoff)
            slow = np.fmin(*np.linalg.norm(rate_of(foot, times), axis=-1).T) < _STANDING * size
            lowest = np.fmax(*foot[..., 1].T)
            for run in _bridged(runs(slow), foot, 0.15 * size):
                # A foot also stands still at the top of a vertical jump, but there it is lower before and after.
                around = np.interp(times[[run.start, run.stop - 1]] + (-0.1, 0.1), times, lowest)
                at_the_top = (around > np.nanmean(lowest[run]) + 0.1 * size).all()
                # A rate looks one frame to each side, so the foot stood for that much longer.
                start, end = times[max(run.start - 1, 0)], times[min(run.stop, len(times) - 1)]
                if end - start >= _SHORTEST and run.stop - run.start > 1 and not at_the_top:
                    rows.append((side, start, end, np.nanmedian(foot[run, 1, 0]) * self.scale))
        return pd.DataFrame(rows, columns=["foot", "touch_down", "take_off", "x"]).sort_values(
            "touch_down", ignore_index=True
        )

    def step_frequency(self) -> float:
        """Steps a second, from the median time between one foot's touch-down and the other's; NaN without steps."""
        contacts = self.contacts().query("touch_down > 0")
        gaps = contacts["touch_down"].diff()[contacts["foot"] != contacts["foot"].shift()]
        return float(1 / gaps[gaps.between(0.12, _LONGEST)].astype(float).median())

    def flights(self) -> pd.DataFrame:
        """Each time that both feet are off the ground, with the hips' speed and angle above level at take-off."""
        contacts, hips, rows = self.contacts(), self.travel(), []
        feet = self.positions(Queries.joints([f"{side}_toe" for side in SIDES]), smoothed=False)
        hips.loc[np.isnan(feet).any((1, 2)), "x"] = np.nan  # a foot that is not seen may be standing
        for take_off, landing in zip(contacts["take_off"].cummax(), contacts["touch_down"][1:], strict=False):
            during = hips[(hips.index >= take_off) & (hips.index <= landing)]
            if _SHORTEST <= landing - take_off <= _LONGEST and during["x"].notna().all():
                first, last = during.iloc[0], during.iloc[-1]
                # Smoothing rounds off the push, so the take-off velocity comes from a parabola through the flight.
                fit = np.polyfit(during.index - take_off, during[["x", "y"]], min(2, len(during) - 1))
                vx, vy = np.polyfit(during.index, during["x"], 1)[0], fit[-2, 1]
                angle, rise = np.degrees(np.arctan2(vy, abs(vx))), during["y"].max() - first["y"]
                rows.append(
                    (take_off, landing, landing - take_off, np.hypot(vx, vy), angle, rise, abs(last["x"] - first["x"]))
                )
        return pd.DataFrame(rows, columns=["take_off", "landing", "flight_time", "speed", "angle", "rise", "length"])

    def clearance(self, bar: ArrayLike, *parts: str) -> pd.Series:
        """Height in `unit` of the parts' lowest outline point over a bar line ((x, y), (x, y)); negative under it.

        NaN in the frames where no point of them is between the line's ends.
        """
        start, end = sorted(as_complex(np.asarray(bar, float).reshape(2, 2)), key=np.real)
        if end.real - start.real < 1:
            raise InputError("the bar line must run from side to side")
        edges = [
            Queries.on(part, np.linspace(0, 1, 33), [[1]] if part == "head" else [[-1], [1]])
            for part in parts or ("torso",)
        ]
        relative = (as_complex(self.positions(Queries.join(edges), smoothed=False)) - start) / (end - start)
        heights = np.where(
            (relative.real >= 0) & (relative.real <= 1), -relative.imag * abs(end - start) * self.scale, np.nan
        )
        return pd.Series(
            np.fmin.reduce(heights, axis=1), pd.Index(self.times, name="time"), name=f"clearance ({self.unit})"
        )


def _bridged(stretches: list[slice], foot: np.ndarray, reach: float) -> list[slice]:
    """Join the stretches between which the foot went nowhere: that was jitter, not a step."""
    joined = stretches[:1]
    for run in stretches[1:]:
        between = foot[joined[-1].stop - 1 : run.start + 1]
        if np.linalg.norm(between - between[0], axis=-1).max(0).min() < reach:
            joined[-1] = slice(joined[-1].start, run.stop)
        else:
            joined.append(run)
    return joined
