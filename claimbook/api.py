"""`claimbook.Record`: the Python API, which every front end calls."""

import builtins
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, Self

from claimbook.record.filesystem import layout
from claimbook.record.store import id_queries
from claimbook.record.store.database import Store
from claimbook.record.store.indexer import IndexProgress
from claimbook.schema.entry import EntrySummary, Finding, Problem
from claimbook.schema.errors import InputError, parse_choice
lazy from claimbook.evidence.execution.verification import OnProgress, OnResult
lazy from claimbook.evidence.logs import OnOutput, read_logs
lazy from claimbook.evidence.marks import wording
lazy from claimbook.evidence.run import Run
lazy from claimbook.evidence.verify_request import (
    VerifyRequest,
    create_interactive_run,
    verify_claims,
)
lazy from claimbook.evidence.watch import OnIdle
lazy from claimbook.query import claims, dependencies
lazy from claimbook.query.history import get_run_environment, list_runs
lazy from claimbook.query.links import list_linked_items
lazy from claimbook.query.listing import Page, list_entries
lazy from claimbook.query.revisions.changes import list_changes
lazy from claimbook.query.revisions.findings import list_new_findings
lazy from claimbook.query.search import Searcher, SearchRequest
lazy from claimbook.query.status import compute_status
lazy from claimbook.query.suggestions import list_suggestions
lazy from claimbook.record.check import RULES, check_files, check_record
lazy from claimbook.record.editing import entries, record_scaffold, text_edit
lazy from claimbook.record.editing.binding_scaffold import BindResult, create_binding
lazy from claimbook.record.editing.binding_writer import BindingDefinition, write_binding
lazy from claimbook.record.editing.renumbering import renumber_entries
lazy from claimbook.record.importers.pipeline import import_sources
lazy from claimbook.record.store.search.near_duplicates import find_near_duplicates
lazy from claimbook.render import builder
lazy from claimbook.render.server import serve_site
lazy from claimbook.schema.demo import DemoResult
lazy from claimbook.schema.evidence.mark import MarkedClaim, MarkedEntry, VerifyResult
lazy from claimbook.schema.evidence.receipt import Acceptance
lazy from claimbook.schema.results import (
    BindingSuggestion,
    Change,
    DependencyTree,
    ImportResult,
    LinkedItem,
    NearDuplicate,
    PastRun,
    RecordStatus,
    RunEnvironment,
    RunLog,
    SearchHit,
    SqlResult,
)

StrPath = str | os.PathLike[str]

_EXAMPLE_NOTE_ID = "NOTE-782"


