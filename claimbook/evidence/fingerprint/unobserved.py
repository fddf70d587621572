"""The dependencies of a run whose file accesses were not all traced. They err toward `stale`."""

from contextlib import suppress

from claimbook.evidence.fingerprint import project_files
from claimbook.evidence.fingerprint.file_usage import FileUsage
from claimbook.evidence.fingerprint.output_index import OutputIndex
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.worker.protocol import UnobservedAccess
from claimbook.schema.evidence.provenance import ProjectDigest


def hash_project_after_run(
    mapper: PathMapper, access: UnobservedAccess, usage: FileUsage, index: OutputIndex
) -> ProjectDigest:
    """Return the project's digests, and add the outputs that were written untraced to `usage`."""
    recorded = index.list_recorded_outputs()
    output_names = {name for name, _ in recorded} | usage.outputs
    existing_paths, is_input_edited = set(access.existing_paths), False
    for path in project_files.iter_project_files(mapper):
        name, is_new = mapper.to_name(path), str(path) not in existing_paths
        with suppress(OSError):
            if not is_new and path.stat().st_ctime_ns < access.time_ns:
                continue
            if not is_new and name not in output_names:
                # An untraced write to an input cannot be told from a concurrent edit.
                is_input_edited = True
            elif digest := digests.hash_file(path):
                usage.outputs.add(name)
                usage.output_digests[name] = digest
                if is_new:
                    usage.reads.pop(name, None)
    excluded = recorded | usage.output_digests.items()
    unignored, ignored = project_files.hash_project(mapper, excluded)
    return ProjectDigest(
        root=mapper.to_name(mapper.project_root),
        unignored=digests.CHANGED if is_input_edited else unignored,
        ignored=ignored,
    )


def find_earlier_outputs(
    mapper: PathMapper, entry_point: str, usage: FileUsage, index: OutputIndex
) -> dict[str, str]:
    """Return what earlier runs of `entry_point` left behind, which this run may have read."""
    return {
        name: digest
        for name, digest in index.list_recorded_outputs()
        if name not in usage.outputs
        and any(entry_point in run.fingerprint.files for run in index.find_writers(name, digest))
        and digests.hash_file(mapper.to_path(name)) == digest
    }
