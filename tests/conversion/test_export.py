import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import ssd_tf
from ssd_tf import SSD, Detector, UserError, export_tflite, load_config
from ssd_tf.conversion import ranges, tflite
from ssd_tf.conversion.ranges import prepare_for_int8
from ssd_tf.data.records import Split
from ssd_tf.lite.images import load_image
from ssd_tf.lite.shipped import SHIPPED_WEIGHTS
from ssd_tf.model.boxes import iou
from ssd_tf.model.detector import keras_detector
from ssd_tf.model.layers import ConvBlock
from ssd_tf.model.transfer import float32_copy

CLASSES = ["café", "two words", "3rd"]


@pytest.fixture(scope="module")
def data(shapes):
    return ssd_tf.load_dataset(shapes)


@pytest.fixture(scope="module")
def eager():
    """A tiny model with many distinct, overlapping detections of every class."""
    images = keras.Input((64, 64, 3))
    maps = [keras.layers.Conv2D(8, stride, stride)(images / 64 - 2) for stride in (8, 16, 32)]
    model = SSD.from_preset(classes=CLASSES, backbone=keras.Model(images, maps), image_size=64, width=16)
    for block in model.blocks("logits") + model.blocks("offsets"):
        block.assign(kernel=40 * block.values()["kernel"], bias=0 * block.values()["bias"])
    return model


def assert_same_detections(found, expected, tolerance):
    assert len(found) == len(expected) > 20
    rows = [np.c_[each.class_id, each.confidence, each.xyxy / 64] for each in (found, expected)]
    assert np.abs(rows[0][:, None] - rows[1]).max(-1).min(0).max() < tolerance


@pytest.mark.parametrize("multibox", [False, True])
def test_the_detection_op_gives_what_combined_nms_gives(eager, multibox, data, tmp_path):
    model = eager
    if multibox:
        settings = {"image_size": 64, "steps": None, "variances": [0.15, 0.3], "score_floor": 0.2}
        model = SSD.from_preset("ssd300", classes=CLASSES, backbone=eager.layers[1], **settings)
        for block in model.blocks("logits"):
            block.assign(kernel=10 * block.values()["kernel"], bias=0 * block.values()["bias"])
    export_tflite(model, tmp_path / "m.tflite", kind="float32", max_detections=1000)
    reference = keras_detector(float32_copy(model, max_detections=1000))
    for example in data.val.examples[:3]:
        image = tf.image.resize(example.load(), (64, 64)).numpy().astype("uint8")
        found = Detector(tmp_path / "m.tflite")(image, 0.0)
        assert_same_detections(found, reference(image, 0.0), 1e-4)
        overlapping = np.asarray(iou(found.xyxy[:, None], found.xyxy)) > 0.9
        assert (overlapping & (found.class_id[:, None] != found.class_id)).any()


def test_int8_takes_raw_bytes_even_if_calibrated_on_dim_photos(eager, tmp_path):
    images = np.random.default_rng(0).integers(20, 60, (4, 64, 64, 3), "uint8")
    objects = {"boxes": np.float32([[[0, 0, 1, 1]]] * 4), "labels": np.zeros((4, 1), "int32")}
    weights = eager.get_weights()
    export_tflite(
        eager, tmp_path / "m.tflite", tf.data.Dataset.from_tensors((images, objects)), max_detections=7
    )
    assert all(np.array_equal(*pair) for pair in zip(weights, eager.get_weights(), strict=True))

    detector = Detector(tmp_path / "m.tflite")
    (image,) = detector.interpreter.get_input_details()
    assert (image["dtype"], image["quantization"]) == (np.uint8, (1, 0))
    name = "TFLite_Detection_PostProcess"
    outputs = [(each["name"], each["shape"].tolist()) for each in detector.interpreter.get_output_details()]
    assert outputs == [(name, [1, 7, 4]), (f"{name}:1", [1, 7]), (f"{name}:2", [1, 7]), (f"{name}:3", [1])]
    assert list(detector.classes) == CLASSES

    assert (tmp_path / "m.labelmap.txt").read_bytes().decode() == "0 café\n1 two words\n2 3rd\n"
    sample = json.loads((tmp_path / "m.sample.json").read_bytes())
    assert (
        sample["detections"]
        == detector(load_image(tmp_path / "m.sample.png"), sample["threshold"]).to_json()
        != []
    )
    report = json.loads((tmp_path / "m.report.json").read_bytes())
    assert report["size_bytes"] == (tmp_path / "m.tflite").stat().st_size
    content = (tmp_path / "m.tflite").read_bytes()
    assert report["data_fingerprint"].encode() in content
    assert tmp_path.parent.name.encode() not in content


