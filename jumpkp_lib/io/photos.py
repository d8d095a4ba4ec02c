"""Photos as a viewer shows them: upright, 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from ..errors import InputError
from .files import PathLike, atomic

register_heif_opener()
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 250_000_000
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF")


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """The undecoded picture. Whatever goes wrong while reading it becomes an `InputError`."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: more than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, SyntaxError, EOFError, ValueError) as error:
        raise InputError(f"{path}: not a readable picture ({error})") from None


def read_photo(path: PathLike) -> np.ndarray:
    """(height, width, 3) RGB bytes, turned as the EXIF tag says. Transparent areas become white."""
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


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
