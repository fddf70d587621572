"""Converting the LaTeX in a BibTeX value to text."""

import re
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

# Macros that print nothing: font switches and spacing hints.
_SILENT_MACROS = re.compile(
    r"em|rm|it|bf|sl|sf|tt|sc|cal|relax|protect|xspace|unskip|noindent|ignorespaces|boldmath"
    r"|allowbreak|nobreak|\w+(?:shape|series|family|size)|tiny|small|[Ll]arge|LARGE|[Hh]uge"
    r"|normalfont|[^a-zA-Z]"
)
_HIDDEN_ARGUMENT_MACROS = ("noopsort", "noop", "sortnoop", "SortNoop", "hspace", "vspace", "index")
_GREEK_MACRO = re.compile(
    r"(?:text|up)(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho"
    r"|sigma|tau|upsilon|phi|chi|psi|omega)",
    re.IGNORECASE,
)
_SPACING = re.compile(r"\\(?:kern|raise|lower|hskip|penalty)\s*-?[\d.]+\s*(?:em|ex|pt|mm|cm|in)?")
_URL = re.compile(r"\\(?:url|path)\s*(?:\{([^{}]*)\}|\|([^|]*)\|)")
_TEXT_MACROS = {
    **{"LaTeXe": "LaTeX2e", "slash": "/", "hyphen": "-", "textquotesingle": "'"},
    **{"emdash": "—", "Dash": "—", "endash": "–", "-": ""},
}

_PARSER_CONTEXT = latexwalker.get_default_latex_context_db()
_PARSER_CONTEXT.add_context_category(
    "bibliography",
    macros=[
        *(macrospec.MacroSpec(name, "*{") for name in _HIDDEN_ARGUMENT_MACROS),
        macrospec.MacroSpec("href", "{{"),
        macrospec.MacroSpec("enquote", "*{"),
        macrospec.MacroSpec("mkbibquote", "*{"),
    ],
    prepend=True,
)


class _TextConverter(latex2text.LatexNodes2Text):  # type: ignore[misc]
    """Keeps the text of the macros that pylatexenc has no rule for, and would discard."""

    def macro_node_to_text(self, node: Any) -> str:
        name = node.macroname
        arguments = [*filter(None, node.nodeargd.argnlist)] if node.nodeargd else []
        if name in _HIDDEN_ARGUMENT_MACROS:
            return ""
        if name in ("enquote", "mkbibquote"):
            return f"“{self.nodelist_to_text(arguments[-1:])}”"
        if letter := _GREEK_MACRO.fullmatch(name):
            return str(self.latex_to_text(f"\\{letter[1]}"))
        if name in _TEXT_MACROS:
            return _TEXT_MACROS[name]
        specification = self.latex_context.get_macro_spec(name)
        if specification and specification.simplify_repl and name not in ("href", "cite"):
            return str(super().macro_node_to_text(node))
        if arguments:
            return str(self.nodelist_to_text(arguments[-1:]))
        # `\acro{PDF}` formats its argument, while `\BibTeX` and `\BibTeX{}` stand for a word.
        has_argument = re.match(r"\{[^}]", node.parsing_state.s[node.pos + node.len :][:2])
        is_silent = has_argument or _SILENT_MACROS.fullmatch(name)
        return "" if is_silent else str(name + node.macro_post_space)


_CONVERTER = _TextConverter(math_mode="verbatim", keep_comments=True)


def decode_latex(latex: str) -> str:
    """Return the text of `latex`. Maths is kept as written."""
    pieces = _URL.split(_SPACING.sub("", latex))  # text, then the two groups of a URL, and so on
    return "".join(
        piece if index % 3 else _decode_text(piece) for index, piece in enumerate(pieces) if piece
    )


def _decode_text(latex: str) -> str:
    if not re.search(r"[\\{}~`]|--|''", latex):
        return latex
    # These are often unescaped, and LaTeX would drop them or the rest of the line.
    special_characters = "%&#$" if len(re.findall(r"(?<!\\)\$", latex)) % 2 else "%&#"
    escaped = re.sub(rf"(?<!\\)[{special_characters}]", r"\\\g<0>", latex)
    return str(_CONVERTER.latex_to_text(escaped, latex_context=_PARSER_CONTEXT))
