"""String formatting shared by marks and messages."""


def format_truncated_list(items: list[str], max_items: int = 3) -> str:
    """Join the first `max_items` of `items` with semicolons, and append the count of the rest."""
    remainder = [f"and {len(items) - max_items} more"] if len(items) > max_items else []
    return "; ".join(items[:max_items] + remainder)


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, pluralized with `s`, such as `1,200 claims`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
