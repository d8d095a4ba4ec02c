"""Widgets on clips: marking a frame."""

import ipywidgets as w
import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.crop import Crop
from ..pictures.overlay import WHITE, YELLOW, dots, line
from .panel import Panel

_TOOLS = {"athlete": 1, "known_length": 2, "bar": 2}


class Marker(Panel):
    """Click on a frame to choose the athlete (one click), a known length (two) or the bar line (two).

    Each mark is an attribute of that name: a flat list of pixel coordinates, empty until it is complete.
    """

    athlete: list[float]
    known_length: list[float]
    bar: list[float]

    def __init__(self, picture: np.ndarray, boxes: ArrayLike = (), **marks: list[float]) -> None:
        """``boxes`` (n, 4) of x, y, width and height are people to outline."""
        for name in ("known_length", "bar"):
            if len(marks.get(name) or ()) not in (0, 4):
                raise InputError(f"{name} takes four numbers: x1, y1, x2, y2")
        if len(marks.get("athlete") or ()) not in (0, 2, 4):
            raise InputError("athlete takes a point x, y or a box x, y, width, height")
        height, width = picture.shape[:2]
        size = np.rint(np.array([width, height]) * 640 / max(width, height)).astype(int).tolist()
        self._crop = Crop(np.array([width - 1, height - 1]) / 2, width, size=(size[0], size[1]))
        self._frame, self._clicks = self._crop.cut(picture), list[float]()
        for box in np.reshape(boxes, (-1, 4)):
            corners = box[:2] + box[2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
            line(self._frame, self._crop.to_crop(corners), WHITE)
        for name in _TOOLS:
            setattr(self, name, list(marks.get(name) or []))
        self.tool = w.RadioButtons(options=list(_TOOLS), description="mark")
        self.tool.observe(lambda _: self._clicks.clear(), "value")
        self.lay_out([self.tool, self.button("Clear this mark", self.clear)], [])
        self.on_click(self.click)

    def click(self, shown: np.ndarray) -> None:
        """Add a pixel of the shown picture to the present mark."""
        self._clicks += self._crop.to_picture(shown).round().tolist()
        if len(self._clicks) == 2 * _TOOLS[self.tool.value]:
            setattr(self, self.tool.value, self._clicks)
            self._clicks = []
        self.redraw()

    def clear(self) -> None:
        """Remove the present mark."""
        setattr(self, self.tool.value, [])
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
