"""The default tracker: an upright crop carried from frame to frame, and more passes only when in doubt."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..body import HEAD, SEGMENTS, TORSO, axes
from ..geometry.crop import Crop
from ..geometry.surface import Surface
from ..models.default import DefaultModel, Sighting
from ..models.loading import candidate_boxes
from ..models.people import find_people
from ..models.trunk import box_crop

#: Merits above which one pass is enough; and under which the second is cleaned, other rotations are tried,
#: and the frame is left empty.
SURE, CLEAN, DOUBT, LOST = 0.85, 0.7, 0.55, 0.12
#: The merit under which the whole frame is searched too. After `PATIENCE` in doubt, such a frame is left empty.
WEAK = 0.3
#: Passes that each frame adds to the tracker's credit, and the most that it may owe and save.
BUDGET, CREDIT = 2.3, (-16.0, 150.0)
#: Seconds for which a lost athlete is looked for on their path, and between searches of the whole frame.
PATIENCE, SEARCH_EVERY = 0.35, 0.15
#: The colour difference (CIE Lab) beyond which a person is somebody else.
STRANGER = 22.0
#: Seconds for which the athlete's path is carried on without a sighting.
_HORIZON = 0.2
#: Crop widths a second by which an athlete can stray from their path.
_FASTEST = 2.0
_FAN = (60, -60, 180, 120, -120)
#: The parts whose colours tell people apart, in pairs that are dressed alike.
_WORN = np.vstack([(HEAD, HEAD), (TORSO, TORSO), SEGMENTS.reshape(2, -1).T])


@dataclass
class State:
    """All that the tracker remembers, as numbers, so that a long clip can be continued."""

    #: The upright crop's x, y, log width and rotation, and their rates a second.
    pose: np.ndarray = field(default_factory=lambda: np.full(4, np.nan))
    rate: np.ndarray = field(default_factory=lambda: np.zeros(4))
    #: The pose at the last sighting beyond doubt. A doubted track may have drifted, so reach is judged from here too.
    sure_pose: np.ndarray = field(default_factory=lambda: np.full(4, np.nan))
    sure_at: float = -np.inf
    #: The athlete's colours, and the sum of the squared scores that they rest on.
    colours: np.ndarray = field(default_factory=lambda: np.zeros((len(_WORN), 3)))
    evidence: float = 0.0
    others: np.ndarray = field(default_factory=lambda: np.zeros((0, len(_WORN), 3)))
    thumbnail: np.ndarray = field(default_factory=lambda: np.zeros(0))
    seen_at: float = -np.inf
    frame_at: float = 0.0
    searched_at: float = -np.inf
    credit: float = 0.0


def _colours(picture: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The median Lab colour along each kind of part."""
    ends = axes(joints[:, :2])[_WORN.ravel()]
    spots = ends[:, :1] + np.linspace(0.15, 0.95, 7)[:, None] * (ends[:, 1:] - ends[:, :1])
    x, y = np.moveaxis(np.clip(spots, 0, np.array(picture.shape[1::-1]) - 1).astype(int), -1, 0)
    lab = cv2.cvtColor(picture[y, x].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return np.median(lab.reshape(len(_WORN), -1, 3), axis=1)


def _difference(colours: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Lightness counts less than hue, since it changes with the light."""
    return np.linalg.norm((colours - known) * (0.6, 1, 1), axis=-1).mean(-1)


def _pose(crop: Crop) -> np.ndarray:
    return np.array([*crop.centre, np.log(crop.width), crop.rotation])


class Tracker:
    """Follows one athlete: the person at ``choice`` (a point or a box) in the first frame, or the most prominent."""

    def __init__(self, model: DefaultModel, choice: ArrayLike | None = None, outlines: bool = True) -> None:
        self.model, self.choice, self.outlines, self.state = model, choice, outlines, State()

    def step(self, time: float, picture: np.ndarray) -> Surface:
        """The athlete in the next frame, or `Surface.nobody`."""
        state, passes = self.state, self.model.passes
        if self._is_cut(picture):
            state.sure_pose, state.seen_at, state.searched_at = np.full(4, np.nan), -np.inf, -np.inf
            # The gap keeps smoothing and speeds from running across the cut.
            return Surface.nobody(self.outlines)
        seen = self._follow(time, picture) if state.frame_at - state.seen_at <= PATIENCE else []
        # The longer nobody is there, the less often the whole frame is searched.
        pause = np.clip((time - max(state.sure_at, 0)) / 4, SEARCH_EVERY, 1.0)
        if (not seen or (seen[0].score < WEAK and state.credit > 0)) and time - state.searched_at >= pause:
            state.searched_at, found = time, self._search(time, picture, None if state.evidence else self.choice)
            if found and (not seen or found[0].score > DOUBT):
                state.seen_at, seen = -np.inf, found
        state.credit = float(np.clip(state.credit + BUDGET - (self.model.passes - passes), *CREDIT))
        state.frame_at = time
        if not seen:
            return Surface.nobody(self.outlines)
        self._remember(time, picture, seen[0])
        return self.model.body([seen[0], *(replace(other, maps=()) for other in seen[1:])], picture.shape)

    def _is_cut(self, picture: np.ndarray) -> bool:
        """A cut changes both the layout and the colours at once; a fast pan changes the layout alone."""
        step = max(1, picture.shape[0] // 36)
        small = cv2.resize(picture[::step, ::step], (16, 12), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(float)
        before, self.state.thumbnail = self.state.thumbnail, small
        return (
            bool(len(before))
            and np.abs(small - before).mean() > 32
            and np.abs(np.sort(small, 0) - np.sort(before, 0)).mean() > 12
        )

    def _unlike(self, colours: np.ndarray) -> float:
        """How much colours differ from the athlete's, as far as those are known."""
        return float(_difference(colours, self.state.colours)) * min(self.state.evidence, 1.0)

    def _follow(self, time: float, picture: np.ndarray) -> list[Sighting]:
        """The passes that agree with the athlete's path and colours, the best first."""
        state = self.state
        x, y, log_width, rotation = state.pose + state.rate * min(time - state.seen_at, _HORIZON)
        expected = Crop(np.array([x, y]), float(np.exp(log_width)), float(rotation))
        ranked: list[tuple[float, Sighting]] = []

        def look(crop: Crop, clean: bool = False) -> float:
            sighting = self.model.look(picture, crop, self.outlines, clean)
            jump = np.linalg.norm(sighting.upright.centre - expected.centre) / expected.width
            growth = abs(np.log(sighting.upright.width / expected.width))
            unlike = self._unlike(_colours(picture, sighting.joints))
            excess = [(jump - 0.08) / 0.2, (growth - 0.2) / 0.6, unlike / STRANGER - 0.8]
            ranked.append((sighting.score * float(np.exp(-(np.maximum(excess, 0).sum() ** 2))), sighting))
            ranked.sort(key=lambda pair: -pair[0])
            return ranked[0][0]

        best = look(expected)
        if best < SURE:
            best = look(replace(ranked[0][1].upright if best > DOUBT else expected, mirrored=True), clean=best < CLEAN)
        if best < DOUBT and state.credit > -2:
            for turn in _FAN:
                if look(replace(expected, rotation=expected.rotation + turn), clean=True) > DOUBT + 0.15:
                    break
            best = look(ranked[0][1].upright)
        enough = LOST if time - state.sure_at <= PATIENCE else WEAK
        return [sighting for merit, sighting in ranked if merit > 0.7 * best] if best > enough else []

    def _search(self, time: float, picture: np.ndarray, choice: ArrayLike | None) -> list[Sighting]:
        """Look at the people in the whole frame: for the chosen one at first, later for the athlete's colours.

        Whoever stands where the athlete cannot have got to is remembered, so as not to be taken for them later.
        """
        state, found = self.state, []
        boxes = find_people(picture)[:6] if state.evidence else candidate_boxes(picture, choice)
        width = np.exp(state.sure_pose[2])
        path = np.array([state.sure_pose, state.pose + state.rate * min(time - state.seen_at, 1.0)])[:, :2]
        # Short of a cut, the athlete does not come back as a speck.
        for box in boxes[~(boxes[:, 2:].max(1) < 0.25 * width)]:
            away = np.linalg.norm(box[:2] + box[2:] / 2 - path, axis=1).min() / width
            if away > 0.3 + _FASTEST * (time - state.sure_at):
                other = self.model.look(picture, box_crop(box))
                # In the very same colours, it may be the athlete after a jerk of the camera.
                if other.score > DOUBT and self._unlike(colours := _colours(picture, other.joints)) > STRANGER / 4:
                    state.others = np.concatenate([state.others[-7:], colours[None]])
                continue
            best = self.model.stand_upright(picture, box)[0]
            if best.score <= LOST and choice is None:
                continue
            colours = _colours(picture, best.joints)
            unlike = self._unlike(colours)
            if unlike < _difference(colours, state.others).min(initial=np.inf):
                found.append((unlike, best))
                if unlike < STRANGER / 2:
                    break
        unlike, athlete = min(found, key=lambda pair: pair[0], default=(np.inf, None))
        if athlete is None or unlike > STRANGER:
            return []
        seen = [self.model.look(picture, replace(athlete.upright, mirrored=m), self.outlines, m) for m in (False, True)]
        seen.sort(key=lambda sighting: -sighting.score)
        return seen if seen[0].score > LOST else []

    def _remember(self, time: float, picture: np.ndarray, sighting: Sighting) -> None:
        """An alpha-beta filter on the crop, which trusts a sighting by its score."""
        state, measured = self.state, _pose(sighting.upright)
        trust = float(np.clip(1.6 * sighting.score, 0.3, 1))
        if np.isinf(state.seen_at):
            state.pose, state.rate = measured, np.zeros(4)
        else:
            dt = max(time - state.seen_at, 1e-6)
            expected = state.pose + state.rate * min(dt, _HORIZON)
            residual = measured - expected
            residual[3] = (residual[3] + 180) % 360 - 180
            state.pose = expected + trust * np.array([0.9, 0.9, 0.4, 0.9]) * residual
            residual[3] = np.clip(residual[3], -20, 20)
            state.rate = 0.95 * state.rate + trust * np.array([0.4, 0.4, 0.0, 0.3]) * residual / max(dt, 0.02)
        if sighting.score > DOUBT or np.isinf(state.seen_at):
            state.sure_pose, state.sure_at = state.pose, time
        weight = sighting.score**2
        state.evidence = min(state.evidence + weight, 10.0)
        state.colours = state.colours + weight / state.evidence * (_colours(picture, sighting.joints) - state.colours)
        state.seen_at = time
