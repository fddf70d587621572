"""The values that the paper plots. Only the figures use them."""

# Class means (ABB, BAB), read off the paper's plots.
PROJECTIONS = {"direction": (-5.0, 17.0), "v_grad": (7.0, -11.0)}
OUTPUT_ALONG_GRADIENT = {
    "clean_abb": -1.1,
    "clean_bab": -0.4,
    "patched_abb": -6.5,
    "patched_bab": 5.0,
}
# Printed on Figure 29, for layers 0 to 11.
R_SQUARED = (0.38, 0.79, 0.88, 0.84, 0.88, 0.88, 0.89, 0.86, 0.79, 0.78, 0.78, 0.71)
# Table 1.
MLP8_FLDD = {"das": 46.7, "rowspace": 13.5, "full": -8.0}

# The rest is for GPT-2 XL, read off the plots.
N_LAYERS = 48


def _to_percent_by_layer(*counts: int) -> dict[int, float]:
    return {layer: 100 * n / 40 for layer, n in zip(range(0, N_LAYERS, 5), counts, strict=True)}


BY_LAYER = {
    # Figure 7: successes among 40 pairs, in every fifth layer.
    "das_success": _to_percent_by_layer(40, 35, 39, 38, 32, 22, 12, 3, 1, 0),
    "rowspace_success": _to_percent_by_layer(1, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    "full_success": _to_percent_by_layer(2, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    # Figure 8: median rewrite scores.
    "rome_rewrite": {20: 0.994, 25: 0.987, 30: 0.975, 35: 0.907},
    "subspace_rewrite": {20: 0.967, 25: 0.929, 30: 0.853, 35: 0.453},
}
