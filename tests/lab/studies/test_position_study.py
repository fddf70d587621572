import pytest
import torch
from torch.nn.functional import normalize

from claimbook.lab import (
    LabError,
    Patcher,
    RandomMLP,
    Site,
    centre,
    decompose,
    fit_das,
    ioi,
    mean_direction,
)
from claimbook.lab.studies.position_study import (
    SITE_KINDS,
    PositionSearch,
    PositionStudy,
    list_random_mlp_sites,
)

RESIDUAL = Site("resid_post", 8)


def create_reference_patcher(model, pairs, site):
    patcher = Patcher(model, pairs, site)
    return patcher.centred() if site.kind == "resid_post" else patcher


@pytest.fixture(scope="module")
def pairs(gpt2):
    return ioi.swapped_pairs(gpt2, 4)


@pytest.fixture(scope="module")
def train_pairs(gpt2):
    return {"a": ioi.training_pairs(gpt2, 8), "b": ioi.swapped_pairs(gpt2, 8, ioi.TRAIN)}


@pytest.fixture(scope="module")
def search(gpt2, train_pairs, pairs):
    sites = [RESIDUAL, Site("mlp_post", 8), Site("mlp_post", 7)]
    record = list_random_mlp_sites(8)
    return PositionSearch(gpt2, train_pairs, pairs, sites, record=record, loss="logit_difference")


@pytest.fixture(scope="module")
def study(gpt2, pairs):
    return PositionStudy(gpt2, pairs, 8, 4, [Site("mlp_post", 7)])


@pytest.fixture(scope="module", params=SITE_KINDS)
def site(request):
    return Site(request.param, 8)


@pytest.fixture(scope="module")
def search_result(search, site):
    return search.fit_site(site, 8)


@pytest.fixture(scope="module")
def report(study, site, search_result):
    return study.evaluate_direction(site.kind, search_result.selected_fit.basis[0])


@pytest.fixture(scope="module")
def direction(report):
    """The fitted direction, with the report's sign."""
    return sum(report.parts)


def test_fits_match_standalone_fits(gpt2, train_pairs, site, search_result):
    for name, pairs in train_pairs.items():
        patcher = create_reference_patcher(gpt2, pairs, site)
        expected = fit_das(patcher, loss="logit_difference", epochs=8).basis[0]
        assert search_result.fits[name].basis[0] @ expected > 0.999


def test_outcomes_match_patcher_at_same_site(gpt2, pairs, site, report, direction):
    patcher = create_reference_patcher(gpt2, pairs, site)
    reader = gpt2.query_reader(ioi.NAME_MOVERS) if site == RESIDUAL else gpt2.mlp_reader(8)
    subspaces = {"das": direction, **decompose(direction, reader)._asdict(), "full": None}
    for name, subspace in subspaces.items():
        expected = patcher.patch(subspace).patched
        torch.testing.assert_close(report.outcomes[name].patched, expected, atol=1e-3, rtol=0)
    assert (report.outcomes["das"].patched - report.outcomes["das"].clean).abs().max() > 0.02


def test_report_is_independent_of_sign_and_norm(study, site, report, direction):
    projections = study.evaluate_direction(site.kind, -3 * direction).projections["direction"]
    torch.testing.assert_close(projections, report.projections["direction"], atol=1e-4, rtol=0)
    assert projections[report.is_abb].mean() < projections[~report.is_abb].mean()


def test_writer_gaps_sum_to_residual_gap(gpt2, pairs, site, report, direction):
    stream = Patcher(gpt2, pairs, RESIDUAL)
    written = centre(direction if site == RESIDUAL else direction @ gpt2.mlp_reader(8))
    gap = (stream.base - stream.source) @ written
    gap[~pairs.is_abb] *= -1
    assert len(report.writer_gaps) == 9 * 13
    torch.testing.assert_close(sum(report.writer_gaps.values()), gap, atol=1e-3, rtol=1e-3)


def test_patched_mlp_output_matches_hooks(gpt2, pairs, study, site, report, direction):
    patcher, tokens = study.select_patcher(site.kind), pairs.base.tokens
    assert pairs.base.mask.all()

    def add_shift(activation, hook):
        shifted = activation.clone()
        shifted[:, -1] += torch.outer((patcher.source - patcher.base) @ direction, direction)
        return shifted

    residuals = []
    capture = Site("resid_pre", 9).hook_name, lambda stream, hook: residuals.append(stream[:, -1])
    for hooks in [capture], [(site.hook_name, add_shift), capture]:
        gpt2.bridge.run_with_hooks(tokens, fwd_hooks=hooks)
    v_grad = mean_direction(ioi.compute_name_mover_gradients(gpt2, pairs, RESIDUAL))
    actual = report.mlp_outputs["patched"] - report.mlp_outputs["clean"]
    expected = centre(residuals[1] - residuals[0]) @ v_grad
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_v_grad_matches_gradient_at_site(gpt2, pairs, study, site, report, direction):
    weights = 1 / ioi.compute_name_mover_gradients(gpt2, pairs, RESIDUAL).mean(dim=0).norm(dim=1)
    expected = normalize(
        weights @ ioi.compute_name_mover_gradients(gpt2, pairs, site).mean(0), dim=0
    )
    assert report.gradient_cosine.value == pytest.approx(abs(float(expected @ direction)), abs=1e-3)
    outcome = study.select_patcher(site.kind).patch(expected)
    torch.testing.assert_close(report.outcomes["grad"].patched, outcome.patched, atol=1e-3, rtol=0)


def test_random_mlp_matches_standalone_patch(gpt2, train_pairs, pairs, search, study):
    train, test = (
        Patcher(gpt2, split, Site("mlp_out", 8), record=list_random_mlp_sites(8))
        for split in (train_pairs["b"], pairs)
    )
    mlp = RandomMLP(train)
    expected = mlp.graft(test).patch(fit_das(mlp.graft(train), loss="logit_difference").basis)
    actual = study.patch_random_mlp(*search.fit_random_mlp(8, "b", 30))
    torch.testing.assert_close(actual.patched, expected.patched, atol=1e-2, rtol=0)
    assert (actual.patched - actual.clean).abs().max() > 0.05


def test_unsupported_site_is_rejected(study):
    with pytest.raises(LabError, match="mlp_post or resid_post, got z"):
        study.select_patcher("z")
