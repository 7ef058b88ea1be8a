"""Photos as upright uint8 RGB, and the one resize that training, export and the device share."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ssd_tf.errors import UserError

with suppress(ImportError):
    from pillow_heif import register_heif_opener

    register_heif_opener()

HEIF_SUFFIXES = frozenset({".heic", ".heif"})
PHOTO_SUFFIXES = HEIF_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm"),
}
MAX_PIXELS = 160_000_000
SIDEWAYS = frozenset({5, 6, 7, 8})  # EXIF orientations that swap width and height
# Not ImageOps.exif_transpose, which also rewrites the EXIF block, and fails on some cameras' tags.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# MAX_PIXELS is the limit here; Pillow would warn about 108-megapixel phone photos.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

PhotoFile = str | os.PathLike[str] | BinaryIO


@contextmanager
def open_photo(path: PhotoFile) -> Iterator[Image.Image]:
    """Opens a photo without decoding it. Whatever goes wrong with it inside the block is a UserError."""
    name = path if isinstance(path, str | os.PathLike) else getattr(path, "name", "the photo")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise UserError(f"{name} does not exist; check the photo's path.") from None
    except Image.DecompressionBombError:
        raise UserError(f"{name} has over {MAX_PIXELS // 10**6} megapixels; shrink or tile it.") from None
    except UnidentifiedImageError:
        if Path(str(name)).suffix.lower() in HEIF_SUFFIXES:
            cure = "run `pip install pillow-heif` to read HEIC, or save it as JPEG"
        else:
            cure = "replace it with a JPEG or PNG"
        raise UserError(f"{name} is not a photo that can be read; {cure}.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UserError(f"{name} cannot be read as a photo ({error}); replace or remove it.") from None


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that still has to be applied to an opened photo."""
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for a late EXIF chunk.
    if image.format == "TIFF" or not image.info.keys() & {"exif", "xmp"}:
        return 1
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if orientation(image) in SIDEWAYS else image.size


def photo_size(path: PhotoFile) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    with open_photo(path) as image:
        return upright_size(image)


def load_image(path: PhotoFile, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """An upright uint8 [H, W, 3] RGB photo. With `at_least` (w, h), a large JPEG may decode smaller."""
    with open_photo(path) as image:
        turn = orientation(image)
        if at_least:
            image.draft(None, at_least[::-1] if turn in SIDEWAYS else at_least)
        return _to_rgb(image.transpose(_UPRIGHT[turn]) if turn != 1 else image)


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit photo white.
        grey = np.asarray(image, np.float32)
        white = 65535 if image.mode != "F" else 1 if grey.max() <= 1 else 255
        image = Image.fromarray(np.clip(np.rint(grey * (255 / white)), 0, 255).astype(np.uint8))
    elif "transparency" in image.info:
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Stretches an [H, W, C] image to exactly width x height."""
    # Bilinear sampling skips pixels past a reduction of 2, and INTER_AREA is fast only at whole
    # factors. So sample to a power-of-two multiple of the target, then average blocks.
    across, down = _block(image.shape[1], width), _block(image.shape[0], height)
    image = cv2.resize(image, (width * across, height * down), interpolation=cv2.INTER_LINEAR)
    while across > 1 or down > 1:
        across, down = max(across // 2, 1), max(down // 2, 1)
        image = cv2.resize(image, (width * across, height * down), interpolation=cv2.INTER_LINEAR)
    return image


def _block(source: int, target: int) -> int:
    """The least power of two that leaves a reduction of at most 2."""
    return 1 << max(((source - 1) // target).bit_length() - 1, 0)


def walk_files(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Every file under a folder in a fixed order, without hidden files and archive leftovers."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        base = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "@eaDir"))
            and not ((base / name).is_symlink() and base.resolve().is_relative_to((base / name).resolve()))
        )
        yield from (base / name for name in sorted(names) if not name.startswith("."))


def find_photos(folder: str | os.PathLike[str]) -> list[Path]:
    """The photos in a folder and the folders under it."""
    return [path for path in walk_files(folder) if path.suffix.lower() in PHOTO_SUFFIXES]
