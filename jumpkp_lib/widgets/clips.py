"""Widgets on clips: marking a frame, and the candidates of a fall."""

import cv2
import ipywidgets as w
import numpy as np

from ..errors import InputError
from ..geometry.crop import Crop
from ..models.people import find_people
from ..pictures.falls import candidates_picture
from ..pictures.overlay import WHITE, YELLOW, dots, line
from ..studies.falls import KINEMATIC, Trial
from .panel import Panel, jpeg

_TOOLS = {"athlete": 1, "known_length": 2, "bar": 2}


class Marker(Panel):
    """Click on a frame to choose the athlete (one click), a known length (two) or the bar line (two).

    Each mark is an attribute of that name: a flat list of pixel coordinates, empty until it is complete.
    """

    athlete: list[float]
    known_length: list[float]
    bar: list[float]

    def __init__(self, picture: np.ndarray, **marks: list[float]) -> None:
        for name in ("known_length", "bar"):
            if len(marks.get(name) or ()) not in (0, 4):
                raise InputError(f"{name} takes four numbers: x1, y1, x2, y2")
        if len(marks.get("athlete") or ()) not in (0, 2, 4):
            raise InputError("athlete takes a point x, y or a box x, y, width, height")
        height, width = picture.shape[:2]
        size = np.rint(np.array([width, height]) * 640 / max(width, height)).astype(int).tolist()
        self._crop = Crop(np.array([width - 1, height - 1]) / 2, width, size=(size[0], size[1]))
        self._frame, self._clicks = self._crop.cut(picture), list[float]()
        for box in find_people(picture):
            corners = box[:2] + box[2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
            line(self._frame, self._crop.to_crop(corners), WHITE)
        for name in _TOOLS:
            setattr(self, name, list(marks.get(name) or []))
        self.tool = w.RadioButtons(options=list(_TOOLS), description="mark")
        self.tool.observe(lambda _: self._clicks.clear(), "value")
        self.lay_out([self.tool], [])
        self.on_click(self.click)

    def click(self, shown: np.ndarray) -> None:
        """Add a pixel of the shown picture to the present mark."""
        self._clicks += self._crop.to_picture(shown).round().tolist()
        if len(self._clicks) == 2 * _TOOLS[self.tool.value]:
            setattr(self, self.tool.value, self._clicks)
            self._clicks = []
        self.redraw()

    def redraw(self) -> None:
        """Show the marks and their values."""
        canvas = self._frame.copy()
        for values in (*(getattr(self, name) for name in _TOOLS), self._clicks):
            xy = self._crop.to_crop(np.reshape(values, (-1, 2))) if len(values) else np.zeros((0, 2))
            line(canvas, xy if values is not self.athlete else xy[:0], YELLOW, 2)
            dots(canvas, xy[:1] if values is self.athlete else xy, YELLOW)
        self.show(canvas, "\n".join(f"{name} = {getattr(self, name)}" for name in _TOOLS))


class CandidateProbe(Panel):
    """A point's 36 candidates in any frame of a fall."""

    def __init__(self, trial: Trial, point: str = "left_ankle") -> None:
        self.trial, self._refined = trial, trial.points(KINEMATIC)
        self._frames = [np.frombuffer(jpeg(picture), np.uint8) for picture in trial.clip.pictures()]
        self.frame = w.IntSlider(3 * len(self._frames) // 4, max=len(self._frames) - 1, description="frame")
        self.point = w.Dropdown(
            options=np.array(trial.clip.skeleton.names)[trial.shared].tolist(), value=point, description="joint"
        )
        self.lay_out(controls := [self.frame, self.point], controls)

    def redraw(self) -> None:
        """Show one frame's candidates."""
        frame, point = self.frame.value, self.point.value
        picture = np.asarray(cv2.imdecode(self._frames[frame], cv2.IMREAD_COLOR_RGB))
        text = f"{point}, frame {frame} {self.trial.clip.phases[frame]}\nblue: candidates\nyellow: refined\nred: truth"
        self.show(candidates_picture(self.trial, picture, frame, point, self._refined), text)
