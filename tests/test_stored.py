"""Models and runs of other formats."""

import json
import zipfile

import pytest
import yaml

import ssd_tf
from ssd_tf.cli import main
from ssd_tf.lite.shipped import SHIPPED_WEIGHTS
from ssd_tf.stored import FORMAT_VERSION
from ssd_tf.training import trainer
from ssd_tf.training.run import DataChoice, Run
from ssd_tf.training.start import earlier_model


def test_a_model_in_format_1_keeps_the_recipe_that_it_was_trained_with():
    with zipfile.ZipFile(SHIPPED_WEIGHTS) as archive:
        assert json.loads(archive.read("config.json"))["config"]["format"] == 1
    config = ssd_tf.load_model(SHIPPED_WEIGHTS).config
    assert (config.loss.balance, config.train.statistics_are_frozen) == (0, False)
    assert earlier_model(str(SHIPPED_WEIGHTS))[0] == config


@pytest.mark.parametrize("init", ["voc", "none"])
def test_a_run_in_format_1_resumes_with_the_recipe_that_it_began_with(init, shapes, tmp_path, monkeypatch):
    began = ssd_tf.load_config(assignments=["balance=0", "frozen_statistics=false", f"init={init}"])
    run, began = Run(tmp_path), began.adapted_to_init()
    run.start(began, DataChoice([str(shapes)]), ssd_tf.load_dataset(shapes).classes)
    settings = yaml.safe_load(began.to_yaml())
    del settings["loss"]["balance"], settings["train"]["frozen_statistics"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings), "utf-8")
    run.record.write_text(json.dumps(json.loads(run.record.read_bytes()) | {"format": 1}), "utf-8")

    resumed = []

    def stop_at_once(run, config, *_):
        resumed.append(config)
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "train", stop_at_once)
    assert main(["train", "--resume", "--out", str(tmp_path)]) == 130
    assert resumed == [began]


def test_a_newer_format_asks_for_an_upgrade(tmp_path, capsys):
    record = {"format": FORMAT_VERSION + 1, "config": {"unheard_of": 1}}
    Run(tmp_path).record.write_text(json.dumps(record), "utf-8")
    with zipfile.ZipFile(Run(tmp_path).model, "w") as archive:
        archive.writestr("config.json", json.dumps({"config": record}))
    for arguments in (["--resume", "--out", str(tmp_path)], ["--init", str(tmp_path)]):
        assert main(["train", *arguments]) == 2
        assert "newer ssd-tf" in capsys.readouterr().err
    with pytest.raises(ssd_tf.UserError, match="newer ssd-tf"):
        ssd_tf.SSD.from_config(record)
