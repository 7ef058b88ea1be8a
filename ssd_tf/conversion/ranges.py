"""Prepares a model so that int8 costs it next to nothing. No step adds an op to the file.

A few channels of a trained network are often twenty times larger than the rest, and int8 has one range
a tensor. So channels are evened out, the kernels' rounding is cancelled on average, and rare extremes
are clipped.
"""

from collections import defaultdict
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from ssd_tf.model.backend import Tensor, call_on_any_batch
from ssd_tf.model.layers import ConvBlock, Upsample
from ssd_tf.model.ssd import SSD

# Layers whose output channels scale as their input channels do.
_SCALE_PRESERVING = (keras.layers.Add, keras.layers.MaxPooling2D, Upsample)
# The most that a weak channel is taken to be below the strongest.
_LEAST_SHARE = 1 / 32
# Beyond these a sigmoid's int8 output no longer changes.
SIGMOID_REACH = 6.25

Limits = dict[str, tuple[float, float]]


@dataclass
class _Statistics:
    """Of one layer's output: [photos, channels]."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


def prepare_for_int8(model: SSD, images: np.ndarray) -> Limits:
    """Rewrites the weights for these uint8 `images`, and gives the range to clip each layer's output to."""
    statistics = _measure(model, images)
    for block in model.blocks():
        block.assign_folded(*map(ops.convert_to_numpy, block.folded()))
    limits: Limits = {}
    for members, consumers in _groups(model):
        _equalise(members, consumers, statistics)
        for layer in members:
            if isinstance(layer, ConvBlock | keras.layers.Add):
                measured = statistics[layer.name]
                limits[layer.name] = -float(_usual(-measured.low.min(1))), float(_usual(measured.high.max(1)))
    producers = {id(layer.output): layer for layer in model.layers}
    for block in model.blocks():
        if (source := producers.get(id(block.input))) and source.name in statistics:
            _cancel_rounding(block, statistics[source.name].mean.mean(0))
    if not model.postprocess.background:
        limits |= {block.name: (-SIGMOID_REACH, SIGMOID_REACH) for block in model.blocks("logits")}
    return {name: (low, high) for name, (low, high) in limits.items() if high > low}


def _usual(extremes: np.ndarray) -> np.ndarray:
    """What nine photos in ten stay within."""
    return np.quantile(extremes, 0.9, axis=0)


def _measure(model: SSD, images: np.ndarray) -> dict[str, _Statistics]:
    maps = {
        layer.name: layer.output
        for layer in model.layers[1:]
        if not isinstance(layer, keras.Model) and len(layer.output.shape) == 4
    }
    probe = keras.Model(model.input, maps)

    @tf.function(autograph=False)
    def summarise(image: Tensor) -> dict[str, Tensor]:
        reductions = (tf.reduce_min, tf.reduce_max, tf.reduce_mean)
        outputs = call_on_any_batch(probe, tf.cast(image[None], tf.float32))
        return {name: tf.stack([f(value, (0, 1, 2)) for f in reductions]) for name, value in outputs.items()}

    summaries = [summarise(image) for image in images]
    return {name: _Statistics(*np.stack([summary[name] for summary in summaries], 1)) for name in maps}


def _groups(model: SSD) -> list[tuple[list[keras.Layer], list[ConvBlock]]]:
    """Layers whose outputs must be scaled alike, and the convolutions that can undo that scaling."""
    group_of: dict[int, list[keras.Layer]] = {}
    readers = defaultdict(list)
    for layer in model.layers[1:]:
        inputs = [id(tensor) for tensor in keras.tree.flatten(layer.input)]
        group = [layer]
        for tensor in inputs:
            readers[tensor].append(layer)
            if isinstance(layer, _SCALE_PRESERVING):
                group += [other for other in group_of.get(tensor, [model.layers[0]]) if other not in group]
        group_of |= {id(member.output): group for member in group}

    def scalable(layer: keras.Layer) -> bool:
        linear = isinstance(layer, ConvBlock) and layer.activation in (None, "relu")
        return linear or isinstance(layer, _SCALE_PRESERVING)

    groups = []
    for members in {id(group): group for group in group_of.values()}.values():
        consumers = [
            reader
            for member in members
            for reader in readers[id(member.output)]
            if not isinstance(reader, _SCALE_PRESERVING) and reader.name != "priors"
        ]
        if consumers and all(map(scalable, members)) and all(isinstance(c, ConvBlock) for c in consumers):
            groups.append((members, consumers))
    return groups


def _equalise(
    members: list[keras.Layer], consumers: list[ConvBlock], statistics: dict[str, _Statistics]
) -> None:
    measured = [statistics[member.name] for member in members]
    reach = np.max([_usual(np.maximum(-each.low, each.high)) for each in measured], 0)
    # Only half-way: a kernel has one range for all its inputs too, and a quiet channel may yet fire.
    divisor = np.sqrt(np.maximum(reach / max(reach.max(), 1e-9), _LEAST_SHARE))
    for member, each in zip(members, measured, strict=True):
        statistics[member.name] = _Statistics(each.low / divisor, each.high / divisor, each.mean / divisor)
        if isinstance(member, ConvBlock):
            values = member.values()
            by_output = divisor[:, None] if member.depthwise else divisor
            member.assign(kernel=values["kernel"] / by_output, bias=values["bias"] / divisor)
    for consumer in consumers:
        consumer.assign(kernel=consumer.values()["kernel"] * divisor[:, None])


def _cancel_rounding(block: ConvBlock, mean_input: np.ndarray) -> None:
    values = block.values()
    kernel, within_channel = values["kernel"], (0, 1, 3) if block.depthwise else (0, 1, 2)
    step = np.maximum(np.abs(kernel).max(within_channel, keepdims=True), 1e-12) / 127
    error = np.round(kernel / step) * step - kernel
    block.assign(bias=values["bias"] - (error * mean_input[:, None]).sum(within_channel))
