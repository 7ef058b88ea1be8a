"""Pictures of what the loss sees in one photo: the priors, those that matched, and the mined negatives."""

import numpy as np
from keras import ops
from PIL import Image, ImageDraw

from ssd_tf.data.pipeline import pad_objects
from ssd_tf.data.records import Example
from ssd_tf.errors import UserError
from ssd_tf.lite.drawing import class_colour
from ssd_tf.lite.images import resize
from ssd_tf.model.backend import Tensor
from ssd_tf.model.losses import Targets
from ssd_tf.model.ssd import SSD

SIDE = 480
_MATCHED, _MINED = (60, 255, 90), (255, 70, 70)


def draw_priors(model: SSD, example: Example, level: int) -> Image.Image:
    """A dot for each cell of one feature map, and the priors of its middle cell."""
    cells, outputs = model.get_layer("priors").cells[level], model.get_layer(f"offsets_{level}_rows").output
    start = sum(model.get_layer(f"offsets_{earlier}_rows").output.shape[1] for earlier in range(level))
    priors = model.get_layer("priors").boxes[start : start + outputs.shape[1]].reshape(cells, cells, -1, 4)
    picture = _photo(example)
    pen = ImageDraw.Draw(picture)
    for corners in priors[:, :, 0].reshape(-1, 2, 2):
        pen.circle((SIDE * corners.mean(0)).tolist(), 1.5, "white")
    for shape, box in enumerate(priors[cells // 2, cells // 2]):
        pen.rectangle((SIDE * box).tolist(), outline=class_colour(shape), width=2)
    return picture


def draw_matches(model: SSD, example: Example) -> Image.Image:
    """Objects in white, and the priors that answer for them in green."""
    return _with_priors(model, example, _assign(model, example)[1].quality[0] > 0, _MATCHED)


def draw_negatives(model: SSD, example: Example) -> Image.Image:
    """Objects in white, and in red the background priors that the MultiBox loss would train on."""
    if not model.config.loss.background:
        raise UserError("The focal loss mines no negatives; use a model whose loss.kind is multibox.")
    logits, targets = _assign(model, example)
    return _with_priors(model, example, model.detection_loss.mine_negatives(logits, targets)[0], _MINED)


def _assign(model: SSD, example: Example) -> tuple[Tensor, Targets]:
    size = model.config.model.image_size
    outputs = model(resize(example.load((size, size)), size, size)[None])
    outputs = {name: ops.cast(value, "float32") for name, value in outputs.items()}
    objects = pad_objects([(example.boxes, example.labels, example.ignored)])
    return outputs["logits"], model.detection_loss.assign(outputs, objects)


def _photo(example: Example) -> Image.Image:
    """Dimmed, so that the lines stand out."""
    return Image.fromarray((resize(example.load((SIDE, SIDE)), SIDE, SIDE) * 0.6).astype(np.uint8))


def _with_priors(model: SSD, example: Example, chosen: Tensor, colour: tuple[int, ...]) -> Image.Image:
    picture = _photo(example)
    pen = ImageDraw.Draw(picture)
    for box in model.get_layer("priors").boxes[ops.convert_to_numpy(chosen)]:
        pen.rectangle((SIDE * box).tolist(), outline=colour)
    for box in example.boxes:
        pen.rectangle((SIDE * box).tolist(), outline="white", width=3)
    return picture
