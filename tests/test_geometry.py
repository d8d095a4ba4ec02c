import cv2
import numpy as np
import pytest
from figures import SHAPE, drawn, pillar, runner
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jumpkp_lib.body import BENDS, HEAD, MASK_LABELS, OPPOSITE_JOINT, J, P, opposite, tilt
from jumpkp_lib.errors import InputError
from jumpkp_lib.geometry.crop import Crop
from jumpkp_lib.geometry.divide import MIN_QUALITY, quality
from jumpkp_lib.geometry.figure import Figure
from jumpkp_lib.geometry.surface import SECTIONS, Surface, section_queries
from jumpkp_lib.queries import HEAD_EXTENSION, MAX_QUERIES, Queries

FIGURE = drawn()
GRID = Queries.grid() + Queries.on("head_extension", np.linspace(0.1, 0.9, 5), [[-1], [1]])
MIRRORED_LABELS = np.array([0] + [MASK_LABELS[opposite(n)] for n in sorted(MASK_LABELS, key=MASK_LABELS.get)], np.uint8)


def test_a_positive_rotation_is_counterclockwise_and_pixel_centres_are_integers():
    picture = np.zeros((9, 9), np.uint8)
    picture[4, 7] = 255
    crop = Crop(np.array([4.0, 4.0]), 9, 90, size=(9, 9))
    assert_allclose(crop.to_crop(np.array([7.0, 4.0])), [4, 1], atol=1e-9)
    assert (crop.cut(picture) == np.rot90(picture)).all()


@given(st.floats(-360, 360), st.floats(40, 900), st.booleans())
def test_a_crop_moves_pixels_and_points_alike(rotation, width, mirrored):
    rows, columns = np.indices((700, 700))
    blob = np.exp(-((columns - 352.3) ** 2 + (rows - 346.8) ** 2) / 18).astype(np.float32)
    crop = Crop(np.array([350.0, 350.0]), width, rotation, mirrored)
    moments = cv2.moments(crop.cut(blob))
    assert_allclose(
        crop.to_picture(np.array([moments["m10"], moments["m01"]]) / moments["m00"]), [352.3, 346.8], atol=0.15
    )


@given(st.integers(0, 35))
def test_a_whole_turned_frame_keeps_its_corners(step):
    crop = Crop.whole((90, 160), 10 * step)
    corners = crop.to_crop(np.array([[0, 0], [159, 0], [0, 89], [159, 89]]))
    assert ((corners >= 0) & (corners <= crop.size[0] - 1)).all()


def test_tilt_is_counterclockwise_from_upright():
    turned = Crop(np.zeros(2), 256, 70).to_crop(runner())
    assert tilt(turned) - tilt(runner()) == pytest.approx(70)


def test_left_of_a_hanging_limb_is_the_right_of_the_screen():
    xy = Figure(*pillar()).points(Queries.on("left_thigh", 0.25, [-1, -0.5, 0, 1])).xy
    assert_allclose(xy, [[120.5, 45], [110.25, 45], [100, 45], [89.5, 45]], atol=1e-6)


def test_the_head_turns_counterclockwise_from_the_neck():
    below, right, above = FIGURE.points(Queries.on("head", [0, 0.25, 0.5], 1)).xy - runner()[J["head"]]
    assert below[1] > 15 and right[0] > 15 and above[1] < -15


def test_hands_and_the_extended_head_run_away_from_the_neck_to_the_end_of_the_mask():
    wrist_end, tip = FIGURE.points(Queries.on("right_hand", [0, 1], 0)).xy
    chin, crown = FIGURE.points(Queries.on("head_extension", [0, 1], 0)).xy
    assert wrist_end[1] < runner()[J["right_hand"], 1] < tip[1] - 8
    assert crown[1] < 32 < 60 < chin[1]


