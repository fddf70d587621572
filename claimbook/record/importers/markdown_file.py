"""Converting a Markdown file to a draft: another record's entry, or a note from a vault."""

import re
from pathlib import PurePosixPath

from claimbook.record.filesystem import layout
from claimbook.record.formats import front_matter, markdown
from claimbook.record.importers.draft import Draft
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import Vocabulary

_HEADING_ID = re.compile(r"^\ufeff?# +([A-Za-z]+-\w+):", re.MULTILINE)


def parse_markdown_file(text: str, name: str, vocabulary: Vocabulary) -> Draft:
    """Return the draft for the file whose path in its vault is `name`.

    A file with an id is kept verbatim. Any other becomes a NOTE, and gets the fields that it lacks.
    Raises `InputError` if the front matter is invalid.
    """
    front = front_matter.split_front_matter(text, name)
    header, body, stem = front.document, text[front.body_start :], PurePosixPath(name).stem
    heading = _HEADING_ID.search(body)
    heading_id = ids.normalize_id(heading[1]) if heading else None
    id = layout.classify_path(f"{stem}.md", vocabulary).subject or None
    # `GPT-2.md` is a note's name, unless it has the fields of an entry.
    is_entry = "number" in header.data or {"title", "status"} <= header.data.keys()
    if id and ids.get_kind(id) not in vocabulary.kinds and not is_entry:
        id = None
    if not id and heading_id and ids.get_kind(heading_id) in vocabulary.kinds:
        id = heading_id
    if id:
        return Draft(ids.get_kind(id), 1, id, text=text)
    note_kind = vocabulary.kinds.get("NOTE")
    defaults = {
        "title": _get_opening_heading(body) or stem,
        "status": note_kind.active if note_kind else "",
        "imported_from": name,
    }
    for field, value in defaults.items():
        if value and not header.data.get(field):
            text = front_matter.set_field(text, name, field, value)
    return Draft("NOTE", 1, text=text)


def _get_opening_heading(body: str) -> str:
    document = markdown.parse_nodes(body, skim=True)
    if document and document[0].name == "Heading" and document[0].detail["level"] == "H1":
        return markdown.get_heading_text(document, 0)
    return ""
