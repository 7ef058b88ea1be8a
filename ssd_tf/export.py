"""Exports a trained model to TFLite, and scores the file beside the float model."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError

if TYPE_CHECKING:
    from ssd_tf.training.run import DataChoice

_KINDS = {
    "int8": "full int8, for phones, Coral and Raspberry Pi (the default)",
    "float16": "half-size float weights",
    "float32": "no quantisation",
    "saved-model": "a TensorFlow SavedModel with combined NMS",
    "flex": "int8 with combined NMS, for apps that bundle Select TF ops",
}
_SETTINGS = ("score_floor", "iou", "max_detections", "image_size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        type=Path,
        metavar="RUN",
        help="a run or .keras file (default: the latest in runs/)",
    )
    kinds = parser.add_mutually_exclusive_group()
    for kind, text in _KINDS.items():
        kinds.add_argument(
            f"--{kind}", dest="kind", action="store_const", const=kind, default="int8", help=text
        )
    add("--out", type=Path, metavar="FILE", help="default: model_KIND.tflite, beside the model")
    add(
        "--data",
        action="append",
        metavar="PATH",
        help="photos to calibrate and score on (default: the run's)",
    )
    add("--images", action="append", metavar="DIR", help="where the photos are, if not with the labels")
    add("--score-floor", type=float, metavar="S", help="the least score that the file reports")
    add("--iou", type=float, help="the overlap at which NMS suppresses a box")
    add("--max-detections", type=int, metavar="N", help="default: twice the fullest photo, at least 100")
    add("--input-size", dest="image_size", type=int, metavar="PIXELS", help="default: as trained")
    add("--edgetpu", action="store_true", help="also compile the int8 file for Coral")


def run(args: argparse.Namespace) -> None:
    from ssd_tf.conversion.edgetpu_compiler import compile_for_edgetpu, require_compiler
    from ssd_tf.models import import_tensorflow
    from ssd_tf.training.run import MODEL_FILE, Run, model_file

    if args.edgetpu:
        if args.kind != "int8":
            raise UserError(f"A Coral cannot run a {args.kind} export; use --edgetpu with --int8.")
        require_compiler()
    file = model_file(args.model or Run.latest(MODEL_FILE).folder)

    import_tensorflow()
    from ssd_tf.conversion.tflite import export_tflite
    from ssd_tf.model.loading import load_model

    model, choice = load_model(file), _choose_data(args, file)
    data = choice.load(model.classes) if choice else None
    ending = "_saved" if args.kind == "saved-model" else f"_{args.kind}.tflite"
    out = args.out or file.with_name(file.stem + ending)
    settings = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    print(f"Exporting {file} as {args.kind}...", flush=True)
    print(export_tflite(model, out, data and data.train, data and data.val, args.kind, **settings))
    print(f"Wrote {out}")
    if args.edgetpu:
        print(compile_for_edgetpu(out))


def _choose_data(args: argparse.Namespace, file: Path) -> "DataChoice | None":
    from ssd_tf.training.run import DataChoice, Run

    if args.data:
        return DataChoice(args.data, args.images)
    run = Run(file.parent)
    choice = run.data()[0] if run.record.is_file() else None
    if choice and choice.at_hand():
        return choice
    if args.kind in ("int8", "flex"):
        cause = (
            f"its photos are no longer at {', '.join(choice.paths)}"
            if choice
            else "it is not in a run folder"
        )
        raise UserError(f"{file} cannot be calibrated, as {cause}; give its training photos with --data.")
    return None


if __name__ == "__main__":
    raise SystemExit(run_command("export"))
