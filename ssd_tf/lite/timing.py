"""How long TFLite files take."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np

from ssd_tf.lite.detector import Detector
from ssd_tf.lite.images import resize


def median_latency_ms(
    detectors: Sequence[Detector], images: Sequence[np.ndarray], runs: int = 100, warm_up: int = 3
) -> list[float]:
    """The median time of one invoke, NMS included, for each detector, cycling through RGB `images`.

    The detectors take turns on each image, so a machine that warms up or gets busy treats all alike.
    Use real photos: NMS takes longer the more there is to find.
    """
    seconds = np.empty((warm_up + runs, len(detectors)))
    for run in range(warm_up + runs):
        for column, detector in enumerate(detectors):
            detector.set_input(resize(images[run % len(images)], *detector.input_size))
            start = perf_counter()
            detector.interpreter.invoke()
            seconds[run, column] = perf_counter() - start
    return (1000 * np.median(seconds[warm_up:], axis=0)).tolist()
