"""The ski paper's routine: an alpha-beta-gamma filter fed with the mean of the k nearest candidates."""

import numpy as np

from ..errors import InputError
from .candidates import Candidates, Refined


def _measure(candidates: np.ndarray, estimate: np.ndarray, k: int) -> np.ndarray:
    """Confidence-weighted mean of each point's k nearest candidates (rotations, points, 3), and their confidence."""
    distance = np.nan_to_num(np.linalg.norm(candidates[..., :2] - estimate, axis=-1), nan=np.inf)
    nearest = np.take_along_axis(candidates, distance.argsort(0, kind="stable")[:k, :, None], 0)
    exists, nearest = np.isfinite(nearest[..., :1]), np.nan_to_num(nearest)
    weights = np.where(nearest[..., 2:].sum(0) > 0, nearest[..., 2:], exists)
    with np.errstate(invalid="ignore"):
        return np.hstack(
            [(weights * nearest[..., :2]).sum(0) / weights.sum(0), nearest[..., 2:].sum(0) / exists.sum(0)]
        )


def refine_kinematic(
    candidates: Candidates, k: int = 12, alpha: float = 1.0, beta: float = 1.0, gamma: float = 0.0, coast: float = 5
) -> Refined:
    """Filter each point on its own.

    A point starts at rest, with its most confident candidate as the estimate. With fewer than k candidates it uses
    those that there are; if their confidences are all zero they count equally. Without any it coasts on the prediction
    for at most ``coast`` typical frame intervals, then is missing until it starts afresh.
    """
    if k < 1 or not all(0 <= gain <= 1 for gain in (alpha, beta, gamma)):
        raise InputError("k must be at least 1, and alpha, beta and gamma must lie between 0 and 1")
    times, points = candidates.times, len(candidates.skeleton)
    # Where only every tenth frame was looked at, an interval is ten frames.
    gaps = np.diff(np.flatnonzero(np.isfinite(candidates.values[..., 0]).any((1, 2))))
    stride = np.gcd.reduce(gaps) if len(gaps) > 1 else 1
    longest = (coast + 0.01) * stride * (np.median(np.diff(times)) if len(times) > 1 else 1.0)
    values, predicted = np.full((len(times), points, 3), np.nan), np.zeros((len(times), points), bool)
    position, velocity, acceleration = np.full((points, 2), np.nan), np.zeros((points, 2)), np.zeros((points, 2))
    measured_at = np.full((points, 1), times[0])
    for frame, (time, seen) in enumerate(zip(times, candidates.values, strict=True)):
        # The state stays at its last measurement, so a residual after a gap is spread over the whole gap.
        dt = np.maximum(time - measured_at, 1e-9)
        fresh = np.isnan(position[:, :1])
        most_confident = seen[np.nan_to_num(seen[..., 2], nan=-1).argmax(0), np.arange(points), :2]
        estimate = np.where(fresh, most_confident, position + velocity * dt + acceleration * dt**2 / 2)
        measurement = _measure(seen, estimate, k)
        residual, found = measurement[:, :2] - estimate, np.isfinite(measurement[:, :1])
        coasting = ~found & ~fresh & (dt <= longest)

        def updated(old: np.ndarray, new: np.ndarray, start: np.ndarray | float) -> np.ndarray:
            return np.where(found, np.where(fresh, start, new), old)  # noqa: B023

        position = updated(np.where(coasting, position, np.nan), estimate + alpha * residual, measurement[:, :2])
        velocity = updated(velocity, velocity + acceleration * dt + beta * residual / dt, 0.0)
        acceleration = updated(acceleration, acceleration + 2 * gamma * residual / dt**2, 0.0)
        measured_at = np.where(found, time, measured_at)
        values[frame] = np.hstack([np.where(coasting, estimate, position), np.where(coasting, 0, measurement[:, 2:])])
        predicted[frame] = coasting[:, 0]
    return Refined(
        candidates, values, {"method": "kinematic", "k": k, "alpha": alpha, "beta": beta, "gamma": gamma}, predicted
    )
