"""Detect objects in photos with a run, a .keras file or a .tflite file."""

import argparse
from pathlib import Path

from ssd_tf.cli import run_command
from ssd_tf.lite import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a run, a .keras or .tflite file, or small, medium or large"
    )
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save annotated copies in this folder")
    parser.add_argument(
        "--prelabel", type=Path, metavar="DIR", help="save clean copies with VOC labels to correct"
    )
    options.add_result_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ssd_tf.lite.collecting import Collector
    from ssd_tf.lite.reporting import CountPrinter, print_json
    from ssd_tf.lite.runner import Runner
    from ssd_tf.lite.saving import PhotoSaver
    from ssd_tf.lite.sources import Photos
    from ssd_tf.lite.stream import Stream
    from ssd_tf.models import open_detector

    photos = Photos(args.photos)  # Before the model, which can take seconds to load.
    detector = open_detector(args.model)
    detector.threshold = args.threshold
    stream = Stream(detector, photos, options.chosen_classes(args.classes, detector.classes))
    with options.notes_on_stderr(), Runner(stream) as runner:
        if args.out:
            runner.add_saver(PhotoSaver(args.out))
        if args.prelabel:
            runner.add_saver(Collector(args.prelabel, keep_empty=True))
        runner.outputs.append(print_json if args.json else CountPrinter())
        runner.run()
    if runner.interrupted:
        raise KeyboardInterrupt  # Photos were left out, which the exit code must show.


if __name__ == "__main__":
    raise SystemExit(run_command("predict"))
