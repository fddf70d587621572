"""Running scripts, fingerprinting what they used, and judging what they measured."""

# Every script's process imports this package, so it must stay free of pydantic and sqlmodel.
lazy from claimbook.evidence.run import Run

__all__ = ["Run"]
