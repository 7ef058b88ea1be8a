"""Contact sheets: the labels as they were read, and the photos as training sees them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ssd_tf.config import Config
from ssd_tf.data.records import Example, Split
from ssd_tf.lite.drawing import FONT, class_colour

TILE = 360
CAPTION = 18
COLUMNS = 4
PHOTOS = 16
_GREY = (190, 190, 190)

Objects = Iterable[tuple[np.ndarray, int, bool]]  # box, label, ignored


def pick(split: Split, suspects: set[str]) -> list[Example]:
    """Some photos whose names are in `suspects`, then one of each class, then any."""
    order = np.random.default_rng(0).permutation(len(split))
    shuffled = [split.examples[index] for index in order]
    of_class = {label: example for example in shuffled for label in example.labels.tolist()}
    doubtful = [example for example in shuffled if example.name in suspects][: PHOTOS // 2]
    return list(dict.fromkeys([*doubtful, *of_class.values(), *shuffled[:PHOTOS]]))[:PHOTOS]


def labelled_sheet(examples: Sequence[Example], classes: Sequence[str]) -> Image.Image:
    """Ignored boxes are grey."""
    tiles = []
    for example in examples:
        objects = zip(example.boxes, example.labels.tolist(), example.ignored, strict=True)
        tiles.append(draw_tile(example.load((TILE, TILE)), objects, classes, example.name))
    return tile_sheet(tiles)


def augmented_sheet(examples: Sequence[Example], classes: list[str], config: Config) -> Image.Image:
    from keras import ops

    from ssd_tf.training.augment import augment

    size = config.model.image_size
    images, objects = next(Split(examples, classes).numpy_batches(PHOTOS, size, shuffle=True))
    tensors = {key: ops.convert_to_tensor(values) for key, values in objects.items()}
    changed, tensors = augment(
        ops.convert_to_tensor(images), tensors, config.augment, size, config.train.seed
    )
    boxes, labels, ignored = (ops.convert_to_numpy(tensors[key]) for key in ("boxes", "labels", "ignored"))
    tiles = []
    for row, image in enumerate(ops.convert_to_numpy(changed).astype(np.uint8)):
        real = labels[row] >= 0
        shown = zip(boxes[row][real], labels[row][real].tolist(), ignored[row][real], strict=True)
        tiles.append(draw_tile(image, shown, classes, ""))
    return tile_sheet(tiles)


def draw_tile(pixels: np.ndarray, objects: Objects, classes: Sequence[str], caption: str) -> Image.Image:
    scale = (TILE - 4) / max(pixels.shape[:2])
    width, height = (max(round(side * scale), 1) for side in pixels.shape[1::-1])
    tile = Image.new("RGB", (TILE, TILE + CAPTION), (32, 32, 32))
    tile.paste(Image.fromarray(pixels).resize((width, height)), (0, CAPTION))
    pen, font = ImageDraw.Draw(tile), ImageFont.truetype(str(FONT), 11)
    pen.text((2, 3), caption, "white", font)
    named = set()
    for box, label, ignored in objects:
        corners = (box * [width, height, width, height] + [0, CAPTION, 0, CAPTION]).tolist()
        colour = _GREY if ignored else class_colour(label)
        pen.rectangle(corners, outline=colour, width=1 if ignored else 2)
        if (label, ignored) not in named:  # once a class, so that names do not hide a crowded photo
            named.add((label, ignored))
            pen.rectangle(pen.textbbox(corners[:2], classes[label], font, "lt"), colour)
            pen.text(corners[:2], classes[label], "black", font, "lt")
    return tile


def tile_sheet(tiles: list[Image.Image]) -> Image.Image:
    width, height = tiles[0].size
    sheet = Image.new("RGB", (width * min(len(tiles), COLUMNS), height * math.ceil(len(tiles) / COLUMNS)))
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % COLUMNS * width, index // COLUMNS * height))
    return sheet
