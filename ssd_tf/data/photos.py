"""Where a photo's bytes are, and a quick look at whether they are whole."""

import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ssd_tf.errors import UserError
from ssd_tf.lite.images import SIDEWAYS, open_photo, orientation, upright_size

_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_TAIL_BYTES = 4096


@dataclass(frozen=True, slots=True)
class EmbeddedPhoto:
    """A photo stored inside a label file. It is read from there when needed, so it takes no memory."""

    file: Path
    name: str
    start: int
    length: int

    def __str__(self) -> str:
        return f"{self.file} ({self.name})"

    def read_bytes(self) -> bytes:
        with self.file.open("rb") as stream:
            stream.seek(self.start)
            return stream.read(self.length)


Photo = Path | EmbeddedPhoto


class PhotoFacts(NamedTuple):
    width: int  # upright
    height: int
    orientation: int
    fingerprint: int  # equal for copies of one file, wherever they are

    @property
    def stored_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation in SIDEWAYS else (self.width, self.height)


def open_bytes(photo: Photo) -> BinaryIO:
    try:
        if isinstance(photo, Path):
            return photo.open("rb")
        stream = io.BytesIO(photo.read_bytes())
    except OSError as error:
        raise UserError(f"{photo} cannot be opened ({error.strerror}); restore or remove it.") from None
    stream.name = str(photo)
    return stream


def stable_hash(data: bytes) -> int:
    """64 bits that are the same on every machine and in every run."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


def inspect_photo(photo: Photo, decode: bool) -> PhotoFacts:
    """Reads the header and the end of the file. Decodes it too if asked, or if the end looks wrong."""
    with open_bytes(photo) as stream, open_photo(stream) as image:
        width, height = upright_size(image)
        turn = orientation(image)
        ending = _ENDINGS.get(image.format or "")
        length = stream.seek(0, os.SEEK_END)
        # The end of a compressed stream tells photos apart, and spares reading gigabytes.
        stream.seek(max(length - _TAIL_BYTES, 0) if ending else 0)
        tail = stream.read()
        if decode or not ending or not tail.endswith(ending):
            image.draft(None, (1, 1))
            image.load()
    return PhotoFacts(width, height, turn, stable_hash(length.to_bytes(8) + tail))
