"""What all widgets share: a picture beside controls, and a still of it for reports."""

import base64
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import cv2
import ipywidgets as w
import numpy as np
from ipyevents import Event

from ..errors import InputError


def jpeg(picture: np.ndarray) -> bytes:
    """An RGB picture as a JPEG file's bytes."""
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()


def slider(name: str, value: float, low: float, high: float) -> w.FloatSlider:
    """A slider in steps of 0.01."""
    return w.FloatSlider(value, min=low, max=high, step=0.01, description=name)


class Panel:
    """Subclasses call `lay_out` and write `redraw`, which calls `show`."""

    def lay_out(self, controls: Sequence[w.Widget], watched: Sequence[w.Widget]) -> None:
        """Put the controls beside the picture, and redraw whenever a watched one changes."""
        self.image = w.Image(
            format="jpeg", layout={"object_fit": "contain", "align_self": "flex-start", "max_width": "none"}
        )
        self.caption, self.text = w.HTML(), ""
        self.box = w.HBox(
            [self.image, w.VBox([*controls, self.caption], layout={"width": "380px"})], layout={"flex_flow": "row wrap"}
        )
        for control in watched:
            control.observe(self.guarded(lambda _: self.redraw()), "value")
        self.redraw()

    def redraw(self) -> None:
        """Show the controls' present state."""
        raise NotImplementedError

    def show(self, picture: np.ndarray, text: str) -> None:
        """Replace the picture and the words under the controls."""
        self.image.value = jpeg(picture)
        self.say(text)

    def say(self, text: str) -> None:
        """Replace the words alone. They stay plain text."""
        self.text, self.caption.value = (
            text,
            f'<div style="white-space: pre-wrap; line-height: 1.4">{escape(text)}</div>',
        )

    def guarded(self, action: Callable[[Any], object]) -> Callable[[Any], None]:
        """A callback whose errors appear in the panel; Jupyter would hide them in its log."""

        def run(event: Any) -> None:
            try:
                action(event)
            except (InputError, OSError) as error:
                self.say(str(error))

        return run

    def button(self, label: str, action: Callable[[], object]) -> w.Button:
        """A button for `lay_out`."""
        button = w.Button(description=label)
        button.on_click(self.guarded(lambda _: action()))
        return button

    def on_click(self, action: Callable[[np.ndarray], object]) -> None:
        """Call ``action`` with the pixel of the shown picture that was clicked."""
        self._events = Event(source=self.image, watched_events=["click"])
        self._events.on_dom_event(self.guarded(lambda event: action(np.array([event["dataX"], event["dataY"]], float))))

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        """JupyterLab shows the live widget; a report keeps the still."""
        source = base64.b64encode(self.image.value).decode()
        still = (
            f'<figure class="still"><img alt="A still of a widget" src="data:image/jpeg;base64,{source}">'
            f"<figcaption>{escape(self.text)}\n\n<em>In JupyterLab this is a live widget.</em></figcaption></figure>"
        )
        return self.box._repr_mimebundle_() | {"text/html": still, "text/plain": self.text}
