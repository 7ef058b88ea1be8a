"""The model through stock Keras."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import ssd_tf
from ssd_tf import SSD
from ssd_tf.lite.shipped import SHIPPED_WEIGHTS


def own_backbone():
    images = keras.Input((None, None, 3))
    features = keras.layers.Rescaling(1 / 255)(images)
    maps = [
        features := keras.layers.Conv2D(8, 3, stride, "same", activation="relu")(features)
        for stride in (8, 2, 2)
    ]
    return keras.Model(images, maps, name="mine")


def own_pipeline():
    """Float images of another size, int64 labels, and no "ignored"."""
    images = np.zeros((4, 50, 70, 3), "float32")
    images[:, 10:40, 14:49] = 255
    objects = {"boxes": np.tile([[[0.2, 0.2, 0.7, 0.8]]], (4, 1, 1)), "labels": np.zeros((4, 1), "int64")}
    return tf.data.Dataset.from_tensor_slices((images, objects)).batch(4).repeat(5)


@pytest.fixture(scope="module")
def fitted(shapes):
    data = ssd_tf.load_dataset(shapes)
    model = SSD.from_preset("edge320", classes=data.classes, image_size=128)
    model.compile(optimizer="adamw")
    stopping = keras.callbacks.EarlyStopping("val_ap50", mode="max", patience=99, restore_best_weights=True)
    history = model.fit(
        data.train.batches(8, 128).repeat(10),
        validation_data=data.val.batches(8, 128),
        epochs=4,
        callbacks=[stopping],
        verbose=0,
    )
    return model, data, history.history


def test_fit_learns_and_logs_ap(fitted):
    model, data, history = fitted
    assert history["loss"][-1] < history["loss"][0]
    assert history["val_ap50"][-1] > 60
    assert float(model.optimizer.learning_rate) < 0.02 * model.config.train.learning_rate
    assert 0 < model.evaluate(data.val.batches(8), verbose=0) < 3


def test_fit_changes_the_backbones_late_kernels_and_only_the_necks_statistics(fitted):
    model, shipped = fitted[0], ssd_tf.load_model(SHIPPED_WEIGHTS)

    def changed(prefix, weight):
        return [
            not np.allclose(new.values()[weight], old.values()[weight], rtol=1e-5)
            for new, old in zip(model.blocks(prefix), shipped.blocks(prefix), strict=True)
        ]

    assert changed("backbone", "kernel") == [False] * 8 + [True] * 37
    assert not any(changed("backbone", "mean"))
    assert all(changed("neck_lateral", "mean"))


def test_predict_gives_padded_detections_and_summary_lists_the_parts(fitted, capsys):
    model, data, _ = fitted
    found = model.predict(data.val.batches(3), verbose=0)
    assert found["boxes"].shape == (8, 1000, 4)
    np.testing.assert_array_equal((found["labels"] >= 0).sum(1), found["count"])
    assert found["count"].min() > 0
    model.summary()
    assert "Priors" in capsys.readouterr().out


def test_save_and_load_in_safe_mode(fitted, tmp_path):
    model, data, _ = fitted
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
    assert (loaded.classes, loaded.config) == (data.classes, model.config)
    assert int(loaded.optimizer.iterations) == 160
    images = next(data.val.numpy_batches(2, 128))[0]
    np.testing.assert_array_equal(loaded(images)["logits"], model(images)["logits"])


def test_a_new_model_keeps_the_scores_of_classes_with_the_same_name():
    shipped, new = ssd_tf.load_model(SHIPPED_WEIGHTS), SSD.from_preset(classes=["unicorn", "Person", "cat"])
    image = np.random.default_rng(0).uniform(0, 255, (1, 288, 288, 3))
    before, after = shipped(image), new(image)
    columns = [shipped.classes.index(name) for name in ("person", "cat")]
    np.testing.assert_allclose(after["logits"][..., 1:], before["logits"].numpy()[..., columns], atol=1e-3)
    np.testing.assert_allclose(after["offsets"], before["offsets"], atol=1e-3)
    assert np.median(tf.sigmoid(after["logits"][..., 0])) == pytest.approx(0.01, abs=0.005)


def test_own_backbone_pipeline_and_rate_callback_under_mixed_precision(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = SSD.from_preset(classes=["box"], backbone=own_backbone(), image_size=64, width=16)
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile()
    halving = keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 / 2**epoch)
    history = model.fit(own_pipeline(), epochs=3, callbacks=[halving], verbose=0).history
    assert history["learning_rate"] == pytest.approx([0.01, 0.005, 0.0025])
    assert history["loss"][-1] < history["loss"][0]

    model.save(tmp_path / "own.keras")
    report = ssd_tf.export_tflite(
        ssd_tf.load_model(tmp_path / "own.keras"), tmp_path / "own.tflite", own_pipeline()
    )
    assert report.classes == ["box"]
    assert ssd_tf.Detector(tmp_path / "own.tflite").input_size == (64, 64)


def test_the_papers_recipe_learns_on_any_backbone():
    model = SSD.from_preset("ssd300", classes=["box"], backbone=own_backbone(), image_size=64, steps=None)
    model.compile()
    losses = model.fit(own_pipeline().repeat(4), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


JAX_PROGRAM = """
import sys
sys.modules["tensorflow"] = None
import numpy as np, keras, ssd_tf
images = np.zeros((4, 64, 64, 3), "uint8")
images[:, 13:51, 13:45] = 255
objects = {"boxes": np.float32([[[0.2, 0.2, 0.7, 0.8]]] * 4), "labels": np.zeros((4, 1), "int32")}
pixels = keras.Input((64, 64, 3))
tiny = keras.Model(pixels, keras.layers.Conv2D(8, 8, 8)(pixels / 255))
paper = {"backbone": tiny, "sizes": [0.5, 0.7], "ratios": [[2]], "steps": None}
for preset, settings in {"edge320": {"frozen_blocks": 40}, "ssd300": paper}.items():
    model = ssd_tf.SSD.from_preset(preset, classes=["box"], image_size=64, **settings)
    model.compile()
    losses = model.fit(images, objects, batch_size=4, epochs=150, verbose=0).history["loss"]
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5]), losses
    assert np.isfinite(model.evaluate(images, objects, verbose=0))
print(keras.backend.backend())
"""


def test_training_runs_on_jax_without_tensorflow():
    environment = os.environ | {"KERAS_BACKEND": "jax", "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    done = subprocess.run(
        [sys.executable, "-c", JAX_PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "jax\n", done.stderr
