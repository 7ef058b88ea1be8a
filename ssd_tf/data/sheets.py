"""Contact sheets: the labels as they were read, and the photos as training sees them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ssd_tf.config import Config
from ssd_tf.data.records import Example, Split
from ssd_tf.data.tiles import TILE, draw_tile, object_marks, tile_sheet

PHOTOS = 16


def pick(split: Split, suspects: set[str]) -> list[Example]:
    """Some photos whose names are in `suspects`, then one of each class, then any."""
    order = np.random.default_rng(0).permutation(len(split))
    shuffled = [split.examples[index] for index in order]
    of_class = {label: example for example in shuffled for label in example.labels.tolist()}
    doubtful = [example for example in shuffled if example.name in suspects][: PHOTOS // 2]
    return list(dict.fromkeys([*doubtful, *of_class.values(), *shuffled[:PHOTOS]]))[:PHOTOS]


def labelled_sheet(examples: Sequence[Example], classes: Sequence[str]) -> Image.Image:
    return tile_sheet(
        [
            draw_tile(
                each.load((TILE, TILE)),
                object_marks(each.boxes, each.labels, each.ignored, classes),
                each.name,
            )
            for each in examples
        ]
    )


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
        tiles.append(
            draw_tile(image, object_marks(boxes[row][real], labels[row][real], ignored[row][real], classes))
        )
    return tile_sheet(tiles)
