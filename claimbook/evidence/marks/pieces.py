"""Combining the marks of a claim's pieces of evidence. Performs no I/O."""

from collections.abc import Sequence

from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.verdict import Verdict

_PRECEDENCE = (Verdict.CONTRADICTED, Verdict.ERROR, Verdict.STALE, Verdict.INCONCLUSIVE)


def combine_marks(pieces: Sequence[Mark]) -> Mark:
    """Return the mark of a claim that has the named `pieces`, of which there is at least one."""
    verdict, reason = _decide_verdict(pieces)
    notes = [f"{piece.name}: {note}" for piece in pieces for note in piece.notes]
    names = ", ".join(piece.name for piece in pieces if piece.verdict == Verdict.NOT_RUN)
    if names and verdict != Verdict.NOT_RUN:
        notes.insert(0, f"Evidence that has never run: {names}.")
    has_last = any(piece.last for piece in pieces if piece.verdict == verdict)
    return Mark(
        verdict=verdict,
        reason=reason,
        pieces=list(pieces),
        last=_get_last_verdict(pieces) if has_last else None,
        notes=notes,
        is_challenged=any(piece.is_challenged for piece in pieces),
    )


def _get_last_verdict(pieces: Sequence[Mark]) -> Verdict:
    """Return the least favorable verdict, taking the last one of a piece without a fresh run."""
    order = (*_PRECEDENCE, Verdict.STAND_IN, Verdict.HOLDS, Verdict.REPRODUCED)
    verdicts = {piece.last or piece.verdict for piece in pieces}
    return min((v if v in order else Verdict.HOLDS for v in verdicts), key=order.index)


def _decide_verdict(pieces: Sequence[Mark]) -> tuple[Verdict, str]:
    verdicts = {piece.verdict for piece in pieces}
    if verdict := next((verdict for verdict in _PRECEDENCE if verdict in verdicts), None):
        deciding = (piece for piece in pieces if piece.verdict == verdict)
        return verdict, " ".join(f"{piece.name}: {piece.reason}" for piece in deciding)
    if verdicts == {Verdict.NOT_RUN}:
        return Verdict.NOT_RUN, Verdict.NOT_RUN.meaning
    reason = "By piece of evidence: " + ", ".join(f"{p.name} ({p.verdict})" for p in pieces) + "."
    if not any(verdict.stands for verdict in verdicts):
        return Verdict.STAND_IN, reason
    # A stand-in's reported numbers are not judged, so they do not agree.
    outcomes = [comparison.outcome for piece in pieces for comparison in piece.comparisons]
    if outcomes:
        reason += f" Reported numbers that agree: {outcomes.count('agrees')} of {len(outcomes)}."
    is_reproduced = (
        Verdict.REPRODUCED in verdicts
        and Verdict.NOT_RUN not in verdicts
        and set(outcomes) <= {"agrees"}
    )
    return Verdict.REPRODUCED if is_reproduced else Verdict.HOLDS, reason
