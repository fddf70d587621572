"""The models and Hugging Face snapshots that a run used."""

from collections import defaultdict
from pathlib import Path

from claimbook.evidence.inputs import huggingface_cache
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.worker.protocol import HubAccessed, ModelLoaded
from claimbook.schema.evidence.provenance import HubRevision, LoadedModel


def describe_hub_usage(
    mapper: PathMapper, loads: list[ModelLoaded], accesses: list[HubAccessed]
) -> tuple[list[LoadedModel], list[HubRevision]]:
    """Return the models whose weights were loaded, and every snapshot that was accessed."""
    refs = defaultdict(list)
    for access in accesses:
        if access.ref:
            refs[access.cache, access.repository].append(access.ref)
    default_cache, revisions = huggingface_cache.get_cache_directory().resolve(), []
    snapshots = ((a.cache, a.repository, a.revision) for a in accesses if a.revision)
    for cache, repository, revision in dict.fromkeys(snapshots):
        # A script that read no ref has a fixed path, which follows `main` if that is current.
        candidates = [*refs[cache, repository], "main"]
        matches = (
            r
            for r in candidates
            if huggingface_cache.read_ref(repository, r, Path(cache)) == revision
        )
        cache_name = None if Path(cache).resolve() == default_cache else mapper.to_name(cache)
        revisions.append(
            HubRevision(
                repository=repository, revision=revision, ref=next(matches, None), cache=cache_name
            )
        )
    # The lab reports the name that it was given, which may be an alias of the repository's.
    models = [(load.model, load.revision) for load in loads]
    loaded_revisions = {revision for _, revision in models}
    models += [
        (huggingface_cache.get_repository_id(access.repository), access.revision)
        for access in accesses
        if access.is_weights and access.revision not in loaded_revisions
    ]
    on_main = {hub.revision for hub in revisions if hub.ref == "main"}
    return [
        LoadedModel(name=name, revision=revision, pinned=bool(revision) and revision not in on_main)
        for name, revision in dict.fromkeys(models)
    ], revisions
