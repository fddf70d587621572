import math

import pytest
import torch

from claimbook.lab.studies import constructions

BASE = torch.tensor([1.0, -2.0, 0.5], dtype=torch.float64)
SOURCE = torch.tensor([5.0, 3.0, -4.0], dtype=torch.float64)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        (constructions.DISCONNECTED, BASE),
        (constructions.DORMANT, BASE),
        (constructions.MEDIATOR, SOURCE),
        (constructions.DISCONNECTED + constructions.DORMANT, SOURCE),
        (constructions.DISCONNECTED - constructions.DORMANT, 2 * BASE - SOURCE),
    ],
)
def test_patches_match_analytic_outputs(direction, expected):
    torch.testing.assert_close(
        constructions.ToyNetwork().run_patched(BASE, SOURCE, direction), expected
    )


def test_illusory_direction_is_mediating_unit_in_rotated_basis():
    network = constructions.ToyNetwork().rotate_basis(constructions.ROTATION)
    assert network.w_in.tolist() == pytest.approx([math.sqrt(0.5), -math.sqrt(1.5), 0])
    assert network.w_out.tolist() == pytest.approx([math.sqrt(2), 0, math.sqrt(3)])
    torch.testing.assert_close(network.run_patched(BASE, SOURCE, constructions.UNITS[0]), SOURCE)
