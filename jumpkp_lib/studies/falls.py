"""The ski paper's tables and its grid search, for any methods and any grid."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data.clips import LIMB_POINTS, matched
from ..io.user_files import PHASES
from ..metrics.clips import average_precision, clip_misses, labelled_points
from ..metrics.points import pck
from ..skeletons import Skeleton
from ..track import Track
from ..tracking.kinematic import refine_kinematic
from ..tracking.trial import Trial


def compare(
    trials: Sequence[Trial], methods: Mapping[str, Callable[[Trial], Track]], points: Skeleton = LIMB_POINTS
) -> pd.DataFrame:
    """The paper's Tables 1 and 2, a row for each method: PCK@0.2 and AP in percent, in all frames and in each phase.

    They count the visible ``points`` of the labelled frames. Hidden points, if there are any, get a column apart.
    """
    clips, rows = [trial.clip for trial in trials], {}
    phases, boxes = np.concatenate([clip.phases for clip in clips]), np.concatenate([clip.boxes for clip in clips])
    groups = {"all": np.ones(len(phases), bool)} | {phase: phases == phase for phase in PHASES if phase in phases}
    truth = np.concatenate([labelled_points(clip, points) for clip in clips])
    for name, method in methods.items():
        pairs = [(trial.clip, method(trial)) for trial in tqdm(trials, name, leave=False)]
        misses, hidden = (np.concatenate([clip_misses(*pair, points, h) for pair in pairs]) for h in (False, True))
        found = np.concatenate([matched(track.values, track.skeleton, points) for _, track in pairs])
        row = {f"PCK@0.2 {group}": pck(misses[frames], 0.2) for group, frames in groups.items()}
        for group, frames in groups.items():
            row[f"AP {group}"] = average_precision(truth[frames], found[frames], boxes[frames], points.sigmas)
        if not np.isnan(hidden).all():
            row["PCK@0.2 hidden points"] = pck(hidden, 0.2)
        rows[name] = row | {"passes a frame": sum(track.passes for _, track in pairs) / len(phases)}
    return pd.DataFrame(rows).T.rename_axis("method")


def grid_search(trials: Sequence[Trial], grid: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """PCK@0.2 for every combination of the values that ``grid`` gives for arguments of `refine_kinematic`.

    The best comes first, as judged on every other clip. The rest of the clips are held out, and scored apart.
    """
    rows = []
    for values in tqdm(list(product(*grid.values())), "grid", leave=False):
        settings = dict(zip(grid, values, strict=True))
        misses = [clip_misses(trial.clip, refine_kinematic(trial.candidates, **settings)) for trial in trials]
        scores = [pck(np.concatenate(half), 0.2) if half else np.nan for half in (misses[::2], misses[1::2])]
        rows.append(settings | {"tuning clips": scores[0], "held-out clips": scores[1]})
    return pd.DataFrame(rows).sort_values("tuning clips", ascending=False, kind="stable", ignore_index=True)
