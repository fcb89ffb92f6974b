"""A fast subset of the interval coverage benchmark. The bounds allow for the sampling error of few runs."""

import numpy as np
import pytest

from benchmarks import coverage
from benchmarks.worlds import SAMPLERS

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("design", SAMPLERS)]


def measure_rates(simulation, design, run_count):
    return {
        statistic: np.array(list(means_by_setting.values()))
        for statistic, means_by_setting in coverage.run_simulation(simulation, design, run_count).items()
    }


def test_the_auc_interval_keeps_its_coverage_where_delong_undercovers(design):
    cutline_coverage, delong_coverage = measure_rates(coverage.simulate_auc_coverage, design, 40).values()
    assert cutline_coverage.mean() > 0.94
    assert cutline_coverage.min() >= 0.8 > delong_coverage.min()


def test_the_auc_interval_width_is_close_to_delong_in_large_samples(design):
    [width_ratios] = measure_rates(coverage.simulate_auc_interval_width, design, 40).values()
    assert 0.97 < width_ratios.min() <= width_ratios.max() < (1.25 if design == "Independent" else 1.6)


def test_the_paired_test_controls_its_type_1_error_rate(design):
    rejection_rates, coverage_rates = measure_rates(coverage.simulate_paired_test, design, 12).values()
    assert 0 < rejection_rates.mean() < 0.06
    assert coverage_rates.mean() > 0.94


def test_intervals_at_a_fixed_threshold_have_nominal_coverage(design):
    for coverage_rates in measure_rates(coverage.simulate_metric_coverage, design, 60).values():
        assert 0.92 < coverage_rates.mean() < 0.995


def test_guarantees_and_constraint_forecasts_hold(design):
    [guarantee_rates] = measure_rates(coverage.simulate_guarantees, design, 150).values()
    lower_bound_rates, *probability_errors = measure_rates(coverage.simulate_constraint_forecasts, design, 200).values()
    assert min(guarantee_rates.mean(), lower_bound_rates.mean()) > 0.935
    assert [abs(errors.mean()) < 0.04 for errors in probability_errors] == ([True] if design == "Independent" else [])


def test_bootstrap_estimates_are_close_to_the_true_values(design):
    [errors] = measure_rates(coverage.simulate_bootstrap_bias, design, 100).values()
    assert abs(errors.mean()) < 0.02
    assert np.abs(errors).mean() < 0.04
