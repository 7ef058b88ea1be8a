import csv
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from ssd_tf import Detector

DISCONNECT = """
import keras
def disconnect(self, epoch, logs=None):
    if epoch == 2:
        raise ConnectionError
keras.callbacks.CSVLogger.on_epoch_begin = disconnect
"""


def execute(folder, parameters):
    notebook = nbformat.read(Path(__file__).parents[1] / "notebooks" / "train.ipynb", 4)
    (form,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    form.source += f"\n{parameters}"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}}).execute()


def test_the_notebook_resumes_after_a_disconnect_and_exports(shapes, tmp_path):
    parameters = (
        f"DATA, EPOCHS, CORAL = {str(shapes)!r}, 4, True\nSETTINGS = dict(image_size=64, frozen_blocks=44)"
    )
    with pytest.raises(CellExecutionError, match="ConnectionError"):
        execute(tmp_path, parameters + DISCONNECT)
    execute(tmp_path, parameters)

    folder = tmp_path / "ssd-tf" / "my-detector"
    with (folder / "log.csv").open(encoding="utf-8") as log:
        assert [row["epoch"] for row in csv.DictReader(log)] == ["0", "1", "2", "3"]
    assert len(Detector(folder / "my-detector.tflite").classes) == 3
