"""Which prior answers for which object.

Shapes: B photos, N object slots, P priors, C classes.
"""

from keras import ops

from ssd_tf.model.backend import Tensor
from ssd_tf.model.boxes import contains, iou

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
    kept = ops.cast(ops.logical_and(chosen, ops.equal(owner[:, None], _slots(valid)[..., None])), "float32")
    fit = fit * kept
    best_overlap = ops.maximum(ops.max(overlap * kept, -1, keepdims=True), LEAST_QUALITY)
    quality = fit * (best_overlap / ops.maximum(ops.max(fit, -1, keepdims=True), 1e-30))
    return owner, ops.sum(quality, axis=1)


def match_by_overlap(overlap: Tensor, valid: Tensor, least_iou: float) -> tuple[Tensor, Tensor]:
    """The paper's two steps, on the [B, N, P] IoU of objects and priors.

    Every object takes its best prior, whatever the IoU; then every other prior takes its best object,
    if they overlap by `least_iou`. Returns each prior's object [B, P], and 1 or 0 for whether it has one.
    """
    overlap = ops.where(valid[..., None], overlap, -1.0)
    taken = ops.logical_and(_best_priors(overlap, valid), valid[..., None])
    claims = ops.where(taken, overlap + 2, overlap)
    return ops.argmax(claims, axis=1), ops.cast(ops.max(claims, axis=1) >= least_iou, "float32")


def _best_priors(overlap: Tensor, valid: Tensor) -> Tensor:
    """[B, N, P], true at one prior an object. The loser of a collision takes its next best."""
    priors, slots = ops.arange(overlap.shape[-1]), _slots(valid)
    earlier = slots[:, None] < slots[..., None]

    def ask(remaining: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        wanted, strength = ops.argmax(remaining, -1), ops.max(remaining, -1)
        tied = ops.logical_and(ops.equal(strength[:, None], strength[..., None]), earlier)
        stronger = ops.logical_or(strength[:, None] > strength[..., None], tied)
        rivals = ops.logical_and(ops.equal(wanted[:, None], wanted[..., None]), stronger)
        # An object left with no prior at all has nothing more to ask for.
        refused = ops.logical_and(ops.any(rivals, -1), strength >= 0)
        lost = ops.equal(ops.where(refused, wanted, -1)[..., None], priors)
        return ops.where(lost, -1.0, remaining), ops.any(refused)

    remaining, _ = ops.while_loop(lambda _, unsettled: unsettled, ask, (overlap, ops.convert_to_tensor(True)))
    return ops.logical_and(ops.equal(ops.argmax(remaining, -1)[..., None], priors), remaining >= 0)


def _slots(valid: Tensor) -> Tensor:
    """0, 1, 2... along each row, for shapes that are known only when the step runs."""
    return ops.cumsum(ops.ones_like(valid, "int32"), axis=1) - 1
