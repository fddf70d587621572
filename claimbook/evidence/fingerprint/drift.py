"""How this machine's versions differ from those of a run. Drift changes no verdict."""

import platform
from collections.abc import Iterator
from functools import cache, cached_property

from claimbook.evidence.fingerprint import environment_variables
from claimbook.evidence.fingerprint.packages import InstalledPackages, get_installed_packages
from claimbook.evidence.inputs import digests, huggingface_cache
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.schema.evidence.provenance import Provenance


class DriftDetector:
    """Hashes each module once, so create a new detector for each query."""

    def __init__(self, mapper: PathMapper) -> None:
        self._mapper = mapper
        self._hash_own_module = cache(digests.hash_own_module)
        self._hash_package = cache(lambda module: self._installed.hash_package(module))

    @cached_property
    def _installed(self) -> InstalledPackages:
        return get_installed_packages()

    def iter_drift(self, run: Provenance) -> Iterator[str]:
        """Describe each revision, variable or version of `run` that differs here."""
        for name, recorded, current in self._iter_revisions(run):
            if current and current != recorded:
                yield f"{name} was at {recorded[:8]}, and is at {current[:8]} here"
        if run.environment:
            yield from environment_variables.list_changed_variables(
                self._mapper.root, run.environment
            )
        for name, recorded, current in self._iter_versions(run):
            if current != recorded:
                yield f"{name} was {recorded}, and is {current or 'not installed'} here"
        for module, digest in run.package_digests.items():
            if self._hash_package(module) != digest:
                yield f"{module} differs here"
        for module, digest in run.modules.items():
            if self._hash_own_module(module) != digest:
                yield f"{module} differs here"

    def _iter_revisions(self, run: Provenance) -> Iterator[tuple[str, str, str | None]]:
        for hub in run.hub_revisions:
            if hub.ref:
                name = huggingface_cache.get_repository_id(hub.repository)
                cache_directory = self._mapper.to_path(hub.cache) if hub.cache else None
                current = huggingface_cache.read_ref(hub.repository, hub.ref, cache_directory)
                yield name if hub.ref == "main" else f"{name} ({hub.ref})", hub.revision, current
        if run.fingerprint.tracing == "audit-hook":  # format 1 has only `models`
            for model in run.models:
                if model.revision and not model.pinned:
                    yield (
                        model.name,
                        model.revision,
                        huggingface_cache.read_main_revision(model.name),
                    )

    def _iter_versions(self, run: Provenance) -> Iterator[tuple[str, str, str | None]]:
        for name, version in (run.main_packages | run.packages).items():
            yield name, version, self._installed.get_version(name)
        for directory, versions in run.external_packages.items():
            installed = get_installed_packages(self._mapper.to_path(directory))
            for name, version in versions.items():
                yield name, version, installed.get_version(name)
        yield "Python", run.python, platform.python_version()
