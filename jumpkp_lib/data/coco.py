"""COCO keypoint files, with DensePose-COCO's part masks where they have them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from pycocotools import mask as rle

from ..body import JOINTS, MASK_LABELS, J
from ..errors import InputError, index_of
from ..io.cache import cached_file
from ..io.files import PathLike
from ..io.json_files import json_file
from ..io.photos import photo_size
from .sample import MASK_STEP, MaskFile, Sample, split_by_athlete

#: Our mask label for each of DensePose's 14 coarse parts.
DENSEPOSE_LABELS = np.array([0] + [MASK_LABELS[name] for name in (
    "torso", "right_hand", "left_hand", "left_foot", "right_foot", "right_thigh", "left_thigh", "right_lower_leg",
    "left_lower_leg", "left_upper_arm", "right_upper_arm", "left_forearm", "right_forearm", "head",
)], np.uint8)  # fmt: skip
_FACE = ("nose", "left_eye", "right_eye", "left_ear", "right_ear")


def _densepose_mask(parts: list[Any], box: np.ndarray) -> MaskFile:
    def write(path: Path) -> None:
        labels = np.zeros((256, 256), np.uint8)
        for label, part in zip(DENSEPOSE_LABELS[1:], parts, strict=True):
            if part:
                labels[rle.decode(part) > 0] = label
        size = np.maximum(np.rint(box[2:]), 1).astype(int).tolist()
        Image.fromarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT) * MASK_STEP).save(path)

    return MaskFile(cached_file("masks", ".png", write), (round(box[0]), round(box[1])))


def _joint_indices(file: Path, keypoints: list[str], names: Mapping[str, str] | None) -> np.ndarray:
    """The joint of each of a category's keypoints; -1 for those that are left out."""
    if names is not None:
        return np.array([index_of(names[name], JOINTS, "joint") if name in names else -1 for name in keypoints])
    try:
        return np.array([-1 if name.lower() in _FACE else index_of(name, JOINTS, "keypoint") for name in keypoints])
    except InputError as error:
        cause = "its keypoints have numbers for names" if all(map(str.isdecimal, keypoints)) else error
        raise InputError(
            f"{file}: {cause}. Say what the keypoints are: read_coco(file, names={{theirs: ours}})"
        ) from None


def read_coco(file: PathLike, names: Mapping[str, str] | None = None, min_joints: int = 6) -> list[Sample]:
    """One sample for each person with at least ``min_joints`` of our joints, split by photo into train and val.

    Pictures lie beside the file, in ``images/``, or where COCO's own download puts them. ``names`` maps the file's
    keypoint names to ours; keypoints that it omits are left out.
    """
    file, samples = Path(file), []
    folders = [file.parent / "images", file.parent, file.parent.parent / file.stem.rpartition("_")[2]]
    with json_file(file, "a COCO keypoint file") as content:
        images = {image["id"]: image for image in content["images"]}
        indices = {
            c["id"]: _joint_indices(file, c["keypoints"], names) for c in content["categories"] if c.get("keypoints")
        }
        for person in content["annotations"]:
            if person.get("iscrowd") or person["category_id"] not in indices or not person.get("keypoints"):
                continue
            index, image = indices[person["category_id"]], images[person["image_id"]]
            values = np.array(person["keypoints"], float).reshape(len(index), 3)
            used = (index >= 0) & (values[:, 2] > 0)
            if used.sum() < min_joints:
                continue
            joints, hidden = np.full((len(J), 2), np.nan), np.zeros(len(J), bool)
            joints[index[used]], hidden[index[used]] = values[used, :2], values[used, 2] == 1
            paths = [folder / image["file_name"] for folder in folders]
            path, box = next(filter(Path.exists, paths), paths[0]), np.array(person["bbox"], float)
            source = f"{file}, annotation {person['id']}"
            _refuse_other_size(path, image, source)
            parts = person.get("dp_masks")
            mask = _densepose_mask(parts, box) if isinstance(parts, list) and parts else None
            name = f"{path.stem}_{person['id']}"
            samples.append(Sample(name, path, joints, box, str(image["id"]), hidden=hidden, mask=mask, source=source))
    return split_by_athlete(samples)


def _refuse_other_size(path: Path, image: dict[str, Any], source: str) -> None:
    """Labels are taken to be on the photo as a viewer shows it. Stop where the file says otherwise."""
    if path.exists() and "width" in image and (size := photo_size(path)) != (image["width"], image["height"]):
        raise InputError(
            f"{source}: labelled on {image['width']} x {image['height']} pixels, but a viewer shows {path.name} as "
            f"{size[0]} x {size[1]}. If the labels ignore its EXIF orientation, remove that tag from the photo"
        )


def read_outlines(file: PathLike) -> dict[str, Any]:
    """Each person's labelled outline as run lengths for ``pycocotools.mask.decode``, by annotation id."""
    with json_file(file, "a COCO keypoint file") as content:
        sizes = {image["id"]: (image["height"], image["width"]) for image in content["images"]}
        return {
            str(person["id"]): rle.merge(rle.frPyObjects(person["segmentation"], *sizes[person["image_id"]]))
            for person in content["annotations"]
            if isinstance(person.get("segmentation"), list) and person["segmentation"]
        }
