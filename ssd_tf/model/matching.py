"""Which prior answers for which object.

Shapes: B photos, N object slots, P priors, C classes.
"""

from keras import ops

from ssd_tf.model.boxes import contains, iou
from ssd_tf.model.backend import Tensor

CANDIDATES = 10
# An object of a few pixels overlaps every prediction poorly; without a floor it would teach nothing.
LEAST_QUALITY = 0.1


def match_task_aligned(
    boxes: Tensor, valid: Tensor, predicted: Tensor, scores: Tensor, centres: Tensor, least_side: float
) -> tuple[Tensor, Tensor]:
    """Gives each object the priors that already predict it best (Feng et al., TOOD, 2021).

    Args:
        boxes: [B, N, 4], and `valid` [B, N], false for padding.
        predicted: [B, P, 4] decoded boxes.
        scores: [B, N, P], each prior's score for each object's class.
        centres: [P, 2]. Only priors inside an object, grown to `least_side`, are candidates.

    Returns:
        Each prior's object [B, P], and its quality [B, P], which is 0 for background.
    """
    overlap = iou(boxes[:, :, None], predicted[:, None])
    inside = ops.logical_and(contains(boxes[:, :, None], centres, least_side), valid[..., None])
    cube = ops.square(overlap) * overlap
    fit = ops.where(inside, ops.sqrt(scores) * ops.square(cube) + 1e-30, 0.0)
    bar = ops.top_k(fit, min(CANDIDATES, centres.shape[0]))[0][..., -1:]
    chosen = ops.logical_and(fit >= bar, inside)
    owner = ops.argmax(ops.where(chosen, overlap, -1.0), axis=1)
    slots = ops.cumsum(ops.ones_like(valid, "int32"), axis=1) - 1
    kept = ops.cast(ops.logical_and(chosen, ops.equal(owner[:, None], slots[..., None])), "float32")
    fit = fit * kept
    best_overlap = ops.maximum(ops.max(overlap * kept, -1, keepdims=True), LEAST_QUALITY)
    quality = fit * (best_overlap / ops.maximum(ops.max(fit, -1, keepdims=True), 1e-30))
    return owner, ops.sum(quality, axis=1)
