"""Converting one file to store rows. A row is a tuple in the order of its table's columns."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from claimbook.record.filesystem.file_io import MAX_BYTES, read_text
from claimbook.record.filesystem.layout import SourceFile
from claimbook.record.formats import markdown, references
from claimbook.record.formats.entry import parse_entry
from claimbook.record.formats.front_matter import to_list
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES, Kind
from claimbook.schema.entry import Claim, Entry
from claimbook.schema.errors import InputError
lazy from claimbook.record.formats.binding import parse_bindings
lazy from claimbook.record.formats.receipt import parse_receipt
lazy from claimbook.record.formats.wording import parse_acceptance

Row = tuple[Any, ...]
Rows = Iterator[tuple[str, list[Row]]]  # each with its table's name

_RULE_BY_ROLE = {
    "entry": "unreadable-entry",
    "journal": "unreadable-entry",
    "row": "malformed-row",
    "binding": "bad-binding",
    "receipt": "bad-receipt",
}
_UNSEARCHED_FIELDS = {"title", "status", "number", "version", "date", "history"}
_ISO_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def build_rows(
    root: Path,
    source: SourceFile,
    signature: str,
    primary_path: str | None,
    kinds: Mapping[str, Kind],
) -> Rows:
    """Yield the rows for `source`, with a `problem` row in place of what cannot be parsed.

    `primary_path` is another file for the same id, which is indexed instead of `source`.
    """
    try:
        if primary_path:
            error = InputError(f"{primary_path} is also for {source.subject}", line=1)
            yield _build_problem_rows(source, error, rule="duplicate-id")
        elif source.role == "entry":
            yield from _build_entry_rows(read_text(root, source.path), source, kinds)
        elif source.role == "journal":
            yield _build_journal_rows(read_text(root, source.path), source, kinds)
        elif source.role == "binding":
            yield from _build_binding_rows(read_text(root, source.path), source)
        elif source.role == "receipt" and source.path.lower().endswith(".yaml"):
            yield _build_acceptance_rows(read_text(root, source.path), source)
        elif source.role == "receipt":
            yield from _build_receipt_rows(read_text(root, source.path), source)
    except InputError as error:
        yield _build_problem_rows(source, error)
        if source.role == "entry":
            yield _build_recovered_rows(root, source, kinds)
    except OSError as error:
        signature = ""  # the error may be transient, so the file is read again
        yield _build_problem_rows(source, InputError(error.strerror or str(error)))
    yield "file", [(source.path, signature, source.role, source.subject)]


def _build_problem_rows(
    source: SourceFile, error: InputError, role: str = "", rule: str = ""
) -> tuple[str, list[Row]]:
    """`role` is given for an error in a part of the file."""
    is_whole_file, role = not role, role or source.role
    keys = role, rule or _RULE_BY_ROLE[role], source.subject, ids.get_entry_id(source.subject)
    return "problem", [(None, *keys, source.path, error.line, error.message, is_whole_file)]


def _allows_publishing(field_name: str, value: object) -> bool:
    match field_name.casefold():
        case "publish":  # fails closed: a typo such as `flase` does not publish
            return str(value).casefold() in ("true", "yes")
        case "published":  # also holds a paper's date
            return str(value).casefold() not in ("false", "no", "off")
    return True


def _build_entry_rows(text: str, source: SourceFile, kinds: Mapping[str, Kind]) -> Rows:
    id, kind = source.subject, kinds[ids.get_kind(source.subject)]
    parsed = parse_entry(text, id, source.path, kinds)
    yield "entry", [_build_entry_row(parsed.entry, kind)]
    yield "claim", [_build_claim_row(claim, id) for claim in parsed.claims]
    reference_rows = [
        (id, index, *row, row.relation == CITES or _has_allowed_prefix(row, kind))
        for index, row in enumerate(parsed.references)
    ]
    yield "reference", reference_rows
    yield "directive", [(id, index, *row) for index, row in enumerate(parsed.directives)]
    yield "identifier", [(id, *key, line) for key, line in parsed.identifiers.items()]
    yield "finding", [(None, *vars(finding).values()) for finding in parsed.findings]
    for problem in parsed.problems:
        yield _build_problem_rows(source, problem.to_error(), "row")


def _build_entry_row(entry: Entry, kind: Kind) -> Row:
    standing = kind.get_standing(entry.status)
    summary = entry.id, entry.kind, ids.get_number(entry.id), entry.title, entry.status, standing
    is_public = all(_allows_publishing(name, value) for name, value in entry.fields.items())
    author, published = (entry.fields.get(name) or "" for name in ("first_author", "published"))
    byline = f"{author} {str(published)[:4]}".strip() if entry.kind == "LIT" else ""
    date = match[0] if (match := _ISO_DATE.match(str(entry.fields.get("date")))) else ""
    field_text = "\n".join(
        value
        for name, values in entry.fields.items()
        if name not in _UNSEARCHED_FIELDS
        for value in to_list(values)
        if isinstance(value, str)
    )
    content = _to_json(entry.tags), _to_json(entry.fields), field_text, entry.body
    return *summary, is_public, byline, date, entry.path, *content


def _build_claim_row(claim: Claim, entry_id: str) -> Row:
    grade = str(claim.strength), claim.strength_text, claim.support
    return claim.id, entry_id, claim.text, *grade, claim.page, claim.quote, claim.remark


def _has_allowed_prefix(reference: references.Reference, kind: Kind) -> bool:
    return ids.has_kind(reference.target + reference.row, kind.relations[reference.field].targets)


def _build_journal_rows(
    text: str, source: SourceFile, kinds: Mapping[str, Kind]
) -> tuple[str, list[Row]]:
    citations = references.extract_body_references(
        text, markdown.parse_nodes(text, skim=True), 1, kinds
    )
    return "file_reference", [
        (source.path, index, "", *citation) for index, citation in enumerate(citations)
    ]


def _build_recovered_rows(
    root: Path, source: SourceFile, kinds: Mapping[str, Kind]
) -> tuple[str, list[Row]]:
    """Return the links that an unparsable entry appears to declare."""
    text = ""
    with suppress(OSError), open(root / source.path, errors="replace", encoding="utf-8") as file:
        text = file.read(MAX_BYTES)
    recovered = references.recover_references(text, kinds[ids.get_kind(source.subject)])
    return "file_reference", [
        (source.path, index, source.subject, *reference)
        for index, reference in enumerate(recovered)
    ]


def _build_binding_rows(text: str, source: SourceFile) -> Rows:
    for claim_id, _, pieces in parse_bindings(text, source.subject, source.path):
        if isinstance(pieces, InputError):
            yield _build_problem_rows(source._replace(subject=claim_id), pieces, "binding")
            continue
        for line, binding in pieces:
            content = binding.target, binding.model_dump_json(), source.path, line, binding.name
            yield "binding", [(claim_id, source.subject, *content)]


def _build_acceptance_rows(text: str, source: SourceFile) -> tuple[str, list[Row]]:
    definition = parse_acceptance(text, source.path).model_dump_json()
    keys = source.path, source.subject, ids.get_entry_id(source.subject)
    return "acceptance", [(*keys, definition)]


def _build_receipt_rows(text: str, source: SourceFile) -> Rows:
    run = parse_receipt(text, source.path)
    keys = source.path, source.subject, ids.get_entry_id(source.subject)
    summary = run.started.isoformat(), run.seconds, run.profile, run.error, run.control
    yield "run", [(*keys, *summary, run.model_dump_json(), run.evidence_name)]
    for name, measurement in run.flatten_numbers().items():
        low, high = measurement.interval or (None, None)
        yield "measurement", [(source.path, name, measurement.value, low, high)]
