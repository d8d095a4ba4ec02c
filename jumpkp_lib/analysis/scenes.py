"""Shots in the user's units: where each one's scale comes from, and whether gravity agrees with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..track import Track
from .anatomy import centre_of_mass
from .events import Events
from .parabola import GRAVITY
from .shots import Shot
from .signals import rate_of, running_median, smooth

#: The cutoff in Hz for an athlete who stands and for one who sprints, and what each m/s of speed asks for.
_CUTOFFS, _HERTZ = (6.0, 15.0), 2.0
#: Gravity may read this many times too high or too low before the timing, or the scale, is taken to be wrong.
_TIMING, _SCALE = 1.8, 1.5
#: Gravity that is off by more than this factor is reported, though the values stand.
_NOTABLE = 1.2


@dataclass(frozen=True, eq=False)
class Scene:
    """A shot with its events, its real ``times`` and its frames' ``numbers`` in the clip.

    ``scale`` turns the events' lengths into the user's unit, and ``shift`` is then added to x. ``known_length`` says
    whether the user gave a scale in metres a pixel.
    """

    shot: Shot
    events: Events
    times: np.ndarray
    numbers: np.ndarray
    pixels: np.ndarray
    scale: float
    shift: float
    is_still: bool
    known_length: bool
    given_cutoff: float | None

    @cached_property
    def joints(self) -> np.ndarray:
        """(frames, 20, 2) in the events' lengths, y up from the floor. NaN while the camera is lost."""
        return self.events.levelled(self.shot.joints) * (np.nan if self.shot.state == "lost" else 1)

    @cached_property
    def pose(self) -> np.ndarray:
        """The joints that angles are taken from: level and in the plane of the run, y down, without bridges."""
        return self.shot.camera.to_world(self.pixels)

    def scaled(self, xy: np.ndarray) -> np.ndarray:
        """The events' positions in the user's unit."""
        return xy * self.scale + (self.shift, 0)

    def world(self, xy: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        """Pixels (frames, n, 2) of these frames of the shot in the user's unit."""
        levelled = self.events.levelled(self.shot.camera[frames].to_world(xy))
        return self.scaled(levelled) * (np.nan if self.shot.state == "lost" else 1)

    @cached_property
    def cutoff(self) -> float:
        """Hertz of stated time. A sprinter's knee bends and straightens in a tenth of a second, which 6 Hz flattens."""
        speed = np.abs(running_median(rate_of(centre_of_mass(self.joints)[:, 0], self.times), self.times, 0.5))
        top = np.quantile(np.nan_to_num(speed), 0.9) * self.events.pace
        return self.given_cutoff or float(np.clip(_HERTZ * top, *_CUTOFFS)) / self.events.pace

    def smoothed(self, values: np.ndarray, slow: bool = False) -> np.ndarray:
        """Low-passed along the frames. ``slow`` is for the trunk, whose motion has nothing quick even in a sprint."""
        usual = _CUTOFFS[0] / self.events.pace if slow else self.cutoff
        return smooth(values, self.times, self.given_cutoff or usual)

    @cached_property
    def pull(self) -> float:
        """Gravity as the flights show it, as a share of the true one, by the athlete's height. NaN without a jump."""
        return self.events.gravity / GRAVITY

    @property
    def timed(self) -> float:
        """1 where times can be trusted; NaN where the shot plays at another speed than was stated."""
        return np.nan if self.events.pace != 1 or abs(np.log(self.pull)) > np.log(_TIMING) else 1.0

    @property
    def disagrees(self) -> bool:
        """Whether gravity is notably off. That has a meaning only where the user's unit is metres."""
        return bool(abs(np.log(self.pull * np.nan_to_num(self.scale, nan=1))) >= np.log(_NOTABLE))

    @property
    def sized(self) -> float:
        """`scale` where lengths can be trusted; NaN where gravity and the athlete's size both contradict it."""
        # Where the timing is wrong, gravity cannot speak, and the athlete's size alone decides.
        off = np.log([self.pull * self.scale if self.timed == 1 else self.scale, self.scale])
        return np.nan if self.known_length and (np.abs(off) > np.log(_SCALE)).all() else self.scale


def scenes_of(
    track: Track,
    times: np.ndarray,
    shots: list[Shot],
    events: list[Events],
    metres_per_pixel: float | None,
    marked: int | None,
    height: float | None,
    cutoff: float | None,
) -> list[Scene]:
    """A known length holds in the track's entry ``marked``. The athlete's size carries it across cuts."""
    still = not track.history.get("cuts") and all(shot.state in ("fixed", "unknown") for shot in shots)
    if metres_per_pixel is None:
        scales = [1.0 if height else 1 / one.metres for one in events]
    elif still:
        scales = [metres_per_pixel / one.metres for one in events]
    else:
        if marked is None:
            marked = next((shot.frames.start for shot in shots if shot.stature > 0), 0)
        shot, one = next(pair for pair in zip(shots, events, strict=True) if marked < pair[0].frames.stop)
        scale = metres_per_pixel / shot.camera.pixel(marked - shot.frames.start) / one.metres
        scales = [scale if other is shot or shot.stature > 0 else np.nan for other in shots]
    scenes, reached, numbers = list[Scene](), 0.0, track.frames
    for shot, one, scale in zip(shots, events, scales, strict=True):
        x = centre_of_mass(one.levelled(shot.joints))[:, 0] * scale
        x, frames = x[np.isfinite(x)], shot.frames
        # Each moving shot has an origin of its own, so the path is made to run on from where it was.
        shift = reached - x[0] if len(x) and not (still and (metres_per_pixel or not height or not scenes)) else 0.0
        reached = x[-1] + shift if len(x) else reached
        pixels, known = track.body.joints[frames, :, :2], metres_per_pixel is not None
        scenes.append(Scene(shot, one, times[frames], numbers[frames], pixels, scale, shift, still, known, cutoff))
    return scenes
