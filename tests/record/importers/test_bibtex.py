import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.record.importers.bibtex import BibtexReader
from claimbook.record.importers.latex import decode_latex


def read_drafts(text):
    return list(BibtexReader({"a.bib": text}).iter_drafts("a.bib"))


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\LaTeX{} with \texttt{grep} and \textsf{BERT}", "LaTeX with grep and BERT"),
        (r"\BibTeX\ and \acro{PDF} in \mbox{one} {\sc line}", "BibTeX and PDF in one line"),
        (r"\noopsort{1973}\enquote{Hy\-phens}\emdash a list", "“Hyphens”—a list"),
        (r"\href{https://example.org}{Maps} at \url{a.org/~b_c}", "Maps at a.org/~b_c"),
        (r"{\'E}tude of $\alpha_i$ & 5% \textalpha", r"Étude of $\alpha_i$ & 5% α"),
        (r"{A} $5 fee for \textbf{all}", "A $5 fee for all"),
    ],
)
def test_latex_keeps_its_text(latex, expected):
    assert decode_latex(latex) == expected


def test_strings_are_resolved_in_order():
    first, second = read_drafts(
        """
        @string{Lead = "Example, Ada"}
        @string{both = lead # { and van Sample, Jr., Bo}}
        @article{a, title = "C# " # {"in" } # 2020, author = BOTH, year = 2020, month = jun # "~15"}
        @string{lead = {Other, Cy}}
        @article{a, title = {Two}, author = lead, journal = jacm, keywords = {x}, keywords = {y}}
        """
    )
    assert (first.fields["title"], first.fields["published"]) == ('C# "in" 2020', "2020-06-15")
    assert first.fields["authors"] == ["Ada Example", "Bo van Sample, Jr."]
    assert (second.fields["first_author"], second.fields["keywords"]) == ("Other", ["x", "y"])
    assert (second.fields["venue"], second.line) == ("jacm", 6)
    assert second.warnings == ["`journal` has the undefined string jacm"]


def test_exponential_string_is_rejected():
    strings = "".join(f"@string{{s{n + 1} = s{n} # s{n}}}\n" for n in range(30))
    assert "longer than" in read_drafts('@string{s0 = "ab"}\n' + strings)[0].message


def test_comments_are_skipped_outside_values():
    drafts = read_drafts(
        """
        % @article{old, title={Old}}
        @article{a, % a remark, with {
          title = "50 % off", % pages = {1},
          note = {up 5 %
            or more}}  % @misc{b, title={Old}}
        @comment{100 %}
        @misc(c, title = "10 % on", % year = 1999
        )
        """
    )
    assert [draft.fields["title"] for draft in drafts] == ["50 % off", "10 % on"]
    assert ("pages" in drafts[0].fields, drafts[0].body) == (False, "## Notes\n\nup 5 % or more")


def test_crossref_and_strings_are_shared_between_files(book):
    book.write_file(
        "../refs/a.bib",
        """
        @inproceedings{a, title = {Maps}, author = {Example, A}, crossref = {Proc}}
        @inproceedings{b, title = {Graphs}, crossref = {absent}}
        @misc{c, title = {Cycle}, crossref = {c}}
        """,
    )
    book.write_file("../refs/b.bib", "@proceedings{proc, title=conf, year=2020, doi={10.5555/p}}")
    book.write_file("../refs/c.bib", '@string{conf = "Proceedings of Tests"}')
    results = book.record.import_(book.root.parent / "refs")
    assert [result.action for result in results] == ["added"] * 4
    assert "the `crossref` target absent was not found" in results[1].message
    fields = book.record.show("LIT-1").fields
    assert (fields["venue"], fields["published"]) == ("Proceedings of Tests", "2020")
    assert "doi" not in fields


@given(st.lists(st.sampled_from([*'{}"#%\\,=$@ \na', "\\url", "\\href", "\\texttt"])).map("".join))
def test_malformed_entry_does_not_hide_the_next(fragment):
    drafts = read_drafts(f"@misc{{a, title = {{{fragment}}}}}\n@misc{{b, title = {{Next}}}}")
    assert drafts[-1].fields["title"] == "Next"
