"""Keypoint detectors for the rotation routine, behind one interface."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from ..geometry.crop import Crop, box_crop
from ..io.files import PathLike, content_key, file_hash
from ..io.json_files import json_file
from ..io.video import Clip, write_video
from ..models.default import DefaultModel, default_model
from ..skeletons import BODY, COCO, Skeleton
from .candidates import ROTATIONS, without_placeholders


class Detector(Protocol):
    """``key`` is a hash of its weights or files."""

    skeleton: Skeleton
    key: str

    def detect(self, frame: int, picture: np.ndarray, rotation: float, box: np.ndarray) -> np.ndarray:
        """The athlete's points (points, 3) in the picture turned by ``rotation``, turned back. NaN if not found."""


def _the_athlete(people: np.ndarray, scores: np.ndarray, turn: Crop, box: np.ndarray) -> np.ndarray:
    """Of several people (N, points, 3) on a turned frame: the nearest to the box or, without one, the best scored."""
    people = np.concatenate([turn.to_picture(people[..., :2]), people[..., 2:]], -1)
    seen = np.isfinite(people[..., 0]).any(1)
    if not seen.any():
        return np.full(people.shape[1:], np.nan)
    if np.isnan(box).any():
        return people[seen][scores[seen].argmax()]
    away = np.nanmean(np.linalg.norm(people[seen, :, :2] - box[:2] - box[2:] / 2, axis=-1), axis=1)
    return people[seen][away.argmin()] if away.min() < box[2:].max() else np.full(people.shape[1:], np.nan)


class TrunkDetector:
    """One pass of the default model on the box as it stands, standing in for the paper's pretrained detectors."""

    skeleton = BODY

    def __init__(self, model: DefaultModel | None = None) -> None:
        self.model = model or default_model()
        self.key = self.model.key

    def detect(self, frame: int, picture: np.ndarray, rotation: float, box: np.ndarray) -> np.ndarray:
        """See `Detector`. Cutting the turned box equals turning the frame and then cutting, and is faster."""
        if np.isnan(box).any():
            return np.full((len(BODY), 3), np.nan)
        return self.model.look(picture, box_crop(box, rotation)).joints


class KeypointRcnn:
    """detectron2's ``keypoint_rcnn_R_50_FPN_3x``, from the model zoo's weight file. Its scores may exceed 1."""

    skeleton = COCO

    def __init__(self, weights: PathLike, short_side: int = 800) -> None:
        from ..models.rcnn import build_rcnn, load_zoo_weights

        self.key, self.short_side = f"{file_hash(weights)} {short_side}", short_side
        self.network = load_zoo_weights(build_rcnn(), weights)

    def detect(self, frame: int, picture: np.ndarray, rotation: float, box: np.ndarray) -> np.ndarray:
        """See `Detector`."""
        import torch

        from ..models.rcnn import rcnn_input

        turn = Crop.whole(picture.shape, rotation)
        inputs = {
            "image": rcnn_input(turn.cut(picture), self.short_side),
            "width": turn.size[0],
            "height": turn.size[1],
        }
        with torch.inference_mode():
            found = self.network([inputs])[0]["instances"].to("cpu")
        # detectron2 puts pixel centres at +0.5.
        people = found.pred_keypoints.numpy().reshape(-1, len(COCO), 3) - (0.5, 0.5, 0)
        return _the_athlete(people, found.scores.numpy(), turn, box)


class ResultFiles:
    """AlphaPose or COCO result files, one for each clip of `write_rotated_clips`, by rotation."""

    def __init__(self, files: Mapping[int, PathLike], skeleton: Skeleton = COCO) -> None:
        self.skeleton, self.key = skeleton, content_key(sorted(files), *(Path(files[r]) for r in sorted(files)))
        self._people: dict[tuple[float, int], list[tuple[np.ndarray, float]]] = {}
        for rotation, path in files.items():
            with json_file(path, f"a list of results with {len(skeleton)} keypoints each") as results:
                for result in results:
                    frame = int(re.findall(r"\d+", Path(str(result["image_id"])).stem)[-1])
                    points = without_placeholders(np.array(result["keypoints"], float).reshape(len(skeleton), 3))
                    self._people.setdefault((rotation, frame), []).append((points, float(result["score"])))

    def detect(self, frame: int, picture: np.ndarray, rotation: float, box: np.ndarray) -> np.ndarray:
        """See `Detector`."""
        found = self._people.get((rotation, frame), [])
        people = np.array([points for points, _ in found]).reshape(-1, len(self.skeleton), 3)
        return _the_athlete(people, np.array([score for _, score in found]), Crop.whole(picture.shape, rotation), box)


def detect_rotations(
    detector: Detector, pictures: Iterable[np.ndarray], boxes: np.ndarray, rotations: Sequence[int] = ROTATIONS
) -> np.ndarray:
    """The values of `Candidates` for a clip. A box of NaN means that the athlete's place is not known."""
    frames = enumerate(zip(pictures, boxes, strict=False))
    return np.array([[detector.detect(i, picture, turn, box) for turn in rotations] for i, (picture, box) in frames])


def write_rotated_clips(path: PathLike, folder: PathLike, rotations: Sequence[int] = ROTATIONS) -> dict[int, Path]:
    """Write the clip at every rotation, with its corners kept, to run another detector on."""
    clip = Clip(path)
    return {
        rotation: write_video(
            Path(folder) / f"{clip.path.stem}_{rotation:03d}.mp4",
            ((frame.time, Crop.whole(frame.picture.shape, rotation).cut(frame.picture)) for frame in clip),
            clip.rate,
        )
        for rotation in rotations
    }
