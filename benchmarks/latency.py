"""Times TFLite detectors side by side, taking turns on real photos, NMS included."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ssd_tf.errors import UserError
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.images import find_photos, load_image
from ssd_tf.lite.options import positive_int
from ssd_tf.lite.shipped import model_path
from ssd_tf.lite.timing import median_latency_ms

MOST_PHOTOS = 100


def report(args: argparse.Namespace) -> None:
    detectors = [Detector(model, threads=args.threads) for model in args.models]
    photos = find_photos(args.photos)[:MOST_PHOTOS]
    if not photos:
        raise UserError(f"{args.photos} holds no photos; give a folder of the kind the models will see.")
    largest = max(max(detector.input_size) for detector in detectors)
    images = [load_image(photo, at_least=(largest, largest)) for photo in photos]
    latencies = median_latency_ms(detectors, images, args.runs)
    print(f"Median of {args.runs} runs on {len(images)} photos, {args.threads} thread(s).")
    print(f"{'MB':>6} {'ms':>8} {'speed / last':>13}  file")
    for model, latency in zip(args.models, latencies, strict=True):
        print(f"{model.stat().st_size / 1e6:6.2f} {latency:8.2f} {latencies[-1] / latency:12.2f}x  {model}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=model_path, nargs="+", metavar="MODEL", help=".tflite files")
    parser.add_argument("--photos", type=Path, required=True, metavar="DIR", help="a folder of photos")
    parser.add_argument("--threads", type=positive_int, default=1, help="default: %(default)s")
    parser.add_argument("--runs", type=positive_int, default=300, help="default: %(default)s")
    try:
        report(parser.parse_args())
    except UserError as error:
        parser.exit(2, f"error: {error}\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
