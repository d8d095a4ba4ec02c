"""The layout of the paper's jump-broadcast data set: reading, writing, and extracting its frames from videos."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tqdm.auto import tqdm

from ..body import JOINTS, box_around
from ..errors import InputError
from ..io.files import PathLike, atomic, write_text
from ..io.photos import write_photo
from ..io.tables import Table, as_text, read_table, write_table
from ..io.video import VIDEO_SUFFIXES, Clip
from .sample import MASK_STEP, SUBSETS, MaskFile, Sample

_SHORT = [name if "_" not in name else name[0] + name.partition("_")[2][:3] for name in JOINTS]
_JOINT_COLUMNS = [f"{name}_{field}" for name in _SHORT for field in "xys"]
_COLUMNS = ["event", "frame_num", "athlete", "slowmotion", *_JOINT_COLUMNS]
_BOX_FILE, _BOX_COLUMNS = "bboxes_segmentations.csv", ("image_id", "min_x", "min_y", "width", "height")
#: Our addition to the layout: ``image_id,joint`` for each joint, or "mask", that a model labelled.
_MODEL_LABELLED, _LABELS = "model_labelled.csv", (*JOINTS, "mask")


def _image_id(event: object, frame: int) -> str:
    return f"{event}_({frame:05d})"


def _read_boxes(root: Path, known: Collection[str]) -> dict[str, np.ndarray]:
    if not (root / _BOX_FILE).exists():
        return {}
    table = read_table(root / _BOX_FILE, _BOX_COLUMNS, by_position=True)
    names, boxes = _image_ids(table, known), table.numbers(*_BOX_COLUMNS[1:])
    table.refuse_repeats("picture", names)
    table.refuse(boxes[:, 2:].min(1) <= 0, "width and height must be above 0")
    return dict(zip(names, boxes, strict=True))


def _image_ids(table: Table, known: Collection[str]) -> list[str]:
    """A column of frame names. A row may outlive its frame's labels, but its name must be that of some frame."""
    root = Path(table.path).parent
    spellings = {name.casefold(): name for name in known}
    names = [re.sub(r"(?i)\.(jpg|png)$", "", name) for name in table.text("image_id")]
    for index, name in enumerate(names):
        if name.casefold() not in spellings and not _has_files(root, name):
            raise InputError(f"{table.where(index)}: {name!r} is no frame of this data set")
    return [spellings.get(name.casefold(), name) for name in names]


def _has_files(root: Path, name: str) -> bool:
    return _mask_path(root, name).exists() or _frame_path(root, name).exists()


def _frame_path(root: Path, name: str) -> Path:
    return root / "annotated_frames" / name.rpartition("_")[0] / f"{name}.jpg"


def _mask_path(root: Path, name: str) -> Path:
    files = [root / "segmentations" / f"{name}{suffix}" for suffix in (".png", ".jpg")]
    return next(filter(Path.exists, files), files[0])


def _read_model_labelled(root: Path, known: Collection[str]) -> dict[str, np.ndarray]:
    flags: dict[str, np.ndarray] = {}
    if (root / _MODEL_LABELLED).exists():
        table = read_table(root / _MODEL_LABELLED, ("image_id", "joint"))
        for name, joint in zip(_image_ids(table, known), table.choices("joint", _LABELS), strict=True):
            flags.setdefault(name, np.zeros(len(_LABELS), bool))[joint] = True
    return flags


def _read_subset(root: Path, file: Path) -> list[Sample]:
    table = read_table(file, _COLUMNS)
    for cells in table.preamble:
        if cells and (stated := re.fullmatch(r"#\s*(\d+)\s*", cells[0])) and len(table) < int(stated[1]):
            raise InputError(
                f"{file}, row 1: it announces {stated[1]} rows, but {len(table)} follow, so it is cut short. "
                "If you removed rows, correct that number"
            )
    values = table.numbers(*_JOINT_COLUMNS, blanks=True).reshape(len(table), len(JOINTS), 3)
    blank = np.isnan(values)
    broken = blank.any(-1) & ((values[..., 2] > 0) | (blank[..., 2] & (np.nan_to_num(values) != 0).any(-1)))
    if broken.any():
        table.refuse(broken.any(1), f"{_SHORT[np.argwhere(broken)[0, 1]]} lacks one of its x, y and s")
    events = [re.sub(r"^(\d+)[.,]0+$", r"\1", event) for event in table.text("event")]
    table.refuse(np.array([not e or Path(e).name != e or e == ".." for e in events]), "event must be a plain name")
    names = [_image_id(e, int(n)) for e, (n,) in zip(events, table.numbers("frame_num", whole=True), strict=True)]
    table.refuse_repeats("frame", names)
    labels = np.where(values[..., 2:] > 0, values[..., :2], np.nan)
    rows = zip(names, labels, table.text("athlete"), table.flags("slowmotion").tolist(), strict=True)
    return [
        Sample(
            name,
            _frame_path(root, name),
            joints,
            box_around(joints),
            athlete or name,
            file.stem,
            slow_motion=slow,
            source=table.where(index),
        )
        for index, (name, joints, athlete, slow) in enumerate(rows)
    ]


