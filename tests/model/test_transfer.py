import numpy as np
import pytest

from ssd_tf import SSD, UserError, load_config, load_model
from ssd_tf.lite.shipped import SHIPPED_WEIGHTS
from ssd_tf.model.boxes import decode
from ssd_tf.model.transfer import float32_copy
from ssd_tf.training.start import kind_of_start


def pixel_boxes(model, offsets):
    """What the first cell of each map predicts when its last block sees these same features."""
    config, priors, boxes = model.config, model.get_layer("priors"), []
    firsts = np.cumsum([0, *np.square(priors.cells)])
    for level, first in enumerate(firsts[:-1]):
        block = model.get_layer(f"offsets_{level}")
        predicted = block(offsets[: block.kernel.shape[2]].reshape(1, 1, 1, -1))[0, 0, 0]
        boxes.append(decode(predicted, priors.boxes[first], config.priors.variances))
    return np.array(boxes) * config.model.image_size


def test_boxes_keep_their_pixels_under_another_input_size_or_other_priors():
    shipped, features = load_model(SHIPPED_WEIGHTS), np.random.default_rng(0).random(128, "float32")
    expected = pixel_boxes(shipped, features)
    other_priors = {"sizes": [0.05, 0.1, 0.2, 0.9], "variances": [0.2, 0.5]}
    for model in (
        float32_copy(shipped, image_size=160),
        SSD.from_preset(classes=["new"], image_size=416, **other_priors),
    ):
        # The last map's cells do not divide these sizes evenly, so its centres move a little.
        found = pixel_boxes(model, features)
        np.testing.assert_allclose(found[:3], expected[:3], atol=0.01)
        np.testing.assert_allclose(found[3, 2:] - found[3, :2], expected[3, 2:] - expected[3, :2], atol=0.01)


def test_an_input_size_that_changes_the_layers_is_refused():
    settings = ["backbone=mobilenet_v4", "image_size=256", "steps=null"]
    with pytest.raises(UserError, match="do not fit an input of 128"):
        float32_copy(SSD(["a"], load_config("ssd300", settings)), image_size=128)


def test_a_name_wins_over_a_folder_that_is_called_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("none", "voc"):
        (tmp_path / name).mkdir()
    (tmp_path / "voc" / "model.safetensors").touch()
    kinds = [kind_of_start(init) for init in ("none", "voc", "./none", "./voc")]
    assert kinds == ["none", "voc", "own model", "backbone folder"]
