"""Parsing an entry's text into the data that the store indexes."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from claimbook.record.formats import (
    claims_table,
    directives,
    field_validation,
    front_matter,
    markdown,
    references,
)
from claimbook.record.formats.directives import Directive
from claimbook.record.formats.front_matter import get_items, get_text, to_list
from claimbook.record.formats.references import Reference
from claimbook.record.formats.yaml_document import Document
from claimbook.schema import ids, paper_ids
from claimbook.schema.config.vocabulary import CITES, Kind, format_term_alias
from claimbook.schema.entry import Claim, Entry, Finding, Problem, classify_strength
from claimbook.schema.errors import InputError

# Not `=======`, which also underlines a heading.
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}(?: |$)|>{7} (?=\S))", re.MULTILINE)


class ParsedEntry(NamedTuple):
    entry: Entry
    claims: list[Claim]
    references: list[Reference]
    directives: list[Directive]
    identifiers: dict[tuple[str, str], int]  # each scheme and value, with its line
    findings: list[Finding]
    problems: list[Problem]


def parse_entry(text: str, id: str, path: str, kinds: Mapping[str, Kind]) -> ParsedEntry:
    """Parse an entry, or raise `InputError`.

    `kinds` distinguishes ids from terms such as `GPT-2`.
    """
    front = front_matter.split_front_matter(text, path)
    header, kind = front.document, kinds[ids.get_kind(id)]
    head, body = text[: front.body_start], text[front.body_start :].replace("\r\n", "\n")
    first_line = head.count("\n") + 1
    try:
        document = markdown.parse_nodes(body, skim=True)
    except InputError as error:
        raise InputError(error.message, path, first_line + (error.line or 1) - 1) from None
    entry = Entry(
        id=id,
        kind=ids.get_kind(id),
        title=get_text(header, "title") or _get_heading_title(document, id),
        status=kind.normalize_status(get_text(header, "status")),
        tags=list(dict.fromkeys(tag for tag, _ in get_items(header, "tags"))),
        path=path,
        fields=header.data,
        body=body,
    )
    claims, claim_findings, problems = _extract_claims(entry, header, document, first_line)
    all_references = [
        *references.extract_field_references(header, kind, kinds),
        *references.extract_body_references(body, document, first_line, kinds),
    ]
    all_directives = [
        *directives.parse_front_matter_directives(head),
        *directives.parse_body_directives(body, document, first_line),
    ]
    findings = [
        *field_validation.validate_fields(entry, header, kind),
        *_find_conflict_markers(entry, document, first_line),
        *claim_findings,
        *_find_uncited_links(entry, kind, all_references, all_directives),
    ]
    indexed_references = [
        reference
        for reference in dict.fromkeys(all_references)
        if reference.target != id or reference.relation != CITES
    ]
    identifiers = dict(_extract_identifiers(entry, header, kind))
    return ParsedEntry(
        entry, claims, indexed_references, all_directives, identifiers, findings, problems
    )


def _extract_claims(
    entry: Entry, header: Document, document: list[markdown.Node], first_line: int
) -> tuple[list[Claim], list[Finding], list[Problem]]:
    """Return the entry's claims, warnings about unread claims, and the unparsable rows."""
    if entry.kind == "CLAIM":
        statement = get_text(header, "statement") or entry.title
        cells = {"strength": _get_strength_text(header), "support": get_text(header, "support")}
        return [_create_claim(entry.id, {"claim": statement, **cells})], [], []
    if entry.kind != "NOTE":
        return [], [], []
    table = claims_table.parse_claims_table(entry.body, document)
    claims = [_create_claim(f"{entry.id}.{name}", row.cells) for name, row in table.rows.items()]
    create_warning = partial(Finding, rule="unread-claims", severity="warning", path=entry.path)
    warnings = [
        create_warning(line=first_line + line, message=message) for line, message in table.warnings
    ]
    problems = [
        Problem(path=entry.path, line=first_line + line, message=message)
        for line, message in table.errors
    ]
    return claims, warnings, problems


