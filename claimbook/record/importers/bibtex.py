"""Parsing papers from BibTeX and BibLaTeX."""

import logging
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bibtexparser import model
from bibtexparser.entrypoint import parse_string
from bibtexparser.middlewares import names

from claimbook.record.importers import dates
from claimbook.record.importers.draft import Draft, Name, Paper, split_keywords
from claimbook.record.importers.latex import decode_latex
from claimbook.schema.errors import InputError

_MAX_VALUE_LENGTH = 2**20  # strings that concatenate each other can grow exponentially
_COMMENT_TOKEN = re.compile(r'^[ \t]*@(\w+)\s*([{(])|\\.|(?<![^\s,{}"])%|[{}"\n]', re.MULTILINE)
_VALUE_TOKEN = re.compile(r'\\[\\{}"]|[{}"#]')
# The entry's field, and the BibTeX fields that may hold it.
_DETAILS = {
    "venue": ("journal", "journaltitle", "booktitle", "maintitle", "eventtitle", "howpublished"),
    "series": ("series",),
    "volume": ("volume",),
    "issue_number": ("number", "issue"),
    "part": ("part",),
    "chapter": ("chapter",),
    "pages": ("pages", "eid"),
    "edition": ("edition",),
    "publisher": ("publisher", "school", "institution", "organization"),
    "isbn": ("isbn",),
}
# An undefined string or a repetition is reported only in these fields.
_REPORTED_FIELDS = {"title", "author", "editor", "year", "date", "doi", "url", "eprint"}.union(
    *_DETAILS.values()
)
# These describe the referenced entry alone, so `crossref` does not copy them.
_UNINHERITED_FIELDS = {
    *("doi", "url", "eprint", "arxiv", "abstract", "keywords", "pages"),
    *("note", "annote", "annotation", "subtitle", "crossref", "xdata"),
}

