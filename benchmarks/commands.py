"""Times each command and the Python API as a whole process, on small and large inputs.

Needs psutil and ffmpeg. Run `python -m benchmarks.commands` in the repository, on an idle machine.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import psutil

from benchmarks.inputs import write_inputs
from benchmarks.memory import watch_memory
from ssd_tf.lite.shipped import SHIPPED_MODEL, SHIPPED_WEIGHTS

ROOT = Path(__file__).resolve().parents[1]

DETECT = "import sys, ssd_tf; print(ssd_tf.Detector()(sys.argv[1]))"
STREAM = "import sys, ssd_tf\nfor _, found in ssd_tf.Detector().stream(sys.argv[1]): print(found.counts())"
FIT = """import sys, ssd_tf
data = ssd_tf.load_dataset(sys.argv[1])
model = ssd_tf.SSD.from_preset("edge320", classes=data.classes)
model.compile(optimizer="adamw")
model.fit(data.train.batches(16), validation_data=data.val.batches(16), epochs=2, verbose=2)
"""


def cases(peer: Path, out: Path) -> dict[str, list[object]]:
    """Python's arguments for each case. Inputs are named as in `write_inputs`."""
    command = ["-m", "ssd_tf"]
    predict, evaluate = [*command, "predict", SHIPPED_MODEL], [*command, "evaluate"]
    camera, plain = [*command, "camera", "--json"], ["-m", "benchmarks.plain_loop", peer]
    scoring = ["--split", "all", "--data"]
    return {
        "--help": [*command, "--help"],
        "predict, one 12 MP photo": [*predict, "large/0.jpg"],
        "predict, 100 of 12 MP": [*predict, "large"],
        "plain loop, 100 of 12 MP": [*plain, "large"],
        "predict --out, 100 of 12 MP": [*predict, "large", "--out", out],
        "predict, 5,000 photos": [*predict, "many"],
        "plain loop, 5,000 photos": [*plain, "many"],
        "predict, .keras, 320 photos": [*command, "predict", SHIPPED_WEIGHTS, "few"],
        "camera, 900 frames of 1080p": [*camera, "1080p.mp4"],
        "plain loop, 900 frames of 1080p": [*plain, "1080p.mp4"],
        "camera --save, 900 frames of 1080p": [*camera, "1080p.mp4", "--save", out / "found.mp4"],
        "Detector, one 12 MP photo": ["-c", DETECT, "large/0.jpg"],
        "Detector.stream, 5,000 photos": ["-c", STREAM, "many"],
        "Detector.stream, 100 of 12 MP": ["-c", STREAM, "large"],
        "Detector.stream, 900 frames of 1080p": ["-c", STREAM, "1080p.mp4"],
        "check-data, 320 photos": [*command, "check-data", "few", "--out", out],
        "check-data --json, 5,000 photos": [*command, "check-data", "many", "--json"],
        "check-data --json, 100 of 12 MP": [*command, "check-data", "large", "--json"],
        "evaluate, 320 photos": [*evaluate, SHIPPED_MODEL, *scoring, "few"],
        "evaluate --out, 5,000 photos, 80 classes": [
            *evaluate,
            SHIPPED_MODEL,
            *scoring,
            "many",
            "--out",
            out,
        ],
        "evaluate, 100 of 12 MP": [*evaluate, SHIPPED_MODEL, *scoring, "large"],
        "evaluate, 500,000 saved detections": [*evaluate, "many.json", *scoring, "many"],
        "evaluate, 600 detections and 300 objects a photo": [*evaluate, "crowded.json", *scoring, "crowded"],
        "export, 320 photos": [
            *command,
            "export",
            SHIPPED_WEIGHTS,
            "--data",
            "few",
            "--out",
            out / "a.tflite",
        ],
        **{
            f"train, 2 epochs, {text}": [*command, "train", "--data", data, "--epochs", 2, "--out", out]
            for data, text in (
                ("few", "320 photos"),
                ("large", "100 of 12 MP"),
                ("crowded", "64 of 300 objects"),
            )
        },
        "train, 1 epoch, 5,000 photos, 80 classes": [
            *command,
            "train",
            "--data",
            "many",
            "--epochs",
            1,
            "--out",
            out,
        ],
        "fit, 2 epochs, 320 photos": ["-c", FIT, "few"],
    }


def measure(arguments: list[object], inputs: Path) -> tuple[float, float, float]:
    """Seconds to the first line of output and to the end, and the most MB that the process held."""
    line = [sys.executable, "-u", *map(str, arguments)]
    environment, start = os.environ | {"PYTHONPATH": str(ROOT)}, perf_counter()
    with (
        tempfile.TemporaryFile() as errors,
        psutil.Popen(line, cwd=inputs, env=environment, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        peak = watch_memory(process)
        process.stdout.readline()
        first = perf_counter() - start
        process.stdout.read()
        if process.wait():
            errors.seek(0)
            raise SystemExit(errors.read().decode(errors="replace"))
    return first, perf_counter() - start, peak() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voc", type=Path, required=True, help="PASCAL VOC, to make the photos from")
    parser.add_argument("--video", type=Path, required=True, help="to make the 1080p one from")
    parser.add_argument("--peer", type=Path, required=True, help="the plain loop's uint8 .tflite file")
    parser.add_argument("--inputs", type=Path, help="keep the inputs (1 GB) in this folder, and reuse them")
    parser.add_argument("--match", default="", help="a regular expression: time only such cases")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (args.inputs or Path(scratch, "inputs")).absolute()
        if not inputs.exists():
            write_inputs(inputs, args.voc, args.video)
        print(f"{'first line':>10}{'end':>9}{'peak':>9}")
        for name in filter(re.compile(args.match).search, cases(args.peer, inputs)):
            with tempfile.TemporaryDirectory() as out:
                first, total, memory = measure(cases(args.peer.absolute(), Path(out))[name], inputs)
            print(f"{first:8.2f} s{total:7.2f} s{memory:6.0f} MB  {name}", flush=True)


if __name__ == "__main__":
    main()
