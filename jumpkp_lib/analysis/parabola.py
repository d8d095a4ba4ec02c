"""The path of a free fall, fitted to positions of which some are wrong. Metres, with y up."""

from dataclasses import dataclass

import numpy as np

GRAVITY = 9.81
#: Metres within which a position lies on the path, and seconds by which its frame's time may be off.
NEAR, _JITTER = 0.06, 0.015


@dataclass(frozen=True)
class Parabola:
    """x and y at time ``start``, their speeds then, and the downward acceleration."""

    start: float
    x: float
    y: float
    vx: float
    vy: float
    gravity: float

    def at(self, times: np.ndarray) -> np.ndarray:
        """(times, 2)."""
        t = times - self.start
        return np.column_stack([self.x + self.vx * t, self.y + self.vy * t - self.gravity / 2 * t**2])

    def misses(self, times: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """How far off each position is, in tolerances; infinite where there is none."""
        tolerance = NEAR * np.array([1.5, 1]) + _JITTER * np.abs([self.vx, self.vy / 2])
        return np.nan_to_num(np.hypot(*((centre - self.at(times)) / tolerance).T), nan=np.inf, posinf=np.inf)


def fit_parabola(
    times: np.ndarray, centre: np.ndarray, trust: np.ndarray, start: float, guided: float = 1e-6
) -> Parabola:
    """Least squares, weighted by ``trust`` and by nearness to the curve. ``guided`` draws it towards true gravity."""
    known = np.isfinite(centre[:, 0])
    t, (x, y), weights = times[known] - start, centre[known].T, trust[known]
    terms, prior = np.column_stack([np.ones_like(t), t, -(t**2) / 2]), np.diag([1e-9, 1e-9, guided**2 * len(t)])
    for _ in range(4):
        normal = (weighted := terms.T * weights) @ terms + prior
        (x0, vx), (y0, vy, g) = (
            np.linalg.solve(normal[:2, :2], weighted[:2] @ x),
            np.linalg.solve(normal, weighted @ y + prior[2] * GRAVITY),
        )
        parabola = Parabola(start, x0, y0, vx, vy, g)
        weights = trust[known] / (1 + (1.5 * parabola.misses(times[known], centre[known])) ** 4)
    return parabola


def change_of_pace(times: np.ndarray, centre: np.ndarray) -> tuple[float, float] | None:
    """If the path is a parabola only once the clip changes its speed: the time of the change, and the slowing."""
    known = np.flatnonzero(np.isfinite(centre[:, 0]))
    if len(known) < 10:
        return None
    times, centre = times[known], centre[known]

    def error(t: np.ndarray) -> float:
        return sum(np.polyfit(t - t[0], centre[:, axis], 1 + axis, full=True)[1].sum() for axis in (0, 1))

    moments = times[3 : -3 : 1 + len(times) // 30]
    options = [(at, slowing) for at in moments for slowing in 2 ** np.arange(-3, 3.1, 0.5)]
    errors = [error(np.where(times > at, at + (times - at) / slowing, times)) for at, slowing in options]
    at, slowing = options[np.argmin(errors)]
    clear = error(times) > 5 * min(errors) + len(times) * 0.004**2 and min(errors) < len(times) * 0.03**2
    return (at, slowing) if clear and not 0.6 < slowing < 1.6 else None
