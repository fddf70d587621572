"""The hierarchical equality task, and DAS on a network that is built to solve it."""

import pytest
lazy import torch

lazy from claimbook.lab import fit_das
lazy from claimbook.lab.studies import hierarchical_equality as equality


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(7)


def build_solving_network():
    """Return a network in which neurons 0-7 encode w − x, and neurons 8-15 encode y − z."""
    difference = torch.kron(torch.tensor([[1.0, -1], [-1, 1]]), torch.eye(4))
    # For each relation: relu(1 − 8 × the L1 distance), which is 1 if it holds and nearly always 0
    # if it does not. Then the absolute difference of the two, which is 0 for class 1.
    return [
        (torch.block_diag(difference, difference), torch.zeros(16)),
        (-8 * torch.block_diag(torch.ones(1, 8), torch.ones(1, 8)), torch.ones(2)),
        (torch.tensor([[1.0, -1], [-1, 1]]), torch.zeros(2)),
        (torch.tensor([[4.0, 4], [-4, -4]]), torch.tensor([-2.0, 2])),
    ]


def test_labels_describe_inputs_and_are_balanced(generator):
    inputs, is_equal = equality.sample_inputs(4000, generator)
    w, x, y, z = inputs.split(4, dim=1)
    assert torch.equal(is_equal, torch.stack([(w == x).all(dim=1), (y == z).all(dim=1)], dim=1))
    frequencies = (2 * is_equal[:, 0] + is_equal[:, 1]).bincount() / 4000
    assert frequencies.tolist() == pytest.approx([0.25] * 4, abs=0.03)


def test_only_the_true_subspace_has_full_interchange_accuracy(generator):
    patcher = equality.EqualityPatcher(build_solving_network(), 2000, generator)
    left, right = torch.eye(16).split(8)
    assert patcher.measure_task_accuracy().value > 0.99
    assert patcher.measure_interchange_accuracy(left).value > 0.99
    assert patcher.measure_interchange_accuracy(right).value == pytest.approx(0.5, abs=0.05)


def test_das_finds_the_alignment_in_a_solving_network(generator):
    train, test = (
        equality.EqualityPatcher(build_solving_network(), count, generator)
        for count in (20000, 2000)
    )
    untrained, trained = (
        fit_das(train, 8, epochs=epochs, batch_size=200, rates=(0.025, 0.0025)).basis
        for epochs in (0, 4)
    )
    assert test.measure_interchange_accuracy(untrained).value < 0.6
    assert test.measure_interchange_accuracy(trained).value > 0.95


def test_random_network_is_initialized_like_torch_linear(generator):
    layers = equality.build_random_network(256, generator)
    shapes = [tuple(weight.shape) for weight, _ in layers]
    assert shapes == [(256, 16), (256, 256), (256, 256), (2, 256)]
    for weight, bias in layers:
        bound = float(torch.nn.Linear(*weight.T.shape).weight.detach().abs().max())
        assert float(weight.abs().max()) == pytest.approx(bound, rel=0.05)
        assert bias.abs().max() <= 1.05 * bound
