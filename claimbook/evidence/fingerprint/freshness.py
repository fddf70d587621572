"""Comparing a run's recorded inputs with the files, by content and without the network."""

from collections.abc import Iterator
from typing import NamedTuple

from claimbook.evidence.fingerprint.drift import DriftDetector
from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.paths import is_outside_project
from claimbook.schema.evidence.provenance import Fingerprint, Provenance
from claimbook.schema.formatting import format_truncated_list
lazy from claimbook.evidence.fingerprint.file_usage import exclude_outputs


class _Difference(NamedTuple):
    description: str
    is_drift: bool = False  # only this machine lacks the input, so the run stays fresh


class Freshness:
    """Compares runs with `snapshot`."""

    def __init__(self, snapshot: FileSnapshot) -> None:
        self._snapshot, self._drift = snapshot, DriftDetector(snapshot.mapper)

    def list_changed_inputs(self, fingerprint: Fingerprint) -> list[str]:
        """Describe each recorded input that differs now. The list is empty if the run is fresh."""
        changes = [text for text, is_drift in self._iter_differences(fingerprint) if not is_drift]
        for inherited in fingerprint.inherited:
            if causes := self.list_changed_inputs(inherited.provenance.fingerprint):
                changes.append(_describe_outdated(inherited.outputs, causes))
        return list(dict.fromkeys(changes))

    def list_drift(self, provenance: Provenance) -> list[str]:
        """Describe how this machine differs from the run's in ways that change no verdict."""
        differences = self._iter_differences(provenance.fingerprint, is_drift_only=True)
        drift = [text for text, is_drift in differences if is_drift]
        drift += self._drift.iter_drift(provenance)
        for inherited in provenance.fingerprint.inherited:
            causes = [text for text in self.list_drift(inherited.provenance) if text not in drift]
            if causes:
                drift.append(_describe_outdated(inherited.outputs, causes))
        return list(dict.fromkeys(drift))

    def _iter_differences(
        self, fingerprint: Fingerprint, *, is_drift_only: bool = False
    ) -> Iterator[_Difference]:
        """With `is_drift_only`, comparisons that cannot give drift may be skipped."""
        unavailable = self._select_unavailable(fingerprint)
        yield from (_Difference(f"{name} is not on this machine", True) for name in unavailable)
        outputs = set(fingerprint.outputs)
        if not is_drift_only:
            yield from map(_Difference, self._iter_file_changes(fingerprint, set(unavailable)))
        for name, digest in fingerprint.folders.items():
            entries = self._snapshot.list_directory(name)
            current = digests.hash_names(exclude_outputs(name, entries or (), outputs))
            if (entries is None or current != digest) and name not in unavailable:
                if current == fingerprint.unignored_listings.get(name):
                    yield _Difference(
                        f"the git-ignored files in {name} are not on this machine", True
                    )
                else:
                    yield _Difference(f"the list of files in {name} changed")
        if project := fingerprint.project:
            unignored, ignored = self._snapshot.hash_project(
                project.root, fingerprint.output_digests.items()
            )
            if unignored != project.unignored:
                yield _Difference("a project file, which the script may have read, changed")
            if ignored != project.ignored:
                yield _Difference("git-ignored files, which the script may have read, differ", True)

    def _select_unavailable(self, fingerprint: Fingerprint) -> list[str]:
        """Return the inputs that are absent here, and that no commit could have supplied."""
        names = [name for name, digest in fingerprint.files.items() if digest]
        names += [*fingerprint.folders, *(scan.path for scan in fingerprint.sweeps)]
        absent = [name for name in names if not self._snapshot.hash_file(name, "existence")]
        unavailable = set(filter(is_outside_project, absent))
        if fingerprint.tracing != "audit-hook":  # format 1 keeps its own rule
            unavailable |= self._snapshot.select_ignored(set(absent) - unavailable)
            unavailable.update(filter(self._snapshot.is_linked_outside, absent))
        return [name for name in absent if name in unavailable]

    def _iter_file_changes(self, fingerprint: Fingerprint, unavailable: set[str]) -> Iterator[str]:
        snapshot = self._snapshot
        for name, digest in fingerprint.files.items():
            if name not in unavailable and (change := self._describe_change(name, digest)):
                yield f"{name} {change}"
        for directory, modules in fingerprint.absent_modules.items():
            for module in sorted(
                set(modules.split()).intersection(snapshot.list_modules(directory))
            ):
                yield f"the module {module} was added to {directory}"
        known = {*fingerprint.outputs, *fingerprint.files}
        for pattern in fingerprint.input_patterns:
            yield from (
                f"{name} was added" for name in snapshot.match_pattern(pattern) if name not in known
            )
        remark = ", which the script may have read," if fingerprint.inputs is None else ""
        for scan in fingerprint.sweeps:
            names = {*scan.files, *snapshot.scan_directory(scan.path, with_code=scan.code)}
            for name in sorted(names - known):
                change = self._describe_change(name, scan.files.get(name))
                if change and not (is_outside_project(name) and change == "was removed"):
                    yield f"{name}{remark} {change}"

    def _describe_change(self, name: str, recorded: str | None) -> str:
        if recorded == digests.CHANGED:
            return digests.CHANGED
        current = self._snapshot.hash_file(name, digests.detect_algorithm(recorded))
        if current == recorded:
            return ""
        return "was removed" if current is None else "was added" if recorded is None else "changed"


def _describe_outdated(outputs: list[str], causes: list[str]) -> str:
    names = format_truncated_list(outputs)
    return (
        f"{names} came from an earlier run, after which {causes[0]} (delete {names} and run again)"
    )
