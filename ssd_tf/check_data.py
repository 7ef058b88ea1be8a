"""Check labelled photos before training: counts, object sizes, problems and contact sheets."""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError

if TYPE_CHECKING:
    from ssd_tf.config import Config
    from ssd_tf.data.dataset import Dataset
    from ssd_tf.data.records import Split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="+", metavar="PATH", help="a folder, label file, ZIP or tfds:NAME")
    parser.add_argument("--images", metavar="DIR", help="the photos, for labels that came without them")
    parser.add_argument("--split", default="all", metavar="S", help="count only this split (default: all)")
    parser.add_argument("--train-split", metavar="S", help="as for training")
    parser.add_argument("--val-split", metavar="S", help="as for training")
    parser.add_argument(
        "--config", default="edge320", metavar="NAME|FILE", help="the model to compare sizes with"
    )
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="as for training"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where the contact sheets go (default: a temporary folder)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, and draw only with --out")


def run(args: argparse.Namespace) -> None:
    from ssd_tf.config import load_config
    from ssd_tf.data import survey
    from ssd_tf.data.dataset import load_dataset

    config = load_config(args.config, args.set)
    data = load_dataset(args.path, images=args.images, train_split=args.train_split, val_split=args.val_split)
    split = data.split(args.split)
    sides = survey.object_sides(split)
    if advice := survey.size_advice(sides, config):
        data.problems.add("Objects too small for the model's input", data.name, advice)
    report: dict[str, Any] = {
        "format": data.format,
        "images": len(split),
        "images_without_objects": sum(not len(example.boxes) for example in split.examples),
        "boxes": sum(len(example.boxes) for example in split.examples),
        "most_boxes_in_a_photo": max(len(example.boxes) for example in split.examples),
        "classes": data.classes,
        "per_class": {name: asdict(count) for name, count in survey.count_classes(split).items()},
        "splits": data.split_sizes,
        "object_sizes": survey.count_by_prior(sides, config),
        "problems": list(map(str, data.problems)),
    }
    if args.json:
        report["sheets"] = list(map(str, _draw(data, split, config, args.out))) if args.out else []
        print(json.dumps(report))
        return
    _show(report, data, config)
    print("\nContact sheets:", flush=True)
    for path in _draw(data, split, config, args.out or Path(tempfile.mkdtemp(prefix="ssd-tf-check-"))):
        print(f"  {path}")


def _show(report: dict[str, Any], data: "Dataset", config: "Config") -> None:
    print(f"{report['format']}: {report['images']:,} photos, {report['boxes']:,} boxes")
    print(f"Photos with no objects: {report['images_without_objects']:,}")
    print(f"Most boxes in a photo: {report['most_boxes_in_a_photo']:,}")
    print("Splits: " + ", ".join(f"{name} {count:,}" for name, count in report["splits"].items()))
    print(data.describe_splits())
    print(f"\n{'boxes':>9}{'ignored':>9}{'photos':>9}  class")
    for name, count in report["per_class"].items():
        print(f"{count['boxes']:>9,}{count['ignored']:>9,}{count['photos']:>9,}  {name}")
    print(f"\nObject sizes at input size {config.model.image_size}:")
    most = max(1, *report["object_sizes"].values())
    for name, count in report["object_sizes"].items():
        print(f"{count:>9,}  {name:<24}{'#' * round(30 * count / most)}".rstrip())
    print(f"\nProblems:\n{data.problems.summary(limit=None)}" if data.problems else "\nNo problems.")


def _draw(data: "Dataset", split: "Split", config: "Config", folder: Path) -> list[Path]:
    from ssd_tf.data import sheets
    from ssd_tf.models import import_tensorflow
    from ssd_tf.training.adaptation import suited_augmentation

    import_tensorflow()
    config = replace(config, augment=suited_augmentation(config.augment, data.train.examples))
    examples = sheets.pick(split, {problem.photo for problem in data.problems})
    pictures = {
        folder / "labelled.png": sheets.labelled_sheet(examples, data.classes),
        folder / "augmented.png": sheets.augmented_sheet(examples, data.classes, config),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, picture in pictures.items():
            picture.save(path, compress_level=1)
    except OSError as error:
        raise UserError(f"{folder} cannot be written ({error.strerror}); give another --out.") from None
    return list(pictures)


if __name__ == "__main__":
    sys.exit(run_command("check-data"))
