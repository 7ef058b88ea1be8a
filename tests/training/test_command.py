"""`ssd-tf train` as users run, stop and resume it."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import ssd_tf
from ssd_tf.cli import main
from ssd_tf.data.synthetic import write_demo_dataset
from ssd_tf.model.ssd import SSD
from ssd_tf.training.checkpoints import Checkpoints
from ssd_tf.training.run import Run

# Most of the backbone is frozen, which shortens the tracing of the training step.
SMALL = ["--set", "image_size=96", "batch_size=4", "frozen_blocks=44"]
EPOCHS, STEPS = 30, 8


def rows(run):
    with (run / "log.csv").open(encoding="utf-8") as log:
        return list(csv.DictReader(log))


def stop_after(epochs, run, how, *arguments):
    command = [sys.executable, "-m", "ssd_tf.train", "--out", str(run), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not ((run / "log.csv").exists() and len(rows(run)) >= epochs):
        time.sleep(0.01)
    process.send_signal(how)
    output, errors = process.communicate(timeout=120)
    return process.returncode, output, errors


def saved_step(run):
    with np.load(run / "last.npz") as stored:
        return int(stored["optimizer_0"])


@pytest.fixture(scope="module")
def story(shapes, tmp_path_factory):
    """A run that is killed, resumed, interrupted, and resumed to its end."""
    if sys.platform == "win32":
        pytest.skip("Windows cannot send these signals to one process")
    run = tmp_path_factory.mktemp("runs") / "étude 1"
    stop_after(3, run, signal.SIGKILL, "--data", str(shapes), "--epochs", str(EPOCHS), *SMALL)
    killed = rows(run)
    # As if the kill had come between the checkpoint and the files made from it, in mid-write.
    (run / "model.keras").unlink()
    (run / ".draft-last.npz").write_bytes(b"half a file")
    interrupted = stop_after(len(killed) + 3, run, signal.SIGINT, "--resume")
    logged, saved = len(rows(run)), saved_step(run)
    assert main(["train", "--resume", "--out", str(run)]) == 0
    return {"run": run, "killed": killed, "interrupted": interrupted, "logged": logged, "saved": saved}


def test_a_resumed_run_continues_its_log_and_schedule(story):
    log = rows(story["run"])
    assert log[: len(story["killed"])] == story["killed"]
    assert [int(row["epoch"]) for row in log] == list(range(1, EPOCHS + 1))
    assert saved_step(story["run"]) == EPOCHS * STEPS
    rates = [float(row["learning_rate"]) for row in log[2:]]
    assert rates == sorted(rates, reverse=True)
    assert (rates[0], rates[-1]) == pytest.approx((2e-3, 2e-5))


def test_ctrl_c_saves_first_and_stays_quiet(story):
    code, output, errors = story["interrupted"]
    assert code == 130
    assert story["saved"] > story["logged"] * STEPS
    assert "--resume" in output
    assert [line for line in errors.splitlines() if line.strip() and "step" not in line] == []


def test_the_run_folder_holds_the_best_model_and_its_story(story, shapes, capsys):
    run = story["run"]
    names = ["config.yaml", "last.npz", "log.csv", "model.keras", "progress.png", "run.json", "samples.jpg"]
    assert sorted(path.name for path in run.iterdir()) == names
    best = max(
        (row for row in rows(run) if row["val_ap50"]),
        key=lambda r: float(r["val_ap50"]) + float(r["val_ap75"]),
    )
    assert float(best["val_ap50"]) > 30
    assert main(["evaluate", str(run), "--data", str(shapes), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ap50"] == pytest.approx(float(best["val_ap50"]), abs=4)


def test_resuming_restores_every_variable(story, tmp_path):
    run = Run(shutil.copytree(story["run"], tmp_path / "copy"))
    model = ssd_tf.SSD(run.data()[1], run.config())
    model.compile()
    model.plan(EPOCHS * STEPS)
    model.optimizer.build(model.trainable_variables)
    checkpoints = Checkpoints(run, model, None, (32, 8), EPOCHS * STEPS)
    checkpoints.restore()
    checkpoints._save()
    assert any("average" in variable.path for variable in model.optimizer.variables)
    with np.load(run.checkpoint) as again, np.load(story["run"] / "last.npz") as original:
        assert again.files == original.files
        assert all(np.array_equal(again[name], original[name]) for name in original.files)


def test_resume_refuses_other_settings_and_new_classes(story, shapes, tmp_path, capsys):
    resume = ["train", "--resume", "--out", str(story["run"])]
    grown = shutil.copytree(shapes, tmp_path / "grown")
    label = grown / "Annotations" / "train_0000.xml"
    label.write_bytes(label.read_bytes().replace(b"<name>", b"<name>new "))
    for change in (["--set", "batch_size=2"], ["--config", "ssd300"], ["--data", str(grown)]):
        assert main([*resume, *change]) == 2
        assert "--init" in capsys.readouterr().err


def test_a_broken_loss_stops_the_run_and_keeps_the_checkpoint(story, tmp_path, monkeypatch, capsys):
    run = shutil.copytree(story["run"], tmp_path / "copy")
    before, true_loss = (run / "last.npz").read_bytes(), SSD.compute_loss
    monkeypatch.setattr(SSD, "compute_loss", lambda *args, **kwargs: true_loss(*args, **kwargs) * np.nan)
    assert main(["train", "--resume", "--out", str(run), "--epochs", "40"]) == 2
    assert "stopped being finite" in capsys.readouterr().err
    assert (run / "last.npz").read_bytes() == before


def test_export_finds_the_latest_run_and_asks_for_data_once_moved(story, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(story["run"], tmp_path / "runs" / "only")
    assert main(["export", "--int8"]) == 0
    assert "AP50     float" in capsys.readouterr().out
    assert ssd_tf.Detector(run / "model_int8.tflite").input_size == (96, 96)

    assert main(["export", str(shutil.copy(run / "model.keras", tmp_path)), "--int8"]) == 2
    assert "--data" in capsys.readouterr().err


def test_a_run_continued_on_more_data_keeps_its_ids_and_settings_and_repeats(story, shapes, tmp_path):
    more = write_demo_dataset(tmp_path / "more", seed=1, train=8, val=2, test=0, size=(160, 128))
    for label in (more / "Annotations").iterdir():
        label.write_bytes(re.sub(rb"<name>\w+", b"<name>aardvark", label.read_bytes(), count=1))
    command = [
        "train",
        "--data",
        str(shapes),
        "--data",
        str(more),
        "--init",
        str(story["run"]),
        "--epochs",
        "2",
    ]
    assert main([*command, "--out", str(tmp_path / "a"), "--tensorboard"]) == 0
    assert main([*command, "--out", str(tmp_path / "b")]) == 0

    old, new, again = map(ssd_tf.load_model, (story["run"], tmp_path / "a", tmp_path / "b"))
    assert new.classes == [*old.classes, "aardvark"]
    assert (new.config.model.image_size, saved_step(tmp_path / "a")) == (96, 2 * 10)
    assert all(np.array_equal(*pair) for pair in zip(new.get_weights(), again.get_weights(), strict=True))
    (events,) = (tmp_path / "a" / "tensorboard").glob("validation/events*")
    assert b"epoch_ap50" in events.read_bytes()


@pytest.mark.parametrize(("step", "ends"), [(100, True), (99, False)])
def test_patience_ends_a_run_that_no_longer_improves_once_it_has_settled(step, ends, tmp_path):
    model = ssd_tf.SSD(["a"], ssd_tf.load_config(assignments=["patience=2", "image_size=64"]))
    model.compile()
    model.optimizer.iterations.assign(step)
    checkpoints, verdicts = Checkpoints(Run(tmp_path), model, None, (32, 8), 1000), []
    for epoch, ap in enumerate([10, 30, 20, 40, 40, None, 35], start=1):
        checkpoints.rows.append({"epoch": epoch} | ({"val_ap50": ap, "val_ap75": 0} if ap else {}))
        verdicts.append(checkpoints.finished)
    assert verdicts == [False] * 6 + [ends]
