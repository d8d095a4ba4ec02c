"""A clip's results as files: the track, the tables of measures, and other tools' formats."""

from pathlib import Path
from typing import NamedTuple

from ...io.files import PathLike
from ...io.tables import write_table
from ...queries import Queries
from ..motion import Motion
from .keypoints import write_coco_results, write_deeplabcut
from .opensim_files import write_mot, write_trc

__all__ = ["Exported", "write_all", "write_coco_results", "write_deeplabcut", "write_mot", "write_trc"]


class Exported(NamedTuple):
    """The files written, and a sentence for each that could not be valid and was left out."""

    paths: list[Path]
    notes: list[str]


def write_all(stem: PathLike, motion: Motion, queries: Queries) -> Exported:
    """Write every file, under names that start with ``stem``. ``queries`` go into the DeepLabCut and TRC files."""
    track = motion.track
    results = [
        track.save(f"{stem}_track.npz"),
        write_coco_results(f"{stem}_coco.json", track),
        write_deeplabcut(f"{stem}_deeplabcut.csv", track, queries),
        write_trc(f"{stem}_markers.trc", motion, queries),
        write_mot(f"{stem}_angles.mot", motion),
        *(write_table(f"{stem}_{name}.csv", table, float_format="%.7g") for name, table in motion.tables().items()),
    ]
    return Exported([one for one in results if isinstance(one, Path)], [one for one in results if isinstance(one, str)])
