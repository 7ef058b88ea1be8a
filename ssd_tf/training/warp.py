"""Moves, scales and joins photos and their boxes, one axis at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from ssd_tf.model.backend import ON_TENSORFLOW, Tensor


class Placement(NamedTuple):
    """Where photos land along one axis of the canvas, which runs from 0 to 1.

    Up to `split` [B], canvas i shows photo i; past it, photo `partner[i]`. For those two parts,
    `starts` say where the photo's first edge lands and `lengths` how far it reaches, backwards if
    negative; each is [B].
    """

    starts: Sequence[Tensor]
    lengths: Sequence[Tensor]
    split: Tensor
    partner: Tensor


def warp_images(images: Tensor, rows: Placement, columns: Placement, size: int, fill: float) -> Tensor:
    """[B, H, W, 3] -> float [B, size, size, 3], less `fill`, which is the colour outside the photos.

    Rows join two photos and columns join two such results, so a mosaic of four costs no more than one.
    """
    images = ops.swapaxes(_resample_rows(images, rows, size, fill), 1, 2)
    return ops.swapaxes(_resample_rows(images, columns, size, 0.0), 1, 2)


def _resample_rows(images: Tensor, placement: Placement, size: int, fill: float) -> Tensor:
    _, height, width, channels = ops.shape(images)
    position = (ops.arange(size, dtype="float32") + 0.5) / size
    second = position >= placement.split[:, None]
    start, length = (ops.where(second, pair[1][:, None], pair[0][:, None]) for pair in placement[:2])
    own = ops.cumsum(ops.ones_like(placement.partner)) - 1
    first_row = ops.where(second, placement.partner[:, None], own[:, None]) * height

    along = (position - start) / length
    inside = ops.cast(ops.logical_and(along >= 0, along <= 1), "float32")
    last = ops.cast(height, "float32") - 1
    row = ops.clip(along * (last + 1) - 0.5, 0.0, last)
    above = ops.floor(row)
    table = ops.reshape(images, (-1, width * channels))

    def share(index: Tensor, weight: Tensor) -> Tensor:
        rows = ops.cast(ops.take(table, first_row + ops.cast(index, "int32"), axis=0), "float32")
        return (rows - fill if fill else rows) * (weight * inside)[..., None]

    blend = share(above, 1 - (row - above)) + share(ops.minimum(above + 1, last), row - above)
    return ops.reshape(blend, (-1, size, width, channels))


def warp_objects(
    objects: dict[str, Tensor],
    rows: Placement,
    columns: Placement,
    least_visible: float,
    least_counted: float = 0.0,
) -> dict[str, Tensor]:
    """The objects of `warp_images`' result: those with at least `least_visible` of their area showing.

    Those that show less than `least_counted` become ignored.
    """
    slots = {
        "x": objects["boxes"][..., 0::2],
        "y": objects["boxes"][..., 1::2],
        "labels": objects["labels"],
        "ignored": objects["ignored"],
        "visible": ops.ones_like(objects["labels"], "float32"),
    }
    slots = _place(_place(slots, "y", rows), "x", columns)
    # A part of a crowd is still a crowd, however small.
    kept = slots["visible"] > ops.where(slots["ignored"], 0.0, least_visible)
    x, y = slots["x"], slots["y"]
    boxes = ops.stack([x[..., 0], y[..., 0], x[..., 1], y[..., 1]], -1)
    ignored = ops.logical_or(slots["ignored"], slots["visible"] < least_counted)
    return _compact(boxes, ops.where(kept, slots["labels"], -1), ignored)


def _place(slots: dict[str, Tensor], axis: str, placement: Placement) -> dict[str, Tensor]:
    split = ops.minimum(placement.split, 1.0)[:, None, None]
    partners = {name: ops.take(value, placement.partner, axis=0) for name, value in slots.items()}
    parts = []
    for part, (source, low, high) in enumerate([(slots, 0.0, split), (partners, split, 1.0)]):
        ends = placement.starts[part][:, None, None] + placement.lengths[part][:, None, None] * source[axis]
        ends = ops.stack([ops.min(ends, -1), ops.max(ends, -1)], -1)
        shown = ops.minimum(ops.maximum(ends, low), high)
        share = (shown[..., 1] - shown[..., 0]) / ops.maximum(ends[..., 1] - ends[..., 0], 1e-9)
        parts.append(source | {axis: shown, "visible": source["visible"] * share})
    return {name: ops.concatenate([part[name] for part in parts], 1) for name in slots}


def _compact(boxes: Tensor, labels: Tensor, ignored: Tensor) -> dict[str, Tensor]:
    """Drops the slots that no photo uses, since matching pays for each. JAX's shapes must stay fixed."""
    if ON_TENSORFLOW:
        used = ops.cast(labels >= 0, "int32")
        order = ops.argsort(-used, axis=1)[:, : ops.maximum(ops.max(ops.sum(used, 1)), 1)]
        boxes = ops.stack([ops.take_along_axis(side, order, 1) for side in ops.unstack(boxes, 4, -1)], -1)
        labels, ignored = (ops.take_along_axis(value, order, 1) for value in (labels, ignored))
    return {"boxes": boxes, "labels": labels, "ignored": ignored}
