"""Cameras whose motion is known: one that pans over a fixed clip, and one that films a drawn leap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from ..body import JOINTS, SIDES
from ..errors import index_of
from ..io.assets import sample_clip
from ..io.cache import cached_file
from ..io.video import Clip, write_video
from ..skeletons import BODY

VERSIONS = ("plain", "mirrored", "slowed", "repeated", "panned")
_GRAVITY, _CONTACT, _STRIDE = 9.81, 0.11, 0.13


def _projection(towards: np.ndarray, focal: float, size: tuple[int, int]) -> np.ndarray:
    """From directions (right, down, ahead) to the pixels of a level camera that looks along one of them."""
    pan, tilt = np.arctan2(towards[0], towards[2]), -np.arctan2(towards[1], np.hypot(towards[0], towards[2]))
    lens = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    return lens @ Rotation.from_euler("YX", [pan, tilt]).as_matrix().T


def panned(pictures: Iterable[np.ndarray], aims: np.ndarray, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """A fixed camera's pictures as a turning one sees them. ``aims`` (frames, 3) are a pixel to face and a zoom."""
    for picture, (x, y, zoom) in zip(pictures, aims, strict=True):
        focal = float(max(picture.shape))
        to_rays = np.linalg.inv(_projection(np.array([0, 0, 1]), focal, (picture.shape[1], picture.shape[0])))
        yield cv2.warpPerspective(picture, _projection(to_rays @ (x, y, 1), focal * zoom, size) @ to_rays, size)


def somersault_clip(version: str = "panned") -> Path:
    """Frames 135 to 214 of the sample clip as a file in the cache, in one of the `VERSIONS`.

    "slowed" plays at a quarter of the speed, and "repeated" shows each frame twice. "panned" is seen by a virtual
    camera that follows the jumper and zooms in by a quarter.
    """
    index_of(version, VERSIONS, "version")
    source = sample_clip()

    def write(path: Path) -> None:
        pictures: Iterable[np.ndarray] = (picture for _, picture in Clip(source).pictures(range(135, 215)))
        if version == "panned":
            stops = [(700, 345, 0.9), (820, 345, 0.95), (1060, 640, 1.08), (1120, 690, 1.125)]
            aims = CubicHermiteSpline([0, 34, 62, 79], stops, [(2, 0, 0), (7, 0, 0.004), (6, 8, 0.004), (2, 0, 0)])
            pictures = panned(pictures, aims(np.arange(80)), (720, 660))
        else:
            pictures = (picture[:, 500:1400][:, :: -1 if version == "mirrored" else 1] for picture in pictures)
        rate, copies = {"slowed": (Fraction(15, 2), 1), "repeated": (Fraction(60), 2)}.get(version, (Fraction(30), 1))
        shown = (picture for picture in pictures for _ in range(copies))
        write_video(path, ((float(index / rate), picture) for index, picture in enumerate(shown)), rate)

    return cached_file("clips", ".mp4", write)


