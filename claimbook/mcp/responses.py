"""Compact, paged JSON for tool results, whose size costs a model its context."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from claimbook.query.listing import Page
from claimbook.query.serialization import JsonObject

DEFAULT_PAGE_SIZE = 20
MAX_PAGE_SIZE = 200
MAX_PAGE_LENGTH = 20_000  # characters
MAX_TEXT_LENGTH = 1_000
MAX_LIST_LENGTH = 50

Limit = Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE, description="The maximum number of results.")]
Offset = Annotated[
    int, Field(ge=0, le=10**9, description="The `next_offset` of the previous page.")
]


def format_json(value: Any) -> str:
    """Return `value` as JSON without whitespace. A lone surrogate, from a filename, becomes `?`."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()


def compact_value(value: Any) -> Any:
    """Omit the empty members of objects, and visibly truncate long strings and lists."""
    match value:
        case str() if len(value) > MAX_TEXT_LENGTH:
            return f"{value[:MAX_TEXT_LENGTH]}… ({len(value) - MAX_TEXT_LENGTH} more characters)"
        case list():
            omitted_count = len(value) - MAX_LIST_LENGTH
            suffix = [f"… ({omitted_count} more items)"] if omitted_count > 0 else []
            return [*map(compact_value, value[:MAX_LIST_LENGTH]), *suffix]
        case dict():
            members = [(key, item) for key, item in value.items() if item not in (None, "", [], {})]
            omitted_count = len(members) - MAX_LIST_LENGTH
            marker = {"…": f"{omitted_count} more keys"} if omitted_count > 0 else {}
            return {key: compact_value(item) for key, item in members[:MAX_LIST_LENGTH]} | marker
    return value


def summarize_runs(mark: JsonObject) -> JsonObject:
    """Shorten the `run` of `mark` and of its pieces. The rest is versions, or in the mark."""
    run = mark.get("run") or {}
    return mark | {
        "run": {key: run.get(key) for key in ("started", "seconds", "profile", "params") if run},
        "pieces": [summarize_runs(piece) for piece in mark.get("pieces", ())],
    }


def build_page[T](
    items: Sequence[T], serialize: Callable[[T], JsonObject], offset: int, limit: int
) -> JsonObject:
    """Return the page of at most `limit` of `items` that starts at `offset`."""
    return serialize_page(Page(items[offset : offset + limit], len(items)), serialize, offset)


def serialize_page[T](
    page: Page[T], serialize: Callable[[T], JsonObject], offset: int
) -> JsonObject:
    """Return `results`, `total` and, unless no item follows them, `next_offset`.

    `page` starts at `offset`. There is more than one result only within `MAX_PAGE_LENGTH`.
    """
    results: list[JsonObject] = []
    length = 0
    for item in page:
        result = compact_value(serialize(item))
        length += len(format_json(result)) + 1
        if results and length > MAX_PAGE_LENGTH:
            break
        results.append(result)
    end = offset + len(results)
    continuation = {"next_offset": end} if end < page.total else {}
    return {"total": page.total, **continuation, "results": results}
