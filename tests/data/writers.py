"""Writes the same labels in every format, the way its tools do. The tests and the benchmark share it."""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

import yaml


class Labelled(NamedTuple):
    name: str
    width: int
    height: int
    objects: Sequence[tuple[str, float, float, float, float]]  # class, then x1, y1, x2, y2 in pixels from 0


def save(path: Path, content: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def class_names(photos: Sequence[Labelled]) -> list[str]:
    return list(dict.fromkeys(name for photo in photos for name, *_ in photo.objects))


def voc(folder: Path, photos: Sequence[Labelled]) -> None:
    for photo in photos:
        objects = "".join(
            f"  <object>\n    <name>{escape(name)}</name>\n    <bndbox><xmin>{x1 + 1}</xmin>"
            f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>\n  </object>\n"
            for name, x1, y1, x2, y2 in photo.objects
        )
        size = f"<size><width>{photo.width}</width><height>{photo.height}</height></size>"
        text = (
            f"<annotation>\n  <filename>{escape(photo.name)}</filename>\n  {size}\n{objects}</annotation>\n"
        )
        save(folder / f"{Path(photo.name).stem}.xml", text)


def coco_document(photos: Sequence[Labelled]) -> dict[str, Any]:
    ids = {name: 3 * index for index, name in enumerate(class_names(photos))}
    boxes = [(index, box) for index, photo in enumerate(photos) for box in photo.objects]
    return {
        "images": [
            {"id": index, "file_name": photo.name, "width": photo.width, "height": photo.height}
            for index, photo in enumerate(photos)
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [
            {"id": number, "image_id": index, "category_id": ids[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for number, (index, (name, x1, y1, x2, y2)) in enumerate(boxes)
        ],
    }


def coco(folder: Path, photos: Sequence[Labelled]) -> None:
    save(folder / "_annotations.coco.json", coco_document(photos))


def yolo(folder: Path, photos: Sequence[Labelled]) -> None:
    names = class_names(photos)
    save(folder / "data.yaml", yaml.safe_dump({"names": names}, allow_unicode=True))
    for photo, width, height, objects in photos:
        rows = [
            f"{names.index(name)} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f} "
            f"{(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
            for name, x1, y1, x2, y2 in objects
        ]
        save(folder / "labels" / f"{Path(photo).stem}.txt", "".join(rows))


def cvat(folder: Path, photos: Sequence[Labelled]) -> None:
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<annotations>"]
    for photo in photos:
        lines.append(f'  <image name={quoteattr(photo.name)} width="{photo.width}" height="{photo.height}">')
        for name, x1, y1, x2, y2 in photo.objects:
            lines.append(f'    <box label={quoteattr(name)} xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>')
        lines.append("  </image>")
    save(folder / "annotations.xml", "\n".join([*lines, "</annotations>\n"]))


def labelme(folder: Path, photos: Sequence[Labelled]) -> None:
    for photo, width, height, objects in photos:
        shapes = [
            {"label": name, "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
            for name, x1, y1, x2, y2 in objects
        ]
        document = {"shapes": shapes, "imagePath": photo, "imageWidth": width, "imageHeight": height}
        save(folder / f"{Path(photo).stem}.json", document)


def label_studio(folder: Path, photos: Sequence[Labelled]) -> None:
    tasks = []
    for photo, width, height, objects in photos:
        results = [
            {
                "original_width": width,
                "original_height": height,
                "value": {
                    "x": 100 * x1 / width,
                    "y": 100 * y1 / height,
                    "width": 100 * (x2 - x1) / width,
                    "height": 100 * (y2 - y1) / height,
                    "rectanglelabels": [name],
                },
            }
            for name, x1, y1, x2, y2 in objects
        ]
        address = f"/data/upload/1/0a1b2c3d-{photo.replace(' ', '_')}"
        tasks.append({"annotations": [{"result": results}], "data": {"image": address}})
    save(folder / "project-1.json", tasks)


def table(folder: Path, photos: Sequence[Labelled]) -> None:
    with save(folder / "_annotations.csv", "").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"])
        writer.writerows([*photo[:3], *box] for photo in photos for box in photo.objects or [[""] * 5])


def record_features(photo: Labelled) -> dict[str, list[Any]]:
    features: dict[str, list[Any]] = {"image/filename": [photo.name.encode()]}
    features["image/object/class/text"] = [box[0].encode() for box in photo.objects]
    for index, corner in enumerate(("xmin", "ymin", "xmax", "ymax")):
        side = photo.height if index % 2 else photo.width
        features[f"image/object/bbox/{corner}"] = [box[1:][index] / side for box in photo.objects]
    return features


def save_records(path: Path, records: Sequence[dict[str, list[Any]]]) -> Path:
    """Written by TensorFlow itself, which the reader does not use."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(save(path, b""))) as writer:
        for features in records:
            example = tf.train.Example()
            for key, values in features.items():
                kind = {bytes: "bytes_list", int: "int64_list"}.get(type(next(iter(values), 0)), "float_list")
                getattr(example.features.feature[key], kind).value.extend(values)
            writer.write(example.SerializeToString())
    return path


def tfrecord(folder: Path, photos: Sequence[Labelled]) -> None:
    save_records(folder / "objects.tfrecord", [record_features(photo) for photo in photos])


WRITERS: dict[str, Callable[[Path, Sequence[Labelled]], None]] = {
    writer.__name__: writer for writer in (voc, coco, yolo, cvat, labelme, label_studio, table, tfrecord)
}
