"""Times the readers and the pipeline on generated data. Run `python -m benchmarks.data` in the repository."""

import argparse
import io
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.memory import watch_memory
from ssd_tf.data.dataset import load_dataset
from ssd_tf.data.synthetic import draw_photo
from tests.data.writers import WRITERS, Labelled, coco, coco_document, save

BATCH = 16
BOXES_A_PHOTO = 860_000 / 120_000


def write_photos(folder: Path, count: int, size: tuple[int, int], quality: int) -> list[Labelled]:
    """One picture under many names, each a distinct file, with random boxes of 80 classes."""
    rng = np.random.default_rng(0)
    stream = io.BytesIO()
    Image.fromarray(draw_photo(rng, *size)[0]).save(stream, "JPEG", quality=quality, comment=b"#" * 8)
    photos = []
    for index in range(count):
        name = f"{index:08d}.jpg"
        # The name goes into the file, and after the pixels, where it tells the copies apart.
        save(folder / name, stream.getvalue()[:-2] + b"\xff\xfe\x00\x0a" + name[:8].encode() + b"\xff\xd9")
        boxes = int((index + 1) * BOXES_A_PHOTO) - int(index * BOXES_A_PHOTO)
        rows = rng.integers([0, 0, 0, 8, 8], [80, *np.tile(size, 2) // 2], (boxes, 5)).tolist()
        photos.append(Labelled(name, *size, [(f"class {c}", x, y, x + w, y + h) for c, x, y, w, h in rows]))
    return photos


def in_new_process(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A job's result, and the most memory in GB that its process held."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_watched, job, *arguments).result()


def _watched(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    peak = watch_memory(psutil.Process())
    return job(*arguments), peak() / 1e9


def time_reading(labels: Path, photos: Path) -> tuple[float, int, int]:
    start = time.perf_counter()
    examples = load_dataset(labels, images=photos).split("all").examples
    return time.perf_counter() - start, len(examples), sum(len(example.boxes) for example in examples)


def photos_a_second(batches: Iterable[Any]) -> float:
    start = time.perf_counter()
    return sum(len(images) for images, _ in batches) / (time.perf_counter() - start)


def time_training(labels: Path, photos: Path, steps: int) -> tuple[float, float]:
    """Photos a second of the pipeline alone, and of `fit` fed by it once the step is compiled."""
    import keras

    from ssd_tf.model.ssd import SSD

    data = load_dataset(labels, images=photos)
    model = SSD(data.classes)
    batches = data.train.batches(BATCH)
    pipeline = photos_a_second(islice(batches, 100))
    model.compile(optimizer="adamw")
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    model.fit(batches.take(steps), callbacks=[clock], verbose=0)
    return pipeline, BATCH / float(np.median(np.diff(ends)))


def time_epochs(folder: Path) -> list[float]:
    batches = load_dataset(folder).train.batches(BATCH)
    return [photos_a_second(batches) for _ in range(3)]


def write_coco(folder: Path, photos: list[Labelled]) -> None:
    """With an outline for each object, as in COCO itself, where they are most of the file."""
    document = coco_document(photos)
    outline = [np.random.default_rng(0).uniform(0, 480, 48).round(2).tolist()]
    for annotation in document["annotations"]:
        annotation.update(segmentation=outline, area=1234.5, iscrowd=0)
    save(folder / "instances.json", document)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=120_000, help="in the largest label set")
    parser.add_argument("--steps", type=int, default=12, help="training steps to time; 0 for none")
    args = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        few = write_photos(work / "few", min(args.photos, 5_000), (640, 480), quality=10)
        print(f"Reading and checking {len(few):,} photos")
        for kind, write in WRITERS.items():
            write(work / kind, few)
            seconds, photos, _ = time_reading(work / kind, work / "few")
            print(f"  {kind:<13}{photos / seconds:>8,.0f} photos/s")

        print("COCO JSON with outlines, by size")
        for count in (args.photos // 10, args.photos):
            labels, folder = work / f"labels{count}", work / f"photos{count}"
            write_coco(labels, write_photos(folder, count, (640, 480), quality=10))
            (seconds, photos, boxes), memory = in_new_process(time_reading, labels, folder)
            print(f"  {photos:>9,} photos {boxes:>9,} boxes {seconds:>6.1f} s {memory:>6.2f} GB")

        print(f"Pipeline at 320 px, batches of {BATCH}, photos/s")
        for size, count in (((640, 480), 640), ((4000, 3000), 72)):
            coco(work / str(size), write_photos(work / str(size), count, size, quality=92))
            first, *later = time_epochs(work / str(size))
            print(f"  {size[0]} x {size[1]}: first epoch {first:,.0f}, later ones {min(later):,.0f}")
        if args.steps:
            (pipeline, step), memory = in_new_process(time_training, labels, folder, args.steps)
            print(f"  streaming the largest set: {pipeline:,.0f}")
            print(f"Training edge320 on the largest set: {step:.1f} photos/s, {memory:.2f} GB at most")


if __name__ == "__main__":
    main()
