"""Boxes and labels on a frame."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ssd_tf.lite.detections import Detections

# Shipped because OpenCV 4's and Pillow's own fonts lack accents, and a headless Pi may have no other.
FONT = Path(__file__).parent / "font" / "DejaVuSans.ttf"
SMALLEST_TEXT = 11  # pixels
GOLDEN_RATIO = 0.618034  # Steps of this keep the hues of neighbouring classes far apart.

Colour = tuple[int, ...]


class Mark(NamedTuple):
    box: np.ndarray  # x1, y1, x2, y2 in pixels
    colour: Colour
    text: str = ""


def draw(image_rgb: np.ndarray, detections: Detections) -> np.ndarray:
    """A copy of the image with the detections on it, at a weight that suits its size."""
    return draw_marks(image_rgb, detection_marks(detections))


def detection_marks(detections: Detections) -> list[Mark]:
    """The surest comes last, to be drawn on top."""
    ranked = detections[np.argsort(detections.confidence)]
    rows = zip(ranked.xyxy, ranked.class_id.tolist(), ranked.labels, ranked.confidence, strict=True)
    return [Mark(box, class_colour(index), f"{label} {score:.0%}") for box, index, label, score in rows]


def draw_marks(image_rgb: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
    """A copy of the image with the marks on it. Their texts are kept inside the picture."""
    canvas = np.array(image_rgb, order="C")
    height, width = canvas.shape[:2]
    text_size = max(SMALLEST_TEXT, round((width + height) / 80))
    boxes = np.round([mark.box for mark in marks]).astype(int).tolist()
    for (x1, y1, x2, y2), mark in zip(boxes, marks, strict=True):
        cv2.rectangle(canvas, (x1, y1), (x2, y2), mark.colour, max(2, text_size // 8))
    for box, mark in zip(boxes, marks, strict=True):
        if mark.text:
            tag = text_tag(mark.text, text_size, mark.colour)[:height, :width]
            tag_height, tag_width = tag.shape[:2]
            left = max(0, min(box[0], width - tag_width))
            top = max(0, min(box[1], height) - tag_height)
            canvas[top : top + tag_height, left : left + tag_width] = tag
    return canvas


def class_colour(class_id: int) -> Colour:
    """A colour light enough to carry black text."""
    rgb = colorsys.hls_to_rgb((0.33 + class_id * GOLDEN_RATIO) % 1, 0.68, 1)
    return tuple(round(255 * channel) for channel in rgb)


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(FONT), size)


@lru_cache(maxsize=256)  # Rendering text costs more than all the rest of a frame's drawing.
def text_tag(text: str, size: int, colour: Colour) -> np.ndarray:
    font, margin = _font(size), size // 4
    tag = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, sum(font.getmetrics()) + 2), colour)
    ImageDraw.Draw(tag).text((margin, 1), text, font=font, fill="black")
    return np.asarray(tag)
