"""Text formatting of verification results, run history and run environments."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from claimbook.cli.output.entries import format_caveats, format_criteria
from claimbook.cli.output.terminal import collapse_whitespace, format_columns
from claimbook.schema.formatting import format_truncated_list
lazy from claimbook.schema.evidence.binding import format_params
lazy from claimbook.schema.evidence.mark import Mark, VerifyResult
lazy from claimbook.schema.evidence.measurement import format_number
lazy from claimbook.schema.evidence.receipt import Acceptance
lazy from claimbook.schema.results import PastRun, RunEnvironment

_VERSION_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+-]+")


def format_verify_result(result: VerifyResult) -> Iterator[str]:
    """Yield the action taken for one claim, its verdict and criteria, and any log tail."""
    run_mark = result.result
    action = _format_action(result)
    if run_mark:
        count = f" {len(run_mark.runs)} seeds" if len(run_mark.runs) > 1 else ""
        seconds = sum(run.seconds for piece in run_mark.piece_marks for run in piece.runs)
        action += f"{count} in {seconds:.1f} s"
    if run_mark and result.action == "trial":
        subject = ", ".join(piece.name for piece in run_mark.pieces) or "it"
        yield f"{result.id}  {action}: {subject} would be {run_mark.verdict.label}"
        yield from format_criteria(run_mark)
        yield f"  A trial leaves no receipt. The claim stays {result.verdict.label}."
    else:
        yield f"{result.id}  {result.verdict.label}  ({action})"
        if result.detail:
            yield f"  {result.detail}"
        pieces = {piece.name: piece for piece in result.mark.piece_marks}
        for own in run_mark.piece_marks if run_mark else ():
            yield from _compare_with_mark(own, pieces.get(own.name, result.mark))
        if result.action != "could-not-start" or any(piece.receipt for piece in pieces.values()):
            yield from format_criteria(result.mark)
        yield from format_caveats(result)
    if result.log_tail:
        yield f"  The end of {result.log}:"
        yield from (f"    {line}" for line in result.log_tail)


def _compare_with_mark(run_mark: Mark, mark: Mark) -> Iterator[str]:
    """Yield what the new runs of one piece give, unless they determine its `mark`."""
    is_selected = run_mark.receipt == mark.receipt
    if not is_selected or run_mark.verdict != mark.verdict:
        subject = f"This run of {run_mark.name}" if run_mark.name else "This run"
        yield f"  {subject} alone gives {run_mark.verdict.label}. {run_mark.reason}"
        if mark.receipt and not is_selected:
            yield f"  The run {mark.receipt.label} still counts:"


def format_verify_summary(results: Sequence[VerifyResult]) -> str:
    """Return one line with the count of each verdict and each action."""
    verdict_counts = Counter(result.verdict for result in results)
    action_counts = Counter(map(_format_action, results))
    return "; ".join(
        ", ".join(f"{count} {name}" for name, count in counts.items())
        for counts in (verdict_counts, action_counts)
    )


def format_preview(results: Sequence[VerifyResult]) -> list[str]:
    """Return one aligned line for each result of `--dry-run` or `--check`."""
    return format_columns(
        [(result.id, result.verdict.label, *_describe_outcome(result)) for result in results]
    )


def format_acceptances(acceptances: Sequence[Acceptance]) -> list[str]:
    """Return the earlier wordings and the accepted one."""
    rows = [("was", item.previous_text or "(not stored in the receipt)") for item in acceptances]
    return format_columns([*rows, ("is", acceptances[0].text)])


def format_history(runs: Sequence[PastRun]) -> Iterator[str]:
    """Yield each run's verdict, its differences from the previous run, and its measurements."""
    if not runs:
        yield "It has never run."
    for run in runs:
        profile = f"  profile {run.profile}" if run.profile else ""
        seed = f"  seed {run.seed}" if any(other.seed for other in runs) else ""
        heading = f"{run.started:%Y-%m-%d %H:%M %Z}  {run.evidence_name}".rstrip()
        yield f"{heading}  {run.verdict.label}  ({run.state}){profile}{seed}"
        if run.overrides:
            yield f"  With {format_params(run.overrides)}."
        yield f"  {run.reason}"
        if run.verdict_now not in (None, run.verdict):
            yield f"  By today's criteria it is {run.verdict_now}."
        if run.differences:
            yield f"  Not as in the run before: {format_truncated_list(run.differences)}."
        if run.stale_because:
            yield f"  Since it ran, {format_truncated_list(run.stale_because)}."
        deltas = {name: f"{delta:+.4g}" if delta else "same" for name, delta in run.moved.items()}
        rows = [
            (name, format_number(value), deltas.get(name, ""))
            for name, value in run.measured.items()
        ]
        yield from format_columns(rows, "    ")


def format_requirements(environment: RunEnvironment) -> Iterator[str]:
    """Yield the lines of a pip requirements file.

    Receipts are untrusted input, so everything except a `name==version` pin becomes a comment.
    """
    if environment.pieces:
        yield from (line for piece in environment.pieces for line in format_requirements(piece))
        return
    subject = f"{environment.id} {environment.evidence_name}".rstrip()
    stale_suffix = ", which is stale" if environment.is_stale else ""
    device_suffix = f", on {environment.device}" if environment.device else ""
    comments = [
        f"{subject}, as it ran {environment.run}{stale_suffix}",
        f"Python {environment.python}{device_suffix}",
        *(
            f"model {name} at {revision or 'no known revision'}"
            for name, revision in environment.models.items()
        ),
        f"claimbook {environment.packages.get('claimbook', '')}, from its repository",
        environment.command,
    ]
    pins = [
        f"{name}=={version}"
        for name, version in environment.packages.items()
        if name != "claimbook"
    ]
    comments += [pin for pin in pins if not _VERSION_PIN.fullmatch(pin)]
    yield from (f"# {collapse_whitespace(comment)}" for comment in comments)
    yield from filter(_VERSION_PIN.fullmatch, pins)


def _format_action(result: VerifyResult) -> str:
    return result.action.replace("-", " ")


def _describe_outcome(result: VerifyResult) -> tuple[str, str]:
    if result.action != "checked":
        return _format_action(result), result.detail
    return ("FAILS", result.mark.reason) if result.failed else ("passes", "")
