"""The `camera` and `predict` commands on files."""

import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ssd_tf.cli import main
from ssd_tf.errors import UserError
from ssd_tf.lite import drawing
from ssd_tf.lite.detections import Detections
from ssd_tf.lite.frames import ArrayFrame
from ssd_tf.lite.saving import VideoSaver
from ssd_tf.lite.stream import Result

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and file size limits")


@pytest.fixture
def camera(model, video, capfd):
    def run(*arguments):
        words = ["camera", "--no-window", "--model", model, "--source", video, *arguments]
        return main([str(word) for word in words]), *capfd.readouterr()

    return run


@pytest.fixture
def photo(tmp_path, scene):
    (tmp_path / "photos").mkdir()
    Image.fromarray(scene).save(tmp_path / "photos" / "café.jpg")
    return tmp_path / "photos" / "café.jpg"


def test_json_is_a_line_a_frame_and_nothing_else(camera):
    code, out, err = camera("--json", "--classes", "Green,blue", "--max-frames", "4")
    records = [json.loads(line) for line in out.splitlines()]
    assert (code, err) == (0, "")
    assert [(record["frame"], record["time"]) for record in records] == [(i, i / 10) for i in range(4)]
    assert [[found["label"] for found in r["detections"]] for r in records] == [[], ["green"], ["blue"], []]
    assert records[1]["detections"][0]["box"] == [96, 0, 192, 48]


def test_a_video_that_was_cut_short_is_reported(camera, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    code, out, err = camera("--json")
    assert code == 0 and f"ended after {len(out.splitlines())} of about 30 frames" in err


def test_counts_are_printed_when_they_change(camera):
    _, out, _ = camera("--classes", "red", "--max-frames", "4")
    assert out.splitlines() == ["frame 0: 1 red", "frame 1: nothing", "frame 3: 1 red"]


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "a.webm", "new/é.mov"])
def test_a_saved_video_has_every_frame_annotated(camera, tmp_path, read_video, name):
    code, _, err = camera("--save", tmp_path / name)
    assert (code, err.splitlines()) == (0, [f"Saved {tmp_path / name}"])
    frames = read_video(tmp_path / name)
    assert [frame[30, 150].argmax() for frame in frames] == [0, 1, 2] * 10
    assert np.median(frames[0][2:12, 98:130, 1]) > 150  # The green label, on the red quarter.


def test_nothing_is_ever_overwritten(camera, photo, video, model):
    before = photo.read_bytes(), video.read_bytes()
    assert camera("--save", video)[0] == 0
    assert camera("--source", photo, "--save", photo)[0] == 0
    assert main(["predict", str(model), str(photo), "--out", str(photo.parent)]) == 0
    assert (photo.read_bytes(), video.read_bytes()) == before
    assert {path.name for path in photo.parent.iterdir()} == {"café.jpg", "café-2.jpg", "café-3.jpg"}
    assert video.with_stem("turns-2").stat().st_size


def test_a_video_saved_as_photos(camera, tmp_path):
    camera("--save", tmp_path / "out", "--max-frames", "2")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "frame-000000.jpg",
        "frame-000001.jpg",
    ]


def test_a_live_recording_plays_in_real_time(tmp_path, scene, read_video):
    saver = VideoSaver(tmp_path / "a.avi", types.SimpleNamespace(live=True, fps=8))
    nothing = Detections.from_normalised([], [], [], [], 200, 100)
    slow, fast, after_outage = np.arange(0, 2, 1 / 2), np.arange(2, 4, 1 / 32), [500.0]
    for second in [*slow, *fast, *after_outage]:
        saver.write(Result(0, ArrayFrame(scene[: 100 - 20 * (second > 3)], seconds=second), nothing))
    saver.close()
    assert len(read_video(tmp_path / "a.avi")) == 4 * 8 + 8 + 1


def test_collected_frames_are_clean_and_load_as_training_data(camera, make_model, tmp_path):
    from ssd_tf import load_dataset

    make_model(labels=["<r&d>", "grün", "blue"])
    camera("--collect", tmp_path / "found", "--collect-every", "0.95", "--classes", "<r&d>", "grün")
    data = load_dataset(tmp_path / "found")
    examples = [*data.train.examples, *data.val.examples]
    assert set(data.classes) == {"<r&d>", "grün"} and len(examples) == 3
    for example in examples:
        np.testing.assert_allclose(example.boxes, [[0.5, 0, 1, 0.5]])
    for path in (tmp_path / "found" / "JPEGImages").iterdir():
        assert np.asarray(Image.open(path))[2:40, 100:180].std(axis=(0, 1)).max() < 5


