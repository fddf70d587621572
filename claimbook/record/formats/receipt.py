"""Receipt files: one immutable JSON file per run."""

import hashlib
import json
import re
import uuid
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import check_size, write_atomically
from claimbook.record.formats.yaml_document import describe_validation_error
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.receipt import FORMAT, FORMAT_2_KEYS, Receipt


def parse_receipt(text: str, path: str) -> Receipt:
    """Parse a receipt, or raise `InputError` if it is invalid, edited or of a newer format."""
    try:
        fields = from_json(text.removeprefix("\ufeff"))
    except ValueError as error:
        match = re.search(r"at line (\d+)", str(error))
        line = int(match[1]) if match else None
        raise InputError(f"not a receipt: Invalid JSON: {error}", path, line) from None
    if isinstance(fields, dict) and isinstance(version := fields.get("format"), int):
        if version > FORMAT:
            raise InputError("this receipt needs a newer claimbook", path)
        is_format_1 = version == 1 and fields.keys().isdisjoint({"checksum", *FORMAT_2_KEYS})
        if not is_format_1 and fields.pop("checksum", None) != _compute_checksum(fields):
            raise InputError("this receipt was edited: its checksum does not match", path)
    elif isinstance(fields, dict) and "format" in fields:
        raise InputError(f"not a receipt: format must be an integer, got {version!r}", path)
    try:
        return Receipt.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"not a receipt: {describe_validation_error(error)[1]}", path) from None


def serialize_receipt(receipt: Receipt) -> bytes:
    """Return the JSON file contents for `receipt`, with a checksum from format 2 on."""
    is_format_1 = receipt.format == 1
    fields = from_json(receipt.model_dump_json(exclude=FORMAT_2_KEYS if is_format_1 else None))
    if not is_format_1:
        fields["checksum"] = _compute_checksum(fields)
    return json.dumps(fields, indent=1, ensure_ascii=False).encode() + b"\n"


def write_receipt(root: Path, claim_id: str, receipt: Receipt) -> None:
    """Write `receipt` atomically to a new file, or raise `InputError` if it is too large."""
    name = f"{receipt.started:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}.json"
    path, data = f"{layout.get_receipt_directory(claim_id)}/{name}", serialize_receipt(receipt)
    check_size(data, path)
    write_atomically(root / path, data)


def _compute_checksum(fields: dict[str, Any]) -> str:
    """Hash the stored JSON, not the model, to which a later release may add fields."""
    canonical = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
