"""Decisions over a whole shot: which poses cannot be right, where the track breaks, and which gaps are filled."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import repack_fields
from scipy.signal import find_peaks

from ..body import ENCLOSING, HEAD, JOINTS, LENGTHS, PARTS, SEGMENTS, SIDES, TORSO, J, axes, directions
from ..geometry.surface import STATIONS, Surface
from ..skeletons import Skeleton
from ..track import FILLED, MISSING, Track
from .appearance import COLOURS, difference
from .path import repair_sides
from .settings import TrackerSettings

_PARTS = np.append(SEGMENTS, TORSO)
#: Each elbow and knee, with itself and the joints beyond it.
_BEYOND = {
    J[f"{side}_{names[0]}"]: [J[f"{side}_{name}"] for name in names]
    for side in SIDES
    for names in (("elbow", "wrist", "hand"), ("knee", "ankle", "heel", "toe"))
}
#: Seconds of the window in which a pose is compared with the others.
_WINDOW = 0.6
#: The number of poses on either side of a change of colours.
_LASTING = 9


def _around(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The median of the values within `_WINDOW`, without NaN."""
    table = pd.DataFrame(values, pd.to_timedelta(times, "s"))
    return table.rolling(pd.Timedelta(_WINDOW, "s"), center=True).median().to_numpy().reshape(values.shape)


def _steps(rows: np.ndarray, apart: int = 1) -> np.ndarray:
    """How far the hips move between rows so far apart, in crop widths."""
    crops = rows["crop"]
    widths = np.exp(np.maximum(crops[apart:, 2], crops[:-apart, 2]))
    return np.linalg.norm(crops[apart:, :2] - crops[:-apart, :2], axis=1) / widths


