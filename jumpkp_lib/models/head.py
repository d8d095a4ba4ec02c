"""The default model's trained part. Both halves are anchored: start at a guess, look around it, take a step.

All positions are pixels of the trunk's crop.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..body import HALF_WIDTHS, JOINTS, OPPOSITE_JOINT, PARTS
from ..geometry.surface import STATIONS
from .trunk import LANDMARK, MAPS, SIZE

_FINE, _DEEP, _SHARP = (channels for channels, _ in MAPS)


class Sampler(nn.Module):
    """Standardised features of one of the trunk's maps at points (batch, rows, columns, 2)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    def calibrate(self, maps: Tensor) -> None:
        """Take each channel's mean and spread from a batch of maps."""
        self.mean.copy_(maps.mean((0, 2, 3)))
        self.scale.copy_(1 / (maps.std((0, 2, 3)) + 0.05 * maps.std()))

    def forward(self, maps: Tensor, points: Tensor) -> Tensor:
        """(batch, rows, columns, channels)."""
        grid = (points.detach() + 0.5) / (SIZE / 2) - 1
        # Clamping to the outer pixels' centres equals border padding, which MPS lacks.
        edge = 1 - 1 / maps.shape[-1]
        values = functional.grid_sample(maps, grid.clamp(-edge, edge), align_corners=False)
        return (values.permute(0, 2, 3, 1) - self.mean) * self.scale


def _zero_linear(inputs: int, outputs: int) -> nn.Sequential:
    linear = nn.Linear(inputs, outputs)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    return nn.Sequential(nn.LayerNorm(inputs), linear)


class _Block(nn.Module):
    """Lets tokens exchange what they saw through a learned mixing matrix, then think it over."""

    def __init__(self, tokens: int, width: int, groups: int = 8) -> None:
        super().__init__()
        self.norm, self.value = nn.LayerNorm(width), nn.Linear(width, width)
        self.mix = nn.Parameter(torch.randn(groups, tokens, tokens) * 0.5 / tokens**0.5)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        values = self.value(self.norm(x)).unflatten(-1, (len(self.mix), -1)).transpose(-2, -3)
        x = x + (self.mix @ values).transpose(-2, -3).flatten(-2)
        return x + self.mlp(x)


class _JointStep(nn.Module):
    patch: Tensor

    def __init__(self, width: int, spacing: float) -> None:
        super().__init__()
        line = torch.arange(-3.0, 4.0) * spacing
        self.register_buffer("patch", torch.cartesian_prod(line, line), persistent=False)
        # Each joint picks its own few directions out of the features, as a heatmap layer does.
        self.pick = nn.Parameter(torch.randn(len(JOINTS), _FINE, 8) / _FINE**0.5)
        self.look = nn.Linear(len(self.patch) * 8 + _DEEP + 2 * len(JOINTS), width)
        self.blocks = nn.Sequential(_Block(len(JOINTS), width), _Block(len(JOINTS), width))
        self.answer = _zero_linear(width, 4)


class JointHead(nn.Module):
    """Corrects the trunk's joints and says how far each can be trusted."""

    opposite: Tensor

    def __init__(self, width: int, spacings: Sequence[float]) -> None:
        super().__init__()
        self.fine, self.deep = Sampler(_FINE), Sampler(_DEEP)
        self.register_buffer("opposite", torch.tensor(OPPOSITE_JOINT), persistent=False)
        self.identity = nn.Parameter(torch.randn(len(JOINTS), width) * 0.5)
        # Stored weights call this layer "cues".
        self.cues = nn.Linear(LANDMARK, width)
        self.steps = nn.ModuleList(_JointStep(width, spacing) for spacing in spacings)
        self.dropout = nn.Dropout(0.1)

    def refine(self, landmarks: Tensor, fine: Tensor, deep: Tensor) -> list[Tensor]:
        """(batch, 20, 3) after each step: x, y and the confidence's logit."""
        xy, answers = landmarks[..., :2], []
        hints = [(xy - SIZE / 2) / 48, ((landmarks[..., 2:4] - xy) / 6).tanh(), 4 * landmarks[..., 4:] - 2]
        tokens = self.identity + self.cues(torch.cat(hints, -1))
        step: _JointStep
        for step in self.steps:  # type: ignore[assignment]
            seen = [
                (self.fine(fine, xy[:, :, None] + step.patch) @ step.pick).flatten(2),
                self.deep(deep, xy[:, :, None])[:, :, 0],
                ((xy[:, None] - xy[:, :, None]) / 32).flatten(2),
            ]
            tokens = step.blocks(tokens + step.look(self.dropout(torch.cat(seen, -1))))
            answer = step.answer(tokens)
            exchange = (2 * answer[..., 2:3] - 4).sigmoid()
            moved = xy + exchange * (xy[:, self.opposite] - xy) + 4 * answer[..., :2]
            answers.append(torch.cat([moved, answer[..., 3:]], -1))
            xy = moved.detach()
        return answers

    def forward(self, landmarks: Tensor, fine: Tensor, deep: Tensor) -> Tensor:
        """(batch, 20, 3): x, y and confidence."""
        answer = self.refine(landmarks, fine, deep)[-1]
        return torch.cat([answer[..., :2], answer[..., 2:].sigmoid()], -1)


