"""An incremental render equals a render without a store or a site."""

import random
import shutil

import pytest

from claimbook import Record
from claimbook.render import search_shards
from tests.conftest import get_entry_path
from tests.render.helpers import read_directory

IDS = [
    *(f"CLAIM-{number:03}" for number in (1, 2, 3, 4, 70)),
    *("LIT-001", "LIT-130", "LIT-tmpabc12", "THEORY-001", "NOTE-001"),
]
FORMER_ID = "CLAIM-900"
TABLE = "\n\n## Claims\n\n| id | claim | strength |\n|-|-|-|\n| C1 | It {} | weak |\n"


def generate_part(rng, name):
    """Return a random front matter line, or for `body` a random text."""
    target = rng.choice([*IDS, FORMER_ID, "NOTE-001.C1"])
    words = " ".join(rng.sample(["tide", "tides", "walked", "walking", "gödel", "agreed"], 2))
    return {
        "title": f"title: {words}",
        "status": f"status: {rng.choice(['Active', 'Active', 'Rejected'])}",
        "tags": f"tags: [{words.split()[0]}]",
        "formerly": f"formerly: [{FORMER_ID}]",
        "publish": "publish: false",
        "body": f"{words} {target}{TABLE.format(words)}",
    }.get(name, f"{name}: {target}")


def assert_equals_clean_render(book, directory, formats):
    ignored = shutil.ignore_patterns("site", ".claimbook")
    clone = Record(shutil.copytree(book.root, directory, ignore=ignored))
    for format in formats:
        book.record.render(format=format)
        clone.render(format=format)
    assert read_directory(book.root / "site") == read_directory(clone.root / "site")


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "formats"), [(0, ["html"]), (1, ["md", "html"])])
def test_random_edits(book, advanced_clock, monkeypatch, tmp_path, seed, formats):
    monkeypatch.setattr(search_shards, "_SHARD_LENGTH", 150)
    rng = random.Random(seed)
    relations = ["rests_on", "supports", "source", "extends", "extended_by", "superseded_by"]
    names = ["body", "body", "title", "status", "tags", "formerly", "publish", *relations]
    parts_by_id = {id: {} for id in IDS}

    def edit_entry(id):
        parts, name = parts_by_id[id], rng.choice(names)
        if name in parts and rng.random() < 0.5:
            del parts[name]
        elif name != "publish" or rng.random() < 0.3:
            parts[name] = generate_part(rng, name)
        header = {"title": "title: T", "status": "status: Active"} | parts
        body = header.pop("body", "")
        book.write_file(get_entry_path(id), "\n".join(["---", *header.values(), "---", body]))

    for id in IDS * 4:
        edit_entry(id)
    for index in range(30):
        id = rng.choice(IDS)
        if rng.random() < 0.15:
            (book.root / get_entry_path(id)).unlink(missing_ok=True)
        else:
            edit_entry(id)
        assert_equals_clean_render(book, tmp_path / str(index), formats)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        # The diagram of CLAIM-001 grows, though neither it nor its dependency is edited.
        (("CLAIM-003", ""), ("CLAIM-003", "supports: CLAIM-002")),
        # While the former id is ambiguous, CLAIM-001 does not cite CLAIM-004.
        (("CLAIM-003", ""), ("CLAIM-003", f"formerly: [{FORMER_ID}]")),
        (("CLAIM-003", f"formerly: [{FORMER_ID}]"), ("CLAIM-003", "")),
        # The new entry is the source of a link that CLAIM-004 declares.
        (("CLAIM-003", ""), ("CLAIM-005", "")),
        (("CLAIM-003", "extends: CLAIM-001"), ("CLAIM-003", "")),
        (("CLAIM-006", "publish: false"), ("CLAIM-006", "title: Unreadable")),
    ],
)
def test_edit_updates_distant_pages(book, advanced_clock, tmp_path, before, after):
    book.write_entry("CLAIM-001", "rests_on: CLAIM-002; rivals: CLAIM-006", f"See {FORMER_ID}.")
    book.write_entry("CLAIM-002")
    book.write_entry("CLAIM-004", f"extended_by: CLAIM-005; formerly: [{FORMER_ID}]")
    book.write_entry(*before)
    book.record.render()
    book.write_entry(*after)
    assert_equals_clean_render(book, tmp_path / "clone", ["html"])


def test_new_template_updates_every_page(note, advanced_clock):
    note.record.render()
    note.write_file("templates/entry.html.j2", "Custom")
    note.record.render()
    assert "Custom" in note.read_file("site/NOTE-001.html")
