"""Cropped people of PASCAL-Person-Part: part masks that people drew, without joints or sides."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..io.files import PathLike
from ..io.photos import opened
from ..io.tables import read_table

#: The class of each kind of part. Hands and feet count with the segments before them.
CLASSES = {"forearm": 1, "hand": 1, "torso": 2, "lower_leg": 3, "foot": 3, "head": 4, "thigh": 5, "upper_arm": 6}


class PascalPerson(NamedTuple):
    """A photo, the person's box (x, y, width, height) in it, and each pixel's class (height, width)."""

    path: Path
    box: np.ndarray
    classes: np.ndarray


def read_pascal(folder: PathLike) -> list[PascalPerson]:
    """Read a folder with ``images/``, ``masks/`` and ``boxes.csv``."""
    root, people = Path(folder), []
    table = read_table(root / "boxes.csv", ("source", "x", "y", "width", "height"))
    for name, box in zip(table.text("source"), table.numbers("x", "y", "width", "height"), strict=True):
        with opened(root / "masks" / f"{Path(name).stem}.png") as mask:
            people.append(PascalPerson(root / "images" / name, box, np.asarray(mask)))
    return people
