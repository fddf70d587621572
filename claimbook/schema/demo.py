"""The result of the demo. It is apart from `results`, so that those do not import the marks."""

from pathlib import Path
from typing import NamedTuple

from claimbook.schema.evidence.mark import VerifyResult


class DemoResult(NamedTuple):
    """The result of `Record.demo`.

    Attributes:
        results: The result of verifying each claim of the example note.
        page: The path of the example note's rendered page.
        kept: The existing files that differ from the example's and were not overwritten.
    """

    results: list[VerifyResult]
    page: Path
    kept: list[str]
