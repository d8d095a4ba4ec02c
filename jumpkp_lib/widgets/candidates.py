"""A widget on the candidates of a fall."""

from collections.abc import Iterable

import cv2
import ipywidgets as w
import numpy as np

from ..geometry.crop import frame_crop
from ..pictures.overlay import YELLOW, dots
from ..pictures.truth import BLUE, RED
from ..track import Track
from ..tracking.candidates import Candidates
from .panel import Panel, jpeg


class CandidateProbe(Panel):
    """Any point's candidates in any frame. ``truth`` is (frames, points, 2) in the candidates' order, or None."""

    def __init__(
        self, pictures: Iterable[np.ndarray], candidates: Candidates, refined: Track, truth: np.ndarray | None = None
    ) -> None:
        self.candidates, self.refined = candidates, refined
        self.truth = np.full_like(refined.values[..., :2], np.nan) if truth is None else truth
        self._frames = [np.frombuffer(jpeg(picture), np.uint8) for picture in pictures]
        first, last, names = int(refined.frames[0]), int(refined.frames[-1]), candidates.skeleton.names
        self.frame = w.IntSlider((first + 3 * last) // 4, first, last, description="frame")
        self.point = w.Dropdown(
            options=names, value="left_ankle" if "left_ankle" in names else names[0], description="point"
        )
        self.lay_out(controls := [self.frame, self.point], controls)

    def redraw(self) -> None:
        """Show one frame's candidates."""
        frame, point = self.frame.value - self.frame.min, self.point.index
        picture = np.asarray(cv2.imdecode(self._frames[frame], cv2.IMREAD_COLOR_RGB))
        crop = frame_crop(self.candidates.values[frame, ..., :2].reshape(-1, 2), picture.shape, 440)
        canvas = crop.cut(picture)
        dots(canvas, crop.to_crop(self.candidates.values[frame, :, point, :2]), BLUE, 3)
        dots(canvas, crop.to_crop(self.refined.values[frame, [point], :2]), YELLOW, 5)
        dots(canvas, crop.to_crop(self.truth[frame, [point]]), RED, 3)
        key = "blue: candidates\nyellow: refined" + "\nred: truth" * bool(np.isfinite(self.truth[frame, point, 0]))
        self.show(canvas, f"{self.point.value}, frame {self.frame.value}\n{key}")
