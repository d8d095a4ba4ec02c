"""``jumpkp run``: notebooks through papermill."""

import ast
import logging
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from ..errors import InputError, index_of
from .pages import write_index, write_report

_PACKAGE = Path(__file__).parents[1]
#: In an installed package, or beside it in a checkout.
NOTEBOOKS = next(filter(Path.is_dir, (_PACKAGE / "notebooks", _PACKAGE.parent / "notebooks")), _PACKAGE)


def defaults_of(notebook: Path) -> dict[str, Any]:
    """The names and values of a notebook's parameters cell."""
    cells = nbformat.read(notebook, 4).cells
    source = next(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    lines = [line for line in ast.parse(source).body if isinstance(line, ast.Assign)]
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}


def _typed(name: str, text: str, default: object) -> object:
    """A value from the command line, in the type of the parameter's default. Text stays text."""
    try:
        if isinstance(default, list):
            return [float(number) for number in text.strip("[]() ").replace(",", " ").split()]
        return type(default)(text)  # type: ignore[call-arg]
    except ValueError:
        kind = "numbers with commas between them" if isinstance(default, list) else f"a value like {default!r}"
        raise InputError(f"parameter {name} takes {kind}, not {text!r}") from None


def _choose(numbers: Sequence[str], folder: Path) -> list[Path]:
    notebooks = {path.name[:2]: path for path in sorted(folder.glob("[0-9][0-9]_*.ipynb"))}
    wanted = [number.partition("_")[0].zfill(2) for number in numbers]
    if unknown := [number for number in wanted if number not in notebooks]:
        raise InputError(f"there is no notebook {unknown[0]}; choose from {', '.join(notebooks)}")
    return [notebooks[number] for number in wanted or notebooks]


def _execute(notebook: Path, parameters: dict[str, object], report: Path) -> str | None:
    """Write the report, whole or partial. Returns what went wrong, if anything."""
    failure = None
    with tempfile.TemporaryDirectory() as folder:
        # A kernel of our own, since the user's "python3" may be another environment's.
        write_kernel_spec(Path(folder, "kernels", "jumpkp"))
        executed, search = (
            Path(folder, notebook.name),
            os.pathsep.join([folder, os.environ.get("JUPYTER_PATH", folder)]),
        )
        private = {"transport": "ipc", "ip": str(Path(folder, "kernel"))}
        try:
            with patch.dict(os.environ, JUPYTER_PATH=search):
                papermill.execute_notebook(
                    notebook,
                    executed,
                    parameters,
                    kernel_name="jumpkp",
                    shutdown_kernel="immediate",
                    config=Config(KernelManager=private if os.name == "posix" else {}),
                    progress_bar=sys.stderr.isatty(),
                    request_save_on_cell_execute=False,
                )
        except papermill.PapermillExecutionError as error:
            cause = error.evalue if error.ename == "InputError" else f"{error.ename}: {error.evalue}"
            start = error.source.strip().splitlines()[0][:70]
            failure = f"{notebook.stem} failed in cell {error.exec_count} ({start}): {cause}"
        except DeadKernelError:
            failure = f"{notebook.stem} failed: its kernel died, perhaps for lack of memory"
        write_report(nbformat.read(executed, 4), report, failure)
    return failure


def run_notebooks(
    numbers: Sequence[str],
    out: Path,
    profile: str,
    data: Path | None,
    given: Mapping[str, str],
    folder: Path = NOTEBOOKS,
) -> list[str]:
    """Run notebooks by number, or all. One that fails does not stop the others; returns a sentence for each."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    notebooks = {notebook: defaults_of(notebook) for notebook in _choose(numbers, folder)}
    if data and not data.exists():
        raise InputError(f"{data}: no such file or folder")
    known = sorted({name for defaults in notebooks.values() for name in defaults})
    if data and "data" not in known:
        raise InputError("none of these notebooks takes --data; 06 takes a video as -p clip FILE")
    values = {"profile": profile, "data": str(data or ""), "out": str(out)}
    values |= {known[index_of(name, known, "parameter")]: text for name, text in given.items()}
    runs = {
        nb: {name: _typed(name, text, own[name]) for name, text in values.items() if name in own}
        for nb, own in notebooks.items()
    }
    out.mkdir(parents=True, exist_ok=True)
    failures = []
    for notebook, parameters in runs.items():
        start = time.monotonic()
        failure = _execute(notebook, parameters, out / f"{notebook.stem}.html")
        write_index(out)
        failures += [failure] if failure else []
        print(f"{notebook.stem}: {'FAILED' if failure else 'done'} in {time.monotonic() - start:.0f} s", flush=True)
    return failures
