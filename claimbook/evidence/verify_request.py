"""The arguments of `Record.verify`: validating them, and selecting a preview, a run or a watch."""

import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

from claimbook.evidence.execution.executors import ExecutorFactory
from claimbook.evidence.execution.planner import Plan, plan_jobs
from claimbook.evidence.execution.verification import (
    OnProgress,
    OnResult,
    Verification,
    preview_plan,
)
from claimbook.record.store import View, entry_queries
from claimbook.record.store.database import Store
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.mark import VerifyResult
lazy from claimbook.evidence.run import Run, RunHost
lazy from claimbook.evidence.watch import OnIdle, watch_claims


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    """The unvalidated arguments of `Record.verify`."""

    ids: Sequence[str]
    piece: str | None
    profile: str | None
    force: bool
    set: Mapping[str, Any] | None
    dry_run: bool
    check: bool
    controls: bool
    jobs: int | None
    scheduler: str | None
    watch: bool
    pdb: bool
    on_progress: OnProgress | None
    on_result: OnResult | None
    on_idle: OnIdle | None
    cancel_event: Event | None


def verify_claims(store: Store, request: VerifyRequest) -> list[VerifyResult]:
    """Return one result for each claim of `request`, as `Record.verify` documents."""
    _validate_request(request)
    plan = _create_plan(store, request, uuid.uuid4().hex if request.force else "")
    if request.dry_run or request.check:
        return preview_plan(store, plan, "check" if request.check else "dry-run")
    terminal_path = os.ttyname(0) if request.pdb else ""
    factory = ExecutorFactory(
        store.root, request.jobs, request.scheduler, terminal_path, is_watching=request.watch
    )
    cancel_event = request.cancel_event or Event()

    def create_verification() -> Verification:
        return Verification(
            store, factory.create_executor, request.on_progress, request.on_result, cancel_event
        )

    with closing(factory):
        if not request.watch:
            return create_verification().run_plan(plan)
        replan = partial(_create_plan, store, request)
        return watch_claims(store, plan, replan, create_verification, request.on_idle, cancel_event)


def create_interactive_run(view: View, raw_id: str, profile: str | None) -> Run:
    """Return the `Run` of the first job of the claim `raw_id`, outside any worker.

    Raises:
        InputError: If the claim has no valid binding, or `profile` is unknown.
    """
    id = entry_queries.get_claim(view, raw_id).id
    plan = plan_jobs(view, [id], profile, {})
    if plan.errors:
        raise plan.errors[id].to_error()
    return Run(plan.jobs[0].params, RunHost(view.root))


def _create_plan(store: Store, request: VerifyRequest, force_token: str = "") -> Plan:
    return store.read(
        lambda view: plan_jobs(
            view,
            request.ids,
            request.profile,
            dict(request.set or {}),
            piece_name=request.piece,
            with_controls=request.controls,
            force_token=force_token,
        )
    )


def _validate_request(request: VerifyRequest) -> None:
    def format_arguments(*names: str) -> str:
        return ", ".join(f"{name}={getattr(request, name)!r}" for name in names)

    has_run_option = request.dry_run or request.force or request.set or request.controls
    if request.check and (has_run_option or request.profile is not None):
        arguments = format_arguments("dry_run", "force", "set", "profile", "controls")
        raise InputError(
            "check cannot be combined with dry_run, force, set, profile or controls, "
            f"got {arguments}"
        )
    if request.check and request.piece is not None:
        raise InputError(f"check cannot be combined with piece, got {format_arguments('piece')}")
    if request.controls and request.set:
        raise InputError(f"controls cannot be combined with set, got {format_arguments('set')}")
    if request.jobs is not None and request.jobs < 1:
        raise InputError(f"jobs must be at least 1, got {request.jobs}")
    if (request.watch or request.pdb) and (request.dry_run or request.check):
        raise InputError(f"watch and pdb need runs, got {format_arguments('dry_run', 'check')}")
    if request.pdb and (request.scheduler is not None or (request.jobs or 1) > 1):
        arguments = format_arguments("jobs", "scheduler")
        raise InputError(f"pdb needs one local run at a time, got {arguments}")
    if request.pdb and not os.isatty(0):
        raise InputError("pdb needs a terminal as standard input")
