"""What a notebook leaves behind: its tables, plots and other files, and the record of how they were made."""

import platform
import shutil
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from IPython.display import Markdown

from .. import __version__
from ..errors import InputError, index_of
from ..io.files import PathLike, content_key
from ..io.outputs import Outputs, OutputSet, Request, numbered
from ..io.tables import write_table
from ..models.runtime import precision

_PACKAGES = ("numpy", "torch", "openvino", "transformers", "av")
T = TypeVar("T")


def publish_notebook(outputs: Outputs, name: str, input_hash: str, files: Mapping[str, Path]) -> OutputSet:
    """Put a notebook's files in place as one set. A second set's are ``name_2.html`` and the folder ``name_2``."""

    def place(stem: str, file: str) -> str:
        return f"{stem}.html" if file == f"{name}.html" else file if stem == name else f"{stem}/{file}"

    (own,) = outputs.claim([Request(name, input_hash, numbered(name), lambda stem: [place(stem, f) for f in files])])
    for problem in outputs.publish([(own, {place(own.stem, file): path for file, path in files.items()}, None)]):
        raise InputError(problem)
    return own


class Record:
    """The results of one run of the notebook ``name``. They appear in ``out`` when its last cell calls `provenance`."""

    def __init__(self, out: PathLike, profile: str, seed: int, name: str = "results") -> None:
        self.full = bool(index_of(profile, ("quick", "full"), "profile"))
        self.seed, self.name, self._outputs = seed, name, Outputs(out)
        self._files = self._outputs.work / "files"
        pd.set_option("display.precision", 2, "display.max_columns", 40, "display.max_rows", 100)

    def pick(self, quick: T, full: T) -> T:
        """The value for this run's profile."""
        return full if self.full else quick

    def path(self, name: str) -> Path:
        """Where to write the file that will be ``out/name``."""
        (path := self._files / name).parent.mkdir(parents=True, exist_ok=True)
        return path

    def table(self, name: str, table: pd.DataFrame | pd.Series) -> pd.DataFrame:
        """Write a table as ``results/name.csv``, and return it to be shown."""
        table = pd.DataFrame(table)
        unnamed = isinstance(table.index, pd.RangeIndex) and table.index.name is None
        write_table(self.path(f"results/{name}.csv"), table.reset_index(drop=unnamed), float_format="%.5g")
        return table

    def plot(self, name: str, plot: Any) -> Any:
        """Write a plot as ``results/name.png``, and return it to be shown."""
        plot.savefig(self.path(f"results/{name}.png"))
        return plot

    def provenance(self, data_hash: str, *inputs: object) -> pd.DataFrame:
        """Publish the files, and return the seed, the data's hash and the versions.

        They replace an earlier run's only if that had the same data, profile, seed and other ``inputs``.
        """
        copies = self._outputs.work / "copies"
        shutil.copytree(self.path("results").parent, copies, dirs_exist_ok=True)
        files = {path.relative_to(copies).as_posix(): path for path in sorted(copies.rglob("*")) if path.is_file()}
        own = publish_notebook(self._outputs, self.name, content_key(data_hash, self.full, self.seed, *inputs), files)
        if own.stem != self.name:
            print(f"Earlier results were kept. This run's are in {self._outputs.folder / own.stem}")
        rows = {"profile": self.pick("quick", "full"), "seed": self.seed, "data hash": data_hash, "jumpkp": __version__}
        rows |= {"precision": precision(), "python": platform.python_version()}
        rows |= {name: version(name) for name in _PACKAGES}
        return pd.Series(rows, name="this run").to_frame()


def say(text: str) -> Markdown:
    """Our own sentence with measured figures in it. Never give it a user's text, which would be read as markup."""
    return Markdown(text)
