"""Telling people apart by the colours that they wear."""

import cv2
import numpy as np

from ..body import HEAD, SEGMENTS, TORSO, axes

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
