"""What an export measured, and the files that go beside it for app developers."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ssd_tf.atomic import write_whole
from ssd_tf.conversion.packaging import label_lines
from ssd_tf.data.records import Example
from ssd_tf.lite.detector import BaseDetector
from ssd_tf.lite.files import encode_photo
from ssd_tf.lite.images import resize

SAMPLE_THRESHOLD = 0.3


@dataclass(frozen=True)
class Report:
    file: str
    kind: str
    version: str
    data_fingerprint: str | None
    size_bytes: int
    latency_ms: float | None  # one thread of the exporting machine, NMS included
    scored_on: str | None
    float_ap: dict[str, Any] | None  # ap50, ap and per_class, in percent
    exported_ap: dict[str, Any] | None
    edgetpu_offenders: list[str] | None  # for int8: what Coral's documentation rules out
    classes: list[str]
    contract: dict[str, Any]

    def __str__(self) -> str:
        height, width = self.contract["input"]["shape"][1:3]
        lines = [
            f"size     {self.size_bytes / 1e6:.2f} MB, {self.kind}",
            f"input    {width} x {height} RGB, uint8",
        ]
        if self.latency_ms:
            lines.append(f"latency  {self.latency_ms:.1f} ms on one thread of this machine, NMS included")
        if self.float_ap and self.exported_ap:
            for key, name in (("ap50", "AP50"), ("ap", "COCO AP")):
                before, after = self.float_ap[key], self.exported_ap[key]
                lines.append(f"{name:<8} float {before:.1f}, {self.kind} {after:.1f} ({after - before:+.1f})")
            lines.append(f"         on {self.scored_on}")
        if (offenders := self.edgetpu_offenders) is not None:
            verdict = f"not all of it will map: {offenders[0]}" if offenders else "passes the static check"
            lines.append(f"Coral    {verdict}")
        return "\n".join(lines)


def describe_contract(size: int, most: int, classic: bool) -> dict[str, Any]:
    """`classic` is the form of the TFLite detection op; the other is that of `Postprocess`."""
    corners = "ymin, xmin, ymax, xmax" if classic else "xmin, ymin, xmax, ymax"
    outputs = {
        "boxes": ([1, most, 4], f"{corners} as shares of the image, not clipped to 0 to 1"),
        "classes" if classic else "labels": ([1, most], "index into the labels, from 0; no background"),
        "scores": ([1, most], "0 to 1, best first"),
        "count": ([1], "how many rows hold detections"),
    }
    return {
        "input": {
            "shape": [1, size, size, 3],
            "type": "uint8",
            "meaning": "upright RGB, 0 to 255, stretched",
        },
        "outputs": [
            {"name": name, "shape": shape, "meaning": text} for name, (shape, text) in outputs.items()
        ],
    }


def write_companions(path: Path, report: Report, detector: BaseDetector, examples: Sequence[Example]) -> None:
    """The report, label files, and a sample at the input's size with what the file finds in it."""

    def write(ending: str, content: Any) -> None:
        if not isinstance(content, bytes):
            content = (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
        write_whole(path.with_name(f"{path.name.removesuffix('.tflite')}.{ending}"), content)

    write("report.json", asdict(report))
    write("labels.txt", label_lines(report.classes))
    write("labelmap.txt", label_lines(report.classes, numbered=True))
    images = [resize(example.load(detector.input_size), *detector.input_size) for example in examples[:10]]
    found = [detector(image, SAMPLE_THRESHOLD) for image in images]
    if images:
        # Several classes show up a wrong label order; one would not.
        best = max(range(len(images)), key=lambda index: len(set(found[index].labels)))
        write("sample.png", encode_photo(images[best], ".png"))
        write("sample.json", {"threshold": SAMPLE_THRESHOLD, "detections": found[best].to_json()})
