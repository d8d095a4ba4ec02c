"""Series with gaps and uneven times: smoothing, rates and unwrapping. Gaps stay gaps."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import median_filter
from scipy.signal import butter, sosfiltfilt


def runs(flags: np.ndarray) -> list[slice]:
    """The stretches in which a flag holds."""
    edges = np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0))
    return [slice(*pair) for pair in edges.reshape(-1, 2).tolist()]


def _by_stretch(values: np.ndarray, shortest: int) -> list[tuple[slice, np.ndarray]]:
    """Unbroken stretches of the columns of (frames, columns), with the columns that share the same gaps together."""
    known, groups = np.isfinite(values), dict[bytes, list[int]]()
    for column in range(values.shape[1]):
        groups.setdefault(known[:, column].tobytes(), []).append(column)
    stretches = [(run, np.array(columns)) for columns in groups.values() for run in runs(known[:, columns[0]])]
    return [(run, columns) for run, columns in stretches if run.stop - run.start >= shortest]


def smooth(values: np.ndarray, times: np.ndarray, cutoff: float) -> np.ndarray:
    """A fourth-order zero-lag Butterworth low-pass at ``cutoff`` Hz along the first axis."""
    flat = values.reshape(len(values), -1).astype(float)
    for run, columns in _by_stretch(flat, 4):
        even = np.linspace(times[run][0], times[run][-1], run.stop - run.start)
        rate = 1 / (even[1] - even[0])
        if cutoff < rate / 2:
            resampled = make_interp_spline(times[run], flat[run, columns], 1)(even)
            padding = min(len(even) - 1, int(2 * rate / cutoff))
            filtered = sosfiltfilt(butter(2, cutoff, fs=rate, output="sos"), resampled, axis=0, padlen=padding)
            flat[run, columns] = make_interp_spline(even, filtered, 1)(times[run])
    return flat.reshape(values.shape)


def rate_of(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Change a second along the first axis."""
    flat = values.reshape(len(values), -1)
    rates = np.full(flat.shape, np.nan)
    for run, columns in _by_stretch(flat, 2):
        rates[run, columns] = np.gradient(flat[run, columns], times[run], axis=0)
    return rates.reshape(values.shape)


def unwrap(degrees: np.ndarray) -> np.ndarray:
    """A series of angles without jumps of a whole turn, across gaps too.

    Turns are counted on a running median, so a frame or two that point the wrong way do not add one.
    """
    result, known = degrees.astype(float), np.isfinite(degrees)
    x, y = (median_filter(f(np.radians(result[known])), 5, mode="nearest") for f in (np.cos, np.sin))
    steady = np.unwrap(np.degrees(np.arctan2(y, x)), period=360)
    result[known] += 360 * np.rint((steady - result[known]) / 360)
    return result