class Record:
    """A directory of entries, claims and evidence.

    Each query first synchronises the store with the files. Ids are case-insensitive, and leading
    zeros are optional. Invalid input raises `InputError` and modifies no file.

    Attributes:
        root: The record's root directory.
    """

    def __init__(
        self,
        path: StrPath = ".",
        *,
        on_reading: IndexProgress | None = None,
        watch: bool = False,
        confine_writes: bool = False,
    ) -> None:
        """Open an existing record.

        Args:
            path: The record's root, or a directory below it.
            on_reading: Called with `(indexed_count, file_count)` while files are indexed.
            watch: Whether to find changed files from the operating system's events, where it has
                them, instead of scanning the record on each call. It suits a long-lived object.
            confine_writes: Whether to reject an edit that a symbolic link would redirect to a file
                outside the record.

        Raises:
            InputError: If `path` is not in a record.
        """
        self.root = layout.find_root(Path(path))
        self._store = Store(
            self.root,
            on_reading,
            watch=watch,
            confine_writes=confine_writes,
            # The lambda defers the import until the first write.
            check_files=lambda view, paths: check_files(view, paths),
        )

    @classmethod
    def init(cls, path: StrPath = ".", *, example: bool = False) -> Self:
        """Create a record, without overwriting any file.

        Args:
            path: The root directory, which is created if necessary.
            example: Whether to copy the example record, with its receipts.

        Returns:
            The opened record.

        Raises:
            InputError: If `example` is true and `path` contains another record.
        """
        if example:
            record_scaffold.create_example_record(Path(path), with_receipts=True)
        else:
            record_scaffold.create_empty_record(Path(path))
        return cls(path)

    @classmethod
    def demo(
        cls,
        path: StrPath = "claimbook-demo",
        *,
        on_progress: OnProgress | None = None,
        on_result: OnResult | None = None,
    ) -> DemoResult:
        """Create the example record, verify its note with the profile `quick`, and render it.

        Evidence whose download fails stays `not-run`, and its claim's result has `failed` set.

        Args:
            path: The root directory. Existing files are not overwritten.
            on_progress: As in `verify`.
            on_result: As in `verify`.

        Returns:
            The named tuple `(results, page, kept)`: the results of `verify`, the path of the
            example note's page, and the existing files that differ from the example's.

        Raises:
            InputError: If `path` contains another record.
        """
        modified_paths = record_scaffold.create_example_record(Path(path), with_receipts=False)
        record = cls(path)
        results = record.verify(
            _EXAMPLE_NOTE_ID, profile="quick", on_progress=on_progress, on_result=on_result
        )
        pages = record.render()
        note_page = next((page for page in pages if page.stem == _EXAMPLE_NOTE_ID), pages[-1])
        return DemoResult(results, note_page, modified_paths)

    def add(
        self,
        kind: str,
        title: str,
        fields: Mapping[str, Any] | None = None,
        *,
        to: str | None = None,
        **more_fields: Any,
    ) -> str:
        """Add an entry, or a claim row to a note.

        Args:
            kind: The entry kind, such as `"note"` or `"claim"`.
            title: The entry's title, or the claim's text.
            fields: Other fields by name. A claim row accepts `strength`, `support`, `page` and
                `quote`.
            to: The id of the note that receives the claim as a row.
            **more_fields: Other fields, which override `fields`.

        Returns:
            The new id.

        Raises:
            InputError: If `kind` or a field is invalid, or if `to` is given and is not a note or
                `kind` is not `"claim"`.
        """
        values = {**(fields or {}), **more_fields, "title": title}
        if to is None:
            return self._store.write(
                lambda view, changes: entries.add_entry(view, changes, kind, values)
            )
        if kind.upper() != "CLAIM":
            raise InputError(f"only a claim can be added to a note, got kind {kind!r}")
        return self._store.write(lambda view, changes: entries.add_row(view, changes, to, values))

    def set(self, id: str, /, **fields: Any) -> None:
        """Change fields of an entry, or cells of a claim row.

        Args:
            id: The id of an entry or a claim row.
            **fields: The new values. `None` removes a field.

        Raises:
            InputError: If `id` is unknown, `fields` is empty, or a field is invalid or read-only.
        """
        self._store.write(lambda view, changes: entries.set_fields(view, changes, id, fields))

    def link(self, source: str, relation: str, *targets: str) -> None:
        """Add links from an entry.

        Args:
            source: The id of the entry that stores the links.
            relation: The relation's name, such as `"rests_on"`.
            *targets: The ids of one or more entries or claim rows.

        Raises:
            InputError: If an id or `relation` is unknown, or `relation` does not allow `targets`.
        """
        self._store.write(
            lambda view, changes: entries.add_links(view, changes, source, relation, targets)
        )

    def edit(self, id: str, change: Callable[[str], str]) -> None:
        """Replace the full text of an entry's file.

        Args:
            id: The entry's id.
            change: A function from the current text to the new text.

        Raises:
            InputError: If `id` is unknown, the new text does not parse, or the file is modified
                while `change` runs.
        """
        text_edit.edit_entry_text(self._store, id, change)

    def supersede(self, old: str, new: str) -> None:
        """Retire an entry, and record its successor.

        Args:
            old: The id of the entry to retire.
            new: The id of its successor.

        Raises:
            InputError: If an id is unknown, the ids are equal, or `old` supersedes `new`.
        """
        self._store.write(lambda view, changes: entries.supersede_entry(view, changes, old, new))

    def renumber(self, old: str | None = None, new: str | None = None) -> dict[str, str]:
        """Change an entry's id, and update its references and evidence.

        Args:
            old: The entry's id, or its file's path if two files share the id. If `None`, every
                entry with a temporary id is renumbered.
            new: The new id. Defaults to the next unused one.

        Returns:
            The new id for each old id.

        Raises:
            InputError: If `old` is not an entry, or `new` is in use or of another kind.
        """
        return self._store.write(lambda view, changes: renumber_entries(view, changes, old, new))

    def import_(self, *paths: StrPath) -> builtins.list[ImportResult]:
        """Import the items that the record does not already contain.

        Args:
            *paths: Markdown, plain-text, BibTeX, RIS or CSL-JSON files, or directories to search.
                A string such as `"arXiv:2211.00593"` or `"doi:10.1000/182"` is fetched from arXiv
                or doi.org, unless the record has that paper.

        Returns:
            One result for each item. An invalid item has the action `"failed"`, and does not
            prevent the others from being imported.

        Raises:
            InputError: If `paths` is empty, an identifier is malformed, or a path is missing, has
                an unsupported suffix, or is a directory with nothing to import.
        """
        return import_sources(self._store, paths)

    def unfinished(self) -> builtins.list[Finding]:
        """Report what remains to be fixed after this object's most recent write.

        Returns:
            The findings of `check` for the files that the write changed.
        """
        return self._store.last_write_findings

    def bind(
        self,
        claim: str,
        *,
        command: str | None = None,
        pytest: str | None = None,
        notebook: StrPath | None = None,
    ) -> BindResult:
        """Bind a claim to existing code, or else to a new script template. Nothing runs.

        Existing code becomes another named piece of evidence if the claim is already bound.

        Args:
            claim: The id of a claim row, or of any entry.
            command: A program and its arguments, which run in the record's root without a shell.
            pytest: The node id of a test, or the path of a test file. The path is from the
                record's root or, if it does not exist there, from the working directory.
            notebook: The path of a Jupyter notebook, likewise.

        Returns:
            The paths of the binding file and of the bound file, which is `None` for a command that
            names none. The tuple's attribute `hints` lists what remains to be filled in.

        Raises:
            InputError: If `claim` is unknown, or is already bound and no other code is given; or
                if the code does not exist or is given in more than one way.
        """
        values = {"command": command, "pytest": pytest, "notebook": notebook}
        targets = {name: os.fspath(value) for name, value in values.items() if value is not None}
        return self._store.write(
            lambda view, changes: create_binding(view, changes, claim, targets)
        )

    def suggest_bindings(self) -> builtins.list[BindingSuggestion]:
        """List the scripts that entries cite and that no binding runs. Nothing runs.

        Returns:
            One suggestion for each script and each entry that cites it, sorted by path. Retired
            entries are omitted.
        """
        return self._store.read(list_suggestions)

    def set_binding(
        self, claim: str, definition: BindingDefinition, *, replace: bool = False
    ) -> Path:
        """Write a claim's whole binding, with its criteria. Nothing runs.

        Args:
            claim: The claim's id.
            definition: What a binding file holds under the claim's key.
            replace: Whether to overwrite an existing binding.

        Returns:
            The path of the binding file.

        Raises:
            InputError: If `claim` is not a claim's id, `definition` is invalid, or the claim is
                already bound and `replace` is false.
        """
        return self.root / self._store.write(
            lambda view, changes: write_binding(view, changes, claim, definition, replace=replace)
        )

    def show(self, id: str) -> MarkedEntry | MarkedClaim:
        """Look up an entry or a claim row.

        Args:
            id: The id of an entry or a claim row.

        Returns:
            The entry with its claims and links, or the claim row with its mark.

        Raises:
            InputError: If `id` is unknown.
        """
        return self._store.read(lambda view: claims.get_entry_or_claim(view, id))

    def list(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        where: Mapping[str, str] | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> Page[EntrySummary]:
        """List the entries that match every given filter.

        Args:
            kind: The required kind.
            status: The required status.
            tag: A required tag.
            where: Required field values, by field name.
            offset: The number of matches to skip.
            limit: The maximum number of results. Defaults to no limit.

        Returns:
            A list of summaries, sorted by id. Its attribute `total` counts all matches.

        Raises:
            InputError: If an argument is invalid, such as an unknown `kind`.
        """
        return self._store.read(
            lambda view: list_entries(view, kind, status, tag, where, offset=offset, limit=limit)
        )

    def claims(
        self,
        id: str | None = None,
        *,
        strength: str | None = None,
        verdict: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        where: Mapping[str, str] | None = None,
        at_risk: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> Page[MarkedClaim]:
        """List the claims that match every given filter.

        Args:
            id: The id of an entry or a claim row. Defaults to the whole record.
            strength: The required strength.
            verdict: The required verdict.
            status: The required status of the claim's entry.
            tag: A required tag of the claim's entry.
            where: Required field values of the claim's entry, by field name.
            at_risk: Whether to list only claims at risk, with their `risk` field set.
            offset: The number of matches to skip.
            limit: The maximum number of results. Defaults to no limit.

        Returns:
            A list of the claims with their marks. Its attribute `total` counts all matches.

        Raises:
            InputError: If `id`, `strength` or `verdict` is unknown, or another argument is
                invalid.
        """
        filters = claims.ClaimFilters(id, strength, verdict, status, tag, where, at_risk)
        return self._store.read(
            lambda view: claims.list_marked_claims(view, filters, offset=offset, limit=limit)
        )

    def search(
        self,
        text: str = "",
        *,
        like: str | None = None,
        mode: str | None = None,
        match: str = "any",
        kind: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        verdict: str | None = None,
        limit: int | None = None,
        on_warning: Callable[[str], object] = warnings.warn,
    ) -> builtins.list[SearchHit]:
        """Search entries and claim rows by keyword and by meaning.

        Args:
            text: Words, `"quoted phrases"` and `prefixes*`.
            like: The id of an entry or a claim row. Instead of `text`, finds what resembles it.
            mode: `"keyword"`, `"semantic"` or `"hybrid"`. Defaults to `"hybrid"` if the extra
                `semantic` is installed, and otherwise to `"keyword"`. The first search in another
                mode than `"keyword"` downloads the embedding model.
            match: `"any"`, or `"all"` to require every word of `text`.
            kind: The required kind. Claim rows have the kind `"CLAIM"`.
            status: The required status of the entry.
            tag: A required tag of the entry.
            verdict: The required verdict. Only claims have one.
            limit: The maximum number of hits. Defaults to no limit.
            on_warning: Called with a message if the embedding model cannot be loaded, in which
                case the search is by keyword.

        Returns:
            The hits, by descending relevance.

        Raises:
            InputError: If `text` has no words or too many, `text` and `like` are both given,
                `limit` is out of range, or another argument's value is unknown.
        """
        request = SearchRequest(text, like, mode, match, kind, status, tag, verdict, limit)
        return self._searcher.search_record(request, on_warning)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self._store)

    def find_duplicates(self, *ids: str) -> builtins.list[NearDuplicate]:
        """Find entries of the same kind whose titles say nearly the same, as `add` reports.

        It uses the embedding model if that is cached, and never downloads it.

        Args:
            *ids: The ids of entries or claim rows. Rows and CLAIM entries are one kind.

        Returns:
            Up to three near-duplicates of each id, the closest first, and each pair once.

        Raises:
            InputError: If an id is unknown.
        """
        return self._store.read(lambda view: find_near_duplicates(view, ids))

    def sql(self, query: str) -> SqlResult:
        """Execute a read-only SQL query on the store.

        Args:
            query: One SELECT statement.

        Returns:
            The named tuple `(columns, rows)`.

        Raises:
            InputError: If `query` is not a single valid read-only statement.
        """
        return self._store.read(lambda view: claims.execute_sql(view, query))

    def list_links(
        self, id: str, *, direction: str | None = None, relation: str | None = None
    ) -> builtins.list[LinkedItem]:
        """List the direct links from and to an entry or a claim row.

        Args:
            id: The id of an entry or a claim row. Links to a note include those to its rows.
            direction: `"out"` or `"in"`. Defaults to both.
            relation: The required relation, by its forward name. An id in prose is `"cites"`.

        Returns:
            Each link with the item at its other end. Typed links precede citations.

        Raises:
            InputError: If `id`, `direction` or `relation` is unknown.
        """
        return self._store.read(lambda view: list_linked_items(view, id, direction, relation))

    def why(self, id: str) -> DependencyTree:
        """Find the transitive dependencies of an entry or a claim.

        Args:
            id: The id of the tree's root.

        Returns:
            The named tuple `(root, nodes)`, with `nodes` in depth-first order.

        Raises:
            InputError: If `id` is unknown.
        """
        return self._store.read(lambda view: dependencies.build_support_tree(view, id))

    def impact(self, id: str) -> DependencyTree:
        """Find the transitive dependents of an entry or a claim.

        Args:
            id: The id of the tree's root. A note's dependents include those of its rows.

        Returns:
            The named tuple `(root, nodes)`, with `nodes` in depth-first order.

        Raises:
            InputError: If `id` is unknown.
        """
        return self._store.read(lambda view: dependencies.build_impact_tree(view, id))

    def diff_revisions(
        self, old: str, new: str | None = None, *, published_only: bool = False
    ) -> builtins.list[Change]:
        """Compare two git revisions, without modifying the repository or running the record's code.

        Args:
            old: The old revision, such as `"main"`.
            new: The new revision. Defaults to the working tree.
            published_only: Whether to omit unpublished entries.

        Returns:
            The changes to entries, claims, marks, criteria and risks, ordered by type and id.

        Raises:
            InputError: If git does not track the record, or a revision is not a commit or has
                invalid settings.
        """
        return list_changes(self._store, old, new, published_only=published_only)

    def check(self, *, rule: str | None = None, since: str | None = None) -> builtins.list[Finding]:
        """Validate the record.

        Args:
            rule: The name of the only rule to report. Defaults to all rules.
            since: A git revision. The findings that it also has are omitted.

        Returns:
            The findings, with errors before warnings.

        Raises:
            InputError: If `rule` is unknown, or `since` is invalid as in `diff_revisions`.
        """
        requested_rule = parse_choice("rule", rule, RULES) if rule else None
        if since is None:
            findings = self._store.read(check_record)
        else:
            findings = list_new_findings(self._store, since)
        return [finding for finding in findings if requested_rule in (None, finding.rule)]

    def status(self) -> RecordStatus:
        """Summarise the record.

        Returns:
            Counts of entries, claims and findings, the claims at risk, and suggested commands.
        """
        return self._store.read(compute_status)

    def problems(self) -> builtins.list[Problem]:
        """Report what query results omit.

        Returns:
            The files and rows that could not be read at the last synchronisation of the store.
        """
        if self._store.problems is None:
            self._store.sync_index()
        return self._store.problems or []

    def verify(
        self,
        *ids: str,
        piece: str | None = None,
        profile: str | None = None,
        force: bool = False,
        set: Mapping[str, Any] | None = None,
        dry_run: bool = False,
        check: bool = False,
        controls: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        watch: bool = False,
        pdb: bool = False,
        on_progress: OnProgress | None = None,
        on_result: OnResult | None = None,
        on_idle: OnIdle | None = None,
        cancel_event: Event | None = None,
    ) -> builtins.list[VerifyResult]:
        """Run the scripts of claims that lack a fresh run, and write their receipts.

        Scripts run with the caller's permissions.

        Args:
            *ids: The ids of claims or entries. Defaults to every claim that has evidence.
            piece: The name of the only piece of evidence to run. Claims without it are left out.
            profile: The profile's name. `None` selects the record's default, and `""` no profile.
            force: Whether to rerun fresh claims too.
            set: Parameter overrides. They make the run a trial, which writes no receipt.
            dry_run: Whether to run nothing, and report what would run.
            check: Whether to run nothing, and set `failed` on each claim that neither stands nor
                is a stand-in.
            controls: Whether to run the claims' controls too.
            jobs: The maximum number of concurrent scripts.
            scheduler: The address of a Dask scheduler whose workers run the scripts.
            watch: Whether to verify again after each change of something that a run used, until
                `cancel_event` is set. `force` applies only to the first round.
            pdb: Whether to open the debugger, on the terminal of standard input, when a Python
                process fails. Such a run is reported as a failed trial, and is not stored.
            on_progress: Called with `(claim_id, message, done, total)` when a script reports
                progress. `done` and `total` may be `None`.
            on_result: Called with each result when it is available, except under `dry_run` and
                `check`.
            on_idle: Under `watch`, called after each round with its results, or with the
                `InputError` that prevented it.
            cancel_event: Setting it, from another thread, stops the scripts and raises
                `concurrent.futures.CancelledError`. Finished runs keep their receipts.

        Returns:
            One result for each claim. `failed` is set, and nothing is raised, if its binding is
            invalid, its script fails, its new receipt is stale at the end, or a control passes.

        Raises:
            InputError: If an id, `piece` or `profile` is unknown, there is no evidence to verify,
                `jobs` is less than 1, `controls` is combined with `set`, or `check` is combined
                with `dry_run`, `force`, `set`, `piece`, `profile` or `controls`; or if `watch` or
                `pdb` is combined with `dry_run` or `check`, or `pdb` has no terminal or concurrent
                runs.
        """
        request = VerifyRequest(
            ids=ids,
            piece=piece,
            profile=profile,
            force=force,
            set=set,
            dry_run=dry_run,
            check=check,
            controls=controls,
            jobs=jobs,
            scheduler=scheduler,
            watch=watch,
            pdb=pdb,
            on_progress=on_progress,
            on_result=on_result,
            on_idle=on_idle,
            cancel_event=cancel_event,
        )
        return verify_claims(self._store, request)

    def get_logs(
        self,
        id: str,
        *,
        follow: bool = False,
        on_output: OnOutput | None = None,
        cancel_event: Event | None = None,
    ) -> builtins.list[RunLog]:
        """Read the output of a claim's latest runs on this machine, also while they are going.

        Args:
            id: The id of a claim or an entry.
            follow: Whether to continue until none of its runs is going.
            on_output: Called with `(path, text)` for each part of a log, as it is read.
            cancel_event: Setting it, from another thread, ends `follow`.

        Returns:
            One log for each piece of evidence, control and seed, oldest first.

        Raises:
            InputError: If `id` is unknown or has no log.
        """
        return read_logs(
            self.root,
            self._store.read(lambda view: id_queries.resolve_id(view, id)),
            on_output or (lambda *_: None),
            follow=follow,
            cancel_event=cancel_event or Event(),
        )

    def accept_wording(self, claim: str) -> builtins.list[Acceptance]:
        """Record that a claim's current text means the same as the text of its newest run.

        The acceptance is a file beside the receipts, and applies to this exact text alone.

        Args:
            claim: The claim's id.

        Returns:
            One acceptance for each earlier wording that it covers.

        Raises:
            InputError: If `claim` is not a claim's id, has no receipts, or has no rewording.
        """
        return self._store.write(lambda view, changes: wording.accept_wording(view, changes, claim))

    def history(self, claim: str) -> builtins.list[PastRun]:
        """List a claim's runs.

        Args:
            claim: The claim's id.

        Returns:
            The runs, oldest first and without controls, each with the change in its measurements.
            This machine's trials follow, with the state `trial`.

        Raises:
            InputError: If `claim` is not a claim's id.
        """
        return self._store.read(lambda view: list_runs(view, claim))

    def env(self, claim: str) -> RunEnvironment:
        """Describe the environment that would reproduce a claim's run.

        Args:
            claim: The claim's id.

        Returns:
            The Python, package and model versions of the run that determines the verdict, or of
            the newest run if none does.

        Raises:
            InputError: If `claim` is not a claim's id, or has no receipts.
        """
        return self._store.read(lambda view: get_run_environment(view, claim))

    def run_for(self, claim: str, *, profile: str | None = None) -> Run:
        """Create the `run` argument of a claim's script, for interactive use.

        Args:
            claim: The claim's id.
            profile: As in `verify`.

        Returns:
            A `Run` with the binding's parameters and first seed. Using it writes no receipt.

        Raises:
            InputError: If `claim` has no valid binding, or `profile` is unknown.
        """
        return self._store.read(lambda view: create_interactive_run(view, claim, profile))

    def render(
        self, *ids: str, format: str = "html", out: StrPath | None = None, standalone: bool = False
    ) -> builtins.list[Path]:
        """Render pages, and update those already in the output directory.

        Args:
            *ids: The entries to render. Defaults to the whole site.
            format: `"html"` or `"md"`.
            out: The output directory. Defaults to the record's `site/`, or with `standalone` to
                its root.
            standalone: Whether to write each entry as one self-contained file, and update no
                other page.

        Returns:
            The paths of the entries' pages, followed for the whole site by the index page.

        Raises:
            InputError: If an entry is unknown or unpublished, `format` is unknown, `out` is not a
                usable directory, or `standalone` is true without `ids`.
        """
        render_pages = builder.render_standalone if standalone else builder.render_site
        default_directory = self.root if standalone else self.root / "site"
        output_directory = default_directory if out is None else Path(out).absolute()
        return self._store.read(lambda view: render_pages(view, ids, format, output_directory))

    def serve(self, port: int = 8000) -> AbstractContextManager[str]:
        """Serve the site on the loopback interface, and reload it when the record changes.

        Args:
            port: The TCP port. 0 selects an unused one.

        Returns:
            A context manager that yields the site's URL, and stops the server on exit.

        Raises:
            InputError: On entering the context, if `port` cannot be bound.
        """
        return serve_site(port, self._store)
