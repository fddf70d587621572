"""Update the tables and figures of docs/findings.md from the marks of the example's claims.

Only the receipts that determine a mark are used. Text outside the generated blocks is preserved.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from claimbook import Record
from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.verdict import JudgedCondition

IMAGE_DIRECTORY = Path(__file__).parent
PAGE_PATH = IMAGE_DIRECTORY.with_suffix(".md")
_GENERATED_BLOCK = re.compile(r"(<!-- from the receipts: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def load_marks() -> dict[str, Mark]:
    """Map the id of each bound claim of the example to its mark."""
    with tempfile.TemporaryDirectory() as directory:
        claims = Record.init(directory, example=True).claims()
    return {claim.id: claim.mark for claim in claims if claim.verdict != "no-evidence"}


def format_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    """Return a Markdown table."""
    header_line, *row_lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([header_line, "|---" * len(header) + "|", *row_lines, ""])


def join_distinct(values: Iterable[str]) -> str:
    """Return the distinct `values` in order, separated by commas, or a dash if there are none."""
    return ", ".join(dict.fromkeys(values)) or "–"


def format_overview_row(claim_id: str, mark: Mark) -> tuple[str, ...]:
    """Return the claim's id, verdict, profile, models and count of failed controls."""
    receipts = [piece.receipt for piece in mark.piece_marks if piece.receipt]
    outcomes = [control.outcome for piece in mark.piece_marks for control in piece.controls]
    return (
        claim_id,
        mark.verdict.label,
        join_distinct(receipt.profile for receipt in receipts),
        join_distinct(model.name.rpartition("/")[2] for run in receipts for model in run.models),
        f"{outcomes.count('failed')} of {len(outcomes)}",
    )


def format_values(condition: JudgedCondition) -> str:
    """Return the values of `condition`, without the whole mapping behind a ranking."""
    values = condition.formatted_values.items()
    return ", ".join(f"{name} = {text}" for name, text in values if not text.startswith("{"))


def format_piece(mark: Mark) -> Iterator[str]:
    """Yield the verdict of one piece, and tables of its criteria, controls and reported values."""
    yield f"**{mark.name}: {mark.verdict.label}**\n" if mark.name else f"**{mark.verdict.label}**\n"
    tables = {
        ("criterion", "ours", "outcome"): [
            (f"{prefix}`{condition.text}`", format_values(condition), condition.outcome_label)
            for prefix, conditions in (("precondition ", mark.preconditions), ("", mark.conditions))
            for condition in conditions
        ]
        + [
            (f"control `{control.name}`", control.overrides_text, control.outcome_label)
            for control in mark.controls
        ],
        ("quantity", "paper", "ours", "outcome"): [
            (value.name, value.reported_text, value.measured_text, value.outcome_label)
            for value in mark.comparisons
        ],
    }
    yield from (format_table(header, rows) for header, rows in tables.items() if rows)


def update_page(page_text: str) -> tuple[str, dict[Path, bytes]]:
    """Return `page_text` with its generated blocks replaced, and the images that it references.

    A block's marker names `all`, a piece of evidence, or a piece followed by `figure N`. A piece is
    `ID`, or `ID.NAME` if it has a name.
    """
    marks, images = load_marks(), {}
    pieces = {
        f"{claim_id}.{piece.name}" if piece.name else claim_id: piece
        for claim_id, mark in marks.items()
        for piece in mark.piece_marks
    }

    def replace_block(match: re.Match[str]) -> str:
        key, _, figure_number = match[2].partition(" figure ")
        if key == "all":
            header = "claim", "verdict", "profile", "model that ran", "controls that fail"
            text = format_table(header, (format_overview_row(*item) for item in marks.items()))
        elif figure_number:
            figure = pieces[key].receipt.figures[int(figure_number) - 1]
            filename = f"{key}-{figure_number}.png"
            images[IMAGE_DIRECTORY / filename] = figure.png
            text = f"![{figure.title}]({IMAGE_DIRECTORY.name}/{filename})\n"
        else:
            text = "\n".join(format_piece(pieces[key]))
        return f"{match[1]}{text}\n{match[3]}"

    return _GENERATED_BLOCK.sub(replace_block, page_text), images


if __name__ == "__main__":
    page_text, images = update_page(PAGE_PATH.read_text())
    PAGE_PATH.write_text(page_text)
    for path, image in images.items():
        path.write_bytes(image)
