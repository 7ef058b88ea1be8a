import os
import random
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Keras seeds starting weights from `random`. Unlike a fixture, this precedes a module's fixtures."""
    random.seed(0)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and peer models, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A small generated data set in the VOC layout."""
    from ssd_tf.data.synthetic import write_demo_dataset

    return write_demo_dataset(tmp_path_factory.mktemp("shapes"), train=32, val=8, test=4, size=(160, 128))