def test_a_stray_blob_does_not_stretch_a_cross_section():
    joints, mask = pillar()
    mask[10:120, 140:200] = MASK_LABELS["left_thigh"]
    assert Figure(joints, mask).points(Queries.on("left_thigh", 0.5, -1)).xy[0, 0] == pytest.approx(120.5)


def test_the_grid_has_125_points_a_part_and_a_whole_figure_has_nearly_all():
    assert np.bincount(Queries.grid().part).tolist() == [125] * 18
    assert (Queries.grid(HEAD_EXTENSION).part != HEAD).all()
    assert FIGURE.points(Queries.grid()).counts()["made"] > 2150


def test_a_right_angle_has_its_anchor_in_the_inner_corner():
    joints, mask = pillar(left_ankle=(220, 120))
    mask[:] = 0
    mask[10:131, 90:111], mask[110:131, 111:230] = MASK_LABELS["left_thigh"], MASK_LABELS["left_lower_leg"]
    figure = Figure(joints, mask)
    assert_allclose(figure.anchors[list(BENDS).index(P["left_knee"])], [110.5, 109.5], atol=0.35)
    assert_allclose(
        figure.points(Queries.on("left_knee", [0, 0.5, 1], 1)).xy,
        [[89.5, 109.5], [89.5, 130.5], [110.5, 130.5]],
        atol=0.4,
    )


@pytest.mark.parametrize("bend", BENDS)
def test_edges_run_through_a_bend_without_collapsing(bend):
    for across in (-1, 1):
        along = [np.linspace(0.5, 1, 30), np.linspace(0.5, 0.5, 1), np.linspace(0, 0.5, 30)]
        parts = np.repeat([bend - 1, bend, bend + 1], [30, 1, 30])
        xy = FIGURE.points(Queries(parts, np.concatenate(along), np.full(61, float(across)))).xy
        assert np.linalg.norm(np.diff(xy, axis=0), axis=1).max() < 4


@pytest.mark.parametrize("ankle", [(100, 220), (101, 220)])
def test_a_straight_knee_has_all_its_points(ankle):
    assert (
        Figure(*pillar(left_ankle=ankle))
        .points(Queries.on("left_knee", np.linspace(0, 1, 25), [[-1], [1]]))
        .counts()["made"]
        == 50
    )


@pytest.mark.parametrize(
    ("moved", "part", "reason"),
    [
        ({"left_ankle": (101, 30)}, "left_knee", "folded joint"),
        ({"left_ankle": (100, 20)}, "left_knee", "folded joint"),
        ({"left_knee": (100, 20)}, "left_thigh", "zero length"),
        ({"left_knee": (np.nan, np.nan)}, "left_lower_leg", "missing joint"),
        ({"left_hip": (300, 20), "left_knee": (300, 120)}, "left_thigh", "off the part"),
        ({"left_elbow": (0, 50)}, "left_upper_arm", "part not in mask"),
    ],
)
def test_points_that_cannot_be_made_are_counted_by_reason(moved, part, reason):
    truth = Figure(*pillar(**moved)).points(Queries.on(part, [0.3, 0.6], 1))
    assert truth.counts()[reason] == 2 and np.isnan(truth.xy).all()


@given(st.integers(0, 10**6))
def test_any_joints_on_any_mask_give_a_point_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    joints = np.where(rng.random((20, 1)) < 0.1, np.nan, rng.integers(-2, 6, (20, 2)) * 10.0)
    figure = Figure(joints, rng.integers(0, 15, (3, 3)).repeat(16, 0).repeat(16, 1) if seed % 4 else None)
    truth = figure.points(GRID)
    assert (np.isfinite(truth.xy).all(1) == (truth.reason == 0)).all()
    assert not np.isinf(figure.thickness(GRID.part, rng.uniform(-50, 100, (len(GRID), 2)))).any()


