"""Extracting and replacing the ids that an entry references in its fields and prose."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from claimbook.record.formats import front_matter, markdown
from claimbook.record.formats.front_matter import get_items
from claimbook.record.formats.yaml_document import Document
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES, Kind, Relation, format_term_alias

PROSE_FIELDS = ("summary", "origin", "status_note")
_HISTORY_FIELDS = ("formerly", "history")  # ids in these fields are never replaced
_ID = r"[A-Za-z]+-(?:[0-9]+|tmp[a-z0-9]{5})(?:\.[Cc][0-9]+)?(?![\w-])"
_PREFIXED_NAME = r"[A-Z]{2,}[-:][^\s,;]*[^\s,;:]"  # an alias or a remote id
_LEADING_NAME = re.compile(f"{_ID}|{_PREFIXED_NAME}")
_INNER_ID = re.compile(rf"(?<![\w-])(?:[A-Z]{{2,}}-)*(?=[A-Z]{{2}}){_ID}")
_ADJACENT_ID = re.compile(rf"[\s,;&+]*(?:and\s+|or\s+)?(?=[A-Z]{{2}}){_ID}")
_ITEM_SEPARATOR = re.compile(rf",\s*(?={_ID}|{_PREFIXED_NAME}|$)(?![^(]*\))")
_FIELD_START = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?\s*:""")


class Reference(NamedTuple):
    line: int
    field: str
    relation: str
    is_converse: bool
    target: str  # an entry id, or else an alias, a remote id or the raw value
    row: str


def extract_field_references(
    header: Document, kind: Kind, kinds: Container[str]
) -> Iterator[Reference]:
    """Yield the references in relation fields, and the citations in `PROSE_FIELDS`."""
    for name, value in header.data.items():
        if relation := kind.relations.get(name):
            for item, line in get_relation_items(header, name, relation):
                yield _create_field_reference(line, name, relation, parse_target(item, relation))
        elif name in PROSE_FIELDS and isinstance(value, str) and _may_cite(value):
            for id, _ in markdown.find_cited_ids(markdown.parse_nodes(value, skim=True), kinds):
                yield Reference(header.get_line(name), name, CITES, False, *_split_reference(id))


def _may_cite(text: str) -> bool:
    return "[" in text or bool(ids.CITATION_HINT.search(text))


def _create_field_reference(line: int, name: str, relation: Relation, target: str) -> Reference:
    forward = relation.converse_of
    return Reference(line, name, forward or name, bool(forward), *_split_reference(target))


def get_relation_items(header: Document, name: str, relation: Relation) -> list[tuple[str, int]]:
    """Return `(item, line)` for each item of a relation field. A remark may contain commas."""
    value = header.data.get(name)
    if isinstance(value, str) and not relation.has_terms:
        return [(item, header.get_line(name)) for item in split_relation_items(value)]
    return get_items(header, name)


def split_relation_items(text: str) -> list[str]:
    """Split `text` at each comma that is followed by an id, and is not in parentheses."""
    return front_matter.to_list([item.strip() for item in _ITEM_SEPARATOR.split(text)])


def parse_target(item: str, relation: Relation) -> str:
    """Return the id, alias or remote id in a relation field's `item`, without its remark.

    Returns `item` unchanged if it has none, or if it lists several ids without a separator.
    """
    if relation.has_terms:
        return format_term_alias(relation.targets[0], item)
    match = _LEADING_NAME.match(item) or _INNER_ID.search(item)
    return match[0] if match and not _ADJACENT_ID.match(item, match.end()) else item


def recover_references(text: str, kind: Kind) -> Iterator[Reference]:
    """Yield the ids that appear under a relation's name in `text`, whose YAML may be invalid.

    A former id has the relation `formerly`.
    """
    relations, name = {"formerly": Relation(), **kind.relations}, ""
    for line, line_text in enumerate(text.lstrip("\ufeff").split("\n"), 1):
        if match := _FIELD_START.match(line_text):
            name = match[1].lower()
        elif line_text.rstrip() == "---":
            name = ""
        if name in relations and not relations[name].has_terms:
            for match in _INNER_ID.finditer(line_text.partition("#")[0]):
                yield _create_field_reference(line, name, relations[name], match[0])


def extract_body_references(
    body: str, document: list[markdown.Node], first_line: int, kinds: Container[str]
) -> Iterator[Reference]:
    """Yield the citations in `body`, which starts at `first_line` and parses as `document`."""
    get_line_number = markdown.create_line_finder(body.encode(), first_line)
    for id, offset in markdown.find_cited_ids(document, kinds):
        yield Reference(get_line_number(offset), "", CITES, False, *_split_reference(id))


@lru_cache(maxsize=2**16)
def _split_reference(raw_id: str) -> tuple[str, str]:
    id = ids.normalize_id(raw_id)
    if id is None:
        return raw_id, ""
    entry_id, dot, row = id.partition(".")
    return entry_id, dot + row


def replace_ids(text: str, id_map: Mapping[str, str]) -> str:
    """Return `text` with every entry id in `id_map` replaced, matching case-insensitively."""

    def replace_match(match: re.Match[str]) -> str:
        return id_map.get(ids.normalize_id(match["id"] or "") or "", match[0])

    return ids.ANY_CASE_ENTRY_PATTERN.sub(replace_match, text)


def replace_ids_in_entry(
    text: str, path: str, id_map: Mapping[str, str], relations: set[str]
) -> str:
    """Return an entry's `text` with ids replaced in the `relations` fields and in prose."""
    front = front_matter.split_front_matter(text, path)
    source, pieces, offset = text[front.start : front.end], [], 0
    field_spans = [(keys[0], span) for keys, span in front.document.spans.items() if len(keys) == 1]
    for name, span in field_spans:
        field_text = source[span.start : span.end]
        if name not in _HISTORY_FIELDS:
            field_text = (
                replace_ids(field_text, id_map)
                if name in relations
                else replace_ids_in_prose(field_text, id_map)
            )
        pieces += [replace_ids_in_prose(source[offset : span.start], id_map), field_text]
        offset = span.end
    head = "".join([text[: front.start], *pieces, replace_ids_in_prose(source[offset:], id_map)])
    return (
        head
        + text[front.end : front.body_start]
        + replace_ids_in_prose(text[front.body_start :], id_map)
    )


def replace_ids_in_prose(text: str, id_map: Mapping[str, str]) -> str:
    """Return `text` with ids replaced in citations and directives, but not in code or URL links."""
    source, pieces, offset = text.encode(), [], 0
    for start, end in [*_iter_verbatim_spans(text), (len(source), len(source))]:
        if start >= offset:
            prose = source[offset:start].decode()
            pieces += [
                ids.CITATION_PATTERN.sub(lambda match: _replace_citation(match, id_map), prose)
            ]
            pieces += [source[start:end].decode()]
            offset = end
    return "".join(pieces)


def _replace_citation(match: re.Match[str], id_map: Mapping[str, str]) -> str:
    id = ids.normalize_id(match["id"] or "")
    if id and (new_id := id_map.get(ids.get_entry_id(id))):
        return ids.replace_entry_id(id, new_id)
    return match[0]


def _iter_verbatim_spans(text: str) -> Iterator[tuple[int, int]]:
    for node in markdown.parse_nodes(text, skim=True):
        is_external = node.name == "Link" and ":" in node.detail["dest_url"]
        if is_external or node.name in ("Code", "CodeBlock"):
            yield node.start, node.end
