"""An answer is reused only if its data, its settings and its code are the same."""

import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import jumpkp_lib as jk
from jumpkp_lib.io import assets
from jumpkp_lib.io.cache import cache_folder, cached_array
from jumpkp_lib.io.fingerprint import fingerprint
from jumpkp_lib.io.video import write_video
from jumpkp_lib.training.loop import Schedule, fit

CELL = """
import torch
POWER = 2
def distance(values):
    return (values - 1).abs().pow(POWER).mean()
class Frozen:
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.bias.requires_grad_(False)
class Task(torch.nn.Linear):
    def forward(self, batch):
        "The loss."
        next(steps)
        return {"loss": distance(super().forward(batch["x"]))}
    def describe(self):
        return "a line"
def draw(rng):
    return {"x": rng.random(2, "float32")}
"""


def steps_run(cell):
    """Train a task that a notebook's cell defines, and count the steps that were really taken."""
    exec(cell, names := {"__name__": "__main__", "steps": count()})
    torch.manual_seed(0)
    fit(names["Task"](2, 1), names["draw"], Schedule(3, batch=2))
    return next(names["steps"])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (".mean()", ".sum()", 3),
        ("POWER = 2", "POWER = 3", 3),
        ("rng.random(2, ", "2 * rng.random(2, ", 3),
        ("class Task(", "class Task(Frozen, ", 3),
        ("The loss.", "Another docstring.", 0),
        ("POWER = 2", "\n# a comment\nPOWER = 2\nUNRELATED = 5", 0),
        ("a line", "a method that training never calls", 0),
    ],
)
def test_training_starts_again_exactly_when_its_code_is_edited(old, new, expected):
    steps_run(CELL)
    assert steps_run(CELL.replace(old, new)) == expected


values = st.recursive(
    st.one_of(st.integers(0, 3), st.text("ab", max_size=2), st.none()),
    lambda inner: st.one_of(st.lists(inner, max_size=3), st.dictionaries(st.text("ab", max_size=1), inner, max_size=1)),
)


@given(values, values)
def test_arrays_are_reused_exactly_for_equal_data(first, second):
    def answer(value):
        return cached_array("test", lambda: np.array(repr(value))).item()

    assert (answer(first), answer(second)) == (repr(first), repr(second))
    assert (fingerprint(first) == fingerprint(second)) == (first == second)


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: data[:-1] + b"\x07", lambda data: b""])
def test_a_damaged_entry_is_made_again_and_a_whole_one_is_not(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("JUMPKP_CACHE", str(tmp_path))
    calls = count()

    def make():
        next(calls)
        return np.arange(9)

    cached_array("test", make)
    (entry,) = tmp_path.glob("test/*.npy")
    entry.write_bytes(entry.read_bytes())
    cached_array("test", make)
    assert next(calls) == 1
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached_array("test", make).tolist() == list(range(9)) and next(calls) == 3


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JUMPKP_CACHE", str(tmp_path / "file" / "cache"))
    assert cached_array("test", lambda: np.arange(3)).tolist() == [0, 1, 2]


def test_an_edit_of_the_head_is_seen_and_a_damaged_graph_is_made_again(tmp_path, photo, monkeypatch):
    copy = shutil.copytree(Path(jk.__file__).parent, tmp_path / "jumpkp_lib")
    own = tmp_path / "cache"
    own.mkdir()
    shutil.copy(assets.trunk_file(), own)
    code = f"import jumpkp_lib as jk; assert jk.find_athlete(jk.read_photo({str(photo)!r}), (247, 2, 122, 228)).found"
    jk.find_athlete(jk.read_photo(photo))
    for file in (cache_folder() / "networks").glob("*.*"):
        (own / "networks").mkdir(exist_ok=True)
        (own / "networks" / file.name).symlink_to(file)
    monkeypatch.setenv("JUMPKP_CACHE", str(own))

    def run():
        return subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    for file in [*own.glob("networks/*.bin"), *own.glob("networks/*.blob")]:
        if file.stat().st_size > 2e7:
            file.unlink()
            file.write_bytes(b"cut short")
    assert run().returncode == 0
    head = copy / "models" / "head.py"
    head.write_text(head.read_text().replace("        xy, answers = ", "        1 / 0\n        xy, answers = "))
    assert "ZeroDivisionError" in run().stderr


def test_a_hub_file_with_other_bytes_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMPKP_CACHE", str(tmp_path))
    revisions = []

    def serve(repository, name, revision, local_dir):
        revisions.append(revision)
        Path(local_dir, name).write_text("a newer model")
        return Path(local_dir, name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", serve)
    with pytest.raises(jk.InputError, match="wrong SHA-256"):
        assets.hub_folder("facebook/detr-resnet-50")
    assert len(revisions[0]) == 40


@pytest.mark.parametrize(
    "cell",
    [
        "@dataclass\nclass Loss:\n    key: str\n    weight: int\nf = Loss('knee', {n})",
        "def f(): return f.weight\nf.weight = {n}",
        "f = {{'knee': {n}}}.get",
        "class Scale:\n    def __mul__(self, x): return {n} * x\nf = Scale()",
        "class Rows(list): pass\nf = Rows([{n}])",
        "f = collections.defaultdict(lambda: {n})",
        "f = np.ma.array([5, 5, 5], mask=np.arange(3) == {n})",
        "f = itertools.cycle([{n}])",
        "@functools.singledispatch\ndef f(x): pass\nf.register(int, lambda x: {n})",
        "f = torch.zeros(1, requires_grad={n} == 1)",
        "f = pd.DataFrame({{'a': ['x', 'y'], 'b': [1, {n}]}})",
        "(folder / 'w.txt').write_text('1' * {n})\ndef f(): return (folder / 'w.txt').read_text()",
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_researchers_write_in_cells_counts(cell, tmp_path):
    def made(n):
        names = {"__name__": "__main__", "folder": tmp_path}
        exec("import collections, functools, itertools, torch, numpy as np, pandas as pd", names)
        exec("from dataclasses import dataclass\n" + cell.format(n=n), names)
        return names["f"]

    first = fingerprint(one := made(1))
    assert first == fingerprint(one) != fingerprint(made(2))


def test_what_cannot_be_read_is_never_reused():
    unreadable = (x for x in range(3))
    assert fingerprint(lambda: unreadable) != fingerprint(lambda: unreadable)


def test_a_second_process_finds_the_first_ones_work(tmp_path, frames, monkeypatch):
    clip = write_video(tmp_path / "a.mp4", ((i / 30, frames[20][:240, 200:420]) for i in range(3)))
    jk.track_clip(clip)
    # Other tests may add networks meanwhile, so the second process gets a cache of links to itself.
    link, hidden = lambda old, new: Path(new).symlink_to(old), shutil.ignore_patterns(".*")
    own = shutil.copytree(cache_folder(), tmp_path / "cache", ignore=hidden, copy_function=link)
    monkeypatch.setenv("JUMPKP_CACHE", str(own))
    entries = set(cache_folder().glob("*/*"))
    subprocess.run([sys.executable, "-c", f"import jumpkp_lib as jk; jk.track_clip({str(clip)!r})"], check=True)
    assert set(cache_folder().glob("*/*")) == entries
