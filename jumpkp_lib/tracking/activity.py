"""What changes between two frames, by optical flow: a cut, or somebody who moves against the background."""

import cv2
import numpy as np

#: Pixels along the longer side of the pictures that are compared.
SIDE = 320
#: The least change of grey level that is not noise.
_NOISE = 3
#: The least activity in a window that counts as a moving body, in units of the cube of the window's radius.
_STIRRING = 0.01


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """An RGB picture with `SIDE` pixels along its longer side, and at least 32 along the other."""
    size = np.maximum(np.array(picture.shape[1::-1]) * SIDE // max(picture.shape[:2]), 32)
    return cv2.resize(cv2.resize(picture, (2 * size).tolist()), size.tolist(), interpolation=cv2.INTER_AREA)


def _flow(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, ...]:
    """Both pictures in grey, each pixel's (x, y), and the step from there to where it was before."""
    old, new = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (before, after))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(1)
    pixels = np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in new.shape[::-1])))
    return old, new, pixels, finder.calc(new, old, None)  # type: ignore[call-overload]


def is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two `thumbnail` pictures are of different shots.

    A pan changes the layout, and a flash the colours, but in both the flow carries one picture onto the other.
    """
    a, b = (cv2.resize(p, (16, 12), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(float) for p in (before, after))
    if np.abs(a - b).mean() < 10:
        return False
    old, new, pixels, flow = _flow(before, after)
    carried = cv2.remap(old, pixels + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    new_colours = np.abs(np.sort(a, 0) - np.sort(b, 0)).mean() > 10
    return bool(cv2.matchTemplate(carried, new, cv2.TM_CCOEFF_NORMED)[0, 0] < (0.8 if new_colours else 0.5))


def local_change(before: np.ndarray, after: np.ndarray) -> float:
    """The largest change, in levels out of 255, of any small patch between two `thumbnail` pictures."""
    return float(cv2.blur(cv2.absdiff(before, after), (3, 3)).max())


def activity(before: np.ndarray, after: np.ndarray, background: np.ndarray) -> np.ndarray:
    """How far each pixel of the second `thumbnail` has moved against the background, in its own pixels.

    ``background`` is the camera's row for the second picture. While the camera moves, only what it keeps in view
    counts: a post in the foreground moves against the background too, but faster across the picture. A logo, which
    does not change at all, does not count.
    """
    old, new, pixels, flow = _flow(before, after)
    cells = background[:-1][np.isfinite(background[:-1, 0])] * new.shape[1] / background[-1, 0]
    # A pan that blurs the background leaves no corners to follow.
    at, step = (cells[:, :2], -cells[:, 2:4]) if len(cells) else (v[4::8, 4::8].reshape(-1, 2) for v in (pixels, flow))
    matrix = cv2.estimateAffinePartial2D(at.copy(), at + step, ransacReprojThreshold=1.0, maxIters=50)[0]
    source = pixels if matrix is None else cv2.transform(pixels, matrix)
    still = cv2.remap(old, source, None, cv2.INTER_LINEAR, new.copy(), cv2.BORDER_TRANSPARENT)  # type: ignore[call-overload]
    carried = cv2.remap(old, pixels + flow, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    as_was, as_background, as_flow = (cv2.blur(cv2.absdiff(new, other), (5, 5)) for other in (old, still, carried))
    # Where the flow has failed it fits no better than the background's. What enters from a black bar has no past.
    changed = (np.minimum(as_was, as_background) > _NOISE) & (as_flow < 0.8 * as_background) & (still > _NOISE)
    own, camera, against = (cv2.magnitude(*cv2.split(v)) for v in (flow, source - pixels, pixels + flow - source))
    kept, panning = np.clip(1.5 - own / (camera + 1e-3), 0, 1), np.clip(camera - 0.5, 0, 1)
    return changed * against * (1 - panning + panning * kept)


def moving_centre(moved: np.ndarray, centre: np.ndarray, reach: float) -> np.ndarray | None:
    """The middle (x, y) of the `activity` within about ``reach`` pixels of a point, or None if nothing moves there."""
    axes = [np.arange(n) for n in moved.shape[::-1]]
    for _ in range(3):
        across, down = (np.exp(-(((axis - at) / reach) ** 2) / 2) for axis, at in zip(axes, centre, strict=True))
        weights = moved * across * down[:, None]
        if weights.sum() <= _STIRRING * reach**3:
            return None
        centre = np.array([weights.sum(0) @ axes[0], weights.sum(1) @ axes[1]]) / weights.sum()
    return centre
