import json
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from claimbook.record.importers import http_client

CSL_JSON = "application/vnd.citationstyles.csl+json"
ITEM = {"title": "Maps", "author": [{"family": "Example"}], "abstract": "<jats:p>On maps.</jats:p>"}
CSL_RESPONSE = 200, {"Content-Type": CSL_JSON}, json.dumps(ITEM)
ERROR_ENTRY = """<entry><id>http://arxiv.org/api/errors#incorrect_id_format</id>
<title>Error</title><summary>incorrect id format</summary></entry>"""


def format_entry(arxiv_id):
    return f"""<entry><id>http://arxiv.org/abs/{arxiv_id}v2</id>
    <title>Paper {arxiv_id} on
      $x_i$</title><published>2022-11-01T17:08:44Z</published><summary> An abstract. </summary>
    <author><name>Ada van Example</name></author><author><name>Test Collaboration</name></author>
    <doi xmlns="http://arxiv.org/schemas/atom">10.5555/{arxiv_id}</doi></entry>"""


def create_feed(*entries, status=200):
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'
    return status, {"Content-Type": "application/atom+xml"}, feed


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        if response := self.server.responses.pop(0):  # None drops the connection
            status, headers, body = response
            self.send_response(status)
            for header in ({"Content-Length": len(body.encode())} | headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A loopback server for both services. It records the client's delays in place of sleeping."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.responses, server.delays = [], [], []
        monkeypatch.setenv("CLAIMBOOK_ARXIV_URL", f"http://127.0.0.1:{server.server_port}/query")
        monkeypatch.setenv("CLAIMBOOK_DOI_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # With `time` at 0, the previous request is always as recent as it can be.
        clock = SimpleNamespace(
            time=lambda: 0, monotonic=time.monotonic, sleep=server.delays.append
        )
        monkeypatch.setattr(http_client, "time", clock)
        thread = Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()
    assert server.responses == []


def test_identifiers_are_fetched_once_and_nothing_else_is_sent(book, server):
    server.responses = [
        create_feed(format_entry("math/0301999"), format_entry("2211.00593")),
        (302, {"Location": "/agency/transform"}, ""),
        CSL_RESPONSE,
    ]
    sources = ["arXiv:2211.00593v1", "doi:10.5555/a<1>#b?", "https://arxiv.org/pdf/math.GT/0301999"]
    assert book.list_ids("import", *sources) == ["LIT-001", "LIT-002", "LIT-003"]
    assert [path for path, _ in server.requests] == [
        "/query?id_list=2211.00593,math/0301999&max_results=2",
        "/10.5555/a%3C1%3E%23b%3F",
        "/agency/transform",
    ]
    for _, headers in server.requests:
        assert headers.keys() == {"Host", "Accept", "Accept-Encoding", "User-Agent", "Connection"}
        assert headers["User-Agent"] == "claimbook"
    assert server.requests[2][1]["Accept"] == CSL_JSON
    preprint, article = book.record.show("LIT-1"), book.record.show("LIT-2")
    expected = {
        "title": "Paper 2211.00593 on $x_i$",
        "first_author": "van Example",
        "authors": ["Ada van Example", "Test Collaboration"],
        "published": "2022-11-01",
        "arxiv": "2211.00593",
        "doi": "10.5555/2211.00593",
    }
    assert {name: preprint.fields[name] for name in expected} == expected
    assert article.fields["doi"] == "10.5555/a<1>#b?"
    assert article.body.endswith("## Abstract\n\nOn maps.\n")
    results = book.record.import_(*sources, "doi:10.48550/arXiv.2211.00593")
    assert ([result.action for result in results], len(server.requests)) == (["known"] * 4, 3)


def test_arxiv_requests_are_three_seconds_apart_across_commands(book, server):
    server.responses = [create_feed(format_entry(f"2211.0000{n}")) for n in (1, 2)]
    book("import", "arXiv:2211.00001")
    assert server.delays == []
    book("import", "arXiv:2211.00002")
    assert server.delays == [3]


def test_rejected_arxiv_id_does_not_fail_the_others(book, server):
    rejection = create_feed(ERROR_ENTRY, status=400)
    server.responses = [rejection, rejection, create_feed(format_entry("2211.00593"))]
    results = book.record.import_("arXiv:1234.12345", "arXiv:2211.00593")
    assert [result.action for result in results] == ["failed", "added"]


@pytest.mark.parametrize(
    ("failure", "delay"),
    [
        ((429, {"Retry-After": "17"}, ""), 17),
        ((503, {"Retry-After": "Thu, 01 Jan 1970 00:00:40 GMT"}, ""), 40),
        ((500, {"Retry-After": "soon"}, ""), 2),
        ((200, {"Content-Length": 999}, "{"), 2),
        (None, 2),
    ],
)
def test_temporary_failure_is_retried(book, server, failure, delay):
    server.responses = [failure, CSL_RESPONSE]
    assert book.list_ids("import", "doi:10.5555/a") == ["LIT-001"]
    assert server.delays[0] == delay


def test_no_request_follows_a_long_retry_after(book, server):
    server.responses = [(429, {"Retry-After": "3600"}, "")]
    results = book.record.import_("doi:10.5555/a", "doi:10.5555/b")
    assert ["retry after 3600 seconds" in result.message for result in results] == [True, True]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("source", "responses", "message"),
    [
        ("arXiv:2211.00593", [create_feed()], "returned no paper"),
        ("arXiv:2211.00593", [create_feed("<entry><title/></entry>")], "returned no paper"),
        ("arXiv:2211.00593", [create_feed(format_entry("2211.00001"))], "returned no paper"),
        ("arXiv:2211.00593", [create_feed(ERROR_ENTRY)], "incorrect id format"),
        ("arXiv:2211.00593", [(200, {}, "Rate exceeded.")], "expected an Atom feed"),
        ("arXiv:2211.00593", [(503, {}, "")] * 4, "HTTP status 503"),
        ("doi:10.5555/a", [(204, {}, "")], "has no metadata"),
        ("doi:10.5555/a", [(404, {}, "")], "does not exist"),
        ("doi:10.5555/a", [(406, {}, "")], "does not serve CSL-JSON"),
        ("doi:10.5555/a", [(200, {"Content-Type": "text/html"}, "<p>")], "got text/html"),
        ("doi:10.5555/a", [(*CSL_RESPONSE[:2], "")], "invalid JSON"),
        ("doi:10.5555/a", [(*CSL_RESPONSE[:2], "{}")], "no title"),
        ("doi:10.5555/a", [(*CSL_RESPONSE[:2], " " * (2**24 + 1))], "limit of 16 MiB"),
        ("doi:10.5555/a", [(302, {"Location": "/loop"}, "")] * 5, "HTTP status 302"),
    ],
)
def test_bad_response_is_reported(book, server, source, responses, message):
    server.responses = list(responses)
    error = book.assert_rejected("import", source)
    assert f"{source}: " in error
    assert message in error


@pytest.mark.parametrize("source", ["arXiv:hello", "doi:", "doi:10.5555/a b", "missing.bib"])
def test_invalid_source_is_rejected_before_any_request(book, server, source):
    assert source in book.assert_rejected("import", "doi:10.5555/a", source)
    assert server.requests == []
