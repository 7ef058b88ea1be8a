import itertools
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from ssd_tf.errors import UserError
from ssd_tf.lite import runtime
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.labels import read_labels
from ssd_tf.lite.timing import median_latency_ms

RED_QUARTER = [{"label": "red", "score": 1.0, "box": [100.0, 0.0, 200.0, 50.0]}]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float32"])
def test_each_input_type_gets_its_own_range(make_model, scene, dtype):
    scene[50:, :100, 2] = 153
    detector = Detector(make_model(dtype=dtype))
    assert (detector.input_size, detector.classes) == ((48, 32), ("red", "green", "blue"))
    blue = {"label": "blue", "score": 0.6, "box": [0.0, 50.0, 100.0, 100.0]}
    assert detector(scene, threshold=0.0).to_json() == [*RED_QUARTER, blue]
    assert detector(scene, threshold=0.7).to_json() == RED_QUARTER


def test_outputs_are_found_in_any_order(make_model, scene):
    for order in itertools.permutations(range(4)):
        assert Detector(make_model(order=order))(scene).to_json() == RED_QUARTER


def test_quantised_outputs(make_model, scene):
    detections = Detector(make_model(quantised_outputs=True, order=(2, 0, 3, 1)))(scene[..., [1, 0, 2]])
    assert detections.to_json() == [RED_QUARTER[0] | {"label": "green"}]


def test_four_channels_and_padded_rows_reach_the_model_as_rgb(model, scene):
    padded = np.full((100, 224, 4), 255, np.uint8)
    padded[:, :200, :3] = scene
    assert Detector(model)(padded[:, :200]).to_json() == RED_QUARTER
    assert Detector(model)(padded[:, :200, :3]).to_json() == RED_QUARTER


def test_a_large_rotated_jpeg_gives_boxes_in_its_full_upright_pixels(model, scene, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(scene).resize((2000, 1000)).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    assert Detector(model)(tmp_path / "a.jpg").xyxy.tolist() == [[1000, 0, 2000, 500]]


@pytest.mark.parametrize(
    "shape, dtype", [((4, 4, 3), float), ((1, 4, 4, 3), "u1"), ((0, 4, 3), "u1"), ((), "O")]
)
def test_an_array_that_is_no_photo(model, shape, dtype):
    with pytest.raises(UserError, match="give uint8 RGB"):
        Detector(model)(np.zeros(shape, dtype))


def test_files_that_are_no_detector(make_model, model, tmp_path, capfd):
    (tmp_path / "cut.tflite").write_bytes(model.read_bytes()[:200])
    (tmp_path / "text.tflite").write_text("hello", encoding="utf-8")
    for path, cause in [
        (tmp_path / "absent.tflite", "cannot read"),
        (tmp_path / "cut.tflite", "damaged"),
        (tmp_path / "text.tflite", "not a TFLite file"),
        (make_model(classifier=True), "classifier"),
    ]:
        with pytest.raises(UserError, match=cause) as error:
            Detector(path)
        assert path.name in str(error.value) and "\n" not in str(error.value)
    assert capfd.readouterr().err == ""


def test_tflite_runtime_under_numpy_2_is_explained(monkeypatch, model):
    monkeypatch.setattr(runtime, "find_spec", lambda name: name == "tflite_runtime")
    monkeypatch.setattr(np, "__version__", "2.1.0")
    with pytest.raises(UserError, match="numpy<2"):
        Detector(model)


@pytest.mark.parametrize(
    "text, names",
    [
        ("\ufeffcat\r\ncafé\r\n", ("cat", "café")),
        ("???\nperson\n???\ncar\n", ("person", "???", "car")),
        ("0  person\n2  traffic light\n", ("person", "???", "traffic light")),
        ("7 up\ncola\n", ("7 up", "cola")),
    ],
)
def test_label_files(tmp_path, text, names):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.txt") == names


def test_packed_names_are_taken_as_they_are_and_missing_ones_are_numbers(make_model, scene):
    assert Detector(make_model(labels=["1 euro", "2 euro", "5 euro"]))(scene).labels == ["1 euro"]
    assert Detector(make_model(labels=None))(scene).labels == ["0"]


def test_detections_clip_scale_filter_and_count():
    boxes = [[-0.1, 0.25, 0.5, 1.2], [0, 0, 0.1, 0.1], [0, 0, 1, 1]]
    found = Detections.from_normalised(boxes, [0.9, 0.4, 0.6], [1, 0, 1], ["cat", "catfish"], 200, 100)
    assert found[0].xyxy.tolist() == [[0, 25, 100, 100]]
    assert found.counts() == {"catfish": 2, "cat": 1}
    assert found.only("catfish").labels == found.above(0.5).labels == ["catfish", "catfish"]
    assert found.above(1).only(["cat"]).to_json() == []


def test_latency_runs_every_detector_on_the_images(model, scene):
    detectors = [Detector(model), Detector(model)]
    assert len(median_latency_ms(detectors, [scene], runs=2)) == 2
    for interpreter in (detector.interpreter for detector in detectors):
        assert interpreter.get_tensor(interpreter.get_output_details()[3]["index"]).tolist() == [1]


def test_googles_model_finds_the_person(shared):
    detector = Detector(shared / "peers" / "coco_ssd_mobilenet_v1_quant.tflite")
    source = shared / "data" / "video" / "one-by-one-person-detection.mp4"
    _, detections = next(itertools.islice(detector.stream(source), 98, None))
    assert detections.only("person").xyxy[0] == pytest.approx([381, 9, 508, 392], abs=25)


def test_the_device_side_imports_no_training_library(model, video, runner_script, tmp_path):
    arguments = ["--model", model, "--source", video, "--save", tmp_path / "a.mp4", "--serve", "--port", "0"]
    command = [sys.executable, "-X", "importtime", runner_script[1], *arguments]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, cwd=tmp_path).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    assert "ai_edge_litert" in imported
    assert not imported & {"tensorflow", "keras", "yaml", "matplotlib", "jax"}
