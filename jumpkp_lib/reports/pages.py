"""Executed notebooks as single HTML files that need no network, and the index that links them."""

import copy
import re
from html import escape
from pathlib import Path

from jinja2 import DictLoader
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from ..io.files import write_text

_WIDGET = "application/vnd.jupyter.widget-view+json"
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1c2128; max-width: 1040px; margin: 2em auto; padding: 0 1em }
h1 { line-height: 1.2 } h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dee4 } a { color: #0b62c4 }
img, video { max-width: 100%; height: auto } .anchor-link, .prompt { display: none }
pre { font-size: 13px; overflow-x: auto; margin: 0 } code { background: #f2f4f7; padding: 0 .2em }
.input_area { background: #f6f8fa; border-left: 3px solid #d8dee4; padding: .5em .8em; margin: .8em 0 }
.output_subarea { margin: .8em 0; overflow-x: auto } .c1, .sd { color: #68727d } .k, .kn, .ow, .kc { color: #a626a4 }
.s1, .s2, .sa { color: #26732b } .mi, .mf { color: #986801 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; border: 0 }
td, th { padding: .25em .45em; border: 0; border-bottom: 1px solid #e6eaee; text-align: right }
tbody th { text-align: left; white-space: nowrap }
#code:not(:checked) ~ .cell:not(.celltag_parameters, .celltag_injected-parameters) .input { display: none }
#code { margin-left: 2em }
.still { display: flex; flex-wrap: wrap; gap: 1em; margin: 0; align-items: flex-start }
.still figcaption { white-space: pre-wrap; flex: 1; min-width: 14em; font-size: 14px }
.failed { background: #ffebe9; border: 1px solid #cf222e; padding: .6em 1em; white-space: pre-wrap }
li { margin: .5em 0 }
"""


def _page(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head><body>\n{body}\n</body></html>\n'
    )


def _without_widgets(notebook: NotebookNode) -> NotebookNode:
    """Widgets need a kernel: a panel keeps its still, and a progress bar goes. So do papermill's own notices."""
    notebook = copy.deepcopy(notebook)
    notebook.metadata.pop("widgets", None)
    notebook.cells = [
        cell for cell in notebook.cells if "papermill-error-cell-tag" not in cell.metadata.get("tags", ())
    ]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                o for o in cell.outputs if o.get("data", {}).pop(_WIDGET, None) is None or "text/html" in o.data
            ]
    return notebook


def write_report(notebook: NotebookNode, path: Path, failure: str | None) -> None:
    """One notebook's report; ``failure`` is shown at the top."""
    loader = DictLoader({"body": "{% extends 'classic/base.html.j2' %}"})
    body, _ = HTMLExporter(template_name="classic", template_file="body", extra_loaders=[loader]).from_notebook_node(
        _without_widgets(notebook)
    )
    menu = f'<a href="index.html">All reports</a><input type="checkbox" id="code"{" checked" * bool(failure)}>'
    menu += '<label for="code">Show code</label>'
    notice = f'<p class="failed">{escape(failure)}</p>' if failure else ""
    title = notebook.cells[0].source.partition("\n")[0].lstrip("# ") if not failure else f"{path.stem} failed"
    write_text(path, _page(title, menu + notice + body))


def write_index(folder: Path) -> None:
    """``index.html``, with every report and result in the folder."""
    reports = []
    for path in sorted(folder.glob("[0-9][0-9]_*.html")):
        title = re.search("<title>([^<]*)</title>", path.read_text(encoding="utf-8"))
        reports.append(f'<li><a href="{escape(path.name)}">{escape(path.stem)}</a>: {title[1] if title else ""}</li>')
    tables = [f'<a href="results/{escape(p.name)}">{escape(p.name)}</a>' for p in sorted(folder.glob("results/*.csv"))]
    body = (
        f"<h1>jumpkp reports</h1><ul>{''.join(reports)}</ul><h2>Tables</h2><p>{' · '.join(tables) or 'None yet.'}</p>"
    )
    write_text(folder / "index.html", _page("jumpkp reports", body))
