"""Generate a synthetic knowledge record and print its ground truth as JSON.

    python make_record.py OUT --entries N --seed S

OUT receives one Markdown file per entry under ``record/<kind directory>/``, a
``luria.yaml`` describing the kinds, and ``docs/README.md``. The same N and S
give the same bytes. The prose is drawn at random from a small word list.

In the summary, a *pair* is an ordered (source, target) of two different local
entries. ``relation_pairs`` come from typed front-matter fields,
``prose_pairs`` from links in the summary or body, and ``citation_pairs`` is
their union. Ids with the ``PEER-`` prefix belong to another record and are
counted separately.
"""

import argparse
import json
import random
import string
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path


@dataclass(frozen=True)
class Relation:
    """A typed front-matter field that points at other entries."""

    name: str
    targets: tuple[str, ...]
    probability: float  # that an entry has the field; 1 means required
    max_targets: int = 1
    is_scalar: bool = False


@dataclass(frozen=True)
class Kind:
    """An entry kind and the structure of its files."""

    prefix: str
    directory: str
    percentage: float
    mean_chars: int
    mean_citation_count: float  # distinct entries linked from the prose
    statuses: dict[str, int]  # weights; the first status is the active one
    sections: tuple[str, ...]
    relations: tuple[Relation, ...] = ()
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def active_status(self) -> str:
        return next(iter(self.statuses))


@dataclass
class Entry:
    """One document of the record."""

    kind: Kind
    number: int
    status: str
    links: dict[str, list[Entry]] = field(default_factory=dict, repr=False)

    @property
    def id(self) -> str:
        return f"{self.kind.prefix}-{self.number:03d}"


CLAIM_STATUSES = {"Active": 52, "Proposed": 40, "Deferred": 2, "Rejected": 3, "Superseded": 3}
DEFAULT_STATUSES = {"Active": 75, "Proposed": 18, "Superseded": 7}
LINES: tuple[str, ...] = ("tides", "growth", "signals", "storage", "transport", "repair")
LINE = {"line": LINES}
EVIDENCE_KINDS = ("THEORY", "CASE", "LIT")

# fmt: off
KINDS = (
    Kind("LIT", "literature", 31.0, 5500, 5,
         {"Active": 70, "Deferred": 14, "Unavailable": 9, "Unfetched": 2,
          "Proposed": 2, "Rejected": 2, "Superseded": 1},
         ("Key takeaways", "Standing in the record"),
         (Relation("extends", ("LIT",), 0.10), Relation("corrects", ("LIT",), 0.02))),
    Kind("NOTE", "notes", 23.5, 12800, 9,
         {"Read": 92, "Skimmed": 6, "Superseded": 2},
         ("Contribution", "Key insight", "Assumptions", "Key results", "Claims",
          "Concepts", "Connections", "Bearing on the record", "Limitations",
          "Open questions"),
         (Relation("paper", ("LIT",), 1, is_scalar=True),)),
    Kind("THEORY", "theory", 22.5, 7500, 10, CLAIM_STATUSES,
         ("Source", "What was shown", "Scope", "Connections"),
         (Relation("source", ("LIT",), 1, 2), Relation("extends", ("THEORY",), 0.20),
          Relation("presupposes", ("THEORY",), 0.08),
          Relation("answers", ("QUESTION",), 0.10),
          Relation("bears_on", ("QUESTION",), 0.15))),
    Kind("CLAIM", "claims", 10.0, 5600, 11, CLAIM_STATUSES,
         ("The claim", "Scope"),
         (Relation("rests_on", ("CLAIM",), 0.50, 3), Relation("grounds", EVIDENCE_KINDS, 0.50, 3),
          Relation("uses", ("TERM",), 0.40, 2), Relation("answers", ("QUESTION",), 0.30),
          Relation("objects_to", ("CLAIM",), 0.15)),
         {"role": ("thesis", "counter", "granted", "disclaimed", "supposed"),
          "warrant": ("demonstrated", "empirical", "interpretive"), **LINE}),
    Kind("QUESTION", "questions", 5.0, 4100, 7,
         {"Open": 80, "Answered": 12, "Deferred": 5, "Dissolved": 1, "Superseded": 2},
         ("Background", "Possible answers"),
         (Relation("refines", ("QUESTION",), 0.50, 2),), LINE),
    Kind("CASE", "cases", 3.0, 4500, 8, DEFAULT_STATUSES,
         ("The case", "Uses"),
         (Relation("illustrates", ("CLAIM",), 0.50),
          Relation("reported_in", ("LIT", "NOTE"), 0.40)),
         {"standing": ("documented", "stipulated", "fictional"), **LINE}),
    Kind("TERM", "terms", 1.3, 2500, 3, DEFAULT_STATUSES, ("Definition", "Contrasts"), (), LINE),
    Kind("ARG", "arguments", 1.3, 2600, 5, CLAIM_STATUSES,
         ("The inference", "Critical questions"),
         (Relation("grounds", EVIDENCE_KINDS, 1, 2), Relation("concludes", ("CLAIM",), 1),
          Relation("rests_on", ("CLAIM",), 0.40, 2)),
         {"form": ("analogy", "contrast", "evidence", "abduction"), **LINE}),
    Kind("SYNTHESIS", "syntheses", 1.2, 12000, 25,
         {"Current": 40, "Proposed": 50, "Superseded": 10},
         ("The account", "The components"),
         (Relation("integrates", ("CLAIM", "CASE", "QUESTION", "THEORY"), 1, 14),), LINE),
    Kind("ADR", "decisions", 1.2, 7000, 4, DEFAULT_STATUSES,
         ("Context", "Decision", "Consequences")),
)
# fmt: on

