"""The ski paper's study: every way of following a fall, on the same clips and with the same network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..body import tilt, torso_length
from ..data.clips import LabelledClip
from ..geometry.crop import aligned_crop
from ..io.cache import cached_array
from ..io.user_files import PHASES
from ..metrics.clips import average_precision, direction_errors
from ..metrics.points import distances, pck
from ..models.default import default_model
from ..models.runtime import full_precision, precision
from ..skeletons import BODY
from ..track import Track
from ..tracking.candidates import ROTATIONS, Candidates
from ..tracking.detectors import Detector, detect_rotations
from ..tracking.kinematic import refine_kinematic
from ..tracking.path import refine_path
from ..tracking.track import track_frames

PLAIN, KINEMATIC, PATH, TRACKER = METHODS = ("plain detector", "36-pass kinematic", "36-pass path", "default tracker")


@dataclass(frozen=True, eq=False)
class Trial:
    """One clip with one detector. Detectors get the labelled box in every frame; the tracker only in the first.

    Where the labels give no boxes, the tracker finds the athlete itself and the detectors get its boxes.
    """

    clip: LabelledClip
    detector: Detector
    rotations: tuple[int, ...] = ROTATIONS

    @cached_property
    def track(self) -> Track:
        """The default tracker's result."""
        known = self.clip.boxes is not None and np.isfinite(self.clip.boxes[0]).all()
        first = self.clip.boxes[0] if known and self.clip.boxes is not None else None
        return track_frames(zip(self.clip.times, self.clip.pictures(), strict=False), first, outlines=False)

    @cached_property
    def boxes(self) -> np.ndarray:
        """Where the detector is told to look. A gap in the track keeps the nearest box."""
        return (
            self.clip.boxes
            if self.clip.boxes is not None
            else pd.DataFrame(self.track.boxes()).ffill().bfill().to_numpy()
        )

    @cached_property
    def candidates(self) -> Candidates:
        """The detector's candidates, cached by content."""
        values = cached_array(
            "candidates", lambda: detect_rotations(self.detector, self.clip.pictures(), self.boxes, self.rotations)
        )
        return Candidates(self.detector.skeleton, np.array(self.rotations), self.clip.times, values)

    def points(self, method: str, **settings: float) -> np.ndarray:
        """A method's (frames, points, 3) on the points that detector and labels share, in the labels' order."""
        shared = self.clip.skeleton.shared_with(self.detector.skeleton)
        if method == TRACKER:
            return shared.convert(BODY.convert(self.track.body.joints, shared), self.clip.skeleton)
        refine = {PLAIN: Candidates.unrotated, KINEMATIC: refine_kinematic, PATH: refine_path}[method]
        return self.detector.skeleton.convert(refine(self.candidates, **settings).values, self.clip.skeleton)  # type: ignore[operator]

    @property
    def shared(self) -> np.ndarray:
        """Which of the labels' points are scored."""
        return np.isin(self.clip.skeleton.names, self.detector.skeleton.names)

    @property
    def true_joints(self) -> np.ndarray:
        """The labels as our joints."""
        return self.clip.skeleton.convert(self.clip.labels, BODY)

    def misses(self, method: str, **settings: float) -> np.ndarray:
        """(frames, shared points), in torso lengths."""
        found = self.points(method, **settings)[..., :2]
        return distances(self.clip.labels, found, torso_length(self.true_joints)[:, None])[:, self.shared]


def passes_a_frame(trials: Sequence[Trial]) -> float:
    """The default tracker's mean, finding the athlete included."""
    return sum(trial.track.passes for trial in trials) / sum(len(trial.track) for trial in trials)


