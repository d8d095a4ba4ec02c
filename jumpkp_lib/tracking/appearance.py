"""Telling people apart by the colours that they wear."""

import cv2
import numpy as np

from ..body import HEAD, SEGMENTS, TORSO, axes
from .settings import TrackerSettings

#: The parts whose colours count, in pairs that are dressed alike.
_WORN = np.vstack([(HEAD, HEAD), (TORSO, TORSO), SEGMENTS.reshape(2, -1).T])
#: The shape of one person's colours.
COLOURS = (len(_WORN), 3)


def colours_of(picture: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The median CIE Lab colour along each kind of part."""
    ends = axes(joints[:, :2])[_WORN.ravel()]
    spots = ends[:, :1] + np.linspace(0.15, 0.95, 7)[:, None] * (ends[:, 1:] - ends[:, :1])
    x, y = np.moveaxis(np.clip(spots, 0, np.array(picture.shape[1::-1]) - 1).astype(int), -1, 0)
    lab = cv2.cvtColor(picture[y, x].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return np.median(lab.reshape(len(_WORN), -1, 3), axis=1)


def difference(colours: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The mean distance between colours. Lightness counts less than hue, since it changes with the light."""
    return np.linalg.norm((colours - known) * (0.6, 1, 1), axis=-1).mean(-1)


class Appearance:
    """The athlete's colours as learnt so far, and those of other people who were seen."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings, self._others = settings, np.zeros((0, *COLOURS))
        #: The mean colours, and the sum of the squared scores that they rest on.
        self._colours, self._evidence = np.zeros(COLOURS), 0.0
        self._usual_distance = 3.0

    def distance(self, colours: np.ndarray) -> float:
        """How much colours differ from the athlete's, as far as those are known."""
        return float(difference(colours, self._colours)) * min(self._evidence, 1.0)

    def is_unusual(self, colours: np.ndarray) -> bool:
        """Whether colours differ far more than usual, as when somebody crosses in front."""
        return self.distance(colours) > 1.5 * self._usual_distance + 3

    def is_other(self, colours: np.ndarray) -> bool:
        """Whether colours are more like another person's than the athlete's."""
        return bool(difference(colours, self._others).min(initial=np.inf) <= self.distance(colours))

    def learn(self, colours: np.ndarray, score: float, unusual: bool, seconds: float) -> None:
        """Take in a pose, so long after the last. Unusual colours teach nothing but, slowly, what is usual."""
        share, weight = min(seconds / self._settings.adaptation, 1) if unusual else 0.1, score**2
        self._usual_distance += share * weight * (self.distance(colours) - self._usual_distance)
        if not unusual:
            self._evidence = min(self._evidence + weight, 10.0)
            self._colours = self._colours + weight / self._evidence * (colours - self._colours)

    def learn_other(self, colours: np.ndarray, score: float) -> None:
        """Take in somebody else. In the very same colours, they may be the athlete after a jerk of the camera."""
        if score > self._settings.doubtful and self.distance(colours) > self._settings.other_person / 4:
            self._others = np.concatenate([self._others[-7:], colours[None]])
