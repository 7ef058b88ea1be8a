"""Box geometry. A box is x1, y1, x2, y2 in the last axis, from 0 to 1; all functions broadcast."""

from keras import ops

from ssd_tf.model.backend import Tensor

TINY = 1e-9
# Keeps exp() finite while a new head still predicts nonsense.
MAX_LOG_SCALE = 8.0


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def encode(boxes: Tensor, priors: Tensor, variances: tuple[float, float]) -> Tensor:
    """SSD's offsets (x, y, w, h) that take `priors` to `boxes`."""
    centres, sizes = centres_and_sizes(boxes)
    prior_centres, prior_sizes = centres_and_sizes(priors)
    shifts = (centres - prior_centres) / (prior_sizes * variances[0])
    return ops.concatenate([shifts, ops.log(ops.maximum(sizes, TINY) / prior_sizes) / variances[1]], -1)


def decode(offsets: Tensor, priors: Tensor, variances: tuple[float, float]) -> Tensor:
    """The inverse of `encode`."""
    prior_centres, prior_sizes = centres_and_sizes(priors)
    centres = prior_centres + offsets[..., :2] * variances[0] * prior_sizes
    halves = prior_sizes / 2 * ops.exp(ops.minimum(offsets[..., 2:] * variances[1], MAX_LOG_SCALE))
    return ops.concatenate([centres - halves, centres + halves], -1)


def iou(first: Tensor, second: Tensor, generalised: bool = False) -> Tensor:
    """Intersection over union. The generalised form also falls as separate boxes move apart."""
    # One coordinate at a time: broadcasting over a last axis of 2 is many times slower on a CPU.
    ax1, ay1, ax2, ay2 = ops.unstack(first, 4, -1)
    bx1, by1, bx2, by2 = ops.unstack(second, 4, -1)
    across = ops.relu(ops.minimum(ax2, bx2) - ops.maximum(ax1, bx1))
    shared = across * ops.relu(ops.minimum(ay2, by2) - ops.maximum(ay1, by1))
    union = ((ax2 - ax1) * (ay2 - ay1) + TINY) + (bx2 - bx1) * (by2 - by1) - shared
    if not generalised:
        return shared / union
    hull = (ops.maximum(ax2, bx2) - ops.minimum(ax1, bx1)) * (ops.maximum(ay2, by2) - ops.minimum(ay1, by1))
    return shared / union - (hull - union) / (hull + TINY)


def contains(boxes: Tensor, points: Tensor, least_side: float = 0.0) -> Tensor:
    """Whether each (x, y) point is inside each box, once the box is grown to `least_side`."""
    centres, sizes = centres_and_sizes(boxes)
    reach = ops.maximum(sizes, least_side) / 2
    return ops.logical_and(*(ops.abs(points[..., i] - centres[..., i]) <= reach[..., i] for i in (0, 1)))
