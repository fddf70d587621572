"""Finding the scripts that entries cite and that no binding runs."""

import json
import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from claimbook.evidence.inputs.project import find_project_root
from claimbook.evidence.inputs.scope import is_tool_state
from claimbook.record.editing.source_inspection import choose_runner
from claimbook.record.store import View, entry_queries, evidence_queries, file_queries
from claimbook.record.store.cache import ResultCache, get_code_signature
from claimbook.schema import ids
from claimbook.schema.evidence.runner import INTERPRETERS
from claimbook.schema.results import BindingSuggestion

_SUFFIXES = (*INTERPRETERS, ".ipynb")
# The suffix is searched first, because a pattern that starts with a literal is much faster.
_SUFFIX = re.compile(rf"\.(?i:{'|'.join(suffix[1:] for suffix in _SUFFIXES)})(?!\w|\.\w)")
_REVERSED_STEM = re.compile(r"[\w./+-]+")
_HIDDEN_DIRECTORY = re.compile(r"(?:^|/)\.[^./]")  # such as `.github`, whose scripts deploy
_MAX_PATH_LENGTH = 250
_CACHE_SUBJECT = "cited scripts"


def list_suggestions(view: View) -> list[BindingSuggestion]:
    """Return each unbound script with each entry that cites it, except retired entries."""
    root, project_root = view.root, find_project_root(view.root)
    get_script_index = cache(lambda: _index_scripts(project_root))

    @cache
    def resolve_citation(directory: str, cited: str) -> Path | None:
        for base in (root, root / directory, project_root):
            path = Path(os.path.normpath(base / cited))
            if path.is_relative_to(project_root) and os.path.isfile(path):
                return path
        candidates = get_script_index().get(posixpath.basename(cited), ())
        matches = [path for path in candidates if str(path).endswith(f"/{cited}")]
        return matches[0] if len(matches) == 1 else None

    retired_ids = entry_queries.get_retired_statuses(view)
    citations = {
        (posixpath.relpath(script, root), id)
        for id, entry_path, cited in _load_citations(view)
        if id not in retired_ids
        and (script := resolve_citation(posixpath.dirname(entry_path), cited))
    }
    bound_paths = set(_iter_bound_paths(view)) if citations else set()
    suggestions = []
    for path, id in sorted(citations, key=lambda pair: (pair[0], ids.get_sort_key(pair[1]))):
        if path not in bound_paths and not _HIDDEN_DIRECTORY.search(path):
            runner, target = choose_runner(root, path)
            command = shlex.join(["claimbook", "bind", id, f"--{runner}", target])
            suggestions.append(BindingSuggestion(id=id, path=path, command=command))
    return suggestions


def _load_citations(view: View) -> list[tuple[str, str, str]]:
    """Return the id and path of an entry, with a path that it cites, for each citation."""
    result_cache, signatures = ResultCache(view), file_queries.get_signatures(view, "entry")
    cached_json = result_cache.get_value(_CACHE_SUBJECT, get_code_signature())
    old_signatures, old_citations = json.loads(cached_json or "[{}, []]")
    changed_paths = {
        path for path, new in signatures.items() if not new or new != old_signatures.get(path)
    }
    citations = [
        (id, path, cited)
        for id, path, cited in old_citations
        if path in signatures and path not in changed_paths
    ]
    if changed_paths:
        citations += [
            (id, path, cited)
            for id, path, body in entry_queries.iter_bodies(view, changed_paths)
            for cited in _iter_cited_paths(body)
        ]
        value = json.dumps([signatures, citations])
        result_cache.put_value(_CACHE_SUBJECT, get_code_signature(), value)
        result_cache.save_values()
    return citations


def _iter_cited_paths(body: str) -> Iterator[str]:
    for suffix in _SUFFIX.finditer(body):
        preceding = body[max(suffix.start() - _MAX_PATH_LENGTH, 0) : suffix.start()]
        if stem := _REVERSED_STEM.match(preceding[::-1]):
            yield stem[0][::-1] + suffix[0]


def _index_scripts(project_root: Path) -> dict[str, list[Path]]:
    paths_by_filename = defaultdict(list)
    for directory, subdirectories, filenames in os.walk(project_root):
        subdirectories[:] = [
            name for name in subdirectories if not is_tool_state(name) and name != "node_modules"
        ]
        for filename in filenames:
            if filename.lower().endswith(_SUFFIXES):
                paths_by_filename[filename].append(Path(directory, filename))
    return paths_by_filename


def _iter_bound_paths(view: View) -> Iterator[str]:
    for pieces in evidence_queries.get_bindings(view)[0].values():
        for piece in pieces:
            yield from piece.parse_definition().list_source_paths()
