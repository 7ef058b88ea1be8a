"""Photos in, detections out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ssd_tf.errors import UserError
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.frames import ArrayFrame, PhotoFrame
from ssd_tf.lite.labels import packed_labels, read_labels
from ssd_tf.lite.runtime import open_interpreter
from ssd_tf.lite.shipped import SHIPPED_MODEL, model_path
from ssd_tf.lite.sources import SourceName, open_source
from ssd_tf.lite.stream import Stream

DETECTION_OP = "TFLite_Detection_PostProcess"

PathLike = str | os.PathLike[str]


class BaseDetector(ABC):
    """The handling of photos and streams. A subclass supplies the network, as `_infer`."""

    def __init__(self, classes: tuple[str, ...], input_size: tuple[int, int], threshold: float = 0.5):
        self.classes = tuple(classes)
        self.input_size = input_size  # width, height
        self.threshold = threshold

    @abstractmethod
    def _infer(self, resized_rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """uint8 [height, width, 3] -> boxes [N, 4] as x1, y1, x2, y2 in 0-1, scores [N], class ids [N]."""

    def __call__(self, photo: PathLike | np.ndarray, threshold: float | None = None) -> Detections:
        """Detects in a photo file, or in a uint8 RGB array of any size."""
        frame = (
            PhotoFrame(Path(photo)) if isinstance(photo, str | os.PathLike) else ArrayFrame(np.asarray(photo))
        )
        return self.detect_resized(frame.resized(self.input_size), frame.size, threshold)

    def detect_resized(
        self, resized_rgb: np.ndarray, frame_size: tuple[int, int], threshold: float | None = None
    ) -> Detections:
        """Detects in an image already at `input_size`, giving boxes for a frame of `frame_size`."""
        boxes, scores, class_ids = self._infer(resized_rgb)
        keep = scores >= (self.threshold if threshold is None else threshold)
        return Detections.from_normalised(
            boxes[keep], scores[keep], class_ids[keep], self.classes, *frame_size
        )

    def stream(
        self, source: SourceName = None, resolution: tuple[int, int] | None = None
    ) -> Generator[tuple[np.ndarray, Detections], None, None]:
        """Yields the RGB frames of a camera, URL, video, photo or folder, each with its detections.

        A file gives every frame. A live source gives its newest, and reconnects when it is lost.
        With no `source` it finds a camera; `resolution` is the width and height to ask of one.
        """
        with closing(Stream(self, open_source(source, resolution)).results()) as results:
            for result in results:
                yield result.frame.rgb(), result.detections


class Detector(BaseDetector):
    """Runs an SSD-style TFLite file. Use each instance from one thread.

    `model` may also name a shipped one: "small", "medium" (the default) or "large".
    `labels` names a text file, for a model that has no names packed inside.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        threshold: float = 0.5,
        threads: int | None = None,
        labels: PathLike | None = None,
    ):
        self.path = SHIPPED_MODEL if model is None else model_path(model)
        # One core is left for capture: the runtime's threads spin while they wait for one that has none.
        self.threads = threads or max(1, min(4, (os.cpu_count() or 1) - 1))
        self.interpreter = open_interpreter(self.path, self.threads)
        self._outputs = self._find_outputs()
        self._input = self._find_input()
        _, height, width, _ = self._input["shape"].tolist()
        classes = packed_labels(self.path) if labels is None else read_labels(Path(labels))
        super().__init__(classes, (width, height), threshold)

    def set_input(self, resized_rgb: np.ndarray) -> None:
        """Hands the interpreter an image at `input_size`, in the form that the file takes."""
        if self._input["dtype"] == np.int8:
            resized_rgb = (resized_rgb ^ 0x80).view(np.int8)
        elif self._input["dtype"] == np.float32:  # The TF Object Detection API's SSDs take -1 to 1.
            resized_rgb = resized_rgb.astype(np.float32) / 127.5 - 1
        self.interpreter.set_tensor(self._input["index"], resized_rgb[None])

    def _infer(self, resized_rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.set_input(resized_rgb)
        self.interpreter.invoke()
        boxes, class_ids, scores, count = (self._read(output) for output in self._outputs)
        found = round(float(count))  # Rows past the count hold leftovers.
        return boxes[:found, [1, 0, 3, 2]], scores[:found], class_ids[:found].round()

    def _read(self, output: dict[str, Any]) -> np.ndarray:
        values = self.interpreter.get_tensor(output["index"])[0]
        scale, zero_point = output["quantization"]
        return (values.astype(np.float32) - zero_point) * scale if scale else values

    def _find_input(self) -> dict[str, Any]:
        first, *others = self.interpreter.get_input_details()
        shape = first["shape"].tolist()
        if (
            others
            or len(shape) != 4
            or shape[3] != 3
            or first["dtype"] not in (np.uint8, np.int8, np.float32)
        ):
            raise UserError(f"{self.path} does not take one RGB image; give an SSD detector that does.")
        return first

    def _find_outputs(self) -> list[dict[str, Any]]:
        """Boxes, classes, scores and count.

        Converters list them in any order, and classes and scores have the same shape, so only the op that
        makes them can tell them apart.
        """
        outputs = {output["index"]: output for output in self.interpreter.get_output_details()}
        tensors: list[int] = []
        for op in self.interpreter._get_ops_details():
            if op["op_name"] == DETECTION_OP:
                tensors = list(op["outputs"])
            elif op["op_name"] == "QUANTIZE" and op["inputs"][0] in tensors:
                tensors[tensors.index(op["inputs"][0])] = op["outputs"][0]
        if tensors and all(tensor in outputs for tensor in tensors):
            return [outputs[tensor] for tensor in tensors]
        shapes = [output["shape"].tolist() for output in outputs.values()]
        kind = "looks like a classifier" if [len(shape) for shape in shapes] == [2] else "is no SSD detector"
        raise UserError(
            f"{self.path} {kind} (its outputs, {', '.join(map(str, shapes))}, do not come from "
            f"{DETECTION_OP}); give a detector, such as one from `ssd-tf export --int8`."
        )