@dataclass(frozen=True)
class Leap:
    """A drawn athlete who runs, leaps and runs on, filmed from the stand with a zoom and a scoreboard.

    Metres, seconds and degrees. ``forward`` and ``upward`` are the take-off's speeds. The camera pans through ``pan``,
    and is square to the run ``skew`` before the middle of that.
    """

    forward: float = 7.0
    upward: float = 3.0
    height: float = 1.8
    pan: float = 60.0
    skew: float = 8.0
    zoom: float = 1.5
    camera_height: float = 4.0
    rate: int = 50
    size: tuple[int, int] = (640, 360)
    seed: int = 0

    @cached_property
    def _downs(self) -> np.ndarray:
        """The touch-downs, of alternate feet. The leap follows the one at index `_LEAP`."""
        airs = np.where(np.arange(11) == _LEAP, 2 * self.upward / _GRAVITY, _STRIDE)
        return np.cumsum([-0.553, *(_CONTACT + airs)])

    @cached_property
    def times(self) -> np.ndarray:
        """Each frame's."""
        return np.arange(0, self._downs[-3] - 0.05, 1 / self.rate)

    @property
    def truth(self) -> dict[str, float]:
        """The leap's columns in a table of flights."""
        take_off, landing = self._downs[_LEAP] + _CONTACT, self._downs[_LEAP + 1]
        return {
            "take_off": take_off,
            "flight_time": landing - take_off,
            "speed": np.hypot(self.forward, self.upward),
            "angle": np.degrees(np.arctan2(self.upward, self.forward)),
            "length": self.forward * (landing - self._downs[_LEAP]) - 0.13 * self.height,
        }

    @cached_property
    def body(self) -> np.ndarray:
        """(frames, 20, 3): along the run, up, and away from the camera. Swinging limbs move the trunk as they must."""
        t, h, downs = self.times, self.height, self._downs
        moments = np.column_stack([downs[:-1] + _CONTACT, downs[1:]])
        climbs = _GRAVITY * np.diff(moments) / 2 * (1, -1)
        centre = self.forward * t + 1j * CubicHermiteSpline(
            moments.ravel(), np.full(moments.size, 0.5 * h), climbs.ravel()
        )(t)
        hip = centre
        for _ in range(8):
            places = {"neck": hip + h * (0.03 + 0.32j), "head": hip + h * (0.04 + 0.39j)}
            for first, side in enumerate(SIDES):
                ankle = self._ankle(downs[first::2], centre)
                reach = np.minimum(np.abs(ankle - hip), 0.489 * h)
                way = (ankle - hip) / np.abs(ankle - hip)
                ankle, knee = (
                    hip + reach * way,
                    hip + way * (reach / 2 + 1j * np.sqrt((0.2455 * h) ** 2 - reach**2 / 4)),
                )
                arm, shoulder = -1j * np.exp(-1j * np.angle(way * 1j)), hip + h * (0.027 + 0.2867j)
                elbow = shoulder + 0.186 * h * arm
                limbs = {"shoulder": shoulder, "elbow": elbow, "wrist": elbow + 0.146j * h * arm}
                limbs |= {"hand": elbow + 0.2j * h * arm, "hip": hip, "knee": knee, "ankle": ankle}
                limbs |= {"heel": ankle - h * (0.03 + 0.039j), "toe": ankle + h * (0.1 - 0.039j)}
                places |= {f"{side}_{name}": place for name, place in limbs.items()}
            hip = hip + centre - sum(mass * places[name] for name, mass in _MASSES.items())
        plane = np.column_stack([places[name] for name in JOINTS])
        widths = [0.11 if name.endswith(("shoulder", "elbow", "wrist", "hand")) else 0.04 for name in JOINTS]
        depth = h * np.array(widths) * [name.startswith("left") - name.startswith("right") for name in JOINTS]
        return np.dstack([plane.real, plane.imag, depth + 0 * plane.real])

    def _ankle(self, downs: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """It stands, then swings from behind the body to ahead of it, leaving and arriving at rest."""
        t, h, half = self.times, self.height, self.forward * _CONTACT / 2
        index = np.searchsorted(downs, t, "right") - 1
        since, until = t - downs[index] - _CONTACT, downs[index + 1] - t
        share = np.clip(since / (since + until), 0, 1)
        lag = self.forward * (until * np.exp(-until / 0.02) - since * np.exp(-np.abs(since) / 0.02))
        swung = centre - half * np.cos(np.pi * share) + lag + 1j * h * (0.2 * np.sin(np.pi * share) ** 0.8 - 0.461)
        return np.where(since < 0, self.forward * downs[index] + half + 0.039j * h, swung)

    @cached_property
    def _views(self) -> tuple[np.ndarray, np.ndarray]:
        """The camera's place, and each frame's projection."""
        t, ends = self.times, np.tan(np.radians(self.skew + np.array([-0.5, 0.5]) * self.pan))
        distance = self.forward * t[-1] / np.ptp(ends)
        place = np.array([-distance * ends[0], self.camera_height, -distance])
        aims = (np.column_stack([self.forward * t + 0.3 * np.sin(3 * t), 1.1 + 0.1 * np.sin(4 * t), 0 * t]) - place) * (
            1,
            -1,
            1,
        )
        focal = 0.35 * self.size[1] * distance / self.height * self.zoom ** (t / t[-1])
        return place, np.array([_projection(aim, f, self.size) for aim, f in zip(aims, focal, strict=True)])

    @cached_property
    def joints(self) -> np.ndarray:
        """(frames, 20, 2) in the pictures."""
        place, views = self._views
        seen = ((self.body - place) * (1, -1, 1)) @ views.swapaxes(1, 2)
        return seen[..., :2] / seen[..., 2:]

    def pictures(self) -> Iterator[np.ndarray]:
        """The frames, as RGB."""
        rng, (width, height), views = np.random.default_rng(self.seed), self.size, self._views[1]
        blobs = (
            cv2.resize(rng.random((n, 2 * n, 3), np.float32), (4096, 2048), interpolation=cv2.INTER_CUBIC)
            for n in (60, 300)
        )
        wall = np.clip(50 + 80 * sum(blobs), 0, 255).astype(np.uint8)
        to_rays = np.linalg.inv(np.array([[1300, 0, 2048], [0, 1300, 700], [0, 0, 1]]))
        for view, joints in zip(views, self.joints, strict=True):
            picture = cv2.warpPerspective(
                wall, view @ to_rays, self.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
            )
            for start, end in np.rint(joints[np.array(BODY.edges)]).astype(int).tolist():
                cv2.line(picture, start, end, (220, 40, 40), height // 45, cv2.LINE_AA)
            picture[-height // 7 :, : width // 2] = (20, 30, 90)
            cv2.putText(picture, "ROUND 2   7.41 m", (10, height - height // 24), 0, width / 800, (255, 255, 255), 2)
            yield picture


_LEAP = 6
#: Roughly where a body's mass sits. It is deliberately not the table that the measures use.
_MASSES = {"head": 0.07} | {
    f"{side}_{name}": mass
    for side in SIDES
    for name, mass in {
        "shoulder": 0.135,
        "elbow": 0.025,
        "wrist": 0.015,
        "hip": 0.18,
        "knee": 0.075,
        "ankle": 0.035,
    }.items()
}