@given(st.floats(0, 360), st.floats(0.8, 2), st.floats(-20, 20), st.booleans())
def test_points_move_with_the_figure(rotation, scale, shift, mirrored):
    side = int(600 * scale)
    crop = Crop(np.array([200 + shift, 210 - shift]), side / scale, rotation, mirrored, (side, side))
    mask = cv2.warpAffine(FIGURE.mask, crop.matrix, crop.size, flags=cv2.INTER_NEAREST)
    joints = crop.to_crop(FIGURE.joints)
    moved = Figure(joints[OPPOSITE_JOINT], MIRRORED_LABELS[mask]) if mirrored else Figure(joints, mask)
    back = crop.to_picture(moved.points(GRID.mirrored() if mirrored else GRID).xy)
    miss = np.linalg.norm(back - FIGURE.points(GRID).xy, axis=1)
    # Resampling a mask moves its outline by up to a pixel, and more where a section grazes it.
    assert (miss < 1.5).mean() > 0.92 and np.nanmedian(miss) < 0.3


def test_a_quarter_turn_and_an_origin_change_nothing():
    joints = np.column_stack([FIGURE.joints[:, 1], SHAPE[1] - 1 - FIGURE.joints[:, 0]])
    xy = Figure(joints + np.array([7, 9]), np.rot90(FIGURE.mask), (7, 9)).points(GRID).xy - (7, 9)
    back = np.column_stack([SHAPE[1] - 1 - xy[:, 1], xy[:, 0]])
    assert np.isclose(back, FIGURE.points(GRID).xy, atol=1e-6, equal_nan=True).mean() > 0.999


def test_random_points_are_seeded_and_cover_every_part():
    (queries, xy), (_, again) = (FIGURE.random_points(500, np.random.default_rng(1)) for _ in range(2))
    assert len(set(queries.part)) == 18 and xy.shape == (500, 2) and (xy == again).all()
    assert_allclose(FIGURE.thickness(queries.part, xy), queries.across, atol=1e-6)


def test_a_surface_of_nine_sections_a_part_answers_like_the_mask():
    sections = np.pad(FIGURE.points(section_queries()).xy, ((0, 0), (0, 1))).reshape(*SECTIONS, 3)
    surface, queries = Surface(np.pad(FIGURE.joints, ((0, 0), (0, 1))), sections), Queries.joints() + Queries.grid()
    assert np.nanquantile(np.linalg.norm(surface.points(queries).xy - FIGURE.points(queries).xy, axis=1), 0.95) < 1.5
    inner = queries[(queries.part != HEAD) | (queries.along % 0.5 > 0)]
    assert_allclose(surface.unmirrored().points(inner).xy, surface.points(inner.mirrored()).xy, atol=1e-6)


def test_quality_keeps_a_partly_right_mask_and_sorts_out_bad_ones():
    mask, joints = FIGURE.mask, FIGURE.joints
    one_armed = mask * ~np.isin(mask, [MASK_LABELS[f"left_{part}"] for part in ("upper_arm", "forearm", "hand")])
    two_left_legs = np.where(np.isin(mask, (6, 7, 9)), MIRRORED_LABELS[mask], mask)
    assert quality(mask, joints) > quality(one_armed, joints) > MIN_QUALITY
    for bad in (0 * mask, np.roll(mask, 60, 1), np.maximum(mask, 1), two_left_legs):
        assert quality(bad, joints) < MIN_QUALITY
    assert Figure(joints, two_left_legs).points(Queries.on("right_thigh")).counts()["part not in mask"] == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Queries.on("left_tigh"), "nearest valid name is 'left_thigh'"),
        (lambda: Queries.joints(["Rigth Knee"]), "'right_knee'"),
        (lambda: Queries.on("torso", 1.2), "along"),
        (lambda: Queries.on("torso", np.nan), "along"),
        (lambda: Queries.on("head", 0.5, -0.5), "across"),
        (lambda: Queries.on("torso", np.zeros(MAX_QUERIES + 1)), "limit"),
    ],
)
def test_bad_queries_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
