"""What a run depended on. These models are part of the receipt format.

A file's name is relative to the record if it lies under the project root. Otherwise it starts with
`~/` or `/`.
"""

from typing import Literal

from pydantic import Field

from claimbook.schema.base import Model

type TracingMethod = Literal["audit-hook", "system-calls", "fallback"]

_MAIN_PACKAGES = ("torch", "transformer-lens", "transformers", "numpy", "pandas", "claimbook")


class DirectoryScan(Model):
    """Format 1 only: the files under a path that a script may have read unobserved."""

    path: str
    code: bool  # whether Python files are included
    files: dict[str, str]


class ProjectDigest(Model):
    """The combined digests of all files under the project root, for reads that were unobserved."""

    root: str
    unignored: str  # decides freshness
    ignored: str  # of the git-ignored files; decides drift


class Fingerprint(Model):
    """The digests that decide whether a run is fresh."""

    claim: str
    tracing: TracingMethod = "audit-hook"  # the default is the method of format 1
    files: dict[str, str | None]  # None: looked for and absent
    folders: dict[str, str] = Field(default_factory=dict)  # digests of the listed names
    # For a listing that had git-ignored names, the digest without them.
    unignored_listings: dict[str, str] = Field(default_factory=dict)
    # For each directory on the import path, the modules that were looked for there and absent.
    absent_modules: dict[str, str] = Field(default_factory=dict)  # separated by spaces
    inputs: list[str] | None = None  # as the binding declared them
    input_patterns: list[str] = Field(default_factory=list)  # their matches are in `files`
    sweeps: list[DirectoryScan] = Field(default_factory=list)
    project: ProjectDigest | None = None
    outputs: list[str] = Field(default_factory=list)  # excluded from listings and scans
    output_digests: dict[str, str] = Field(default_factory=dict)
    inherited: list[InheritedInputs] = Field(default_factory=list)


class LoadedModel(Model):
    name: str
    revision: str | None = None
    pinned: bool = False  # it was not the main branch's, so a move of that branch is no drift


class HubRevision(Model):
    """A snapshot in a Hugging Face cache that the run accessed."""

    repository: str  # its directory's name, such as `datasets--owner--name`
    revision: str
    ref: str | None = None  # the branch or tag that resolved to it; None if it was pinned
    cache: str | None = None  # None: the default cache directory


class EnvironmentReads(Model):
    """The environment variables that the project's code read by name."""

    is_set: dict[str, bool]
    key: str  # random; names the file under `.claimbook/` that holds the values' digests


class Provenance(Model):
    """All that a run used. The fingerprint decides its freshness, and the rest its drift."""

    fingerprint: Fingerprint
    models: list[LoadedModel] = Field(default_factory=list)
    hub_revisions: list[HubRevision] = Field(default_factory=list)
    downloads: dict[str, str] = Field(default_factory=dict)  # file names by SHA-256 digest
    environment: EnvironmentReads | None = None
    device: str | None = None
    python: str
    interpreter: str | None = None  # the Python version of a command or kernel, if it differs
    packages: dict[str, str]
    # Digests of the top-level modules that were installed from a path or a URL.
    package_digests: dict[str, str] = Field(default_factory=dict)
    # For each `site-packages` of another interpreter, the versions that were imported from it.
    external_packages: dict[str, dict[str, str]] = Field(default_factory=dict)
    modules: dict[str, str] = Field(default_factory=dict)  # digests of claimbook's own

    @property
    def main_packages(self) -> dict[str, str]:
        """The versions of the packages that are shown first."""
        versions = {name.lower().replace("_", "-"): name for name in self.packages}
        names = [versions[name] for name in _MAIN_PACKAGES if name in versions]
        return {name: self.packages[name] for name in names}

    @property
    def dependency_facts(self) -> dict[str, str]:
        """How the dependencies were observed, and those that no file shows, for a reader."""
        method = self.fingerprint.tracing
        tracing = {"audit-hook": "", "system-calls": "system calls", "fallback": "audit hooks"}
        scan = ", and a digest of all project files" if self.fingerprint.project else ""
        return {
            "traced by": tracing[method] + scan,
            "environment": ", ".join(self.environment.is_set) if self.environment else "",
            "downloads": ", ".join(self.downloads.values()),
        }


class InheritedInputs(Model):
    """The dependencies of an earlier run, whose `outputs` this run read."""

    outputs: list[str]
    provenance: Provenance
