import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from leafjax.data import plantvillage
from leafjax.data.dataset import load_dataset
from leafjax.errors import LeafjaxError

TOMATO = [f"Tomato___{name}/leaf {n}.JPG" for name in ("Early_blight", "healthy") for n in range(30)]


class Hub(BaseHTTPRequestHandler):
    """Redirects to the zip, as Hugging Face does, and serves ranges of it through the test's `tamper`."""

    def do_GET(self):
        if self.path == "/datasets/mohanty/PlantVillage/resolve/main/data.zip":
            return self.answer(302, {"Location": "/store"}, b"")
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = self.server.zip[start : last + 1]
        self.server.sent.append(len(body))
        headers = {
            "Content-Range": f"bytes {start}-{last}/{len(self.server.zip)}",
            "Content-Length": len(body),
        }
        return self.answer(*self.server.tamper(206, headers, body))

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(lay_out, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, file = lay_out(TOMATO), io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name in TOMATO:
                archive.write(server.folder / name, f"raw/color/{name}")
                if name == TOMATO[29]:
                    archive.writestr("raw/color/Apple___healthy/1.JPG", bytes(1_000_000))
            archive.writestr("raw/segmented/Tomato___healthy/1.jpg", bytes(1_000_000))
            archive.writestr("__MACOSX/raw/color/Tomato___healthy/._1.JPG", b"junk")
        server.zip, server.sent, server.tamper = file.getvalue(), [], lambda *answer: answer
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setattr(plantvillage, "_WAITS", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def assert_whole(hub):
    assert load_dataset("plantvillage", 8).fingerprint == load_dataset(str(hub.folder), 8).fingerprint


def test_only_the_tomato_photos_are_fetched_in_a_few_requests_and_once(hub):
    assert_whole(hub)
    assert len(hub.sent) < 10
    assert sum(hub.sent) < len(hub.zip) / 20
    hub.sent.clear()
    assert_whole(hub)
    assert hub.sent == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda status, headers, body: (status, headers, body[:-50]), "connection failed"),
        (lambda status, headers, body: (status, headers, body[:-50] + bytes(50)), "Bad CRC"),
        (lambda status, headers, body: (503, {}, b""), "503"),
    ],
    ids=["cut", "corrupt", "busy"],
)
def test_a_broken_download_is_refused_and_then_resumed(hub, damage, message):
    first, last = ((hub.folder / name).read_bytes() for name in (TOMATO[0], TOMATO[-1]))
    hub.tamper = lambda *answer: damage(*answer) if last in answer[2] else answer
    with pytest.raises(LeafjaxError, match=message):
        load_dataset("plantvillage", 8)
    hub.tamper = lambda *answer: (404, {}, b"") if first in answer[2] else answer
    assert_whole(hub)


def test_one_failed_request_is_tried_again(hub):
    hub.tamper = lambda *answer: (503, {}, b"") if len(hub.sent) == 3 else answer
    assert_whole(hub)


def test_photos_lost_from_the_download_are_fetched_again(hub):
    folder = plantvillage.tomato_folder()
    (folder / TOMATO[0]).unlink()
    (folder / TOMATO[40]).write_bytes(b"cut")
    assert_whole(hub)


@pytest.mark.parametrize(("status", "message"), [(200, "does not send parts"), (404, "404")])
def test_a_server_without_the_file_or_without_ranges_is_named(hub, status, message):
    hub.tamper = lambda *_: (status, {}, b"")
    with pytest.raises(LeafjaxError, match=rf"127\.0\.0\.1.*{message}"):
        load_dataset("plantvillage", 8)


def test_nothing_is_asked_for_when_offline(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(LeafjaxError, match="HF_HUB_OFFLINE"):
        load_dataset("plantvillage", 8)
    assert hub.sent == []