@pytest.mark.parametrize(
    ("kind", "name"), [("float16", "m.tflite"), ("flex", "m.tflite"), ("saved-model", "m")]
)
def test_the_other_kinds_find_what_the_model_finds(eager, kind, name, data, tmp_path):
    report = export_tflite(eager, tmp_path / name, data.val, kind=kind, max_detections=1)
    (found,) = json.loads((tmp_path / "m.sample.json").read_bytes())["detections"]
    expected = keras_detector(eager)(tmp_path / "m.sample.png", found["score"] - 0.05)
    assert np.abs(expected.only(found["label"]).xyxy - found["box"]).max(1).min() < 2
    assert report.kind == kind


def test_the_cap_on_detections_follows_the_data(eager, tmp_path):
    objects = {"boxes": np.float32([[[0, 0, 1, 1]] * 300]), "labels": np.zeros((1, 300), "int32")}
    crowded = tf.data.Dataset.from_tensors((np.zeros((1, 64, 64, 3), "uint8"), objects))
    report = export_tflite(eager, tmp_path / "m.tflite", crowded, kind="float32")
    assert report.contract["outputs"][0]["shape"] == [1, 600, 4]


def test_preparing_for_int8_keeps_the_function_and_evens_the_channels(data, monkeypatch):
    monkeypatch.setattr(ranges, "_cancel_rounding", lambda *_: None)  # It is exact only once rounded.
    model, images = float32_copy(ssd_tf.load_model(SHIPPED_WEIGHTS), image_size=96), data.val.photos(96)
    images = np.array([images[index] for index in range(8)])
    probe = keras.Model(model.input, model.get_layer("backbone_blocks_2_5_pw_exp").output)

    def unevenness():
        reach = np.abs(probe(images)).max((0, 1, 2))
        return reach.max() / np.median(reach)

    before, uneven = model(images)["logits"], unevenness()
    prepare_for_int8(model, images)
    assert np.abs(model(images)["logits"] - before).max() < 0.01
    assert unevenness() < 0.7 * uneven


def test_the_bias_cancels_the_mean_rounding_error():
    block = ConvBlock(1, norm=False)
    block.build((1, 1, 1, 2))
    block.assign(kernel=np.reshape([127, 0.4], (1, 1, 2, 1)))  # The second weight rounds to 0.
    ranges._cancel_rounding(block, np.array([3.0, 10.0]))
    assert block.values()["bias"] == pytest.approx([4])


def test_a_collapsed_export_fails_and_leaves_the_old_file(eager, data, tmp_path, monkeypatch):
    scores = iter([80, 20])
    monkeypatch.setattr(tflite, "_score", lambda *_: {"ap50": next(scores)})
    (tmp_path / "m.tflite").write_bytes(b"last month's")
    with pytest.raises(UserError, match=r"fell from 80\.0 to 20\.0"):
        export_tflite(eager, tmp_path / "m.tflite", data.val)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m.tflite", b"last month's")]


def test_bad_requests_are_refused(eager, data, tmp_path):
    with pytest.raises(UserError, match="needs training photos"):
        export_tflite(eager, tmp_path / "m.tflite")
    with pytest.raises(UserError, match=r"ends in \.tflite"):
        export_tflite(eager, tmp_path / "model.keras", data.val)
    with pytest.raises(UserError, match="already exists"):
        export_tflite(eager, tmp_path, kind="saved-model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "preset", ["ssdlite320", *(pytest.param(name, marks=pytest.mark.slow) for name in ("ssd300", "ssd512"))]
)
def test_the_classic_presets_export_to_int8(preset, data, tmp_path):
    model = SSD(data.classes, load_config(preset, ["score_floor=0.001"]))
    export_tflite(model, tmp_path / "m.tflite", Split(data.val.examples[:1], data.classes))
    detector = Detector(tmp_path / "m.tflite")
    assert len(detector(data.val.examples[0].load(), 0.0)) > 0
    convolutions = [op for op in detector.interpreter._get_ops_details() if "CONV" in op["op_name"]]
    assert {op["operand_types"][1] for op in convolutions} == {np.int8}


@pytest.mark.slow
def test_int8_costs_the_shipped_model_little(shared, tmp_path):
    voc, model = ssd_tf.load_dataset(shared / "data" / "voc07"), ssd_tf.load_model(SHIPPED_WEIGHTS)
    report = export_tflite(model, tmp_path / "m.tflite", voc.train, voc.val)
    assert report.exported_ap["ap50"] > max(62, report.float_ap["ap50"] - 0.8)
