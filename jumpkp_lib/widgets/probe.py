"""The probe: any point on the athlete of any photo."""

import shlex
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import ipywidgets as w
import numpy as np

from ..body import HEAD, JOINTS, PARTS, P, body_size
from ..errors import InputError
from ..geometry.crop import frame_crop
from ..geometry.facing import facing
from ..geometry.surface import Athlete, surface_of
from ..io.files import PathLike
from ..io.photos import PHOTO_SUFFIXES, read_photo
from ..io.user_files import add_query
from ..models.tokenpose.encodings import encode, fans, inner_edges, onto_segments
from ..pictures.overlay import YELLOW, closeup, dots
from ..queries import SIDE_NAMES, Queries
from .panel import Panel, slider

_SIDE = 560
_DENSE = Queries.grid(lines=21, stations=51)


def query_at(athlete: Athlete, xy: np.ndarray) -> Queries:
    """The query of the spot under a pixel. Where parts overlap, the smaller one is taken to be in front."""
    body = surface_of(athlete)
    size, points = body_size(body.joints[:, :2]), body.points(_DENSE).xy
    distance = np.nan_to_num(np.linalg.norm(points - xy, axis=1), nan=np.inf)
    if not distance.min() < 0.12 * size:
        raise InputError("that spot is not on the athlete")
    return _DENSE[int((distance + 0.02 * size * (_DENSE.part == P["torso"])).argmin())]


class Probe(Panel):
    """``photos`` maps names to files or RGB pictures. Named points are added to the query file ``saved``.

    ``people`` gives a picture's boxes, as `find_people` does, and ``find`` the athlete in one, as `find_athlete` does.
    """

    def __init__(
        self,
        photos: Mapping[str, PathLike | np.ndarray],
        people: Callable[[np.ndarray], np.ndarray],
        find: Callable[[np.ndarray, np.ndarray | None], Athlete],
        saved: PathLike = "my_points.csv",
    ) -> None:
        self.photos, self.people, self.find, self.saved = dict(photos), people, find, Path(saved)
        self.photo, self.person = (
            w.Dropdown(options=list(photos), description="photo"),
            w.Dropdown(description="person"),
        )
        self.upload = w.FileUpload(
            accept=",".join(PHOTO_SUFFIXES), description="Upload a photo", layout={"width": "auto"}
        )
        self.part = w.Dropdown(options=PARTS, value="left_thigh", description="part")
        self.along, self.across = slider("along", 0.5, 0, 1), slider("across", -1, -1, 1)
        self.name = w.Text(description="name", placeholder="a name for this point")
        self.anatomical = w.Checkbox(True, description="save as front or back")
        self._open()
        self._encode()
        self.photo.observe(self.guarded(lambda _: self._open()), "value")
        self.person.observe(self.guarded(lambda _: self._chosen()), "value")
        self.upload.observe(self.guarded(lambda _: self._uploaded()), "value")
        sliders = [self.part, self.along, self.across]
        self.lay_out(
            [
                self.photo,
                self.upload,
                self.person,
                *sliders,
                self.name,
                self.anatomical,
                self.button("Save point", self.save),
            ],
            sliders,
        )
        self.on_click(self.click)

    def _uploaded(self) -> None:
        for file in self.upload.value:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, Path(file["name"]).name)).write_bytes(file["content"])
                name = f"{len(self.photos) + 1}: {file['name']}"
                self.photos[name] = read_photo(path)
            self.photo.options = list(self.photos)
            self.photo.value = name

    def _open(self) -> None:
        source = self.photos[self.photo.value]
        self.picture = source if isinstance(source, np.ndarray) else read_photo(source)
        self._boxes = self.people(self.picture)
        labels = [
            f"{i + 1}: at x = {x + width / 2:.0f}, {height:.0f} px tall"
            for i, (x, _, width, height) in enumerate(self._boxes)
        ]
        self.person.value = None
        self.person.options = [(label, i) for i, label in enumerate(labels or ["nobody found"])]
        self.person.value = 0

    def _chosen(self) -> None:
        if self.person.value is not None:
            self._encode()
            self.redraw()

    def _encode(self) -> None:
        self.athlete = self.find(self.picture, self._boxes[self.person.value] if len(self._boxes) else None)
        self._body = surface_of(self.athlete)
        joints = self._body.joints[:, :2]
        self._crop, self._outlines = (
            frame_crop(joints, self.picture.shape, _SIDE),
            closeup(self.picture, self._body, side=_SIDE),
        )
        self._fans = fans(joints, self._body.points(inner_edges(joints)).xy)

    @property
    def query(self) -> Queries:
        """What the controls say. The head has no negative side."""
        across = abs(self.across.value) if P[self.part.value] == HEAD else self.across.value
        return Queries.on(self.part.value, self.along.value, across)

    @property
    def query_to_save(self) -> Queries:
        """The same spot as a front or back, unless the user has turned that off or the part is seen head-on."""
        query = self.query
        faces = int(facing(self._body.joints[:, :2])[query.part[0]])
        return query.by_anatomy(faces) if self.anatomical.value and faces else query

    def redraw(self) -> None:
        """Show the point and its encodings."""
        if not self._body.found:
            return self.show(self._outlines, "There is nobody in this picture.")
        (xy, confidence), canvas = self.athlete.points(self.query), self._outlines.copy()
        dots(canvas, self._crop.to_crop(xy), YELLOW, 6)
        straight = onto_segments(self.query, self._fans)
        (vectors,), (pose,) = encode(straight, "angle"), encode(straight, "normalised_pose")
        keypoints = ", ".join(f"{JOINTS[j]} {vectors[j]:.2f}" for j in np.flatnonzero(vectors[: len(JOINTS)]))
        return self.show(
            canvas,
            f"{self.query.names[0]}\nx = {xy[0, 0]:.1f}, y = {xy[0, 1]:.1f}, confidence {confidence[0]:.2f}\n\n"
            f"keypoint vector: {keypoints}\nthickness vector: {vectors[-4:-1].round(2).tolist()}\n"
            f"angle vector: {vectors[-1]:.2f}\nnormalised pose: {pose.round(3).tolist()}",
        )

    def click(self, shown: np.ndarray) -> None:
        """Set the controls to the spot under a pixel of the shown picture."""
        query = query_at(self._body, self._crop.to_picture(shown))
        self.part.value, self.along.value, self.across.value = PARTS[query.part[0]], query.along[0], query.across[0]

    def save(self) -> None:
        """Add the point to the query file, under a name that is not in it yet."""
        if not (name := self.name.value.strip()):
            raise InputError("give the point a name")
        add_query(self.saved, replace(query := self.query_to_save, given_names=np.array([name])))
        kind = f"the {SIDE_NAMES[query.side[0]]} of its part" if query.side[0] else "a side of the outline"
        command = shlex.join(
            ["jumpkp", "predict", "clip.mp4", "--points", str(self.saved.absolute()), "--out", "results"]
        )
        self.say(f"Saved {name}{f' as {kind}' * bool(query.across[0])}. Track it with: {command}")
