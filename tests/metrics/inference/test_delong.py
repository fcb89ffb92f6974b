"""DeLong's variance and paired test."""

import math

import numpy as np
import pytest
from scipy import stats

from cutline.metrics import auc_interval, delong_test, sweep
from tests.support.helpers import sample_binormal


def test_delong_matches_its_definition_over_all_pairs():
    y_true, scores_a = sample_binormal(120)
    scores_a, scores_b = scores_a.round(1), (scores_a + sample_binormal(120, 1)[1]).round(1)
    counts = np.random.default_rng(0).integers(0, 4, 120)
    y = y_true.repeat(counts)
    pairwise_kernel = np.array(
        [
            (np.sign(scores[y][:, None] - scores[~y]) + 1) / 2
            for scores in (scores_a.repeat(counts), scores_b.repeat(counts))
        ]
    )
    covariance = np.cov(pairwise_kernel.mean(2)) / y.sum() + np.cov(pairwise_kernel.mean(1)) / (~y).sum()
    z = (pairwise_kernel[0].mean() - pairwise_kernel[1].mean()) / math.sqrt([1, -1] @ covariance @ [1, -1])
    delong_result = delong_test(y_true, scores_a, scores_b, counts=counts)
    assert (delong_result.z, delong_result.p) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))
    auc_estimate = auc_interval(sweep(y_true, scores_a, counts=counts)).delong
    assert (auc_estimate.low, auc_estimate.high) == pytest.approx(
        stats.norm.interval(0.95, pairwise_kernel[0].mean(), covariance[0, 0] ** 0.5)
    )
