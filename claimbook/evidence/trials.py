"""The results of trials. They are kept outside `receipts/`, so no mark can depend on them."""

from contextlib import suppress
from pathlib import Path

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.formats.receipt import parse_receipt, write_receipt
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.receipt import Receipt

_DIRECTORY = f"{layout.CACHE}/trials"
_MAX_TRIAL_COUNT = 100  # for each claim


def save_trial(root: Path, claim_id: str, trial: Receipt) -> None:
    """Store `trial` without its attachments, and remove the claim's oldest trials."""
    summary = trial.model_copy(update={"figures": [], "tables": []})
    write_receipt(root / _DIRECTORY, claim_id, summary)
    for path in _list_paths(root, claim_id)[:-_MAX_TRIAL_COUNT]:
        path.unlink(missing_ok=True)


def load_trials(root: Path, claim_id: str) -> list[Receipt]:
    """Return the readable trials of `claim_id`, oldest first."""
    trials = []
    for path in _list_paths(root, claim_id):
        with suppress(InputError, OSError):
            trials.append(parse_receipt(read_text(path.parent, path.name), path.name))
    return sorted(trials, key=lambda trial: trial.started)


def _list_paths(root: Path, claim_id: str) -> list[Path]:
    return sorted((root / _DIRECTORY / layout.get_receipt_directory(claim_id)).glob("*.json"))
