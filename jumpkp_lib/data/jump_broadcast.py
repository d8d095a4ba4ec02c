"""The layout of the paper's jump-broadcast data set: reading, writing, and extracting its frames from videos."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tqdm.auto import tqdm

from ..body import JOINTS, box_around
from ..errors import InputError
from ..io.files import PathLike, atomic, write_text
from ..io.photos import write_photo
from ..io.tables import as_text, read_table, write_table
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


def _read_boxes(root: Path) -> dict[str, np.ndarray]:
    if not (root / _BOX_FILE).exists():
        return {}
    table = read_table(root / _BOX_FILE, _BOX_COLUMNS, by_position=True)
    names = [name.removesuffix(".jpg") for name in table.text("image_id")]
    table.refuse_repeats("picture", names)
    return dict(zip(names, table.numbers(*_BOX_COLUMNS[1:]), strict=True))


def _read_model_labelled(root: Path) -> dict[str, np.ndarray]:
    flags: dict[str, np.ndarray] = {}
    if (root / _MODEL_LABELLED).exists():
        table = read_table(root / _MODEL_LABELLED, ("image_id", "joint"))
        for name, joint in zip(table.text("image_id"), table.choices("joint", _LABELS), strict=True):
            flags.setdefault(name, np.zeros(len(_LABELS), bool))[joint] = True
    return flags


def read_jump_broadcast(folder: PathLike) -> list[Sample]:
    """Read ``keypoints/{train,val,test}.csv``. A frame without a mask is kept, with its joints alone."""
    root, samples = Path(folder), []
    if not any((root / "keypoints" / f"{subset}.csv").exists() for subset in SUBSETS):
        raise InputError(f"{root}: found no keypoints/train.csv, val.csv or test.csv")
    boxes, model_labelled = _read_boxes(root), _read_model_labelled(root)
    for subset in SUBSETS:
        if not (file := root / "keypoints" / f"{subset}.csv").exists():
            continue
        table = read_table(file, _COLUMNS)
        values = table.numbers(*_JOINT_COLUMNS, blanks=True).reshape(len(table), len(JOINTS), 3)
        labelled = (values[..., 2:] > 0) & np.isfinite(values).all(-1, keepdims=True)
        events, athletes = table.text("event"), table.text("athlete")
        table.refuse(np.array([not e or Path(e).name != e or e == ".." for e in events]), "event must be a plain name")
        names = [
            _image_id(e, int(frame)) for e, (frame,) in zip(events, table.numbers("frame_num", whole=True), strict=True)
        ]
        table.refuse_repeats("frame", names)
        for i, (name, joints) in enumerate(zip(names, np.where(labelled, values[..., :2], np.nan), strict=True)):
            box, mask, made = boxes.get(name), None, model_labelled.get(name, np.zeros(len(_LABELS), bool))
            files = [root / "segmentations" / f"{name}{suffix}" for suffix in (".png", ".jpg")]
            if box is not None:
                path = next(filter(Path.exists, files), files[0])
                mask = MaskFile(path, (int(box[0]), int(box[1])), (box[2], box[3]), model_labelled=bool(made[-1]))
            samples.append(
                Sample(
                    name,
                    root / "annotated_frames" / events[i] / f"{name}.jpg",
                    joints,
                    box_around(joints) if box is None else box,
                    athletes[i] or name,
                    subset,
                    model_labelled=made[:-1],
                    mask=mask,
                    slow_motion=table.columns["slowmotion"][i].lower() in ("1", "true", "yes"),
                    source=table.where(i),
                )
            )
    if samples and not any(sample.mask for sample in samples) and any(root.glob("segmentations/*.[pj][np]g")):
        raise InputError(
            f"{root / _BOX_FILE} is missing or names no labelled frame, such as {samples[0].name}, "
            "so the masks in segmentations/ cannot be placed"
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
        with atomic(root / "annotated_frames" / "0" / f"{name}.jpg") as scratch:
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
