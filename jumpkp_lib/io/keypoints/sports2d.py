"""Sports2D's TRC file in pixels, ``<clip>_Sports2D_px_person00.trc``."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from ...errors import InputError
from .saved import SavedKeypoints

#: Sports2D repeats the last pose through a long gap. No pose model's answers move less than this many pixels.
_HELD = 0.01


def read_trc(path: Path) -> SavedKeypoints:
    """The header says ``m`` for pixels too, so the values decide."""
    # The first line holds a path, in the encoding of the system that wrote it.
    lines = path.read_text("utf-8-sig", "replace").lstrip().splitlines()
    try:
        header = dict(zip(lines[1].split(), lines[2].split(), strict=True))
        names = [name for name in lines[3].split("\t")[2:] if name.strip()]
        rows = [line for line in lines[5:] if line.strip()]
        if len(rows) < int(header["NumFrames"]) or rows[-1].count("\t") <= 3 * len(names):
            raise ValueError(f"it breaks off in frame {len(rows)} of {header['NumFrames']}")
        table = pd.read_csv(io.StringIO("\n".join(rows)), sep="\t", header=None, usecols=range(2 + 3 * len(names)))
        numbers, rate = table.to_numpy(float), float(header["DataRate"])
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not a whole TRC file ({error})") from None
    xyz = numbers[:, 2:].reshape(len(rows), len(names), 3)
    spans = np.fmax.reduce(xyz[..., :2], 1) - np.fmin.reduce(xyz[..., :2], 1)
    if header.get("Units") not in ("m", "px") or np.nan_to_num(xyz[..., 2]).any() or 0 < np.nan_to_num(spans).max() < 8:
        raise InputError(f"{path}: these markers are not in pixels; give Sports2D's file with _px_ in its name")
    if (xyz[..., 1] < 0).sum() > (xyz[..., 1] > 0).sum():
        raise InputError(f"{path}: most y are negative, so these are not a picture's pixels, with y down")
    # The rows are numbered from 0 wherever the time range starts, but a time is the clip's frame over the rate.
    frames = np.rint(numbers[:, 1] * rate)
    if not (frames[0] >= 0 and (np.diff(frames) > 0).all()):
        raise InputError(f"{path}: its times do not grow by whole frames at {rate:g} a second")
    held = np.r_[False, np.fmax.reduce(np.abs(np.diff(xyz[..., :2], axis=0)), (1, 2)) < _HELD]
    values = np.dstack([xyz[..., :2], np.ones(xyz.shape[:2])])
    values[held & ~held[1:].all()] = np.nan
    clip, found, _ = path.stem.rpartition("_Sports2D")
    names = [{"Head": "head_top", "Hip": "mid_hip"}.get(name, name) for name in names]
    return SavedKeypoints.from_rows(path, names, values, clip if found else "", frames.astype(int), 0)
