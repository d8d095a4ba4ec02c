"""``jumpkp predict``: photos, folders and clips in; ``points.csv``, overlays and exports out."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from .errors import InputError
from .io.files import PathLike, atomic
from .io.photos import PHOTO_SUFFIXES, read_photo, write_photo
from .io.points_file import HEADER, PointsWriter, points_file
from .io.user_files import named_queries, read_boxes, source_key
from .io.video import VIDEO_SUFFIXES, DamagedClip
from .models.interface import Model
from .models.loading import find_athlete, load_model
from .pictures.overlay import draw, write_overlay_video
from .queries import Queries
from .tracking.track import track_clip

_ENDINGS = ("_overlay.jpg", "_overlay.mp4", "_angles.png")
_MOST_MARKS = 200


@dataclass
class Outcome:
    """How many files gave rows, what the user should know, and a sentence for each failed or damaged file."""

    finished: int = 0
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def _is_ours(table: Path) -> bool:
    """Whether a file is a ``points.csv`` that jumpkp wrote."""
    if not table.is_file():
        return False
    with table.open("rb") as file:
        return file.readline(len(HEADER)) == HEADER.encode()


def _files_in(folder: Path) -> list[Path]:
    """A folder's photos and clips, without hidden files or the overlays of an earlier run."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in PHOTO_SUFFIXES + VIDEO_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.name.endswith(_ENDINGS) and _is_ours(path.parent / "points.csv"))
    ]


def name_sources(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    depths = dict.fromkeys((Path(path).parent.resolve() / path.name for path in paths), 1)
    while True:
        names = {path: Path(*path.parts[-depth:]).as_posix() for path, depth in depths.items()}
        counts = Counter(names.values())
        if len(counts) == len(names):
            return names
        depths = {path: depth + (counts[names[path]] > 1) for path, depth in depths.items()}


def _stems(names: dict[Path, str], out: Path) -> dict[Path, Path]:
    """Where each source's own outputs start: unique on any file system, and never leading onto an input."""
    stems, taken = {}, set()
    for path, name in names.items():
        stem = base = name.rpartition(".")[0].replace("/", "_") or name
        number = 1
        while stem.casefold() in taken or any(out.resolve() / f"{stem}{ending}" in names for ending in _ENDINGS):
            number += 1
            stem = f"{base}_{number}"
        taken.add(stem.casefold())
        stems[path] = out / stem
    return stems


def _match_boxes(names: dict[Path, str], file: PathLike, outcome: Outcome) -> dict[Path, np.ndarray]:
    """A row's source is a file name, with folders if need be. A row that fits several files is refused."""
    boxes, matched, users = read_boxes(file), {}, Counter[tuple[str, ...]]()
    for path in names:
        parts = source_key(path)
        if key := next((parts[i:] for i in range(len(parts)) if parts[i:] in boxes), None):
            matched[path], users[key] = boxes[key][min(boxes[key])], users[key] + 1
    for key, count in users.items():
        if count > 1:
            raise InputError(f"{file}: source {'/'.join(key)!r} fits {count} files; write it with its folder")
    if not matched:
        raise InputError(f"{file}: no source in it is the name of an input, such as {next(iter(names.values()))!r}")
    unused, boxless = [key for key in boxes if key not in users], [names[path] for path in names if path not in matched]
    if unused and boxless:
        outcome.notes.append(
            f"{file}: {'/'.join(unused[0])!r} is not an input, and {boxless[0]!r} has no box. "
            f"The most prominent person was taken in {len(boxless)} of the files."
        )
    return matched


@dataclass(frozen=True)
class _Job:
    queries: Queries
    model: Model
    writer: PointsWriter
    overlay: bool
    slow_motion: float
    metres_per_pixel: float | None

    @property
    def marks(self) -> Queries | None:
        return self.queries if self.queries.given_names is not None and len(self.queries) <= _MOST_MARKS else None

    def photo(self, path: Path, name: str, stem: Path, box: np.ndarray | None) -> bool:
        picture = read_photo(path)
        athlete = find_athlete(picture, box, self.model)
        xy, confidence = athlete.points(self.queries)
        self.writer.write(name, 0, 0.0, xy, confidence)
        if self.overlay:
            write_photo(f"{stem}_overlay.jpg", draw(picture, athlete, self.marks))
        return bool(np.isfinite(xy).any())

    def clip(self, path: Path, name: str, stem: Path, box: np.ndarray | None) -> bool:
        from .analysis.exports import write_all
        from .analysis.motion import Motion

        track = track_clip(path, box, self.model, outlines=self.overlay or not self.queries.is_joint.all())
        self.writer.write_track(name, track.times, track.body)
        motion = Motion(track, self.slow_motion, self.metres_per_pixel)
        write_all(stem, motion, self.queries)
        if self.overlay:
            from .pictures.motion import plot_angles

            write_overlay_video(f"{stem}_overlay.mp4", path, track, self.marks)
            with atomic(f"{stem}_angles.png") as scratch:
                plot_angles(motion).savefig(scratch)
        return bool(track.body.found.any())


def predict(
    inputs: Sequence[PathLike],
    out: PathLike,
    points: PathLike = "joints",
    boxes: PathLike | None = None,
    model: PathLike | None = None,
    overlay: bool = True,
    slow_motion: float = 1.0,
    metres_per_pixel: float | None = None,
) -> Outcome:
    """Answer ``points`` ("joints", "grid" or a query file) on every input. A bad file does not stop the rest."""
    out, outcome, files = Path(out), Outcome(), []
    table = out / "points.csv"
    if any(given and Path(given).resolve() == table.resolve() for given in (points, boxes, *inputs)):
        raise InputError(f"{table} is an input and would be overwritten; choose another output folder")
    if table.exists() and not _is_ours(table):
        raise InputError(f"{table} is not as jumpkp wrote it and would be overwritten; choose another output folder")
    queries = named_queries(points)
    for path in map(Path, inputs):
        files += (found := _files_in(path) if path.is_dir() else [path])
        outcome.problems += [] if found else [f"{path}: there is no photo or clip in this folder"]
    names = name_sources(files)
    stems, chosen = _stems(names, out), _match_boxes(names, boxes, outcome) if boxes and names else {}
    loaded = load_model(model)
    with points_file(table, queries) as writer:
        job = _Job(queries, loaded, writer, overlay, slow_motion, metres_per_pixel)
        for path, name in tqdm(names.items(), "files", leave=False, disable=len(names) < 2 or None):
            work = job.clip if path.suffix.lower() in VIDEO_SUFFIXES else job.photo
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", DamagedClip)
                try:
                    outcome.notes += (
                        [] if work(path, name, stems[path], chosen.get(path)) else [f"{name}: nobody found"]
                    )
                    outcome.finished += 1
                except InputError as error:
                    outcome.problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            outcome.problems += {str(warning.message) for warning in caught if warning.category is DamagedClip}
        if not outcome.finished:
            raise InputError("\n".join(outcome.problems))
    return outcome
