"""Labels that real tools wrote."""

import numpy as np
import pytest

from ssd_tf import load_dataset
from ssd_tf.lite.images import load_image, photo_size
from tests.data.kit import objects, reported


def assert_alike(first, second, photos, boxes):
    assert first.keys() == second.keys()
    assert (len(first), sum(map(len, first.values())), sum(map(len, second.values()))) == (
        photos,
        boxes,
        boxes,
    )
    for name, found in first.items():
        for label, *corners in found:
            others = [other[1:] for other in second[name] if other[0] == label]
            assert np.abs(np.subtract(others, corners)).max(axis=1).min() <= 1.01


@pytest.mark.parametrize("name", ["coco", "yolo", "cvat", "labelme", "openimages", "tfrecord"])
def test_every_format_gives_voc_s_boxes(shared, name):
    folder = shared / "data" / "formats"
    found, voc = (objects(load_dataset(folder / each, images=folder / "images")) for each in (name, "voc"))
    assert_alike(found, voc, 100, 273)


def test_raccoon_csv_and_tfrecord(shared):
    folder = shared / "data" / "raccoon"
    assert_alike(*(objects(load_dataset(folder / n)) for n in ("test_labels.csv", "test.record")), 40, 44)


def test_bccd(shared):
    data = load_dataset(shared / "data" / "bccd")
    assert (len(objects(data)), sum(map(len, objects(data).values()))) == (364, 4886)
    assert len(data.problems) == 2
    assert reported(data, "no area", "BloodImage_00338.xml") and reported(data, "no area", "00343.xml")


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_exif_photos_load_alike(shared, orientation):
    upright, turned = (shared / "data" / "exif" / f"Landscape_{n}.jpg" for n in (1, orientation))
    assert photo_size(turned) == photo_size(upright)
    # Each shows its own number in the middle, so they are not identical.
    assert np.abs(load_image(turned).astype(int) - load_image(upright)).mean() < 4
