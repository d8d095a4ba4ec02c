"""What a notebook leaves behind: its tables and plots, and the record of how they were made."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from IPython.display import Markdown

from .. import __version__
from ..errors import index_of
from ..io.files import PathLike, atomic
from ..io.tables import write_table
from ..models.runtime import precision

_PACKAGES = ("numpy", "torch", "openvino", "transformers", "av")
T = TypeVar("T")


class Record:
    """Results go to ``out/results``."""

    def __init__(self, out: PathLike, profile: str, seed: int) -> None:
        self.out, self.seed = Path(out), seed
        self.results = self.out / "results"
        self.full = bool(index_of(profile, ("quick", "full"), "profile"))
        pd.set_option("display.precision", 2, "display.max_columns", 40, "display.max_rows", 100)

    def pick(self, quick: T, full: T) -> T:
        """The value for this run's profile."""
        return full if self.full else quick

    def table(self, name: str, table: pd.DataFrame | pd.Series) -> pd.DataFrame:
        """Write a table as ``name.csv``, and return it to be shown."""
        table = pd.DataFrame(table)
        unnamed = isinstance(table.index, pd.RangeIndex) and table.index.name is None
        write_table(self.results / f"{name}.csv", table.reset_index(drop=unnamed), float_format="%.5g")
        return table

    def plot(self, name: str, figure: Any) -> Any:
        """Write a figure as ``name.png``, and return it to be shown."""
        with atomic(self.results / f"{name}.png") as scratch:
            figure.savefig(scratch)
        return figure

    def provenance(self, data_hash: str) -> pd.DataFrame:
        """The seed, the data's hash and the versions. The parameters are in the notebook's first cells."""
        rows = {"profile": self.pick("quick", "full"), "seed": self.seed, "data hash": data_hash, "jumpkp": __version__}
        rows |= {"precision": precision(), "python": platform.python_version()}
        rows |= {name: version(name) for name in _PACKAGES}
        return pd.Series(rows, name="this run").to_frame()


def say(text: str) -> Markdown:
    """Our own sentence with measured figures in it. Never give it a user's text, which would be read as markup."""
    return Markdown(text)
