"""Tables as people and spreadsheets save them. Every table that jumpkp reads or writes comes through here."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, index_of
from .files import PathLike, atomic

_BLANK = ("", "nan", "na", "n/a", "#n/a", "null")
_GROUPED = r"[+-]?[1-9]\d{0,2}[%s]\d{3}"
#: Our own units, as people add them to a header. A column in any other unit is not taken for ours.
_UNIT = re.compile(r"[(\[](s|sec|seconds|px|pixels|deg|degrees|°)[)\]]")
#: A spreadsheet would run a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from None


def as_text(value: str) -> str:
    """A cell that no spreadsheet takes for a formula. `Table.text` undoes it."""
    return f"'{value}" if _FORMULA.match(value) else value


def write_table(path: PathLike, table: pd.DataFrame, **options: object) -> Path:
    """Write a CSV file atomically, with names kept as text."""
    safe = table.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).rename(
        columns=lambda c: as_text(str(c))
    )
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", **options)
    return Path(path)


@dataclass(frozen=True)
class Table:
    """Cells by column name, with the file's own row numbers for messages."""

    path: PathLike
    columns: dict[str, list[str]]
    rows: list[int]
    delimiter: str

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, index: int) -> str:
        """The file and row of an entry."""
        return f"{self.path}, row {self.rows[index]}"

    @contextmanager
    def row(self, index: int) -> Iterator[None]:
        """Errors raised in this block name the file and row."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where(index)}: {error}") from None

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        """Stop at the first entry that is wrong."""
        if np.any(wrong):
            raise InputError(f"{self.where(int(np.argmax(wrong)))}: {cause}")

    def refuse_repeats(self, what: str, *keys: Sequence | np.ndarray) -> None:
        """Stop at the first entry whose keys an earlier one has."""
        self.refuse(pd.DataFrame(dict(enumerate(keys))).duplicated().to_numpy(), f"this {what} is listed twice")

    def text(self, name: str) -> list[str]:
        """A column of names."""
        return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in self.columns[name]]

    def choices(self, name: str, valid: Sequence[str]) -> np.ndarray:
        """A column's positions among the valid names."""
        positions = []
        for index, cell in enumerate(self.text(name)):
            with self.row(index):
                positions.append(index_of(cell, valid, name))
        return np.array(positions, int)

    def numbers(self, *names: str, blanks: bool = False, whole: bool = False) -> np.ndarray:
        """Columns (rows, names) of numbers with decimal points or commas; NaN for blank cells, if allowed."""
        cells = pd.Series([cell for name in names for cell in self.columns[name]], dtype=object)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
        odd = cells[~np.isfinite(values)].astype(str).str.replace("\u2212", "-")

        def refuse(wrong: pd.Series, cause: str) -> None:
            if wrong.any():
                column, index = divmod(int(wrong.idxmax()), len(self))
                raise InputError(f"{self.where(index)}: {names[column]} is {cells[wrong.idxmax()]!r}, which {cause}")

        ambiguous = "could have a decimal mark or a thousands separator; save numbers without grouping"
        if odd.str.contains(",").any():
            grouped = odd.str.fullmatch(_GROUPED % ",")
            plainly_decimal = (odd.str.contains(",") & ~grouped).any() or self.delimiter == ";"
            dotted = cells.astype(str).str.contains(".", regex=False)
            refuse(grouped & (whole or dotted.any() or not plainly_decimal), ambiguous)
            refuse(cells.astype(str).str.fullmatch(_GROUPED % "."), ambiguous)
        elif self.delimiter == ";" and ((values >= 100) & (values % 1 == 0)).any():
            # 998 beside 1.002, and no point that is plainly decimal.
            grouped = cells.str.fullmatch(r"[1-9]\.\d{3}")
            refuse(grouped & (grouped == cells.str.contains(".", regex=False)).all(), ambiguous)
        values[odd.index] = pd.to_numeric(odd.str.replace(",", "."), errors="coerce")
        empty = odd.str.lower().isin(_BLANK) & blanks
        refuse(~empty & ~np.isfinite(values[odd.index]), "is not a number")
        if whole:
            refuse(pd.Series((values % 1 > 0) | (values < 0)), "is not a whole number from 0 up")
            refuse(
                cells.astype(str).str.fullmatch(_GROUPED % ".") & (self.delimiter == ";"), "may be grouped in thousands"
            )
        return values.reshape(len(names), len(self)).T


def _column_name(cell: str) -> str:
    return "_".join(_UNIT.sub("", cell.lower()).split())


def read_table(path: PathLike, required: Sequence[str], by_position: bool = False) -> Table:
    """Read a table separated by commas, semicolons or tabs, from the row that names the required columns.

    With ``by_position``, the header's words do not matter: it is the first row with enough cells.
    """
    text = read_text(path)
    nearest: set[str] = set()
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                header = [_column_name(cell) for cell in cells]
                if by_position and sum(map(bool, header)) >= len(required) and not set(required) <= set(header):
                    header = [*required, *[""] * (len(header) - len(required))]
                nearest = max(nearest, set(header) & set(required), key=len)
                if set(required) <= set(header) or reader.line_num > 50:
                    break
            if len(nearest) == len(required):
                rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                return _table(path, header, rows, required, delimiter)
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}") from None
    missing = [name for name in required if name not in nearest]
    raise InputError(f"{path}: found no header row with the columns {', '.join(missing[:8])}")


def _table(
    path: PathLike, header: list[str], rows: list[tuple[int, list[str]]], required: Sequence[str], delimiter: str
) -> Table:
    for name in required:
        if header.count(name) > 1:
            raise InputError(f"{path}: two columns are called {name}")
    kept = {}
    for number, cells in rows:
        comment = cells[:1] and cells[0].startswith("#") and not any(cells[1:])
        if (
            not any(cells)
            or comment
            or (_column_name(cells[0]) == header[0] and list(map(_column_name, cells)) == header)
        ):
            continue
        if "\n" in (joined := "\0".join(cells)) and joined.partition("\n")[2].count(delimiter) >= len(required) - 1:
            first = number - joined.count("\n")
            raise InputError(f"{path}, row {first}: a quotation mark is not closed, and swallows the rows after it")
        if any(cells[len(header) :]):
            raise InputError(f"{path}, row {number}: more cells than the header has; are decimal commas unquoted?")
        kept[number] = cells + [""] * (len(header) - len(cells))
    columns = {name: [cells[i] for cells in kept.values()] for i, name in enumerate(header)}
    return Table(path, columns, list(kept), delimiter)
