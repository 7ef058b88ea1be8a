"""Bad boxes, bad photos, class names and rotated photos."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from ssd_tf import load_dataset
from ssd_tf.data import assemble
from ssd_tf.data.rotation import turn_upright
from ssd_tf.data.shapes import around_ellipse, around_points
from tests.data import writers
from tests.data.kit import names, objects, photo, photos, reported, simple
from tests.data.writers import Labelled, save


def test_swapped_empty_and_outside_boxes(tmp_path):
    boxes = [("cat", 40, 30, 10, 10), ("cat", 5, 5, 5, 20), ("cat", 200, 5, 300, 20), ("cat", 1, 1, "nan", 9)]
    labelled = [Labelled("a.jpg", 100, 50, boxes), Labelled("b.jpg", 100, 50, boxes[1:2])]
    writers.table(photos(tmp_path, labelled), labelled)
    data = load_dataset(tmp_path)
    assert objects(data) == {"a.jpg": [("cat", 10, 10, 40, 30)]}
    for words in ("swapped", "no area", "outside the photo", "unreadable number"):
        assert reported(data, words, "_annotations.csv", "a.jpg")
    assert reported(data, "none of whose boxes", "b.jpg")


@pytest.mark.parametrize("decode_up_to", [0, 2000])
def test_bad_photos_are_named_before_training(tmp_path, monkeypatch, decode_up_to):
    monkeypatch.setattr(assemble, "DECODE_ALL_UP_TO", decode_up_to)
    writers.voc(tmp_path, simple("good", "padded", "cut", "cutpng", "text", "lost"))
    photo(tmp_path / "good.jpg")
    save(tmp_path / "padded.jpg", photo(tmp_path / "padded.jpg").read_bytes() + b"a phone's trailer")
    for name in ("cut.jpg", "cutpng.png"):
        save(tmp_path / name, photo(tmp_path / name).read_bytes()[:-900])
    save(tmp_path / "text.jpg", "<html>404</html>")
    save(tmp_path / "broken.xml", "<annotation><object>")
    data = load_dataset(tmp_path)
    assert names(data.split("all")) == ["good.jpg", "padded.jpg"]
    for name in ("cut.jpg", "cutpng.png", "text.jpg", "lost.xml", "broken.xml"):
        assert reported(data, name, "left out")


def test_spellings_of_a_class_are_one_class(tmp_path):
    spellings = ["Big Dog", "big dog ", "big dog", "big\u00a0dog", "RBC"]
    labelled = [Labelled("a.jpg", 100, 50, [(name, 1, 1, 9, 9) for name in spellings])]
    writers.voc(photos(tmp_path, labelled), labelled)
    data = load_dataset(tmp_path)
    assert data.classes == ["big dog", "RBC"]
    assert data.train.examples[0].labels.tolist() == [0, 0, 0, 0, 1]
    assert reported(data, "a.xml", "'Big Dog' is read as 'big dog'")


def test_one_class_list_for_all_splits_and_a_model_s_ids_are_kept(tmp_path):
    for split, order in {"train": ["dog", "cat"], "val": ["emu", "cat", "dog"]}.items():
        labelled = [Labelled("a.jpg", 100, 50, [(name, 1, 1, 9, 9) for name in order])]
        writers.coco(photos(tmp_path / split, labelled), labelled)
    data = load_dataset(tmp_path)
    assert (data.classes, data.val.examples[0].labels.tolist()) == (["dog", "cat", "emu"], [2, 1, 0])
    assert reported(data, "training lacks", "'emu'")
    data = load_dataset(tmp_path, classes=["Cat", "horse"])
    assert (data.classes, data.val.examples[0].labels.tolist()) == (["Cat", "horse", "dog", "emu"], [3, 0, 2])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_box_follows_its_pixels(orientation):
    stored = Image.new("L", (100, 50))
    stored.paste(255, (10, 5, 40, 15))
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    turned = np.multiply(turn_upright((0.1, 0.1, 0.4, 0.3), orientation), upright.size * 2)
    assert turned == pytest.approx(upright.getbbox())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(1, 50), st.floats(1, 50), st.floats(-720, 720))
def test_the_box_around_an_ellipse_is_the_box_around_its_outline(radius_x, radius_y, angle):
    steps = np.linspace(0, 2 * np.pi, 1000)
    outline = (radius_x * np.cos(steps) + 1j * radius_y * np.sin(steps)) * np.exp(1j * np.radians(angle))
    points = zip(outline.real + 7, outline.imag - 3, strict=True)
    assert around_ellipse(7, -3, radius_x, radius_y, angle) == pytest.approx(around_points(points), abs=0.01)


# These photos are stored 100 x 50 and shown 50 x 100. EITHER fits both ways.
EITHER, EITHER_TURNED = ("cat", 10, 5, 40, 15), ("cat", 35, 10, 45, 40)
WIDE, WIDE_TURNED = ("cat", 60, 5, 90, 15), ("cat", 35, 60, 45, 90)


def rotated(folder, write, size, **boxes):
    for name in boxes:
        photo(folder / f"{name}.jpg", orientation=6)
    write(folder, [Labelled(f"{name}.jpg", *size, [box]) for name, box in boxes.items()])
    return folder


@pytest.mark.parametrize("write", [writers.voc, writers.coco, writers.yolo, writers.label_studio])
def test_boxes_on_the_upright_photo(tmp_path, write):
    data = load_dataset(rotated(tmp_path, write, (50, 100), a=EITHER))
    assert objects(data) == {"a.jpg": [EITHER]}
    assert data.train.examples[0].load().shape == (100, 50, 3)


def test_old_labelimg_drew_on_the_stored_pixels(tmp_path):
    path = rotated(tmp_path, writers.voc, (100, 50), a=EITHER) / "a.xml"
    signature = "<path>C:/a.jpg</path><source><database>Unknown</database></source><size>"
    save(path, path.read_text(encoding="utf-8").replace("<size>", signature))
    data = load_dataset(tmp_path)
    assert objects(data) == {"a.jpg": [EITHER_TURNED]}
    assert reported(data, "turned upright", "a.xml")


def test_label_studio_s_coco_states_the_stored_size(tmp_path):
    photo(tmp_path / "a.jpg", orientation=6)
    document = writers.coco_document([Labelled("a.jpg", 100, 50, [EITHER, ("cat", 20, 2.5, 80, 7.5)])])
    document["annotations"][1]["segmentation"] = [[20, 2.5, 80, 2.5, 80, 7.5]]
    save(tmp_path / "result.json", document | {"info": {"contributor": "Label Studio"}})
    assert objects(load_dataset(tmp_path)) == {"a.jpg": [EITHER, EITHER]}


@pytest.mark.parametrize("write", [writers.voc, writers.coco])
@pytest.mark.parametrize(
    ("witness", "expected"),
    [(WIDE, [EITHER_TURNED, WIDE_TURNED]), (WIDE_TURNED, [EITHER, WIDE_TURNED])],
)
def test_a_photo_that_fits_one_way_only_settles_the_others(tmp_path, write, witness, expected):
    data = load_dataset(rotated(tmp_path, write, (100, 50), a=EITHER, b=witness))
    assert objects(data) == {"a.jpg": expected[:1], "b.jpg": expected[1:]}


def test_boxes_that_could_lie_either_way_are_not_guessed(tmp_path):
    data = load_dataset(rotated(tmp_path, writers.voc, (100, 50), a=EITHER, b=WIDE, c=WIDE_TURNED))
    assert objects(data) == {"b.jpg": [WIDE_TURNED], "c.jpg": [WIDE_TURNED]}
    assert reported(data, "a.xml", "either way", "50 x 100")


def test_photos_that_state_the_upright_size_are_no_witness(tmp_path):
    rotated(tmp_path, writers.voc, (100, 50), a=EITHER)
    data = load_dataset(rotated(tmp_path, writers.voc, (50, 100), b=WIDE_TURNED))
    assert names(data.split("all")) == ["b.jpg"]
    assert reported(data, "a.xml", "either way")
