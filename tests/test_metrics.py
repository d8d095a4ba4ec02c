import numpy as np
import pytest
from figures import drawn, pillar, runner
from numpy.testing import assert_allclose

from jumpkp_lib.body import PART_KINDS, J, torso_length
from jumpkp_lib.data.clips import LabelledClip
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.geometry.figure import Figure
from jumpkp_lib.metrics.clips import average_precision, direction_errors
from jumpkp_lib.metrics.points import Errors, distances, pck, pooled, thickness_errors
from jumpkp_lib.metrics.regions import iou, region_hits
from jumpkp_lib.queries import Queries
from jumpkp_lib.skeletons import BODY
from jumpkp_lib.track import Track


def error(figure, query, predicted, strict=True):
    return thickness_errors(figure, query, figure.points(query).xy, np.array([predicted], float), strict)[0]


@pytest.mark.parametrize("hits", [0, 1, 10, 20])
def test_pck_is_the_plain_share(hits):
    predicted = np.where(np.arange(20)[:, None] < hits, (6, 8), (6, 8.1))
    assert pck(distances(np.zeros((20, 2)), predicted, 100), 0.1) == pytest.approx(5 * hits)


def test_a_missing_prediction_is_a_miss_and_missing_truth_is_not_scored():
    truth, predicted = np.array([[0, 0], [0, 0], [np.nan, np.nan]]), np.array([[0, 0], [np.nan, np.nan], [0, 0]])
    assert pck(distances(truth, predicted, 10), 0.1) == 50


def test_the_reference_needs_only_one_diagonal():
    gone = (np.nan, np.nan)
    assert torso_length(runner(right_shoulder=gone)) == pytest.approx(np.hypot(52, 98))
    assert torso_length(runner(left_shoulder=gone)) == pytest.approx(np.hypot(51, 98))
    assert np.isnan(torso_length(runner(left_shoulder=gone, left_hip=gone)))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ((110.25, 70), 0),
        ((120.5, 70), 0.5),
        ((94.75, 70), 1.0),
        ((141, 70), 1.5),
        ((310, 70), 2),
        ((110, 240), 2),
        ((np.nan, 0), 2),
    ],
)
def test_thickness_errors_on_paper(predicted, expected):
    assert error(Figure(*pillar()), Queries.on("left_thigh", 0.5, -0.5), predicted) == pytest.approx(expected, abs=1e-6)


def test_a_point_210_pixels_off_fools_only_the_authors_rule():
    assert error(Figure(*pillar()), Queries.on("left_lower_leg", 0.5, -0.5), (310, 170), strict=False) < 0.2


def test_sliding_along_a_part_passes_pct_but_not_pck():
    figure, queries = Figure(*pillar()), Queries.on("left_thigh", [0.1, 0.9], -1)
    scores = Errors.measure([figure], queries, [np.array([[120.5, 70, 1]] * 2)]).scores()["value"]
    assert (scores["PCT"], scores["PCK@0.2"]) == (100, 0)


def test_opposite_sides_of_the_head_add_up():
    figure = drawn()
    assert error(
        figure, Queries.on("head", 0.25, 0.5), figure.points(Queries.on("head", 0.75, 0.4)).xy[0]
    ) == pytest.approx(0.9)


def test_perfect_answers_score_100_on_every_part_and_guesses_little():
    figure, queries = drawn(), Queries.joints() + Queries.grid()
    perfect = np.pad(figure.points(queries).xy, ((0, 0), (0, 1)))
    parts = Errors.measure([figure], queries, [perfect]).per_part()["value"].unstack()
    assert set(parts.index) == set(PART_KINDS) and (parts[["PCT", "PCK@0.05"]] == 100).all(axis=None)
    guesses = np.random.default_rng(0).uniform(50, 350, perfect.shape)
    assert Errors.measure([figure], queries, [guesses]).scores().loc["PCT", "value"] < 3


def test_intervals_resample_photos_not_points():
    values = np.repeat([[0.0], [1.0]], 50, axis=0).repeat(1000, axis=1)
    assert_allclose(pooled(values), (0.5, 0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), atol=0.015)
    assert_allclose(pooled(np.array([[0.0, 1.0], [np.nan, np.nan]])), (0.5, np.nan, np.nan))


def test_average_precision_on_paper():
    # One point with sigma 0.1 in an area of 5,300: a miss of d gives OKS exp(-d^2 / 424).
    # 0.77 passes 6 of 10 thresholds.
    truth, boxes = np.zeros((4, 1, 2)), np.tile([0.0, 0, 100, 100], (4, 1))
    predicted = np.tile([np.sqrt(-424 * np.log(0.77)), 0, 0.9], (4, 1, 1))
    assert average_precision(truth, predicted, boxes, np.array([0.1])) == pytest.approx(60)
    predicted[2:] = np.nan
    assert average_precision(truth, predicted, boxes, np.array([0.1])) == pytest.approx(60 * 51 / 101)


def test_limb_directions_ignore_scale_and_count_a_missing_limb():
    turned = Crop(np.zeros(2), 100, 15).to_crop(runner())
    turned[J["left_wrist"]] = np.nan
    clip = LabelledClip("one", BODY, runner()[None], np.zeros(1), np.array([""]), list, "", np.zeros((1, 4)))
    track = Track(np.zeros(1), BODY, np.pad(turned, ((0, 0), (0, 1)), constant_values=1)[None])
    assert_allclose(np.sort(direction_errors(clip, track)[0]), [15] * 7 + [180], atol=1e-4)


def test_regions_on_paper():
    region = np.zeros((60, 60), bool)
    region[10:50, 20:40] = True  # 20 px wide, so its outline at x = 19.5 has a tolerance of 2 px
    on, near = region_hits(np.array([[30, 30], [21, 30], [18, 30], [16, 30], [99, 30], [np.nan, np.nan]]), region)
    assert on.tolist() == [True, True, False, False, False, False]
    assert near.tolist() == [False, True, True, False, False, False]
    assert iou(region, np.roll(region, 10, 1)) == pytest.approx(1 / 3) and np.isnan(iou(region[:5], region[:5]))
