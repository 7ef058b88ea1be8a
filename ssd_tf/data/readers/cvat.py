"""CVAT's own XML, for images and for video."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ssd_tf.data.drafts import Box, Draft, Frame
from ssd_tf.data.files import expecting, flag, number, read_xml, stated_size
from ssd_tf.data.shapes import around_ellipse, around_flat, around_rectangle
from ssd_tf.data.source import Source

NAME = "CVAT XML"


def find(source: Source) -> list[Path]:
    return list(source.matching(".xml", rb"<annotations[\s>]"))


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    for file in files:
        root = read_xml(file)
        source.declared_classes += [name.text or "" for name in root.iterfind("meta/*/labels/label/name")]
        with expecting(NAME, file):
            for image in root.iterfind("image"):
                size = stated_size(image.get("width"), image.get("height"))
                draft = _draft(file, image.attrib["name"], size, image.get("subset"))
                for shape in image:
                    _add(source, draft, shape, shape.get("label", ""))
                yield draft
            yield from _video_frames(source, file, root)


def _draft(file: Path, name: str, size: tuple[float, float] | None, subset: str | None) -> Draft:
    if subset and subset != "default":
        return Draft(file, (f"{subset}/{name}",), size=size, splits=(subset,), frame=Frame.AS_STATED)
    return Draft(file, (name,), size=size, frame=Frame.AS_STATED)


def _video_frames(source: Source, file: Path, root: Element) -> Iterator[Draft]:
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise ValueError("it holds several videos, which need the format `CVAT for images`")
    size = stated_size(*(root.findtext(f"meta//original_size/{side}") for side in ("width", "height")))
    frames: dict[int, Draft] = {}
    for track in tracks:
        for shape in track:
            frame = int(shape.attrib["frame"])
            if frame not in frames:
                frames[frame] = _draft(file, f"frame_{frame:06d}", size, track.get("subset"))
            if not flag(shape.get("outside")):
                _add(source, frames[frame], shape, track.get("label", ""))
    yield from frames.values()


def _add(source: Source, draft: Draft, shape: Element, label: str) -> None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    angle = number(shape.get("rotation", 0))
    if shape.tag == "box":
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        corners = around_rectangle((x1, y1, x2, y2), angle, ((x1 + x2) / 2, (y1 + y2) / 2))
    elif shape.tag == "polygon":
        corners = around_flat(shape.get("points", "").replace(";", ",").split(","))
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        corners = around_ellipse(x, y, radius_x, radius_y, angle)
    elif shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        corners = x, y, x + width, y + height
    else:
        if shape.tag != "tag":
            source.skip_shape(draft, shape.tag, label)
        return
    draft.boxes.append(Box(label, *corners, flag(shape.findtext("attribute[@name='difficult']"))))
