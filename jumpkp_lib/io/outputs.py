"""The one rule for outputs: jumpkp replaces only what it wrote itself, from the same input, and nobody has edited.

An input's files, and its rows of ``points.csv``, are a *set*, which is replaced whole or not at all. A set that may not
be replaced stays, and the new one gets another name. ``.jumpkp/`` in the output folder holds the hashes of what was
written, a lock, and the work of unfinished runs.
"""

import json
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from .files import PathLike, atomic, file_hash
from .points_file import replace_rows, row_hashes

FORMAT = 1
TABLE = "points.csv"
#: The input hash of a failed run's note or report, which the next run of that name replaces.
FAILED = "failed"


@dataclass
class OutputSet:
    """``name`` is the input's name, and ``input`` a hash of it. ``source`` is its name in the table, if it has rows."""

    name: str
    input: str
    stem: str
    source: str = ""
    #: Hashes of the files, by their paths in the folder, and of the rows.
    files: dict[str, str] = field(default_factory=dict)
    rows: str = ""
    #: The work folder of the run that claimed it.
    run: str = ""


@dataclass(frozen=True)
class Request:
    """What `Outputs.claim` needs: the stems to try in order, and every file that a set with some stem may get."""

    name: str
    input: str
    stems: Iterable[str]
    files: Callable[[str], Iterable[str]]
    has_rows: bool = False


def numbered(stem: str, ending: str = "") -> Iterator[str]:
    """``trial``, ``trial_2``, ``trial_3`` and so on, each with the ending."""
    return chain([stem + ending], (f"{stem}_{number}{ending}" for number in count(2)))


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


