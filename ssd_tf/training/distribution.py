"""Training on several GPUs, or on several machines named by TF_CONFIG.

Keras's `fit` fails under MultiWorkerMirroredStrategy, so both cases drive `train_step` themselves.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from ssd_tf.data.records import Split
from ssd_tf.errors import UserError
from ssd_tf.lite.runtime import native_stderr_silenced
from ssd_tf.model.ssd import SSD
from ssd_tf.training.cluster import cluster_size


def choose_strategy() -> tf.distribute.Strategy:
    """Must come before any other TensorFlow op. One device gets the default strategy, which does nothing."""
    with native_stderr_silenced():
        if cluster_size() > 1:
            return tf.distribute.MultiWorkerMirroredStrategy()
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def replicated(model: SSD, strategy: tf.distribute.Strategy) -> SSD:
    replicas, batch_size = strategy.num_replicas_in_sync, model.config.train.batch_size
    if replicas == 1:
        return model
    if batch_size % replicas:
        raise UserError(
            f"A batch of {batch_size} cannot be shared by {replicas} devices; set a batch_size that can."
        )
    with strategy.scope():
        copy = SSD.from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def fit_replicas(
    model: SSD, split: Split, size: int, seed: int, epochs: range, steps: int, callbacks: Sequence[Any]
) -> None:
    """As `fit`, with each machine reading its own share of the photos. `callbacks[0]` is `Checkpoints`."""
    strategy, checkpoints = model.distribute_strategy, callbacks[0]

    def shard(context: tf.distribute.InputContext) -> tf.data.Dataset:
        examples = split.examples[context.input_pipeline_id :: context.num_input_pipelines] or split.examples
        batch_size = context.get_per_replica_batch_size(model.config.train.batch_size)
        return replace(split, examples=examples).batches(batch_size, size, seed=seed, repeat=True)

    @tf.function(autograph=False)
    def total(value: tf.Tensor) -> tf.Tensor:
        return strategy.reduce("sum", strategy.run(tf.identity, (value,)), None)

    @tf.function(autograph=False)
    def step(batches: Any) -> tf.Tensor:
        return strategy.experimental_local_results(strategy.run(model.train_step, (next(batches),)))[0][
            "loss"
        ]

    @tf.function(autograph=False)
    def average_statistics() -> None:
        """Within an epoch each device keeps its own running statistics, to spare many exchanges a step."""

        def average() -> None:
            weights = [
                weight for layer in model.layers if layer.trainable for weight in layer.non_trainable_weights
            ]
            means = tf.distribute.get_replica_context().all_reduce(
                "mean", [weight.value + 0 for weight in weights]
            )
            for weight, mean in zip(weights, means, strict=True):
                weight.assign(mean)

        strategy.run(average)

    done = float(checkpoints.step)
    # One machine is ahead of the mean, and another behind it, unless all read the same checkpoint.
    if float(total(tf.constant(done, tf.float64))) != done * strategy.num_replicas_in_sync:
        raise UserError(
            f"{checkpoints.run.folder} differs between the machines; put --out on storage that they share."
        )

    batches = iter(strategy.distribute_datasets_from_function(shard))
    listeners = keras.callbacks.CallbackList(
        callbacks, model=model, epochs=epochs.stop, steps=steps, verbose=0
    )
    model.stop_training = False
    listeners.on_train_begin()
    for epoch in epochs:
        model.reset_metrics()
        listeners.on_epoch_begin(epoch)
        for batch in range(steps):
            listeners.on_train_batch_begin(batch)
            logs = {"loss": float(step(batches))}
            # All must stop at the same step, or the rest would wait for ever.
            if total(tf.constant(float(checkpoints.signalled), tf.float64)):
                checkpoints.stop_now()
            listeners.on_train_batch_end(batch, logs)
            if model.stop_training:
                break
        average_statistics()
        listeners.on_epoch_end(epoch, logs)
        if total(tf.constant(float(model.stop_training), tf.float64)):
            break
    listeners.on_train_end()
