"""A labelled clip with a model: what the methods of the rotation study start from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.clips import STILLS, LabelledClip
from ..errors import InputError
from ..models.interface import Model
from ..track import Track
from .candidates import ROTATIONS, Candidates
from .detectors import Detector, ModelDetector, find_candidates
from .track import track_frames


@dataclass(frozen=True, eq=False)
class Trial:
    """``model`` gives both the candidates and the default tracker's track, unless ``detector`` gives the candidates."""

    clip: LabelledClip
    model: Model
    rotations: Sequence[int] = ROTATIONS
    detector: Detector | None = None

    @property
    def _labelled(self) -> np.ndarray:
        return np.isfinite(self.clip.boxes).all(1)

    def _follow(self, frames: np.ndarray) -> Track:
        """The default tracker, told the labelled box in each of these frames."""
        clip = self.clip
        if clip.stills:
            raise InputError(f"{clip.name}: {STILLS}")
        choices = {frame: clip.boxes[frame] for frame in frames}
        track = track_frames(lambda: zip(clip.times, clip.pictures(), strict=False), choices, self.model, False)
        return replace(track, history={"first_frame": clip.first_frame, "passes": track.passes})

    @cached_property
    def track(self) -> Track:
        """The default tracker's result. It is told the first labelled box, and no other."""
        return self._follow(np.flatnonzero(self._labelled)[:1])

    @cached_property
    def boxes(self) -> np.ndarray:
        """(frames, 4): where the detector looks. That is the labelled box, and the tracker's between them."""
        if self.clip.stills or self._labelled.all():
            return self.clip.boxes
        track = self._follow(np.flatnonzero(self._labelled)) if self._labelled.sum() > 1 else self.track
        boxes = np.where(self._labelled[:, None], self.clip.boxes, track.boxes())
        return pd.DataFrame(boxes).interpolate(limit_direction="both").to_numpy()

    @cached_property
    def candidates(self) -> Candidates:
        """The detector's answers at every rotation of every frame."""
        clip, detector = self.clip, self.detector or ModelDetector(self.model)
        return find_candidates(detector, clip.pictures, clip.times, self.boxes, self.rotations, clip.first_frame)
