"""The ski paper's Figure 3, and frames of a fall."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..geometry.crop import frame_crop
from ..geometry.surface import Surface
from ..io.video import Clip
from ..studies.falls import KINEMATIC, PLAIN, TRACKER, Trial
from ..track import Track
from ..tracking.detectors import TrunkDetector
from .figures import Plot, gallery, panels
from .overlay import YELLOW, closeup, dots, paint_skeleton
from .truth import BLUE, RED


def plot_candidates(trial: Trial, point: str) -> Plot:
    """One point's x and y over time: all candidates (darker is surer) above, the unrotated detector below."""
    values = trial.candidates.values[:, :, trial.detector.skeleton.names.index(point)]
    column, frames = trial.clip.skeleton.names.index(point), np.arange(len(values))
    figure, axes = panels(2, 2, (9.6, 5), sharex=True, sharey="col")
    for axis, (upper, lower) in enumerate(axes.reshape(2, 2).T):
        upper.scatter(
            frames.repeat(values.shape[1]),
            values[..., axis].ravel(),
            9,
            values[..., 2].ravel(),
            cmap="Blues",
            vmin=-0.3,
            label="36 candidates",
        )
        lower.plot(trial.points(PLAIN)[:, column, axis], ".", color="C0", label="unrotated")
        for one in (upper, lower):
            one.plot(trial.clip.labels[:, column, axis], color="C3", label="truth")
            one.plot(trial.points(KINEMATIC)[:, column, axis], color="goldenrod", label="refined")
            one.set_ylabel(f"{point.replace('_', ' ')} {'xy'[axis]} (px)")
        lower.set_xlabel("frame")
    axes[0].legend(frameon=False, fontsize=8)
    axes[2].legend(frameon=False, fontsize=8)
    return figure


def candidates_picture(trial: Trial, picture: np.ndarray, frame: int, point: str, refined: np.ndarray) -> np.ndarray:
    """One frame with a point's candidates in blue, the refined point in yellow and the truth in red."""
    crop, column = frame_crop(trial.clip.labels[frame], picture.shape, 440), trial.clip.skeleton.names.index(point)
    canvas = crop.cut(picture)
    dots(
        canvas, crop.to_crop(trial.candidates.values[frame, :, trial.detector.skeleton.names.index(point), :2]), BLUE, 3
    )
    dots(canvas, crop.to_crop(refined[frame, [column], :2]), YELLOW, 5)
    dots(canvas, crop.to_crop(trial.clip.labels[frame, [column]]), RED, 3)
    return canvas


def fall_frames(trial: Trial, methods: Sequence[str] = (PLAIN, TRACKER), count: int = 6) -> Plot:
    """Frames through a clip, a row for each method."""
    step = max(1, (len(trial.clip.times) - 1) // (count - 1))
    frames = list(islice(enumerate(trial.clip.pictures()), 0, step * count, step))
    pictures, titles = [], []
    for method in methods:
        points = trial.points(method)[..., :2]
        for index, picture in frames:
            box = trial.boxes[index]
            crop = frame_crop(np.array([box[:2], box[:2] + box[2:]]), picture.shape, 260)
            pictures.append(crop.cut(picture))
            paint_skeleton(pictures[-1], crop.to_crop(points[index]), trial.clip.skeleton)
            titles.append(f"{method}, {index}")
    return gallery(pictures, titles, len(frames))


def plot_somersault(clip: Clip, track: Track, frames: Sequence[int]) -> Plot:
    """Unlabelled frames: the plain detector on the tracker's box above, the tracker's outlines below."""
    pictures, boxes, detector = dict(clip.pictures(frames)), track.boxes(), TrunkDetector()
    plain = [closeup(p, Surface(detector.detect(i, p, 0, boxes[i])), side=320) for i, p in pictures.items()]
    tracked = [closeup(picture, track.body[i], side=320) for i, picture in pictures.items()]
    return gallery(plain + tracked, [f"{name}, {i}" for name in (PLAIN, TRACKER) for i in pictures], len(pictures))