def test_nothing_is_drawn_unless_someone_is_looking(camera, monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(drawing, "draw", lambda image, _: drawn.append(1) or image)
    assert camera("--json", "--serve", "--port", "0")[0] == 0
    assert not drawn
    camera("--save", tmp_path / "a.avi")
    assert len(drawn) == 30


def test_benchmark_names_each_stage_and_keeps_json_pure(camera):
    _, out, err = camera("--benchmark", "--json")
    assert len([json.loads(line) for line in out.splitlines()]) == 30
    assert {"capture", "resize", "detect", "report"} <= {line.split()[0] for line in err.splitlines()}


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--source", "absent.mp4"], "absent.mp4 does not exist"),
        (["--source", "broken.mp4"], "broken.mp4 cannot be read as a video"),
        (["--source", "broken.jpg"], "broken.jpg is not a photo"),
        (["--source", "empty"], "empty holds no photos"),
        (["--classes", "gren"], "did you mean 'green'?"),
        (["--save", "a.gif"], "cannot save a.gif"),
        (["--save", "broken.jpg/a.mp4"], "cannot write broken.jpg"),
        (["--labels", "absent.txt"], "absent.txt"),
        (["--serve", "--port", "70000"], "choose another --port"),
    ],
)
def test_a_mistake_gets_one_sentence(camera, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    for name in ("broken.mp4", "broken.jpg"):
        Path(name).write_bytes(bytes(range(256)))
    code, out, err = camera(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_filling_disk_leaves_a_playable_video(camera, tmp_path, monkeypatch, read_video):
    free = iter([10**9] * 12 + [10**6] * 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=next(free)))
    code, _, err = camera("--save", tmp_path / "a.mp4")
    assert code == 2 and "the disk is full" in err
    assert len(read_video(tmp_path / "a.mp4")) == 12


@linux_only
@pytest.mark.parametrize("option, name", [("--save", "a.mp4"), ("--save", "out"), ("--collect", "out")])
def test_a_refused_write_is_reported_and_leaves_no_half_photo(
    runner_script, model, video, tmp_path, option, name
):
    command = ["prlimit", "--fsize=500", *runner_script, "--model", model, "--source", video]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*command, option, tmp_path / name], capture_output=True, env=environment)
    assert done.returncode == 2 and b"free some space" in done.stderr and b"Traceback" not in done.stderr
    assert not list(tmp_path.rglob("*.jpg"))


@linux_only
def test_json_to_a_full_disk(runner_script, model, video):
    with Path("/dev/full").open("wb") as full:
        command = [*runner_script, "--model", model, "--source", video, "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"No space left" in done.stderr


def test_a_closed_pipe_ends_the_run_quietly(runner_script, model, video):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*runner_script, "--model", model, "--source", video, "--json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_unwritten_video_leaves_no_empty_file(tmp_path):
    VideoSaver(tmp_path / "a.mp4", types.SimpleNamespace(live=False, fps=10)).close()
    assert not list(tmp_path.iterdir())
    with pytest.raises(UserError, match="cannot write"):
        VideoSaver(tmp_path / f"{'a' * 300}.mp4", None)


def test_predict_takes_photos_and_folders(model, photo, tmp_path, capfd):
    words = ["predict", model, photo, photo.parent, "--json", "--out", tmp_path / "out"]
    assert main([str(word) for word in words]) == 0
    records = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [(r["path"], r["detections"][0]["box"]) for r in records] == [(str(photo), [100, 0, 200, 50])] * 2
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_prelabels_read_back_as_data(model, photo, tmp_path):
    from ssd_tf import load_dataset

    for threshold in ("0.5", "1"):  # The second finds nothing, and is kept all the same.
        assert (
            main(
                [
                    "predict",
                    str(model),
                    str(photo),
                    "--prelabel",
                    str(tmp_path / threshold),
                    "--threshold",
                    threshold,
                ]
            )
            == 0
        )
    assert load_dataset(tmp_path / "0.5").split("all").examples[0].pixel_boxes[0].tolist() == [
        100,
        0,
        200,
        50,
    ]
    assert len(list((tmp_path / "1" / "Annotations").iterdir())) == 1
