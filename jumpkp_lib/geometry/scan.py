"""Compiled kernels for section 4.1: cross-sections of a part mask, and the way back from a point to its query.

A point or direction is a complex number x + iy here. With y down, multiplying a direction by ``1j`` gives
the direction to its right on the screen. A set of mask labels is an integer with one bit a label.
"""

import numpy as np
from numba import njit

STRAIGHT, EXTENDED, ANGLE, BEND = range(4)
OK, MISSING_JOINT, ZERO_LENGTH, MISSING_PART, OFF_PART, FOLDED = range(6)
NOWHERE = complex(np.nan, np.nan)

#: What the kernels know of a part on one figure.
PART = np.dtype(
    [
        ("strategy", "i8"),
        ("labels", "i8"),
        ("lenient", "?"),  # its axis may run beside its mask
        ("bend", "i8"),  # the elbow or knee that it ends in or is; else -1
        ("start", "c16"),
        ("end", "c16"),
        ("anchor", "c16"),
        ("reason", "i8"),
    ],
    align=True,
)


@njit(cache=True, inline="always")
def _cover(mask: np.ndarray, labels: int, at: complex) -> float:
    """Bilinear share of the labels at a point. The outline is where it passes one half."""
    if not (-1 < at.real < mask.shape[1] and -1 < at.imag < mask.shape[0]):
        return 0.0
    column, row = int(at.real + 1) - 1, int(at.imag + 1) - 1
    cover = 0.0
    for y in range(max(row, 0), min(row + 2, mask.shape[0])):
        for x in range(max(column, 0), min(column + 2, mask.shape[1])):
            if labels >> mask[y, x] & 1:
                cover += (1 - abs(at.real - x)) * (1 - abs(at.imag - y))
    return cover


@njit(cache=True)
def _edge(mask: np.ndarray, labels: int, inside: complex, direction: complex) -> float:
    """Distance from a point inside the labels to the end of its coherent run."""
    steps, before = 0, _cover(mask, labels, inside)
    while True:
        cover = _cover(mask, labels, inside + (steps + 1) * direction)
        if cover < 0.5:
            return steps + (before - 0.5) / (before - cover)
        steps, before = steps + 1, cover


@njit(cache=True)
def _run(mask: np.ndarray, labels: int, at: complex, direction: complex, search: float) -> tuple[float, float]:
    """Signed distances to the ends of the run through a point or, if it lies outside, the longest within reach."""
    if _cover(mask, labels, at) >= 0.5:
        return -_edge(mask, labels, at, -direction), _edge(mask, labels, at, direction)
    low, high, step = np.nan, np.nan, -int(search)
    while step < search:
        if _cover(mask, labels, at + step * direction) >= 0.5:
            first = step - _edge(mask, labels, at + step * direction, -direction)
            last = step + _edge(mask, labels, at + step * direction, direction)
            if not last - first <= high - low:
                low, high = first, last
            step = int(np.floor(last))
        step += 1
    return low, high


@njit(cache=True, inline="always")
def _direction(part: np.record) -> complex:
    return (part.end - part.start) / abs(part.end - part.start)


@njit(cache=True, inline="always")
def _along(part: np.record, point: complex) -> float:
    return ((point - part.start) / (part.end - part.start)).real


@njit(cache=True)
def _extend(mask: np.ndarray, part: np.record) -> None:
    """Move the enclosing keypoints to the first and last pixel of the part on their line."""
    direction, reach = _direction(part), int(min(4 * abs(part.end - part.start), max(mask.shape))) + 8
    first, last = NOWHERE, NOWHERE
    for step in range(-reach, reach + 1):
        at = part.end + step * direction
        if _cover(mask, part.labels, at) >= 0.5:
            first, last = at if np.isnan(first) else first, at
    if not abs(last - first) >= 2:
        part.reason = OFF_PART
        return
    part.start = first - (_edge(mask, part.labels, first, -direction) - 0.5) * direction
    part.end = last + (_edge(mask, part.labels, last, direction) - 0.5) * direction


@njit(cache=True)
def _find_anchor(mask: np.ndarray, upper: np.record, bend: np.record, lower: np.record) -> None:
    """The anchor is where the bisector leaves both segments' mask on the inside of the bend."""
    bend.reason = upper.reason if upper.reason else lower.reason
    if bend.reason:
        return
    if _cover(mask, bend.labels, bend.start) < 0.5:
        bend.reason = OFF_PART
        return
    inward = _direction(lower) - _direction(upper)
    inward = inward / abs(inward) if abs(inward) > 1e-9 else 1j * _direction(upper)
    anchor = bend.start + _edge(mask, bend.labels, bend.start, inward) * inward
    if _along(upper, anchor) <= 0 or _along(lower, anchor) >= 1 or abs(_direction(lower) + _direction(upper)) < 0.1:
        bend.reason = FOLDED
    else:
        bend.anchor = anchor


@njit(cache=True)
def prepare(mask: np.ndarray, parts: np.ndarray) -> None:
    """Fill in each part's extended axis, anchor, and the reason why it has no points, if any."""
    present = 0
    for row in mask:
        for label in row:
            present |= 1 << label
    for part in parts:
        if np.isnan(part.start) or np.isnan(part.end):
            part.reason = MISSING_JOINT
        elif abs(part.end - part.start) < 0.5:
            part.reason = ZERO_LENGTH
        elif not present & part.labels:
            part.reason = MISSING_PART
        elif part.strategy == EXTENDED:
            _extend(mask, part)
    for index in range(len(parts)):
        if parts[index].strategy == BEND:
            _find_anchor(mask, parts[index - 1], parts[index], parts[index + 1])


