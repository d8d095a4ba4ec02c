"""JSON files: COCO's results and labels, AlphaPose's three layouts, and OpenPose's file for each frame."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..json_files import json_file
from .names import OPENPOSE_ORDERS, RESULT_ORDERS
from .people import UNKNOWN
from .saved import SavedKeypoints

_KIND = "COCO, AlphaPose or OpenPose keypoints"
#: The name of OpenPose's file for a frame of a clip.
_FRAME_FILE = re.compile(r"(?:(.*)_)?(\d{12})_keypoints")


class _Row(NamedTuple):
    source: str
    frame: int
    identity: int
    points: dict[str, np.ndarray]


def _named(flat: list[float], orders: dict[int, tuple[str, ...]], path: Path) -> dict[str, np.ndarray]:
    if len(flat) / 3 not in orders:
        known = ", ".join(map(str, sorted(orders)))
        raise InputError(
            f"{path}: a person has {len(flat) / 3:g} points, and the file does not name them; the known orders have "
            f"{known}. Save them as a table with the columns source,frame,point,x,y,confidence"
        )
    return dict(zip(orders[len(flat) // 3], np.array(flat, float).reshape(-1, 3), strict=True))


def _identity(person: dict) -> int:
    """Trackers give a number, alone or in a list."""
    given = next((person[key] for key in ("track_id", "idx", "person_id") if key in person), None)
    return UNKNOWN if given in (None, []) else int(np.ravel(given)[0])


def _results(content: list[dict], path: Path) -> Iterator[_Row]:
    for person in content:
        points = _named(person["keypoints"], RESULT_ORDERS, path)
        further = {name: np.array(xyc, float).reshape(3) for name, xyc in person.get("further_keypoints", {}).items()}
        yield _Row(str(person["image_id"]), UNKNOWN, _identity(person), points | further)


def _labels(content: dict) -> Iterator[_Row]:
    """The third value is 0 for a point without a label, 1 for a hidden one and 2 for a visible one."""
    files = {image["id"]: image["file_name"] for image in content["images"]}
    names = {category["id"]: category.get("keypoints") for category in content["categories"]}
    for person in content["annotations"]:
        if person.get("keypoints") and not person.get("iscrowd"):
            values = np.array(person["keypoints"], float).reshape(-1, 3)
            points = dict(zip(map(str, names[person["category_id"]]), values, strict=True))
            yield _Row(files[person["image_id"]], UNKNOWN, _identity(person), points)


def _openpose(content: dict, source: str, frame: int, path: Path) -> Iterator[_Row]:
    people = content["bodies" if "bodies" in content else "people"]
    if not people:
        yield _Row(source, frame, UNKNOWN, {})
    for person in people:
        flat = person.get("joints") or person.get("pose_keypoints") or person.get("pose_keypoints_2d")
        points = _named(flat, OPENPOSE_ORDERS, path) if flat else {}
        for group, key in (("face", "face"), ("left_hand", "hand_left"), ("right_hand", "hand_right")):
            values = np.array(person.get(f"{key}_keypoints_2d", []), float).reshape(-1, 3)
            points |= {f"{group}_{i}": point for i, point in enumerate(values)}
        yield _Row(source, frame, _identity(person), points)


def _rows(path: Path) -> list[_Row]:
    with json_file(path, _KIND) as content:
        if isinstance(content, list) and content and "people" in content[0]:
            return [row for frame, one in enumerate(content) for row in _openpose(one, "", frame, path)]
        if isinstance(content, list):
            return list(_results(content, path))
        if "annotations" in content:
            return list(_labels(content))
        if "people" in content or "bodies" in content:
            if numbered := _FRAME_FILE.fullmatch(path.stem):
                return list(_openpose(content, numbered[1] or "", int(numbered[2]), path))
            return list(_openpose(content, path.stem.removesuffix("_keypoints"), UNKNOWN, path))
        if not all(isinstance(one, dict) for one in content.values()):
            raise InputError(f"{path}: not {_KIND} (it has no people, bodies or annotations)")
        return [row for picture, one in content.items() for row in _openpose(one, picture, UNKNOWN, path)]


def _saved(path: Path, rows: list[_Row]) -> SavedKeypoints:
    names = list({name: None for row in rows for name in row.points})
    missing = np.full(3, np.nan)
    values = np.array([[row.points.get(name, missing) for name in names] for row in rows], float)
    columns = ([row[i] for row in rows] for i in range(3))
    return SavedKeypoints.from_rows(path, names, values.reshape(len(rows), len(names), 3), *columns)


def read_json(path: Path) -> SavedKeypoints:
    """Read one file."""
    return _saved(path, _rows(path))


def read_json_folder(folder: Path) -> SavedKeypoints:
    """Read a folder with a file for each frame or photo."""
    files = sorted(path for path in folder.glob("*.json") if not path.name.startswith("."))
    if not files:
        raise InputError(f"{folder}: there is no JSON file in this folder; name the keypoint file itself")
    rows, origins = [], dict[tuple[str, int], Path]()
    for path in files:
        for row in _rows(path):
            if origins.setdefault(row[:2], path) != path:
                raise InputError(f"{origins[row[:2]]} and {path.name} both hold {row.source!r}; name one file")
            rows.append(row)
    return _saved(folder, rows)
