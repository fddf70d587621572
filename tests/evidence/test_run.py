import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

DIGEST = hashlib.sha256(b"5").hexdigest()


@pytest.fixture
def served_file(note, tmp_path):
    """A file, and its URL on a loopback server."""
    path = note.write_file(tmp_path / "www/x.txt", "5")
    handler = partial(SimpleHTTPRequestHandler, directory=path.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield path, f"http://127.0.0.1:{server.server_port}/x.txt?token=PRIVATE"
        server.shutdown()


def bind_download(note, url):
    note.bind_claim(
        f"return {{'x': int(run.download_file({url!r}, sha256={DIGEST!r}).read_text())}}"
    )


def test_download_is_cached_and_checked(note, served_file):
    path, url = served_file
    bind_download(note, url)
    (result,) = note.record.verify()
    assert (result.measured, result.mark.receipt.downloads) == ({"x": 5}, {DIGEST: "x.txt"})
    assert "PRIVATE" not in result.mark.receipt.model_dump_json()
    note.write_file(f".claimbook/downloads/{DIGEST}/x.txt", "-5")
    assert note.record.verify(force=True)[0].result.measured == {"x": 5}
    path.unlink()
    assert note.record.verify(force=True)[0].result.measured == {"x": 5}


@pytest.mark.parametrize(("content", "detail"), [("6", "Expected sha256"), (None, "404")])
def test_failed_download_leaves_no_receipt(note, served_file, content, detail):
    path, url = served_file
    path.write_text(content) if content else path.unlink()
    bind_download(note, url)
    (result,) = note.record.verify()
    assert (result.action, result.verdict) == ("could-not-start", "not-run")
    assert detail in result.detail
