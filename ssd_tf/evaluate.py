"""Score a model on labelled photos: VOC and COCO average precision, overall and by class."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError
from ssd_tf.lite.shipped import model_path

if TYPE_CHECKING:
    from ssd_tf.data.dataset import Dataset
    from ssd_tf.data.records import Split
    from ssd_tf.lite.detections import Detections


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        type=model_path,
        metavar="MODEL",
        help="a run, a .keras or .tflite file, small, medium or large, or detections as COCO JSON",
    )
    add(
        "--data", action="append", metavar="PATH", help="labelled photos (default: the run's own); repeatable"
    )
    add("--images", action="append", metavar="DIR", help="the photos, for labels that came without them")
    add("--split", metavar="S", help="such as test or all (default: the validation photos)")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="draw the curves, the confusion matrix and the worst photos here",
    )
    add("--threshold", type=float, default=0.5, metavar="T", help="for counting mistakes (default: 0.5)")
    add(
        "--baseline",
        type=model_path,
        metavar="OLD",
        help="compare with this model, and exit 1 on a regression",
    )
    add(
        "--tolerance",
        type=float,
        default=1.0,
        metavar="POINTS",
        help="the AP50 a class may lose (default: 1)",
    )
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from ssd_tf.scoring import score, tables
    from ssd_tf.scoring.mistakes import find_mistakes

    for model in filter(None, (args.model, args.baseline)):
        if not model.exists():
            raise UserError(f"{model} does not exist; give a run folder or a model file.")
    if not (0 <= args.threshold <= 1 and args.tolerance >= 0):
        raise UserError("--threshold or --tolerance is out of range; give 0 to 1, and 0 or more points.")
    data, trained_on_it = _load_data(args)
    split = _choose_split(data, args, trained_on_it)
    if data.problems:
        _note(str(data.problems))
    if not any((~example.ignored).any() for example in split.examples):
        raise UserError(f"{data.name} has no objects to find in {split.name}; choose another --split.")
    if trained_on_it and (seen := len(set(split.examples) & set(data.train.examples))):
        _note(f"{seen:,} of these photos were trained on, so the scores are too high.")
    found = _detect(args.model, split)
    scores = score(split.examples, found, split.classes)
    mistakes = find_mistakes(split.examples, found, split.classes, args.threshold)
    old = args.baseline and score(split.examples, _detect(args.baseline, split), split.classes, coco=False)
    regressions = [
        name for name, ap50 in scores.per_class.items() if old and old.per_class[name] - ap50 > args.tolerance
    ]
    if args.json:
        fields = "ap50", "ap50_11point", "ap", "coco_ap50", "per_class", "per_class_coco", "objects"
        report = {field: getattr(scores, field) for field in fields} | {
            "split": split.name,
            "images": len(split),
            "classes": split.classes,
            "confusion": mistakes.confusion.tolist(),
            "false_alarms_per_empty_photo": mistakes.false_alarms_per_empty_photo,
        }
        if old:
            report |= {"baseline": {"ap50": old.ap50, "per_class": old.per_class}, "regressions": regressions}
        print(json.dumps(report))
    else:
        print(
            tables.score_table(scores, split),
            tables.mistake_table(mistakes, split.classes, args.threshold),
            sep="\n\n",
        )
        if old:
            print(f"\n{tables.comparison_table(old, scores, regressions)}")
    if args.out:
        from ssd_tf.lite.files import make_folder
        from ssd_tf.scoring import plots

        make_folder(args.out)
        plots.plot_curves(scores, args.out / "curves.png")
        plots.plot_confusion(mistakes, split.classes, args.out / "confusion.png")
        plots.draw_mistakes(mistakes, split.classes, args.out / "mistakes.jpg")
    return 1 if regressions else 0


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


def _note(text: str) -> None:
    print(text, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(run_command("evaluate"))
