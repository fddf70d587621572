"""The path and initial text of a new entry."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import PurePosixPath

from claimbook.record.filesystem import layout
from claimbook.record.formats import claims_table, front_matter, references
from claimbook.record.formats.front_matter import Value
from claimbook.record.formats.yaml_document import Document
from claimbook.record.store import View, entry_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.config.defaults import create_default_kind
from claimbook.schema.config.vocabulary import Kind

_PLACEHOLDER_ID = r"(?<![\w-])[A-Z]+-0+(?!\w|\.\d)"
_PLACEHOLDER_DIRECTIVE = re.compile(
    rf"<!--\s*unresolved-ok-file:\s*(?P<ids>{_PLACEHOLDER_ID}(?:[,\s]+{_PLACEHOLDER_ID})*)"
    r"\s*(?:—.*?)?-->\s*",
    re.DOTALL,
)


def choose_entry_path(view: View, id: str) -> str:
    """Return a path in the kind's directory or, if that is empty, beside its other entries."""
    kind_name = ids.get_kind(id)
    directory = (view.kinds.get(kind_name) or create_default_kind(kind_name)).directory
    if not entry_queries.find_entry_path(view, kind_name, f"{directory}/") and (
        sibling := entry_queries.find_entry_path(view, kind_name)
    ):
        directory = str(PurePosixPath(sibling).parent)
    return f"{directory}/{id}.md"


def render_from_template(
    changes: ChangeSet, id: str, path: str, kind: Kind, fields: Mapping[str, Value | None]
) -> str:
    """Return a new entry's text from its directory's template, or from the kind's sections."""
    template = str(PurePosixPath(path).with_name(layout.TEMPLATE))
    if not (changes.root / template).is_file():
        return render_from_fields(
            id, kind, fields, "\n\n".join(f"## {name}" for name in kind.sections)
        )
    text = changes.read_text(template)
    header = front_matter.split_front_matter(text, template).document
    placeholders = {name: None for name in header.data if _is_placeholder(header, name, kind)}
    defaults = (
        {"status": header.data.get("status") or kind.active or None}
        | _generate_fields(id)
        | placeholders
    )
    for name, value in {**defaults, **fields}.items():
        text = front_matter.set_field(text, template, name, value)
    start = front_matter.split_front_matter(text, template).body_start
    body = claims_table.remove_rows(text[start:])  # an example row would parse as a claim
    text = text[:start] + body.replace(f"{ids.get_kind(id)}-NNN", id)
    return _update_placeholder_directive(
        replace_heading(text, path, id, kind, str(fields["title"]))
    )


def _update_placeholder_directive(text: str) -> str:
    """Return `text` in which the directive for placeholder ids names those that remain."""
    if not (match := _PLACEHOLDER_DIRECTIVE.search(text)):
        return text
    before, after = text[: match.start()], text[match.end() :]
    if remaining := dict.fromkeys(re.findall(_PLACEHOLDER_ID, before + after)):
        return text[: match.start("ids")] + ", ".join(remaining) + text[match.end("ids") :]
    return before + after


def _is_placeholder(header: Document, name: str, kind: Kind) -> bool:
    """Return whether the value of the field `name` in a template cannot serve as a default."""
    if name in kind.relations:  # such as `paper: LIT-000`, which would hide that it is missing
        return any(re.search(r"-(0+|N+|x+)$", id) for id, _ in front_matter.get_items(header, name))
    rule = kind.get_rule(name)
    return name in references.PROSE_FIELDS or rule.unique or rule.derived


def replace_heading(text: str, path: str, id: str, kind: Kind, title: str) -> str:
    """Return an entry's `text` with its title heading set to `id` and `title`.

    That heading contains an id of the kind, unless the kind's headings have no id.
    """
    start = front_matter.split_front_matter(text, path).body_start
    required_id = rf"(?=[^\r\n]*\b{ids.get_kind(id)}-\w+\b)" if "{code}" in kind.heading else ""
    heading = re.compile(rf"^# {required_id}[^\r\n]*", re.MULTILINE)
    new_heading = _format_heading(id, kind, title)
    return text[:start] + heading.sub(lambda _: new_heading, text[start:], count=1)


def _format_heading(id: str, kind: Kind, title: str) -> str:
    return f"# {kind.heading.replace('{code}', id).replace('{title}', title)}"


def render_from_fields(id: str, kind: Kind, fields: Mapping[str, Value | None], body: str) -> str:
    """Return a new entry's text: front matter with `fields`, a title heading and `body`."""
    generated = _generate_fields(id)
    leading_fields = {
        "number": generated["number"],
        "status": kind.active or "Active",
        "title": None,
    }
    header = {**leading_fields, **generated, **fields}
    lines = [
        front_matter.dump_field(name, value) for name, value in header.items() if value is not None
    ]
    parts = [
        "\n".join(["---", *lines, "---"]),
        _format_heading(id, kind, str(fields["title"])),
        body,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _generate_fields(id: str) -> dict[str, Value | None]:
    number = ids.get_number(id)
    return {"number": None if number is None else str(number), "date": date.today().isoformat()}
