"""Annotated frames as photos or a video."""

import logging
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

import cv2

from ssd_tf.errors import UserError
from ssd_tf.lite.cameras import connect_ffmpeg, silence_opencv
from ssd_tf.lite.files import PHOTO_FORMATS, encode_photo, make_folder, write_new, writing
from ssd_tf.lite.images import resize
from ssd_tf.lite.runtime import native_stderr_silenced
from ssd_tf.lite.sources import Source
from ssd_tf.lite.stream import Result

log = logging.getLogger(__name__)

# OpenCV's wheels have no H.264 encoder.
VIDEO_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
# A video is unplayable without the index that is written last, so recording stops while that still fits.
SPARE_BYTES, INDEX_BYTES_PER_FRAME = 4 << 20, 32
LONGEST_PAUSE = 1.0  # Seconds of video that stand for any longer outage.


class Saver(ABC):
    """An output that writes files. It is slow enough to be given a thread of its own."""

    stage = "draw and save"

    @abstractmethod
    def write(self, result: Result) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def open_saver(path: Path, source: Source) -> Saver:
    """Chooses by the name's ending: a video, a photo, or else a folder."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in VIDEO_CODECS:
        return VideoSaver(path, source)
    if suffix in PHOTO_FORMATS:
        return PhotoSaver(path.parent, path.name)
    if suffix[1:2].isalpha():
        endings = ", ".join([*VIDEO_CODECS, *PHOTO_FORMATS])
        raise UserError(f"cannot save {path} as {suffix}; give a folder, or a name that ends in {endings}.")
    return PhotoSaver(path)


class PhotoSaver(Saver):
    """Names each picture after its photo or its frame number. With `name`, the first is called that."""

    def __init__(self, folder: Path, name: str | None = None):
        make_folder(folder)
        self._folder = folder
        self._name = name
        self._count = 0

    def write(self, result: Result) -> None:
        stem = result.frame.path.stem if result.frame.path else f"frame-{result.index:06}"
        path = self._folder / (self._name or f"{stem}.jpg")
        if self._name and self._count:
            path = path.with_stem(f"{path.stem}-{stem}")
        self._last = write_new(path, encode_photo(result.annotated(), path.suffix))
        self._count += 1

    def close(self) -> None:
        if self._count:
            log.info(
                "Saved %s", self._last if self._count == 1 else f"{self._count} photos in {self._folder}"
            )


class VideoSaver(Saver):
    def __init__(self, path: Path, source: Source):
        make_folder(path.parent)
        self._path = write_new(path, b"")
        if self._path != path:
            log.info("%s exists, so the video goes to %s", path, self._path)
        self._source = source
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._count = 0
        self._due = 0.0  # The capture time that the next frame of the video stands for.

    def write(self, result: Result) -> None:
        repeats = self._repeats(result.frame.time or 0) if self._source.live else 1
        if not repeats:
            return
        picture = result.annotated()
        self._check_space(picture.nbytes * repeats)
        writer = self._writer or self._open(result.frame.size)
        if result.frame.size != self._size:  # OpenCV would drop it without a word.
            picture = resize(picture, *self._size)
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        for _ in range(repeats):
            if writer.write(picture) is False:  # OpenCV 4 returns None either way.
                raise self._failure()
            self._count += 1

    def _repeats(self, time: float) -> int:
        """Live frames come unevenly, so they are repeated or left out to make the video play in real time."""
        if not self._count or time < self._due - LONGEST_PAUSE:  # The clock may have been set back.
            self._due = time
        self._due = max(self._due, time - LONGEST_PAUSE)
        repeats = max(0, int((time - self._due) * self._source.fps // 1) + 1)
        self._due += repeats / self._source.fps
        return repeats

    def _check_space(self, needed: int) -> None:
        with writing(self._path):
            free = shutil.disk_usage(self._path.parent).free
        if free < needed + SPARE_BYTES + INDEX_BYTES_PER_FRAME * self._count:
            raise UserError(
                f"the disk is full, so {self._path} ends after {self._count} frames; "
                "free some space or save elsewhere."
            )

    def _open(self, size: tuple[int, int]) -> cv2.VideoWriter:
        silence_opencv()
        codec = cv2.VideoWriter.fourcc(*VIDEO_CODECS[self._path.suffix.lower()])
        with native_stderr_silenced():  # It calls WebM's codec unsupported, and then uses it.
            writer = cv2.VideoWriter(
                str(self._path.absolute()), cv2.CAP_FFMPEG, codec, self._source.fps, size
            )
        if not writer.isOpened():
            raise UserError(f"OpenCV cannot encode {self._path}; save to an .avi file or a folder instead.")
        self._writer, self._size = writer, size
        return writer

    def _failure(self) -> UserError:
        return UserError(f"{self._path} could not be written in full; free some space or save elsewhere.")

    def close(self) -> None:
        if self._writer is None:
            self._path.unlink(missing_ok=True)
            return
        self._writer.release()
        # OpenCV does not report a failure to finish, as on a quota or at FAT32's 4 GB.
        written = connect_ffmpeg(str(self._path.absolute()))
        count = written.capture.get(cv2.CAP_PROP_FRAME_COUNT)
        written.close()
        if count < max(1, 0.99 * self._count):
            raise self._failure()
        log.info("Saved %s", self._path)
