import json

import pytest
from PIL import Image

from ssd_tf import load_config, load_dataset
from ssd_tf.cli import main
from ssd_tf.training.run import DataChoice, Run
from tests.data import writers
from tests.data.kit import photos, simple
from tests.data.writers import save


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


def results(path, labelled):
    document = writers.coco_document(labelled)
    for annotation in document["annotations"]:
        annotation["score"] = 0.9
    return save(path, document)


@pytest.fixture
def folder(tmp_path):
    for split, stems in {"train": "abcdefgh", "val": "ijklmn", "test": "yz"}.items():
        writers.voc(photos(tmp_path / "set" / split, simple(*stems)), simple(*stems))
    return tmp_path / "set"


def test_published_detections_score_as_pycocotools_does(shared, capsys):
    home = shared / "data" / "formats"
    report, _ = evaluate(
        capsys, home / "coco_detections.json", "--data", home / "coco", "--images", home / "images"
    )
    assert (round(report["ap"], 2), round(report["coco_ap50"], 2), report["images"]) == (34.70, 61.00, 100)


def test_a_tflite_file_on_real_photos(shared, capsys):
    home, model = shared / "data" / "formats", shared / "peers" / "coco_ssd_mobilenet_v1_quant.tflite"
    report, notes = evaluate(
        capsys, model, "--data", home / "voc", "--images", home / "images", "--split", "all"
    )
    assert report["per_class"]["person"] > 50
    assert report["per_class"]["tvmonitor"] == 0
    assert "tvmonitor" in notes


def test_scores_validation_by_default_and_plots(folder, tmp_path, capsys):
    found = results(tmp_path / "found.json", simple(*"ijky"))
    report, _ = evaluate(capsys, found, "--data", folder, "--out", tmp_path / "plots")
    assert (report["split"], report["ap50"], report["per_class"]) == ("val", 50, {"cat": 50})
    assert report["confusion"] == [[3, 3], [0, 0]]
    assert all(
        Image.open(tmp_path / "plots" / name).width > 400
        for name in ("curves.png", "confusion.png", "mistakes.jpg")
    )
    assert main(["evaluate", str(found), "--data", str(folder), "--split", "test"]) == 0
    assert "2 photos (test), 2 objects" in capsys.readouterr().out


def test_a_run_is_not_scored_on_photos_it_was_trained_on_without_a_word(folder, tmp_path, capsys):
    run = Run(tmp_path / "run")
    run.start(load_config(), DataChoice([str(folder)], train_split="trainval"), ["cat"])
    found = results(run.folder / "found.json", simple(*"abcdefghijklmn"))
    for data in ([], ["--data", folder]):
        report, notes = evaluate(capsys, found, *data)
        assert report["images"] == len(load_dataset(folder, train_split="trainval").val) < 6
        assert "trained on" not in notes
    assert "were trained on" in evaluate(capsys, found, "--split", "val")[1]


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        ("lost.tflite", [], "lost.tflite does not exist"),
        ("found.json", ["--split", "dev"], "no split 'dev'"),
        ("found.json", ["--split", "test"], "has none of these photos"),
    ],
)
def test_mistakes(folder, tmp_path, capsys, model, more, message):
    results(tmp_path / "found.json", simple("a"))
    assert main(["evaluate", str(tmp_path / model), "--data", str(folder), *more]) == 2
    assert message in capsys.readouterr().err


def test_a_baseline_gates_a_release(folder, tmp_path, capsys):
    better, worse = (
        results(tmp_path / "a.json", simple(*"ijkl")),
        results(tmp_path / "b.json", simple(*"ijk")),
    )

    def compare(new, old, *more):
        return main(["evaluate", str(new), "--data", str(folder), "--baseline", str(old), *more])

    assert compare(better, worse) == compare(worse, better, "--tolerance", "17") == 0
    assert "regression" not in capsys.readouterr().out
    assert compare(worse, better) == 1
    assert "66.7   50.0   -16.7  cat  <- regression" in capsys.readouterr().out
    assert compare(worse, better, "--json") == 1
    assert json.loads(capsys.readouterr().out)["regressions"] == ["cat"]
