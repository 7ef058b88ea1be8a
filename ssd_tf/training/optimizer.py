"""The optimiser and schedule that the presets were tuned with."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import keras
from keras import ops

from ssd_tf.config import TrainConfig

# Marks an optimiser whose schedule `SSD.fit` may lay out anew.
PLANNED = "planned"


def default_epochs(photos: int) -> int:
    """More photos need more steps, but far from in proportion."""
    return min(max(round(1800 / math.sqrt(photos)), 20), 300)


def make_optimizer(
    model: keras.Model, config: TrainConfig, steps: int | None, final: bool = False
) -> keras.optimizers.Optimizer:
    """The config's optimiser. Its rate is constant unless the run's number of `steps` is known.

    `fit` replaces it with one that is planned for that call, unless it is `final`.
    """
    name = None if final else PLANNED
    return _sgd(config, steps, name) if config.optimizer == "sgd" else _adamw(model, config, steps, name)


def _sgd(config: TrainConfig, steps: int | None, name: str | None) -> keras.optimizers.Optimizer:
    """The paper's: a tenth of the rate after 80,000 of 120,000 steps, and a hundredth after 100,000."""
    rate = config.learning_rate
    if steps:
        last_steps = [steps * 2 // 3 - 1, steps * 5 // 6 - 1]
        rate = keras.optimizers.schedules.PiecewiseConstantDecay(last_steps, [rate, rate / 10, rate / 100])
    return keras.optimizers.SGD(rate, momentum=0.9, name=name)


def _adamw(
    model: keras.Model, config: TrainConfig, steps: int | None, name: str | None
) -> keras.optimizers.Optimizer:
    """With a warm-up, a cosine fall, and weights averaged over a fiftieth of the run."""
    rate = config.learning_rate
    if steps:
        warm_up = min(300, steps // 10)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0 if warm_up else rate, steps - warm_up, 0.01, warmup_target=rate, warmup_steps=warm_up
        )
    optimizer = keras.optimizers.AdamW(
        rate,
        config.weight_decay,
        beta_2=0.99,
        global_clipnorm=10.0,
        use_ema=True,
        ema_momentum=1 - 1 / max((steps or 0) / 50, 1),
        name=name,
    )
    exempt_from_decay(optimizer, model)
    return optimizer


def exempt_from_decay(optimizer: keras.optimizers.Optimizer, model: keras.Model) -> None:
    """Decay is for kernels that learn at the full rate. Keras does not save this with an optimiser."""
    optimizer.exclude_from_weight_decay(
        [
            weight
            for layer in model.layers
            for weight in layer.trainable_weights
            if weight.name != "kernel" or getattr(layer, "rate", 1) < 1
        ]
    )


def inner(optimizer: keras.optimizers.Optimizer) -> keras.optimizers.Optimizer:
    """The optimiser itself, which mixed precision wraps."""
    return getattr(optimizer, "inner_optimizer", optimizer)


@contextmanager
def averaged_weights(model: keras.Model) -> Iterator[None]:
    """Inside the block the model has its optimiser's averaged weights, if it keeps any."""
    weights = model.trainable_variables
    current = [ops.convert_to_numpy(weight) for weight in weights]
    model.optimizer.finalize_variable_values(weights)
    try:
        yield
    finally:
        for weight, value in zip(weights, current, strict=True):
            weight.assign(value)
