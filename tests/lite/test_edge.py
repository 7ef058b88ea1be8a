"""The files in edge/ that a device is set up with."""

import runpy
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

EDGE = Path(__file__).resolve().parents[2] / "edge"


def requirements(name, python, machine):
    lines = (EDGE / name).read_text(encoding="utf-8").splitlines()
    parsed = [Requirement(line) for line in lines if line and not line.startswith("#")]
    device = {"python_version": python, "platform_machine": machine}
    return {r.name: r.specifier for r in parsed if not r.marker or r.marker.evaluate(device)}


@pytest.mark.parametrize(
    "name, python, machine, runtime, system_numpy",
    [
        ("requirements.txt", "3.11", "aarch64", "ai-edge-litert", "1.24.2"),
        ("requirements.txt", "3.13", "aarch64", "ai-edge-litert", "2.2.4"),
        ("requirements.txt", "3.11", "armv7l", "tflite-runtime", "1.24.2"),
        ("requirements-tflite-runtime.txt", "3.11", "aarch64", "tflite-runtime", "1.24.2"),
    ],
)
def test_a_pi_gets_one_runtime_and_keeps_the_numpy_of_its_picamera2(
    name, python, machine, runtime, system_numpy
):
    wanted = requirements(name, python, machine)
    assert set(wanted) == {runtime, "numpy", "pillow", "opencv-python-headless"}
    assert system_numpy in wanted["numpy"]
    if system_numpy.startswith("1."):
        assert "2.0" not in wanted["numpy"] and "4.12.0" not in wanted["opencv-python-headless"]


def test_the_gpio_example_follows_the_person(make_model, video, monkeypatch):
    gpiozero = pytest.importorskip("gpiozero")
    from gpiozero.pins.mock import MockFactory

    monkeypatch.setattr(gpiozero.Device, "pin_factory", MockFactory())
    monkeypatch.setattr(sys, "path", list(sys.path))
    pin = gpiozero.Device.pin_factory.pin(17)
    model = make_model(labels=["cat", "person", "dog"])
    runpy.run_path(str(EDGE / "gpio_example.py"))["main"](str(video), str(model))
    assert [bool(change.state) for change in pin.states] == [False, *[True, False] * 10]
