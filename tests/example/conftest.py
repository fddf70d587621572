import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from claimbook import Record


@pytest.fixture(scope="module")
def served_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("www")


@pytest.fixture(scope="module")
def create_example(tmp_path_factory, served_directory):
    """A function that copies the example without receipts, and returns its root.

    The copy downloads the authors' files from the given subdirectory of `served_directory`.
    """

    def copy_example(subdirectory):
        root = Record.init(tmp_path_factory.mktemp("example"), example=True).root
        shutil.rmtree(root / "receipts")
        binding_path = root / "evidence/NOTE-782.yaml"
        url = f"http://127.0.0.1:{server.server_port}/{subdirectory}"
        text, count = re.subn(r"(?<=artifact_url: )\S+", url, binding_path.read_text())
        assert count == 1
        binding_path.write_text(text)
        return root

    handler = partial(SimpleHTTPRequestHandler, directory=served_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield copy_example
        server.shutdown()
