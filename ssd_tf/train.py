"""Trains a detector on labelled photos."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", action="append")
    add("--images", action="append")
    add("--config")
    add("--out", type=Path)
    add("--train-split")
    add("--val-split")
    add("--resume", action="store_true")
    add("--set", nargs="+", action="extend", default=[])


def run(args: argparse.Namespace) -> None:
    from ssd_tf.config import load_config
    from ssd_tf.training.run import DataChoice, Run
    from ssd_tf.training.trainer import train

    choice = DataChoice(args.data, args.images, args.train_split, args.val_split)
    train(Run(args.out), load_config(args.config, args.set), choice, choice.load())
