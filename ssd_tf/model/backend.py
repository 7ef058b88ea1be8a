"""The few steps that `keras.ops` lacks or does slowly, for TensorFlow and for JAX.

TensorFlow's fused bias and normalisation kernels are most of the speed of training on a CPU.
"""

from collections.abc import Callable
from typing import Any

import cv2
import keras
from keras import ops

Tensor = Any
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
_CV_CPU_AVX_512F = 13


def add_bias(features: Tensor, bias: Tensor) -> Tensor:
    bias = ops.cast(bias, features.dtype)
    if ON_TENSORFLOW:
        import tensorflow as tf

        return tf.nn.bias_add(features, bias)
    return features + bias


def normalise_batch(
    features: Tensor, scale: Tensor, offset: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises [B, H, W, C] features by their own statistics; also gives their mean and variance."""
    if ON_TENSORFLOW:
        import tensorflow as tf

        return tf.compat.v1.nn.fused_batch_norm(features, scale, offset, epsilon=epsilon)
    wide = ops.cast(features, "float32")
    mean, variance = ops.moments(wide, axes=[0, 1, 2])
    normalised = ops.batch_normalization(wide, mean, variance, -1, offset, scale, epsilon)
    return ops.cast(normalised, features.dtype), mean, variance


def seeded_uniform(shape: tuple[Tensor, ...], seed: int, step: Tensor) -> Tensor:
    """Numbers from 0 to 1 that depend only on `seed` and `step`."""
    if ON_TENSORFLOW:
        import tensorflow as tf

        return tf.random.stateless_uniform(shape, [seed, tf.cast(step, tf.int32)])
    import jax

    return jax.random.uniform(jax.random.fold_in(jax.random.key(seed), step), shape)


def depthwise_5x5(padded: Tensor, kernel: Tensor, strides: int) -> Tensor:
    """An unpadded 5x5 depthwise convolution on TensorFlow, with a quicker gradient for CPUs.

    oneDNN's kernel gradient is ten times faster at 3x3, so four overlapping 3x3 corners make up the 5x5.
    """
    import tensorflow as tf

    steps = [1, strides, strides, 1]

    @tf.custom_gradient
    def convolve(padded: Tensor, kernel: Tensor) -> Any:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            def corner(top: int, left: int) -> Tensor:
                part = padded[:, top : top + padded.shape[1] - 2, left : left + padded.shape[2] - 2]
                shape = (3, 3, *kernel.shape[2:])
                return tf.nn.depthwise_conv2d_backprop_filter(part, shape, upstream, steps, "VALID")

            upper, lower = (tf.concat([corner(top, 0), corner(top, 2)[:, 1:]], 1) for top in (0, 2))
            return (
                tf.nn.depthwise_conv2d_backprop_input(tf.shape(padded), kernel, upstream, steps, "VALID"),
                tf.concat([upper, lower[1:]], 0),
            )

        return tf.nn.depthwise_conv2d(padded, kernel, steps, "VALID"), gradients

    return convolve(padded, kernel)


def on_onednn() -> bool:
    """TensorFlow uses it on Windows, and on Linux with recent CPUs."""
    if not ON_TENSORFLOW:
        return False
    import tensorflow as tf
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return IsMklEnabled() and not tf.config.get_visible_devices("GPU")


def slow_on_one_image() -> bool:
    """Without AVX-512, oneDNN convolves a batch of one 150 times more slowly than a batch of two."""
    return on_onednn() and not cv2.checkHardwareSupport(_CV_CPU_AVX_512F)


def call_on_any_batch(network: Callable[[Tensor], Any], images: Tensor) -> Any:
    """`network(images)`, with a lone image doubled where that is quicker."""
    if not slow_on_one_image():
        return network(images)
    count = ops.shape(images)[0]
    doubled = ops.take(images, ops.mod(ops.arange(ops.maximum(count, 2)), count), axis=0)
    return keras.tree.map_structure(lambda output: output[:count], network(doubled))


def replica_place() -> tuple[Tensor, int]:
    """Which of how many devices is running this step, under a TensorFlow strategy."""
    if not ON_TENSORFLOW:
        return 0, 1
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.replica_id_in_sync_group, context.num_replicas_in_sync


def sum_over_replicas(value: Tensor) -> Tensor:
    if replica_place()[1] == 1:
        return value
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce("sum", tf.stop_gradient(value))
