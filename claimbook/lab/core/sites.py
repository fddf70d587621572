"""Named activations of a transformer block."""

from dataclasses import dataclass

from claimbook.lab.core.errors import LabError

# Each kind of site with its TransformerLens hook, in the order in which a block computes them.
HOOKS = {
    "resid_pre": "hook_resid_pre",
    "q": "attn.hook_q",
    "k": "attn.hook_k",
    "v": "attn.hook_v",
    "scores": "attn.hook_attn_scores",
    "pattern": "attn.hook_pattern",
    "z": "attn.hook_z",
    "attn_out": "hook_attn_out",
    "resid_mid": "hook_resid_mid",
    "ln2_out": "ln2.hook_out",
    "mlp_pre": "mlp.hook_pre",
    "mlp_post": "mlp.hook_post",
    "mlp_out": "hook_mlp_out",
    "resid_post": "hook_resid_post",
}
HEAD_KINDS = ("q", "k", "v", "scores", "pattern", "z")
ATTENTION_KINDS = ("resid_pre", *HEAD_KINDS, "attn_out")
# These kinds have one column for each head and key position. Each maps to its value at later keys.
KEY_AXIS_KINDS = {"scores": float("-inf"), "pattern": 0.0}


@dataclass(frozen=True)
class Site:
    """One activation of one block, such as `Site("mlp_post", 8)` or `Site("z", 9, head=6)`.

    Layers and heads count from 0. Without `head`, all heads' columns are concatenated.
    """

    kind: str
    layer: int
    head: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in HOOKS:
            raise LabError(f"There is no site {self.kind!r}. Choose from {', '.join(HOOKS)}.")
        if self.head is not None and self.kind not in HEAD_KINDS:
            raise LabError(
                f"head={self.head!r} needs one of the kinds {', '.join(HEAD_KINDS)}, "
                f"got {self.kind!r}."
            )

    def __str__(self) -> str:
        if self.head is None:
            return f"{self.kind} of layer {self.layer}"
        return f"{self.kind} of head {self.layer}.{self.head}"

    def is_after(self, other: Site) -> bool:
        """Whether a forward pass computes this site later than `other`."""
        kinds = list(HOOKS)
        return (self.layer, kinds.index(self.kind)) > (other.layer, kinds.index(other.kind))

    @property
    def hook_name(self) -> str:
        """The TransformerLens hook at which this site is read."""
        return f"blocks.{self.layer}.{HOOKS[self.kind]}"
