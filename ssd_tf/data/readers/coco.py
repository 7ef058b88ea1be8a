"""COCO JSON. Category ids only join annotations to names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ssd_tf.data.drafts import Box, Draft, Frame
from ssd_tf.data.files import expecting, flag, number, read_json, stated_size
from ssd_tf.data.shapes import UNREADABLE, Corners, around_flat
from ssd_tf.data.source import Source

NAME = "COCO JSON"
_SIGNS = rb'\A[^[{]*\{(?s:.*?)("(images|categories|licenses)"\s*:\s*\[\s*[{\]]|"image_id"\s*:)'


def find(source: Source) -> list[Path]:
    files = list(source.matching(".json", _SIGNS))
    files = [file for file in files if file.name != "notes.json"]  # Label Studio's, beside YOLO labels
    # COCO's own download has captions and keypoints for the same photos.
    others = ("captions_", "person_keypoints_", "image_info_", "stuff_", "panoptic_")
    return [file for file in files if not file.name.startswith(others)] or files


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    for file in files:
        document = read_json(file, _without_outline)
        with expecting(NAME, file):
            if len(files) > 1 and not _holds_labels(document):
                source.problems.add("JSON file that holds no labels, left out", file)
            else:
                yield from _drafts(source, file, document)


def corners(annotation: dict[str, Any]) -> Corners:
    if len(values := annotation.get("bbox") or ()) == 4:
        x, y, width, height = map(number, values)
        return x, y, x + width, y + height
    outlines = annotation.get("segmentation")
    if isinstance(outlines, list) and not values:
        return around_flat([value for outline in outlines for value in outline])
    return UNREADABLE


def key(value: Any) -> str:
    """An id, whether it was written as 7, 7.0 or "7"."""
    return str(value).strip().removesuffix(".0")


def _without_outline(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a real COCO file; dropping them while parsing saves gigabytes."""
    if entry.get("segmentation") and entry.get("bbox"):
        entry["segmentation"] = True
    return entry


def _holds_labels(document: Any) -> bool:
    """False for lists of photos, and for a model's scored results."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    scores = (entry.get("score", 1) for entry in document["annotations"][:100])
    return not any(0 < number(score) < 1 for score in scores)


def _drafts(source: Source, file: Path, document: dict[str, Any]) -> Iterator[Draft]:
    names: dict[str, str] = {}
    for category in document["categories"]:
        if names.setdefault(key(category["id"]), str(category["name"])) != str(category["name"]):
            raise ValueError(f"two categories have the id {category['id']}")
    source.declared_classes += names.values()
    info = document.get("info")
    # Label Studio draws on the upright photo, but states the stored size and scales polygons by it.
    label_studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    drafts: dict[str, Draft] = {}
    for image in document["images"]:
        name = image["coco_url" if "coco_url" in image and "file_name" not in image else "file_name"]
        size = stated_size(image.get("width"), image.get("height"))
        draft = Draft(file, (str(name),), size=size, frame=Frame.UPRIGHT if label_studio else Frame.UNKNOWN)
        if drafts.setdefault(key(image["id"]), draft).photo_names != draft.photo_names:
            raise ValueError(f"two images have the id {image['id']}")
    annotations = document["annotations"]
    annotations.reverse()
    while annotations:  # popped, so that each is freed as soon as it is read
        entry = annotations.pop()
        owner = drafts.get(key(entry["image_id"]))
        if owner is None:
            detail = f"annotation {entry.get('id')} has image_id {entry['image_id']}"
            source.problems.add("Box of a photo that the file does not list, left out", file, detail)
            continue
        name = names.get(key(entry["category_id"]), "")
        box = Box(name, *corners(entry), flag(entry.get("ignore")), flag(entry.get("iscrowd")))
        if label_studio and entry.get("segmentation") and owner.size:
            box = box.as_fractions(*owner.size)
        owner.boxes.append(box)
    yield from drafts.values()