# Variants of the strength cell, keyed by the class that the summary counts them under.
STRENGTHS = {
    "strong": ("strong",) * 4 + ("strong (proof)", "strong: derived twice", "**strong**"),
    "moderate": ("moderate",) * 5 + ("moderate (one site)", "moderate; few samples"),
    "weak": ("weak",) * 4 + ("weak here", "weak (no control)"),
    "range": ("weak–moderate", "weak to moderate", "moderate to strong"),
    "other": ("assertion", "conjecture", "not supported", "—"),
}
STRENGTH_WEIGHTS = (22, 40, 20, 5, 13)
CLAIMS_TABLE_PROBABILITY = 0.75
SUPPRESSION_PROBABILITY = 0.99
PEER_PROBABILITY = 0.05
PEER_URL = "https://example.org/peer"
START_DATE = date(2024, 1, 1)

NOUNS = """basin buffer canopy channel circuit cluster colony current delta estimate
filament gradient harbour interval kernel lattice ledger margin membrane orbit
pattern pulse reservoir ridge sample sediment sensor spectrum threshold valve""".split()
ADJECTIVES = """bounded coarse coupled damped dense early faint layered local narrow
noisy periodic shallow sparse stable steady tidal uneven upstream weighted""".split()
VERBS = """absorbs amplifies bounds delays displaces follows limits masks offsets
precedes predicts reshapes restores shifts smooths tracks""".split()
PREPOSITIONS = "across after along before below near under within".split()
SURNAMES = "Adair Brandt Castell Dunmore Eskola Farrow Galvan Hollis Ikeda Jansen".split()
FORMULAS = ("‖Wx − y‖² ≤ ε", "q_{t+1} = αq_t + βᵀu", "P(a | b) ≈ ½", "r² ≈ 0.6", "Σᵢ wᵢ = 1")
TOPICS = [f"{noun}-studies" for noun in NOUNS] + [f"{word}-systems" for word in ADJECTIVES]


def allocate_entry_counts(entry_count: int) -> dict[str, int]:
    """Split `entry_count` between the kinds by percentage, with at least one of each."""
    remaining_count = entry_count - len(KINDS)
    counts = {kind.prefix: 1 + int(remaining_count * kind.percentage / 100) for kind in KINDS}
    counts["LIT"] += entry_count - sum(counts.values())
    return counts


