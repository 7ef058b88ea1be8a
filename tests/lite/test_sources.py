import importlib.machinery
import itertools
import sys
import threading
import types

import numpy as np
import pytest
from PIL import Image

from ssd_tf.errors import UserError
from ssd_tf.lite import cameras, sources
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.frames import ArrayFrame
from ssd_tf.lite.sources import Live, open_source, public_name
from ssd_tf.lite.stream import Stream


class ScriptedConnection(cameras.Connection):
    def __init__(self, frames):
        self.frames, self.closed = iter(frames), False

    def read(self):
        return next(self.frames, None)

    def close(self):
        self.closed = True


def test_a_video_gives_every_frame_in_order_as_rgb(model, video):
    results = list(Detector(model).stream(video))
    assert [detections.labels for _, detections in results] == [["red"], ["green"], ["blue"]] * 10
    assert [frame[10, 150].argmax() for frame, _ in results] == [0, 1, 2] * 10


def test_leaving_the_loop_ends_the_capture_thread(model, video):
    for _ in Detector(model).stream(video):
        break
    assert "capture" not in [thread.name for thread in threading.enumerate()]


def test_a_bad_photo_is_named_after_the_good_ones_are_done(model, scene, tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        Image.fromarray(scene).save(tmp_path / name)
    (tmp_path / "b.png").write_bytes((tmp_path / "b.png").read_bytes()[:80])
    stream = Detector(model).stream(tmp_path)
    assert [next(stream)[1].labels for _ in range(2)] == [["red"], ["red"]]
    with pytest.raises(UserError, match=r"b\.png"):
        next(stream)


def test_a_camera_faster_than_the_model_gives_its_newest_frame(model, scene):
    busy, delivered, done = threading.Event(), threading.Event(), threading.Event()

    def frames():
        yield ArrayFrame(scene, seconds=0)
        busy.wait()
        yield from (ArrayFrame(scene, seconds=second) for second in range(1, 100))
        delivered.set()
        done.wait()

    results = Stream(Detector(model), Live("camera", lambda: ScriptedConnection(frames()), "")).results()
    assert next(results).frame.time == 0
    busy.set()
    assert delivered.wait(60)
    assert next(results).frame.time == 99
    done.set()
    results.close()


def test_a_lost_camera_is_retried_with_back_off(scene):
    waits = []
    stopped = types.SimpleNamespace(is_set=lambda: False, wait=waits.append)
    frame = ArrayFrame(scene)
    connections = [ScriptedConnection(script) for script in [[frame], *[[]] * 6, [frame], [frame]]]
    frames = Live("camera", iter(connections).__next__, "").frames(stopped)
    assert len(list(itertools.islice(frames, 3))) == 3
    frames.close()
    assert waits == [0.25, 0.5, 1, 2, 4, 8, 8, 0.25]
    assert all(connection.closed for connection in connections)


@pytest.mark.parametrize(
    "url, shown",
    [
        ("rtsp://admin:hunter2@cam:554/live", "rtsp://cam:554"),
        ("rtsp://admin:hun@t/er#2@[::1]/live", "rtsp://[::1]"),
        ("http://cam/video.cgi?user=admin&pwd=hunter2", "http://cam"),
        ("rtsp://cam/user=admin_password=hunter2_channel=1", "rtsp://cam"),
        ("http://cam/video?pwd=x@hunter2", "the http stream"),
        ("rtsp://admin:hunter2/live", "the rtsp stream"),
    ],
)
def test_names_of_streams_hold_no_password(url, shown):
    assert public_name(url) == shown


def test_a_mistyped_url_is_not_repeated():
    with pytest.raises(UserError, match=r"^the source does not exist"):
        open_source("rtsp:/admin:hunter2@cam/live")


@pytest.fixture
def picamera2(monkeypatch):
    """A stand-in written from picamera2's source, showing a red scene."""

    class Picamera2:
        sensor_resolution = (3280, 2464)
        opened = []  # noqa: RUF012
        unplugged = False

        @staticmethod
        def global_camera_info():
            return [
                {"Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.1:1.0-046d:0825", "Num": 0},
                {"Id": "/base/soc/i2c0mux/i2c@1/imx219@10", "Num": 1},
            ]

        def __init__(self, camera_num=0):
            self.info = self.global_camera_info()[camera_num]
            self.stuck = self.closed = False
            self.opened.append(self)

        def create_video_configuration(self, main, raw=None):
            return {"format": "XBGR8888", "size": (1280, 720)} | main

        def configure(self, config):
            self.config = config

        def start(self):
            self.started = True

        def capture_array(self, name="main", wait=None):
            assert self.started and wait, "without a timeout, a loose cable blocks for ever"
            if self.unplugged:
                self.stuck = True
                raise TimeoutError
            pixel = {"BGR888": [255, 0, 0], "RGB888": [0, 0, 255], "XBGR8888": [255, 0, 0, 255]}
            width, height = self.config["size"]
            return np.tile(np.uint8(pixel[self.config["format"]]), (height, width + 16, 1))[:, :width]

        def cancel_all_and_flush(self):
            self.stuck = False

        def close(self):
            assert not self.stuck, "close waits behind the pending capture"
            self.closed = True

    module = types.ModuleType("picamera2")
    module.__spec__, module.Picamera2 = importlib.machinery.ModuleSpec("picamera2", None), Picamera2
    monkeypatch.setitem(sys.modules, "picamera2", module)
    return Picamera2


def test_the_pi_camera_is_found_gives_rgb_and_reconnects(picamera2, model):
    stream = Detector(model).stream()
    frame, detections = next(stream)
    assert frame.shape == (720, 960, 3) and detections.counts() == {"red": 4}
    picamera2.opened[0].unplugged = True
    while len(picamera2.opened) < 2:
        next(stream)
    stream.close()
    assert [(camera.info["Num"], camera.closed) for camera in picamera2.opened] == [(1, True), (1, True)]


def test_a_pi_camera_that_is_not_there(picamera2):
    with pytest.raises(UserError, match="Pi camera 5 gives no picture"):
        open_source("picamera:5")


def test_without_a_pi_camera_the_first_usb_one_that_gives_a_picture_is_used(monkeypatch, scene):
    plugged_in = {2: [ArrayFrame(scene)]}
    monkeypatch.setattr(sources, "find_spec", lambda name: None)
    monkeypatch.setattr(cameras, "connect_usb", lambda n, _: ScriptedConnection(plugged_in.pop(n, [])))
    assert open_source().name == "camera 2"
    with pytest.raises(UserError, match="found no camera"):
        open_source()
