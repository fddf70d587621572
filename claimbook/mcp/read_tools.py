"""The read-only tools. Each method's docstring is the description that the model reads."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from claimbook.api import Record
from claimbook.mcp.responses import (
    DEFAULT_PAGE_SIZE,
    Limit,
    Offset,
    build_page,
    compact_value,
    format_json,
    serialize_page,
    summarize_runs,
)
from claimbook.query import serialization
from claimbook.query.serialization import JsonObject, serialize_row

BODY_PAGE_LENGTH = 8_000

Id = Annotated[str, Field(description="An entry (NOTE-782) or a claim row (NOTE-782.C2).")]
FieldFilters = Annotated[
    dict[str, str] | None, Field(description='Required field values, such as {"paper": "LIT-5"}.')
]


class ReadTools:
    """Queries on one record."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def get_tools(self) -> dict[str, Callable[..., str]]:
        """Map each tool's name to its function."""
        return {
            "search": self.search_record,
            "show": self.show_item,
            "links": self.list_links,
            "list": self.list_entries,
            "claims": self.list_claims,
            "why": self.list_dependencies,
            "impact": self.list_dependents,
            "check": self.check_record,
            "diff": self.diff_revisions,
        }

    def search_record(
        self,
        text: Annotated[str, Field(description='Plain words, "a phrase" or a prefix*.')] = "",
        like: Annotated[str | None, Field(description="An id, instead of text.")] = None,
        mode: Literal["keyword", "semantic", "hybrid"] | None = None,
        match: Literal["any", "all"] = "any",
        kind: Annotated[str | None, Field(description="Claim rows are CLAIM.")] = None,
        status: str | None = None,
        tag: str | None = None,
        verdict: str | None = None,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """Find entries and claims, best first. Start here, and always search before filing: what
        you mean to add may exist in other words. Read a hit with `show`.
        """
        warnings: list[str] = []
        hits = self._record.search(
            text,
            like=like,
            mode=mode,
            match=match,
            kind=kind,
            status=status,
            tag=tag,
            verdict=verdict,
            limit=offset + limit + 1,  # one more hit reveals whether there is another page
            on_warning=warnings.append,
        )
        page = build_page(hits, serialize_row, offset, limit)
        del page["total"]
        return self._format_response(page, *warnings)

    def show_item(self, id: Id, offset: Offset = 0) -> str:
        """Read an entry's fields, claims and body, 8,000 characters at a time; or a claim row's
        mark: its verdict, the reason, each condition and the measured values. Quote a verdict with
        its `reason` and `notes`. `link_counts` tells what `links` would list.
        """
        item = serialization.serialize_entry_or_claim(self._record.show(id))
        body = item.pop("body", "")
        end = offset + BODY_PAGE_LENGTH
        body_page = {"body": body[offset:end]} if body else {}
        if end < len(body):
            body_page["next_offset"] = end
        if offset:
            return self._format_response({"id": item["id"], **body_page})
        item["link_counts"] = {
            direction: Counter(link["relation"] for link in item.pop(key, ()))
            for direction, key in (("out", "links"), ("in", "backlinks"))
        }
        item["claims"] = [
            {key: claim[key] for key in ("id", "text", "strength", "verdict", "notes")}
            for claim in item.get("claims", ())
            if claim["id"] != item["id"]
        ]
        return self._format_response(compact_value(summarize_runs(item)) | body_page)

    def list_links(
        self,
        id: Id,
        direction: Literal["in", "out"] | None = None,
        relation: Annotated[str | None, Field(description="Such as rests_on, or cites.")] = None,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """List the direct links from and to an entry or a claim, typed links before citations in
        prose. Use it to find what objects to, corrects or supersedes it before relying on it.
        """
        items = self._record.list_links(id, direction=direction, relation=relation)
        return self._format_response(build_page(items, serialize_row, offset, limit))

    def list_entries(
        self,
        kind: Annotated[str | None, Field(description="Such as NOTE, LIT or CLAIM.")] = None,
        status: str | None = None,
        tag: str | None = None,
        where: FieldFilters = None,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """List entries by id, with exact filters. To find a topic, use `search`."""
        entries = self._record.list(
            kind=kind, status=status, tag=tag, where=where, offset=offset, limit=limit
        )
        return self._format_response(serialize_page(entries, serialize_row, offset))

    def list_claims(
        self,
        id: Id | None = None,
        strength: str | None = None,
        verdict: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        where: FieldFilters = None,
        at_risk: Annotated[
            bool, Field(description="Only claims with a retired, contradicted or stale dependency.")
        ] = False,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """List the claims of an entry, or of the whole record. `strength` is an author's judgment;
        `verdict` is computed from runs.
        """
        claims = self._record.claims(
            id,
            strength=strength,
            verdict=verdict,
            status=status,
            tag=tag,
            where=where,
            at_risk=at_risk,
            offset=offset,
            limit=limit,
        )
        page = serialize_page(claims, serialization.serialize_claim_summary, offset)
        return self._format_response(page)

    def list_dependencies(
        self, id: Id, limit: Limit = DEFAULT_PAGE_SIZE, offset: Offset = 0
    ) -> str:
        """List everything that an entry or a claim rests on, depth first. A node with `trouble` is
        retired, contradicted or stale.
        """
        nodes = self._record.why(id).nodes
        return self._format_response(build_page(nodes, serialize_row, offset, limit))

    def list_dependents(self, id: Id, limit: Limit = DEFAULT_PAGE_SIZE, offset: Offset = 0) -> str:
        """List everything that rests on an entry or a claim, depth first. Call it before rewording
        or retiring one.
        """
        nodes = self._record.impact(id).nodes
        return self._format_response(build_page(nodes, serialize_row, offset, limit))

    def check_record(
        self,
        rule: str | None = None,
        since: Annotated[
            str | None, Field(description="A git revision whose findings are omitted.")
        ] = None,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """List the record's errors and then its warnings, such as dangling references. After your
        edits, call it with `since: "HEAD"` and fix what you introduced.
        """
        findings = self._record.check(rule=rule, since=since)
        counts = Counter(f"{finding.rule} {finding.severity}" for finding in findings)
        return format_json({"counts": counts} | build_page(findings, serialize_row, offset, limit))

    def diff_revisions(
        self,
        old: Annotated[str, Field(description="A git revision, such as main.")] = "HEAD",
        new: Annotated[str | None, Field(description="Defaults to the working tree.")] = None,
        limit: Limit = DEFAULT_PAGE_SIZE,
        offset: Offset = 0,
    ) -> str:
        """List what changed between git revisions, the most serious first: contradicted claims,
        loosened criteria, stale marks, new risks, rewordings, then entries. It runs no code.
        """
        changes = self._record.diff_revisions(old, new)
        counts = Counter(change.type for change in changes)
        return format_json({"counts": counts} | build_page(changes, serialize_row, offset, limit))

    def _format_response(self, response: JsonObject, *warnings: str) -> str:
        if problem_count := len(self._record.problems()):
            warnings += (f"unreadable files or rows are omitted: {problem_count}; see `check`",)
        return format_json(response | ({"warnings": warnings} if warnings else {}))
