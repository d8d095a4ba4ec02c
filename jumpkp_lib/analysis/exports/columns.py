"""What the writers share: wide tables of numbers, their columns' names, and the sentence for a file left out."""

import csv
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from ...io.files import PathLike, atomic

NOBODY = "nobody was found"


def not_written(path: PathLike, cause: str) -> str:
    """What a writer returns in place of a path."""
    return f"{Path(path).name} was not written: {cause}."


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with ``_2``, ``_3`` and so on after each that repeats an earlier one."""
    taken, result = set(names), dict[str, None]()
    for name in names:
        if name in result:
            name = next(numbered for i in count(2) if (numbered := f"{name}_{i}") not in taken)
            taken.add(name)
        result[name] = None
    return list(result)


def write_rows(path: PathLike, header: list[list], rows: Iterable[np.ndarray], delimiter: str, blank: str) -> Path:
    """Write header lines, and then rows of numbers as they come, with ``blank`` for NaN."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(header)
        for row in rows:
            line = delimiter.join(["%.10g"] * len(row)) % tuple(row.tolist())
            file.write(line.replace("nan", blank) + "\n")
    return Path(path)