class Outputs:
    """A folder of results that several runs may share. Write into ``work``, then `publish`."""

    def __init__(self, folder: PathLike) -> None:
        self.folder, self._own = Path(folder).absolute(), Path(folder).absolute() / ".jumpkp"
        self._own.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._own / "lock")
        with self._lock:
            for left in self._own.glob("work-*"):
                # A run that is alive holds its folder's lock.
                with suppress(Timeout, OSError):
                    (free := FileLock(left / ".lock")).acquire(blocking=False)
                    _remove(left, free)
            self.work = Path(tempfile.mkdtemp(prefix="work-", dir=self._own))
            (alive := FileLock(self.work / ".lock", thread_local=False)).acquire()
        self.close = weakref.finalize(self, _remove, self.work, alive)

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _ledger(self) -> Iterator[dict[str, OutputSet]]:
        with self._lock:
            sets = {one.stem.casefold(): one for one in sets_in(self.folder)}
            try:
                yield sets
            finally:
                with atomic(self._own / "written.json", self.work) as scratch:
                    scratch.write_text(json.dumps({"format": FORMAT, "sets": [asdict(one) for one in sets.values()]}))

    def _obstacle(self, own: OutputSet, files: Iterable[str], rows: Mapping[str, str]) -> str | None:
        """A file that a set's replacement would touch, although it is not as the set left it."""
        for name in dict.fromkeys([*own.files, *files]):
            path = self.folder / name
            if path.is_symlink() or (path.exists() and not (path.is_file() and file_hash(path) == own.files.get(name))):
                return name
        return TABLE if own.source and rows.get(own.source, own.rows) != own.rows else None

    def _is_gone(self, own: OutputSet, rows: Mapping[str, str]) -> bool:
        left = own.source in rows or any((self.folder / name).exists() for name in own.files)
        return not left and not (own.run and (self._own / own.run).exists())

    def claim(self, requests: Sequence[Request]) -> list[OutputSet]:
        """For each request, the earlier set that it may replace, or a new one under names that are free."""
        with self._ledger() as sets:
            rows = row_hashes(self.folder / TABLE) if any(request.has_rows for request in requests) else None
            for stem, own in list(sets.items()):
                if (rows is not None or not own.source) and self._is_gone(own, rows or {}):
                    del sets[stem]
            earlier, claimed = dict[str, list[OutputSet]](), dict[int, OutputSet]()
            for own in sets.values():
                earlier.setdefault(own.input, []).append(own)
            # A file may be named with its folder in one run and without it in another, so equal names go first.
            for exact in (True, False):
                for index, request in enumerate(requests):
                    for own in earlier.get(request.input, ()) if index not in claimed else ():
                        fits = own.name == request.name or (request.has_rows and not exact)
                        if fits and not self._obstacle(own, request.files(own.stem), rows or {}):
                            claimed[index] = own
                            earlier[request.input].remove(own)
                            break
            sources = {*(rows or ()), *(own.source for own in sets.values())}
            for index, request in enumerate(requests):
                if index not in claimed:
                    claimed[index] = own = self._new(request, sets, sources)
                    sets[own.stem.casefold()] = own
                    sources.add(own.source)
            for own in claimed.values():
                own.run = self.work.name
            return [claimed[index] for index in range(len(requests))]

    def _new(self, request: Request, sets: Mapping[str, OutputSet], sources: set[str]) -> OutputSet:
        ending = Path(request.name).suffix
        names = (name for name in numbered(request.name.removesuffix(ending), ending) if name not in sources)
        source = next(names) if request.has_rows else ""
        for stem in request.stems:
            own = OutputSet(request.name, request.input, stem, source)
            if stem.casefold() not in sets and not self._obstacle(own, request.files(stem), {}):
                return own
        raise InputError(
            f"{self.folder / request.name} would be overwritten, but jumpkp did not write it from this input, "
            "or it has been edited since; choose another name or delete it"
        )

    def publish(self, results: Sequence[tuple[OutputSet, Mapping[str, Path], Path | None]]) -> list[str]:
        """Put claimed sets in place. Each comes with its files in ``work``, by final name, and its file of rows.

        Returns a sentence for each set that was not published, because something has changed since it was claimed.
        """
        problems, accepted = [], []
        with self._ledger() as sets:
            rows = row_hashes(self.folder / TABLE) if any(own.source for own, *_ in results) else {}
            for claimed, files, table in results:
                own = sets.setdefault(claimed.stem.casefold(), claimed)
                if obstacle := own.stem if own.input != claimed.input else self._obstacle(own, files, rows):
                    path = self.folder / obstacle
                    problems.append(f"{claimed.name}: {path} changed meanwhile and was kept; run again")
                else:
                    accepted.append((own, files, table))
            with self._set_aside(name for own, *_ in accepted for name in own.files):
                if tables := {own.source: table for own, _, table in accepted if table}:
                    with atomic(self.folder / TABLE, self.work) as scratch:
                        replace_rows(self.folder / TABLE, tables, scratch)
            for own, files, table in accepted:
                own.files, own.run = {name: file_hash(path) for name, path in files.items()}, ""
                own.rows = row_hashes(table)[own.source] if table else ""
                for name, path in files.items():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(path, self.folder / name)
        return problems

    @contextmanager
    def _set_aside(self, names: Iterable[str]) -> Iterator[None]:
        """Remove old files, but put them all back if one is in use or the block fails."""
        moved = {}
        with tempfile.TemporaryDirectory(dir=self.work) as aside:
            try:
                for index, path in enumerate(filter(Path.exists, (self.folder / name for name in names))):
                    moved[path] = shutil.move(path, Path(aside, str(index)))
                yield
            except BaseException:
                for path, kept in moved.items():
                    shutil.move(kept, path)
                raise

    def discard(self, unwanted: Callable[[OutputSet], bool]) -> None:
        """Delete the sets without rows for which ``unwanted`` holds, unless they have been edited."""
        with self._ledger() as sets:
            for stem, own in list(sets.items()):
                if not own.rows and unwanted(own) and not self._obstacle(own, (), {}):
                    with self._set_aside(own.files):
                        del sets[stem]

    def write(self, request: Request, write: Callable[[Path], object]) -> Path:
        """Claim, write and publish a set of one file, and return where it is."""
        (own,) = self.claim([request])
        (name,) = request.files(own.stem)
        try:
            write(staged := self.work / Path(name).name)
        except BaseException:
            self.discard(lambda other: other.stem == own.stem and not other.files)
            raise
        for problem in self.publish([(own, {name: staged}, None)]):
            raise InputError(problem)
        return self.folder / name


def sets_in(folder: PathLike) -> list[OutputSet]:
    """What jumpkp has written into a folder. Without a readable record of that, every file counts as the user's."""
    try:
        content = json.loads(Path(folder, ".jumpkp", "written.json").read_bytes())
        if content["format"] <= FORMAT:
            return [OutputSet(**one) for one in content["sets"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    raise InputError(f"{folder} was written by a newer jumpkp; choose another output folder")


def write_output(path: PathLike, input_hash: str, write: Callable[[Path], object]) -> Path:
    """Write one file that the user has named. Where the rule forbids replacing it, stop before ``write`` is called."""
    name = Path(path).name
    with Outputs(Path(path).parent) as outputs:
        outputs.write(Request(name, input_hash, [name], lambda stem: [stem]), write)
    return Path(path)
