"""Score a model on labelled photos: VOC and COCO average precision, overall and by class."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError

if TYPE_CHECKING:
    from ssd_tf.data.dataset import Dataset
    from ssd_tf.data.records import Split
    from ssd_tf.lite.detections import Detections
    from ssd_tf.scoring import Scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        type=Path,
        metavar="MODEL",
        help="a run, a .keras or .tflite file, or detections as COCO JSON",
    )
    add(
        "--data", action="append", metavar="PATH", help="labelled photos (default: the run's own); repeatable"
    )
    add("--images", action="append", metavar="DIR", help="the photos, for labels that came without them")
    add("--split", metavar="S", help="such as test or all (default: the validation photos)")
    add("--plot", type=Path, metavar="FILE", help="save the precision-recall curves as a picture")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    from ssd_tf.scoring import score

    if not args.model.exists():
        raise UserError(f"{args.model} does not exist; give a run folder or a model file.")
    data, trained_on_it = _load_data(args)
    split = _choose_split(data, args, trained_on_it)
    if data.problems:
        _note(str(data.problems))
    if not any((~example.ignored).any() for example in split.examples):
        raise UserError(f"{data.name} has no objects to find in {split.name}; choose another --split.")
    if trained_on_it and (seen := len(set(split.examples) & set(data.train.examples))):
        _note(f"{seen:,} of these photos were trained on, so the scores are too high.")
    scores = score(split.examples, _detect(args.model, split), split.classes)
    if args.json:
        fields = "ap50", "ap50_11point", "ap", "coco_ap50", "per_class", "per_class_coco", "objects"
        about = {"split": split.name, "images": len(split)}
        print(json.dumps({field: getattr(scores, field) for field in fields} | about))
    else:
        _show(scores, split)
    if args.plot:
        from ssd_tf.scoring.plots import plot_curves

        plot_curves(scores, args.plot)


def _load_data(args: argparse.Namespace) -> tuple["Dataset", bool]:
    """The data, and whether it is the run's own. If so, it is divided as it was for training."""
    from dataclasses import replace

    from ssd_tf.training.run import DataChoice, Run

    home = Run(args.model if args.model.is_dir() else args.model.parent)
    recorded = home.data()[0] if home.record.is_file() else None
    given = DataChoice(args.data, args.images) if args.data else None
    if recorded and (not given or given.absolute().paths == recorded.paths):
        return replace(recorded, images=args.images or recorded.images).load(), True
    if not given:
        raise UserError(
            f"{args.model} does not say what it was trained on; give labelled photos with --data."
        )
    return given.load(), False


def _choose_split(data: "Dataset", args: argparse.Namespace, trained_on_it: bool) -> "Split":
    if args.split:
        return data.split(args.split)
    if "val" not in data.split_sizes and not trained_on_it:
        if args.model.suffix.lower() == ".json" or data.split_sizes.keys() == {"all", "test"}:
            return data.split("all")
        _note(
            f"Scoring the {len(data.val):,} photos that training holds out; `--split all` scores every one."
        )
    return data.val


def _detect(model: Path, split: "Split") -> list["Detections"]:
    if model.suffix.lower() == ".json":
        from ssd_tf.scoring.results import read_results

        return read_results(model, split.examples)

    from tqdm import tqdm

    from ssd_tf.data.classes import class_key
    from ssd_tf.models import open_detector
    from ssd_tf.scoring.models import detect_examples

    detector = open_detector(model)
    known = set(map(class_key, detector.classes))
    unknown = [name for name in split.classes if class_key(name) not in known]
    if known and unknown == split.classes:
        raise UserError(
            f"{model} detects {', '.join(detector.classes[:5])} and the data has {', '.join(unknown[:5])}, "
            "with no class in common; check --data, or rename its classes."
        )
    if known and unknown:
        _note(f"The model has no class called {', '.join(unknown)}, so it scores 0 there.")
    return list(detect_examples(detector, tqdm(split.examples, unit="photo", leave=False, disable=None)))


def _show(scores: "Scores", split: "Split") -> None:
    print(f"{len(split):,} photos ({split.name}), {sum(scores.objects.values()):,} objects\n")
    print(f"{'AP50':>6}{'AP':>7}{'objects':>9}  class")
    for name, ap50 in scores.per_class.items():
        print(f"{ap50:>6.1f}{scores.per_class_coco[name]:>7.1f}{scores.objects[name]:>9,}  {name}")
    print(f"\nVOC   AP50 {scores.ap50:.2f} (every point), {scores.ap50_11point:.2f} (11 points)")
    print(f"COCO  AP {scores.ap:.2f} (IoU 0.5 to 0.95), {scores.coco_ap50:.2f} (IoU 0.5)")


def _note(text: str) -> None:
    print(text, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(run_command("evaluate"))
