import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from cutline.metrics import Costs, Setting, bootstrap, choose, sweep
from cutline.metrics.inference import bootstrap as resampling
from cutline.metrics.inference.resampling import ResampleBatch
from cutline.metrics.strategies.branch_and_bound import find_optimal_index_per_row
from tests.support.helpers import draw_samples, get_confusion_counts, sample_binormal


def test_on_noise_the_apparent_youden_is_biased_and_the_out_of_bag_youden_is_not():
    results = [bootstrap(sweep(*sample_binormal(150, seed, separation=0)), ["max youden"], 60)[0] for seed in range(40)]
    assert np.mean([result.apparent.value("youden") for result in results]) > 0.08
    assert abs(np.mean([result.estimate("youden").value for result in results])) < 0.025


def test_the_bootstrap_matches_a_reference_implementation():
    y_true, scores = sample_binormal(300)
    rng, youden_values = np.random.default_rng(1), []
    for _ in range(400):
        in_bag = np.concatenate(
            [rng.choice(np.flatnonzero(class_mask), class_mask.sum()) for class_mask in (y_true, ~y_true)]
        )
        fpr, tpr, thresholds = sk.roc_curve(y_true[in_bag], scores[in_bag], drop_intermediate=False)
        best_index, out_of_bag = np.argmax(tpr - fpr), np.setdiff1d(np.arange(300), in_bag)
        y_pred = scores[out_of_bag] >= thresholds[best_index : best_index + 2].mean()
        youden_values.append(y_pred[y_true[out_of_bag]].mean() - y_pred[~y_true[out_of_bag]].mean())
    [result] = bootstrap(sweep(y_true, scores), ["max youden"], 400)
    assert result.estimate("youden").value == pytest.approx(np.mean(youden_values), abs=0.015)


def test_the_bootstrap_is_seeded_and_respects_counts(monkeypatch):
    y_true, scores = sample_binormal(80)
    counts = np.arange(80) % 5 + 1
    counted_sweep, expanded_sweep = (
        sweep(y_true, scores, counts=counts),
        sweep(y_true.repeat(counts), scores.repeat(counts)),
    )
    reference_result, same_seed_result, other_seed_result = (
        bootstrap(input_sweep, ["max f1"], 300, seed)[0]
        for input_sweep, seed in ((counted_sweep, 1), (expanded_sweep, 1), (expanded_sweep, 2))
    )
    assert (
        reference_result.thresholds.tolist()
        == same_seed_result.thresholds.tolist()
        != other_seed_result.thresholds.tolist()
    )
    monkeypatch.setattr(resampling, "expand_counts", lambda full_sweep: full_sweep)
    [unexpanded_result] = bootstrap(counted_sweep, ["max f1"], 300)
    assert unexpanded_result.estimate("f1").value == pytest.approx(reference_result.estimate("f1").value, abs=0.015)


def test_the_bootstrap_counts_satisfied_constraints_and_infeasible_resamples():
    strategies = [
        "max specificity if recall >= 90%",
        "guarantee recall >= 90%",
        "max recall if precision >= 100% and recall >= 3%",
    ]
    lower_bound_result, guarantee_result, sometimes_infeasible_result = bootstrap(
        sweep(*sample_binormal(400, 3)), strategies, 300
    )
    assert 0.2 < lower_bound_result.satisfaction_probability < 0.65 < guarantee_result.satisfaction_probability
    assert lower_bound_result.infeasible_fraction == 0 < sometimes_infeasible_result.infeasible_fraction < 1


VECTORIZED_STRATEGIES = [
    "max f1",
    "min cost",
    "max youden",
    "max recall if precision >= 80%",
    "max npv if flagged <= 40%",
]


@given(
    draw_samples(),
    st.sampled_from(VECTORIZED_STRATEGIES),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([None, 0.1]),
)
def test_batched_resamples_match_individual_resamples(sample, strategy, dtype, prevalence):
    y_true, scores, _, lower_is_positive = sample
    full_sweep, setting = (
        sweep(y_true, scores.astype(dtype), lower_is_positive=lower_is_positive),
        Setting(Costs(3, 1), prevalence),
    )
    objective, batch = (
        choose(full_sweep, strategy, setting).strategy.objective,
        ResampleBatch.draw_resamples(full_sweep, 6, np.random.default_rng(0)),
    )
    thresholds = batch.compute_thresholds(find_optimal_index_per_row(objective, batch.counts, setting))
    out_of_bag_counts = np.array(get_confusion_counts(batch.count_out_of_bag(thresholds))).T
    for row, threshold in enumerate(thresholds):
        in_bag, out_of_bag = batch.build_sweeps(row)
        if rule := objective.select_rule(in_bag, setting):
            assert (threshold, *out_of_bag_counts[row]) == (
                rule.threshold,
                *get_confusion_counts(rule.compute_counts(out_of_bag)),
            )
        else:
            assert np.isnan(threshold)


def test_resamples_do_not_depend_on_their_number_or_on_other_strategies():
    full_sweep = sweep(*sample_binormal(300))
    [short_run], [long_run, _] = (
        bootstrap(full_sweep, "max f1", 50),
        bootstrap(full_sweep, ["max f1", "guarantee recall >= 80%"], 400),
    )
    assert short_run.thresholds.tolist() == long_run.thresholds[:50].tolist()
