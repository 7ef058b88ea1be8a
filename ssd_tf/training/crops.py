"""The paper's zoom-out and crop, for a whole batch at once."""

from keras import ops

from ssd_tf.model.backend import Tensor
from ssd_tf.model.boxes import centres_and_sizes, contains, iou
from ssd_tf.training.dice import Dice

TRIALS = 50
MOST_ZOOM_OUT = 4.0
# The least IoU of a crop with some object. Infinity keeps the whole canvas, and 0 takes any crop.
LEAST_IOUS = (float("inf"), 0.1, 0.3, 0.5, 0.7, 0.9, 0.0)
LEAST_SIDE = 0.3
MOST_ASPECT = 2.0


def paper_windows(dice: Dice, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A [B, 4] window on each photo, which may reach past it, and the labels of objects centred inside."""
    zoom = ops.where(dice.uniform() < 0.5, dice.uniform(1.0, MOST_ZOOM_OUT), 1.0)
    left, top = dice.uniform(1 - zoom, 0.0), dice.uniform(1 - zoom, 0.0)
    canvas = ops.stack([left, top, left + zoom, top + zoom], -1)

    width, height = (zoom * (LEAST_SIDE + (1 - LEAST_SIDE) * dice.several(TRIALS)) for _ in range(2))
    left, top = left + (zoom - width) * dice.several(TRIALS), top + (zoom - height) * dice.several(TRIALS)
    crops = ops.stack([left, top, left + width, top + height], -1)  # [TRIALS, B, 4]

    centres = centres_and_sizes(boxes)[0]
    least = ops.take(ops.convert_to_tensor(LEAST_IOUS), ops.cast(dice.uniform(0, len(LEAST_IOUS)), "int32"))
    held = ops.logical_and(contains(crops[:, :, None], centres), labels >= 0)
    good = ops.any(ops.logical_and(held, iou(crops[:, :, None], boxes) >= least[:, None]), -1)
    good = ops.logical_and(good, ops.maximum(width / height, height / width) <= MOST_ASPECT)
    first = ops.cast(good, "float32")
    first = ops.where(ops.cumsum(first, axis=0) > 1.5, 0.0, first)
    windows = ops.where(ops.any(good, 0)[:, None], ops.sum(crops * first[..., None], 0), canvas)
    return windows, ops.where(contains(windows[:, None], centres), labels, -1)
