import numpy as np
import pytest

from ssd_tf import Detector
from ssd_tf.lite.shipped import SHIPPED, model_path


@pytest.mark.parametrize(("name", "side"), [("small", 160), ("medium", 288), ("large", 416)])
def test_each_size_opens_by_name_with_the_same_classes(name, side):
    detector = Detector(name)
    assert (detector.input_size, detector.classes) == ((side, side), Detector().classes)
    assert not len(detector(np.full((90, 120, 3), 128, np.uint8)))


def test_a_users_own_run_wins_over_a_shipped_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()
    assert (model_path("small").resolve(), model_path("large")) == (tmp_path / "small", SHIPPED["large"])