# Silence the libraries' logs: `BibtexReader` reports each invalid entry with its line.
for _library in ("bibtexparser", "pylatexenc"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _Entry(NamedTuple):
    line: int
    type: str
    key: str
    fields: dict[str, str]  # LaTeX, with strings resolved
    warnings: list[str]


class BibtexReader:
    """Reads files that may use each other's `@string` definitions and `crossref` targets."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        """Parse `texts`, which maps the path of each file to its text."""
        blocks = {
            path: parse_string(_remove_comments(text.replace("\xa0", " ")), parse_stack=[]).blocks
            for path, text in texts.items()
        }
        self._shared_strings: dict[str, str] = {}
        for file_blocks in blocks.values():
            self._shared_strings |= self._resolve_blocks(file_blocks, strings_only=True)[1]
        self._files = {path: self._resolve_blocks(blocks[path]) for path in blocks}
        self._entries = {path: _index_by_key(items) for path, (items, _) in self._files.items()}

    def iter_drafts(self, path: str) -> Iterator[Draft | InputError]:
        """Yield a LIT draft, or an error with its line, for each entry in the file `path`."""
        items, strings = self._files[path]
        if not items and not (strings and len(self._files) > 1):
            yield InputError("the file contains no BibTeX entry")
        entries = ChainMap(self._entries[path], *self._entries.values())
        for item in items:
            if isinstance(item, InputError):
                yield item
            elif item.type not in ("xdata", "set"):
                try:
                    fields = _inherit_fields(item, entries, item.warnings, {item.key.lower()})
                    yield _convert_fields(fields, item.key).create_draft(item.line, item.warnings)
                except InputError as error:
                    yield error
                except (names.InvalidNameError, RecursionError) as error:
                    yield InputError(f"invalid BibTeX entry: {error}", line=item.line)

    def _resolve_blocks(
        self, blocks: list[model.Block], *, strings_only: bool = False
    ) -> tuple[list[_Entry | InputError], dict[str, str]]:
        """Return a file's entries and errors, and the strings that it defines."""
        items: list[_Entry | InputError] = []
        own_strings: dict[str, str] = {}
        strings = ChainMap(own_strings, self._shared_strings)
        for block in blocks:
            line = (block.start_line or 0) + 1
            # Two papers may share a key, a string may be redefined, and a field may be repeated.
            while isinstance(block, model.ParsingFailedBlock) and block.ignore_error_block:
                block = block.ignore_error_block
            try:
                if isinstance(block, model.ParsingFailedBlock):
                    cause = getattr(block.error, "abort_reason", block.error)
                    raise InputError(f"invalid BibTeX entry: {cause}")
                if isinstance(block, model.String):
                    own_strings[block.key.lower()] = _resolve_value(block.value, strings)[0]
                elif isinstance(block, model.Entry) and not strings_only:
                    items.append(_resolve_entry(block, line, strings))
            except InputError as error:
                items.append(InputError(error.message, line=line))
        return items, own_strings


def _remove_comments(text: str) -> str:
    """Return `text` without the `%` comments that are outside field values. Lines are preserved."""
    pieces, offset, comment_start = [], 0, None
    depth, field_depth, is_quoted = 0, 0, False  # `field_depth` is the brace depth between fields
    for token in _COMMENT_TOKEN.finditer(text + "\n"):
        if comment_start is not None:
            if token[0] == "\n":
                pieces.append(text[offset:comment_start])
                offset, comment_start = token.start(), None
        elif token[1]:  # a block starts, even if the previous one was never closed
            depth, is_quoted = int(token[2] == "{"), False
            field_depth = 0 if token[1].lower() == "comment" else depth
        elif token[0] in ("{", "}"):
            depth = max(depth + (1 if token[0] == "{" else -1), 0)
        elif token[0] == '"' and depth == field_depth:
            is_quoted = not is_quoted
        elif token[0] == "%" and depth <= field_depth and not is_quoted:
            comment_start = token.start()
    return "".join([*pieces, text[offset:]])


def _resolve_value(raw_value: str, strings: Mapping[str, str]) -> tuple[str, list[str]]:
    """Return the concatenated parts of `raw_value`, and the undefined strings among them."""
    parts, start, depth, is_quoted = [], 0, 0, False
    for token in _VALUE_TOKEN.finditer(raw_value):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] == '"' and not depth:
            is_quoted = not is_quoted
        elif token[0] == "#" and not depth and not is_quoted:
            parts.append(raw_value[start : token.start()].strip())
            start = token.end()
    value, undefined = "", []
    for part in filter(None, [*parts, raw_value[start:].strip()]):
        if part[0] + part[-1] in ("{}", '""'):
            value += part[1:-1]
        else:
            value += strings.get(part.lower(), part)
            is_literal = part.isdecimal() or dates.is_month_name(part)
            undefined += [part] if part.lower() not in strings and not is_literal else []
        if len(value) > _MAX_VALUE_LENGTH:
            raise InputError(f"a value is longer than {_MAX_VALUE_LENGTH:,} characters")
    return value, undefined


def _resolve_entry(entry: model.Entry, line: int, strings: Mapping[str, str]) -> _Entry:
    fields: dict[str, str] = {}
    warnings = []
    for field in entry.fields:
        name = " ".join(field.key.lower().split())
        if " " in name:
            raise InputError(f"invalid field name {name!r}: check for a missing comma")
        value, undefined = _resolve_value(str(field.value), strings)
        messages = [f"`{name}` has the undefined string {string}" for string in undefined]
        if name == "keywords" and name in fields:
            fields[name] += f", {value}"
        elif value.strip() and fields.setdefault(name, value) != value:
            messages.append(f"a second `{name}` was omitted: {' '.join(value.split())}")
        warnings += messages if name in _REPORTED_FIELDS else []
    return _Entry(line, entry.entry_type.lower(), entry.key, fields, warnings)


