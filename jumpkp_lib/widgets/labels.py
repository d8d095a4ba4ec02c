"""Widgets on labelled photos: reviewing masks, and watching true points being made."""

from collections.abc import Sequence
from functools import cache

import ipywidgets as w

from ..data.sample import Sample
from ..geometry.figure import REASONS
from ..io.files import PathLike
from ..masks.generate import Masked
from ..masks.reviews import add_review, read_reviews
from ..pictures.truth import Construction, mask_picture
from ..queries import PART_NAMES, Queries
from .panel import Panel, slider


class MaskReview(Panel):
    """Keep or reject masks, the worst first. Each decision is written to the file ``reviews`` at once."""

    def __init__(self, masked: Sequence[Masked], reviews: PathLike) -> None:
        self.masked, self.reviews = sorted(masked, key=lambda item: item.quality), reviews
        self.index = w.IntSlider(0, max=len(masked) - 1, description="mask")
        buttons = w.HBox(
            [self.button("Keep", lambda: self.decide(True)), self.button("Reject", lambda: self.decide(False))]
        )
        self.lay_out([self.index, buttons], [self.index])

    def decide(self, keep: bool) -> None:
        """Record a decision and go on to the next mask."""
        item = self.masked[self.index.value]
        add_review(self.reviews, item.key, item.sample.name, keep)
        self.index.value = min(self.index.value + 1, self.index.max)
        self.redraw()

    def redraw(self) -> None:
        """Show the mask and what will become of it."""
        item = self.masked[self.index.value]
        review = read_reviews(self.reviews).get(item.key)
        fate = "kept" if (item.passes if review is None else review) else "sorted out"
        reason = "without a review" if review is None else "by your review"
        self.show(mask_picture(item.sample, 440), f"{item.sample.name}: quality {item.quality:.2f}, {fate} {reason}")


class TruthProbe(Panel):
    """Sliders for one true point, drawn with its construction."""

    def __init__(self, sample: Sample, part: str = "left_knee") -> None:
        picture, self.figure = sample.picture(), sample.figure()
        self._construction = cache(lambda name: Construction(picture, self.figure, name, 440))
        self.part = w.Dropdown(options=PART_NAMES, value=part, description="part")
        self.along, self.across = slider("along", 0.4, 0, 1), slider("across", 0.6, -1, 1)
        self.lay_out(controls := [self.part, self.along, self.across], controls)

    def redraw(self) -> None:
        """Show the construction, or why there is no such point."""
        part, along = self.part.value, self.along.value
        across = abs(self.across.value) if part == "head" else self.across.value
        query = Queries.on(part, along, across)
        self.show(
            self._construction(part).draw(along, across),
            f"{query.names[0]}: {REASONS[self.figure.points(query).reason[0]]}",
        )
