"""Backbone features against those of the original networks. The weights come from Hugging Face."""

import shutil

import keras
import numpy as np
import pytest

from ssd_tf import SSD, UserError
from ssd_tf.model import imagenet
from ssd_tf.model.backbones import BACKBONES, MEAN, PIXEL_CENTRE

# timm's last feature map for `picture()`: the means of its four quarters, and its deviation.
ORIGINALS = [
    ("mobilenet_v4", [0.05991, 0.0772, 0.07276, 0.08998, 0.2696]),
    ("mobilenet_v2", [0.29636, 0.46349, 0.56863, 0.45451, 1.15696]),
    pytest.param("vgg16", [0.02085, 0.0245, 0.0252, 0.02225, 0.03307], marks=pytest.mark.slow),
]


def picture():
    y, x = np.mgrid[:96, :96]
    waves = [np.sin(x / (3 + colour) + 2 * np.cos(y / (7 - colour)) + colour) for colour in range(3)]
    return (127.5 + 127.5 * np.stack(waves, -1)[None]).astype("float32")


def features(backbone, centre, monkeypatch):
    monkeypatch.setattr(imagenet, "PIXEL_CENTRE", centre)
    pixels = keras.Input((96, 96, 3))
    model = keras.Model(pixels, BACKBONES[backbone](pixels, 0.05)[-1])
    imagenet.load_imagenet([layer for layer in model.layers if layer.weights], imagenet.download(backbone))
    return model(picture() - centre).numpy().ravel()


@pytest.mark.parametrize(("backbone", "original"), ORIGINALS)
def test_features_are_the_originals(backbone, original, monkeypatch):
    exact = features(backbone, MEAN, monkeypatch)
    assert [*exact.reshape(4, -1).mean(1), exact.std()] == pytest.approx(original, abs=2e-5)
    # Our one centre for all colours changes only the shade of the padding.
    assert np.corrcoef(exact, features(backbone, PIXEL_CENTRE, monkeypatch))[0, 1] > 0.99


def test_weights_come_from_a_folder_too(tmp_path):
    shutil.copy(imagenet.download("mobilenet_v4"), tmp_path / "model.safetensors")
    by_name, by_folder = (SSD.from_preset(classes=["a"], init=init) for init in ("imagenet", tmp_path))
    for first, second in zip(by_name.blocks("backbone"), by_folder.blocks("backbone"), strict=True):
        np.testing.assert_array_equal(first.kernel, second.kernel)
    with pytest.raises(UserError, match="does not hold this backbone's weights"):
        SSD.from_preset("ssdlite320", classes=["a"], init=tmp_path)
