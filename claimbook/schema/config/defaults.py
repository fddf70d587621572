"""The default kinds, relations and field rules."""

from dataclasses import replace

from claimbook.schema.config.vocabulary import FieldRule, Kind, Relation, Vocabulary

DEPENDENCY_RELATIONS = ("rests_on", "grounds", "uses", "presupposes")

# Maps each relation to its converse: the field that declares the same link on the target entry.
RELATIONS = {
    "paper": "",
    "source": "",
    "rests_on": "supports",
    "grounds": "supports",
    "uses": "used_by",
    "presupposes": "presupposed_by",
    "concludes": "argued_by",
    "answers": "answered_by",
    "bears_on": "bearing",
    "extends": "extended_by",
    "corrects": "corrected_by",
    "refines": "refined_by",
    "corroborates": "corroborated_by",
    "bounds": "bounded_by",
    "objects_to": "objected_by",
    "undercuts": "undercut_by",
    "draws_on": "drawn_on_by",
    "illustrates": "illustrated_by",
    "counterexample_to": "countered_by",
    "variant_of": "variants",
    "substitutes_for": "substituted_by",
    "reported_in": "reports",
    "integrates": "integrated_by",
    "advances": "advanced_by",
    "operationalized_in": "operationalizes",
    "reviews": "reviewed_by",
    "prompted": "prompted_by",
    "superseded_by": "supersedes",
    "rivals": "",
    "complements": "",
    "compared_against": "",
}
_TARGET_KINDS = {
    "paper": ("LIT",),
    "source": ("LIT",),
    "uses": ("TERM",),
    "answers": ("QUESTION",),
    "bears_on": ("QUESTION",),
}
COMMON_RULES = {
    "title": FieldRule(many=False, required=True),
    "status": FieldRule(many=False, required=True),
    "tags": FieldRule(many=True),
    "keywords": FieldRule(many=True),
    "formerly": FieldRule(many=True),
}
_DEFAULT_STATUSES = ("Active", "Proposed", "Deferred", "Superseded", "Rejected")


def _create_backward_relation(forward: str) -> Relation:
    return Relation(converse_of=forward, converse=forward, stored_on="target")


_BASE_KIND = Kind(
    "",
    relations={
        **{name: Relation(_TARGET_KINDS.get(name, ())) for name in RELATIONS},
        **{
            converse: _create_backward_relation(name)
            for name, converse in RELATIONS.items()
            if converse
        },
    },
    rules={
        **COMMON_RULES,
        "paper": FieldRule(many=False),
        "superseded_by": FieldRule(
            many=True, required_when={"status": ["Superseded"]}, advisory=True
        ),
    },
)


def create_default_kind(name: str) -> Kind:
    """Return the default definition for an undeclared kind `name`."""
    return replace(_BASE_KIND, directory=f"record/{name.lower()}.d")


def _create_kind(
    directory_name: str, statuses: tuple[str, ...], sections: str, **rules: FieldRule
) -> Kind:
    return replace(
        _BASE_KIND,
        directory=f"record/{directory_name}",
        statuses=statuses,
        active=statuses[0],
        sections=tuple(sections.split(", ")),
        rules={**_BASE_KIND.rules, **rules},
    )


KINDS = {
    "NOTE": _create_kind(
        "notes.d",
        ("Read", "Skimmed", "Unread", "Superseded"),
        "Contribution, Key results, Claims, Limitations, Open questions",
        paper=FieldRule(many=False, required=True, advisory=True),
    ),
    "LIT": _create_kind(
        "literature.d", (*_DEFAULT_STATUSES, "Unavailable", "Unfetched"), "Key takeaways"
    ),
    "THEORY": _create_kind(
        "theory.d",
        _DEFAULT_STATUSES,
        "What was shown, Scope",
        source=FieldRule(many=True, required=True, advisory=True),
    ),
    "CLAIM": replace(
        _create_kind("claims.d", _DEFAULT_STATUSES, "The claim, Scope"),
        # `supports` is the converse of `rests_on` for a CLAIM, and of `grounds` for other kinds.
        relations={**_BASE_KIND.relations, "supports": _create_backward_relation("rests_on")},
    ),
    "QUESTION": _create_kind(
        "questions.d",
        ("Open", "Deferred", "Answered", "Dissolved", "Superseded"),
        "Background, Possible answers",
    ),
    "TERM": _create_kind("terms.d", _DEFAULT_STATUSES, "Definition"),
}

VOCABULARY = Vocabulary(KINDS, DEPENDENCY_RELATIONS)
