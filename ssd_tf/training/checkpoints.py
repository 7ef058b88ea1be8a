"""Saves a run so that it survives being killed at any moment.

`last.npz` alone holds the whole state, and is replaced in one step. `model.keras` and `log.csv` are
written from that state afterwards, and again on resuming, so they can never be ahead of it.
"""

import csv
import io
import json
import math
import signal
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np

from ssd_tf.atomic import replacing, write_whole
from ssd_tf.errors import UserError
from ssd_tf.model.ssd import SSD
from ssd_tf.model.transfer import float32_copy
from ssd_tf.training.calibration import calibrate
from ssd_tf.training.cluster import is_chief
from ssd_tf.training.optimizer import averaged_weights
from ssd_tf.training.run import Run
from ssd_tf.training.validation import validate

COLUMNS = ("epoch", "loss", "val_ap50", "val_ap75", "learning_rate", "seconds")
# Validation and saving the best model may take about this share of the steps' time.
VALIDATION_SHARE = 0.05
# What they cost, counted in training photos: a part for each validation photo, and a fixed part.
VALIDATION_COST = 0.3, 30
# For this share of a run the averaged weights still hold the starting ones, and scores can stay at 0.
SETTLING = 0.1


def _merit(row: dict[str, float]) -> float:
    """AP50 alone saturates on easy data, and on a few photos it peaks by luck."""
    return row["val_ap50"] + row["val_ap75"] if "val_ap50" in row else -1


class Checkpoints(keras.callbacks.Callback):
    """Validates, keeps the best and the last state, and stops cleanly on Ctrl-C or a broken loss."""

    def __init__(self, run: Run, model: SSD, batches: Any, photos: tuple[int, int], total_steps: int) -> None:
        """`photos` counts those for training and for validation; `batches` are the latter's."""
        super().__init__()
        self.run, self.batches, self.total_steps = run, batches, total_steps
        cost = VALIDATION_COST[0] * photos[1] + VALIDATION_COST[1]
        self.validate_every = math.ceil(cost / (VALIDATION_SHARE * photos[0]))
        self._twin = float32_copy(model)  # Holds averaged weights, to validate or save them.
        self.rows: list[dict[str, float]] = []
        self._best_weights: list[np.ndarray] = []
        self.signalled = False
        self.set_model(model)

    @property
    def step(self) -> int:
        return int(self.model.optimizer.iterations.numpy())

    @property
    def finished(self) -> bool:
        """Whether the run has had all its steps, or has run out of patience."""
        patience = self.model.config.train.patience
        settled = self.step >= SETTLING * self.total_steps
        if patience and settled and self.rows and "val_ap50" in self.rows[-1]:
            first_best = max(self.rows, key=_merit)
            if self.rows[-1]["epoch"] - first_best["epoch"] >= patience:
                return True
        return self.step >= self.total_steps

    def best_row(self) -> dict[str, float]:
        return max(reversed(self.rows), key=_merit)

    def best_model(self) -> SSD:
        self._twin.set_weights(self._best_weights)
        return self._twin

    def restore(self) -> None:
        """Loads the last state into the model and its built optimiser."""
        try:
            with np.load(self.run.checkpoint) as stored:
                state = json.loads(stored["state"].item())
                for group, variables in self._groups().items():
                    for index, variable in enumerate(variables):
                        variable.assign(stored[f"{group}_{index}"])
                self._best_weights = [stored[f"best_{index}"] for index in range(state["best_weights"])]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise UserError(
                f"{self.run.checkpoint} is damaged; start a new run with --init {self.run.folder}."
            ) from None
        self.rows = state["rows"]
        self._publish(model_too=bool(self._best_weights))

    @contextmanager
    def listening_for_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM saves after the current step. A second Ctrl-C stops at once."""

        def note(*_: Any) -> None:
            self.signalled = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def stop_now(self) -> None:
        """Saves and stops, unless the run is ending anyway."""
        if not self.finished:
            self._save()
            raise KeyboardInterrupt

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self._require(math.isfinite(logs["loss"]))
        # A run resumed in mid-epoch repeats that epoch, so its last one is cut short.
        self.model.stop_training = self.step >= self.total_steps
        if self.signalled and self.model.distribute_strategy.num_replicas_in_sync == 1:
            self.stop_now()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        row = {"epoch": epoch + 1, "loss": round(float(logs["loss"]), 4)}
        self.rows.append(row)
        improved = False
        if not self._best_weights or (epoch + 1) % self.validate_every == 0 or self.step >= self.total_steps:
            with averaged_weights(self.model):
                self._twin.set_weights(self.model.get_weights())
            result = validate(self._twin, self.batches)
            row |= {"val_ap50": round(result.ap50, 2), "val_ap75": round(result.ap75, 2)}
            if improved := self.best_row() is row:
                calibrate(self._twin, result.matches)
                self._best_weights = self._twin.get_weights()
        row["learning_rate"] = float(f"{float(self.model.optimizer.learning_rate):.3g}")
        row["seconds"] = round(time.perf_counter() - self._started, 1)
        logs.update({key: value for key, value in row.items() if key.startswith("val_")})
        self._save()
        self._publish(model_too=improved)
        self.model.stop_training = self.finished

    def _groups(self) -> dict[str, Sequence[keras.Variable]]:
        return {"model": self.model.weights, "optimizer": self.model.optimizer.variables}

    def _save(self) -> None:
        arrays = {
            f"{group}_{index}": variable.numpy()
            for group, variables in self._groups().items()
            for index, variable in enumerate(variables)
        }
        self._require(all(np.isfinite(array).all() for array in arrays.values()))
        arrays |= {f"best_{index}": weight for index, weight in enumerate(self._best_weights)}
        state = {"rows": self.rows, "best_weights": len(self._best_weights)}
        if is_chief():
            with replacing(self.run.checkpoint) as draft, draft.open("wb") as stream:
                np.savez(stream, state=json.dumps(state), **arrays)

    def _publish(self, model_too: bool) -> None:
        if not is_chief():
            return
        if model_too:
            with replacing(self.run.model) as draft:
                self.best_model().save(draft)
        text = io.StringIO()
        table = csv.DictWriter(text, COLUMNS, lineterminator="\n")
        table.writeheader()
        table.writerows(self.rows)
        write_whole(self.run.log, text.getvalue().encode())

    def _require(self, finite: bool) -> None:
        if not finite:
            raise UserError(
                f"The loss or weights stopped being finite at step {self.step}, and {self.run.folder} keeps "
                "its last good checkpoint; train with a lower --set learning_rate."
            )
