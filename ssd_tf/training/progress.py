"""What a person sees of a run: the progress bar, the curves and sample detections."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from ssd_tf.atomic import write_whole
from ssd_tf.data.records import Example
from ssd_tf.data.tiles import detections_tile, tile_sheet
from ssd_tf.lite.detector import BaseDetector
from ssd_tf.lite.files import encode_photo
from ssd_tf.scoring.models import detect_examples

SAMPLES = 12


class Progress(keras.callbacks.Callback):
    """One bar for the whole run, and a line for each validated epoch."""

    def __init__(self, done: int, total: int) -> None:
        super().__init__()
        # In a log file, a line a minute is plenty.
        interval = 0.5 if sys.stderr.isatty() else 60
        self.bar = tqdm(
            initial=done, total=total, unit="step", smoothing=0.005, mininterval=interval, maxinterval=120
        )

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self.bar.set_postfix_str(f"loss {logs['loss']:.3f}", refresh=False)
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if "val_ap50" in logs:
            self.bar.write(
                f"epoch {epoch + 1}/{self.params['epochs']}: loss {logs['loss']:.3f}, "
                f"validation AP50 {logs['val_ap50']:.1f}, AP75 {logs['val_ap75']:.1f}"
            )
            sys.stdout.flush()


def plot_curves(rows: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    left.plot([row["epoch"] for row in rows], [row["loss"] for row in rows], marker=".")
    left.set(title="Training loss", xlabel="epoch")
    scored = np.array([[row["epoch"], row["val_ap50"], row["val_ap75"]] for row in rows if "val_ap50" in row])
    right.plot(scored[:, 0], scored[:, 1:], marker=".", label=["AP50", "AP75"])
    right.set(title="Validation AP", xlabel="epoch", ylim=(0, 102))
    right.legend()
    for axes in (left, right):
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def draw_samples(detector: BaseDetector, examples: Sequence[Example], path: Path) -> None:
    """A sheet of what `detector` finds, at its own threshold, in photos spread over `examples`."""
    chosen = examples[:: max(len(examples) // SAMPLES, 1)][:SAMPLES]
    tiles = [
        detections_tile(example, found.above(detector.threshold), example.name)
        for example, found in zip(chosen, detect_examples(detector, chosen), strict=True)
    ]
    write_whole(path, encode_photo(np.asarray(tile_sheet(tiles)), path.suffix))
