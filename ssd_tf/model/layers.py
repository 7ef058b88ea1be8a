"""The building blocks of backbones, necks and heads."""

from typing import Any

import keras
import numpy as np
from keras import ops

from ssd_tf.model.backend import Tensor, add_bias, depthwise_5x5, normalise_batch, on_onednn

NORM_EPSILON = 1e-5
# Keras's usual 0.99 lags far behind the weights on runs of a few hundred steps.
NORM_MOMENTUM = 0.95


@keras.saving.register_keras_serializable("ssd_tf")
class ConvBlock(keras.layers.Layer):
    """A convolution, then batch normalisation or a bias, then an optional activation.

    The normalisation is folded into the kernel, except in training with live statistics. A block with
    `frozen_statistics` still learns, through the fold.

    Args:
        filters: output channels, or None for a depthwise convolution.
        padding: zeros on every side; by default half the kernel, as PyTorch and Caffe pad.
        rate: the share of the learning rate that this block gets. Weights are stored divided by it
            and multiplied back on use, so the share holds under any Adam-like optimiser.
    """

    def __init__(
        self,
        filters: int | None,
        kernel_size: int = 1,
        strides: int = 1,
        activation: str | None = "relu",
        norm: bool = True,
        padding: int | None = None,
        dilation: int = 1,
        rate: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.strides = strides
        self.activation = activation
        self.norm = norm
        self.padding = dilation * (kernel_size // 2) if padding is None else padding
        self.dilation = dilation
        self.rate = rate
        self.frozen_statistics = False

    @property
    def depthwise(self) -> bool:
        return self.filters is None

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels, side = input_shape[-1], self.kernel_size
        outputs = self.filters or channels
        fan_in = side * side * (1 if self.depthwise else channels)
        # With no normalisation to restore it, a ReLU halves the signal at each layer.
        gain = 2 if self.activation and not self.norm else 1
        spread = keras.initializers.RandomNormal(stddev=(gain / fan_in) ** 0.5 / self.rate)
        shape = (side, side, channels, self.filters or 1)
        self.kernel = self.add_weight(shape, spread, name="kernel", autocast=False)

        def vector(name: str, value: float, trainable: bool = True) -> keras.Variable:
            start = keras.initializers.Constant(value)
            return self.add_weight((outputs,), start, name=name, trainable=trainable, autocast=False)

        self.bias = vector("bias", 0)
        if self.norm:
            self.scale = vector("scale", 1 / self.rate)
            self.mean = vector("mean", 0, trainable=False)
            self.variance = vector("variance", 1, trainable=False)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        reach = self.dilation * (self.kernel_size - 1) + 1
        sides = ((side + 2 * self.padding - reach) // self.strides + 1 for side in input_shape[1:3])
        return (input_shape[0], *sides, self.filters or input_shape[-1])

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        learning = bool(training and self.trainable)
        if learning and self.norm and not self.frozen_statistics:
            features = self._convolve(features, self._true(self.kernel), learning)
            features, mean, variance = normalise_batch(
                features, self._true(self.scale), self._true(self.bias), NORM_EPSILON
            )
            for average, value in ((self.mean, mean), (self.variance, variance)):
                average.assign(average * NORM_MOMENTUM + ops.stop_gradient(value) * (1 - NORM_MOMENTUM))
        else:
            kernel, bias = self.folded()
            features = add_bias(self._convolve(features, kernel, learning), bias)
        return keras.activations.get(self.activation)(features)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The kernel and bias of the one convolution that this block is at inference."""
        kernel, bias = self._true(self.kernel), self._true(self.bias)
        if not self.norm:
            return kernel, bias
        gain = self._true(self.scale) * ops.rsqrt(self.variance + NORM_EPSILON)
        return kernel * (gain[:, None] if self.depthwise else gain), bias - self.mean * gain

    def values(self) -> dict[str, np.ndarray]:
        """The weights by name, at their true size whatever the `rate`."""
        return {w.name: ops.convert_to_numpy(w) * self._stored_unit(w.name) for w in self.weights}

    def assign(self, **values: np.ndarray) -> None:
        """The inverse of `values`."""
        for name, value in values.items():
            getattr(self, name).assign(np.asarray(value / self._stored_unit(name), "float32"))

    def assign_folded(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        """Makes the block this one convolution, with a normalisation that does nothing."""
        self.assign(kernel=kernel, bias=bias)
        if self.norm:
            ones = np.ones_like(bias)
            self.assign(scale=ones, mean=0 * ones, variance=ones - NORM_EPSILON)

    def _stored_unit(self, name: str) -> float:
        return 1.0 if name in ("mean", "variance") else self.rate

    def _true(self, weight: keras.Variable) -> Tensor:
        value = ops.convert_to_tensor(weight)
        return value if self.rate == 1 else value * self.rate

    def _convolve(self, features: Tensor, kernel: Tensor, learning: bool) -> Tensor:
        kernel = ops.cast(kernel, features.dtype)
        if learning and self.filters and (self.kernel_size, self.strides, self.padding) == (1, 1, 0):
            # A matrix product's gradients are quicker on a CPU than a convolution's.
            _, height, width, channels = ops.shape(features)
            rows = ops.matmul(ops.reshape(features, (-1, channels)), ops.reshape(kernel, (channels, -1)))
            return ops.reshape(rows, (-1, height, width, self.filters))
        quick = learning and self.depthwise and (self.kernel_size, self.dilation) == (5, 1) and on_onednn()
        same = not quick and self.strides == 1 and 2 * self.padding == self.dilation * (self.kernel_size - 1)
        if self.padding and not same:
            border = (self.padding, self.padding)
            features = ops.pad(features, [(0, 0), border, border, (0, 0)])
        if quick:
            return depthwise_5x5(features, kernel, self.strides)
        convolve = ops.depthwise_conv if self.depthwise else ops.conv
        return convolve(features, kernel, self.strides, "same" if same else "valid", None, self.dilation)

    def get_config(self) -> dict[str, Any]:
        names = ("filters", "kernel_size", "strides", "activation", "norm", "padding", "dilation", "rate")
        return super().get_config() | {name: getattr(self, name) for name in names}


@keras.saving.register_keras_serializable("ssd_tf")
class Upsample(keras.layers.Layer):
    """Doubles height and width by repetition, using only ops that XNNPACK and the Edge TPU run."""

    def call(self, features: Tensor) -> Tensor:
        _, height, width, channels = features.shape
        wide = ops.reshape(ops.concatenate([features, features], 3), (-1, height, 2 * width, channels))
        return ops.reshape(ops.concatenate([wide, wide], 2), (-1, 2 * height, 2 * width, channels))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        batch, height, width, channels = input_shape
        return batch, 2 * height, 2 * width, channels


@keras.saving.register_keras_serializable("ssd_tf")
class L2Normalisation(keras.layers.Layer):
    """Gives each position's features unit length, then a learned scale a channel that starts at 20."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.scale = self.add_weight(input_shape[-1:], keras.initializers.Constant(20), name="scale")

    def call(self, features: Tensor) -> Tensor:
        wide = ops.cast(features, "float32")  # The squares overflow float16.
        unit = wide * ops.rsqrt(ops.maximum(ops.sum(ops.square(wide), -1, keepdims=True), 1e-12))
        return ops.cast(unit, features.dtype) * self.scale


def separable(features: Tensor, filters: int, kernel_size: int, name: str, strides: int = 1) -> Tensor:
    """A depthwise convolution and a pointwise one, normalised once."""
    features = ConvBlock(None, kernel_size, strides, None, norm=False, name=f"{name}_depthwise")(features)
    return ConvBlock(filters, name=f"{name}_pointwise")(features)
