"""Whether a video file breaks off, for the containers in which FFmpeg takes a cut for the end."""

from pathlib import Path
from typing import BinaryIO


def ends_early(path: Path, container: str) -> bool:
    """Whether the file ends inside one of its container's units. ``container`` is FFmpeg's name for the format."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if container == "mpegts":
            # The last packet must be whole. It has 188 bytes from its sync byte, or 204 with error correction.
            file.seek(max(size - 408, 0))
            tail = file.read().rjust(408)
            return not any(tail[-a] == tail[-b] == 0x47 for a, b in ((188, 376), (188, 380), (204, 408)))
        step = _STEPS.get(container.partition(",")[0])
        while step and file.tell() < size and step(file):
            pass
        return file.tell() > size


def _skip_element(file: BinaryIO) -> bool:
    """Step over a Matroska element, or into one of unknown size, as live recordings have."""
    start = file.tell()
    head = file.read(12).ljust(12, b"\x80")
    id_length = 9 - head[0].bit_length()
    if id_length > 4 or (length := 9 - head[id_length].bit_length()) > 8:
        return False
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[id_length : id_length + length]) & unknown
    file.seek(start + id_length + length + (0 if size == unknown else size))
    return head[:4] != b"\x18\x53\x80\x67" or size == unknown  # A whole segment is a whole file.


def _skip_box(file: BinaryIO) -> bool:
    """Step over an MP4 box. Phones append data of their own, which is no box."""
    start, head = file.tell(), file.read(16)
    size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
    known = size >= 8 and head[4:8] in b"ftyp moov mdat moof free skip wide uuid sidx styp meta".split()
    file.seek(start + size * known)
    return known


def _skip_chunk(file: BinaryIO) -> bool:
    """Step over one of an AVI file's RIFF chunks. A file that was piped has no size in it."""
    start, head = file.tell(), file.read(8)
    known = head[:4] == b"RIFF" and head[4:] != b"\xff" * 4
    file.seek(start + (8 + int.from_bytes(head[4:], "little")) * known)
    return known


def _skip_tag(file: BinaryIO) -> bool:
    """Step over an FLV file's header, or one of its tags."""
    start, head = file.tell(), file.read(4)
    known = not start or head[0] in (8, 9, 18)
    file.seek(start + (15 + int.from_bytes(head[1:])) * known if start else 13)
    return known


def _skip_object(file: BinaryIO) -> bool:
    """Step over a WMV file's header, and then over its data."""
    start = file.tell()
    file.seek(start + min(int.from_bytes(file.read(24)[16:], "little"), 2**40))
    return not start


def _skip_page(file: BinaryIO) -> bool:
    """Step over an Ogg page."""
    start, head = file.tell(), file.read(27).ljust(27, b"\0")
    known = head[:4] == b"OggS"
    file.seek(start + (27 + head[26] + sum(file.read(head[26]))) * known)
    return known


_STEPS = {
    "matroska": _skip_element,
    "mov": _skip_box,
    "avi": _skip_chunk,
    "flv": _skip_tag,
    "asf": _skip_object,
    "ogg": _skip_page,
}
