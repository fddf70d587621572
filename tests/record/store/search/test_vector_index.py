import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from model2vec import StaticModel

from claimbook import Record
from claimbook.record.store.search import embedding_model


@pytest.fixture
def terms(book):
    for title in ("An automobile", "A physician", "A river"):
        book.record.add("term", title)
    return book


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["car"], ["TERM-001"]),
        (["car", "--mode", "semantic"], ["TERM-001"]),
        (["car", "--mode", "keyword"], []),
        (["car river"], ["TERM-003", "TERM-001"]),
        (["car river", "--match", "all"], []),
        (["river", "--match", "all", "--mode", "semantic"], ["TERM-003"]),
        (['"car"'], []),
        (["car*"], []),
        (["car", "--kind", "note"], []),
        (["unknown"], []),
    ],
)
def test_mode_selects_the_hits(terms, install_model, arguments, expected):
    install_model()
    assert terms.list_ids("search", *arguments) == expected


def test_best_passage_ranks_a_hit_and_is_its_snippet(book, install_model):
    install_model()
    filler = "lorem " * 600
    book.write_entry("TERM-001", body=f"automobile {filler} ipsum")
    book.write_entry("TERM-002", body=f"automobile {filler} {'quick automobile ' * 40}")
    first, second = book.record.search("fast car")
    assert (first.id, second.id) == ("TERM-002", "TERM-001")
    assert "automobile" in second.snippet


def test_hits_beyond_the_reranked_ones_have_snippets(book, install_model):
    install_model()
    for number in range(1, 41):
        book.write_entry(f"TERM-{number:03}", body="An automobile")
    assert [hit.snippet for hit in book.record.search("car")] == ["An automobile"] * 40


def test_like_finds_a_synonym(terms, install_model):
    install_model()
    terms.record.add("theory", "Car")
    assert terms.list_ids("search", "--like", "theory-1") == ["TERM-001"]


def test_resident_vectors_follow_other_processes_and_models(terms, install_model):
    def search_car():
        return [hit.id for hit in terms.record.search("car")]

    install_model()
    assert search_car() == ["TERM-001"]
    terms.write_entry("TERM-001", body="river")
    terms.write_entry("TERM-002", body="automobile")
    Record(terms.root).search("car")
    assert search_car() == ["TERM-002"]
    shutil.rmtree(terms.root / ".claimbook")
    terms.write_entry("TERM-002", body="doctor")
    assert search_car() == []
    install_model([["doctor", "car"], ["river"], ["."]], "b" * 40)
    assert search_car() == ["TERM-002"]


def test_empty_record_has_no_hits(book, install_model):
    install_model()
    assert book.record.search("car") == []


@pytest.mark.parametrize("mode", ["hybrid", "semantic"])
@pytest.mark.parametrize("is_corrupt", [False, True])
def test_unavailable_model_gives_a_warning_and_keyword_hits(terms, install_model, mode, is_corrupt):
    if is_corrupt:
        (install_model() / "model.safetensors").write_text("truncated")
    result = terms("search", "car river", "--mode", mode, "--json")
    assert [hit["id"] for hit in result.json] == ["TERM-003"]
    assert result.stderr.startswith("warning: searched by keyword only: cannot load minishlab/")
    assert result.stderr.count("\n") == 1


def test_missing_extra_is_reported_only_if_a_mode_needs_it(terms):
    assert terms("search", "river").stderr == ""
    with pytest.warns(UserWarning, match="the extra `semantic` is not installed"):
        assert len(terms.record.search("river", mode="semantic")) == 1


def test_keyword_search_and_filing_import_no_embedding_library(terms):
    program = """if True:
        import sys, claimbook
        record = claimbook.Record()
        record.find_duplicates(record.add("term", "A mountain"))
        print(len(record.search("river", mode="keyword")))
        print(*{"numpy", "model2vec_rs", "huggingface_hub"} & sys.modules.keys())"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=terms.root, text=True)
    assert output.split() == ["1"]


def test_only_search_downloads_the_model_and_only_once(terms, install_model, monkeypatch):
    requested_files = []

    def download_file(_, filename):
        requested_files.append(filename)
        return str(install_model() / filename)

    monkeypatch.setattr(embedding_model, "hf_hub_download", download_file)
    terms("add", "term", "--title", "Fast red city car")
    terms("add", "term", "--title", "Quick red city automobile")
    terms("search", "car", "--mode", "keyword")
    assert requested_files == []
    assert "TERM-001" in terms.list_ids("search", "car")
    terms("search", "car")
    assert sorted(requested_files) == ["config.json", "model.safetensors", "tokenizer.json"]


def test_vectors_equal_those_of_the_reference_loader(pretrained_embeddings):
    # By name, model2vec would search the cache that was set when it was imported.
    config_path = embedding_model.try_to_load_from_cache(embedding_model.MODEL_NAME, "config.json")
    reference = StaticModel.from_pretrained(
        Path(config_path).parent, normalize=True, max_length=None
    )
    texts = ["Glaciers carve valleys", "Gödel's " + "long " * 600 + "proof", ""]
    assert pretrained_embeddings.encoder.encode(texts).tolist() == reference.encode(texts).tolist()


def test_pretrained_model_finds_a_paraphrase(book, pretrained_embeddings):
    titles = "Physicians prescribe medication", "Glaciers carve valleys", "Tariffs raise prices"
    for title in titles:
        book.record.add("theory", title)
    text = "doctors giving drugs to patients"
    assert book.list_ids("search", text, "--mode", "keyword") == []
    assert book.list_ids("search", text) == ["THEORY-001"]
