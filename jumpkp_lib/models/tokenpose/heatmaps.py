"""Between points and heatmaps: Gaussian targets one way, DARK decoding the other."""

import numpy as np
import torch
from torch import Tensor

from .network import HEATMAP, INPUT

SIGMA = 2.0
_SCALE = (HEATMAP[0] - 1) / (INPUT[0] - 1)
_SHIFT = (np.array(HEATMAP) - 1) / 2 - _SCALE * (np.array(INPUT) - 1) / 2


def to_cells(xy: np.ndarray) -> np.ndarray:
    """Input pixels as heatmap cells. The first and last columns coincide, so the stride is not exactly 4."""
    return xy * _SCALE + _SHIFT


def from_cells(cells: np.ndarray) -> np.ndarray:
    """Heatmap cells as input pixels."""
    return (cells - _SHIFT) / _SCALE


def gaussians(cells: Tensor) -> Tensor:
    """Target heatmaps (..., 64, 48) with peak 1 at sub-cell points (..., 2)."""
    x, y = (
        (-((torch.arange(size, device=cells.device) - cells[..., i, None]) ** 2) / (2 * SIGMA**2)).clamp(min=-30).exp()
        for i, size in enumerate(HEATMAP)
    )
    return y[..., :, None] * x[..., None, :]


def decode(heatmaps: Tensor) -> Tensor:
    """DARK: (N, 3) x, y and peak. One Newton step on the blurred map's logarithm; NaN where nothing is above zero.

    Only the 5 x 5 cells around the peak are blurred, since the step reads no others.
    """
    width, height = HEATMAP
    peak, row = heatmaps.amax(2).max(1)
    every = torch.arange(len(heatmaps), device=heatmaps.device)
    column = heatmaps[every, row].argmax(1)
    offsets = torch.arange(-7, 8, device=heatmaps.device)
    gap = offsets[None] - offsets[5:10, None]
    blur = (-(gap**2) / (2 * SIGMA**2)).exp() * (gap.abs() <= 5)
    rows, columns = row[:, None] + offsets, column[:, None] + offsets
    patch = heatmaps[every[:, None, None], rows.clamp(0, height - 1)[:, :, None], columns.clamp(0, width - 1)[:, None]]
    patch = patch * ((rows >= 0) & (rows < height))[:, :, None] * ((columns >= 0) & (columns < width))[:, None]
    log = (blur @ patch @ blur.T).clamp(min=1e-10).log()
    dx, dy = (log[:, 2, 3] - log[:, 2, 1]) / 2, (log[:, 3, 2] - log[:, 1, 2]) / 2
    dxx, dyy = (
        (log[:, 2, 4] - 2 * log[:, 2, 2] + log[:, 2, 0]) / 4,
        (log[:, 4, 2] - 2 * log[:, 2, 2] + log[:, 0, 2]) / 4,
    )
    dxy = (log[:, 3, 3] - log[:, 1, 3] - log[:, 3, 1] + log[:, 1, 1]) / 4
    determinant = dxx * dyy - dxy**2
    usable = (column >= 2) & (column < width - 2) & (row >= 2) & (row < height - 2) & (determinant != 0)
    step = torch.stack([dyy * dx - dxy * dy, dxx * dy - dxy * dx], 1) / determinant[:, None]
    cells = torch.stack([column, row], 1) - torch.where(usable[:, None], step, 0)
    return torch.column_stack([torch.where(peak[:, None] > 0, cells, torch.nan), peak.clamp(0, 1)])
