"""The alpha-beta-gamma filter, on motions that can be solved on paper."""

import numpy as np

from jumpkp_lib.tracking.filter import Estimate


def test_one_step_by_hand():
    predicted = Estimate(np.array(10.0), 2.0, 1.0).predict(2.0)
    assert (predicted.position, predicted.velocity, predicted.acceleration) == (16, 4, 1)
    corrected = predicted.correct(8.0, 2.0, alpha=0.5, beta=0.25, gamma=0.125)
    assert (corrected.position, corrected.velocity, corrected.acceleration) == (20, 5, 1.5)


def test_it_settles_on_any_parabola_with_gains_for_each_element():
    rng = np.random.default_rng(0)
    start, speed, pull = rng.normal(0, 10, (3, 5, 2))
    estimate = Estimate(start)
    for time in np.arange(1, 300) / 10:
        predicted = estimate.predict(0.1)
        residual = start + speed * time + pull * time**2 / 2 - predicted.position
        estimate = predicted.correct(residual, 0.1, np.array([0.6, 0.9]), np.array([0.4, 0.8]), 0.05)
    np.testing.assert_allclose(estimate.acceleration, pull, atol=1e-5)
    np.testing.assert_allclose(estimate.velocity, speed + pull * time, atol=1e-5)
