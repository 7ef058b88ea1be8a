"""The runner as a process, on real streams from ffmpeg."""

import functools
import http.server
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from ssd_tf.errors import UserError
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.sources import open_source

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

FORMATS = {
    "mjpeg": ["-f", "mpjpeg", "-content_type", "multipart/x-mixed-replace;boundary=ffmpeg"],
    "h264": [
        "-c:v",
        "libx264",
        "-tune",
        "zerolatency",
        "-g",
        "10",
        "-f",
        "matroska",
        "-cluster_time_limit",
        "50",
    ],
}


@pytest.fixture
def broadcast(program, spawn, free_port):
    """Serves one colour, at camera pace, to the first who connects."""

    def start(colour, kind="mjpeg"):
        picture = ["-re", "-f", "lavfi", "-i", f"color={colour}:size=160x120:rate=20"]
        output = [*FORMATS[kind], "-listen", "1", f"http://127.0.0.1:{free_port}/live"]
        return spawn(program("ffmpeg"), "-nostdin", "-v", "quiet", *picture, *output)

    return start


@pytest.fixture
def watch(start_camera, model, free_port, wait_until):
    """Starts the runner, again if ffmpeg was not listening yet: a test connection would use up the stream."""
    url = f"http://admin:hunter2@127.0.0.1:{free_port}/live?password=hunter2"

    def attempt(arguments):
        camera = start_camera("--model", model, "--json", *arguments, SSD_TF_SOURCE=url)
        try:
            camera.record()
        except ValueError:
            assert "gives no picture" in camera.note()
            return None
        return camera

    return lambda *arguments: wait_until(lambda: attempt(arguments))


def labels(record):
    return {found["label"] for found in record["detections"]}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_killed_stream_is_picked_up_again_and_its_password_never_shown(broadcast, watch, free_port, kind):
    server = broadcast("red", kind)
    camera = watch()
    assert labels(camera.record()) == {"red"}
    server.kill()
    assert camera.note() == f"Lost http://127.0.0.1:{free_port}; reconnecting."
    broadcast("blue", kind)
    assert camera.note() == f"Reconnected to http://127.0.0.1:{free_port}."
    while labels(camera.record()) != {"blue"}:
        pass
    camera.process.terminate()
    assert camera.wait() == 0
    assert "hunter2" not in "".join(camera.transcript)
    assert sum(not line.startswith("{") for line in camera.transcript) == 2


@pytest.mark.parametrize("name, stream_is_down", [("SIGINT", False), ("SIGTERM", False), ("SIGTERM", True)])
def test_a_signal_leaves_a_playable_video(broadcast, watch, tmp_path, read_video, name, stream_is_down):
    server = broadcast("red")
    camera = watch("--save", tmp_path / "a.mp4")
    start = camera.record()["time"]
    while camera.record()["time"] < start + 0.5:
        pass
    if stream_is_down:
        server.kill()
        assert camera.note().startswith("Lost")
    camera.process.send_signal(getattr(signal, name))
    assert camera.wait() == 0
    frames = read_video(tmp_path / "a.mp4")
    assert frames and frames[-1][90, 40].argmax() == 0


def test_a_signal_ends_a_run_whose_output_is_not_being_read(
    spawn, runner_script, model, video, tmp_path, wait_until
):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x")
    os.set_blocking(writer, True)
    arguments = ["--model", model, "--source", video, "--json", "--save", tmp_path / "out"]
    process = spawn(*runner_script, *arguments, stdout=writer, env=os.environ | {"PYTHONUNBUFFERED": ""})
    wait_until((tmp_path / "out" / "frame-000000.jpg").exists)
    process.terminate()
    assert process.wait(60) == 0
    os.close(reader)
    os.close(writer)


def test_a_stream_that_goes_silent_counts_as_lost(broadcast, watch):
    server = broadcast("red")
    camera = watch()
    server.send_signal(signal.SIGSTOP)
    assert camera.note().startswith("Lost")


def test_an_unreachable_stream_is_one_sentence_without_its_password(start_camera, model, free_port):
    camera = start_camera("--model", model, f"rtsp://admin:hunter2@127.0.0.1:{free_port}/live")
    assert camera.wait() == 2
    assert len(camera.transcript) == 1
    assert camera.transcript[0].startswith(f"error: rtsp://127.0.0.1:{free_port} gives no picture")


def test_a_video_on_a_web_server_is_a_file_and_ends(model, video):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=video.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        source = open_source(url + video.name)
        assert not source.live and len(list(source.frames(threading.Event()))) == 30
        with pytest.raises(UserError, match="gives no picture"):
            open_source(url + "absent.avi")
        server.shutdown()


def test_a_phone_video_stored_on_its_side_is_upright(program, model, video, tmp_path):
    ffmpeg = [program("ffmpeg"), "-v", "error"]
    copy = ["-i", video, "-c", "copy"]
    target = tmp_path / "turned.mov"
    # ffmpeg 6 replaced the second form with the first.
    if subprocess.run([*ffmpeg, "-display_rotation", "90", *copy, target], capture_output=True).returncode:
        subprocess.run([*ffmpeg, *copy, "-metadata:s:v", "rotate=90", target], check=True)
    _, detections = next(Detector(model).stream(target))
    assert detections.xyxy.tolist() == [[0, 0, 48, 96]]


def test_a_window_opens_on_a_display_and_q_closes_it(
    program, spawn, start_camera, model, scene, tmp_path, wait_until
):
    pytest.importorskip("tkinter")
    from PIL import Image, ImageGrab

    screen = spawn(program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset", stdout=subprocess.PIPE)
    with screen.stdout:
        display = f":{int(screen.stdout.readline())}"
    Image.fromarray(scene).save(tmp_path / "a.png")
    camera = start_camera("--model", model, "--source", tmp_path / "a.png", DISPLAY=display)
    wait_until(lambda: ImageGrab.grab(xdisplay=display).getpixel((150, 35)) == (255, 0, 0))
    subprocess.run(
        [program("xdotool"), "mousemove", "50", "50", "key", "q"], env={"DISPLAY": display}, check=True
    )
    assert camera.wait() == 0
    screen.terminate()
    screen.wait()
