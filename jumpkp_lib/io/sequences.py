"""Pictures in a row as a clip: numbered files, and the frames of one animated or many-paged picture."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import InputError
from .photos import as_shown, frame_count, opened, photo_size, read_photo
from .streams import Entry


class NumberedFrames:
    """Photos whose names differ in a number. Where the numbers skip their usual step, frames were dropped."""

    slow_motion = 1.0

    def __init__(self, files: Sequence[Path], rate: Fraction) -> None:
        start = os.path.commonprefix([file.name for file in files])  # noqa: RUF071 (names, not paths)
        shared = len(start.rstrip("0123456789"))
        numbered = []
        for file in files:
            if not (number := re.match(r"\d+", file.name[shared:])) and len(files) > 1:
                other = files[-1] if file == files[0] else files[0]
                raise InputError(
                    f"{file} and {other.name} are not numbered frames of one clip; keep one series a folder"
                )
            numbered.append((int(number[0]) if number else 0, file))
        numbered.sort()
        for (number_a, a), (number_b, b) in pairwise(numbered):
            if number_a == number_b:
                raise InputError(f"{a} and {b.name} have the same number; keep one series a folder")
        steps = np.diff([float(number) for number, _ in numbered])
        usual = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 1
        self.times = np.cumsum([0, *np.maximum(np.rint(steps / usual), 1)]) / float(rate)
        self.files, self.rate, self.expected_frames = tuple(file for _, file in numbered), rate, len(files)
        self.size = photo_size(self.files[0])
        self.pixels = self.size[0] * self.size[1]

    def longer_than(self, limit: int) -> bool:
        """Whether there are more frames."""
        return len(self.files) > limit

    def _picture(self, file: Path) -> np.ndarray:
        if (picture := read_photo(file)).shape[1::-1] != self.size:
            raise InputError(f"{file} is not of the same size as {self.files[0].name}, so they are not one clip")
        return picture

    def frames(self, start: int, damaged: Callable[[], None]) -> Iterator[Entry]:
        """All the frames, each read only when its picture is asked for."""
        for index, file in enumerate(self.files):
            yield index, float(self.times[index]), partial(self._picture, file)


class Animation:
    """An animated GIF, PNG, WebP or AVIF, or a TIFF of several pages. ``rate`` is for a file that states none."""

    slow_motion = 1.0

    def __init__(self, path: Path, rate: Fraction | None) -> None:
        self.path, self.files = path, (path,)
        with opened(path) as image:
            self.expected_frames, self.pixels = frame_count(image), image.width * image.height
            image.seek(int(image.info.get("default_image", 0)))
            seconds = _duration(image)
        if rate := 1 / Fraction(seconds).limit_denominator(100_000) if seconds else rate:
            self.rate = rate
        else:
            raise InputError(
                f"{path} has {self.expected_frames} pictures but no frame rate; give it with --frames RATE"
            )

    def longer_than(self, limit: int) -> bool:
        """Whether there are more frames."""
        return self.expected_frames > limit

    def frames(self, start: int, damaged: Callable[[], None]) -> Iterator[Entry]:
        """All the frames. ``damaged`` is called if the file breaks off."""
        time = 0.0
        try:
            with opened(self.path) as image:
                # An animated PNG may begin with a still for viewers that cannot play it.
                for index, page in enumerate(range(int(image.info.get("default_image", 0)), self.expected_frames)):
                    image.seek(page)
                    yield index, time, partial(np.asarray, as_shown(image))
                    time += _duration(image) or 1 / float(self.rate)
        except InputError:
            damaged()


def _duration(image: Image.Image) -> float:
    """Seconds for which the current frame is shown; 0 if the file does not say."""
    image.load()
    if image.format == "TIFF":
        interval = re.search(r"^finterval=(\d[\d.]*(E-\d+)?)$", str(image.getexif().get(270)), re.MULTILINE)  # ImageJ's
        return float(interval[1]) if interval else 0.0
    seconds = image.info.get("duration", 0) / 1000
    return 0.1 if image.format == "GIF" and not seconds else seconds
