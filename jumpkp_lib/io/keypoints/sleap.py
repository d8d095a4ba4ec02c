"""SLEAP's project and prediction files (``.slp``) and its analysis files (``.h5``), through sleap-io."""

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from .people import UNKNOWN
from .saved import SavedKeypoints


def read_sleap(path: Path, file: Any) -> SavedKeypoints:
    """``file`` is the open h5py file. No video that it names is opened."""
    try:
        import sleap_io
    except ImportError:
        raise InputError(f"{path} is a SLEAP file; to read it, run: pip install sleap-io") from None
    if "node_names" in file:
        clip = file["video_path"][()].decode() if "video_path" in file else ""
        labels = sleap_io.load_analysis_h5(str(path), sleap_io.Video(clip, open_backend=False))
    else:
        labels = sleap_io.load_slp(path.absolute(), open_videos=False)
    names = list(dict.fromkeys(name for skeleton in labels.skeletons for name in skeleton.node_names))
    values, sources, frames, identities = [], [], [], []
    for frame in labels.labeled_frames:
        source = (frame.video.source_video or frame.video).filename
        # A prediction that the user has corrected stays in the file, beside the correction.
        for instance in (*frame.user_instances, *frame.unused_predictions):
            points = np.full((len(names), 3), np.nan)
            places = [names.index(name) for name in instance.skeleton.node_names]
            points[places, :2] = instance.numpy()
            if isinstance(instance, sleap_io.PredictedInstance) and instance.points["score"].any():
                points[places, 2] = instance.points["score"]
            values.append(points)
            sources.append(source[frame.frame_idx] if isinstance(source, list) else source)
            frames.append(UNKNOWN if isinstance(source, list) else frame.frame_idx)
            identities.append(UNKNOWN if instance.track is None else labels.tracks.index(instance.track))
    stacked = np.reshape(values, (len(values), len(names), 3))
    return SavedKeypoints.from_rows(path, names, stacked, sources, frames, identities)
