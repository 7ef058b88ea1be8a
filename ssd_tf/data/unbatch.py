"""Batches back into examples, so that a user's own pipeline can be scored and calibrated on."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ssd_tf.data.records import Example


@dataclass(eq=False, slots=True)
class DecodedExample(Example):
    pixels: np.ndarray | None = None

    def load(self, at_least: tuple[int, int] | None = None) -> np.ndarray:
        assert self.pixels is not None
        return self.pixels


def unbatch(images: np.ndarray, objects: dict[str, np.ndarray], keep_pixels: bool = True) -> list[Example]:
    """`images` are [B, H, W, 3] from 0 to 255, and `objects` padded with label -1."""
    examples: list[Example] = []
    for row, image in enumerate(images):
        real = objects["labels"][row] >= 0
        boxes, labels = objects["boxes"][row, real], objects["labels"][row, real].astype(np.int32)
        nothing = np.zeros(len(labels), bool)
        ignored = objects["ignored"][row, real].astype(bool) if "ignored" in objects else nothing
        example = DecodedExample(Path(), image.shape[1], image.shape[0], boxes, labels, ignored, nothing)
        if keep_pixels:
            example.pixels = image.round().clip(0, 255).astype(np.uint8)
            example.fingerprint = zlib.crc32(example.pixels.tobytes())
        examples.append(example)
    return examples
