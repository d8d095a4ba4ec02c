"""Turned crops of a picture, and the way back.

Coordinates are (x, y) pixels, y down, pixel centres at integers. Angles are degrees, counterclockwise on screen.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


def transform(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a 2 x 3 affine matrix to points (..., 2)."""
    return points @ matrix[:, :2].T + matrix[:, 2]


@dataclass(frozen=True, eq=False)
class Crop:
    """The picture turned by ``rotation`` about ``centre``, perhaps mirrored, and cut to ``size`` (width, height).

    ``width`` is the crop's width in pixels of the picture. With ``rotation=90``, what lay to the right
    of the centre comes out above it.
    """

    centre: np.ndarray
    width: float
    rotation: float = 0.0
    mirrored: bool = False
    size: tuple[int, int] = (256, 256)

    @classmethod
    def whole(cls, shape: tuple[int, ...], rotation: float) -> Crop:
        """A whole picture of this (height, width), turned on a canvas that keeps its corners at any angle."""
        side = 2 * int(np.ceil(np.hypot(shape[0], shape[1]) / 2))
        return cls((np.array(shape[1::-1]) - 1) / 2, side, rotation, size=(side, side))

    @cached_property
    def matrix(self) -> np.ndarray:
        """From picture to crop."""
        cos, sin = np.cos(np.radians(self.rotation)), np.sin(np.radians(self.rotation))
        sign = -1 if self.mirrored else 1
        linear = np.array([[sign * cos, sign * sin], [-sin, cos]]) * self.size[0] / self.width
        return np.column_stack([linear, (np.array(self.size) - 1) / 2 - linear @ self.centre])

    def to_crop(self, points: np.ndarray) -> np.ndarray:
        """Points of the picture, in the crop."""
        return transform(points, self.matrix)

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """Points of the crop, turned back to the picture."""
        return transform(points, cv2.invertAffineTransform(self.matrix))

    def region(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Corners (low, high) of the part of a picture that the crop reads; at least one pixel."""
        corners = self.to_picture(np.array([[-1, -1], [-1, self.size[1]], [self.size[0], -1], self.size]))
        limit = np.array(shape[1::-1])
        low = np.clip(np.floor(corners.min(0)), 0, limit - 1).astype(int)
        return low, np.clip(np.ceil(corners.max(0)) + 1, low + 1, limit).astype(int)

    def cut(self, picture: np.ndarray, antialias: bool = True, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """The crop's pixels, by default black outside the picture."""
        matrix, step = self.matrix, int(self.width / self.size[0])
        if antialias and step > 1:
            low, high = self.region(picture.shape)
            columns, rows = (high - low) // step
            if rows and columns:
                region = picture[low[1] : low[1] + rows * step, low[0] : low[0] + columns * step]
                picture = cv2.resize(region, (columns, rows), interpolation=cv2.INTER_AREA)
                matrix = np.column_stack([matrix[:, :2] * step, transform(low + (step - 1) / 2, matrix)])
        return cv2.warpAffine(picture, matrix, self.size, flags=cv2.INTER_LINEAR, borderMode=border)