@njit(cache=True, inline="always")
def _inner_side(parts: np.ndarray, bend: int) -> float:
    """+1 if the anchor lies on the limb's right, else -1. One side for both segments, so nothing collapses."""
    return 1.0 if ((parts[bend].anchor - parts[bend].start) / _direction(parts[bend - 1])).imag >= 0 else -1.0


@njit(cache=True)
def _crossing(parts: np.ndarray, bend: int, ray: complex) -> complex:
    """Where a ray from the anchor first meets the axis of either segment."""
    anchor, nearest = parts[bend].anchor, np.inf
    for segment in (bend - 1, bend + 1):
        direction = _direction(parts[segment])
        approach = (ray / direction).imag
        if abs(approach) > 1e-9:
            distance = ((parts[bend].start - anchor) / direction).imag / approach
            if 0 <= distance < nearest:
                nearest = distance
    return anchor + nearest * ray


@njit(cache=True)
def _in_fan(parts: np.ndarray, bend: int, point: complex) -> bool:
    """Whether a point lies between the anchor's perpendiculars on the two segments."""
    if bend < 0 or parts[bend].reason:
        return False
    offset = point - parts[bend].anchor
    return (offset / _direction(parts[bend - 1])).real >= -1e-6 and (offset / _direction(parts[bend + 1])).real <= 1e-6


@njit(cache=True)
def _section(
    mask: np.ndarray, parts: np.ndarray, index: int, along: float, search: bool
) -> tuple[complex, complex, float, float]:
    """A cross-section: its axis point, the direction to its right, and the signed distances to both edges."""
    part = parts[index]
    if part.strategy == ANGLE:
        ray = -_direction(part) * np.exp(-2j * np.pi * along)
        low, high = _run(mask, part.labels, part.end, ray, 0.0)
        return part.end, ray, low, high
    centre = part.start + along * (part.end - part.start)
    if part.strategy == BEND:
        upper, lower = _direction(parts[index - 1]), _direction(parts[index + 1])
        outward = -1j * _inner_side(parts, index) * upper
        centre = _crossing(parts, index, outward * np.exp(1j * along * np.angle(lower / upper)))
    elif not _in_fan(parts, part.bend, centre):
        right = 1j * _direction(part)
        reach = min(abs(part.end - part.start), max(mask.shape)) if search or part.lenient else 0.0
        low, high = _run(mask, part.labels, centre, right, reach)
        return centre, right, low, high
    return _fan_section(mask, parts, part.bend, centre)


@njit(cache=True)
def _fan_section(
    mask: np.ndarray, parts: np.ndarray, bend: int, centre: complex
) -> tuple[complex, complex, float, float]:
    inner = abs(parts[bend].anchor - centre)
    if not inner > 1e-6 or _cover(mask, parts[bend].labels, centre) < 0.5:
        return centre, NOWHERE, np.nan, np.nan
    inward = (parts[bend].anchor - centre) / inner
    outer = _edge(mask, parts[bend].labels, centre, -inward)
    return (centre, inward, -outer, inner) if _inner_side(parts, bend) > 0 else (centre, -inward, -inner, outer)


@njit(cache=True)
def place(
    mask: np.ndarray, parts: np.ndarray, index: np.ndarray, along: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's point, and the reason where it has none."""
    points, reasons = np.full(len(index), NOWHERE), np.zeros(len(index), np.int64)
    for i in range(len(index)):
        reasons[i] = parts[index[i]].reason
        if reasons[i]:
            continue
        centre, right, low, high = _section(mask, parts, index[i], along[i], False)
        half_width = high if across[i] >= 0 else -low
        offset = across[i] * half_width
        if low <= offset <= high and (half_width > 1e-3 or across[i] == 0):
            points[i] = centre + offset * right
        else:
            reasons[i] = OFF_PART
    return points, reasons


@njit(cache=True)
def measure(mask: np.ndarray, parts: np.ndarray, index: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's ``across`` on the cross-section through it: past 1 outside the part, NaN where there is none."""
    across = np.full(len(index), np.nan)
    for i in range(len(index)):
        which, point = index[i], points[i]
        part = parts[which]
        if part.reason or not np.isfinite(point):
            continue
        if part.bend >= 0 and abs(point - parts[part.bend].anchor) < 1e-3:
            across[i] = _inner_side(parts, part.bend)
            continue
        if part.strategy == ANGLE:
            turn = -np.angle((point - part.end) / -_direction(part)) / (2 * np.pi)
            centre, right, low, high = _section(mask, parts, which, turn, True)
        elif _in_fan(parts, part.bend, point):
            ray = point - parts[part.bend].anchor
            centre, right, low, high = _fan_section(mask, parts, part.bend, _crossing(parts, part.bend, ray / abs(ray)))
        else:
            if part.strategy == BEND:
                which += -1 if _along(parts[which - 1], point) < _along(parts[which - 1], part.anchor) else 1
            centre, right, low, high = _section(mask, parts, which, _along(parts[which], point), True)
        if np.isnan(low):
            continue
        offset = ((point - centre) / right).real
        half_width = high if offset >= 0 else -low
        if abs(offset) < 1e-6:
            across[i] = 0.0
        elif half_width > 0:
            across[i] = offset / half_width
    return across
