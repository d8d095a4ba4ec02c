"""What every model offers: encode a picture once, then answer queries."""

from typing import Protocol

import numpy as np

from ..geometry.surface import SECTIONS, Points, Surface, section_queries
from ..queries import Queries


class Athlete(Protocol):
    """One person on one encoded picture."""

    def points(self, queries: Queries) -> Points:
        """Each query's position in the picture, and its confidence."""


class Model(Protocol):
    """``head`` is the part code by which it addresses the head."""

    head: int

    @property
    def key(self) -> str:
        """All that its answers depend on: weights, settings and precision."""

    def encode(self, picture: np.ndarray, box: np.ndarray) -> Athlete:
        """Look at the person in a box (x, y, width, height) of an RGB picture."""


def surface_of(athlete: Athlete) -> Surface:
    """Any model's answer as joints and cross-sections."""
    if isinstance(athlete, Surface):
        return athlete
    joints, sections = (np.column_stack(athlete.points(queries)) for queries in (Queries.joints(), section_queries()))
    return Surface(joints, sections.reshape(*SECTIONS, 3))
