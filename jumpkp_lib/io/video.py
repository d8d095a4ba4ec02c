"""Clips as a viewer shows them, one frame at a time, and clips that any browser plays."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from ..errors import InputError
from .files import PathLike, atomic

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".mts",
    ".m2ts",
    ".ts",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".mxf",
)
MAX_FRAMES = 150_000
MAX_FRAME_PIXELS = 40_000_000
# Containers only: FFmpeg's playlist formats would open whatever other files or addresses they name.
_OPTIONS = {"format_whitelist": "mov,avi,matroska,mpegts,mpeg,asf,mxf", "protocol_whitelist": "file"}
# Before version 19, which drops this option, PyAV needs it to open a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_TIME_BASE = Fraction(1, 90_000)


class DamagedClip(UserWarning):
    """A clip breaks off or has frames that cannot be decoded. The rest of it was read."""


@dataclass(eq=False)
class Frame:
    """``index`` counts from 0; ``time`` is seconds since the first frame, by the file's own timestamps."""

    index: int
    time: float
    _decoded: av.VideoFrame
    _stretch: float
    _converter: VideoReformatter

    @cached_property
    def picture(self) -> np.ndarray:
        """RGB bytes with square pixels, turned as the rotation tag says."""
        frame = self._decoded
        picture = self._converter.reformat(frame, round(frame.width * self._stretch), format="rgb24").to_ndarray()
        quarters = round(frame.rotation / 90) % 4
        codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
        return cv2.rotate(picture, codes[quarters - 1]) if quarters else picture


def _deinterlaced(frames: Iterator[av.VideoFrame], stream: Any) -> Iterator[av.VideoFrame]:
    graph = None
    for frame in frames:
        if graph is None and frame.interlaced_frame:
            graph = av.filter.Graph()
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=stream.time_base
            )
            graph.link_nodes(source, graph.add("yadif", "deint=interlaced"), graph.add("buffersink")).configure()
        yield from [frame] if graph is None else _filtered(graph, frame)
    if graph is not None:
        yield from _filtered(graph, None)


def _filtered(graph: Any, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.push(frame)
    try:
        while True:
            yield graph.pull()
    except (av.BlockingIOError, av.EOFError):
        return


class Clip:
    """A video file. Iterating decodes it from the start, so frame numbers never depend on seeking."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with self._open() as container:
            stream = container.streams.video[0]
            rate = stream.guessed_rate or stream.average_rate or 30
            #: Nominal frames a second, and the header's frame count, which is good for a progress bar only.
            self.rate = Fraction(rate.numerator, rate.denominator)
            self.expected_frames = stream.frames or round((container.duration or 0) / av.time_base * self.rate)
            if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
                raise InputError(
                    f"{path}: its frames have more than the limit of {MAX_FRAME_PIXELS // 10**6} megapixels"
                )

    def _open(self) -> av.container.InputContainer:
        try:
            container = av.open(str(self.path.absolute()), "r", container_options=_OPTIONS, **_ANY_TAGS)
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: not a readable video ({error.strerror})") from None
        if not container.streams.video or container.streams.video[0].codec_context is None:
            container.close()
            raise InputError(f"{self.path}: there is no video in this file that can be decoded")
        return container

    def refuse_if_too_long(self) -> None:
        """Stop at once if there are more than `MAX_FRAMES`. A header may overstate, so packets are counted."""
        if self.expected_frames > MAX_FRAMES:
            with self._open() as container:
                if any(index > MAX_FRAMES for index, _ in enumerate(container.demux(video=0))):
                    raise InputError(f"{self.path}: more than the limit of {MAX_FRAMES:,} frames; cut it into parts")

    def _decode(self, container: av.container.InputContainer) -> Generator[av.VideoFrame]:
        damaged = False
        stream = container.streams.video[0]
        try:
            for packet in container.demux(stream):
                damaged |= packet.is_corrupt
                try:
                    yield from packet.decode()  # type: ignore[misc]
                except av.InvalidDataError:
                    damaged = True
        except av.FFmpegError:
            damaged = True
            yield from stream.decode(None)
        finally:
            # PyAV frees a decoder with the GIL held, and hangs if one of its threads is still working and wants to log.
            stream.codec_context.flush_buffers()
        if damaged:
            warnings.warn(
                f"{self.path} is cut short or damaged; its readable frames were used", DamagedClip, stacklevel=2
            )

    def __iter__(self) -> Iterator[Frame]:
        with self._open() as container, closing(self._decode(container)) as decoded:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            stretch, converter = float(stream.sample_aspect_ratio or 1), VideoReformatter()
            first, time, index = None, 0.0, -1
            # AVI stores no display times: those that FFmpeg makes up come out of order.
            stamped = container.format.name != "avi"
            for index, frame in enumerate(_deinterlaced(decoded, stream)):
                stamp = frame.time if stamped and frame.time is not None else index / float(self.rate)
                first = stamp if first is None else first
                time = stamp - first if stamp - first > time or not index else time + 1 / float(self.rate)
                yield Frame(index, time, frame, stretch, converter)
            if index < 0:
                raise InputError(f"{self.path}: no frame of it can be decoded")

    def pictures(self, indices: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """The frames with these numbers that exist, in the clip's order."""
        wanted = set(indices)
        for frame in self:
            if frame.index in wanted:
                wanted.remove(frame.index)
                yield frame.index, frame.picture
            if not wanted:
                return

    def picture(self, index: int = 0) -> np.ndarray:
        """One frame."""
        for _, picture in self.pictures([index]):
            return picture
        raise InputError(f"{self.path} has no frame {index}")


def write_video(path: PathLike, frames: Iterable[tuple[float, np.ndarray]], rate: Fraction | int = 30) -> Path:
    """Encode (time, RGB picture) pairs as H.264 in MP4. An odd last row or column is repeated."""
    with atomic(path) as scratch, av.open(str(scratch), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate, {"crf": "21", "preset": "superfast"})
        codec = stream.codec_context
        codec.time_base, codec.pix_fmt, codec.thread_type = _TIME_BASE, "yuv420p", "AUTO"
        # Players guess the colour matrix from the size unless it is named. 6 is BT.601, which the encoder is fed.
        codec.colorspace = 6
        for index, (time, picture) in enumerate(frames):
            picture = cv2.copyMakeBorder(
                picture, 0, picture.shape[0] % 2, 0, picture.shape[1] % 2, cv2.BORDER_REPLICATE
            )
            if not index:
                codec.height, codec.width = picture.shape[:2]
            frame = av.VideoFrame.from_numpy_buffer(np.asarray(picture, np.uint8), format="rgb24")
            frame.pts, frame.time_base = round(time / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)
