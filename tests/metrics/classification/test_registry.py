import math

import numpy as np
import pytest
from sklearn import metrics as sk

from cutline.metrics import METRICS, Costs, Counts, Setting, baselines, cut_at, metric, sweep
from tests.support.helpers import ACCURACY_TRAP, sample_binormal

COST_SETTING = Setting(Costs(fn=7, fp=1, tp=0.5, tn=2))


def test_metrics_of_the_accuracy_trap_example(report):
    [cut] = report(ACCURACY_TRAP, "--at=550")["cuts"]
    assert cut["counts"] == {"tp": 1, "fp": 3, "fn": 1, "tn": 95}
    expected = {
        "npv": 0.989583,
        "precision": 0.25,
        "macro_precision": 0.619792,
        "specificity": 0.969388,
        "recall": 0.5,
        "macro_recall": 0.734694,
        "f1_negative": 0.979381,
        "f1": 0.333333,
        "macro_f1": 0.656357,
        "accuracy": 0.96,
        "f1_of_macros": 0.672369,
    }
    assert {key: cut["metrics"][key]["value"] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_baseline_accuracies():
    accuracy = {name: METRICS["accuracy"](counts) for name, counts in baselines(2, 98).items()}
    assert accuracy == pytest.approx({"always_negative": 0.98, "always_positive": 0.02, "random": 0.02**2 + 0.98**2})


@pytest.mark.parametrize("prevalence", [None, 0.02])
@pytest.mark.parametrize("threshold", [-1, 0.4, 1.5])
def test_metrics_match_scikit_learn(threshold, prevalence):
    y_true, scores = sample_binormal(500)
    y_pred = scores >= threshold
    weights = (
        np.where(y_true, prevalence / y_true.mean(), (1 - prevalence) / (1 - y_true.mean())) if prevalence else None
    )
    sklearn_arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weights}
    expected = {
        "accuracy": sk.accuracy_score(**sklearn_arguments),
        "mcc": sk.matthews_corrcoef(**sklearn_arguments),
        "kappa": sk.cohen_kappa_score(y_true, y_pred, sample_weight=weights),
        "fbeta": sk.fbeta_score(**sklearn_arguments, beta=2),
        "youden": sk.balanced_accuracy_score(**sklearn_arguments, adjusted=True),
        "flagged_share": np.average(y_pred, weights=weights),
    }
    expected["lr_pos"], expected["lr_neg"] = sk.class_likelihood_ratios(**sklearn_arguments)
    expected["dor"] = expected["lr_pos"] / expected["lr_neg"]
    keys = ("npv", "precision", "specificity", "recall", "f1_negative", "f1", "support_negative", "support")
    expected |= zip(keys, np.ravel(sk.precision_recall_fscore_support(**sklearn_arguments)), strict=True)
    for average in ("macro", "weighted"):
        values = sk.precision_recall_fscore_support(**sklearn_arguments, average=average)[:3]
        expected |= zip((f"{average}_{key}" for key in ("precision", "recall", "f1")), values, strict=True)
    cut = cut_at(sweep(y_true, scores), threshold, Setting(prevalence=prevalence))
    assert {key: cut.value(key) for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("entry", METRICS.values(), ids=METRICS)
@pytest.mark.parametrize("sizes", [(1, 9), (9, 2), (12, 30)])
def test_every_metric_stays_in_range_and_is_monotonic(entry, sizes):
    """The strategy search is exact only if every metric is monotonic in `tp` and in `fp`."""
    tp, fp = np.meshgrid(*(np.arange(size + 1) for size in sizes))
    for setting in (COST_SETTING, Setting(COST_SETTING.costs, prevalence=0.03)):
        values = entry(Counts.from_totals(tp, fp, *sizes), setting)
        assert not ((values < entry.range[0] - 1e-12) | (values > entry.range[1] + 1e-12)).any()
        for row_or_column in (*values, *values.T):
            differences = np.diff(np.clip(row_or_column[~np.isnan(row_or_column)], -1e9, 1e9))
            assert (differences >= -1e-9).all() or (differences <= 1e-9).all()


def test_every_key_name_and_synonym_resolves_to_its_metric():
    for entry in METRICS.values():
        assert all(metric(name.upper()) is entry for name in (entry.key, entry.name, *entry.synonyms))


def test_zero_divided_by_zero_is_nan():
    all_negative_counts = Counts(tp=0, fp=0, fn=2, tn=2)
    assert all(
        math.isnan(METRICS[key](all_negative_counts)) for key in ("precision", "mcc", "macro_precision", "lr_pos")
    )
    assert METRICS["f1"](all_negative_counts) == 0


def test_huge_counts_do_not_overflow():
    result = sweep([1, 1, 0, 0], [1, 0, 1, 0], counts=np.array([3, 1, 1, 3]) * 10**12)
    assert (cut_at(result, 1).value("mcc"), result.auc) == pytest.approx((0.5, 0.75))
