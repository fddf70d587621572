"""Merging drafts into a record without duplicating or overwriting entries."""

from collections.abc import Sequence
from typing import Literal

from claimbook.record.editing import entry_template
from claimbook.record.editing.id_allocator import IdAllocator
from claimbook.record.formats import front_matter
from claimbook.record.importers.draft import Draft
from claimbook.record.importers.paper_index import PaperIndex
from claimbook.record.store import View, entry_queries, file_queries, id_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.entry import Entry
from claimbook.schema.errors import InputError
from claimbook.schema.results import ImportResult

type Item = Draft | InputError | ImportResult
type Outcome = tuple[Literal["added", "known", "differs"], str, str]  # action, id, message


def merge_drafts(
    view: View, changes: ChangeSet, drafts: Sequence[tuple[str, Item]]
) -> list[ImportResult]:
    """Stage each new draft, and return one result per `(path, draft)` pair, in order.

    An item that is already a result is returned unchanged.
    """
    merger = _Merger(view, changes)
    for _, draft in drafts:
        if isinstance(draft, Draft) and draft.id:
            merger.allocator.reserve_id(draft.id)
    results = []
    for path, draft in drafts:
        if isinstance(draft, ImportResult):
            results.append(draft)
            continue
        try:
            if isinstance(draft, InputError):
                raise draft
            action, id, message = merger.merge_draft(draft)
            location = {"path": path, "line": draft.line}
            results.append(ImportResult(**location, action=action, id=id, message=message))
        except InputError as error:
            # `error.line` refers to the imported file only if the draft is that file's text.
            line = draft.line if isinstance(draft, Draft) and draft.text is None else error.line
            results.append(
                ImportResult(path=path, line=line, action="failed", message=error.message)
            )
    return results


class _Merger:
    def __init__(self, view: View, changes: ChangeSet) -> None:
        self._view, self._changes, self.allocator = view, changes, IdAllocator(view)
        self._paths: dict[str, str] = {}  # of the entries that this import adds
        self._papers = PaperIndex(entry_queries.get_paper_fields(view))
        self._ids_by_title: dict[str, list[str]] = {}
        for id, title in entry_queries.get_titles(view).items():
            self._ids_by_title.setdefault(title, []).append(id)

    def merge_draft(self, draft: Draft) -> Outcome:
        """Stage `draft` unless it duplicates an entry."""
        if not (draft.id and draft.text) and draft.kind not in self._view.kinds:
            raise InputError(f"this record has no kind {draft.kind}")
        provisional_id = draft.id or f"{draft.kind}-000"
        entry = self._changes.parse_entry(
            provisional_id, "", self._render_draft(draft, provisional_id)
        ).entry
        if draft.id and (id := self._find_existing_id(draft.id)):
            if self._has_same_text(draft, id):
                return "known", id, "the entry already exists"
            return "differs", id, f"{id} already exists and differs, so it was not changed"
        is_paper = (
            draft.kind == "LIT" and self._view.kinds["LIT"].get_standing(entry.status) != "retired"
        )
        warnings = list(draft.warnings)
        if is_paper and (match := self._papers.find_match(entry.fields)):
            if match.outcome == "uncertain":
                return "differs", match.id, f"{entry.title!r} was not added: {match.message}"
            if match.outcome == "distinct":
                warnings.append(match.message)
            elif draft.text is None:
                return "known", match.id, match.message
            else:
                message = f"{draft.id} was not added, because {match.id} is the same paper"
                return "differs", match.id, message
        if not draft.id and draft.kind != "LIT" and (outcome := self._match_note(draft, entry)):
            return outcome
        id = draft.id or self.allocator.allocate_id(draft.kind)
        path = entry_template.choose_entry_path(self._view, id)
        self._changes.require_absent(path)
        self._changes.write_text(path, self._render_draft(draft, id))
        self._paths[id] = path
        self._ids_by_title.setdefault(entry.title, []).append(id)
        if is_paper:
            self._papers.add_paper(id, entry.fields)
        return "added", id, f"{entry.title} ({'; '.join(warnings)})" if warnings else entry.title

    def _match_note(self, draft: Draft, entry: Entry) -> Outcome | None:
        """Match a note by its title. Different files of a vault may have the same title."""
        outcome: Outcome | None = None
        for id in self._ids_by_title.get(entry.title, ()):
            if ids.get_kind(id) != "NOTE":
                continue
            path = self._get_path(id)
            header = front_matter.split_front_matter(self._changes.read_text(path), path).document
            file_names = {fields.get("imported_from") for fields in (header.data, entry.fields)}
            is_other_file = len(file_names - {None}) == 2
            # A file that was moved since an earlier import is still the same note.
            if self._has_same_text(draft, id) and not (is_other_file and id in self._paths):
                return "known", id, "the entry already exists"
            if not is_other_file:
                outcome = "differs", id, f"{id} has this title and differs, so it was not changed"
        return outcome

    def _render_draft(self, draft: Draft, id: str) -> str:
        if draft.text is not None:
            return draft.text
        kind = self._view.kinds[draft.kind]
        fields = dict(draft.fields)
        if self._view.vocabulary.is_luria_record and "published" in fields:
            fields["published"] = f"{fields['published']}-01-01"[:10]  # luria requires full dates
        return entry_template.render_from_fields(id, kind, fields, draft.body)

    def _find_existing_id(self, id: str) -> str | None:
        id = id_queries.resolve_alias(self._view, id)
        return id if id in self._paths or file_queries.list_files(self._view, "entry", id) else None

    def _get_path(self, id: str) -> str:
        return self._paths.get(id) or file_queries.list_files(self._view, "entry", id)[0]

    def _has_same_text(self, draft: Draft, id: str) -> bool:
        path = self._get_path(id)
        try:
            texts = [self._changes.read_text(path), self._render_draft(draft, id)]
            if not (draft.id and draft.text):  # ignore fields added after the import
                texts = [
                    text[front_matter.split_front_matter(text, path).body_start :] for text in texts
                ]
        except InputError:
            return False
        return len({text.lstrip("\ufeff").replace("\r\n", "\n").strip() for text in texts}) == 1
