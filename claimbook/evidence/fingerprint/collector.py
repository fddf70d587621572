"""Building a run's provenance from its dependency events."""

import os
import platform
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from claimbook.evidence.fingerprint import (
    environment_variables,
    packages,
    project_files,
    unobserved,
)
from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.fingerprint.file_usage import FileUsage, select_events
from claimbook.evidence.fingerprint.freshness import Freshness
from claimbook.evidence.fingerprint.hub_usage import describe_hub_usage
from claimbook.evidence.fingerprint.output_index import OutputIndex
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.paths import escape_name, is_outside_project, is_under
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.protocol import Dependency
from claimbook.schema.evidence.provenance import Fingerprint, InheritedInputs, Provenance


class DependencyCollector:
    """Accumulates the events of one run, including those of the shared steps that it used."""

    def __init__(self, scope: InputScope, outputs: OutputIndex) -> None:
        self._scope, self._mapper, self._output_index = scope, scope.mapper, outputs
        self.events: list[Dependency] = []
        self._inputs: list[str] | None = None
        self._input_patterns: list[str] = []
        self._input_digests: dict[str, str | None] = {}

    def declare_inputs(self, directory: Path, inputs: list[str] | None) -> list[str]:
        """Hash the files that `inputs` match from `directory`. Return the unmatched ones."""
        self._inputs, unmatched = inputs, []
        for raw_pattern in inputs or ():
            pattern = project_files.resolve_pattern(self._mapper, directory, raw_pattern)
            if not self.add_patterns([pattern]) and not self._mapper.to_path(pattern).is_dir():
                unmatched.append(raw_pattern)
        return unmatched

    def add_patterns(self, patterns: Collection[str]) -> list[str]:
        """Hash the files that `patterns` match, and depend on their set. Return their names."""
        self._input_patterns += patterns
        names = [
            name
            for pattern in patterns
            for name in project_files.match_pattern(self._mapper, pattern)
        ]
        self._input_digests |= {
            name: digests.hash_file(self._mapper.to_path(name)) for name in names
        }
        return names

    def select_events[E: Dependency](self, event_type: type[E]) -> list[E]:
        """Return the events of `event_type`, in order."""
        return select_events(self.events, event_type)

    def build_provenance(self, claim_text: str, entry_point: str, command: str = "") -> Provenance:
        """Return the provenance of the finished run of `entry_point`, started by `command`."""
        loaded = {(event.module, event.path) for event in self.select_events(protocol.ModuleLoaded)}
        package_usage = packages.describe_modules(self._mapper, loaded)
        file_usage = FileUsage(self._scope, self.events)
        file_usage.exclude_sources(package_usage.source_paths)
        model_events = self.select_events(protocol.ModelLoaded)
        hub_events = self.select_events(protocol.HubAccessed)
        models, hub_revisions = describe_hub_usage(self._mapper, model_events, hub_events)
        variables = {escape_name(e.variable) for e in self.select_events(protocol.VariableRead)}
        versions = {event.version for event in self.select_events(protocol.InterpreterStarted)}
        own_files = (
            self._mapper.to_path(name) for name in file_usage.reads if not is_outside_project(name)
        )
        variables |= environment_variables.find_referenced_variables(command, own_files)
        downloads = self.select_events(protocol.FileDownloaded)
        return Provenance(
            fingerprint=self._build_fingerprint(claim_text, entry_point, file_usage),
            models=models,
            hub_revisions=hub_revisions,
            downloads={event.sha256: event.filename for event in downloads},
            environment=environment_variables.describe_reads(variables),
            device=model_events[-1].device if model_events else None,
            python=platform.python_version(),
            interpreter=", ".join(sorted(versions - {platform.python_version()})) or None,
            packages=package_usage.packages,
            package_digests=package_usage.package_digests,
            external_packages=package_usage.external_packages,
            modules=package_usage.modules,
        )

    def _build_fingerprint(
        self, claim_text: str, entry_point: str, usage: FileUsage
    ) -> Fingerprint:
        project_digest, earlier_outputs = None, {}
        if accesses := self.select_events(protocol.UnobservedAccess):
            index = OutputIndex(self._mapper.root)  # with the receipts of this command too
            project_digest = unobserved.hash_project_after_run(
                self._mapper, accesses[0], usage, index
            )
            earlier_outputs = unobserved.find_earlier_outputs(
                self._mapper, entry_point, usage, index
            )
        declared = self._input_digests
        contents = {name: declared[name] for name in declared.keys() - usage.outputs} | usage.reads
        listings, unignored_listings = usage.hash_listings()
        absent_modules, absent_packages = usage.list_absent_modules()
        files = dict.fromkeys(absent_packages) | usage.merge_probes() | contents
        containers = [*listings, *(str(PurePosixPath(p).parent) for p in self._input_patterns)]
        methods = {event.method for event in self.select_events(protocol.TracingStarted)}
        return Fingerprint(
            claim=digests.hash_text(claim_text),
            tracing="fallback" if "fallback" in methods else "system-calls",
            files=dict(sorted(files.items())),
            folders=listings,
            unignored_listings=unignored_listings,
            absent_modules=absent_modules,
            inputs=self._inputs,
            input_patterns=self._input_patterns,
            project=project_digest,
            outputs=sorted(
                name
                for name in usage.outputs
                if os.path.lexists(self._mapper.to_path(name))
                and (
                    not is_outside_project(name) or any(is_under(name, path) for path in containers)
                )
            ),
            output_digests=usage.output_digests,
            inherited=self._inherit_inputs({**earlier_outputs, **contents}),
        )

    def _inherit_inputs(self, contents: Mapping[str, str | None]) -> list[InheritedInputs]:
        """Return the dependencies of the runs that wrote any of `contents`, flattened."""
        freshness = Freshness(FileSnapshot(self._mapper.root))
        groups: dict[int, tuple[Provenance, list[str]]] = {}
        for name, digest in sorted(contents.items()):
            if writers := self._output_index.find_writers(name, digest or ""):
                # Runs that wrote identical content are interchangeable, so a fresh one is enough.
                fresh = (
                    run
                    for run in writers[:-1]
                    if not freshness.list_changed_inputs(run.fingerprint)
                )
                writer = next(fresh, writers[-1])
                groups.setdefault(id(writer), (writer, []))[1].append(name)
        inherited = []
        for writer, names in groups.values():
            fingerprint = writer.fingerprint.model_copy(update={"inherited": []})
            provenance = writer.model_copy(update={"fingerprint": fingerprint})
            inherited.append(InheritedInputs(outputs=names, provenance=provenance))
            inherited += writer.fingerprint.inherited
        return list({item.model_dump_json(): item for item in inherited}.values())
