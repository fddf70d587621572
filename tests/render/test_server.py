"""The development server."""

import re
from http.client import HTTPConnection
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from claimbook.record.store.database import Store
from claimbook.render import server
from tests.processes import wait_until
from tests.render.helpers import NOTE_PATH, read_directory


def test_page_reloads_when_an_entry_receipt_or_template_changes(note, browser):
    with note.record.serve(0) as url, browser.new_page() as page:
        page.goto(url + "NOTE-001.html")
        note.record.set("NOTE-1", title="Another title")
        expect(page.locator("h1")).to_have_text("Another title", timeout=30_000)
        note.bind_claim("return {'x': 1}")
        note.record.verify()
        expect(page.locator("#c1 .mark")).to_have_text("◐ holds", timeout=30_000)
        note.write_file("templates/entry.html.j2", "{{ oops }}")
        expect(page.locator("body")).to_contain_text("entry.html.j2:1", timeout=30_000)
    assert not (note.root / "site").exists()


def test_server_exposes_only_site_files_on_loopback(note):
    with note.record.serve(0) as url:
        host = url.split("/")[2]

        def get_status(path, **headers):
            connection = HTTPConnection(host)
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

        assert host.startswith("127.0.0.1:")
        assert [get_status(path) for path in ("/", "/NOTE-001.html", "/site.css")] == [200] * 3
        external_paths = "/../store.sqlite", "/%2e%2e/store.sqlite", "/search/", "//etc/hostname"
        assert {get_status(path) for path in external_paths} == {404}
        assert get_status("/", Host="example.org") == 403
        assert "cannot listen" in note.assert_rejected("serve", "--port", host.partition(":")[2])
        note.record.set("NOTE-1", publish=False)
        wait_until(lambda: get_status("/NOTE-001.html") == 404)


def fetch_note_page(url):
    with urlopen(url + "NOTE-001.html") as response:
        return response.read().decode()


@pytest.fixture
def no_periodic_refresh(monkeypatch):
    monkeypatch.setattr(server, "_MARK_CHECK_INTERVAL_SECONDS", 3600)


@pytest.fixture
def watch_results(monkeypatch):
    """The values that the server's directory watch has yielded."""
    results, watch_directory = [], server._watch_directory

    def record_results(*arguments):
        for paths in watch_directory(*arguments):
            yield paths
            results.append(paths)

    monkeypatch.setattr(server, "_watch_directory", record_results)
    return results


def bind_to_data_file(note, path):
    path.write_text("1")
    note.bind_claim(f"return {{'x': int(open({str(path)!r}).read())}}")
    note.record.verify()


@pytest.mark.slow
def test_file_events_trigger_a_refresh(note, no_periodic_refresh, watch_results):
    bind_to_data_file(note, note.root / "data.txt")
    changes = [
        ("data.txt", "2", "data.txt changed"),
        ("claimbook.yaml", "title: Tides", "Tides"),
        (
            "evidence/NOTE-001.yaml",
            "C1: {script: n/c1.py, holds_if: [x > 0], covers: Half}",
            "Half",
        ),
        ("templates/entry.html.j2", "Overridden", "Overridden"),
    ]
    with note.record.serve(0) as url:
        wait_until(lambda: watch_results)
        for path, text, expected in changes:
            assert expected not in fetch_note_page(url)
            note.write_file(path, text)
            wait_until(lambda expected=expected: expected in fetch_note_page(url))


def test_periodic_refresh_detects_data_outside_the_record(
    note, tmp_path, monkeypatch, watch_results
):
    monkeypatch.setattr(server, "_MARK_CHECK_INTERVAL_SECONDS", 0.2)
    bind_to_data_file(note, tmp_path / "data.txt")
    with note.record.serve(0) as url:
        wait_until(lambda: watch_results)
        assert "data.txt changed" not in fetch_note_page(url)
        (tmp_path / "data.txt").write_text("2")
        wait_until(lambda: "data.txt changed" in fetch_note_page(url))


def test_server_reads_nothing_until_a_change(note, monkeypatch, watch_results):
    monkeypatch.setattr(server, "_MARK_CHECK_INTERVAL_SECONDS", 0)
    calls, read = [], Store.read
    monkeypatch.setattr(Store, "read", lambda *args: calls.append(1) or read(*args))
    with note.record.serve(0) as url:
        wait_until(lambda: watch_results)
        fetch_note_page(url)
        calls.clear()
        watch_results.clear()
        note.write_file(".claimbook/extra.md", "Text")
        wait_until(lambda: len(watch_results) >= 3)
        fetch_note_page(url)
    assert calls == []


def test_page_explains_a_broken_or_deleted_entry_and_recovers(note, browser):
    text = note.read_file(NOTE_PATH)
    with note.record.serve(0) as url, browser.new_page() as page:
        page.goto(url + "NOTE-001.html")
        for break_entry, explanation in [
            (lambda: note.replace_text(NOTE_PATH, "title:", "title: [<b>"), f"{NOTE_PATH}:"),
            ((note.root / NOTE_PATH).unlink, "its file was deleted"),
        ]:
            break_entry()
            expect(page.get_by_role("alert")).to_contain_text(explanation, timeout=30_000)
            note.write_file(NOTE_PATH, text)
            expect(page.locator("h1")).to_have_text("A reading", timeout=30_000)


def test_page_reloads_only_if_it_changes(note, page):
    note.write_entry("LIT-001")
    with note.record.serve(0) as url:
        page.goto(url + "NOTE-001.html")
        page.evaluate("window.isOriginal = true")
        note.record.set("LIT-1", title="Another title")
        for _ in range(2):
            page.wait_for_event("response", lambda response: "/live/wait" in response.url)
            note.write_file("templates/notes.md", "Unrelated")
        assert page.evaluate("window.isOriginal")
        note.write_file("templates/site.css", "h1 { color: rgb(1, 2, 3) }")
        expect(page.locator("h1")).to_have_css("color", "rgb(1, 2, 3)", timeout=30_000)
        page.goto("about:blank")


@pytest.mark.slow
def test_served_pages_of_a_linked_record_equal_rendered_pages(book, generate_record):
    generate_record(60, 7)
    book.record.supersede("THEORY-1", "THEORY-2")
    book.record.set("LIT-2", publish=False)
    assert_served_as_rendered(book)


def test_served_files_equal_rendered_files(note):
    figure = "from matplotlib.figure import Figure; run.figure('A line', Figure())"
    note.bind_claim(f"{figure}; return {{'x': 1}}")
    note.record.verify()
    assert_served_as_rendered(note)


def assert_served_as_rendered(book):
    book.record.render()
    with book.record.serve(0) as url:
        for filename, data in read_directory(book.root / "site").items():
            with urlopen(url + filename) as response:
                served = response.read().partition(b'<script src="/live/')[0]
            assert served == re.sub(rb"^.* Rendered by claimbook .*\n", b"", data), filename


def test_changes_are_detected_after_an_undecodable_filename(
    note, no_periodic_refresh, watch_results
):
    with note.record.serve(0) as url:
        wait_until(lambda: watch_results)
        try:
            note.write_file("caf\udce9.txt", "Text")
        except OSError:
            pytest.skip("the file system rejects undecodable filenames")
        wait_until(lambda: any(watch_results))
        note.record.set("NOTE-1", title="Another title")
        wait_until(lambda: "Another title" in fetch_note_page(url))
