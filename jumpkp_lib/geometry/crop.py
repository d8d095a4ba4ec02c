"""Turned crops of a picture, the way back, and which crop to take of a person.

Coordinates are (x, y) pixels, y down, pixel centres at integers. Angles are degrees, counterclockwise on screen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..body import JOINTS, body_size, box_around, tilt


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


def box_crop(box: np.ndarray, rotation: float = 0.0) -> Crop:
    """The crop for a person of whom only the box (x, y, width, height) is known."""
    return Crop(box[:2] + box[2:] / 2, 1.25 * float(box[2:].max()), rotation)


def aligned_crop(joints: np.ndarray) -> Crop:
    """The upright crop for labelled joints; where the torso is unlabelled, an unturned one around the rest."""
    hips = joints[[JOINTS.index("left_hip"), JOINTS.index("right_hip")]]
    known = hips if np.isfinite(hips).any() else joints
    centre = np.nanmean(known, axis=0)
    completed = np.where(np.isnan(joints), centre, joints)
    completed[1] = (
        np.nanmean(joints[[0, 1, 2, 6]], axis=0) if np.isfinite(joints[[0, 1, 2, 6]]).any() else centre - (0, 1)
    )
    reach = max(1.15 * np.linalg.norm(completed - centre, axis=1).max(), np.nan_to_num(1.45 * body_size(joints)), 4.0)
    return Crop(centre, 2.34 * float(reach), -float(tilt(completed)))


def crop_around(points: np.ndarray, size: tuple[int, int], rotation: float = 0.0, margin: float = 1.25) -> Crop:
    """The crop of this (width, height) that holds points (N, 2) when turned by ``rotation``, enlarged by ``margin``."""
    turned = Crop(np.zeros(2), 1, rotation, size=(1, 1))
    box = box_around(turned.to_crop(points), 0)
    width = margin * max(box[2], box[3] * size[0] / size[1])
    return Crop(turned.to_picture(box[:2] + box[2:] / 2), max(float(width), 8.0), rotation, size=size)


def frame_crop(points: np.ndarray, shape: tuple[int, ...], side: int) -> Crop:
    """A square crop to show some points (N, 2) or, if there are none, the whole picture of this (height, width)."""
    if np.isfinite(points).any():
        return crop_around(points, (side, side), margin=1.28)
    return crop_around(np.array([(0, 0), shape[1::-1]]), (side, side), margin=1)


def input_crop(box: np.ndarray, shape: tuple[int, ...], size: tuple[int, int] = (192, 256)) -> Crop:
    """TokenPose's crop: the box, trimmed to the picture, widened to the crop's shape and then by a quarter."""
    corner = np.maximum(box[:2], 0)
    sides = np.maximum(np.minimum(box[2:], np.array(shape[1::-1]) - corner), 2)
    width = 1.25 * max(sides[0], sides[1] * size[0] / size[1])
    return Crop(corner + (sides - 1) / 2, (width - 1) * size[0] / (size[0] - 1), size=size)


def narrowed(crop: Crop, size: tuple[int, int] = (192, 256)) -> Crop:
    """The middle of a crop, at the same scale."""
    return replace(crop, width=crop.width * size[0] / crop.size[0], size=size)
