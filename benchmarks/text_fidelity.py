"""Report the characters of each entry's body and summary that its page does not show.

    python benchmarks/text_fidelity.py RECORD [--site DIR]

Without `--site`, the record is rendered into a temporary directory. The syntax that an author meant
is recognised by the strict patterns below, which share no code with the renderer. Every other
character but whitespace must occur on the page as often as in the entry. The exit status is 1 if
one does not.
"""

import argparse
import html
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from claimbook import Record

CODE_OR_COMMENT = re.compile(
    r"^ *(```+|~~~+).*\n((?s:.*?))^ *\1|(?<![`\\])(`+)((?:.|\n(?!\n))+?)\3(?!`)|<!--(?s:.*?)-->",
    re.M,
)
TEX = re.compile(
    r"(?s)\\\(.+?\\\)|\$\$.+?\$\$|^ *\\\[.+?\\\]|\$[^\s\d$][^$\n]*(?<!\s)\$(?!\d)", re.M
)
ESCAPE = re.compile(r"\\([\\`*_\[\]<>#+\-.!|~$&])")
LINK = re.compile(
    r"!?\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?:https?://(?:[^\s()]|\(\S*?\))+|#\S+?|[^\s()]*"
    r'(?:\.[a-z]{2,5}|/)(?:#[^\s()]*)?)(?: "[^"]*")?\)'
)
EMPHASIS = re.compile(
    r"""((?:^|[\s/—–…-])[(\["“‘']*)(\*{1,3}|_{1,2}|~~)(?![\s*_)\]}])((?:.|\n(?!\n))+?)"""
    r"""(?<![\s*^])\2(?![\w*])"""
)
INNERMOST_EMPHASIS = re.compile(r"((?:\s|\s\*\*))\*(?=\w)([^*]{1,200}?)(?<=\S)\*(?=\*\*\W|[ ,.])")
BLOCK_SYNTAX = [
    r"^ *(?:> ?)++(?!\d+(?![\d.]))",
    r"^ *#{1,6} ",
    r"^ *(?:---+|===+|\*\*\*+) *$",
    r"^ *\|? *:?-+:? *(?:\| *:?-+:? *)+\|? *$|^ *\| *:?-+:? *\| *$",
    r"^ *(?:(?:-|\d{1,9}[.)])(?: +|$))+",
    r"(?:(?<=\n\n)|(?<=:\n)) *[*+] ",
    r"\\$",
]
TABLE_ROW = re.compile(r"^ *\|.*\| *$", re.M)
CLAIMS_HEADER = re.compile(r"^\| *id *\| *claim *\|.*$", re.M | re.I)
GENERATED_MARKUP = re.compile(
    r'<details.*?</details>|<span class="(?:flag|mark|quiet)[ "].*?</span>|<b>Support\.</b>'
    r"|<math.*?</math>",
    re.S,
)
PAGE_TEXT = re.compile(r'<h1.*?</h1>|<p class="summary">.*?</p>|<article>.*</article>', re.S)


def count_expected_characters(text: str) -> Counter[str]:
    """Count the characters of the Markdown `text` that are not syntax or TeX."""
    literal: list[str] = []

    def extract_literal(content: str) -> str:
        literal.append(content)
        return "\0" if content else ""

    text = CODE_OR_COMMENT.sub(lambda match: extract_literal(match[2] or match[4] or ""), text)
    text = TEX.sub("\0", text)
    text = CLAIMS_HEADER.sub("", ESCAPE.sub(lambda match: extract_literal(match[1]), text))
    text = re.sub(r"<(https?://[^\s>]+)>", r"\1", text)
    for pattern in BLOCK_SYNTAX:
        text = re.sub(pattern, "", text, flags=re.M)
    text = TABLE_ROW.sub(lambda row: re.sub(r"(?<!\S)\||\|$", " ", row[0]), text)
    text, replacement_count = INNERMOST_EMPHASIS.sub(r"\1\2", LINK.sub(r"\1", text)), 1
    while replacement_count:
        text, replacement_count = EMPHASIS.subn(r"\1\3", text)
    text = re.sub(r"&#?\w+;", lambda match: html.unescape(match[0]), text)
    return Counter("".join((text + "".join(literal)).replace("\0", "").split()))


def count_shown_characters(page: str) -> Counter[str]:
    """Count the characters of the title, summary and body of the HTML `page`."""
    markup = GENERATED_MARKUP.sub("", "".join(PAGE_TEXT.findall(page)))
    markup = re.sub(r'<img [^>]*alt="([^"]*)"[^>]*>', r"\1", markup)
    return Counter(html.unescape(re.sub(r"<[^>]*>", "", markup)))


def find_losses(record: Record, site: Path) -> tuple[int, dict[str, Counter[str]]]:
    """Return the number of pages, and the characters that each of them lacks."""
    page_count, losses = 0, {}
    statement = "SELECT id, fields ->> 'summary', body FROM entry"
    for id, summary, body in record.sql(statement).rows:
        if (path := site / f"{id}.html").exists():
            page_count += 1
            expected = count_expected_characters("\n\n" + re.sub(rf"(?m)^# {id}:", "# ", body))
            expected += count_expected_characters("\0 " + " ".join((summary or "").split()))
            if lost := expected - count_shown_characters(path.read_text()):
                losses[id] = lost
    return page_count, losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("record", type=Path)
    parser.add_argument("--site", type=Path, help="the record's rendered site")
    arguments = parser.parse_args()
    record = Record(arguments.record)
    with tempfile.TemporaryDirectory() as directory:
        if not arguments.site:
            record.render(out=directory)
        page_count, losses = find_losses(record, arguments.site or Path(directory))
    for id, lost in losses.items():
        print(id, *(f"{character}×{count}" for character, count in lost.most_common(8)))
    character_count = sum(lost.total() for lost in losses.values())
    print(f"{len(losses):,} of {page_count:,} pages lack {character_count:,} characters")
    sys.exit(bool(losses))


if __name__ == "__main__":
    main()
