"""Named point schemes. A scheme is data: any of them refines, scores and draws in the same way."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .body import JOINTS, SIDES, kind_of

#: COCO's spreads for OKS. Points that COCO lacks take a wrist's, an ankle's or a shoulder's.
_SIGMAS = {"nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062, "hip": 0.107,
           "knee": 0.087, "ankle": 0.089, "hand": 0.062, "head": 0.079, "neck": 0.079}  # fmt: skip
_CHAINS = (
    ("head", "neck", "shoulder", "elbow", "wrist", "hand", "pole_basket"),
    ("shoulder", "hip", "knee", "ankle", "heel", "toe"),
    ("ski_tail", "ski_tip"),
    ("nose", "eye", "ear"),
)


@dataclass(frozen=True)
class Skeleton:
    """Point names, in a data set's or detector's order."""

    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The pairs of points that are drawn joined."""
        chains = [[name for kind in chain for name in (kind, f"{side}_{kind}")] for chain in _CHAINS for side in SIDES]
        chains.append(["left_hip", "right_hip"])
        return sorted(
            {pair for chain in chains for pair in pairwise(self.names.index(n) for n in chain if n in self.names)}
        )

    @property
    def sigmas(self) -> np.ndarray:
        """Each point's spread for OKS."""
        return np.array([_SIGMAS.get(kind_of(name), _SIGMAS["ankle"]) for name in self.names])

    def shared_with(self, other: Skeleton) -> Skeleton:
        """The points that both schemes have."""
        return Skeleton(tuple(name for name in self.names if name in other.names))

    def convert(self, values: np.ndarray, to: Skeleton) -> np.ndarray:
        """Values (..., points, n) in another scheme's order; NaN for the points that this one lacks."""
        padded = np.concatenate([values, np.full_like(values[..., :1, :], np.nan, dtype=float)], -2)
        return padded[..., [self.names.index(name) if name in self.names else -1 for name in to.names], :]


def _sided(*groups: tuple[str, ...]) -> list[str]:
    return [f"{side}_{kind}" for group in groups for side in SIDES for kind in group]


BODY = Skeleton(JOINTS)
_COCO_KINDS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO = Skeleton(("nose", *(f"{side}_{kind}" for kind in _COCO_KINDS for side in ("left", "right"))))
#: The 24 points of Ski 2DPose and of the ski paper's injury data set.
SKI = Skeleton(
    (
        "head",
        "neck",
        *_sided(
            ("shoulder", "elbow", "hand", "pole_basket"),
            ("hip", "knee", "ankle"),
            ("ski_tip", "toe", "heel", "ski_tail"),
        ),
    )
)
JHMDB = Skeleton(
    ("neck", "belly", "face", *_sided(("shoulder",), ("hip",), ("elbow",), ("knee",), ("wrist",), ("ankle",)))
)
