"""A generated data set for the demo and the tests: three shapes, in any colour, on cluttered backgrounds."""

import os
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

CLASSES = ("cross", "ring", "star")


def write_demo_dataset(
    folder: str | os.PathLike[str],
    seed: int = 0,
    *,
    train: int = 256,
    val: int = 32,
    test: int = 32,
    size: tuple[int, int] = (400, 320),
) -> Path:
    """Writes that many photos of (width, height) `size` in the VOC layout, and returns the folder."""
    folder = Path(folder)
    for part in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, (split, count) in enumerate({"train": train, "val": val, "test": test}.items()):
        rng = np.random.default_rng([seed, number])
        stems = [f"{split}_{index:04d}" for index in range(count)]
        for stem in stems:
            image, objects = draw_photo(rng, *size)
            Image.fromarray(image).save(folder / "JPEGImages" / f"{stem}.jpg", quality=90)
            _annotation(stem, size, objects).write(folder / "Annotations" / f"{stem}.xml", "utf-8")
        listing = "".join(f"{stem}\n" for stem in stems)
        (folder / "ImageSets" / "Main" / f"{split}.txt").write_text(listing, encoding="utf-8")
    return folder


def draw_photo(
    rng: np.random.Generator, width: int, height: int
) -> tuple[np.ndarray, list[tuple[str, list[int]]]]:
    """An RGB photo, and each object's class and x1, y1, x2, y2 in pixels."""
    dark = rng.random() < 0.5
    image = _background(rng, width, height, (10, 130) if dark else (125, 245))
    objects = []
    placed: list[tuple[np.ndarray, float]] = []
    for _ in range(rng.integers(3, 8)):
        radius = rng.uniform(0.09, 0.22) * min(width, height)
        centre = rng.uniform(radius, [width - radius, height - radius])
        if any(np.linalg.norm(centre - other) < radius + reach for other, reach in placed):
            continue
        placed.append((centre, radius))
        name = CLASSES[rng.integers(len(CLASSES))]
        angle = rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        stretch = radius * rng.uniform(0.8, 1, 2)
        outlines = [(outline @ turn * stretch + centre).astype(np.int32) for outline in _outlines(name)]
        # One channel is free, which gives strong colours that still stand out from the background.
        colour = rng.integers(190, 256, 3) if dark else rng.integers(0, 66, 3)
        colour[rng.integers(3)] = rng.integers(256)
        cv2.fillPoly(image, outlines, colour.tolist(), cv2.LINE_AA)
        objects.append((name, [*outlines[0].min(axis=0).tolist(), *(outlines[0].max(axis=0) + 1).tolist()]))
    grain = rng.integers(-6, 7, (height, width, 1), np.int16)
    return np.clip(image + grain, 0, 255).astype(np.uint8), objects


def _background(rng: np.random.Generator, width: int, height: int, tones: tuple[int, int]) -> np.ndarray:
    cells = rng.integers(2, 8)
    patches = rng.integers(*tones, (cells, cells, 3), np.uint8)
    image = cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(3, 10)):
        start, end = rng.integers(0, [width, height], (2, 2)).tolist()
        cv2.line(image, start, end, rng.integers(*tones, 3).tolist(), int(rng.integers(1, 5)), cv2.LINE_AA)
    return image


def _outlines(name: str) -> list[np.ndarray]:
    """The outer edge, then any hole, within the unit circle."""
    if name == "cross":
        arm = np.array([0.95 - 0.28j, 0.95 + 0.28j, 0.28 + 0.28j])
        edges = [np.concatenate([arm * 1j**quarter for quarter in range(4)])]
    elif name == "ring":
        circle = np.exp(2j * np.pi * np.arange(48) / 48)
        edges = [circle, 0.58 * circle]
    else:
        edges = [np.exp(2j * np.pi * np.arange(14) / 14) * np.tile([1, 0.45], 7)]
    return [np.stack([edge.real, edge.imag], axis=1) for edge in edges]


def _annotation(
    stem: str, size: tuple[int, int], objects: list[tuple[str, list[int]]]
) -> ElementTree.ElementTree:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    root = ElementTree.Element("annotation")
    add(root, filename=f"{stem}.jpg")
    add(ElementTree.SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for name, (x1, y1, x2, y2) in objects:
        element = ElementTree.SubElement(root, "object")
        add(element, name=name)
        add(ElementTree.SubElement(element, "bndbox"), xmin=x1 + 1, ymin=y1 + 1, xmax=x2, ymax=y2)
    return ElementTree.ElementTree(root)
