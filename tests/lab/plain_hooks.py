"""Reference runs: one unpadded prompt under TransformerLens hooks, without the lab's passes."""

import torch

from claimbook.lab import Site


def index_site(site, position):
    """Return the index of one token's activation at `site` in the tensor of its hook."""
    head = slice(None) if site.head is None else site.head
    if site.kind in ("scores", "pattern"):
        return 0, head, position, slice(position + 1)
    return (0, position) if site.head is None else (0, position, head)


def get_tokens(prompts, row):
    return prompts.tokens[row : row + 1, : prompts.lengths[row]]


def list_positions(prompts, positions, row):
    return prompts.select_positions(positions)[row].nonzero().flatten().tolist()


def run_prompt(model, prompts, row, edits=()):
    """Return logits [position, vocabulary], and a function that reads `(site, position)`.

    An edit is `(site, position, function)`, whose function maps the activation to its new value.
    """
    block_inputs, cache = {}, {}

    def build_hook(site, position, function):
        def edit_activation(activation, hook):
            # A tensor written to hook_resid_mid reaches only the MLP, so change attn_out.
            offset = block_inputs[site.layer][0, position] if site.kind == "resid_mid" else 0
            index, edited = index_site(site, position), activation.clone()
            edited[index] = function(activation[index] + offset) - offset
            return edited

        hooked = Site("attn_out", site.layer) if site.kind == "resid_mid" else site
        return hooked.hook_name, edit_activation

    def build_reader(destination, key):
        return lambda activation, hook: destination.update({key: activation})

    hooks = [build_hook(*edit) for edit in sorted(edits, key=lambda e: e[0].kind == "resid_mid")]
    for layer in range(model.n_layers):
        hooks.append((Site("resid_pre", layer).hook_name, build_reader(block_inputs, layer)))
        for kind in "q", "k", "v", "pattern", "z", "mlp_out", "resid_post":
            name = Site(kind, layer).hook_name
            hooks.append((name, build_reader(cache, name)))
    logits = model.bridge.run_with_hooks(get_tokens(prompts, row), fwd_hooks=hooks)[0]
    return logits, lambda site, position: cache[site.hook_name][index_site(site, position)]


def set_value(site, position, value):
    """Return the edit that writes `value`."""
    return site, position, lambda activation: torch.as_tensor(value).expand_as(activation)
