"""Section 4.2: a query as keypoint, thickness and angle vectors, or as a point of the normalised pose."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...body import BENDS, ENCLOSING, HEAD, JOINTS, J, as_complex, axes, directions
from ...errors import InputError
from ...geometry.divide import draw_figure
from ...geometry.figure import Figure
from ...queries import FIRST_JOINT, HEAD_EXTENSION, Queries

#: The name of one of the paper's encodings, or a function from queries to an array (queries, numbers). A function is
#: asked about joints, segments, and the head by angle; elbows and knees reach it as points of their segments.
Encoding = str | Callable[[Queries], np.ndarray]
#: The lengths of each encoding's vectors.
VECTORS = {"extension": (len(JOINTS), 3), "angle": (len(JOINTS), 3, 1), "normalised_pose": (2,)}
_TEMPLATE_SIDE = 420
_TEMPLATE_LEFT = {"shoulder": (38, 92), "elbow": (92, 92), "wrist": (142, 92), "hand": (162, 92), "hip": (22, 190),
                  "knee": (22, 272), "ankle": (22, 352), "heel": (16, 366), "toe": (56, 366)}  # fmt: skip


def head_of(encoding: Encoding) -> int:
    """The part code by which an encoding addresses the head."""
    return HEAD_EXTENSION if encoding == "extension" else HEAD


@cache
def template() -> Figure:
    """The T-pose of the normalised-pose encoding, seen from the front with the feet turned outwards."""
    joints = np.zeros((len(JOINTS), 2))
    joints[J["head"]], joints[J["neck"]] = (0, 50), (0, 76)
    for kind, (x, y) in _TEMPLATE_LEFT.items():
        joints[J[f"left_{kind}"]], joints[J[f"right_{kind}"]] = (x, y), (-x, y)
    joints[:, 0] += (_TEMPLATE_SIDE - 1) / 2
    return Figure(joints, draw_figure(joints, (_TEMPLATE_SIDE, _TEMPLATE_SIDE)))


def inner_edges(joints: np.ndarray) -> Queries:
    """The queries whose answers are the four anchors."""
    d = directions(joints)
    return Queries(BENDS, np.full(len(BENDS), 0.5), np.where((d[BENDS + 1] * d[BENDS - 1].conj()).imag >= 0, 1.0, -1.0))


def fans(joints: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Per bend: the shares of the upper and lower segment that its fan covers, and half the bend in radians."""
    ends = as_complex(axes(joints))
    joint = ends[BENDS, 0]
    upper, lower, anchor = ends[BENDS - 1, 0] - joint, ends[BENDS + 1, 1] - joint, as_complex(anchors) - joint
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.column_stack([(anchor / upper).real, (anchor / lower).real, np.abs(np.angle(-lower / upper)) / 2])
    return np.clip(np.nan_to_num(values), (0, 0, 1e-6), (1, 1, 1.55))


def onto_segments(queries: Queries, fan: np.ndarray) -> Queries:
    """Elbow and knee queries as the queries of the segment whose axis their ray crosses. The rest stay."""
    part, along = queries.part.copy(), queries.along.copy()
    for bend, (upper, lower, half) in zip(BENDS, fan, strict=True):
        rows = queries.part == bend
        turned = along[rows]
        from_joint = 1 - np.tan((1 - np.abs(2 * turned - 1)) * half) / np.tan(half)
        part[rows] = np.where(turned <= 0.5, bend - 1, bend + 1)
        along[rows] = np.where(turned <= 0.5, 1 - upper * from_joint, lower * from_joint).clip(0, 1)
    return Queries(part, along, queries.across)


def _normalised_pose(queries: Queries) -> np.ndarray:
    # Where one part meets the next, the template's cross-section belongs to neither: stay just inside.
    along = np.where(queries.part == HEAD, queries.along, 0.05 + 0.92 * queries.along)
    xy = template().points(Queries(queries.part, along, queries.across)).xy
    return (xy + 0.5) / _TEMPLATE_SIDE


def _by_function(queries: Queries, function: Callable[[Queries], np.ndarray]) -> np.ndarray:
    rows = np.asarray(function(queries), float)
    if rows.ndim != 2 or len(rows) != len(queries):
        raise InputError(f"an encoding returns one row a query, so ({len(queries)}, numbers), not {rows.shape}")
    return rows


def signature(function: Callable[[Queries], np.ndarray]) -> dict[str, Any]:
    """What a model file keeps of an encoding function: its name, its size, and a checksum of its values."""
    grid = Queries.grid(lines=4, stations=8)
    rows = _by_function(Queries.joints() + grid[~np.isin(grid.part, BENDS)], function)
    if not np.isfinite(rows).all():
        raise InputError("an encoding must give finite numbers for every query, joints included")
    checksum = np.random.RandomState(0).uniform(-1, 1, rows.size) @ rows.ravel()  # a stream that numpy never changes
    return {"function": getattr(function, "__name__", "encoding"), "size": rows.shape[1], "checksum": float(checksum)}


def encode(queries: Queries, encoding: Encoding) -> np.ndarray:
    """The network's input for queries that went through `onto_segments`: the encoding's vectors, side by side."""
    if (queries.part == (HEAD if encoding == "extension" else HEAD_EXTENSION)).any():
        raise InputError(f"the {encoding} encoding addresses the head the other way")
    if callable(encoding):
        return _by_function(queries, encoding)
    if encoding == "normalised_pose":
        return _normalised_pose(queries)
    by_angle = queries.part == HEAD
    ends = np.concatenate([ENCLOSING, ENCLOSING[[HEAD]], np.eye(len(JOINTS))[:, None].repeat(2, 1)])
    assert len(ends) == FIRST_JOINT + len(JOINTS)
    second = np.where(by_angle, 1, queries.along)[:, None]
    keypoint = (1 - second) * ends[queries.part, 0] + second * ends[queries.part, 1]
    across = queries.across
    # An angle of 0 means "not the head", so the head's own 0 is written as a whole turn.
    angle = by_angle * np.where(queries.along == 0, 1, queries.along)
    vectors = np.column_stack([keypoint, np.maximum(-across, 0), 1 - np.abs(across), np.maximum(across, 0), angle])
    return vectors[:, : sum(VECTORS[encoding])]
