"""The default tracker: an upright crop carried from frame to frame, and more passes only when in doubt."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..geometry.crop import Crop, box_crop
from ..geometry.surface import Surface
from ..models.interface import Model, Pose
from ..models.loading import candidate_boxes
from ..models.people import find_people
from ..models.upright import stand_upright
from .colours import COLOURS, colours_of, difference

#: Merits above which one pass is enough; and under which the second is cleaned, other rotations are tried,
#: and the frame is left empty.
SURE, CLEAN, DOUBT, LOST = 0.75, 0.7, 0.55, 0.12
#: The merit under which the whole frame is searched too. After `PATIENCE` in doubt, such a frame is left empty.
WEAK = 0.3
#: Passes that each frame adds to the tracker's credit, and the most that it may owe and save.
BUDGET, CREDIT = 2.3, (-16.0, 150.0)
#: Seconds for which a lost athlete is looked for on their path, and between searches of the whole frame.
PATIENCE, SEARCH_EVERY = 0.35, 0.15
#: The colour difference (CIE Lab) beyond which a person is somebody else.
STRANGER = 22.0
#: Seconds over which suspect colours come to be usual, as after a step into the shade.
_HABIT = 3.0
#: Seconds for which the athlete's path is carried on without a sighting.
_HORIZON = 0.2
#: Crop widths a second by which an athlete can stray from their path.
_FASTEST = 2.0
_FAN = (60, -60, 180, 120, -120)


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
    colours: np.ndarray = field(default_factory=lambda: np.zeros(COLOURS))
    evidence: float = 0.0
    #: How much a sighting usually differs from those colours. Far more is suspect: somebody may have crossed the path.
    usual: float = 3.0
    #: The pose at the last sighting that was not suspect, and the steady rate of its centre.
    own_pose: np.ndarray = field(default_factory=lambda: np.full(4, np.nan))
    own_rate: np.ndarray = field(default_factory=lambda: np.zeros(4))
    own_at: float = -np.inf
    others: np.ndarray = field(default_factory=lambda: np.zeros((0, *COLOURS)))
    thumbnail: np.ndarray = field(default_factory=lambda: np.zeros(0))
    seen_at: float = -np.inf
    frame_at: float = 0.0
    searched_at: float = -np.inf
    credit: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class _Seen(Pose):
    """A sighting with its frame."""

    picture: np.ndarray

    @cached_property
    def colours(self) -> np.ndarray:
        return colours_of(self.picture, self.joints)


def _crop(pose: np.ndarray) -> Crop:
    return Crop(pose[:2], float(np.exp(pose[2])), float(pose[3]))


def _pose(crop: Crop) -> np.ndarray:
    return np.array([*crop.centre, np.log(crop.width), crop.rotation])


def _beyond_reach(box: np.ndarray, pose: np.ndarray, heading: np.ndarray, seconds: float) -> bool:
    """Whether a box is too far from where the athlete was so many seconds ago, and from where they were heading."""
    away = np.linalg.norm(box[:2] + box[2:] / 2 - np.array([pose, heading])[:, :2], axis=1).min()
    return bool(away > (0.3 + _FASTEST * seconds) * np.exp(pose[2]))


class Tracker:
    """Follows one athlete: the person at ``choice`` (a point or a box) in the first frame, or the most prominent."""

    def __init__(self, model: Model, choice: ArrayLike | None = None, outlines: bool = True) -> None:
        self.model, self.choice, self.outlines, self.state = model, choice, outlines, State()
        self.passes = 0

    def step(self, time: float, picture: np.ndarray) -> Surface:
        """The athlete in the next frame, or `Surface.nobody`."""
        state, passes = self.state, self.passes
        if self._is_cut(picture):
            state.sure_pose = state.own_pose = np.full(4, np.nan)
            state.seen_at = state.searched_at = -np.inf
            # The gap keeps smoothing and speeds from running across the cut.
            return Surface.nobody(self.outlines, len(self.model.skeleton))
        seen = self._follow(time, picture) if state.frame_at - state.seen_at <= PATIENCE else []
        found = self._search_if_due(time, picture, seen)
        if found and (not seen or found[0].score > DOUBT):
            state.seen_at, seen = -np.inf, found
        state.credit = float(np.clip(state.credit + BUDGET - (self.passes - passes), *CREDIT))
        state.frame_at = time
        if not seen:
            return Surface.nobody(self.outlines, len(self.model.skeleton))
        self._remember_path(time, seen[0])
        self._remember_colours(time, seen[0].colours, seen[0].score ** 2)
        state.seen_at = time
        return self.model.body(picture, [seen[0], *(replace(other, features=()) for other in seen[1:])], self.outlines)

    def _look(self, picture: np.ndarray, crop: Crop, outlines: bool = False, clean: bool = False) -> _Seen:
        self.passes += 1
        return _Seen(**vars(self.model.look(picture, crop, outlines, clean)), picture=picture)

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
        return float(difference(colours, self.state.colours)) * min(self.state.evidence, 1.0)

    def _suspect(self, colours: np.ndarray) -> bool:
        return self._unlike(colours) > 1.5 * self.state.usual + 3

    def _follow(self, time: float, picture: np.ndarray) -> list[_Seen]:
        """The passes that agree with the athlete's path and colours, the best first."""
        state = self.state
        expected = _crop(state.pose + state.rate * min(time - state.seen_at, _HORIZON))
        ranked: list[tuple[float, _Seen]] = []

        def look(crop: Crop, clean: bool = False) -> float:
            sighting = self._look(picture, crop, self.outlines, clean)
            jump = np.linalg.norm(sighting.upright.centre - expected.centre) / expected.width
            growth = abs(np.log(sighting.upright.width / expected.width))
            unlike = self._unlike(sighting.colours)
            excess = [(jump - 0.08) / 0.2, (growth - 0.2) / 0.6, unlike / STRANGER - 0.8]
            ranked.append((sighting.score * float(np.exp(-(np.maximum(excess, 0).sum() ** 2))), sighting))
            ranked.sort(key=lambda pair: -pair[0])
            return ranked[0][0]

        best = look(expected)
        if best < SURE:
            best = look(replace(ranked[0][1].upright if best > DOUBT else expected, mirrored=True), clean=best < CLEAN)
        if self._suspect(ranked[0][1].colours) and (own := self._on_own_path(time, picture, expected)):
            return [own]
        if best < DOUBT and state.credit > -2:
            for turn in _FAN:
                if look(replace(expected, rotation=expected.rotation + turn), clean=True) > DOUBT + 0.15:
                    break
            best = look(ranked[0][1].upright)
        enough = LOST if time - state.sure_at <= PATIENCE else WEAK
        return [sighting for merit, sighting in ranked if merit > 0.7 * best] if best > enough else []

    def _on_own_path(self, time: float, picture: np.ndarray, expected: Crop) -> _Seen | None:
        """The athlete, if they kept going while the track was drawn to somebody else. The track returns to them."""
        state = self.state
        if time - state.own_at > 1:
            return None
        ahead = _crop(state.own_pose + state.own_rate * (time - state.own_at))
        if np.linalg.norm(ahead.centre - expected.centre) < 0.05 * expected.width:
            return None
        own = self._look(picture, ahead, self.outlines)
        if own.score <= WEAK or self._suspect(own.colours):
            return None
        state.pose, state.rate = state.own_pose + state.own_rate * (state.seen_at - state.own_at), state.own_rate
        return own

    def _search_if_due(self, time: float, picture: np.ndarray, seen: list[_Seen]) -> list[_Seen]:
        """Search for a lost athlete, or for a better match than a suspect one; the longer in vain, the less often."""
        state, waited = self.state, time - self.state.searched_at
        if not seen or (seen[0].score < WEAK and state.credit > 0):
            if waited >= np.clip((time - max(state.sure_at, 0)) / 4, SEARCH_EVERY, 1.0):
                return self._search(time, picture, state.sure_pose, state.sure_at, STRANGER)
        elif min(waited, time - state.own_at) >= max(PATIENCE, state.searched_at - state.own_at):
            colours = seen[0].colours
            if self._suspect(colours):
                limit = min(0.6 * self._unlike(colours), STRANGER)
                return self._search(time, picture, state.own_pose, state.own_at, limit)
        return []

    def _search(self, time: float, picture: np.ndarray, pose: np.ndarray, since: float, limit: float) -> list[_Seen]:
        """Look at the people in the whole frame: for the chosen one at first, later for colours within ``limit``.

        Whoever stands where the athlete cannot have got to from ``pose`` is remembered, so as not to be taken for them.
        """
        state, found = self.state, []
        state.searched_at, choice = time, None if state.evidence else self.choice
        boxes = find_people(picture)[:6] if state.evidence else candidate_boxes(picture, choice)
        heading = state.pose + state.rate * min(time - state.seen_at, 1.0)
        # Short of a cut, the athlete does not come back as a speck.
        for box in boxes[~(boxes[:, 2:].max(1) < 0.25 * np.exp(pose[2]))]:
            if _beyond_reach(box, pose, heading, time - since):
                self._remember_other(self._look(picture, box_crop(box)))
                continue
            poses = stand_upright(self.model, picture, box)
            self.passes += len(poses)
            best = _Seen(**vars(poses[0]), picture=picture)
            if best.score <= LOST and choice is None:
                continue
            unlike = self._unlike(best.colours)
            if self._suspect(best.colours) and _beyond_reach(box, state.own_pose, heading, time - state.own_at):
                self._remember_other(best)
            elif unlike < difference(best.colours, state.others).min(initial=np.inf):
                found.append((unlike, best))
                if unlike < limit / 2:
                    break
        unlike, athlete = min(found, key=lambda pair: pair[0], default=(np.inf, None))
        if athlete is None or unlike > limit:
            return []
        seen = [self._look(picture, replace(athlete.upright, mirrored=m), self.outlines, m) for m in (False, True)]
        seen.sort(key=lambda sighting: -sighting.score)
        return seen if seen[0].score > LOST else []

    def _remember_other(self, other: _Seen) -> None:
        # In the very same colours, it may be the athlete after a jerk of the camera.
        if other.score > DOUBT and self._unlike(other.colours) > STRANGER / 4:
            self.state.others = np.concatenate([self.state.others[-7:], other.colours[None]])

    def _remember_path(self, time: float, sighting: Pose) -> None:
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

    def _remember_colours(self, time: float, colours: np.ndarray, weight: float) -> None:
        """A suspect sighting teaches nothing but, slowly, what is usual. One that a search found starts afresh."""
        state, afresh = self.state, np.isinf(self.state.seen_at)
        suspect = self._suspect(colours) and not afresh
        share = (time - state.seen_at) / _HABIT if suspect else 0.1
        state.usual += min(share, 1) * weight * (self._unlike(colours) - state.usual)
        if not suspect:
            state.evidence = min(state.evidence + weight, 10.0)
            state.colours = state.colours + weight / state.evidence * (colours - state.colours)
            gain = 1 if afresh else max(0.15, weight / state.evidence)
            state.own_rate = state.own_rate + gain * (state.rate * (1, 1, 0, 0) - state.own_rate)
            state.own_pose, state.own_at = state.pose, time
