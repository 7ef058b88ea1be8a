"""Switches GPIO 17 on while a person is in view: python edge/gpio_example.py [SOURCE [MODEL]]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpiozero import LED

from ssd_tf import Detector


def main(source: str | None = None, model: str | None = None) -> None:
    with LED(17) as light:
        for _frame, detections in Detector(model).stream(source):
            light.value = "person" in detections.labels


if __name__ == "__main__":
    main(*sys.argv[1:])
