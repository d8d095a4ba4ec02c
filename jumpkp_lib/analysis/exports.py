"""Tracks in other tools' formats: COCO results, DeepLabCut CSV, and OpenSim's TRC and MOT."""

import csv
import json
from pathlib import Path

import numpy as np

from ..io.files import PathLike, atomic, write_text
from ..io.tables import as_text, write_table
from ..queries import Queries
from ..skeletons import COCO
from ..track import Track
from .motion import Motion

#: More points than this make no sense as columns or markers; `write_all` then exports the joints.
_MOST_MARKERS = 200


def write_coco_results(path: PathLike, track: Track) -> Path:
    """One result for each frame with the athlete in it. COCO's five face points are written as 0, 0, 0."""
    points = track.skeleton.convert(track.values.astype(float), COCO)
    points, boxes = np.where(np.isnan(points[..., :1]), 0, points).round(3), track.boxes().round(1)
    results = [
        {"image_id": frame, "category_id": 1, "keypoints": points[frame].ravel().tolist(),
         "score": round(points[frame, 5:, 2].mean(), 3), "bbox": boxes[frame].tolist()}
        for frame in np.flatnonzero(track.body.found).tolist()
    ]  # fmt: skip
    return write_text(path, json.dumps(results))


def _write_rows(
    path: PathLike, header: list[list], leading: list[np.ndarray], values: np.ndarray, delimiter: str, blank: str
) -> Path:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(header)
        line = delimiter.join(["%.10g"] * len(leading) + ["%.6g"] * values[0].size) + "\n"
        for *start, row in zip(*leading, values, strict=True):
            file.write((line % (*start, *row.ravel().tolist())).replace("nan", blank))
    return Path(path)


def write_deeplabcut(path: PathLike, track: Track, queries: Queries) -> Path:
    """DeepLabCut's single-animal CSV, in pixels."""
    names = [as_text(name) for name in queries.names]
    header = [
        ["scorer", *["jumpkp"] * 3 * len(names)],
        ["bodyparts", *np.repeat(names, 3)],
        ["coords", *["x", "y", "likelihood"] * len(names)],
    ]
    return _write_rows(path, header, [np.arange(len(track))], np.dstack(track.points(queries)), ",", "")


def write_trc(path: PathLike, motion: Motion, queries: Queries) -> Path:
    """Smoothed markers in the motion's unit, with Y up and Z zero, on real time."""
    xy, frames = motion.positions(queries) * (motion.scale, -motion.scale), len(motion.times)
    rate = f"{(frames - 1) / np.ptp(motion.times) if frames > 1 else 30:.7g}"
    header: list[list] = [
        ["PathFileType", 4, "(X/Y/Z)", "_".join(Path(path).name.split())],
        [
            "DataRate",
            "CameraRate",
            "NumFrames",
            "NumMarkers",
            "Units",
            "OrigDataRate",
            "OrigDataStartFrame",
            "OrigNumFrames",
        ],
        [rate, rate, frames, len(queries), motion.unit, rate, 1, frames],
        ["Frame#", "Time", *(cell for name in queries.names for cell in (as_text("_".join(name.split())), "", ""))],
        ["", "", *(f"{axis}{i + 1}" for i in range(len(queries)) for axis in "XYZ")],
        [],
    ]
    return _write_rows(
        path, header, [np.arange(frames) + 1, motion.times], np.dstack([xy, 0 * xy[..., :1]]), "\t", "NaN"
    )


def write_mot(path: PathLike, motion: Motion) -> Path:
    """The smoothed angles in degrees."""
    table = motion.angles().drop(columns="body_rotation_rate")
    lines = [
        "Coordinates",
        "version=1",
        f"nRows={len(table)}",
        f"nColumns={table.shape[1] + 1}",
        "inDegrees=yes",
        "endheader",
    ]
    return _write_rows(
        path, [*([line] for line in lines), ["time", *table]], [motion.times], table.to_numpy(), "\t", "NaN"
    )


def write_all(stem: Path, motion: Motion, queries: Queries) -> list[Path]:
    """Every export, the track itself and the tables of measures, in files whose names start with ``stem``."""
    track, markers = motion.track, queries if len(queries) <= _MOST_MARKERS else Queries.joints()
    return [
        track.save(f"{stem}_track.npz"),
        write_coco_results(f"{stem}_coco.json", track),
        write_deeplabcut(f"{stem}_deeplabcut.csv", track, markers),
        write_trc(f"{stem}_markers.trc", motion, markers),
        write_mot(f"{stem}_angles.mot", motion),
        write_table(f"{stem}_angles.csv", motion.angles().reset_index(), float_format="%.7g"),
        write_table(f"{stem}_flights.csv", motion.flights(), float_format="%.6g"),
    ]
