"""YOLO and Darknet layouts."""

import pytest

from ssd_tf import load_dataset
from tests.data.kit import names, objects, photo, reported
from tests.data.writers import save

CAT = ("cat", 10, 10, 40, 30)
CAT_ROW = "0 0.25 0.4 0.3 0.4\n"


@pytest.mark.parametrize(
    ("description", "layout"),
    [
        ("train: ../train/images\nval: ../valid/images\ntest: ../test/images", "{split}/{kind}"),
        ("train: train/images\nval: val/images", "{split}/{kind}"),
        ("path: /content/old\ntrain: images/train\nval: [images/valid]\ntest:", "{kind}/{split}"),
        ("train: C:\\me\\set\\images\\train\nval: C:\\me\\set\\images\\valid", "{kind}/{split}"),
    ],
)
def test_yolo_data_yaml(tmp_path, description, layout):
    for split, rows in {"train": CAT_ROW, "valid": "0 0.1 0.2 0.4 0.3 0.2 0.6\n"}.items():
        photo(tmp_path / layout.format(split=split, kind="images") / f"{split}1.jpg")
        save(tmp_path / layout.format(split=split, kind="labels") / f"{split}1.txt", rows)
    photo(tmp_path / layout.format(split="train", kind="images") / "bare.jpg")
    save(tmp_path / "data.yaml", f"{description}\nnames:\n  0: cat\n  1: dog\n")
    for path in (tmp_path, tmp_path / "data.yaml"):
        data = load_dataset(path)
        assert objects(data, "train") == {"train1.jpg": [CAT], "bare.jpg": []}
        assert objects(data, "val") == {"valid1.jpg": [CAT]}
        assert reported(data, "background", "bare.jpg")


def test_yolo_data_yaml_that_points_elsewhere(tmp_path):
    photo(tmp_path / "sets" / "pets" / "images" / "one" / "a.jpg")
    save(tmp_path / "sets" / "pets" / "labels" / "one" / "a.txt", "0 0.25 0.4 0.3 0.4 0.9 0.9 2\n")
    text = "path: ../sets/pets\ntrain: images/one\nkpt_shape: [1, 3]\nnames: [007]"
    data = load_dataset(save(tmp_path / "project" / "pets.yaml", text))
    assert objects(data, "train") == {"a.jpg": [("007", *CAT[1:])]}


def test_darknet_lists(tmp_path):
    for stem in "abc":
        save(photo(tmp_path / "obj" / f"{stem}.jpg").with_suffix(".txt"), CAT_ROW)
    save(tmp_path / "obj.names", "cat \n\n")
    save(tmp_path / "train.txt", "data/obj/a.jpg\ndata/obj/b.jpg\n")
    save(tmp_path / "valid.txt", "data\\obj\\c.jpg\n")
    data = load_dataset(tmp_path)
    assert (names(data.train), objects(data, "val")) == (["a.jpg", "b.jpg"], {"c.jpg": [CAT]})
    assert not data.problems


def test_yolo_as_label_studio_exports_it(tmp_path):
    photo(tmp_path / "mine" / "my cat (1).jpg")
    photo(tmp_path / "mine" / "not labelled yet.jpg")
    save(tmp_path / "export" / "classes.txt", "cat\n")
    save(tmp_path / "export" / "notes.json", {"categories": [{"id": 0, "name": "cat"}], "info": {}})
    save(tmp_path / "export" / "labels" / "0a1b2c3d-my_cat_1.txt", CAT_ROW + "5 0.5 0.5 0.1 0.1\n0 0.5\n")
    data = load_dataset(tmp_path / "export", images=tmp_path / "mine")
    assert objects(data) == {"my cat (1).jpg": [CAT]}
    assert reported(data, "not in the class list") and reported(data, "unreadable number")
    assert reported(data, "no labels, left out", "not labelled yet.jpg")


def test_a_yolo_photo_may_be_called_test(tmp_path):
    photo(tmp_path / "images" / "test.jpg")
    save(tmp_path / "labels" / "test.txt", CAT_ROW)
    save(tmp_path / "data.yaml", "train: images\nnames: [cat]")
    assert objects(load_dataset(tmp_path)) == {"test.jpg": [CAT]}
