import shutil

import pytest

from ssd_tf import UserError, load_dataset
from ssd_tf.data.splits import MAX_HELD_OUT, hold_out
from ssd_tf.data.synthetic import write_demo_dataset
from tests.data import writers
from tests.data.kit import names, photos, reported, simple
from tests.data.writers import save


def folder_of(folder, *stems):
    writers.voc(photos(folder, simple(*stems)), simple(*stems))
    return folder


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = write_demo_dataset(tmp_path_factory.mktemp("demo"), train=30, val=6, test=4, size=(96, 64))
    lists = folder / "ImageSets" / "Main"
    save(lists / "trainval.txt", (lists / "train.txt").read_bytes() + (lists / "val.txt").read_bytes())
    return folder


def test_defaults_are_train_and_val(demo):
    data = load_dataset(demo)
    assert data.classes == ["cross", "ring", "star"]
    assert data.describe_splits() == "Training on 30 photos (train), validating on 6 (val)."
    assert (len(data.split("Valid")), len(data.split("val+test")), len(data.problems)) == (6, 10, 0)
    with pytest.raises(UserError, match=r"no split 'dev'; choose from all, .*trainval"):
        data.split("dev")


def test_training_on_trainval_holds_validation_out_of_it(demo):
    data = load_dataset(demo, train_split="trainval")
    assert sorted(names(data.train) + names(data.val)) == names(data.split("trainval"))
    assert 1 <= len(data.val) <= 9
    assert "held out of trainval" in data.describe_splits()


def test_a_named_validation_split_is_not_trained_on(demo):
    data = load_dataset(demo, train_split="trainval", val_split="val")
    assert names(data.train) == names(data.split("train"))
    assert len(reported(data, "both training and validation")) == 6


def test_test_is_never_validation(tmp_path):
    folder_of(tmp_path / "train", *"abc")
    folder_of(tmp_path / "test", "z")
    data = load_dataset(tmp_path)
    assert sorted(names(data.train) + names(data.val)) == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_name_that_only_mentions_a_split_is_not_one(tmp_path):
    folder_of(tmp_path / "test tubes", "train_1", "val_1")
    assert load_dataset(tmp_path).split_sizes == {"all": 2}


def test_held_out_photos_keep_their_side_as_data_grows_and_copies_stay_together(tmp_path):
    before = load_dataset(folder_of(tmp_path / "set", *range(60)))
    for suffix in (".jpg", ".xml"):
        for side, copy in ((before.val, "copy of val"), (before.train, "copy of train")):
            shutil.copy(side.examples[0].photo.with_suffix(suffix), tmp_path / "set" / f"{copy}{suffix}")
    after = load_dataset(folder_of(tmp_path / "set", *range(60, 120)))
    assert {*names(before.val), "copy of val.jpg"} <= set(names(after.val))
    assert {*names(before.train), "copy of train.jpg"} <= set(names(after.train))
    assert 4 <= len(after.val) <= 24


def test_roboflow_s_augmented_copies_stay_together(tmp_path):
    data = load_dataset(folder_of(tmp_path, *(f"p{n}_jpg.rf.{copy}" for n in range(20) for copy in "abc")))
    train, val = ({name.partition(".")[0] for name in names(side)} for side in (data.train, data.val))
    assert val and train.isdisjoint(val)


def test_validation_stops_growing(demo):
    example = load_dataset(demo).train.examples[0]
    fields = {name: getattr(example, name) for name in example.__slots__}
    many = [type(example)(**fields | {"fingerprint": n * 2**50}) for n in range(2**14)]
    assert len(hold_out(many)[1]) == MAX_HELD_OUT


def test_a_copy_of_a_validation_photo_is_not_trained_on(tmp_path):
    folder_of(tmp_path / "train", "a", "b")
    shutil.copy(tmp_path / "train" / "a.jpg", folder_of(tmp_path / "val", "c") / "c.jpg")
    data = load_dataset(tmp_path)
    assert (names(data.train), names(data.val)) == (["b.jpg"], ["c.jpg"])
    assert reported(data, "both training and validation", "a.jpg", "c.jpg")


def test_one_photo_trains_with_a_warning(tmp_path):
    data = load_dataset(folder_of(tmp_path, "a"))
    assert len(data.train) == len(data.val) == 1
    assert reported(data, "scores will be too high")
