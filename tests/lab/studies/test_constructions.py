import pytest
import torch

from claimbook.lab import LabError, Patcher, Site, ioi
from claimbook.lab.studies.constructions import find_components, mix_directions


def test_disconnected_and_dormant_directions_act_only_when_mixed(gpt2):
    patcher = Patcher(gpt2, ioi.swapped_pairs(gpt2, 3), Site("mlp_post", 8))
    components = find_components(patcher.source - patcher.base, gpt2.mlp_reader(8))

    # Both terms use one code path: the two unembedding paths differ by rounding of up to 1e-4.
    def compute_logit_differences(direction):
        unit = torch.nn.functional.normalize(direction.float()[None])
        return patcher.logits(unit, torch.arange(3), patcher.pairs.answers).diff()

    def compute_effect(direction):
        return (
            (compute_logit_differences(direction) - compute_logit_differences(0 * direction))
            .abs()
            .max()
        )

    assert compute_effect(components.disconnected) < 1e-4
    assert compute_effect(components.dormant) < 1e-4
    assert compute_effect(mix_directions(components.disconnected, components.dormant)) > 2e-3
    assert compute_effect(components.active) > 2e-3


def test_too_many_pairs_for_dormant_direction_are_rejected():
    generator = torch.Generator().manual_seed(0)
    differences, reader = (torch.randn(size, generator=generator) for size in ((4, 9), (9, 4)))
    with pytest.raises(LabError, match="fewer than 4"):
        find_components(differences, reader)