def wrap_text(text: str, initial_indent: str = "", subsequent_indent: str = "") -> str:
    return textwrap.fill(
        text,
        76,
        initial_indent=initial_indent,
        subsequent_indent=subsequent_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_folded_scalar(name: str, text: str, indent: str = "") -> str:
    return f"{indent}{name}: >-\n" + wrap_text(text, indent + "  ", indent + "  ")


def format_sequence(name: str, values: list[str]) -> str:
    return "\n".join([f"{name}:", *(f"- {value}" for value in values)])


def format_link(source: Entry, target: Entry) -> str:
    directory = "" if source.kind is target.kind else f"../{target.kind.directory}.d/"
    return f"[{target.id}]({directory}{target.id}.md)"


class Generator:
    """Generates `entry_count` entries from `seed`, and counts their rows and citations."""

    def __init__(self, entry_count: int, seed: int) -> None:
        self.rng = random.Random(seed)
        counts = allocate_entry_counts(entry_count)
        self.by_kind = {
            kind.prefix: [
                Entry(kind, n + 1, self.sample_status(kind)) for n in range(counts[kind.prefix])
            ]
            for kind in KINDS
        }
        self.entries = [entry for group in self.by_kind.values() for entry in group]
        self.row_counts: Counter[str] = Counter()
        self.table_count = 0
        self.peer_citation_count = 0
        self.prose_pairs: set[tuple[str, str]] = set()
        self.former_ids: set[str] = set()
        for entry in self.entries:
            self.generate_relations(entry)

    # The graph.

    def sample_status(self, kind: Kind) -> str:
        return self.rng.choices(list(kind.statuses), list(kind.statuses.values()))[0]

    def sample_skewed_index(self, count: int) -> int:
        """Pick an index below `count`, skewed so that a few entries become hubs."""
        return int(count * self.rng.random() ** 2)

    def generate_relations(self, entry: Entry) -> None:
        """Fill `entry.links`. Within a kind, a dependency points at a lower number."""
        same_kind_entries = self.by_kind[entry.kind.prefix]
        for relation in entry.kind.relations:
            if self.rng.random() >= relation.probability:
                continue
            targets_by_id: dict[str, Entry] = {}
            for _ in range(self.rng.randint(1, relation.max_targets)):
                pool = self.by_kind[self.rng.choice(relation.targets)]
                count = entry.number - 1 if pool is same_kind_entries else len(pool)
                if relation.name == "paper":
                    target = pool[(entry.number - 1) * len(pool) // len(same_kind_entries)]
                elif count:
                    target = pool[self.sample_skewed_index(count)]
                else:
                    continue
                targets_by_id[target.id] = target
            if targets_by_id:
                entry.links[relation.name] = list(targets_by_id.values())
        if entry.status == "Superseded":
            if newer_entries := same_kind_entries[entry.number :]:
                entry.links["superseded_by"] = [self.rng.choice(newer_entries)]
            else:
                entry.status = entry.kind.active_status

    def choose_cited_entries(self, entry: Entry) -> list[Entry]:
        """Pick the entries the prose links to: the related ones, then others."""
        cited = {target.id: target for group in entry.links.values() for target in group}
        requested_count = round(self.rng.gammavariate(3, entry.kind.mean_citation_count / 3))
        for _ in range(requested_count - len(cited)):
            pool = self.by_kind[self.rng.choice(self.entries).kind.prefix]
            target = pool[self.sample_skewed_index(len(pool))]
            if target is not entry:
                cited[target.id] = target
        return list(cited.values())

    # The prose.

    def generate_phrase(self) -> str:
        return f"the {self.rng.choice(ADJECTIVES)} {self.rng.choice(NOUNS)}"

    def generate_clause(self) -> str:
        choose = self.rng.choice
        text = (
            f"{self.generate_phrase()} {choose(VERBS)} {self.generate_phrase()} "
            f"{choose(PREPOSITIONS)} {self.generate_phrase()}"
        )
        return text.capitalize()

    def generate_sentence(self) -> str:
        random_value = self.rng.random()
        if random_value < 0.08:
            return f"{self.generate_clause()}, with {self.rng.choice(FORMULAS)}."
        if random_value < 0.25:
            return f"{self.generate_clause()} (§{self.rng.randint(1, 9)})."
        return f"{self.generate_clause()}."

    def generate_sentences(self, count: int) -> str:
        return " ".join(self.generate_sentence() for _ in range(count))

    def generate_claims_table(self) -> str:
        lines = ["| id | claim | strength | support |", "|---|---|---|---|"]
        for row in range(1, self.rng.randint(4, 10) + 1):
            strength = self.rng.choices(list(STRENGTHS), STRENGTH_WEIGHTS)[0]
            self.row_counts[strength] += 1
            claim = self.generate_clause()
            if self.rng.random() < 0.03:
                claim += r", so H(a\|b) is small"
            strength_text = self.rng.choice(STRENGTHS[strength])
            support = f"Table {self.rng.randint(1, 6)}, §{self.rng.randint(1, 9)}"
            lines.append(f"| C{row} | {claim} | {strength_text} | {support} |")
        self.table_count += 1
        return "\n".join(lines)

    # The files.

    def generate_former_id(self, kind: Kind) -> str:
        while True:
            suffix = "".join(self.rng.choices(string.ascii_lowercase + string.digits, k=5))
            former_id = f"{kind.prefix}-tmp{suffix}"
            if former_id not in self.former_ids:
                self.former_ids.add(former_id)
                return former_id

    def generate_front_matter(self, entry: Entry, title: str, summary: str) -> str:
        rng, kind = self.rng, entry.kind
        creation_date = START_DATE + timedelta(
            days=365 * entry.number // len(self.by_kind[kind.prefix])
        )
        version_count = rng.choice((1, 1, 1, 2, 2, 3))
        lines = [f"number: {entry.number}", f"status: {entry.status}"]
        lines += [format_sequence("formerly", [self.generate_former_id(kind)]), f"title: '{title}'"]
        lines += [f"version: {version_count}", "history:"]
        for version in range(1, version_count + 1):
            lines += [
                f"- version: {version}",
                f"  date: '{creation_date + timedelta(days=version - 1)}'",
            ]
            lines.append(
                format_folded_scalar("note", self.generate_sentences(rng.randint(2, 5)), "  ")
            )
        if kind.prefix != "NOTE":
            lines.append(format_sequence("tags", rng.sample(TOPICS, rng.randint(1, 3))))
        lines.append(f"date: '{creation_date}'")
        field_values = {name: rng.choice(values) for name, values in kind.choices.items()}
        lines += [f"{name}: {value}" for name, value in field_values.items()]
        if kind.prefix == "LIT":
            lines.append(f"published: '{rng.randint(1970, 2023)}-{rng.randint(1, 12):02d}-01'")
            lines.append(f"url: 'https://example.org/works/{entry.number}'")
            lines.append(f"first_author: '{rng.choice(SURNAMES)}'")
            lines += [format_sequence("keywords", rng.sample(NOUNS, 4)), "implementations: []"]
        if kind.prefix == "THEORY" and entry.status in ("Proposed", "Deferred"):
            lines.append(format_folded_scalar("promote_when", self.generate_sentences(3)))
        if field_values.get("role") == "thesis":
            lines.append(format_folded_scalar("defeated_if", self.generate_sentences(2)))
        scalars = {relation.name for relation in kind.relations if relation.is_scalar}
        for name, targets in entry.links.items():
            target_ids = [target.id for target in targets]
            lines.append(
                f"{name}: {target_ids[0]}" if name in scalars else format_sequence(name, target_ids)
            )
        lines.append(format_folded_scalar("summary", summary))
        return "\n".join(["---", *lines, "---"])

    def generate_body(self, entry: Entry, cited: list[Entry], char_count: int) -> list[str]:
        """Generate the sections, linking each cited entry once or twice."""
        rng = self.rng
        blocks: dict[str, list[str]] = {name: [] for name in entry.kind.sections}
        if "Claims" in blocks:
            if entry.status == "Read" and rng.random() < CLAIMS_TABLE_PROBABILITY:
                blocks["Claims"].append(self.generate_claims_table())
            else:
                del blocks["Claims"]
        prose = [name for name in blocks if name != "Claims"]
        mentions = [
            format_link(entry, target) for target in cited for _ in range(rng.randint(1, 2))
        ]
        if rng.random() < PEER_PROBABILITY:
            peer = f"LIT-{rng.randint(1, 900):03d}"
            mentions.append(f"[PEER-{peer}]({PEER_URL}/{peer})")
            self.peer_citation_count += 1
        for mention in mentions:
            item = wrap_text(f"{self.generate_clause()} ({mention}).", "- ", "  ")
            blocks[rng.choice(prose)].append(item)
        size = sum(len(block) for group in blocks.values() for block in group)
        paragraph_count = 0
        while size < char_count or paragraph_count < len(prose):
            paragraph = wrap_text(self.generate_sentences(rng.randint(2, 5)))
            blocks[prose[paragraph_count % len(prose)]].insert(0, paragraph)
            size += len(paragraph)
            paragraph_count += 1
        return [part for name, group in blocks.items() for part in (f"## {name}", *group)]

    def render_entry(self, entry: Entry) -> str:
        title = self.generate_clause()
        cited = self.choose_cited_entries(entry)
        self.prose_pairs.update((entry.id, target.id) for target in cited)
        summary = self.generate_sentences(self.rng.randint(2, 5))
        if cited:
            summary += f" See {format_link(entry, cited[0])}."
        header_parts = [self.generate_front_matter(entry, title, summary)]
        for target in cited:
            if (
                target.status != target.kind.active_status
                and self.rng.random() < SUPPRESSION_PROBABILITY
            ):
                reason = f"{target.status}; background"
                header_parts.append(f"<!-- inactive-ok-file: {target.id} — {reason} -->")
        header = "\n".join(header_parts)
        char_count = int(self.rng.gammavariate(5, entry.kind.mean_chars / 5)) - len(header)
        parts = [header, f"# {entry.id}: {title}", *self.generate_body(entry, cited, char_count)]
        return "\n\n".join(parts) + "\n"

    def write_record(self, root: Path) -> dict[str, object]:
        """Write the record under `root` and return its ground truth."""
        size = 0
        for entry in self.entries:
            path = root / "record" / f"{entry.kind.directory}.d" / f"{entry.id}.md"
            size += write_file(path, self.render_entry(entry))
        write_file(root / "luria.yaml", format_luria_config())
        write_file(root / "docs" / "README.md", format_contents_page())
        edges = [
            (entry.id, name, target.id)
            for entry in self.entries
            for name, targets in entry.links.items()
            for target in targets
        ]
        relation_pairs = {(source, target) for source, _, target in edges}
        return {
            "entries": len(self.entries),
            "entries_per_kind": {prefix: len(group) for prefix, group in self.by_kind.items()},
            "entries_per_status": dict(Counter(entry.status for entry in self.entries)),
            "claims_tables": self.table_count,
            "claim_rows": sum(self.row_counts.values()),
            "claim_rows_per_strength": {name: self.row_counts[name] for name in STRENGTHS},
            "relation_edges": len(edges),
            "relation_pairs": len(relation_pairs),
            "prose_pairs": len(self.prose_pairs),
            "citation_pairs": len(relation_pairs | self.prose_pairs),
            "peer_citations": self.peer_citation_count,
            "entry_bytes": size,
        }


def write_file(path: Path, text: str) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.write_bytes(text.encode("utf-8"))


def format_luria_config() -> str:
    """Describe the kinds, their vocabularies and their relations, as YAML."""
    vocabularies: dict[str, list[str]] = {"topics": TOPICS}
    schemes = ["schemes:"]
    for kind in KINDS:
        vocabularies[f"{kind.directory}-statuses"] = list(kind.statuses)
        vocabularies.update({name: list(values) for name, values in kind.choices.items()})
        schemes += [
            f"  {kind.prefix}:",
            f"    dir: record/{kind.directory}.d",
            f"    output: docs/{kind.directory}",
            f"    active: {kind.active_status}",
            "    render: index",
            "    allocate: merge",
            "    axis: tags",
            "    retires_on: Superseded",
            "    successor: superseded_by",
            "    fields:",
            f"      status: {{vocabulary: {kind.directory}-statuses}}",
            "      tags: {derive: '{tags}', from: paper, many: true}"
            if kind.prefix == "NOTE"
            else "      tags: {vocabulary: topics, many: true, required: true, closed: true}",
            *(f"      {name}: {{vocabulary: {name}}}" for name in kind.choices),
            "    references:",
        ]
        for relation in (*kind.relations, Relation("superseded_by", (kind.prefix,), 0)):
            many, required = (
                json.dumps(not relation.is_scalar),
                json.dumps(relation.probability == 1),
            )
            schemes.append(
                f"      {relation.name}: {{scheme: [{', '.join(relation.targets)}],"
                f" many: {many}, required: {required}}}"
            )
    lines = ["vocabularies:"]
    for name, values in vocabularies.items():
        lines += [f"  {name}:", *(f"    {value}: {{blurb: marked {value}}}" for value in values)]
    lines += [*schemes, "remotes:", "  PEER:", "    name: Peer record"]
    lines += [f"    url: '{PEER_URL}/{{code}}'", "site:", "  publish: false"]
    lines += ["lint:", "  network: never"]
    return "\n".join(lines) + "\n"


def format_contents_page() -> str:
    pages = [f"{kind.directory}/README.md" for kind in KINDS] + ["record.md"]
    return "# Contents\n\n" + "".join(f"- [{page}]({page})\n" for page in pages)


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a synthetic knowledge record.")
    parser.add_argument("out", type=Path, help="a new or empty directory")
    parser.add_argument("--entries", type=int, default=3500, help="number of entries")
    parser.add_argument("--seed", type=int, default=0, help="random seed")
    args = parser.parse_args()
    if args.entries < len(KINDS):
        parser.error(f"--entries must be at least {len(KINDS)}, one for each kind")
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        parser.error(f"{args.out} is not an empty directory")
    print(json.dumps(Generator(args.entries, args.seed).write_record(args.out), indent=2))


if __name__ == "__main__":
    main()
