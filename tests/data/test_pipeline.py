import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from ssd_tf import load_dataset
from ssd_tf.data.cache import PhotoCache
from ssd_tf.data.records import Example
from tests.data import writers
from tests.data.writers import Labelled


@pytest.fixture
def data(tmp_path):
    """Photo n is a flat 10 * n in red, with n boxes; photo 9 has 300. Those from 10 up validate."""
    for n in range(15):
        folder = tmp_path / ("train" if n < 10 else "val")
        boxes = [("cat", 8, 6, 32, 24)] * (300 if n == 9 else n)
        writers.voc(folder, [Labelled(f"{n}.png", 64, 48, boxes)])
        Image.new("RGB", (64, 48), (10 * n, 0, 255)).save(folder / f"{n}.png")
    return load_dataset(tmp_path)


def numbers(batches):
    return [(np.asarray(images)[:, 0, 0, 0] // 10).tolist() for images, _ in batches]


def test_training_batches_are_full_reshuffled_and_drop_nothing(data):
    batches = data.train.batches(4, 32, seed=1)
    first, second = numbers(batches), numbers(batches)
    assert len(batches) == 3
    assert np.shape(first) == np.shape(second) == (3, 4)
    assert set(np.ravel(first)) == set(np.ravel(second)) == set(range(10))
    assert first != second
    assert numbers(data.train.batches(4, 32, seed=1, repeat=True).take(6)) == first + second
    assert numbers(data.train.batches(4, 32, seed=2)) != first
    assert np.shape(numbers(data.train.batches(32, 32))) == (1, 32)


def test_other_batches_keep_order(data):
    assert numbers(data.val.batches(2, 32)) == [[10, 11], [12, 13], [14]]


def test_boxes_stay_with_their_photo_padded_and_never_cut(data):
    slots = set()
    for images, objects in data.train.batches(2, 32).as_numpy_iterator():
        slots.add(objects["labels"].shape[1])
        for image, boxes, labels in zip(images, objects["boxes"], objects["labels"], strict=True):
            count = {9: 300}.get(image[0, 0, 0] // 10, image[0, 0, 0] // 10)
            assert labels.tolist() == [0] * count + [-1] * (len(labels) - int(count))
            assert (boxes[:count] == [0.125, 0.125, 0.5, 0.5]).all()
            assert (image[..., 2] == 255).all()
    assert slots == {8, 512}


def test_photos_are_decoded_once(data, monkeypatch):
    first = numbers(data.val.numpy_batches(2, 32))
    monkeypatch.delattr(Example, "load")
    assert numbers(data.val.numpy_batches(2, 32)) == first


def test_past_the_budget_only_large_photos_are_kept_and_on_disk(data):
    for size, kept in ((32, [0, 1]), (8, [0, 1, 2, 3, 4])):
        cache = PhotoCache(data.val.examples, size, budget=2 * size * size * 3)
        for _ in range(2):
            assert [cache[index][0, 0, 0] for index in range(5)] == [100, 110, 120, 130, 140]
        assert [index for index in range(5) if index in cache] == kept
        assert len(cache._memory) == 2


def test_a_photo_lost_after_the_checks_does_not_stop_training(data):
    data.val.examples[1].photo.unlink()
    with pytest.warns(UserWarning, match="11.png"):
        [(_, objects)] = data.val.numpy_batches(5, 32)
    assert (objects["labels"] >= 0).sum(axis=1).tolist() == [10, 0, 12, 13, 14]


def test_a_program_that_ends_in_mid_epoch_exits(shapes):
    program = (
        "import sys, time, ssd_tf, ssd_tf.data.pipeline as pipeline\n"
        "pad = pipeline.pad_objects\n"
        "pipeline.pad_objects = lambda examples: [time.sleep(0.01) for _ in range(50)] and pad(examples)\n"
        "batches = iter(ssd_tf.load_dataset(sys.argv[1]).train.batches(2))\n"
        "next(batches)\n"
        "sys.exit(7)"
    )
    assert (
        subprocess.run([sys.executable, "-c", program, shapes], capture_output=True, timeout=120).returncode
        == 7
    )
