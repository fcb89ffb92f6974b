"""Tests of clusters, weights and amounts."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics as sk

from cutline import InputError, explore
from cutline.metrics import (
    METRICS,
    Costs,
    Setting,
    auc_interval,
    bootstrap,
    calibration,
    choose,
    cut_at,
    delong_test,
    sweep,
)
from tests.support.helpers import sample_binormal

parametrize_seed = pytest.mark.parametrize("seed", range(8))
STRATEGIES = ["max f1", "max youden", "min cost", "max specificity if recall >= 90%", "guarantee recall >= 50%"]
SETTING = Setting(Costs(5, 1))


def sample_tied_scores(seed, size=120):
    y_true, scores = sample_binormal(size, seed)
    return y_true, special.expit(scores).round(1 + seed % 3), np.random.default_rng(seed)


def compute_approx_metrics(result, with_intervals=False):
    cuts = [choose(result, strategy, SETTING) for strategy in STRATEGIES]
    keys = [key for key, entry in METRICS.items() if key != "amount_recall" and entry.style != "count"]
    estimates = [auc_interval(result), *(cut.estimate(key) for cut in cuts for key in keys if key != "cost")]
    bounds = [bound for estimate in estimates for bound in (estimate.low, estimate.high)] if with_intervals else []
    values = [estimate.value for estimate in estimates] + [result.average_precision, calibration(result).slope]
    return pytest.approx([*(cut.threshold for cut in cuts), *values, *bounds], nan_ok=True, abs=1e-9)


@pytest.mark.slow
@parametrize_seed
@pytest.mark.parametrize("name", ["weights", "clusters", "amounts"])
def test_unit_weights_one_row_clusters_and_a_constant_amount_change_no_estimate(seed, name):
    y_true, scores, rng = sample_tied_scores(seed)
    attribute_values = {"weights": np.ones(120), "clusters": rng.permutation(120), "amounts": np.full(120, 7.5)}[name]
    expected = compute_approx_metrics(sweep(y_true, scores), name == "amounts")
    assert (
        compute_approx_metrics(sweep(y_true, scores, **{name: attribute_values}), name == "amounts").expected
        == expected
    )


@pytest.mark.slow
@parametrize_seed
def test_weights_match_scikit_learn_and_their_scale_does_not_matter(seed):
    y_true, scores, rng = sample_tied_scores(seed)
    weights = rng.uniform(0.5, 3, 120) * (rng.random(120) > 0.1)
    result = sweep(y_true, scores, weights=weights)
    cut, y_pred = cut_at(result, 0.6), scores >= 0.6
    for actual, sklearn_metric, model_output in [
        (result.auc, sk.roc_auc_score, scores),
        (result.average_precision, sk.average_precision_score, scores),
        (calibration(result).brier, sk.brier_score_loss, scores),
        (cut.value("precision"), sk.precision_score, y_pred),
        (cut.value("mcc"), sk.matthews_corrcoef, y_pred),
    ]:
        assert actual == pytest.approx(sklearn_metric(y_true, model_output, sample_weight=weights))
    assert compute_approx_metrics(
        sweep(y_true, scores, weights=1000 * weights), True
    ).expected == compute_approx_metrics(result, True)


@parametrize_seed
def test_cluster_moments_match_a_direct_computation(seed):
    y_true, scores, rng = sample_tied_scores(seed)
    weights, clusters = rng.uniform(1, 5, 120), rng.integers(0, 30, 120)
    y_pred = scores >= 0.6
    weighted_indicators = (
        np.c_[y_true & y_pred, ~y_true & y_pred, y_true & ~y_pred, ~y_true & ~y_pred] * weights[:, None] / weights.sum()
    )
    for row_attributes, unit_totals in (
        ({"clusters": clusters}, pd.DataFrame(weighted_indicators).groupby(clusters).sum().to_numpy()),
        ({}, weighted_indicators),
    ):
        moments = sweep(y_true, scores, weights=weights, **row_attributes).compute_moments(0.6)
        np.testing.assert_allclose(moments.cross_products, unit_totals.T @ unit_totals, atol=1e-12)


def test_duplicate_rows_in_a_cluster_do_not_narrow_intervals():
    y_true, scores = sample_binormal(400)
    compared_scores = scores + sample_binormal(400, 1)[1]
    clusters = np.arange(400).repeat(5)
    unique_sweep, duplicated_sweep = sweep(y_true, scores), sweep(y_true[clusters], scores[clusters], clusters=clusters)
    assert auc_interval(duplicated_sweep).standard_error == pytest.approx(auc_interval(unique_sweep).standard_error)
    assert cut_at(duplicated_sweep, 0.5).estimate("f1").low == pytest.approx(
        cut_at(unique_sweep, 0.5).estimate("f1").low, abs=0.002
    )
    delong_result = delong_test(y_true[clusters], scores[clusters], compared_scores[clusters], clusters=clusters)
    assert delong_result.z == pytest.approx(delong_test(y_true, scores, compared_scores).z)
    guaranteed_recalls = [
        choose(result, "guarantee recall >= 90%").value("recall") for result in (unique_sweep, duplicated_sweep)
    ]
    assert guaranteed_recalls[0] == guaranteed_recalls[1]
    estimates = [
        bootstrap(result, "max youden", 300)[0].estimate("youden") for result in (unique_sweep, duplicated_sweep)
    ]
    assert estimates[1].high - estimates[1].low == pytest.approx(estimates[0].high - estimates[0].low, rel=0.2)


@parametrize_seed
def test_the_min_cost_threshold_with_amounts_matches_brute_force(seed):
    y_true, scores, rng = sample_tied_scores(seed)
    amounts = rng.lognormal(3, 1.5, 120) * np.where(rng.random(120) < 0.1, -1, 1)
    cut = choose(sweep(y_true, scores, amounts=amounts), "min cost", Setting(Costs(fn="100%", fp="2%")))
    costs = [
        amounts[y_true & (scores < threshold)].sum() + 0.02 * amounts[~y_true & (scores >= threshold)].sum()
        for threshold in [*scores, math.inf]
    ]
    assert cut.value("cost") == pytest.approx(min(costs))
    assert cut.value("amount_recall") == pytest.approx(
        amounts[y_true & (scores >= cut.threshold)].sum() / amounts[y_true].sum()
    )


def test_a_cut_that_breaks_even_exactly_is_found():
    result = sweep([0] + [1] * 7, [9, 8, 7, 6, 5, 4, 3, 2])
    cut = choose(result, "max recall if cost <= 0", Setting(Costs(fn=0, fp=4.9, tp=-0.7)))
    assert (cut.value("recall"), cut.value("cost")) == (1, 0)


def test_the_forecast_of_a_lower_bound_follows_the_beta_distribution():
    cut = choose(sweep(np.arange(40) % 2, np.arange(40)), "max specificity if recall >= 95%")
    [forecast], distribution = cut.forecasts, stats.beta(19, 2)
    assert (
        forecast.expected_value,
        forecast.lower_confidence_bound,
        forecast.satisfaction_probability,
    ) == pytest.approx((distribution.mean(), distribution.ppf(0.05), distribution.sf(0.95)))


def test_probabilities_of_exactly_0_or_1_are_counted_but_excluded_from_the_fit():
    y_true, scores = sample_binormal(400)
    risks = special.expit(scores - 0.5)
    fit, fit_with_zero = calibration(sweep(y_true, risks)), calibration(sweep([*y_true, True], [*risks, 0]))
    assert (fit_with_zero.slope, fit_with_zero.certain, fit_with_zero.certain_and_wrong) == (
        pytest.approx(fit.slope),
        1,
        1,
    )


def test_the_calibration_fit_converges_on_a_narrow_range():
    y_true, scores = sample_binormal(400)
    risks = 0.5 + scores / 250
    expected = sm.Logit(y_true, sm.add_constant(special.logit(risks))).fit(disp=0).params[1]
    assert calibration(sweep(y_true, risks)).slope == pytest.approx(expected)


def write_visits_csv(directory, name, patient_ids, column="patient_id", seed=0):
    y_true, scores = sample_binormal(len(patient_ids), seed)
    pd.DataFrame({column: patient_ids, "score": scores, "label": y_true}).to_csv(directory / name, index=False)
    return directory / name


def test_repeated_patient_ids_are_clustered_automatically_and_site_ids_are_not(report, tmp_path):
    path = write_visits_csv(tmp_path, "visits.csv", np.arange(300) % 60)
    assert (report(path)["rows"]["cluster"], report(path)["rows"]["clusters"]) == ("patient_id", 60)
    assert report(path, "--independent")["rows"]["cluster"] is None
    assert sum(report(path, "--first-row-only", "--at=0")["cuts"][0]["counts"].values()) == 60
    assert report(write_visits_csv(tmp_path, "sites.csv", np.arange(300) % 4, "id"))["rows"]["cluster"] is None


def test_clusters_in_the_training_data_are_excluded_from_validation(report, tmp_path):
    training_path, validation_path = (
        write_visits_csv(tmp_path, "a.csv", np.arange(300) % 60),
        write_visits_csv(tmp_path, "b.csv", np.arange(50, 150), seed=1),
    )
    validation = report(training_path, "--strategy=max f1", "--validate", validation_path)["validation"]
    assert (validation["shared_patients"], sum(validation["cuts"][0]["counts"].values())) == (10, 90)


def test_other_people_allows_the_same_cluster_ids_in_validation_data(report, tmp_path):
    training_path, validation_path = (
        write_visits_csv(tmp_path, f"{seed}.csv", np.arange(300) % 60, "id", seed) for seed in (0, 1)
    )
    with pytest.raises(InputError, match="shares 60 patients"):
        explore(training_path, validate=validation_path, first_row_only=True)
    validation = report(training_path, "--validate", validation_path, "--validate-with=other_people=true")["validation"]
    assert validation["auc"] == report(validation_path)["auc"] != report(validation_path, "--independent")["auc"]


def test_the_most_likely_cluster_column_is_selected_and_its_missing_ids_are_reported():
    y_true, scores = sample_binormal(200)
    patient_ids = np.where(np.arange(200) < 30, "unknown", (np.arange(200) % 40).astype(str))
    other_columns = {
        "user_id": np.arange(200) % 2,
        "PT": np.arange(200) % 47 / 10 + 10.01,
        "patient_name": ["A B", "C", "D", "E"] * 50,
    }
    row_summary = explore(
        {**other_columns, "patient_id": patient_ids, "score": scores, "label": y_true}
    ).cases.row_summary
    assert (row_summary.cluster_column, row_summary.cluster_count) == ("patient_id", 70)
    assert "30 rows" in row_summary.warnings[0]


def test_no_forecast_is_made_where_the_beta_distribution_does_not_apply():
    y_true, scores = sample_binormal(200, separation=3)
    assert not choose(sweep(y_true, scores), "max youden if recall >= 50%").forecasts
    [forecast] = choose(sweep(y_true, scores.round()), "max specificity if recall >= 90%").forecasts
    assert math.isnan(forecast.satisfaction_probability)
