"""Which run wrote a file. A run that reads it inherits that run's dependencies.

Receipts list their outputs. A ledger under `.claimbook/` also covers the runs that leave no receipt
on this machine: trials, cancelled runs, and runs on a cluster's worker.
"""

import json
import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from claimbook.evidence.inputs import digests
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.schema.evidence.provenance import Provenance

_HAS_OUTPUTS = re.compile(rb'"output_digests":\s*\{\s*"')


class OutputIndex:
    """Reads the receipts once, on first use, and the ledger on every lookup."""

    def __init__(self, root: Path) -> None:
        self._root, self._ledger = root, root / layout.CACHE / "outputs"
        self._ledger_runs: dict[str, Provenance] = {}

    def find_writers(self, name: str, digest: str) -> list[Provenance]:
        """Return the runs that may have left the file `name` with `digest`, the likeliest last."""
        with suppress(OSError, ValueError):
            run_key = (self._ledger / digests.hash_text(name)).read_text()
            if run_key not in self._ledger_runs:
                data = (self._ledger / f"{run_key}.json").read_bytes()
                self._ledger_runs[run_key] = Provenance.model_validate_json(data)
            if (run := self._ledger_runs[run_key]).fingerprint.output_digests.get(name) == digest:
                return [run]
        return self._receipt_writers.get((name, digest), [])

    def list_recorded_outputs(self) -> set[tuple[str, str]]:
        """Return the name and digest of every output in a receipt."""
        return set(self._receipt_writers)

    def add_run(self, provenance: Provenance) -> None:
        """Make `provenance` the ledger's writer of each of its outputs."""
        if names := provenance.fingerprint.output_digests:
            text = provenance.model_dump_json()
            run_key = digests.hash_text(text)
            write_atomically(self._ledger / f"{run_key}.json", text.encode(), durable=False)
            for name in names:
                path = self._ledger / digests.hash_text(name)
                write_atomically(path, run_key.encode(), durable=False)

    @cached_property
    def _receipt_writers(self) -> dict[tuple[str, str], list[Provenance]]:
        # From the files, because a cluster's worker has no store, and a job holds no lock on it.
        paths = [
            Path(directory, filename)
            for directory, _, filenames in os.walk(self._root / layout.RECEIPTS)
            for filename in filenames
            if filename.endswith(".json")
        ]
        writers = defaultdict(list)
        for path in sorted(paths, key=lambda path: path.name):
            with suppress(OSError, ValueError, RecursionError):  # `check` reports a damaged receipt
                data = path.read_bytes()
                if _HAS_OUTPUTS.search(data):
                    provenance = Provenance.model_validate(json.loads(data), extra="ignore")
                    for output in provenance.fingerprint.output_digests.items():
                        writers[output].append(provenance)
        return writers
