"""Confidence intervals at a threshold, against statsmodels and by simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from cutline.metrics import METRICS, Costs, Counts, Setting, auc_interval, cut_at, sweep
from cutline.metrics.decision.confidence_intervals import compute_confidence_interval

COUNTS = Counts(tp=34, fp=44, fn=7, tn=28)


@pytest.mark.parametrize(("method", "statsmodels_method"), [("wilson", "wilson"), ("exact", "beta")])
def test_proportion_intervals_match_statsmodels(method, statsmodels_method):
    success_counts = np.arange(11)
    low, high = compute_confidence_interval(
        METRICS["recall"], Counts.from_totals(success_counts, success_counts, 10, 10), Setting(interval=method)
    )
    np.testing.assert_allclose(
        (low, high), proportion_confint(success_counts, 10, method=statsmodels_method), atol=1e-12
    )


def test_ratio_and_difference_intervals_match_statsmodels():
    table = sm.stats.Table2x2([[34, 7], [44, 28]])
    assert compute_confidence_interval(METRICS["lr_pos"], COUNTS) == pytest.approx(table.riskratio_confint())
    assert compute_confidence_interval(METRICS["dor"], COUNTS) == pytest.approx(table.oddsratio_confint())
    assert compute_confidence_interval(METRICS["youden"], COUNTS) == pytest.approx(
        confint_proportions_2indep(34, 41, 44, 72, method="newcomb")
    )


@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_intervals_have_positive_width_for_a_perfectly_separated_sample(prevalence):
    result = sweep([0] * 10 + [1] * 10, range(20))
    cut = cut_at(result, 10, Setting(Costs(5, 1), prevalence))
    estimates = [cut.estimate(key) for key, entry in METRICS.items() if entry.style != "count"]
    assert all(estimate.low < estimate.high for estimate in [*estimates, auc_interval(result)])


@pytest.mark.parametrize("target_prevalence", [None, 0.05])
@pytest.mark.parametrize(
    ("size", "prevalence", "recall", "specificity"), [(150, 0.3, 0.8, 0.7), (1000, 0.05, 0.9, 0.95)]
)
def test_intervals_cover_about_95_percent(size, prevalence, recall, specificity, target_prevalence):
    true_counts = Counts.from_totals(
        prevalence * recall * size,
        (1 - prevalence) * (1 - specificity) * size,
        prevalence * size,
        (1 - prevalence) * size,
    )
    sampled_counts = Counts(
        *np.random.default_rng(0).multinomial(size, np.array(list(true_counts.to_dict().values())) / size, 4000).T
    )
    setting = Setting(Costs(fn=10, fp=1), target_prevalence)
    for entry in (entry for entry in METRICS.values() if entry.style != "count"):
        low, high = compute_confidence_interval(entry, sampled_counts, setting)
        assert 0.925 < np.mean((low <= entry(true_counts, setting)) & (entry(true_counts, setting) <= high)) < 0.985, (
            entry.key
        )
