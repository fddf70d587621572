"""A claim's text as rendered, and the files that record an accepted rewording."""

import hashlib
from functools import lru_cache

import yaml

from claimbook.record.filesystem import layout
from claimbook.record.formats import markdown, yaml_document
from claimbook.schema.evidence.receipt import Acceptance

_INLINE_PREFIX = "x "  # so that a leading `>`, `-` or `1.` is text, as it is in a table cell


@lru_cache(maxsize=1024)
def render_text(text: str) -> str:
    """Return the inline Markdown `text` without links, emphasis, comments or extra whitespace."""
    source = _replace_wikilinks(_INLINE_PREFIX + " ".join(text.split()))
    data, pieces = source.encode(), []
    closers: list[tuple[int, str]] = []  # the end offset and delimiter of each open element
    for node in markdown.parse_nodes(source, with_maths=True):
        while closers and closers[-1][0] <= node.start:
            pieces.append(closers.pop()[1])
        is_in_word = data[node.start - 1 : node.start].isalnum()  # as in 2*3*4
        if node.name in ("Text", "Code"):
            pieces.append(node.detail)
        elif node.name == "Strikethrough" or (node.name in ("Emphasis", "Strong") and is_in_word):
            delimiter = {"Strikethrough": "~~", "Emphasis": "*", "Strong": "**"}[node.name]
            pieces.append(delimiter)
            closers.append((node.end, delimiter))
        elif node.name in ("InlineMath", "DisplayMath", "InlineHtml"):
            pieces.append(markdown.COMMENT.sub("", data[node.start : node.end].decode()))
    pieces += [delimiter for _, delimiter in reversed(closers)]
    return " ".join("".join(pieces).split()[1:])


def _replace_wikilinks(source: str) -> str:
    data = source.encode()
    for node in reversed(markdown.parse_nodes(source, with_maths=True)):
        if node.name == "WikiLink":
            data = data[: node.start] + node.detail["label"].encode() + data[node.end :]
    return data.decode()


def parse_acceptance(text: str, path: str) -> Acceptance:
    """Parse an acceptance file, or raise `InputError`."""
    document = yaml_document.load_document(text, path)
    return document.validate_model(Acceptance, document.data)


def serialize_acceptance(acceptance: Acceptance) -> str:
    """Return the YAML file contents for `acceptance`."""
    fields = acceptance.model_dump(exclude_none=True)
    return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=2**31)


def get_acceptance_path(claim_id: str, acceptance: Acceptance) -> str:
    """Return a path beside the claim's receipts. It is named by content, so merges are clean."""
    digest = hashlib.sha256(serialize_acceptance(acceptance).encode()).hexdigest()
    return f"{layout.get_receipt_directory(claim_id)}/wording-{digest[:12]}.yaml"
