"""The site's search, in a browser."""

import itertools
import random
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from claimbook.record.store.search.stemming import stem_words
from claimbook.render import search_index, search_shards
from tests.render.helpers import read_directory


def search_site(page, query):
    page.fill("[name=q]", query)
    expect(page.locator("#hits")).to_have_attribute("aria-busy", "false")
    return page.locator("#hits a").all_inner_texts()


@pytest.fixture
def search_url(book, monkeypatch):
    """A site with many shards, whose 90 entries have random words with a skewed distribution."""
    monkeypatch.setattr(search_shards, "_SHARD_LENGTH", 200)
    rng, words = random.Random(1), [f"w{number}x" for number in range(200)]

    def generate_text(word_count):
        # Keyword search also rewards adjacent words, which the site's index cannot tell.
        weights = [1 / rank for rank in range(1, 201)]
        return " and ".join(rng.choices(words, weights, k=word_count))

    for number in range(1, 91):
        id = f"{'LIT' if number % 3 else 'THEORY'}-{number:03}"
        header = f"title: {generate_text(3)}\nsummary: {generate_text(5)}"
        directory = "literature.d" if number % 3 else "theory.d"
        text = f"---\n{header}\n---\ncommon {generate_text(rng.randrange(20, 200))}"
        book.write_file(f"record/{directory}/{id}.md", text)
    book.record.render()
    return (book.root / "site/search.html").as_uri()


def test_search_matches_stems_prefixes_and_ids(get_page_url, note, page):
    note.write_entry("TERM-tmpab123", "", "潮汐の観測, ΟΔΟΣ, ﬁne–tuning, Æon and interpretation")
    note.record.render()
    page.goto(get_page_url("index"))
    page.fill("[name=q]", "godel")
    page.keyboard.press("Enter")
    expect(page.locator("#hits a")).to_have_text(["LIT-001"])
    for query, expected_ids in [
        ("harbours godel", ["LIT-001", "LIT-002"]),
        ("too", ["LIT-002"]),
        ("lit-2", ["LIT-002", "CLAIM-001"]),
        ("hidden", []),
        ("<img src=zzz>", []),
        ("constructor __proto__", []),
        *((query, ["TERM-tmpab123"]) for query in ["観測", "汐", "οδος", "fine-tuned", "aeon"]),
        *((query, ["TERM-tmpab123"]) for query in ["interpreta", "inter*", "term-tmpab123"]),
        ("汐観", []),
        ("effects real", ["NOTE-001"]),
    ]:
        assert search_site(page, query) == expected_ids, query
    assert sorted(search_site(page, "HARB")) == ["LIT-001", "LIT-002"]
    assert search_site(page, "note-1.c2") == ["NOTE-001"]
    page.click("#hits a")
    assert "A reading of LIT-001 About lit-001" in page.inner_text("header")


def test_ranking_equals_that_of_keyword_search(book, search_url, page):
    page.goto(search_url)
    for query in ("w20x", "w0x", "w2x and w70x", "w30x w45x", "w15x w60x w61x", "common w90x"):
        hits = book.record.search(query, mode="keyword", limit=20)
        assert search_site(page, query) == [hit.id for hit in hits], query


def test_query_loads_only_the_shards_of_its_terms(book, search_url, page):
    filenames = []
    page.on("request", lambda request: filenames.append(Path(urlsplit(request.url).path).name))
    page.goto(f"{search_url}?q={quote('w150x w77x')}")
    expect(page.locator("#shown")).to_contain_text("found")
    assert len(list(book.root.glob("site/search/terms_*"))) > 30
    assert sum(name.startswith("terms_") for name in filenames) == 2
    assert search_site(page, "w*") == []
    assert "type more letters" in page.inner_text("#shown")


def test_search_state_is_in_the_url(search_url, page):
    page.goto(search_url)
    assert len(search_site(page, "common")) == 20
    page.select_option("[name=kind]", label="THEORY (30)")
    page.get_by_label("Next page").click()
    expect(page.locator("#shown")).to_have_text("21–30 of 30 found")
    page.click("#hits a")
    page.go_back()
    assert page.url == f"{search_url}?q=common&kind=THEORY&page=2"
    expect(page.locator("#hits a")).to_have_text([re.compile("^THEORY-")] * 10)


@pytest.mark.parametrize("pattern", ["index.js", "terms_*", "hits_*"])
def test_missing_shard_is_reported(book, search_url, browser, pattern):
    for path in (book.root / "site/search").glob(pattern):
        path.unlink()
    with browser.new_page() as page:
        page.goto(search_url)
        assert search_site(page, "common") == []
        assert re.search(f"search/{pattern}.* could not be loaded", page.inner_text("#shown"))
        book.record.render()
        page.reload()
        assert len(search_site(page, "common")) == 20


def test_shard_of_another_build_is_reported(note, get_page_url, page):
    page.goto(get_page_url("search"))
    note.write_entry("CASE-001")
    note.record.render()
    assert search_site(page, "harbours") == []
    assert "is from another build" in page.inner_text("#shown")


def test_stemmer_equals_that_of_sqlite(get_page_url, page):
    documents = (Path(__file__).parents[2] / "docs").glob("*.md")
    words = {word for path in documents for word in re.findall("[a-z0-9]+", path.read_text())}
    suffixes = re.findall(
        "[a-z]+(?=>)", (Path(search_index.__file__).parents[1] / "templates/stemmer.js").read_text()
    )
    stems = ["", "a", "y", "t", "ab", "hop", "say", "fizz", "boyy", "control", "gener", "relat"]
    endings = ["", "s", "es", "ies", "sses", "ed", "eed", "ing", "y", "e"]
    words |= set(map("".join, itertools.product(stems, ["", *suffixes], endings))) - {""}
    page.goto(get_page_url("search"))
    actual = page.evaluate("text => text.split(' ').map(stemWord).join(' ')", " ".join(words))
    pairs = zip(words, actual.split(" "), stem_words(list(words)), strict=True)
    assert [(word, stem, expected) for word, stem, expected in pairs if stem != expected] == []


def test_edit_rewrites_few_files_of_the_index(book, search_url):
    before = read_directory(book.root / "site/search")
    book.replace_text("record/literature.d/LIT-001.md", "common", "common common")
    book.record.render()
    after = read_directory(book.root / "site/search")
    assert sum(data != before.get(name) for name, data in after.items()) == 2
