import dataclasses
import re
from pathlib import Path

import pytest

from ssd_tf.config import Config, load_config, preset_names
from ssd_tf.errors import UserError


def test_the_default_preset_is_the_defaults():
    assert load_config() == Config()


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_survives_being_saved(name, tmp_path):
    (tmp_path / "saved.yaml").write_text(load_config(name).to_yaml(), encoding="utf-8")
    assert load_config(tmp_path / "saved.yaml") == load_config(name)


def test_assignments_take_full_or_bare_keys_and_exponents():
    config = load_config("ssd512", ["train.batch_size=4", "learning_rate=3e-4", "variances=[0.2, 0.4]"])
    assert (config.train.batch_size, config.train.learning_rate) == (4, 3e-4)
    assert config.priors.variances == (0.2, 0.4)
    assert (config.model.backbone, config.model.image_size) == ("vgg16", 512)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(encoding, tmp_path):
    (tmp_path / "c.yaml").write_bytes("# réglage\r\nmodel:\r\ntrain:\r\n  epochs: 7\r\n".encode(encoding))
    assert load_config(tmp_path / "c.yaml") == Config().updated({"epochs": 7})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", "did you mean train.epochs?"),
        ("model.epochs=3", "did you mean train.epochs?"),
        ("zzz=1", "unknown key 'zzz'"),
        ("epochs", "key=value"),
        ("epochs=0", "whole number of at least 1"),
        ("epochs=2.5", "whole number"),
        ("epochs=true", "whole number"),
        ("learning_rate=.nan", "number of at least"),
        ("learning_rate=0,001", "number of at least"),
        ("variances=[0.1, 0]", "number of at least 0.001"),
        ("variances=[0.1, -0.2]", "number of at least 0.001"),
        ("variances=[0.1]", "list of 2"),
        ("backbone=resnet", "one of mobilenet_v4"),
        ("mirror=2", "true or false"),
        ("sizes=[1, 2", "not valid YAML"),
        ("init=!!python/name:os.system", "not valid YAML"),
    ],
)
def test_a_bad_setting_names_its_cure(assignment, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(assignments=[assignment])


@pytest.mark.parametrize(
    ("preset", "assignments", "frozen"),
    [
        ("edge320", [], True),
        ("edge320", ["frozen_statistics=false"], False),
        ("edge320", ["init=none", "frozen_statistics=true"], False),
        ("ssdlite320", [], False),
        ("ssdlite320", ["frozen_statistics=true"], True),
    ],
)
def test_a_slow_pretrained_backbone_keeps_its_statistics(preset, assignments, frozen):
    assert load_config(preset, assignments).adapted_to_init().train.statistics_are_frozen is frozen


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("train:\n  epochs: 7\ntrain:\n  seed: 1\n", encoding="utf-8")
    with pytest.raises(UserError, match="'train' twice"):
        load_config(tmp_path / "c.yaml")


def test_keys_are_unique_and_documented():
    page = (Path(__file__).parents[1] / "docs" / "config.md").read_text(encoding="utf-8")
    keys = [key.name for section in dataclasses.fields(Config) for key in dataclasses.fields(section.type)]
    assert len(set(keys)) == len(keys)
    assert [key for key in keys if f"`{key}`" not in page] == []
