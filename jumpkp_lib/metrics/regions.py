"""Masks and points against a region that people drew. A region is a boolean array (height, width)."""

import cv2
import numpy as np


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union; NaN if both regions are empty."""
    union = (first | second).sum()
    return (first & second).sum() / union if union else np.nan


def region_hits(xy: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points (N, 2) lie in the region, and which near its outline: a tenth of its greatest width, or 1.5 px."""
    padded = np.pad(region, 1).astype(np.uint8)
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (padded, 1 - padded))
    cells = np.nan_to_num(np.rint(xy), nan=-9).astype(int) + 1
    within = ((cells >= 0) & (cells < padded.shape[::-1])).all(1)
    x, y = (cells * within[:, None]).T
    # The outline runs between pixels, half a pixel from the nearest centre on either side.
    return within & (padded[y, x] > 0), within & ((inside + outside)[y, x] - 0.5 <= max(1.5, 0.2 * inside.max()))
