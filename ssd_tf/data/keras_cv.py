"""Turns a keras-cv pipeline into this model's batches. keras-cv itself is not imported."""

from typing import Any

import numpy as np

from ssd_tf.data.pipeline import assemble, pad_objects
from ssd_tf.errors import UserError
from ssd_tf.lite.images import resize

_FORMATS = ("xyxy", "yxyx", "xywh", "center_xywh", "center_yxhw")


def from_keras_cv(dataset: Any, bounding_box_format: str, *, size: int = 320, batch_size: int = 16) -> Any:
    """A `tf.data.Dataset` for `model.fit`, from one of {"images", "bounding_boxes": {"boxes", "classes"}}.

    Pixels are 0 to 255. Images and boxes may be ragged or dense (padded with class -1), and of any
    size. Batches stay as they are; single photos are put in batches of `batch_size`.
    """
    import tensorflow as tf

    layout = bounding_box_format.lower().removeprefix("rel_")
    relative = layout != bounding_box_format.lower()
    if layout not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise UserError(
            f"Unknown box format {bounding_box_format!r}; use {known}, or one with rel_ in front."
        )
    if not isinstance(spec := dataset.element_spec, dict) or not {"images", "bounding_boxes"} <= spec.keys():
        raise UserError("The data set is not keras-cv's; give one of dicts with images and bounding_boxes.")

    def convert(images: Any, sizes: Any, boxes: Any, labels: Any, ignored: Any) -> tuple[np.ndarray, ...]:
        photos, objects = [], []
        for row, (width, height) in enumerate(sizes):
            pixels = np.clip(np.rint(images[row, :height, :width]), 0, 255).astype(np.uint8)
            photos.append(resize(pixels, size, size))
            corners = _to_xyxy(boxes[row].reshape(-1, 4), layout)
            corners = np.clip(corners if relative else corners / [width, height, width, height], 0, 1)
            # Its augmentations leave boxes with no area where an object was cropped away.
            real = (labels[row] >= 0) & (corners[:, 2:] > corners[:, :2]).all(axis=1)
            objects.append((corners[real], labels[row][real], ignored[row][real] > 0))
        return np.stack(photos), *pad_objects(objects).values()

    def dense(values: Any, padding: int) -> Any:
        values = tf.cast(values, tf.float32)
        return values.to_tensor(padding) if isinstance(values, tf.RaggedTensor) else values

    def tensors(batch: dict[str, Any]) -> Any:
        images, objects = batch["images"], batch["bounding_boxes"]
        if isinstance(images, tf.RaggedTensor):
            rows = images.to_tensor()
            filled = tf.ones_like(images, tf.int32).to_tensor()[..., 0]
            sizes = tf.stack([tf.reduce_sum(filled[:, 0], 1), tf.reduce_sum(filled[:, :, 0], 1)], 1)
        else:
            rows = images
            sizes = tf.tile(tf.shape(images)[None, 2:0:-1], [tf.shape(images)[0], 1])
        labels = dense(objects["classes"], -1)
        ignored = dense(objects["difficult"], 0) if "difficult" in objects else tf.zeros_like(labels)
        return assemble(convert, [rows, sizes, dense(objects["boxes"], 0), labels, ignored], None, size)

    if spec["images"].shape.rank == 3:
        dataset = dataset.ragged_batch(batch_size)
    return dataset.map(tf.autograph.experimental.do_not_convert(tensors)).prefetch(2)


def _to_xyxy(boxes: np.ndarray, layout: str) -> np.ndarray:
    if "yx" in layout.removeprefix("center_")[:2]:
        boxes = boxes[:, [1, 0, 3, 2]]
    first, second = boxes[:, :2], boxes[:, 2:]
    if layout.startswith("center"):
        return np.hstack([first - second / 2, first + second / 2])
    return np.hstack([first, first + second]) if layout == "xywh" else boxes
