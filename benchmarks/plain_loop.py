"""The read, resize and invoke loop of most tutorials: `python -m benchmarks.plain_loop MODEL SOURCE`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ssd_tf.lite.runtime import open_interpreter


def frames(source: Path) -> Iterator[np.ndarray | None]:
    if source.is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(source.glob("*.jpg")))
    else:
        capture = cv2.VideoCapture(str(source))
        while (frame := capture.read()[1]) is not None:
            yield frame


def best_scores(model: Path, source: Path, threads: int = 1) -> Iterator[float]:
    interpreter = open_interpreter(model, threads)
    details, scores = interpreter.get_input_details()[0], interpreter.get_output_details()[2]
    _, height, width, _ = details["shape"]
    for frame in frames(source):
        assert frame is not None
        image = cv2.cvtColor(cv2.resize(frame, (width, height)), cv2.COLOR_BGR2RGB)
        interpreter.set_tensor(details["index"], image[None])
        interpreter.invoke()
        yield interpreter.get_tensor(scores["index"])[0, 0]


if __name__ == "__main__":
    for score in best_scores(Path(sys.argv[1]), Path(sys.argv[2])):
        print(score)