def impossible(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Which of a shot's observed rows cannot be right.

    Their size or a limb's length does not fit the poses around, or their hips leap away and back.
    """
    sizes = np.abs(directions(rows["values"][:, : len(JOINTS), :2]))[:, _PARTS] / LENGTHS[_PARTS]
    size = pd.DataFrame(sizes).quantile(0.7, axis=1).to_numpy()
    usual = _around(size, rows["time"])
    wrong = (size > settings.size_change * usual) | (size * settings.size_change < usual)
    wrong |= (sizes > 1.3 * settings.size_change * usual[:, None]).any(1)
    steps = _steps(rows)
    wrong[1:-1] |= np.minimum(steps[1:], steps[:-1]) > 0.15 + 2 * _steps(rows, 2)
    return wrong


def breaks(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Which of a shot's observed rows do not follow on from the one before, which is too long ago or too far away."""
    gaps = np.diff(rows["time"])
    unseen = (gaps > settings.patience) & (np.diff(rows["frame"]) > 1)
    return np.append(False, unseen | (_steps(rows) > 0.3 + settings.top_speed * gaps))[: len(rows)]


def colour_changes(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """The frames of an unbroken stretch at which the clear poses take on another person's colours, and keep them."""
    clear = rows[rows["score"] > settings.doubtful]
    medians = pd.DataFrame(clear["colours"].reshape(-1, np.prod(COLOURS))).rolling(_LASTING).median().to_numpy()
    medians = medians[_LASTING - 1 :].reshape(-1, *COLOURS)
    change = np.pad(difference(medians[_LASTING:], medians[:-_LASTING]), 1)
    return clear["frame"][find_peaks(change, settings.other_person, distance=_LASTING)[0] + _LASTING - 1]


def hide_cut_off_limbs(body: Surface, kept: np.ndarray, times: np.ndarray) -> None:
    """Empty, in place, a limb whose elbow or knee is outside the picture in most of the frames around.

    A network that cannot see a limb now and then folds it into the picture.
    """
    outside = pd.DataFrame(np.isnan(body.joints[kept, :, 0]), pd.to_timedelta(times[kept], "s"))
    mostly = outside.rolling(pd.Timedelta(_WINDOW, "s"), center=True).mean().to_numpy() > 0.6
    for bend, beyond in _BEYOND.items():
        frames = kept[mostly[:, bend]]
        body.joints[np.ix_(frames, beyond)] = np.nan, np.nan, 0
        if body.sections is not None:
            body.sections[np.ix_(frames, np.flatnonzero(ENCLOSING[..., beyond].any((1, 2))))] = np.nan, np.nan, 0


def steady(body: Surface, kept: np.ndarray, times: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Draw doubtful joints, in place, towards where the kept frames before and after put them, by their confidence.

    Outlines move with their joints. Returns (inner frames, points): which rest more on those frames than on their own.
    """
    values, (before, now, after) = body.values[kept], (times[kept[:-2]], times[kept[1:-1]], times[kept[2:]])
    share = ((now - before) / (after - before))[:, None, None]
    away = np.nan_to_num((1 - share) * values[:-2] + share * values[2:] - values[1:-1])[..., :2]
    own, near = values[1:-1, :, 2], (after - before <= settings.patience)[:, None]
    support = near * (values[:-2, :, 2] ** 2 + values[2:, :, 2] ** 2) * np.clip(1 - own / settings.clear, 0, 1)
    pull = support / (support + own**2 + 1e-9)
    shift = pull[..., None] * away
    body.joints[kept[1:-1], :, :2] += shift[:, : len(JOINTS)]
    if body.extras is not None:
        body.extras[kept[1:-1], :, :2] += shift[:, len(JOINTS) :]
    if body.sections is not None:
        ends, along = axes(shift[:, : len(JOINTS)]), np.tile(np.linspace(0, 1, STATIONS), (len(PARTS), 1))
        along[HEAD] = 1
        moved = ends[:, :, :1] + along[..., None] * (ends[:, :, 1:] - ends[:, :, :1])
        body.sections[kept[1:-1], ..., :2] += moved[:, :, :, None]
    return (pull > 0.5) & away.any(-1)


def fill(values: np.ndarray, times: np.ndarray, gaps: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """Fill frames of (frames, ..., 3) in place, linearly between two others and at half their confidence."""
    share = ((times[gaps] - times[before]) / (times[after] - times[before])).reshape(-1, *[1] * (values.ndim - 1))
    filled = ((1 - share) * values[before] + share * values[after]) * (1, 1, 0.5)
    values[gaps] = np.where(np.isnan(filled[..., :1]), (np.nan, np.nan, 0), filled)


def _trusted(rows: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Which rows of an unbroken run count. Weak ones do between better ones, but at its ends only for a moment."""
    match, times = rows["match"], rows["time"]
    good = times[((rows["score"] > settings.weak) & (match > settings.lost)) | rows["restart"]]
    ends = np.concatenate([good - settings.patience, good + settings.patience])
    return (times >= ends.min(initial=np.inf)) & (times <= ends.max(initial=-np.inf)) & (match > settings.lost)


def _stretches(rows: np.ndarray, shot: np.ndarray, settings: TrackerSettings) -> list[np.ndarray]:
    """The indices of the rows that are kept, in unbroken stretches."""

    def split(indices: np.ndarray) -> list[np.ndarray]:
        return np.split(indices, np.flatnonzero(breaks(rows[indices], settings)))

    stretches = []
    for run in (
        run for number in np.unique(shot) for run in split(np.flatnonzero((shot == number) & (rows["match"] > 0)))
    ):
        kept = run[_trusted(rows[run], settings)]
        stretches += split(kept[~impossible(rows[kept], settings)] if len(kept) > 2 else kept)
    return [kept for kept in stretches if len(kept)]


def settled_track(
    rows: np.ndarray,
    shot: np.ndarray,
    row_of: np.ndarray,
    survey: np.ndarray,
    skeleton: Skeleton,
    settings: TrackerSettings,
) -> Track:
    """The track of the tracker's rows, which are changed. ``shot`` numbers each row's shot.

    ``row_of`` gives the row for each frame of the ``survey``. The history lists the frames whose poses were
    ``dropped``, and those from which the athlete was ``reidentified`` and so may be somebody else.
    """
    times, arrays = rows["time"], (rows["values"], rows["sections"])
    light = repack_fields(rows[["frame", "time", "crop", "values", "colours", "score", "match", "restart"]])
    stretches, kept, filled = _stretches(light, shot, settings), np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for stretch in stretches:
        kept[stretch] = True
    dropped = ~kept & (rows["match"] > 0)
    # An empty frame between two stretches keeps smoothing and speeds from running from one into the other.
    for earlier, later in pairwise(stretches):
        kept[earlier[-1]] &= later[0] > earlier[-1] + 1
    for values in arrays:
        values[~kept] = np.nan, np.nan, 0
    sections = rows["sections"] if rows["sections"].size else None
    body = Surface(rows["values"][:, : len(JOINTS)], sections, rows["values"][:, len(JOINTS) :])
    leaning = np.zeros(rows["values"].shape[:2], bool)
    for stretch in (stretch[kept[stretch]] for stretch in stretches):
        if len(stretch):
            span = slice(stretch[0], stretch[-1] + 1)
            repair_sides(body[span], times[span])
            hide_cut_off_limbs(body, stretch, times)
            leaning[stretch[1:-1]] = steady(body, stretch, times, settings)
            gaps = np.setdiff1d(np.arange(span.start, span.stop), stretch)
            before, after = (stretch[np.searchsorted(stretch, gaps) + side] for side in (-1, 0))
            short = times[after] - times[before + 1] <= settings.longest_fill + 1e-6
            filled[gaps[short]] = True
            for values in arrays:
                fill(values, times, gaps[short], before[short], after[short])
    history = {"dropped": rows["frame"][dropped].tolist()}
    changes = {int(frame) for stretch in stretches for frame in colour_changes(light[stretch], settings)}
    history["reidentified"] = sorted(changes | {int(rows["frame"][stretch[0]]) for stretch in stretches[1:]})
    outlines = None if sections is None else sections[row_of]
    track = Track(
        survey["time"].copy(),
        skeleton,
        rows["values"][row_of],
        outlines,
        history=history,
        camera=survey["camera"].copy(),
    )
    track.status[(filled[:, None] | leaning)[row_of] & (track.status != MISSING)] = FILLED
    return track
