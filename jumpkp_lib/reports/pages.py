"""Executed notebooks as single HTML files that need no network, and the index that links them."""

import copy
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

from jinja2 import DictLoader
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from ..io.files import write_text
from ..io.outputs import sets_in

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
#code:not(:checked) ~ .cell:not(.celltag_parameters, .celltag_injected-parameters, .celltag_method) .input {
  display: none }
#code { margin-left: 2em }
.still { display: flex; flex-wrap: wrap; gap: 1em; margin: 0; align-items: flex-start }
.still figcaption { white-space: pre-wrap; flex: 1; min-width: 14em; font-size: 14px }
.failed { background: #ffebe9; border: 1px solid #cf222e; padding: .6em 1em; white-space: pre-wrap }
math[display=block] { margin: .8em 0; overflow-x: auto }
li { margin: .5em 0 }
"""


class _MathML(IPythonRenderer):
    """Browsers draw MathML themselves, so equations need no script."""

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def inline_math(self, body: str) -> str:
        return convert(body)


class _Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> str:  # type: ignore[override]
        return MarkdownWithMath(renderer=_MathML(escape=False)).render(source)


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
    exporter = _Exporter(template_name="classic", template_file="body", extra_loaders=[loader])
    body, _ = exporter.from_notebook_node(_without_widgets(notebook))
    menu = f'<a href="index.html">All reports</a><input type="checkbox" id="code"{" checked" * bool(failure)}>'
    menu += '<label for="code">Show code</label>'
    notice = f'<p class="failed">{escape(failure)}</p>' if failure else ""
    title = (
        notebook.cells[0].source.partition("\n")[0].lstrip("# ") if not failure else failure.partition(" in cell")[0]
    )
    write_text(path, _page(title, menu + notice + body))


def write_index(folder: Path, path: Path) -> None:
    """Write to ``path`` an index of every report in a folder, each with the tables and other files of its run."""

    def link(name: str) -> str:
        return f'<a href="{quote(name)}">{escape(Path(name).name)}</a>'

    entries, files = [], {name: list(one.files) for one in sets_in(folder) for name in one.files}
    for report in sorted(folder.glob("[0-9][0-9]_*.html")):
        title = re.search("<title>([^<]*)</title>", report.read_text(encoding="utf-8", errors="replace"))
        others = " · ".join(link(name) for name in files.get(report.name, ()) if name != report.name)
        entries.append(f"<li>{link(report.name)}: {title[1] if title else ''}<br><small>{others}</small></li>")
    write_text(path, _page("jumpkp reports", f"<h1>jumpkp reports</h1><ul>{''.join(entries)}</ul>"))
