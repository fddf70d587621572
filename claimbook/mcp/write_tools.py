"""The editing tools. Each method's docstring is the description that the model reads."""

from collections.abc import Callable
from threading import Lock
from typing import Annotated, Any

from pydantic import Field

from claimbook.api import Record
from claimbook.mcp.read_tools import Id
from claimbook.mcp.responses import compact_value, format_json
from claimbook.query.serialization import serialize_row
from claimbook.schema.errors import InputError

_BINDING_DESCRIPTION = """\
Exactly one of command (run in the record's root, without a shell), pytest (a test's node id), \
notebook (a path) and script (a file under evidence/ that defines measure(run)). \
A command's measurements come from stdout_patterns, such as {"rate": "rate = ([0-9.]+)"}, or from \
results_file, a JSON file that it writes. \
holds_if: conditions on the measurements, such as ["rate < 0.05"]. \
reported: the source's numbers as printed, such as {"rate": {"value": "0.030", "within": "0.01"}}. \
Optional: preconditions, setting, params, seeds, controls, covers, timeout. \
A list is several pieces of evidence, each with a name."""

type _FieldValue = str | int | bool | list[str] | None


class WriteTools:
    """Edits of one record. None of them executes code."""

    def __init__(self, record: Record) -> None:
        self._record, self._lock = record, Lock()

    def get_tools(self) -> dict[str, Callable[..., str]]:
        """Map each tool's name to its function."""
        return {
            "add": self.add_item,
            "set": self.set_fields,
            "edit": self.replace_text,
            "link": self.add_links,
            "supersede": self.supersede_entry,
            "bind": self.bind_evidence,
        }

    def add_item(
        self,
        kind: Annotated[str, Field(description="Such as note, lit, claim, theory or question.")],
        title: Annotated[str, Field(description="The entry's title, or the claim's text.")],
        fields: Annotated[
            dict[str, _FieldValue] | None,
            Field(description="Front matter, such as tags. A row takes strength and support."),
        ] = None,
        to: Annotated[
            str | None, Field(description="The note that gets the claim as a row.")
        ] = None,
    ) -> str:
        """File an entry, or a claim row in a note, and return its id. Call `search` first, and link
        or correct an existing entry instead of filing a duplicate. Write its prose with `edit`.
        `near_duplicates` names existing entries whose titles say nearly the same.
        """

        def add_and_compare() -> dict[str, object]:
            id = self._record.add(kind, title, fields, to=to)
            duplicates = self._record.find_duplicates(id)
            return {"id": id, "near_duplicates": {row.resembles: row.title for row in duplicates}}

        return self._apply_edit(add_and_compare)

    def set_fields(
        self,
        id: Id,
        fields: Annotated[dict[str, _FieldValue], Field(description="null removes a field.")],
    ) -> str:
        """Change an entry's fields, or a row's claim, strength or support. Rewording a claim makes
        its mark stale. A verdict cannot be set.
        """
        return self._apply_edit(lambda: self._record.set(id, **fields))

    def replace_text(
        self,
        id: Id,
        new_text: str,
        old_text: Annotated[
            str, Field(description="Text that occurs once in the file. If empty, appends.")
        ] = "",
    ) -> str:
        """Replace or append text in an entry's Markdown file. Cite other entries by their ids."""

        def change_text(text: str) -> str:
            newline = "\r\n" if "\r\n" in text else "\n"
            old, new = (
                part.replace("\r\n", "\n").replace("\n", newline) for part in (old_text, new_text)
            )
            if not old:
                return text.rstrip() + newline * 2 + new.rstrip() + newline
            if (count := text.count(old)) != 1:
                raise InputError(f"old_text must occur once in {id}, got {count} occurrences")
            return text.replace(old, new)

        return self._apply_edit(lambda: self._record.edit(id, change_text))

    def add_links(
        self,
        source: Id,
        relation: Annotated[str, Field(description="Such as rests_on, objects_to or extends.")],
        targets: list[str],
    ) -> str:
        """Add typed links from an entry. Use rests_on for what it depends on, so that it is shown
        at risk if that fails.
        """
        return self._apply_edit(lambda: self._record.link(source, relation, *targets))

    def supersede_entry(self, old: Id, new: Id) -> str:
        """Retire the entry `old`, and name `new` as its successor. Call `impact` on `old` first."""
        return self._apply_edit(lambda: self._record.supersede(old, new))

    def bind_evidence(
        self,
        id: Id,
        binding: Annotated[
            dict[str, Any] | list[dict[str, Any]], Field(description=_BINDING_DESCRIPTION)
        ],
        replace: Annotated[bool, Field(description="Overwrite an existing binding.")] = False,
    ) -> str:
        """Bind a claim to the code that tests it, without running anything. Fix the conditions now,
        before the first run: they must follow from the claim's words, and be able to fail. Replace
        a binding to repair it, never to reach a verdict.
        """
        return self._apply_edit(
            lambda: {"path": str(self._record.set_binding(id, binding, replace=replace))}
        )

    def _apply_edit(self, edit: Callable[[], dict[str, object] | None]) -> str:
        """Return the result of `edit`, with the findings in the files that it changed."""
        with self._lock:  # `unfinished` describes the most recent write of any thread
            result = edit() or {}
            findings = list(map(serialize_row, self._record.unfinished()))
        return format_json(compact_value({"ok": True, **result, "findings": findings}))