def _create_claim(id: str, cells: Mapping[str, str]) -> Claim:
    return Claim(
        id=id,
        text=" ".join(cells.get("claim", "").split()),
        strength=classify_strength(cells.get("strength", "")),
        strength_text=cells.get("strength", ""),
        **{name: cells.get(name, "") for name in ("support", "page", "quote", "remark")},
    )


def _find_conflict_markers(
    entry: Entry, document: list[markdown.Node], first_line: int
) -> list[Finding]:
    """Return a finding for the first marker. One in a code block may be an example."""
    if "<<<<<<<" not in entry.body and ">>>>>>>" not in entry.body:
        return []
    source = entry.body.encode()
    code_blocks = [range(node.start, node.end) for node in document if node.name == "CodeBlock"]
    markers = [
        (any(match.start() in block for block in code_blocks), match.start())
        for match in _CONFLICT_MARKER.finditer(source)
    ]
    return [
        Finding(
            rule="conflict-marker",
            severity="warning" if is_in_code else "error",
            path=entry.path,
            line=first_line + source.count(b"\n", 0, offset),
            message=f"{entry.id} has an unresolved merge conflict",
        )
        for is_in_code, offset in sorted(markers)[:1]
    ]


def _find_uncited_links(
    entry: Entry, kind: Kind, all_references: list[Reference], all_directives: list[Directive]
) -> Iterator[Finding]:
    """Yield a warning for each target that the body must cite or explain in a `ref::` directive."""
    for line, field, _, _, target, _ in all_references:
        if field in kind.relations and kind.relations[field].needs_citation:
            is_cited = any(not other.field and other.target == target for other in all_references)
            is_stated = any(
                directive[:2] == (f"ref::{field}", target) for directive in all_directives
            )
            if ids.normalize_id(target) and not is_cited and not is_stated:
                message = f"the body must cite {target}, since `{field}` names it"
                yield Finding(
                    rule="uncited-link",
                    severity="warning",
                    path=entry.path,
                    line=line,
                    message=message,
                )


def _extract_identifiers(
    entry: Entry, header: Document, kind: Kind
) -> Iterator[tuple[tuple[str, str], int]]:
    for raw_id, line in get_items(header, "formerly"):
        if former_id := ids.normalize_id(raw_id):
            yield ("formerly", former_id), line
    # A wikilink names a file by any suffix of its path.
    path_parts = get_text(header, "imported_from").split("/")
    for index in range(len(path_parts) if path_parts[-1] else 0):
        key = ids.format_name_key("/".join(path_parts[index:]))
        yield ("name", key), header.get_line("imported_from")
    paper_identifiers = paper_ids.extract_identifiers(header.data) if entry.kind == "LIT" else {}
    for identifier, name in paper_identifiers.items():
        yield identifier, header.get_line(name)
    for name, rule in kind.rules.items():
        if rule.unique and name not in paper_identifiers.values():
            for value in to_list(header.data.get(name)):
                yield (name, str(value).strip().casefold()), header.get_line(name)
    for name in kind.term_fields:
        if isinstance(term := header.data.get(name), str):
            yield ("alias", format_term_alias(entry.kind, term.strip())), header.get_line(name)
    if kind.alias and (number := ids.get_number(entry.id)) is not None:
        values = header.data | {"number": number, "prefix": entry.kind, "code": entry.id}
        alias = field_validation.render_template(kind.alias, values)
        if isinstance(alias, str) and not ids.normalize_id(alias):
            yield ("alias", alias), 1


def _get_strength_text(header: Document) -> str:
    """Return the `strength` of a CLAIM entry or, if it has none, a description of its `warrant`."""
    warrant = ", ".join(map(str, to_list(header.data.get("warrant"))))
    return get_text(header, "strength") or (warrant and f"warrant: {warrant}")


def _get_heading_title(document: list[markdown.Node], id: str) -> str:
    for index, node in enumerate(document):
        if node.name == "Heading" and node.detail["level"] == "H1":
            return markdown.get_heading_text(document, index).removeprefix(f"{id}:").strip()
    return ""
