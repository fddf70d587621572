import random
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from claimbook import InputError, Record


def write_terms(book, *bodies):
    for number, body in enumerate(bodies, 1):
        book.write_entry(f"TERM-{number:03}", body=body)


@pytest.mark.parametrize(
    ("body", "other_body", "text", "highlight"),
    [
        ("Generalization improves.", "A general generates.", "generaliz*", "«Generalization»"),
        ("Spare capacities", "Capacity to spare", '"spare capacit"*', "«Spare capacities»"),
        ("Spare capacity decays.", "Why does it?", "why does spare capacity decay", "«decays»"),
        ("To be or not", "Other words", "or not", "«or» «not»"),
        ("The rank is low.", "Other words", "low-rank", "«rank»"),
        ("GPT-2 is small.", "GPT and 2", "GPT-2", "«GPT-2»"),
        ("One model", "Other words", "model’s", "«model»"),
        ("我们研究BERT的注意力机制", "意外的力量", "注意力", "BERT的«注意力»机制"),
        ("我们研究BERT的注意力机制", "意外的力量", "bert", "研究«BERT»的"),
        ("我们研究注意力机制", "意外的力量", "什么是注意力？", "«注意力»"),
        ("猫が好きです", "犬が好きです", "猫", "«猫»が"),
        ("ﾓﾃﾞﾙの評価", "データ", "モデル", "«モデル»の"),
        ("모델을 평가한다", "다른 글", "모델", "«모델»을"),
        ("An eﬃcient ﬁlter of 10²", "Other words", "efficient", "«efficient» filter of 10²"),
        ("An efficient filter", "Other words", "eﬃci*", "«efficient»"),
        ("Œuvre and inter\xadvention", "Other", "oeuvre intervention", "and «intervention»"),
        ("Go\u0308del", "Other words", "GÖDEL", "«Gödel»"),
        ("[A paper](../papers.d/LIT-007.md)", "Other words", "lit-7", "A paper («LIT-007»)"),
    ],
)
def test_text_finds_only_the_matching_entry(book, body, other_body, text, highlight):
    write_terms(book, body, other_body)
    (hit,) = book.record.search(text)
    assert (hit.id, highlight in hit.snippet) == ("TERM-001", True), hit.snippet


def test_entries_with_every_word_come_first(book):
    filler = "unrelated " * 500
    write_terms(book, "zebra zebra zebra", f"zebra {filler} stripes", *["stripes"] * 5)
    ids = book.list_ids("search", "zebra stripes")
    assert (ids[:2], len(ids)) == (["TERM-002", "TERM-001"], 7)
    assert book.list_ids("search", "zebra stripes", "--match", "all") == ["TERM-002"]
    assert book.list_ids("search", "zebra strip*", "--match", "all") == ["TERM-002"]
    assert book.list_ids("search", "the zebra", "--match", "all") == []


def test_adjacent_words_rank_above_separate_ones(book):
    write_terms(book, "capacity of spare", "of spare capacity", "a", "b", "c")
    assert book.list_ids("search", "spare capacity") == ["TERM-002", "TERM-001"]


def test_incremental_index_ranks_like_a_rebuilt_one(book, install_model, advanced_clock):
    install_model()
    generator = random.Random(0)
    words = ["car", "automobile", "doctor", "river", "fast", "generalization", "注意力", "ﬁlter"]

    def search_all(record):
        return [record.search(text) for text in ("quick car", "generaliz*", "注意", "filter river")]

    for step in range(12):
        for _ in range(3):
            body = " ".join(generator.choices(words, k=generator.randint(1, 6)))
            path = book.write_entry(f"TERM-00{generator.randint(1, 6)}", body=body + " " * step)
        if step % 3 == 0:
            path.unlink()
        book.record.search("car", mode="keyword")
        incremental_hits = search_all(book.record)
    assert all(incremental_hits)
    shutil.rmtree(book.root / ".claimbook")
    assert search_all(Record(book.root)) == incremental_hits == search_all(book.record)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab注\"*-:()^{}' \x00\ud800ﬁ\u0301½_", max_size=10), st.sampled_from(["any", "all"]))
def test_no_text_is_parsed_as_fts_syntax(book, text, match):
    write_terms(book, "a b 注")
    try:
        outcome = {hit.id for hit in book.record.search(text, match=match)}
    except InputError as error:
        outcome = error.message.partition(",")[0]
    assert outcome in (set(), {"TERM-001"}, "text must contain a word or a number")
