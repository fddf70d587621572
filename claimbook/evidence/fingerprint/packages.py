"""The installed packages: their versions, and their content if they came from a path or a URL."""

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
lazy from importlib import metadata

from claimbook.evidence.inputs import digests, project
from claimbook.evidence.inputs.paths import PathMapper, is_under
from claimbook.evidence.worker.bootstrap.sitecustomize import is_library

_SITE_DIRECTORY = re.compile(r".*/(?:site|dist)-packages(?=/)")


class PackageUsage(NamedTuple):
    """The fields of a `Provenance` that describe packages."""

    packages: dict[str, str]
    package_digests: dict[str, str]
    external_packages: dict[str, dict[str, str]]
    modules: dict[str, str]
    source_paths: list[str]  # of editable packages; their Python files are drift, not inputs


class InstalledPackages:
    """The distributions in `directories`. Every lookup is cached."""

    def __init__(self, directories: tuple[str, ...]) -> None:
        self._directories = list(directories)
        self.real_directories = set(map(os.path.realpath, directories))
        self.get_version = cache(self._read_version)
        self.get_direct_url = cache(self._read_direct_url)

    @cached_property
    def distributions_by_module(self) -> Mapping[str, set[str]]:
        """The names of the distributions that provide each top-level module."""
        names = defaultdict(set)
        for distribution in metadata.distributions(path=self._directories):
            # `metadata.packages_distributions` is slow, and reads only this interpreter's packages.
            modules = set((distribution.read_text("top_level.txt") or "").split())
            modules = modules or set(
                re.findall(r"(?m)^\w+", distribution.read_text("RECORD") or "")
            )
            if name := distribution.name:
                for module in modules:
                    names[module].add(name)
        return names

    @cached_property
    def editable_roots(self) -> dict[str, str]:
        """The source directory of each editable distribution, by its name."""
        roots = {}
        for distribution in metadata.distributions(path=self._directories):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            if origin.get("dir_info", {}).get("editable"):
                roots[distribution.name] = unquote(urlsplit(origin["url"]).path)
        return roots

    def _find_distribution(self, name: str) -> metadata.Distribution | None:
        matches = metadata.distributions(name=name, path=self._directories) if name else ()
        return next(iter(matches), None)

    def _read_version(self, name: str) -> str | None:
        distribution = self._find_distribution(name)
        return distribution.version if distribution else None

    def _read_direct_url(self, name: str) -> str | None:
        distribution = self._find_distribution(name)
        return distribution.read_text("direct_url.json") if distribution else None

    def hash_package(self, module: str) -> str | None:
        """Return a short digest of the top-level `module`, without importing it."""
        paths = locate_module(module)
        if not paths:
            return None
        if all(is_library(str(path)) for path in paths):  # a wheel's RECORD has its files' digests
            names = sorted(self.distributions_by_module.get(module, ()))
            records = [
                d.read_text("RECORD") or "" for d in map(self._find_distribution, names) if d
            ]
            rows = re.findall(
                rf"(?m)^{re.escape(module)}(?:/|\.\w).*,sha256=.*", "\n".join(records)
            )
        else:
            rows = [
                f"{file.relative_to(path)} {digests.hash_file(file, 'content')}"
                for path in paths
                for file in project.iter_files(path)
                if file.suffix == ".py"
            ]
        return digests.hash_text("\n".join(sorted(rows)))[:16]


def locate_module(module: str) -> list[Path]:
    """Return the directories, or the one file, of the top-level `module`."""
    try:
        spec = find_spec(module) if module.isidentifier() else None
    except ValueError:
        return []
    if not spec:
        return []
    return [Path(path) for path in spec.submodule_search_locations or [spec.origin or ""] if path]


def get_installed_packages(directory: Path | None = None) -> InstalledPackages:
    """Return the packages in `directory`, or this interpreter's, as of the last installation."""
    directories = [str(directory)] if directory else sys.path
    states = ((path, os.stat(path).st_mtime_ns) for path in directories if os.path.isdir(path))
    return _create_installed_packages(*states)


@lru_cache(maxsize=8)
def _create_installed_packages(*states: tuple[str, int]) -> InstalledPackages:
    return InstalledPackages(tuple(path for path, _ in states))


def describe_modules(mapper: PathMapper, loaded: set[tuple[str, str]]) -> PackageUsage:
    """Return the packages that provide the `loaded` pairs of module name and file."""
    installed, usage = get_installed_packages(), PackageUsage({}, {}, {}, {}, [])
    names, own_directories = {"claimbook"}, installed.real_directories
    for module, path in sorted(loaded):
        site_directory = _SITE_DIRECTORY.match(path)
        if is_under(path, str(digests.PACKAGE_DIRECTORY)):
            if digest := digests.hash_own_module(module):
                usage.modules[module] = digest
        elif site_directory and os.path.realpath(site_directory[0]) not in own_directories:
            external = get_installed_packages(Path(site_directory[0]))
            versions = usage.external_packages.setdefault(mapper.to_name(site_directory[0]), {})
            for name in external.distributions_by_module.get(module, ()):
                versions[name] = external.get_version(name) or ""
        elif site_directory or not is_under(path, str(mapper.project_root)):
            providers = _find_providers(installed, module, path, is_installed=bool(site_directory))
            names |= providers
            is_direct = any(map(installed.get_direct_url, providers))
            if is_direct and (digest := installed.hash_package(module)):
                usage.package_digests[module] = digest
                usage.source_paths.extend(map(str, locate_module(module)))
    versions = {name: version for name in sorted(names) if (version := installed.get_version(name))}
    return usage._replace(packages=versions)


def _find_providers(
    installed: InstalledPackages, module: str, path: str, *, is_installed: bool
) -> set[str]:
    if is_installed:
        return installed.distributions_by_module.get(module, set())
    if not any(is_under(path, str(location)) for location in locate_module(module)):
        return set()  # it was found through the script's own import path
    return {name for name, root in installed.editable_roots.items() if is_under(path, root)}
