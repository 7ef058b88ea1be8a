import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from ssd_tf import load_config, load_dataset
from ssd_tf.cli import main
from ssd_tf.data import sheets, survey, tiles
from ssd_tf.lite.drawing import class_colour
from tests.data import writers
from tests.data.kit import PHOTOS, photos, simple
from tests.data.writers import Labelled


@pytest.fixture
def folder(tmp_path):
    writers.voc(photos(tmp_path / "set"), [*PHOTOS, *simple("lost")])
    return tmp_path / "set"


def test_json_is_alone_on_standard_output_and_needs_no_tensorflow(folder):
    code = (
        "import runpy, sys; sys.modules.update(tensorflow=None, keras=None);"
        "runpy.run_module('ssd_tf.check_data', run_name='__main__')"
    )
    output = subprocess.run([sys.executable, "-c", code, folder, "--json"], capture_output=True, check=True)
    report = json.loads(output.stdout)
    assert (report["images"], report["boxes"], report["classes"]) == (3, 4, ["big dog", "chât", "no"])
    assert report["per_class"]["chât"] == {"boxes": 2, "ignored": 0, "photos": 2}
    assert report["images_without_objects"] == 1
    assert any("lost.xml" in problem for problem in report["problems"])


def test_prints_a_report_and_draws_both_sheets(folder, tmp_path, capsys):
    assert main(["check-data", str(folder), "--out", str(tmp_path / "sheets")]) == 0
    out = capsys.readouterr().out
    assert "Pascal VOC: 3 photos, 4 boxes" in out and "lost.xml" in out
    for name in ("labelled.png", "augmented.png"):
        assert name in out
        assert (np.asarray(Image.open(tmp_path / "sheets" / name)) == class_colour(1)).all(axis=2).any()


def test_a_box_is_drawn_where_it_is(tmp_path):
    writers.voc(photos(tmp_path, simple("a")), simple("a"))
    sheet = np.asarray(sheets.labelled_sheet(load_dataset(tmp_path).train.examples, ["cat"]))
    scale = tiles.TILE / 100
    drawn = (sheet[tiles.CAPTION :] == class_colour(0)).all(axis=2)
    # Each line crosses the box's middle, away from its name.
    xs, ys = np.flatnonzero(drawn[round(20 * scale)]), np.flatnonzero(drawn[:, round(35 * scale)])
    assert np.divide([xs.min(), ys.min(), xs.max(), ys.max()], scale) == pytest.approx(
        [10, 10, 40, 30], abs=1
    )


@pytest.mark.parametrize(("side", "advice"), [(10, "image_size=1280"), (2, "tiles")])
def test_tiny_objects_are_told_which_input_size_would_fit(tmp_path, capsys, side, advice):
    labelled = [Labelled("a.jpg", 800, 800, [("ant", 0, 0, side, side)])]
    writers.coco(photos(tmp_path, labelled), labelled)
    for size, count in ((320, 1), (1280, int(advice == "tiles"))):
        assert main(["check-data", str(tmp_path), "--json", "--set", f"image_size={size}"]) == 0
        assert sum(advice in problem for problem in json.loads(capsys.readouterr().out)["problems"]) == count


def test_objects_go_to_the_nearest_prior():
    config = load_config().updated({"image_size": 100, "priors.sizes": [0.1, 0.4]})
    counts = survey.count_by_prior(np.array([0.07, 0.08, 0.19, 0.21, 1.0]), config)
    assert counts == {"under 7 px": 1, "near the 10 px prior": 2, "near the 40 px prior": 2}
