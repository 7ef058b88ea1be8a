"""Clean frames with the detector's boxes as Pascal VOC labels, to correct and train on."""

import logging
import math
import time
from pathlib import Path
from xml.etree import ElementTree

from ssd_tf.errors import UserError
from ssd_tf.lite.files import alternatives, encode_photo, make_folder, write_new
from ssd_tf.lite.saving import Saver
from ssd_tf.lite.stream import Result

log = logging.getLogger(__name__)


class Collector(Saver):
    """Keeps every photo with a detection, and such frames of a video or camera `interval` seconds apart.

    With `keep_empty` it also keeps those with none, where a person may find what the model missed.
    """

    stage = "collect"

    def __init__(self, folder: Path, interval: float = 0, keep_empty: bool = False):
        self._photos, self._labels = folder / "JPEGImages", folder / "Annotations"
        make_folder(self._photos)
        make_folder(self._labels)
        self._interval, self._keep_empty = interval, keep_empty
        self._last_time = -math.inf
        self._count = 0

    def write(self, result: Result) -> None:
        frame = result.frame
        if not len(result.detections) and not self._keep_empty:
            return
        if frame.time is not None:
            if abs(frame.time - self._last_time) < self._interval:
                return
            self._last_time = frame.time
        stem = frame.path.stem if frame.path else f"{time.strftime('%Y%m%d-%H%M%S')}-{result.index:06}"
        # Photos and labels pair by stem, so it must be free in both folders.
        photo = next(
            path
            for path in alternatives(self._photos / f"{stem}.jpg")
            if not path.exists() and not self._label_path(path).exists()
        )
        photo = write_new(photo, encode_photo(frame.rgb(), ".jpg", quality=95))
        try:
            write_new(self._label_path(photo), voc_annotation(photo.name, result))
        except UserError:
            photo.unlink()  # Without its labels it would teach that nothing is there.
            raise
        self._count += 1

    def _label_path(self, photo: Path) -> Path:
        return self._labels / f"{photo.stem}.xml"

    def close(self) -> None:
        log.info("Collected %d labelled photo(s) in %s", self._count, self._photos.parent)


def voc_annotation(filename: str, result: Result) -> bytes:
    root = ElementTree.Element("annotation")
    _add(root, filename=filename)
    width, height = result.frame.size
    _add(ElementTree.SubElement(root, "size"), width=width, height=height, depth=3)
    boxes = result.detections.xyxy.round().astype(int).tolist()
    for label, (x1, y1, x2, y2) in zip(result.detections.labels, boxes, strict=True):
        if x2 > x1 and y2 > y1:
            element = ElementTree.SubElement(root, "object")
            _add(element, name=label, difficult=0)
            # VOC counts pixels from 1, and includes both ends.
            _add(ElementTree.SubElement(element, "bndbox"), xmin=x1 + 1, ymin=y1 + 1, xmax=x2, ymax=y2)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)


def _add(parent: ElementTree.Element, **children: str | int) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = str(value)