def read_jump_broadcast(folder: PathLike) -> list[Sample]:
    """Read ``keypoints/{train,val,test}.csv``. A frame without a mask is kept, with its joints alone."""
    root = Path(folder)
    if not (files := [file for name in SUBSETS if (file := root / "keypoints" / f"{name}.csv").exists()]):
        raise InputError(f"{root}: found no keypoints/train.csv, val.csv or test.csv")
    samples = [sample for file in files for sample in _read_subset(root, file)]
    known = {sample.name for sample in samples}
    boxes, model_labelled = _read_boxes(root, known), _read_model_labelled(root, known)
    for index, sample in enumerate(samples):
        made, path = model_labelled.get(sample.name, np.zeros(len(_LABELS), bool)), _mask_path(root, sample.name)
        samples[index] = replace(sample, model_labelled=made[:-1])
        if (box := boxes.get(sample.name)) is not None:
            mask = MaskFile(path, (int(box[0]), int(box[1])), (box[2], box[3]), model_labelled=bool(made[-1]))
            samples[index] = replace(samples[index], box=box, mask=mask)
        elif path.exists():
            raise InputError(
                f"{root / _BOX_FILE} is missing or has no row for {sample.name} ({sample.source}), so its mask cannot "
                f"be placed. Add the row, or remove {path.name} to use the joints alone"
            )
    return samples


def write_jump_broadcast(samples: Sequence[Sample], folder: PathLike) -> Path:
    """Write samples into a new or empty folder, as the frames of event 0. Masks are cut to their boxes."""
    root = Path(folder)
    if root.exists() and any(root.iterdir()):
        raise InputError(f"{root} is not empty; choose a new folder, so that no labels are overwritten")
    rows: dict[str, list[list[object]]] = {subset: [] for subset in SUBSETS}
    boxes, flags = [], []
    for frame, sample in enumerate(samples):
        name = _image_id(0, frame)
        with atomic(_frame_path(root, name)) as scratch:
            Image.fromarray(sample.picture()).save(scratch, quality=97)
        values = np.column_stack([np.nan_to_num(sample.joints).round(4), np.isfinite(sample.joints[:, 0])])
        rows[sample.subset].append([0, frame, as_text(sample.athlete), int(sample.slow_motion), *values.ravel()])
        flags += [(name, JOINTS[joint]) for joint in np.flatnonzero(sample.model_labelled)]
        if sample.mask and (labels := sample.mask.read()).any():
            left, top, right, bottom = Image.fromarray(labels).getbbox() or (0, 0, 0, 0)
            write_photo(root / "segmentations" / f"{name}.png", labels[top:bottom, left:right] * MASK_STEP)
            flags += [(name, "mask")] * (sample.mask.generated or sample.mask.model_labelled)
            boxes.append((name, left + sample.mask.origin[0], top + sample.mask.origin[1], right - left, bottom - top))
    write_table(root / _BOX_FILE, pd.DataFrame(boxes, columns=_BOX_COLUMNS))
    write_table(root / _MODEL_LABELLED, pd.DataFrame(flags, columns=["image_id", "joint"]))
    for subset, content in rows.items():
        text = pd.DataFrame(content, columns=_COLUMNS).to_csv(
            sep=";", index=False, float_format="%.10g", lineterminator="\n"
        )
        write_text(root / "keypoints" / f"{subset}.csv", f"#{len(content)}\n{text}")
    return root


def extract_frames(folder: PathLike, videos: PathLike | Mapping[str, PathLike]) -> list[str]:
    """Write the labelled frames that the data set lacks, and return a sentence for each video or frame not found.

    ``videos`` is a folder of files named after their events (``0.mp4``), or a mapping from event to file.
    Frame numbers count decoded frames from 0.
    """
    if not isinstance(videos, Mapping):
        videos = {path.stem: path for path in Path(videos).iterdir() if path.suffix.lower() in VIDEO_SUFFIXES}
    wanted: dict[str, dict[int, Path]] = {}
    for sample in read_jump_broadcast(folder):
        if not sample.path.exists():
            wanted.setdefault(sample.path.parent.name, {})[int(sample.name.rpartition("(")[2][:-1])] = sample.path
    problems = []
    for event, frames in tqdm(wanted.items(), "videos", leave=False):
        try:
            if event not in videos:
                raise InputError(f"there is no video for event {event}")
            for index, picture in Clip(videos[event]).pictures(list(frames)):
                write_photo(frames.pop(index), picture)
            problems += [f"{videos[event]} ends before frame {index}" for index in frames]
        except InputError as error:
            problems.append(f"{error}, so {len(frames)} frames are missing")
    return problems
