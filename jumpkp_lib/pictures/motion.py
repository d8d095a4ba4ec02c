"""Plots of a track: its measures over time, raw beside smoothed, and frames of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..analysis.motion import Motion
from ..io.video import Clip
from ..queries import Queries
from ..track import Track
from .figures import Plot, gallery, panels
from .overlay import closeup

_COLOURS = {"left": "C3", "right": "C0", "body": "C2"}


def strip(clip: Clip, track: Track, frames: Sequence[int], marks: Queries | None = None, columns: int = 5) -> Plot:
    """Close-ups of some frames with their outlines."""
    shown = {index: closeup(picture, track.body[index], marks, 380) for index, picture in clip.pictures(frames)}
    return gallery(list(shown.values()), [f"frame {index}" for index in shown], columns)


def plot_angles(motion: Motion) -> Plot:
    """Joint angles, body rotation and its rate. Dots are raw, lines smoothed."""
    raw, smoothed = motion.angles(smoothed=False), motion.angles()
    figure, axes = panels(3, 2, (9.6, 6.6), sharex=True)
    for one, kind in zip(axes, ("knee", "hip", "elbow", "shoulder", "rotation", "rotation_rate"), strict=True):
        for name in (name for name in raw if name.partition("_")[2] == kind):
            side = name.partition("_")[0]
            one.plot(raw[name], ".", color=_COLOURS[side], markersize=2.5, alpha=0.45)
            one.plot(smoothed[name], color=_COLOURS[side], linewidth=1.2, label=side)
        one.set_ylabel(f"{kind.replace('_', ' ')} (°{'/s' * kind.endswith('rate')})")
    axes[0].legend(frameon=False, ncols=2)
    figure.supxlabel("time (s)", fontsize=10)
    return figure


def plot_travel(motion: Motion) -> Plot:
    """The hips' height and speed, over the ground contacts."""
    figure, (height, speed, feet) = panels(3, 1, (9.6, 4.8), sharex=True, height_ratios=(3, 3, 1))
    travel = motion.travel()
    height.plot(travel["y"] - travel["y"].min())
    speed.plot(travel["speed"])
    for contact in motion.contacts().itertuples():
        feet.plot(
            [contact.touch_down, contact.take_off],
            [int(contact.foot == "left")] * 2,
            color=_COLOURS[contact.foot],
            linewidth=6,
            solid_capstyle="butt",
        )
    height.set_ylabel(f"hip height ({motion.unit})")
    speed.set_ylabel(f"hip speed ({motion.unit}/s)")
    feet.set(yticks=(0, 1), yticklabels=("right foot", "left foot"), ylim=(-0.6, 1.6), xlabel="time (s)")
    return figure


def plot_points(motion: Motion, queries: Queries, picture: np.ndarray, bar: Sequence | None = None) -> Plot:
    """The paths of some points over a frame, raw as dots and smoothed as lines, and perhaps a bar line."""
    figure, (one,) = panels(size=(9.6, min(9.6, 9.6 * picture.shape[0] / picture.shape[1])))
    one.imshow(picture // 2)
    raw, smoothed = motion.positions(queries, smoothed=False), motion.positions(queries)
    lines = []
    for index in range(min(len(queries), 10)):
        one.plot(*raw[:, index].T, ".", color=f"C{index}", markersize=3, scalex=False, scaley=False)
        lines += one.plot(*smoothed[:, index].T, color=f"C{index}", scalex=False, scaley=False)
    if bar:
        one.plot(*np.reshape(bar, (2, 2)).T, color="white", linewidth=3)
    for text in one.legend(lines, list(queries.names[: len(lines)])).get_texts():
        text.set_parse_math(False)
    one.set_axis_off()
    return figure


def plot_lines(table: pd.DataFrame | pd.Series, ylabel: str) -> Plot:
    """A table's columns against its index."""
    figure, (one,) = panels(size=(7.5, 3.2))
    for name, column in pd.DataFrame(table).items():
        one.plot(column, marker=".", label=name)
    one.set(xlabel=table.index.name, ylabel=ylabel)
    if table.ndim > 1:
        one.legend(frameon=False)
    return figure
