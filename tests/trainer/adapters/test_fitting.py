import pytest
import torch
from torch.nn import functional

from trainer.adapters.initialization import RIDGE_PENALTY, solve_ridge
from trainer.adapters.logistic import Prior, fit_logistic


@pytest.mark.parametrize("seed", range(3))
def test_ridge_matches_a_direct_solution_for_each_tag(seed):
    torch.manual_seed(seed)
    features = functional.normalize(torch.randn(60, 12), dim=1)
    targets, weights = torch.randn(60, 3), torch.rand(60, 3) * (torch.rand(60, 3) > 0.3)
    for tag, actual in enumerate(solve_ridge(features, targets, weights)):
        weighted = features.T * weights[:, tag]
        system = weighted @ features + RIDGE_PENALTY * torch.eye(12)
        expected = torch.linalg.solve(system, weighted @ targets[:, tag])
        assert (actual - expected).norm() < 0.05 * expected.norm()


def test_logistic_recovers_coefficients_and_lends_them_to_an_unlabeled_tag():
    torch.manual_seed(0)
    terms, weights = torch.randn(1, 2000, 4), torch.ones(2000, 4)
    weights[:, 3] = 0
    priors = Prior(0, 5, 0.3), Prior(0, 5, 0.3)
    coefficients = fit_logistic(terms, (2 * terms[0] - 1).sigmoid(), weights, priors)
    expected = torch.tensor([[2.0], [-1.0]]).expand(2, 4)
    torch.testing.assert_close(coefficients, expected, atol=0.03, rtol=0)
