"""Making a clean photo look like footage."""

import cv2
import numpy as np


def streak(pixels: np.ndarray, length: float, degrees: float) -> np.ndarray:
    """Motion blur."""
    kernel = np.zeros((2 * int(length / 2) + 3,) * 2, np.float32)
    half = length / 2 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    ends = [tuple(np.rint(len(kernel) // 2 + sign * half).astype(int).tolist()) for sign in (-1, 1)]
    cv2.line(kernel, ends[0], ends[1], (1.0,))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())


def jitter_colours(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure, contrast and white balance. Black stays black."""
    levels = (
        (np.arange(256)[:, None] / 255) ** rng.lognormal(0, 0.25) * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.05, 3)
    )
    return cv2.LUT(pixels, (255 * levels.clip(0, 1)).astype(np.uint8)[:, None])


def compress(pixels: np.ndarray, side: int, quality: int) -> np.ndarray:
    """A square picture as it looks after being stored as a small, poor JPEG."""
    small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    stored = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return cv2.resize(np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR)), (len(pixels), len(pixels)))
