"""Where the athlete's upright crop is heading."""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.crop import Crop
from .filter import Estimate
from .settings import TrackerSettings

#: The filter's gains for the crop's x, y, log width and rotation.
_ALPHA, _BETA = np.array([0.9, 0.9, 0.4, 0.9]), np.array([0.4, 0.4, 0.0, 0.3])
#: The most degrees of one residual that are put down to turning, and the share of a rate that is kept each frame.
_TURN, _DAMPING = 20, 0.95


def crop_state(crop: Crop) -> np.ndarray:
    """A crop as the four numbers that are filtered: x, y, log width and rotation."""
    return np.array([*crop.centre, np.log(crop.width), crop.rotation])


@dataclass(frozen=True, eq=False)
class CropPath:
    """The filtered `crop_state` at ``time``."""

    estimate: Estimate
    time: float

    def crop(self, time: float, horizon: float) -> Crop:
        """The crop that is expected at a later time. It moves on for ``horizon`` seconds at the most."""
        state = self.estimate.predict(min(time - self.time, horizon)).position
        return Crop(state[:2], float(np.exp(state[2])), float(state[3]))

    def corrected(self, time: float, state: np.ndarray, score: float, horizon: float) -> "CropPath":
        """The path after a measured state, which is trusted by its pose's score."""
        dt, trust = max(time - self.time, 1e-6), np.clip(1.6 * score, (0.7, 0.7, 0.3, 0.3), 1)
        predicted = self.estimate.predict(min(dt, horizon))
        residual = state - predicted.position
        residual[3] = (residual[3] + 180) % 360 - 180
        beta = _BETA * (1, 1, 1, _TURN / max(abs(residual[3]), _TURN))
        damped = replace(predicted, velocity=_DAMPING * predicted.velocity)
        return CropPath(damped.correct(residual, max(dt, 0.02), trust * _ALPHA, trust * beta), time)

    def steadied(self, later: "CropPath", gain: float) -> "CropPath":
        """A later path, with only this share of the change in its speed, and without turning."""
        velocity = (1 - gain) * self.estimate.velocity + gain * later.estimate.velocity * np.array([1, 1, 0, 0])
        return CropPath(Estimate(later.estimate.position, velocity), later.time)

    def reaches(self, time: float, box: np.ndarray, heading: Crop, settings: TrackerSettings) -> bool:
        """Whether the athlete can be in a box by then, coming from here or from where they were heading."""
        here = self.crop(self.time, 0)
        away = np.linalg.norm(box[:2] + box[2:] / 2 - np.array([here.centre, heading.centre]), axis=1).min()
        return bool(away <= (0.3 + settings.top_speed * (time - self.time)) * here.width)
