import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from jumpkp_lib.errors import InputError
from jumpkp_lib.reports.runner import NOTEBOOKS, defaults_of, run_notebooks

PANEL = """
import numpy as np
from tqdm.auto import tqdm
from jumpkp_lib.widgets.panel import Panel
class Grey(Panel):
    def redraw(self):
        self.show(np.full((8, 8, 3), 99, np.uint8), folder)
for _ in tqdm(range(2)):
    pass
panel = Grey()
panel.lay_out([], [])
panel
"""


def notebook(folder, name, *sources):
    parameters = new_code_cell('folder = "runs/k=12"\ncount = 1\nbar = []', metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell(f"# {name}"), parameters, *map(new_code_cell, sources)]
    nbformat.write(new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}), folder / f"{name}.ipynb")


def test_the_notebooks_are_committed_clean_with_parameters_and_a_seed():
    paths = sorted(NOTEBOOKS.glob("*.ipynb"))
    assert [path.name[:2] for path in paths] == [f"0{i}" for i in range(8)]
    for path in paths:
        assert {"seed", "profile", "out"} <= set(defaults_of(path))
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


def test_reports_are_offline_keep_stills_and_survive_a_failure(tmp_path):
    notebook(tmp_path, "00_fails", "print('got', 'this far')", "ratio = 1 / 0")
    notebook(tmp_path, "01_widget", "print(repr(count + 1), bar)", PANEL)
    text = 'k=7 "); <script>alert(1)</script> {x} \\'
    (failure,) = run_notebooks(
        [], tmp_path / "out", "quick", None, {"folder": text, "count": "41", "bar": "1, 2"}, tmp_path
    )
    assert re.match(r"00_fails failed in cell \d \(ratio = 1 / 0\): ZeroDivisionError", failure)
    partial, page, index = (
        (tmp_path / "out" / f"{name}.html").read_text() for name in ("00_fails", "01_widget", "index")
    )
    assert "got this far" in partial and "ZeroDivisionError" in partial and 'href="01_widget.html"' in index
    assert "42 [1.0, 2.0]" in page and "); &lt;script&gt;alert(1)&lt;/script&gt; {x} \\" in page
    assert 'src="data:image/jpeg' in page and not re.search(r"<script|HBox\(|0/2|(src|href)=.http", page)


@pytest.mark.parametrize(
    ("numbers", "given", "message"),
    [(["9"], {}, "no notebook 09"), (["6"], {"clp": "a"}, "'clip'"), (["6"], {"seed": "x"}, "seed takes")],
)
def test_bad_arguments_stop_before_anything_runs(tmp_path, numbers, given, message):
    with pytest.raises(InputError, match=message):
        run_notebooks(numbers, tmp_path, "quick", None, given)
    assert not list(tmp_path.iterdir())
