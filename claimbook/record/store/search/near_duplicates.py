"""Finding entries and claims of one kind whose titles say nearly the same."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sqlmodel import select

from claimbook.record.store import entry_queries, id_queries
from claimbook.record.store.search import embedding_model
from claimbook.record.store.search import text as search_text
from claimbook.record.store.search.documents import get_document_kind
from claimbook.record.store.tables import ClaimRow, EntryRow
from claimbook.record.store.view import View
from claimbook.schema.results import NearDuplicate

_STEM_LENGTH = 5
_MIN_OVERLAP = 0.65  # the Dice coefficient of two titles' stems
_MIN_CANDIDATE_OVERLAP = 0.4  # below it, the model is not even loaded
_MIN_SHARED_STEMS = 2
_MIN_SIMILARITY = 0.7
_MAX_CANDIDATES = 10
_MAX_DUPLICATES = 3


def find_near_duplicates(view: View, raw_ids: Sequence[str]) -> list[NearDuplicate]:
    """Return the closest near-duplicates of each of `raw_ids`, and each pair only once.

    Raises:
        InputError: If an id is malformed or unknown.
    """
    # Resolving takes several queries, and an import passes thousands of current ids.
    summaries = entry_queries.list_summaries(view, raw_ids)
    current_ids = {summary.id for summary in summaries}
    requested_ids = [id if id in current_ids else id_queries.resolve_id(view, id) for id in raw_ids]
    titles = {kind: _load_titles(view, kind) for kind in set(map(get_document_kind, requested_ids))}
    if len(requested_ids) == 1:  # stemming every title would take most of the time of `add`
        titles = {kind: _filter_titles(titles[kind], *requested_ids) for kind in titles}
    indexes = {kind: _TitleIndex(titles[kind]) for kind in titles}
    duplicates: dict[frozenset[str], NearDuplicate] = {}
    for id in requested_ids:
        index = indexes[get_document_kind(id)]
        for other_id in index.list_duplicates(id):
            duplicate = NearDuplicate(id=id, resembles=other_id, title=index.titles[other_id])
            duplicates.setdefault(frozenset((id, other_id)), duplicate)
    return list(duplicates.values())


def _load_titles(view: View, kind: str) -> dict[str, str]:
    """Map the ids of `kind` to their titles. Claim rows have the kind CLAIM."""
    rows = view.fetch_rows(select(ClaimRow.id, ClaimRow.text)) if kind == "CLAIM" else ()
    entries = view.fetch_rows(select(EntryRow.id, EntryRow.title).where(EntryRow.kind == kind))
    return dict([*rows, *entries])


def _filter_titles(titles: dict[str, str], id: str) -> dict[str, str]:
    """Drop the titles that contain too few stems of `id`, even as substrings, to be candidates."""
    stems = _get_stems(titles[id])

    def is_candidate(title: str) -> bool:
        count = sum(map(search_text.normalize_text(title).lower().__contains__, stems))
        return count > 0 and 2 * count / (len(stems) + count) >= _MIN_CANDIDATE_OVERLAP

    return {key: title for key, title in titles.items() if key == id or is_candidate(title)}


class _TitleIndex:
    """An inverted index of `titles`, which are keyed by id."""

    def __init__(self, titles: dict[str, str]) -> None:
        self.titles = titles
        self._stems = {id: _get_stems(title) for id, title in self.titles.items()}
        self._ids_by_stem = defaultdict(list)
        for id, stems in self._stems.items():
            for stem in stems:
                self._ids_by_stem[stem].append(id)

    def list_duplicates(self, id: str) -> list[str]:
        """Return the near-duplicates of `id`, by descending word overlap."""
        candidates = sorted(self._iter_candidates(id), key=lambda pair: (-pair[0], pair[1]))
        return [
            other_id
            for overlap, other_id in candidates[:_MAX_CANDIDATES]
            if overlap >= _MIN_OVERLAP or self._has_same_meaning(id, other_id)
        ][:_MAX_DUPLICATES]

    def _iter_candidates(self, id: str) -> Iterator[tuple[float, str]]:
        stems = self._stems[id]
        shared_counts = Counter(other_id for stem in stems for other_id in self._ids_by_stem[stem])
        del shared_counts[id]
        for other_id, count in shared_counts.items():
            overlap = 2 * count / (len(stems) + len(self._stems[other_id]))
            if overlap >= (_MIN_CANDIDATE_OVERLAP if count >= _MIN_SHARED_STEMS else _MIN_OVERLAP):
                yield overlap, other_id

    def _has_same_meaning(self, id: str, other_id: str) -> bool:
        titles = [self.titles[id], self.titles[other_id]]
        if search_text.UNSPACED_RUN.search("".join(titles)):  # the model knows English only
            return False
        if not (model := embedding_model.find_cached_model()):
            return False
        vector, other_vector = model.encoder.encode(titles)
        return bool(vector @ other_vector >= _MIN_SIMILARITY)


def _get_stems(title: str) -> set[str]:
    words = search_text.list_content_words(search_text.normalize_text(title))
    return {word[:_STEM_LENGTH].removesuffix("s") if word.isalpha() else word for word in words}
