"""Checks against outlines that people drew: COCO's silhouettes, and PASCAL-Person-Part's limbs."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from pycocotools import mask as rle
from tqdm.auto import tqdm

from ..body import JOINTS, MASK_LABELS, PARTS, SEGMENTS, kind_of
from ..data.coco import read_coco, read_outlines
from ..data.sample import Sample
from ..io.files import PathLike
from ..io.tables import read_table
from ..masks.complete import complete_joints
from ..masks.generate import Segmenter, generate_masks
from ..models.default import default_model
from ..models.interface import Model
from ..queries import Queries
from .evaluation import answer

#: PASCAL's classes have no sides, and count hands and feet with the segments before them.
_PASCAL = {"forearm": 1, "hand": 1, "torso": 2, "lower_leg": 3, "foot": 3, "head": 4, "thigh": 5, "upper_arm": 6}
_QUERIES = Queries.joints() + Queries.join([Queries.on(PARTS[part], [0.4, 0.6], [[-1], [0], [1]]) for part in SEGMENTS])


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / (first | second).sum() if (first | second).any() else np.nan


def silhouette_iou(segmenter: Segmenter, file: PathLike, limit: int | None = None) -> pd.DataFrame:
    """IoU of our masks with a COCO file's outlines, with their quality scores, for each person with 8 limb joints."""
    outlines, rows = read_outlines(file), []
    for item in generate_masks(complete_joints(read_coco(file, min_joints=8)[:limit]), segmenter):
        truth = rle.decode(outlines[item.sample.name.rpartition("_")[2]]) > 0
        rows.append((item.sample.name, _iou(item.sample.figure().mask > 0, truth), item.quality))
    return pd.DataFrame(rows, columns=["person", "iou", "quality"])


def _pascal(folder: PathLike, limit: int | None) -> Sequence[tuple[Path, np.ndarray, np.ndarray]]:
    """Each photo's path, box and classes, from ``images/``, ``masks/`` and ``boxes.csv``."""
    root = Path(folder)
    table = read_table(root / "boxes.csv", ("source", "x", "y", "width", "height"))
    rows = list(zip(table.text("source"), table.numbers("x", "y", "width", "height"), strict=True))[:limit]
    return [
        (root / "images" / name, box, np.asarray(Image.open(root / "masks" / f"{Path(name).stem}.png")))
        for name, box in rows
    ]


def part_iou(segmenter: Segmenter, folder: PathLike, limit: int | None = None) -> pd.Series:
    """Mean IoU of our masks with PASCAL's, by class. PASCAL has no joints, so the shipped model's prompt the masks."""
    samples, truths = [], []
    for path, box, classes in _pascal(folder, limit):
        joints = answer(default_model(), path, box, _QUERIES)[: len(JOINTS)].astype(float)
        if (sure := joints[:, 2:] > 0.2).sum() >= 4:
            samples.append(Sample(path.stem, path, np.where(sure, joints[:, :2], np.nan), box, path.stem))
            truths.append(classes)
    to_class = np.zeros(len(MASK_LABELS) + 1, int)
    to_class[list(MASK_LABELS.values())] = [_PASCAL[kind_of(name)] for name in MASK_LABELS]
    names = {number: name for name, number in reversed(_PASCAL.items())}
    rows = []
    for item, truth in zip(generate_masks(samples, segmenter), truths, strict=True):
        ours = to_class[item.sample.figure().mask]
        rows.append(
            {"silhouette": _iou(ours > 0, truth > 0)} | {name: _iou(ours == n, truth == n) for n, name in names.items()}
        )
    return pd.DataFrame(rows).mean().rename(f"IoU on {len(rows)} people")


def _hits(xy: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points lie on a class, and which within a tenth of its greatest width (or 1.5 px) of its outline."""
    padded = np.pad(region, 1).astype(np.uint8)
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (padded, 1 - padded))
    cells = np.nan_to_num(np.rint(xy), nan=-9).astype(int) + 1
    within = ((cells >= 0) & (cells < padded.shape[::-1])).all(1)
    x, y = (cells * within[:, None]).T
    # The outline runs between pixels, half a pixel from the nearest centre on either side.
    return within & (padded[y, x] > 0), within & ((inside + outside)[y, x] - 0.5 <= max(1.5, 0.2 * inside.max()))


def pascal_edges(model: Model, folder: PathLike, limit: int | None = None) -> pd.DataFrame:
    """Percentage of centre points on their class, and of edge points on its outline, where a photo has that class."""
    rows, kinds = [], np.array([kind_of(name) for name in _QUERIES.part_names])
    for path, box, classes in tqdm(_pascal(folder, limit), "PASCAL", leave=False):
        xy = answer(model, path, box, _QUERIES)[:, :2]
        for kind in ("upper_arm", "forearm", "thigh", "lower_leg"):
            if (region := classes == _PASCAL[kind]).any():
                (on, near), centre = _hits(xy[kinds == kind], region), _QUERIES.across[kinds == kind] == 0
                rows.append((kind, 100 * on[centre].mean(), 100 * near[~centre].mean()))
    table = pd.DataFrame(rows, columns=["part", "centre on its part", "edge on the outline"]).set_index("part")
    return pd.concat([table.groupby("part").mean(), table.mean().to_frame("all").T]).rename_axis("part")
