"""Small data sets for the tests, and a plain view of what was read from them."""

import zlib

import numpy as np
from PIL import Image

from tests.data.writers import Labelled

PHOTOS = [
    Labelled("café 1.jpg", 200, 100, [("big dog", 10, 20, 120, 80), ("chât", 100, 0, 200, 50)]),
    Labelled("b.2.JPG", 80, 160, [("chât", 4, 8, 40, 160), ("no", 20, 40, 60, 80)]),
    Labelled("empty.png", 64, 48, []),
]


def photo(path, size=(100, 50), orientation=None, **options):
    """Noise that depends on the path, so that no two photos are copies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    Image.fromarray(rng.integers(0, 256, (size[1], size[0], 3), np.uint8)).save(path, **options)
    return path


def photos(folder, labelled=PHOTOS):
    for entry in labelled:
        photo(folder / entry.name, (entry.width, entry.height))
    return folder


def simple(*names, label="cat"):
    return [Labelled(f"{name}.jpg", 100, 50, [(label, 10, 10, 40, 30)]) for name in names]


def objects(data, split="all"):
    """By photo name: class and corners in pixels."""
    return {
        example.name: [
            (data.classes[label], *box)
            for label, box in zip(example.labels, example.pixel_boxes.round(2).tolist(), strict=True)
        ]
        for example in data.split(split).examples
    }


def expected(labelled=PHOTOS):
    return {entry.name: list(entry.objects) for entry in labelled}


def names(split):
    return sorted(example.name for example in split.examples)


def reported(data, *words):
    """The problems that hold all these words."""
    return [problem for problem in map(str, data.problems) if all(word in problem for word in words)]
