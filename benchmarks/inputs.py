"""Small and large inputs for timing the commands, made from real photos and a real video."""

import shutil
import subprocess
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from ssd_tf.data.dataset import load_dataset
from ssd_tf.data.records import Example
from tests.data.writers import Labelled, coco_document, save

MANY, LARGE, CROWDED, FEW = 5000, 100, 64, 320
CLASSES, CROWD = 80, 300


def write_inputs(work: Path, voc: Path, video: Path) -> None:
    """Each set is a folder of photos with `labels.json`; some have detections to score beside them."""
    data = load_dataset(voc)
    examples, rng = data.split("all").examples, np.random.default_rng(0)

    def rows(example: Example, split_classes: int) -> list[tuple]:
        """Each class is split at random into `split_classes` of them."""
        return [
            (f"{data.classes[label]} {rng.integers(split_classes) or ''}".strip(), *box)
            for label, box in zip(example.labels, example.pixel_boxes.tolist(), strict=True)
        ]

    for name, count, split_classes in (("few", FEW, 1), ("many", MANY, CLASSES // len(data.classes))):
        photos = []
        (work / name).mkdir(parents=True)
        for index, example in enumerate(islice(cycle(examples), count)):
            photos.append(
                Labelled(f"{index}.jpg", example.width, example.height, rows(example, split_classes))
            )
            shutil.copyfile(str(example.photo), work / name / photos[-1].name)
        _write_labels(work / name, photos, detections=100)

    for name, count, size, grid in (
        ("large", LARGE, (4000, 3000), (8, 8)),
        ("crowded", CROWDED, (2000, 1500), (20, 15)),
    ):
        (work / name).mkdir()
        photos = [
            _collage(work / name / f"{index}.jpg", examples, data.classes, size, grid, rng)
            for index in range(count)
        ]
        _write_labels(work / name, photos, detections=2 * CROWD)

    # Grain gives it a camera's bit rate.
    enlarge = ["-vf", "scale=1920:1080,noise=alls=6:allf=t", "-b:v", "6M", "-r", "30", "-preset", "veryfast"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", video, "-an", *enlarge, "-frames:v", "900", work / "1080p.mp4"],
        check=True,
    )


def _collage(
    path: Path,
    examples: Sequence[Example],
    classes: list[str],
    size: tuple[int, int],
    grid: tuple[int, int],
    rng: np.random.Generator,
) -> Labelled:
    """A grid of photos, each labelled with its first object."""
    canvas, cell, rows = Image.new("RGB", size), np.array(size) // grid, []
    for place in np.ndindex(grid):
        example, corner = examples[int(rng.integers(len(examples)))], cell * place
        canvas.paste(
            Image.fromarray(example.load(tuple(cell))).resize(cell.tolist(), Image.Resampling.BILINEAR),
            corner.tolist(),
        )
        rows.append(
            (classes[example.labels[0]], *(example.boxes[0] * np.tile(cell, 2) + np.tile(corner, 2)).tolist())
        )
    canvas.save(path, quality=92)
    return Labelled(path.name, *size, rows)


def _write_labels(folder: Path, photos: list[Labelled], detections: int) -> None:
    """With that many detections a photo: shaken copies of its boxes, a third under another class."""
    document, rng, found = coco_document(photos), np.random.default_rng(0), []
    save(folder / "labels.json", document)
    classes = [category["id"] for category in document["categories"]]
    by_photo: dict[int, list[dict]] = {}
    for truth in document["annotations"]:
        by_photo.setdefault(truth["image_id"], []).append(truth)
    for image in document["images"]:
        for truth in islice(cycle(by_photo.get(image["id"], [])), detections):
            found.append(
                {
                    "image_id": image["id"],
                    "category_id": int(rng.choice(classes)) if rng.random() < 1 / 3 else truth["category_id"],
                    "bbox": (np.array(truth["bbox"]) * rng.uniform(0.95, 1.05, 4)).round(1).tolist(),
                    "score": round(rng.random(), 4),
                }
            )
    save(folder.with_suffix(".json"), document | {"annotations": found})
