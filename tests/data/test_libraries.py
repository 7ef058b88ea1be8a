"""tensorflow-datasets and keras-cv, with the real packages."""

import numpy as np
import pytest

from ssd_tf import UserError, load_dataset
from ssd_tf.data.keras_cv import from_keras_cv
from tests.data.kit import names, objects, reported


@pytest.fixture(scope="module")
def tfds_folder(tmp_path_factory):
    tfds = pytest.importorskip("tensorflow_datasets")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    folder = tmp_path_factory.mktemp("tfds")
    rng = np.random.default_rng(0)
    for name, config, version, flag, splits in [
        ("voc", "2007", "5.0.0", "is_difficult", ("train", "validation", "test")),
        ("voc", "2012", "5.0.0", "is_difficult", ("train", "validation", "test")),
        ("coco", "2017", "1.1.0", "is_crowd", ("train", "validation")),
    ]:
        kinds = tfds.features
        fields = {
            "bbox": kinds.BBoxFeature(),
            "label": kinds.ClassLabel(names=["dog", "cat"]),
            flag: np.bool_,
        }
        features = kinds.FeaturesDict(
            {"image": kinds.Image(), "image/filename": kinds.Text(), "objects": kinds.Sequence(fields)}
        )
        boxes = [
            {"bbox": kinds.BBox(ymin=0.2, xmin=0.1, ymax=0.6, xmax=0.4), "label": 1, flag: False},
            {"bbox": kinds.BBox(ymin=0.0, xmin=0.5, ymax=1.0, xmax=1.0), "label": 0, flag: True},
        ]
        examples = {
            split: [
                (
                    0,
                    {
                        "image": rng.integers(0, 256, (50, 100, 3), np.uint8),
                        "image/filename": f"{config}{split}.jpg",
                        "objects": [] if (config, split) == ("2012", "test") else boxes,
                    },
                )
            ]
            for split in splits
        }
        tfds.dataset_builders.store_as_tfds_dataset(
            name, version, features, examples, config=config, data_dir=folder, description="For tests."
        )
    return folder


@pytest.fixture
def local_tfds(tfds_folder, monkeypatch):
    import tensorflow_datasets as tfds

    def refuse(*_, **__):
        pytest.fail("a test must never download")

    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tfds_folder))
    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", refuse)


@pytest.mark.parametrize(("name", "crowd"), [("voc/2007", False), ("coco/2017", True)])
def test_tfds(local_tfds, name, crowd):
    data = load_dataset(f"tfds:{name}")
    boxes = [("cat", 10, 10, 40, 30), ("dog", 50, 0, 100, 50)]
    assert objects(data, "val") == {f"{name[-4:]}validation.jpg": boxes}
    [example] = data.train.examples
    assert (example.ignored.tolist(), example.crowd.tolist()) == ([False, True], [False, crowd])
    assert example.load().shape == (50, 100, 3)


def test_tfds_07_and_12(local_tfds):
    data = load_dataset("tfds:voc/2007+voc/2012", train_split="trainval", val_split="2007/test")
    assert names(data.train) == ["2007train.jpg", "2007validation.jpg", "2012train.jpg", "2012validation.jpg"]
    assert names(data.val) == ["2007test.jpg"]
    assert reported(data, "no labels", "voc/2012", "test")


@pytest.mark.parametrize(
    ("name", "message"), [("mnist", "no photos with boxes"), ("vok", "cannot be loaded")]
)
def test_tfds_mistakes(local_tfds, name, message):
    with pytest.raises(UserError, match=message):
        load_dataset(f"tfds:{name}")


@pytest.fixture(scope="module")
def keras_cv():
    return pytest.importorskip("keras_cv", exc_type=ImportError)


def samples(keras_cv, box_format):
    """Photos of several sizes, each with a white object, and the last with a second box too."""
    import tensorflow as tf

    def generate():
        for height, width, count in ((40, 80, 1), (80, 40, 1), (60, 60, 2)):
            image = np.zeros((height, width, 3), np.float32)
            image[height // 4 : height // 2, width // 10 : width // 2] = 255
            boxes = np.float32([[0.1, 0.25, 0.5, 0.5]] * count)
            boxes = keras_cv.bounding_box.convert_format(boxes, "rel_xyxy", box_format, images=image)
            yield {"images": image, "bounding_boxes": {"boxes": boxes, "classes": np.ones(count)}}

    boxes = {"boxes": tf.TensorSpec((None, 4)), "classes": tf.TensorSpec((None,))}
    signature = {"images": tf.TensorSpec((None, None, 3)), "bounding_boxes": boxes}
    return tf.data.Dataset.from_generator(generate, output_signature=signature)


def assert_boxes_on_objects(batches, counts):
    found = []
    for images, targets in batches.as_numpy_iterator():
        assert images.dtype == np.uint8
        for image, boxes, labels in zip(images, targets["boxes"], targets["labels"], strict=True):
            ys, xs = np.nonzero(image[..., 0] > 127)
            assert boxes[0] * 80 == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.5)
            assert set(labels) == {1, -1}
            found.append((labels == 1).sum())
    assert found == counts


@pytest.mark.parametrize("box_format", ["xyxy", "rel_yxyx", "xywh", "center_xywh", "center_yxhw"])
def test_keras_cv_single_photos(keras_cv, box_format):
    batches = from_keras_cv(samples(keras_cv, box_format), box_format, size=80, batch_size=2)
    assert_boxes_on_objects(batches, [1, 1, 2])


@pytest.mark.parametrize("dense", [False, True])
def test_keras_cv_augmentation(keras_cv, dense):
    flip = keras_cv.layers.RandomFlip(rate=1.0, bounding_box_format="xywh")
    jitter = keras_cv.layers.JitteredResize((96, 96), (0.8, 1.0), bounding_box_format="xywh", seed=0)
    batches = samples(keras_cv, "xywh").ragged_batch(3).map(jitter).map(flip)
    if dense:
        pad = keras_cv.bounding_box.to_dense
        batches = batches.map(lambda batch: batch | {"bounding_boxes": pad(batch["bounding_boxes"], 5)})
    assert_boxes_on_objects(from_keras_cv(batches, "xywh", size=80), [1, 1, 2])


def test_keras_cv_batches_feed_fit(keras_cv):
    from ssd_tf import SSD, load_config

    model = SSD(["dog", "cat"], load_config().updated({"image_size": 64, "width": 8}))
    model.compile(optimizer="adamw", run_eagerly=True)  # one step is quicker run than traced
    mosaic = keras_cv.layers.Mosaic(bounding_box_format="xyxy", seed=0)
    square = keras_cv.layers.Resizing(64, 64, bounding_box_format="xyxy", pad_to_aspect_ratio=True)
    batches = samples(keras_cv, "xyxy").ragged_batch(3).map(square).map(mosaic)
    history = model.fit(from_keras_cv(batches, "xyxy", size=64), verbose=0)
    assert 0 < history.history["loss"][0] < np.inf