def _index_by_key(items: list[_Entry | InputError]) -> dict[str, _Entry]:
    return {item.key.lower(): item for item in reversed(items) if isinstance(item, _Entry)}


def _inherit_fields(
    entry: _Entry, entries: Mapping[str, _Entry], warnings: list[str], visited_keys: set[str]
) -> dict[str, str]:
    """Return the fields of `entry`, completed from its `xdata` and `crossref` targets."""
    fields = entry.fields
    for name in ("xdata", "crossref"):
        for key in filter(None, map(str.strip, entry.fields.get(name, "").lower().split(","))):
            if key not in entries:
                warnings.append(f"the `{name}` target {key} was not found")
            elif key not in visited_keys:
                visited_keys.add(key)
                inherited = _inherit_fields(entries[key], entries, warnings, visited_keys)
                if name == "crossref":
                    inherited = _select_inherited_fields(inherited, fields)
                fields = inherited | fields
    return fields


def _select_inherited_fields(parent: dict[str, str], child: dict[str, str]) -> dict[str, str]:
    excluded = _UNINHERITED_FIELDS | ({"date", "month", "day"} if "year" in child else set())
    if parent.get("year") == child.get("year"):
        excluded -= {"month", "day"}
    container = {"booktitle": parent["title"]} if "title" in parent and "title" in child else {}
    return container | {name: value for name, value in parent.items() if name not in excluded}


def _convert_fields(fields: dict[str, str], key: str) -> Paper:
    def get_text(*field_names: str) -> str:
        return decode_latex(next(filter(None, map(fields.get, field_names)), ""))

    def get_verbatim(name: str) -> str:
        """In these fields, `_`, `~` and `%` are literal, escaped or not."""
        return re.sub(r"\\url|[\\{}]", "", fields.get(name, ""))

    archive = get_text("archiveprefix", "eprinttype") or "arxiv"
    return Paper(
        title=get_text("title"),
        subtitle=get_text("subtitle"),
        authors=_parse_names(fields.get("author", "")),
        editors=_parse_names(fields.get("editor", "")),
        date=_parse_date(*map(get_text, ("date", "year", "month", "day"))),
        doi=get_verbatim("doi"),
        url=get_verbatim("url"),
        arxiv_sources=[
            get_verbatim("eprint") if archive.lower() == "arxiv" else "",
            *map(get_verbatim, ("arxiv", "arxivid", "journal", "howpublished", "publisher")),
            get_verbatim("volume").partition("abs/")[2],  # DBLP's form
        ],
        details={
            **{name: get_text(*field_names) for name, field_names in _DETAILS.items()},
            "keywords": split_keywords(get_text("keywords")),
            "citation_key": key,
        },
        abstract=get_text("abstract"),
        notes=[*map(get_text, ("note", "addendum", "annote", "annotation"))],
    )


def _parse_names(latex: str) -> list[Name]:
    raw_names = names.split_multiple_persons_names(latex)
    return [_parse_name(name) for name in raw_names if name.strip() != "others"]


def _parse_name(latex: str) -> Name:
    keyed_parts = dict(re.findall(r"(\w+)\s*=\s*([^,]+)", latex))  # BibLaTeX's extended format
    if "family" in keyed_parts:
        family = f"{keyed_parts.get('prefix', '')} {keyed_parts['family']}"
        parts = [family, keyed_parts.get("given", ""), keyed_parts.get("suffix", "")]
    else:
        name = names.parse_single_name_into_parts(latex, strict=False)
        parts = [" ".join(words) for words in (name.von + name.last, name.first, name.jr)]
    return Name(*(decode_latex(part).strip() for part in parts))


def _parse_date(date: str, year: str, month: str, day: str) -> dates.PublicationDate:
    if date:
        return dates.parse_date(date)
    if year and month.strip().isdecimal():
        return dates.parse_date("-".join(part.strip() for part in (year, month, day) if part))
    return dates.parse_date(f"{day} {month} {year}")
