"""The inputs of one command: which files they are, what each is called, and the user's boxes for each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from .errors import InputError
from .io.files import PathLike
from .io.outputs import TABLE, sets_in
from .io.user_files import read_boxes, source_key
from .io.video import kind_of


@dataclass
class Outcome:
    """How many inputs gave rows, what the user should know, and a sentence for each failed or damaged file."""

    finished: int = 0
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def report(self, problem: str) -> None:
        """Add a problem, unless it is known."""
        self.problems += [] if problem in self.problems else [problem]


def _files_in(folder: Path, outcome: Outcome) -> list[Path]:
    """A folder's files at any depth, without hidden ones and without jumpkp's own results."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    results = {
        parent / name
        for parent in {path.parent for path in paths}
        for written in sets_in(parent)
        for name in (*written.files, TABLE)
    }
    if skipped := [str(path.relative_to(folder)) for path in paths if path in results]:
        outcome.notes.append(f"{folder}: skipped jumpkp's own results ({', '.join(skipped)})")
    return [path for path in paths if path not in results]


def list_inputs(inputs: Sequence[PathLike], as_frames: bool, outcome: Outcome) -> dict[Path, str]:
    """Each input's kind: "photo", "clip" or "damaged". With ``as_frames``, a folder is one clip.

    Whatever is skipped or cannot be read is named in the outcome.
    """
    kinds: dict[Path, str] = {}
    for given in map(Path, inputs):
        if as_frames and given.is_dir():
            kinds[given.resolve()] = "clip"
            continue
        found = {path: kind_of(path) for path in (_files_in(given, outcome) if given.is_dir() else [given])}
        for path, (kind, reason) in found.items():
            if kind == "other" and path != given:
                outcome.notes.append(f"skipped {reason}")
            else:
                kinds[path.parent.resolve() / path.name] = "damaged" if reason else kind
                outcome.problems += [reason] if reason else []
        if given.is_dir() and all(kind == "other" for kind, _ in found.values()):
            outcome.problems.append(f"{given}: there is no photo or clip in this folder")
    return kinds


def name_sources(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    depths = dict.fromkeys(paths, 1)
    while True:
        names = {path: Path(*path.parts[-depth:]).as_posix() for path, depth in depths.items()}
        counts = Counter(names.values())
        if len(counts) == len(names):
            return {path: name.encode(errors="replace").decode() for path, name in names.items()}
        depths = {path: depth + (counts[names[path]] > 1) for path, depth in depths.items()}


def match_boxes(names: dict[Path, str], file: PathLike, outcome: Outcome) -> dict[Path, dict[int, np.ndarray]]:
    """Each input's boxes by frame. A row's source is a file name, with folders if need be.

    A row that fits several inputs is refused. So is one that fits none while an input has no box, since a misspelt name
    would put another person in the athlete's place.
    """
    boxes, matched, users = read_boxes(file), {}, Counter[tuple[str, ...]]()
    for path in names:
        parts = source_key(path)
        if key := next((parts[i:] for i in range(len(parts)) if parts[i:] in boxes), None):
            matched[path], users[key] = boxes[key], users[key] + 1
    for key, count in users.items():
        if count > 1:
            raise InputError(f"{file}: source {'/'.join(key)!r} fits {count} files; write it with its folder")
    unused = ["/".join(key) for key in boxes if key not in users]
    boxless = [name for path, name in names.items() if path not in matched]
    if boxless and (unused or not matched):
        nearest = get_close_matches(boxless[0].casefold(), unused, n=1, cutoff=0)
        cause = f", and its source {nearest[0]!r} is not an input" if nearest else ""
        raise InputError(f"{file}: there is no box for {boxless[0]!r}{cause}. Correct the name, or leave that file out")
    if boxless:
        outcome.notes.append(f"{file} has no box for {', '.join(boxless)}, so the athlete was chosen by default there")
    return matched