class _OutlineStep(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = nn.Linear(3 * (3 * _FINE + 9 * _SHARP + 2) + 4 * len(JOINTS) + 1, width)
        self.along = _Block(STATIONS, width)
        self.between = _Block(len(PARTS), width)
        self.think = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
        self.answer = _zero_linear(width, 9)


class OutlineHead(nn.Module):
    """Moves typical cross-sections onto the body. Features are sampled and steps taken in each limb's own frame."""

    #: Median half-width at each station, in body sizes. Alone, it is the median-width baseline.
    half_widths: Tensor

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.fine, self.sharp = Sampler(_FINE), Sampler(_SHARP)
        self.register_buffer("half_widths", torch.tensor(HALF_WIDTHS).float()[:, None].repeat(1, STATIONS))
        self.identity = nn.Parameter(torch.randn(len(PARTS), 1, width) * 0.5)
        self.station = nn.Parameter(torch.randn(len(PARTS), STATIONS, width) * 0.2)
        self.steps = nn.ModuleList(_OutlineStep(width) for _ in range(steps))

    def refine(self, start: Tensor, joints: Tensor, fine: Tensor, sharp: Tensor) -> list[Tensor]:
        """(batch, 18, 9, 3, 3) after each step, from typical sections and joints with their confidence."""
        span = start[..., 2:, :] - start[..., :1, :]
        half_width = span.square().sum(-1, keepdim=True).sqrt() / 2
        right = span / (2 * half_width + 1e-6)
        ahead = torch.cat([right[..., 1:], -right[..., :1]], -1)
        unit = 2 + 0.3 * half_width

        def local(offsets: Tensor) -> Tensor:
            return torch.cat([(offsets * right).sum(-1, keepdim=True), (offsets * ahead).sum(-1, keepdim=True)], -1)

        around = local(joints[:, None, None, :, :2] - start[..., 1:2, :]) / 24
        nearness = (-around.square().sum(-1, keepdim=True)).exp()
        pose = [around.tanh(), nearness, nearness * joints[:, None, None, :, 2:]]
        context = torch.cat([torch.cat(pose, -1).flatten(3), half_width[..., 0].clamp(min=1).log() - 2], -1)
        tokens, xy, answers = self.identity + self.station, start, []
        step: _OutlineStep
        for step in self.steps:  # type: ignore[assignment]
            seen = [context, (local(xy - start) / unit).flatten(3)]
            for sampler, maps, offsets in ((self.fine, fine, (-1.2, 1.2, 3)), (self.sharp, sharp, (-2, 2, 9))):
                line = torch.linspace(*offsets, device=xy.device)[:, None] * (unit * right)[..., None, :]
                points = (xy[..., None, :] + line).flatten(3, 4).flatten(1, 2)
                seen.append(sampler(maps, points).reshape(*xy.shape[:3], -1))
            tokens = step.along(tokens + step.look(torch.cat(seen, -1)))
            tokens = tokens + step.between(tokens.mean(2))[:, :, None] / 2
            tokens = tokens + step.think(tokens)
            answer = step.answer(tokens).unflatten(-1, (3, 3))
            moved = xy + unit * (answer[..., :1] * right + answer[..., 1:2] * ahead)
            answers.append(torch.cat([moved, answer[..., 2:]], -1))
            xy = moved.detach()
        return answers

    def forward(self, start: Tensor, joints: Tensor, fine: Tensor, sharp: Tensor) -> Tensor:
        """(batch, 18, 9, 3, 3): x, y and confidence."""
        answer = self.refine(start, joints, fine, sharp)[-1]
        return torch.cat([answer[..., :2], answer[..., 2:].sigmoid()], -1)


class Head(nn.Module):
    """Both halves, as they are trained and stored."""

    def __init__(self, width: int = 128, spacings: Sequence[float] = (7, 3.5), outline_steps: int = 2) -> None:
        super().__init__()
        self.config = {"width": width, "spacings": list(spacings), "outline_steps": outline_steps}
        self.joints, self.outlines = JointHead(width, spacings), OutlineHead(width, outline_steps)
