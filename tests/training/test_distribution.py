import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ssd_tf import UserError
from ssd_tf.training.cluster import cluster_size, is_chief
from tests.training.test_command import SMALL, rows, saved_step

TWO_DEVICES = """
import sys, numpy as np, tensorflow as tf, keras
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
from ssd_tf import SSD, load_dataset
from ssd_tf.training.distribution import choose_strategy, replicated

# Batch statistics and augmentation differ by device; without them, two devices must equal one.
pixels = keras.Input((64, 64, 3))
backbone = keras.Model(pixels, keras.layers.Conv2D(8, 8, 8)(pixels / 255))
data = load_dataset(sys.argv[1])
settings = dict(image_size=64, sizes=[0.2, 0.5], ratios=[[2]], steps=None, recipe="none", weight_decay=0.1)
one = SSD.from_preset("ssd300", classes=data.classes, backbone=backbone, **settings)
strategy = choose_strategy()
two, before = replicated(one, strategy), one.get_weights()
batch = data.val.batches(8, 64).take(1)
one.compile()
with strategy.scope():
    two.compile()
    two.optimizer.build(two.trainable_variables)
alone = one.train_step(next(iter(batch)))["loss"]
halves = next(iter(strategy.experimental_distribute_dataset(batch)))
shared = strategy.experimental_local_results(tf.function(lambda: strategy.run(two.train_step, (halves,)))())
np.testing.assert_allclose(np.mean([logs["loss"] for logs in shared]), alone, rtol=1e-4)
for start, first, second in zip(before, one.get_weights(), two.get_weights()):
    assert np.abs(first - start).max() > 1e-5
    np.testing.assert_allclose(second, first, atol=1e-6)
print(strategy.num_replicas_in_sync)
"""


def test_a_step_on_two_devices_equals_a_step_on_one(shapes):
    done = subprocess.run([sys.executable, "-c", TWO_DEVICES, shapes], capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr


def test_two_workers_resume_after_one_is_killed_and_end_alike(shapes, tmp_path):
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call(["unshare", "-rn", "true"]):
        pytest.skip("needs a network namespace, to keep the workers on loopback")
    run = tmp_path / "run"

    def workers(kill_after, *arguments):
        command = ["unshare", "-rn", sys.executable, Path(__file__).with_name("workers.py"), kill_after, run]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    codes, messages = workers("2", "--data", shapes, "--epochs", "16", *SMALL, "batch_size=8")
    assert codes == [2, -9], messages
    assert "start them all again with --resume" in messages
    before = rows(run)

    codes, messages = workers("0", "--resume")
    assert codes == [0, 0], messages
    assert (rows(run)[: len(before)], len(rows(run)), saved_step(run)) == (before, 16, 16 * 4)
    assert (tmp_path / "run.digest0").read_bytes() == (tmp_path / "run.digest1").read_bytes()
    assert float(rows(run)[-1]["loss"]) < float(before[0]["loss"])


@pytest.mark.parametrize(
    ("cluster", "task", "place"),
    [
        ({"worker": ["a", "b"]}, ("worker", 0), (2, True)),
        ({"worker": ["a", "b"]}, ("worker", 1), (2, False)),
        ({"chief": ["c"], "worker": ["a", "b"]}, ("worker", 0), (3, False)),
        ({"chief": ["c"], "worker": ["a"]}, ("chief", 0), (2, True)),
    ],
)
def test_only_one_process_is_the_chief(cluster, task, place, monkeypatch):
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": task[0], "index": task[1]}})
    )
    assert (cluster_size(), is_chief()) == place


def test_a_broken_tf_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{'cluster': 1}")
    with pytest.raises(UserError, match="TF_CONFIG cannot be read"):
        cluster_size()
