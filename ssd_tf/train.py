"""Trains a detector on labelled photos, or on generated ones if given none."""

import argparse
import dataclasses
import json
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError

if TYPE_CHECKING:
    from ssd_tf.config import Config
    from ssd_tf.data.dataset import Dataset
    from ssd_tf.training.run import DataChoice, Run

# The generated shapes are easy; the usual schedule would be wasted on them.
DEMO_EPOCHS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data", action="append", metavar="PATH", help="labelled photos in any known format; may be repeated"
    )
    add("--images", action="append", metavar="DIR", help="where the photos are, if not with the labels")
    add("--config", metavar="NAME|FILE", help="a preset or a YAML file (default: edge320)")
    add("--out", type=Path, metavar="RUN", help="the run's folder (default: a new one under runs/)")
    add("--epochs", type=int, metavar="N", help="default: to suit the number of photos")
    add("--train-split", metavar="S", help="default: train")
    add("--val-split", metavar="S", help="default: val, or a tenth of the training photos")
    add("--init", metavar="FROM", help="voc (the shipped detector), imagenet, none, or an earlier run")
    add("--resume", action="store_true", help="continue the run in --out, or the latest under runs/")
    add("--tensorboard", action="store_true", help="also log to RUN/tensorboard")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change config settings")


def run(args: argparse.Namespace) -> None:
    train_run(args)


def train_run(args: argparse.Namespace) -> "Run":
    from ssd_tf.data.survey import object_sides, size_advice
    from ssd_tf.models import import_tensorflow
    from ssd_tf.training.cluster import cluster_size
    from ssd_tf.training.run import Run

    if cluster_size() > 1 and not (args.out and (args.data or args.resume)):
        raise UserError("TF_CONFIG names several machines; give each the same --data and --out.")
    if args.tensorboard and not find_spec("tensorboard"):
        raise UserError("--tensorboard needs TensorBoard; run `pip install tensorboard`.")
    # A run killed before it wrote anything starts again, so that one command can be repeated until done.
    if args.resume and not (args.out and args.data and not Run(args.out).record.exists()):
        job, config, choice, data = _resumed(args)
    else:
        job, config, choice, data = _new(args)
    if advice := size_advice(object_sides(data.train), config):
        print(advice)
    if data.problems:
        print(data.problems)
    print(data.describe_splits(), f"Classes: {', '.join(data.classes)}.", flush=True)

    import_tensorflow(config.train.batch_size // cluster_size())
    from ssd_tf.training.trainer import train

    try:
        best = train(job, config, choice, data, args.tensorboard).best_row()
    except KeyboardInterrupt:
        if job.checkpoint.exists():
            print(f"Stopped. To continue: ssd-tf train --resume --out {job.folder}")
        raise
    print(f"Best validation AP50 {best['val_ap50']:.1f}, at epoch {best['epoch']}. Saved {job.model}")
    return job


def _assignments(args: argparse.Namespace) -> list[str]:
    flags = {"epochs": args.epochs, "init": args.init}
    return [
        *args.set,
        *(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in flags.items() if v is not None),
    ]


def _new(args: argparse.Namespace) -> "tuple[Run, Config, DataChoice, Dataset]":
    from ssd_tf.config import DEFAULT_PRESET, assigned, load_config
    from ssd_tf.data.synthetic import write_demo_dataset
    from ssd_tf.training.run import DataChoice, Run
    from ssd_tf.training.start import earlier_model

    config = load_config(args.config or DEFAULT_PRESET, _assignments(args))
    # Class ids stay, for the sake of apps; and the earlier weights fit only their own architecture.
    earlier, kept = earlier_model(config.train.init) or (None, None)
    if earlier and not args.config:
        config = assigned(earlier.updated({"epochs": None}), _assignments(args))
    job = Run.fresh(args.out, args.data[0] if args.data else "demo")
    paths = args.data or [str(write_demo_dataset(job.folder / "data"))]
    if not args.data:
        config = config.updated({"epochs": config.train.epochs or DEMO_EPOCHS})
    choice = DataChoice(paths, args.images, args.train_split, args.val_split)
    return job, config, choice, choice.load(kept)


def _resumed(args: argparse.Namespace) -> "tuple[Run, Config, DataChoice, Dataset]":
    from ssd_tf.config import assigned, load_config
    from ssd_tf.training.run import RECORD_FILE, Run

    job = Run(args.out) if args.out else Run.latest(RECORD_FILE)
    choice, classes = job.data()
    stored = job.config()
    asked = assigned(load_config(args.config) if args.config else stored, _assignments(args))
    config = stored.updated({"epochs": asked.train.epochs or stored.train.epochs})
    # The command that began a run may be repeated, although training has since filled in its priors.
    asked = dataclasses.replace(asked, priors=stored.priors) if asked.priors.fit else asked
    cure = f"start a new run from it with --init {job.folder}"
    if asked.adapted_to_init().updated({"epochs": config.train.epochs}) != config:
        raise UserError(f"{job.folder} can resume with more --epochs but no other change; {cure}.")
    given = {
        "paths": args.data,
        "images": args.images,
        "train_split": args.train_split,
        "val_split": args.val_split,
    }
    choice = dataclasses.replace(choice, **{name: value for name, value in given.items() if value})
    data = choice.load(classes)
    if data.classes != classes:
        added = ", ".join(data.classes[len(classes) :])
        raise UserError(f"The data has classes that {job.folder} lacks ({added}); {cure}.")
    return job, config, choice, data


if __name__ == "__main__":
    raise SystemExit(run_command("train"))
