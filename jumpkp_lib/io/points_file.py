"""``points.csv``: a row for every point in every frame, written as the frames come."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import numpy as np

from ..geometry.surface import Surface
from ..queries import Queries
from .files import PathLike, atomic
from .tables import as_text

HEADER = "source,frame,time,point,part,along,across,x,y,confidence\n"


def _cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([as_text(text.replace("\0", "")), ""])
    return line.getvalue()[:-3]


class PointsWriter:
    """A frame's rows are one formatting call, since a clip's grid has millions of them."""

    def __init__(self, file: TextIO, queries: Queries) -> None:
        self.file, self.queries = file, queries
        names = queries.names.tolist() if queries.given_names is None else map(_cell, queries.names.tolist())
        rows = zip(names, queries.part_names.tolist(), queries.along.tolist(), queries.across.tolist(), strict=True)
        labels = (
            f"{name},{part},{along:.6g},{across:.6g}" if part else f"{name},,," for name, part, along, across in rows
        )
        # The two NUL markers stand for the frame's own cells, and for the place where x begins.
        self._template = "".join(f"\0f{label.replace('%', '%%')}\0x%.2f,%.2f,%.3f\n" for label in labels)
        file.write(HEADER)

    def write(self, source: str, frame: int, time: float, xy: np.ndarray, confidence: np.ndarray) -> None:
        """Add one frame; x and y are empty where a point was not found."""
        text = self._template % tuple(np.column_stack([xy, confidence]).ravel().tolist())
        text = text.replace("\0xnan,nan", ",,").replace("\0x", ",")
        self.file.write(text.replace("\0f", f"{_cell(source)},{frame},{time:.6f},"))

    def write_track(self, source: str, times: np.ndarray, body: Surface) -> None:
        """Add every frame of a clip."""
        for frame, time in enumerate(times):
            self.write(source, frame, time, *body[frame].points(self.queries))


@contextmanager
def points_file(path: PathLike, queries: Queries) -> Iterator[PointsWriter]:
    """A writer whose file appears only if the block finishes."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield PointsWriter(file, queries)
