"""Trains on generated photos, exports int8, and draws what that file detects."""

import argparse
from pathlib import Path
from types import ModuleType

from ssd_tf import export, train
from ssd_tf.cli import run_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="RUN", help="default: a new folder under runs/")
    parser.add_argument("--epochs", type=int, metavar="N", help=f"default: {train.DEMO_EPOCHS}")


def run(args: argparse.Namespace) -> None:
    job = train.train_run(_arguments(train, out=args.out, epochs=args.epochs))
    file, picture = job.folder / "model_int8.tflite", job.folder / "detections.jpg"
    export.run(_arguments(export, model=job.folder, out=file))

    from ssd_tf.lite.detector import Detector
    from ssd_tf.training.progress import draw_samples

    draw_samples(Detector(file), job.data()[0].load().split("test").examples, picture)
    print(f"What the int8 file detects in photos that it has never seen:\n{picture.resolve()}")


def _arguments(command: ModuleType, **given: object) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    parser.set_defaults(**given)
    return parser.parse_args([])


if __name__ == "__main__":
    raise SystemExit(run_command("demo"))
