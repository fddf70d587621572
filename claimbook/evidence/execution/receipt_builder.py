"""Building a job's receipt from its report."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from claimbook.evidence.execution.job_runner import RunReport
from claimbook.evidence.execution.planner import Job
from claimbook.evidence.marks.wording import hash_rendered_text
from claimbook.evidence.plain_data import OMITTED
from claimbook.evidence.worker.protocol import Failure, Measured, StartupFailure
from claimbook.record.filesystem.file_io import MAX_BYTES
from claimbook.record.formats.receipt import serialize_receipt
from claimbook.record.formats.wording import render_text
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.receipt import FORMAT, Figure, Receipt, Table
from claimbook.schema.evidence.values import decode_value

_MAX_NOTES = 10
_MAX_RECEIPT_BYTES = MAX_BYTES - 2**15  # leaves room for the notes on dropped attachments


def build_receipt(job: Job, report: RunReport, sequence: int) -> Receipt | None:
    """Return the receipt of a run with the number `sequence`, or None if it could not start."""
    outcome = report.outcome
    if isinstance(outcome, StartupFailure) or not report.provenance:
        return None
    claim_text = render_text(job.claim.text)
    digest = hash_rendered_text(claim_text)
    fields = {
        "format": FORMAT,
        "sequence": sequence,
        "evidence_name": job.evidence_name,
        "control": job.control,
        "claim_text": claim_text,
        "read_params": report.read_params,
        "started": report.started,
        "seconds": report.seconds,
        "runner": job.binding.runner,
        "script": job.binding.target,
        "stdout_patterns": job.binding.stdout_patterns,
        "results_file": job.binding.results_file,
        "assertions": report.assertions,
        "profile": job.profile,
        "params": job.params,
        "seed": job.key.seed,
        "criteria": job.binding.criteria,
        "steps": report.steps,
        **vars(report.provenance),
        "fingerprint": report.provenance.fingerprint.model_copy(update={"claim": digest}),
    }
    if isinstance(outcome, Failure):
        return Receipt(**fields, error=outcome.message)
    with suppress(ValueError):
        receipt = Receipt(**fields, **_classify_results(outcome.values))
        if (free_bytes := _MAX_RECEIPT_BYTES - len(serialize_receipt(receipt))) >= 0:
            return receipt.model_copy(update=_select_attachments(outcome, free_bytes))
    limit = f"{MAX_BYTES // 2**20} MiB"
    return Receipt(**fields, error=f"The results cannot be stored as JSON of at most {limit}.")


def _classify_results(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a receipt that hold `values`."""
    measured, not_finite, structured, omitted = {}, [], {}, {}
    for name, data in values.items():
        if data is None:
            not_finite.append(name)
        elif isinstance(data, dict) and data.keys() == {OMITTED}:
            omitted[name] = str(data[OMITTED])
        elif isinstance(value := decode_value(data), Measurement):
            measured[name] = value
        else:
            structured[name] = data
    return {
        "measured": measured,
        "not_finite": not_finite,
        "structured": structured,
        "omitted": omitted,
    }


def _select_attachments(outcome: Measured, free_bytes: int) -> dict[str, Any]:
    """Return the receipt's fields for the valid attachments that fit in `free_bytes`."""
    fields: dict[str, list[Any]] = {"tables": [], "figures": [], "dropped_attachments": []}
    groups: list[tuple[str, type[Table | Figure], list[dict[str, Any]]]] = [
        ("table", Table, outcome.tables),
        ("figure", Figure, outcome.figures),
    ]
    for noun, model, attachments in groups:
        for data in attachments:
            try:
                attachment = model.model_validate(data)
                # Indented as deeply as in the receipt's file.
                byte_count = len(json.dumps([[attachment.model_dump(mode="json")]], indent=1))
            except ValueError:
                reason = data.get("error", "it is not valid data")
            else:
                if byte_count <= free_bytes:
                    fields[f"{noun}s"].append(attachment)
                    free_bytes -= byte_count
                    continue
                reason = f"the receipt would be over {MAX_BYTES // 2**20} MiB"
            note = f"The {noun} “{data['title'][:100]}” was dropped: {reason.rstrip('.')}."
            fields["dropped_attachments"].append(note)
    if others := fields["dropped_attachments"][_MAX_NOTES:]:
        fields["dropped_attachments"][_MAX_NOTES:] = [f"Other attachments dropped: {len(others)}."]
    return fields
