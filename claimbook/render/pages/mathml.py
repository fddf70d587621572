"""Converts TeX to MathML Core, which browsers display without a script or web font."""

import re

from markupsafe import Markup
from math_core import LatexError, LatexToMathML

_MAX_TEX_LENGTH = 4000
_CONVERTER = LatexToMathML(
    macros={"mbox": r"\text", "mathbbm": r"\mathbb"},
    allow_unreliable_rendering=True,
    fancy_error=False,
)
# The expansion of a macro with a parameter can be exponentially large.
_MACRO_WITH_PARAMETER = re.compile(r"(?:def|command|environment).*#\d", re.DOTALL)
_PERCENT_SIGN = re.compile(r"(?<!\\)%")


def render_mathml(tex: str, typed_text: str, *, is_display: bool) -> Markup:
    """Return `tex` as MathML, or `typed_text` as code if it is invalid or could be too large."""
    if "\n" not in tex.strip():  # a comment would hide the rest of the formula
        tex = _PERCENT_SIGN.sub(r"\\%", tex)
    if r"\begin" not in tex and (r"\tag" in tex or r"\\" in tex.partition(r"\substack")[0]):
        # Rows and tags are ignored or rejected outside an environment.
        environment = "align*" if "&" in tex else "gather*"
        tex = f"\\begin{{{environment}}}{tex}\n\\end{{{environment}}}"
    try:
        if len(tex) <= _MAX_TEX_LENGTH and not _MACRO_WITH_PARAMETER.search(tex):
            return Markup(_CONVERTER.convert_with_local_state(tex, displaystyle=is_display))
    except LatexError:
        pass
    return Markup('<code class="tex">{}</code>').format(typed_text)
