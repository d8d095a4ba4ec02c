"""Leeds Sports Pose and its extended training set."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ..body import JOINTS, J, box_around
from ..errors import InputError
from ..io.files import PathLike
from .sample import SUBSETS, Sample

_ORDER = [
    J[name]
    for name in (
        "right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle", "right_wrist",
        "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist", "neck", "head",
    )
]  # fmt: skip


def read_lsp(folder: PathLike) -> list[Sample]:
    """Read ``joints.mat`` and ``images/``; the array's shape tells the two sets apart.

    LSP trains on photos 1-1000 and validates on 1001-1500. LSP-extended trains on 1-8000 and validates on the
    fully labelled photos of 8001-9000. Later photos are the test subset. The head joint is put halfway between
    the labelled neck and head top.
    """
    file = Path(folder) / "joints.mat"
    try:
        table = loadmat(file)["joints"]
    except (OSError, ValueError, KeyError, MatReadError) as error:
        raise InputError(f"{file}: not an LSP label file ({error})") from None
    if table.ndim != 3 or table.shape[:2] not in ((3, 14), (14, 3)):
        raise InputError(f"{file}: joints has shape {table.shape}, not 3 x 14 x N or 14 x 3 x N")
    extended = table.shape[0] == 14
    samples = []
    for index, rows in enumerate(table.transpose(2, 0, 1) if extended else table.T):
        flag = rows[:, 2] == 1
        joints, hidden = np.full((len(JOINTS), 2), np.nan), np.zeros(len(JOINTS), bool)
        joints[_ORDER] = np.where((flag | (not extended))[:, None], rows[:, :2] - 0.5, np.nan)
        hidden[_ORDER] = flag & (not extended)
        box = box_around(joints)
        joints[J["head"]] = joints[[J["head"], J["neck"]]].mean(0)
        subset = SUBSETS[int(np.searchsorted((8000, 9000) if extended else (1000, 1500), index, "right"))]
        if extended and flag.sum() < (len(flag) if subset == "val" else 2):
            continue
        name = f"im{index + 1:0{5 if extended else 4}d}"
        path, source = file.parent / "images" / f"{name}.jpg", f"{file}, photo {index + 1}"
        samples.append(Sample(name, path, joints, box, name, subset, hidden, noisy_sides=extended, source=source))
    return samples
