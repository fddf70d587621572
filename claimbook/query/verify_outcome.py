"""The pass/fail rules of `verify` and `demo`, shared by every front end."""

from collections.abc import Iterable

lazy from claimbook.schema.evidence.mark import VerifyResult


def has_verify_passed(results: Iterable[VerifyResult], *, dry_run: bool = False) -> bool:
    """Return whether the `Record.verify` call that returned `results` passed.

    It fails if any result has `failed` set or the verdict `contradicted`, even a skipped one.
    A dry run fails only on an invalid binding.
    """
    return not any(
        result.failed or (result.verdict == "contradicted" and not dry_run) for result in results
    )


def list_skipped_pieces(result: VerifyResult) -> list[str]:
    """Return the names of the pieces that have never run, if the others give a usable verdict."""
    if result.verdict in ("error", "stale", "not-run"):
        return []
    return [piece.name for piece in result.mark.pieces if piece.verdict == "not-run"]
