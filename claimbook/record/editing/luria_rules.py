"""What `luria lint` requires of any entry, whatever the settings. Other records are exempt."""

import posixpath
from collections.abc import Iterator

from claimbook.record.editing.entry_template import choose_entry_path
from claimbook.record.formats import markdown
from claimbook.record.formats.front_matter import to_list
from claimbook.record.store import View, file_queries, id_queries
from claimbook.record.store.changeset import encode_text
from claimbook.schema import ids
from claimbook.schema.entry import Entry


def find_violations(view: View, entry: Entry) -> Iterator[str]:
    """Yield a message for each of luria's fixed rules that `entry` violates."""
    if not view.vocabulary.is_luria_record:
        return
    for id, _ in markdown.find_cited_ids(markdown.parse_nodes(entry.title), view.kinds):
        yield f"luria does not allow an id in a title: put {id} in backticks, or leave it out"
    if "body" in entry.fields:
        yield "luria does not allow a field called `body`"
    version, history = entry.fields.get("version") or "1", to_list(entry.fields.get("history"))
    last_version = history[-1].get("version") if history and isinstance(history[-1], dict) else "1"
    if version != last_version:
        yield f"`version` is {version}, so luria requires an item for it at the end of `history`"


def link_citations(view: View, source: str, text: str) -> str:
    """Return the Markdown `text` of the entry `source` with each bare id as a link to its file."""
    if not view.vocabulary.is_luria_record or "-" not in text:
        return text
    source_paths = file_queries.list_files(view, "entry", source) or [
        choose_entry_path(view, source)
    ]
    data, pieces, offset = encode_text(text, source_paths[0]), [], 0
    for node in filter(markdown.is_prose, markdown.parse_nodes(text, skim=True)):
        prose = data[node.start : node.end].decode()
        for id, start, end in reversed(list(markdown.find_citations(prose, view.kinds))):
            entry_id = ids.get_entry_id(id_queries.resolve_alias(view, id))
            if entry_id != source and (paths := file_queries.list_files(view, "entry", entry_id)):
                destination = posixpath.relpath(paths[0], posixpath.dirname(source_paths[0]))
                label = ids.replace_entry_id(id, entry_id)
                prose = f"{prose[:start]}[{label}]({destination}){prose[end:]}"
        pieces += [data[offset : node.start].decode(), prose]
        offset = node.end
    return "".join(pieces) + data[offset:].decode()
