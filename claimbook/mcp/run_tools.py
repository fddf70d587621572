"""The tool that runs the record's code. Its docstring is the description that the model reads."""

from functools import partial
from itertools import count
from threading import Event
from typing import Annotated, Any

import anyio.from_thread
import anyio.to_thread
from mcp.server.mcpserver import Context
from pydantic import Field

from claimbook.api import Record
from claimbook.mcp.responses import (
    DEFAULT_PAGE_SIZE,
    Limit,
    build_page,
    format_json,
    summarize_runs,
)
from claimbook.query.serialization import JsonObject, serialize_verify_result
from claimbook.query.verify_outcome import has_verify_passed
from claimbook.schema.evidence.mark import VerifyResult


class RunTools:
    """Runs of one record's evidence."""

    def __init__(self, record: Record) -> None:
        self._record = record

    async def verify_claims(
        self,
        context: Context[Any, Any],
        ids: Annotated[
            list[str], Field(description="Claims or entries. [] is every claim with evidence.")
        ],
        profile: Annotated[str | None, Field(description="Defaults to the record's.")] = None,
        force: Annotated[bool, Field(description="Also rerun claims with a fresh run.")] = False,
        controls: Annotated[bool, Field(description="Also run the controls.")] = False,
        dry_run: Annotated[bool, Field(description="Only list what would run, and why.")] = False,
        limit: Limit = DEFAULT_PAGE_SIZE,
    ) -> str:
        """Run the evidence of claims that lack a fresh run, and return their marks, failures first.
        Fix the conditions before running, and never loosen them or rerun to reach a verdict: every
        run leaves a receipt, and marks and `diff` report edited criteria. `contradicted` is a
        result to report, not a fault to repair. For `error`, read `log_tail`.
        """
        steps = count(1)  # the protocol requires progress to increase

        def report_progress(id: str, message: str, done: int | None, total: int | None) -> None:
            fraction = "" if done is None else f" ({done}/{total})" if total else f" ({done})"
            text = f"{id}: {message}{fraction}"
            anyio.from_thread.run(context.report_progress, next(steps), None, text)

        cancel_event = Event()
        verify = partial(
            self._record.verify,
            *ids,
            profile=profile,
            force=force,
            dry_run=dry_run,
            controls=controls,
            cancel_event=cancel_event,
            on_progress=report_progress,
            on_result=lambda result: report_progress(result.id, result.verdict, None, None),
        )
        try:
            results = await anyio.to_thread.run_sync(verify, abandon_on_cancel=True)
        finally:
            cancel_event.set()  # stops the scripts if the client cancels or disconnects
        results.sort(key=lambda result: (has_verify_passed([result]), result.verdict.stands))
        page = build_page(results, _serialize_result, 0, limit)
        page.pop("next_offset", None)  # another call could run scripts again; `claims` has the rest
        return format_json({"passed": has_verify_passed(results, dry_run=dry_run)} | page)


def _serialize_result(result: VerifyResult) -> JsonObject:
    """Include the mark of this call's runs alone only if other runs decide the verdict."""
    serialized = serialize_verify_result(result)
    run_mark = serialized.pop("result")
    if run_mark and run_mark["reason"] != serialized["reason"]:
        serialized["result"] = summarize_runs(run_mark)
    return summarize_runs(serialized)
