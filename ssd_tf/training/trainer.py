"""Trains a run, from its start or from its last checkpoint."""

import math

import keras
import tensorflow as tf

from ssd_tf.config import Config
from ssd_tf.data.dataset import Dataset
from ssd_tf.errors import UserError
from ssd_tf.model.detector import keras_detector
from ssd_tf.model.ssd import SSD
from ssd_tf.training.adaptation import suited_augmentation
from ssd_tf.training.checkpoints import Checkpoints
from ssd_tf.training.cluster import is_chief
from ssd_tf.training.distribution import choose_strategy, fit_replicas, replicated
from ssd_tf.training.fitting import keep_freed_memory
from ssd_tf.training.optimizer import default_epochs, make_optimizer
from ssd_tf.training.prior_fitting import fit_priors
from ssd_tf.training.progress import Progress, draw_samples, plot_curves
from ssd_tf.training.run import DataChoice, Run

# Training photos are kept a little larger than the input, for the crops that zoom in.
ZOOM_ROOM = 1.1


def train(
    run: Run, config: Config, choice: DataChoice, data: Dataset, tensorboard: bool = False
) -> Checkpoints:
    strategy = choose_strategy()
    steps = math.ceil(len(data.train) / config.train.batch_size)
    by_steps = config.train.total_steps and math.ceil(config.train.total_steps / steps)
    epochs = config.train.epochs or by_steps or default_epochs(len(data.train))
    resuming = run.checkpoint.exists()
    model = replicated(_new_model(config.updated({"epochs": epochs}), data, resuming), strategy)
    model.augmentation = suited_augmentation(config.augment, data.train.examples)
    with strategy.scope():
        model.compile(make_optimizer(model, config.train, steps * epochs, final=True))
        model.plan(steps * epochs)
        model.optimizer.build(model.trainable_variables)

    validation = data.val.batches(config.train.batch_size, config.model.image_size)
    checkpoints = Checkpoints(run, model, validation, (len(data.train), len(data.val)), steps * epochs)
    if resuming:
        checkpoints.restore()
    if is_chief():
        run.start(model.config, choice, data.classes)
    if not checkpoints.finished:
        print(f"{run.folder}: {epochs} epochs of {steps} steps, from step {checkpoints.step}.", flush=True)
        _fit(model, data, range(len(checkpoints.rows), epochs), steps, checkpoints, tensorboard)
    if is_chief():
        plot_curves(checkpoints.rows, run.folder / "progress.png")
        draw_samples(keras_detector(checkpoints.best_model()), data.val.examples, run.folder / "samples.jpg")
    return checkpoints


def _new_model(config: Config, data: Dataset, resuming: bool) -> SSD:
    if config.priors.fit:
        config = fit_priors(config, data.train)
    keras.utils.set_random_seed(config.train.seed)
    if tf.config.get_visible_devices("GPU"):
        keras.config.set_dtype_policy("mixed_float16")
    return SSD(data.classes, config) if resuming else SSD.from_preset(config, classes=data.classes)


def _fit(
    model: SSD, data: Dataset, epochs: range, steps: int, checkpoints: Checkpoints, tensorboard: bool
) -> None:
    settings = model.config.train
    size, seed = round(model.config.model.image_size * ZOOM_ROOM), settings.seed + checkpoints.step
    progress = Progress(checkpoints.step, checkpoints.total_steps)
    callbacks = [checkpoints, progress]
    if tensorboard and is_chief():
        callbacks.append(
            keras.callbacks.TensorBoard(str(checkpoints.run.folder / "tensorboard"), write_graph=False)
        )
    with progress.bar, checkpoints.listening_for_signals():
        if model.distribute_strategy.num_replicas_in_sync == 1:
            batches = data.train.batches(settings.batch_size, size, seed=seed)
            model.fit(batches, initial_epoch=epochs.start, epochs=epochs.stop, callbacks=callbacks, verbose=0)
            return
        keep_freed_memory()
        try:
            fit_replicas(model, data.train, size, seed, epochs, steps, callbacks)
        except (tf.errors.UnavailableError, tf.errors.AbortedError):
            raise UserError(
                f"Another machine of {checkpoints.run.folder} has gone; start them all again with --resume."
            ) from None
