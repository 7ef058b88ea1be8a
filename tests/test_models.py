import os
import platform

import pytest
import tensorflow  # noqa: F401  Imported first, so that the other tests keep its own choice.

from ssd_tf.models import import_tensorflow


@pytest.mark.parametrize(
    ("machine", "batch", "given", "expected"),
    [
        ("x86_64", 16, None, "1"),
        ("AMD64", 2, None, "1"),
        ("x86_64", 1, None, None),
        ("x86_64", 16, "0", "0"),
        ("aarch64", 16, None, None),
    ],
)
def test_onednn_is_turned_on_only_to_train_batches_on_x86(machine, batch, given, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": given} if given else {})
    monkeypatch.setattr(platform, "machine", lambda: machine)
    import_tensorflow(batch)
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected
