"""Plots speed against VOC accuracy for the shipped files and the peer, and prints the figures."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ssd_tf.data.dataset import load_dataset
from ssd_tf.data.records import Example
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.shipped import SHIPPED
from ssd_tf.lite.timing import median_latency_ms
from ssd_tf.scoring import match_detections
from ssd_tf.scoring.models import detect_examples
from ssd_tf.scoring.scores import mean_ap

SMALL_SIDE = 1 / 8
VOC_NAMES = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}


def _small(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1) < SMALL_SIDE**2


def accuracy(detector: Detector, examples: Sequence[Example], classes: list[str]) -> tuple[float, float]:
    """AP50, and the same for small objects and small detections alone, with the classes pooled."""
    detector.classes = tuple(VOC_NAMES.get(name, name) for name in detector.classes)
    found = list(detect_examples(detector, examples))
    small = match_detections(
        [replace(each, ignored=each.ignored | ~_small(each.boxes)) for each in examples],
        [
            result[_small(result.xyxy / ([each.width, each.height] * 2))]
            for each, result in zip(examples, found, strict=True)
        ],
        classes,
    )
    pooled = replace(small, class_id=0 * small.class_id, objects_per_class=np.array([small.object_count]))
    return mean_ap(match_detections(examples, found, classes)), mean_ap(pooled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("range.png"))
    args = parser.parse_args()
    photos = load_dataset(args.voc).val
    detectors = {
        name: Detector(file, threads=1) for name, file in (SHIPPED | {"the peer": args.peer}).items()
    }
    latencies = median_latency_ms(list(detectors.values()), [each.load() for each in photos.examples[:100]])

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, detector), latency in zip(detectors.items(), latencies, strict=True):
        ap50, on_small = accuracy(detector, photos.examples, photos.classes)
        speed = latencies[-1] / latency
        print(f"{latency:6.2f} ms {speed:5.2f}x  AP50 {ap50:.1f}  on small objects {on_small:.1f}  {name}")
        axes.plot(speed, ap50, "o", color="C0" if name in SHIPPED else "grey")
        axes.annotate(
            f"{name}, {detector.input_size[0]} px", (speed, ap50), (7, -3), textcoords="offset points"
        )
    axes.set(xlabel="Speed on one x86 thread, as a multiple of the peer's", ylabel="AP50 on VOC val, int8")
    axes.set(xlim=(0, 1.3 * latencies[-1] / min(latencies)), ylim=(48, 66))
    axes.grid(alpha=0.3)
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
