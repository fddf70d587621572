"""The neuron test, on toy MLPs with known wiring and on a transformer."""

import pytest
lazy import torch

lazy from claimbook.lab import LabError, Patcher, Site, decompose, fit_das, ioi
lazy from claimbook.lab.studies import cancellation, cancellation_toys


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(7)


def measure_toy(mlp, generator, *, planted=False):
    train, test = mlp.sample_pairs(400, generator), mlp.sample_pairs(200, generator)
    gradient = cancellation.compute_decoder_gradient(train, mlp.W_out)
    W_out = cancellation.plant_cancellation(mlp.W_out, gradient) if planted else mlp.W_out
    (direction,) = fit_das(train(W_out), loss="logit_difference", epochs=10).basis
    return cancellation.measure_cancellation(test, W_out, direction, gradient, shuffle_count=10)


@pytest.mark.parametrize("overlap", [0, 0.5, 1])
def test_only_neuron_patches_depend_on_overlap(overlap, generator):
    result = measure_toy(cancellation_toys.build_toy_mlp(overlap, generator), generator)
    fldd = {name: estimate.value for name, estimate in result.fldd.items()}
    assert fldd["das"] == pytest.approx(100, abs=15)
    assert fldd["complement"] == pytest.approx(-fldd["das"], abs=5)
    assert result.shares["rowspace"].value < 0.5
    assert result.shares["cancelled"].value == pytest.approx(overlap, abs=0.15)
    assert result.shares["chance"].value == pytest.approx(0.2, abs=0.07)
    assert sum(result.shuffled_shares) / 10 == pytest.approx(result.shares["chance"].value)


def test_mediating_neurons_do_not_count_as_cancelling(generator):
    result = measure_toy(cancellation_toys.build_toy_mlp(1, generator, opposed=False), generator)
    # The MLP doubles the feature, so swapping its half erases the logit difference.
    assert result.fldd["full"].value == pytest.approx(100, abs=10)
    assert result.shares["cancelled"].value == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("overlap", [0, 1])
def test_rotation_keeps_subspace_effects_and_removes_excess(overlap, generator):
    mlp = cancellation_toys.build_toy_mlp(overlap, generator)
    original, rotated = (
        measure_toy(network, torch.Generator().manual_seed(1))
        for network in (mlp, mlp.rotate_hidden_layer(generator))
    )
    assert rotated.fldd["full"] == pytest.approx(original.fldd["full"], abs=1e-3)
    assert rotated.fldd["das"].value == pytest.approx(original.fldd["das"].value, abs=2)
    assert abs(rotated.shares["excess"].value) < 0.15 < abs(original.shares["excess"].value)


def test_planting_makes_a_manufactured_pathway_cancel(generator):
    result = measure_toy(cancellation_toys.build_toy_mlp(0, generator), generator, planted=True)
    assert result.shares["cancelled"].value > 0.6


def test_shuffle_permutes_directions_and_keeps_norms(generator):
    W_out = torch.diag(torch.arange(1.0, 9))
    shuffled = cancellation.shuffle_outputs(W_out, generator)
    assert torch.equal(shuffled.norm(dim=1), W_out.norm(dim=1))
    assert sorted(shuffled.argmax(dim=1).tolist()) == list(range(8))
    assert not torch.equal(shuffled, W_out)


def test_decoders_equal_patches_of_the_hidden_layer(load_tiny_model, generator):
    model = load_tiny_model("gpt2")
    pairs, W_out = ioi.swapped_pairs(model, 6), model.mlp_reader(1)
    direction = torch.randn(len(W_out), generator=generator)
    factory = cancellation.build_patcher_factory(model, pairs, 1)
    decoders = cancellation.build_subspace_decoders(W_out, direction)
    patcher = Patcher(model, pairs, Site("mlp_post", 1))
    subspaces = {
        "das": direction,
        "rowspace": decompose(direction, W_out).rowspace,
        "complement": torch.linalg.svd(direction[None]).Vh[1:],
        "full": None,
    }
    for name, subspace in subspaces.items():
        expected = patcher.patch(subspace)
        assert not torch.allclose(expected.patched, expected.clean, atol=1e-4)
        assert torch.allclose(factory(decoders[name]).patch().patched, expected.patched, atol=1e-4)


def test_decoder_gradient_equals_finite_difference(load_tiny_model):
    model = load_tiny_model("gpt2")
    W_out = model.mlp_reader(1)
    factory = cancellation.build_patcher_factory(model, ioi.training_pairs(model, 6), 1)
    gradient = cancellation.compute_decoder_gradient(factory, W_out)
    step = 0.01 * gradient / gradient.norm()
    slope = (factory(step).patch().patched - factory(-step).patch().patched).mean() / 0.02
    assert float(slope) == pytest.approx(float(gradient.norm()), rel=0.02)


def test_invalid_arguments_are_rejected(generator):
    with pytest.raises(LabError, match=r"overlap must be between 0 and 1, got 1\.5"):
        cancellation_toys.build_toy_mlp(1.5, generator)
    with pytest.raises(LabError, match="nullspace norm of 0"):
        cancellation.build_subspace_decoders(torch.eye(3), torch.ones(3))
    mlp = cancellation_toys.build_toy_mlp(0, generator)
    factory = mlp.sample_pairs(2, generator)
    with pytest.raises(LabError, match="shuffle_count must be at least 1, got 0"):
        cancellation.measure_cancellation(
            factory, mlp.W_out, mlp.W_out[:, 0], mlp.W_out, shuffle_count=0
        )
