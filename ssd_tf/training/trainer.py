"""Trains a run, from its start or from its last checkpoint."""

import math

import keras
import tensorflow as tf

from ssd_tf.config import Config
from ssd_tf.data.dataset import Dataset
from ssd_tf.model.detector import keras_detector
from ssd_tf.model.ssd import SSD
from ssd_tf.training.checkpoints import Checkpoints
from ssd_tf.training.optimizer import default_epochs
from ssd_tf.training.prior_fitting import fit_priors
from ssd_tf.training.progress import Progress, draw_samples, plot_curves
from ssd_tf.training.run import DataChoice, Run

# Training photos are kept a little larger than the input, for the crops that zoom in.
ZOOM_ROOM = 1.1


def train(run: Run, config: Config, choice: DataChoice, data: Dataset) -> dict[str, float]:
    """Gives the log row of the best epoch."""
    steps = math.ceil(len(data.train) / config.train.batch_size)
    by_steps = config.train.total_steps and math.ceil(config.train.total_steps / steps)
    epochs = config.train.epochs or by_steps or default_epochs(len(data.train))
    config, total = config.updated({"epochs": epochs}), steps * epochs
    resuming = run.checkpoint.exists()
    if config.priors.fit:
        config = fit_priors(config, data.train)
    keras.utils.set_random_seed(config.train.seed)
    if tf.config.get_visible_devices("GPU"):
        keras.config.set_dtype_policy("mixed_float16")
    model = SSD(data.classes, config) if resuming else SSD.from_preset(config, classes=data.classes)
    run.start(model.config, choice, data.classes)

    settings, size = model.config.train, config.model.image_size
    model.compile()
    model.plan(total)
    validation = data.val.batches(settings.batch_size, size)
    checkpoints = Checkpoints(run, model, validation, (len(data.train), len(data.val)), total)
    if resuming:
        model.optimizer.build(model.trainable_variables)
        checkpoints.restore()
    done = checkpoints.step
    if done < total:
        print(f"{run.folder}: {epochs} epochs of {steps} steps, from step {done}.", flush=True)
        batches = data.train.batches(settings.batch_size, round(size * ZOOM_ROOM), seed=settings.seed + done)
        progress = Progress(done, total)
        checkpoints.listen_for_signals()
        with progress.bar:
            model.fit(
                batches,
                epochs=epochs,
                initial_epoch=len(checkpoints.rows),
                callbacks=[checkpoints, progress],
                shuffle=False,
                verbose=0,
            )
    plot_curves(checkpoints.rows, run.folder / "progress.png")
    draw_samples(keras_detector(checkpoints.best_model()), data.val.examples, run.folder / "samples.jpg")
    return checkpoints.best_row()
