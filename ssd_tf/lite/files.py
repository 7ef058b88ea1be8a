"""Writing output files: never over an existing one, and never leaving half of one."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from ssd_tf.errors import UserError

PHOTO_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP", ".bmp": "BMP"}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk or a forbidden folder into a sentence."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot write {path} ({error.strerror}); free some space or save elsewhere."
        ) from None


def make_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def alternatives(path: Path) -> Iterator[Path]:
    """`name.jpg`, `name-2.jpg`, `name-3.jpg` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def write_new(path: Path, content: bytes) -> Path:
    """Writes to `path`, or to the first of its alternatives that is free, and returns where."""
    with writing(path):
        for candidate in alternatives(path):
            try:
                file = candidate.open("xb")
            except FileExistsError:
                continue
            break
        try:
            with file:
                file.write(content)
        except OSError:
            candidate.unlink()
            raise
    return candidate


def encode_photo(rgb: np.ndarray, suffix: str, quality: int = 90) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, PHOTO_FORMATS[suffix.lower()], quality=quality)
    return buffer.getvalue()
