import http.client
import io
import json
import socket
import threading
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from ssd_tf.errors import UserError
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.frames import ArrayFrame
from ssd_tf.lite.preview import Preview
from ssd_tf.lite.server import PageServer, serving
from ssd_tf.lite.stream import Result

HOSTILE = '<img src=x onerror="document.title=1">é'


@pytest.fixture
def preview(model, scene):
    preview = Preview("camera 0")
    preview.publish(Result(0, ArrayFrame(scene), Detector(model)(scene)))
    return preview


def get(url, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def status_of(url, path, **headers):
    with closing(get(url, path, **headers)) as response:
        return response.status


def next_picture(response):
    assert response.readline() == b"--frame\r\n"
    length = int(http.client.parse_headers(response)["Content-Length"])
    return np.asarray(Image.open(io.BytesIO(response.read(length + 2))))


def test_the_stream_is_annotated(preview):
    with serving(preview, "127.0.0.1", 0) as url, closing(get(url, "/stream.mjpg")) as response:
        picture = next_picture(response)
        assert json.load(get(url, "/status.json"))["frame"] == 0
    assert picture[35, 150].argmax() == 0 and np.median(picture[2:12, 102:140, 1]) > 150


@pytest.mark.parametrize("host", ["0.0.0.0", "", "192.0.2.7", "pi.local"])
def test_any_other_address_needs_the_printed_token(preview, monkeypatch, host):
    def bind_to_loopback_anyway(server):
        server.socket.bind(("127.0.0.1", 0))
        server.server_address = server.socket.getsockname()

    monkeypatch.setattr(PageServer, "server_bind", bind_to_loopback_anyway)
    with serving(preview, host, 0) as url:
        query = urlsplit(url).query
        assert len(query) > len("token=") + 20
        for path in ("/", "/status.json", "/stream.mjpg"):
            wrong = [status_of(url, path + given) for given in ("", "?token=", "?token=%C3%A9", f"?{query}x")]
            assert wrong == [403] * 4
        assert status_of(url, f"/?{query}") == status_of(url, f"/status.json?{query}") == 200


def test_loopback_needs_no_token_but_refuses_other_names(preview):
    with serving(preview, "127.0.0.1", 0) as url:
        assert url.startswith("http://127.0.0.1:") and "token" not in url
        assert status_of(url, "/") == status_of(url, "/", Host="localhost:8000") == 200
        assert status_of(url, "/status.json", Host="example.test") == 403
        assert status_of(url, "/server.py") == 404
        with pytest.raises(UserError, match="choose another --port"):
            PageServer(preview, "127.0.0.1", urlsplit(url).port)


def test_a_viewer_that_never_reads_holds_up_nobody(preview):
    noise = np.random.default_rng(0).integers(0, 256, (1200, 1200, 3), np.uint8)  # More than sockets buffer.
    detections = preview.latest.detections
    preview.publish(Result(1, ArrayFrame(noise), detections))
    with serving(preview, "127.0.0.1", 0) as url, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", urlsplit(url).port))
        stalled.sendall(b"GET /stream.mjpg HTTP/1.0\r\n\r\n")
        while b"image/jpeg" not in stalled.recv(4096):
            pass
        preview.publish(Result(2, ArrayFrame(noise[:50, :60]), detections))
        with closing(get(url, "/stream.mjpg")) as response:
            assert next_picture(response).shape == (50, 60, 3)


def test_detection_does_not_wait_for_a_viewers_drawing(preview):
    drawing, released = threading.Event(), threading.Event()

    class SlowResult(Result):
        def annotated(self):
            drawing.set()
            assert released.wait(20), "publish waited for the drawing"
            return super().annotated()

    result = preview.latest
    viewer = threading.Thread(target=preview.jpeg, args=[SlowResult(1, result.frame, result.detections)])
    viewer.start()
    drawing.wait()
    preview.publish(result)
    assert viewer.is_alive()
    released.set()
    viewer.join()


def test_an_outage_shows_and_does_not_lower_the_frame_rate_afterwards(preview, monkeypatch):
    result, preview = preview.latest, Preview("camera 0")

    def status_at(*arrivals, now):
        monkeypatch.setattr("ssd_tf.lite.preview.monotonic", iter([*arrivals, now]).__next__)
        for _ in arrivals:
            preview.publish(result)
        return preview.status()

    live = {"source": "camera 0", "receiving": True, "frame": 0, "fps": 10, "counts": {"red": 1}}
    assert status_at(0, 0.1, 0.2, now=0.3) == live
    assert status_at(now=9) == live | {"receiving": False, "fps": 0, "counts": {}}
    assert status_at(20, 20.1, now=20.2) == live


def test_the_page_in_chromium(program, start_camera, make_model, scene, tmp_path, free_port):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = program("chromium")
    for index in range(200):  # Photos play at one a second.
        Image.fromarray(scene).save(tmp_path / f"{index}.png")
    model = make_model(labels=[HOSTILE, "green", "blue"])
    arguments = ["--model", model, "--source", tmp_path, "--serve", "--port", free_port]
    camera = start_camera(*arguments, SSD_TF_TOKEN="a b&c")
    url = camera.note().removeprefix("Live page: ")
    assert url == f"http://127.0.0.1:{free_port}/?token=a%20b%26c"
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(url, wait_until="domcontentloaded")
        playwright.expect(page.locator("td")).to_have_text([HOSTILE, "1"])
        playwright.expect(page.locator("#picture")).to_have_js_property("naturalWidth", 200)
        playwright.expect(page.locator("#fps")).not_to_have_text("0.0")
        assert page.locator("img").count() == 1 and page.title() == "ssd-tf camera"

        camera.process.kill()
        playwright.expect(page.locator("#state")).to_contain_text("does not answer")
        for index in range(200):
            Image.fromarray(scene[:, 40:]).save(tmp_path / f"{index}.png")
        start_camera(*arguments, SSD_TF_TOKEN="a b&c")
        playwright.expect(page.locator("#picture")).to_have_js_property("naturalWidth", 160)
