"""Runs TensorFlow's converter on a model, with its post-processing in the form that a target needs."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ssd_tf.conversion.ranges import Limits, prepare_for_int8
from ssd_tf.lite.detector import DETECTION_OP
from ssd_tf.lite.runtime import native_stderr_silenced
from ssd_tf.model.backend import Tensor
from ssd_tf.model.boxes import centres_and_sizes
from ssd_tf.model.ssd import SSD

OpsSet = tf.lite.OpsSet


def convert(model: SSD, kind: str, images: np.ndarray) -> bytes:
    """A TFLite flatbuffer of this `kind`, rewriting `model` on the way. The int8 kinds calibrate on `images`.

    It ends in the detection op, or for "flex" in offsets and scores.
    """
    quantised = kind in ("int8", "flex")
    network = _clipped(model, prepare_for_int8(model, images) if quantised else {})
    finish = (lambda *outputs: outputs) if kind == "flex" else _detection_op(model)

    def detect(image: Tensor) -> Any:
        outputs = network(tf.cast(image, tf.float32))
        return finish(outputs["offsets"], model.postprocess.scores(outputs["logits"]))

    # The converter itself gives a quantised graph its uint8 input.
    image = tf.TensorSpec((1, *model.input.shape[1:]), "float32" if quantised else "uint8")
    with _converter(model, detect, [image]) as converter:
        converter.allow_custom_ops = True
        if kind != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if kind == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if quantised:
            converter.target_spec.supported_ops = [OpsSet.TFLITE_BUILTINS_INT8, OpsSet.TFLITE_BUILTINS]
            converter.inference_input_type = tf.uint8
            converter.representative_dataset = lambda: _samples(images)
        return converter.convert()


def convert_combined_nms(model: SSD) -> bytes:
    """The post-processing alone, from offsets and scores, with NMS as a Select TF op."""
    priors = model.get_layer("priors").boxes
    inputs = [tf.TensorSpec((1, *model.output[name].shape[1:])) for name in ("offsets", "logits")]

    def finish(offsets: Tensor, scores: Tensor) -> dict[str, Tensor]:
        return model.postprocess.detect(offsets, scores, tf.constant(priors))

    with _converter(model, finish, inputs) as converter:
        converter.target_spec.supported_ops = [OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS]
        return converter.convert()


def write_saved_model(model: SSD, folder: Path) -> None:
    """Its `serve` takes uint8 [B, size, size, 3] and gives the outputs of `Postprocess`."""
    with _quiet():
        _save(
            model,
            lambda images: model.predict_step(images),
            [tf.TensorSpec(model.input.shape, tf.uint8, "images")],
            str(folder),
        )


@contextlib.contextmanager
def _converter(model: SSD, function: Callable[..., Any], inputs: list[tf.TensorSpec]) -> Iterator[Any]:
    with TemporaryDirectory() as folder, _quiet():
        _save(model, function, inputs, folder)
        yield tf.lite.TFLiteConverter.from_saved_model(folder)


def _save(model: SSD, function: Callable[..., Any], inputs: list[tf.TensorSpec], folder: str) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", tf.function(function, inputs, autograph=False))
    archive.write_out(folder, verbose=False)


def _samples(images: np.ndarray) -> Iterator[list[np.ndarray]]:
    for image in images:
        sample = image[None].astype(np.float32)
        # Apps feed raw bytes, so the input's range must be all of 0 to 255 even if the photos are dim.
        sample[0, 0, 0, :2] = 0, 255
        yield [sample]


class _Clip(keras.layers.Layer):
    """Tells the converter a tensor's range, and leaves no op behind."""

    def __init__(self, limits: tuple[float, float]) -> None:
        super().__init__(dtype="float32")
        self.limits = min(limits[0], 0), max(limits[1], 0)

    def call(self, features: Tensor) -> Tensor:
        return tf.quantization.fake_quant_with_min_max_vars(features, *self.limits)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape


def _clipped(model: SSD, limits: Limits) -> keras.Model:
    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Tensor:
        output = layer(*args, **kwargs)
        return _Clip(limits[layer.name])(output) if layer.name in limits else output

    network = keras.Model(model.input, {name: model.output[name] for name in ("offsets", "logits")})
    return keras.models.clone_model(network, clone_function=lambda layer: layer, call_function=call)


def _detection_op(model: SSD) -> Callable[[Tensor, Tensor], Any]:
    """Combined NMS has no TFLite kernel, so it is lowered to the detection op that every runtime has."""
    settings, priors = model.postprocess, model.get_layer("priors").boxes
    # The op speaks of y before x. Swapping the kernels' columns spares the file an op.
    for block in model.blocks("offsets"):
        swapped = np.arange(block.filters or 0) ^ 1
        block.assign(**{name: value[..., swapped] for name, value in block.values().items()})
    anchors = np.concatenate([part[:, ::-1] for part in centres_and_sizes(priors)], 1)
    attributes = {
        "num_classes": len(model.classes),
        "max_detections": settings.max_detections,
        "max_classes_per_detection": 1,
        # The fast mode lets one class suppress another.
        "use_regular_nms": True,
        "nms_score_threshold": float(settings.score_floor),
        "nms_iou_threshold": float(settings.iou),
        **dict.fromkeys(("y_scale", "x_scale"), 1 / settings.variances[0]),
        **dict.fromkeys(("h_scale", "w_scale"), 1 / settings.variances[1]),
    }
    described = " ".join(
        f'attr {{ key: "{key}" value {{ {type(value).__name__[0]}: {str(value).lower()} }} }}'
        for key, value in attributes.items()
    )

    # The converter replaces this function's body with the op that it names.
    @tf.function(experimental_implements=f'name: "{DETECTION_OP}" {described}', autograph=False)
    def placeholder(offsets: Tensor, scores: Tensor, anchors: Tensor) -> list[Tensor]:
        return [tf.constant(0.0, name=name) for name in ("boxes", "classes", "scores", "count")]

    return lambda offsets, scores: placeholder(offsets, scores, tf.constant(anchors))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with native_stderr_silenced(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
