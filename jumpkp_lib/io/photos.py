"""Photos as a viewer shows them: upright, 8-bit RGB."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from ..errors import InputError
from .files import PathLike, atomic

register_heif_opener()
PHOTO_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".bmp", ".tif", ".tiff", ".gif", ".jfif",
    ".jp2", ".ppm", ".pgm",
)  # fmt: skip
MAX_PIXELS = 250_000_000
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF", "JPEG2000", "PPM")


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """The undecoded picture. Whatever goes wrong while reading it becomes an `InputError`."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "TIFF" and _is_preview(image):
                raise ValueError("a camera's raw file, of which only a preview can be read; export it as JPEG")
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: more than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, SyntaxError, EOFError, ValueError, IndexError, TypeError, struct.error) as error:
        raise InputError(f"{path}: not a readable picture ({error})") from None


def _is_preview(page: Image.Image) -> bool:
    return bool(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1)


def is_picture(path: PathLike) -> bool:
    """Whether a file starts as one of the picture formats does. It may still be damaged or too large."""
    try:
        Image.open(path, formats=_FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def frame_count(image: Image.Image) -> int:
    """How many frames an opened picture has. A phone's depth map or a TIFF's preview is no second frame."""
    count = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    if count > 1 and image.format == "TIFF":
        size = image.size
        image.seek(1)
        count = 1 if image.size != size or _is_preview(image) else count
        image.seek(0)
    return count


def as_shown(image: Image.Image) -> np.ndarray:
    """An opened picture's current frame as RGB bytes, turned as the EXIF tag says. Transparent areas become white."""
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_photo(path: PathLike) -> np.ndarray:
    """(height, width, 3) RGB bytes, as a viewer shows them. A picture of several frames is a `Clip`."""
    with opened(path) as image:
        if (count := frame_count(image)) > 1:
            raise ValueError(f"it has {count} frames; read it as a clip")
        return as_shown(image)


def photo_size(path: PathLike) -> tuple[int, int]:
    """(width, height) as a viewer shows it, without decoding."""
    with opened(path) as image:
        # Pillow has already turned a TIFF's size.
        sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size[::-1] if sideways else image.size


def write_photo(path: PathLike, picture: np.ndarray) -> Path:
    """Write an RGB or one-channel picture atomically, in the format that the name asks for."""
    with atomic(path) as scratch:
        Image.fromarray(picture).save(scratch, quality=92)
    return Path(path)


def photos_in(folder: PathLike) -> list[Path]:
    """A folder's photos, by name."""
    if not (paths := sorted(path for path in Path(folder).glob("[!.]*") if path.suffix.lower() in PHOTO_SUFFIXES)):
        raise InputError(f"{folder}: there is no photo in this folder")
    return paths
