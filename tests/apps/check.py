"""Runs an export in the real MediaPipe and tflite-runtime, and compares what they find with `Detector`.

Needs Linux, `unshare` and uv. From the project's root: python -m tests.apps.check PHOTOS [--model FILE]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pycocotools import mask

from edge import check_arm
from ssd_tf.errors import UserError
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.files import encode_photo
from ssd_tf.lite.images import find_photos, load_image, resize
from ssd_tf.lite.shipped import SHIPPED_MODEL
from ssd_tf.scoring.matching import to_xywh

HERE = Path(__file__).resolve().parent
PACKAGES = {
    "mediapipe": ["mediapipe"],
    "tflite-runtime": ["-r", check_arm.EDGE / check_arm.REQUIREMENTS["tflite-runtime"]],
}
# MediaPipe rounds a box's corner and its size down, each by up to a pixel.
PIXELS = 2.1
# Other kernels, or another resize, move scores and can let a neighbouring prior win NMS. A wrong label order
# or box layout loses nearly every detection.
LEAST_IOU, LEAST_SHARE = 0.5, 0.95


def environment(work, name):
    """The Python of an environment that has only this reader."""
    uv, python = [sys.executable, "-m", "uv", "--quiet"], work / name / "bin" / "python"
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", "3.11", work / name], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *PACKAGES[name]], check=True)
    version = f"from importlib.metadata import version; print({name!r}, version({name!r}))"
    subprocess.run([python, "-c", version], check=True)
    return python


def save(images, folder):
    """As PNG, so that every reader starts from the same pixels."""
    folder.mkdir()
    for number, image in enumerate(images):
        (folder / f"{number:06}.png").write_bytes(encode_photo(image, ".png"))
    return folder


def in_mediapipe(python, model, folder, rotation=0):
    offline = ["unshare", "-n", *(["--map-root-user"] if os.geteuid() else [])]
    arguments = [model, str(check_arm.THRESHOLD), str(rotation), *find_photos(folder)]
    result = subprocess.run([*offline, python, HERE / "in_mediapipe.py", *arguments], capture_output=True)
    if result.returncode:
        sys.exit(f"MediaPipe failed:\n{result.stderr.decode(errors='replace')}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def upright(frames, size):
    """Turns boxes a quarter clockwise, in a square of this size."""
    for frame in frames:
        for detection in frame:
            x1, y1, x2, y2 = detection["box"]
            detection["box"] = [size - y2, x1, size - y1, x2]
    return frames


def agree(first, second, exact):
    boxes = np.array([first["box"], second["box"]], float)
    if first["label"] != second["label"]:
        return False
    if exact:
        shifts = np.ptp(boxes, 0)
        # MediaPipe slides a box that starts outside the image back in, which moves its far edge.
        shifts[2:][boxes.max(0)[:2] == 0] = 0
        return abs(first["score"] - second["score"]) < 1e-3 and shifts.max() <= PIXELS
    return mask.iou(to_xywh(boxes[:1]), to_xywh(boxes[1:]), [0]).item() >= LEAST_IOU


def compare(title, expected, actual, images, exact=False):
    for frame, image in zip(actual, images, strict=True):
        for detection in frame:  # MediaPipe's boxes can pass the right and bottom edges.
            detection["box"] = np.clip(detection["box"], 0, image.shape[1::-1] * 2).tolist()
    matches = [
        any(agree(detection, other, exact) for other in others)
        for frame, others in zip(expected + actual, actual + expected, strict=True)
        for detection in frame
        if detection["score"] >= check_arm.SURE
    ]
    passed = bool(matches) and sum(matches) >= (1 if exact else LEAST_SHARE) * len(matches)
    print(f"  {title}: {sum(matches)} of {len(matches)} agree{'' if passed else ' (FAILED)'}", flush=True)
    return passed


def check(model, photos, work, scratch):
    detector = Detector(model, check_arm.THRESHOLD, threads=1)
    whole = [load_image(photo) for photo in photos]
    sized = [resize(image, *detector.input_size) for image in whole]
    in_whole, in_sized = ([detector(image).to_json() for image in images] for images in (whole, sized))
    whole_folder, sized_folder = save(whole, scratch / "whole"), save(sized, scratch / "sized")
    turned_folder = save(map(np.rot90, sized), scratch / "turned")
    print(f"Detections that score {check_arm.SURE} or more in {len(photos)} photos, counted from both sides")
    sys.stdout.flush()

    python = environment(work, "mediapipe")
    turned = upright(in_mediapipe(python, model, turned_folder, 90), detector.input_size[0])
    passed = [
        compare(
            "exactly, at the input's size",
            in_sized,
            in_mediapipe(python, model, sized_folder),
            sized,
            exact=True,
        ),
        compare("on their side", in_sized, turned, sized),
        compare("whole", in_whole, in_mediapipe(python, model, whole_folder), whole),
    ]
    python = environment(work, "tflite-runtime")
    arguments = ["--model", str(model), "--source", str(whole_folder), "--threads", "1", "--no-window"]
    passed.append(compare("whole", in_whole, check_arm.detect([python], arguments), whole))
    return all(passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of photos in which the model finds something")
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL, help="default: the shipped one")
    parser.add_argument("--max-photos", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--work", type=Path, default=HERE.parents[1] / "build" / "apps", help="for downloads")
    args = parser.parse_args()
    try:
        if not shutil.which("unshare"):
            raise UserError("`unshare` is missing, and MediaPipe is run only without a network; use Linux.")
        if not (photos := find_photos(args.photos)[: args.max_photos]):
            raise UserError(f"{args.photos} has no photos; give a folder of them.")
        with TemporaryDirectory() as scratch:
            return 0 if check(args.model.absolute(), photos, args.work.absolute(), Path(scratch)) else 1
    except UserError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    raise SystemExit(main())