def compare(trials: Sequence[Trial]) -> pd.DataFrame:
    """The paper's Tables 1 and 2 for every method: PCK@0.2 and AP in all frames and in each phase."""
    phases, rows = np.concatenate([t.clip.phases for t in trials]), {}
    groups = {"all": phases == phases, **{phase: phases == phase for phase in PHASES if phase in phases}}
    labels, boxes = (
        np.concatenate([t.clip.labels[:, t.shared] for t in trials]),
        np.concatenate([t.boxes for t in trials]),
    )
    sigmas = trials[0].clip.skeleton.sigmas[trials[0].shared]
    for method, passes in zip(METHODS, (1, len(ROTATIONS), len(ROTATIONS), passes_a_frame(trials)), strict=True):
        points = np.concatenate([t.points(method)[:, t.shared] for t in tqdm(trials, method, leave=False)])
        misses = np.concatenate([t.misses(method) for t in trials])
        rows[method] = {f"PCK@0.2 {name}": pck(misses[chosen], 0.2) for name, chosen in groups.items()}
        rows[method] |= {
            f"AP {name}": average_precision(labels[c], points[c], boxes[c], sigmas) for name, c in groups.items()
        }
        rows[method]["passes a frame"] = passes
    table = pd.DataFrame(rows).T.rename_axis("method")
    missed = 100 - table.get("PCK@0.2 fall", table["PCK@0.2 all"])
    return table.assign(**{"fall misses removed (%)": 100 * (1 - missed / missed[PLAIN])})


def by_tilt(trials: Sequence[Trial]) -> pd.DataFrame:
    """PCK@0.2 of each method in 30-degree bands of the torso's tilt."""
    bands = np.minimum(np.abs(np.concatenate([tilt(t.true_joints) for t in trials])) // 30, 5) * 30 + 15
    misses = {method: np.concatenate([t.misses(method) for t in trials]) for method in METHODS}
    rows = {
        band: {method: pck(m[bands == band], 0.2) for method, m in misses.items()}
        for band in np.unique(bands[bands > 0])
    }
    return pd.DataFrame(rows).T.rename_axis("tilt (degrees)")


def grid_search(trials: Sequence[Trial]) -> pd.DataFrame:
    """PCK@0.2 for settings of k, alpha, beta and gamma, best first by every other clip; the rest are held out."""
    rows = []
    for values in tqdm(list(product((1, 4, 12, 24, 36), (0.6, 1.0), (0.0, 0.5, 1.0), (0.0, 0.2))), "grid", leave=False):
        settings = dict(zip(("k", "alpha", "beta", "gamma"), values, strict=True))
        misses = [trial.misses(KINEMATIC, **settings) for trial in trials]
        scores = [pck(np.concatenate(half), 0.2) if half else np.nan for half in (misses[::2], misses[1::2])]
        rows.append(settings | {"tuning clips": scores[0], "held-out clips": scores[1]})
    return pd.DataFrame(rows).sort_values("tuning clips", ascending=False, kind="stable", ignore_index=True)


def precision_gap(clips: Sequence[LabelledClip]) -> pd.DataFrame:
    """PCK of one upright pass a frame: as this processor computes it, in 32-bit floats, and the difference.

    Whole tracks would not show it, since one close decision on the sides moves a whole clip's score.
    """
    misses = []
    for clip in tqdm(clips, "precision", leave=False):
        for picture, joints in zip(clip.pictures(), clip.skeleton.convert(clip.labels, BODY), strict=False):
            if np.isfinite(torso := torso_length(joints)):
                usual = default_model().look(picture, crop := aligned_crop(joints))
                with full_precision():
                    full = default_model().look(picture, crop)
                misses.append([distances(joints, one.joints[:, :2], torso) for one in (usual, full)])
    rows = {f"PCK@{t}": [pck(one, t) for one in np.stack(misses, 1)] for t in (0.2, 0.1)}
    table = pd.DataFrame.from_dict(rows, "index", columns=[f"as run ({precision()})", "fp32"])
    return table.assign(difference=table.iloc[:, 0] - table["fp32"]).rename_axis(f"{len(misses)} frames")


def limb_directions(trials: Sequence[Trial]) -> pd.DataFrame:
    """Percentage of limb segments within 20 degrees of the labels: in all frames, and with the torso tilted over 60."""
    truth, rows = np.concatenate([t.true_joints for t in trials]), {}
    tilted = np.abs(tilt(truth)) > 60
    for method in METHODS if trials[0].rotations == ROTATIONS else (PLAIN, TRACKER):
        found = np.concatenate(
            [t.clip.skeleton.convert(t.points(method), BODY) for t in tqdm(trials, method, leave=False)]
        )
        errors = direction_errors(truth, found[..., :2])
        passes = {PLAIN: 1, TRACKER: passes_a_frame(trials)}.get(method, len(ROTATIONS))
        rows[method] = {
            "all frames": pck(errors, 20),
            "tilted frames": pck(errors[tilted], 20),
            "passes a frame": passes,
        }
    return pd.DataFrame(rows).T.rename_axis("method")
