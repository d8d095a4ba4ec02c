"""The alpha-beta-gamma filter, also called the g-h-k filter: predict, take the residual, correct."""

from dataclasses import dataclass

import numpy as np

Numbers = np.ndarray | float


@dataclass(frozen=True, eq=False)
class Estimate:
    """Filtered quantities of any shape, with their rates per unit of time. With only a position, it is at rest.

    Each element is filtered on its own. Time steps and gains are numbers, or arrays that broadcast to the position.
    """

    position: np.ndarray
    velocity: Numbers = 0.0
    acceleration: Numbers = 0.0

    def predict(self, dt: Numbers) -> "Estimate":
        """The estimate ``dt`` later, if the acceleration stays as it is."""
        return Estimate(
            self.position + self.velocity * dt + self.acceleration * dt**2 / 2,
            self.velocity + self.acceleration * dt,
            self.acceleration,
        )

    def correct(
        self, residual: Numbers, dt: Numbers, alpha: Numbers, beta: Numbers, gamma: Numbers = 0.0
    ) -> "Estimate":
        """This prediction, moved towards a measurement.

        ``residual`` is the measurement minus the predicted position; wrap it first if it is an angle. ``dt`` is the
        time since the last measurement. The gains, from 0 to 1, are the shares of the residual that are put down to
        an error in position, velocity and acceleration.
        """
        return Estimate(
            self.position + alpha * residual,
            self.velocity + beta * residual / dt,
            self.acceleration + 2 * gamma * residual / dt**2,
        )
