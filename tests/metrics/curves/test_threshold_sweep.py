import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.metrics import confusion_matrix_at_thresholds, roc_auc_score

from cutline.metrics import InputError, sweep
from cutline.metrics.curves.sorted_scores import compute_cumulative_sum
from cutline.report.figures.axis import build_axis
from cutline.utils.number_format import find_shortest_between, format_exact, format_percent
from tests.support.helpers import (
    draw_samples,
    get_confusion_counts,
    sample_binormal,
)


@pytest.mark.slow
@given(draw_samples())
def test_counts_and_areas_match_scikit_learn_on_the_expanded_rows(sample):
    y_true, scores, counts, lower_is_positive = sample
    expanded_labels, expanded_scores = y_true.repeat(counts), scores.repeat(counts)
    oriented_scores = -expanded_scores if lower_is_positive else expanded_scores
    for result in (
        sweep(y_true, scores, counts=counts, lower_is_positive=lower_is_positive),
        sweep(expanded_labels, expanded_scores, lower_is_positive=lower_is_positive),
    ):
        assert result.auc == pytest.approx(sk.roc_auc_score(expanded_labels, oriented_scores))
        assert result.average_precision == pytest.approx(sk.average_precision_score(expanded_labels, oriented_scores))
        thresholds, curve = result.curve()
        assert len(thresholds) == len(set(expanded_scores)) + 1
        for index, threshold in enumerate(thresholds):
            y_pred = expanded_scores <= threshold if lower_is_positive else expanded_scores >= threshold
            expected = tuple(
                int(mask.sum())
                for mask in (
                    expanded_labels & y_pred,
                    ~expanded_labels & y_pred,
                    expanded_labels & ~y_pred,
                    ~expanded_labels & ~y_pred,
                )
            )
            assert (
                get_confusion_counts(result.at(threshold))
                == expected
                == tuple(cell[index] for cell in get_confusion_counts(curve))
            )


@pytest.mark.parametrize(("decimals", "prevalence"), [(1, 0.3), (4, 0.7), (15, 0.001)])
def test_inputs_of_several_blocks_match_scikit_learn(decimals, prevalence):
    y_true, scores = sample_binormal(300_000, prevalence=prevalence)
    scores = scores.round(decimals)
    result = sweep(y_true, scores)
    assert result.auc == pytest.approx(sk.roc_auc_score(y_true, scores), abs=1e-12)
    assert result.average_precision == pytest.approx(sk.average_precision_score(y_true, scores), abs=1e-12)
    tn, fp, fn, tp, expected_thresholds = sk.confusion_matrix_at_thresholds(y_true, scores)
    thresholds, counts = result.curve()
    for actual, expected in zip(
        (thresholds, *get_confusion_counts(counts)), (expected_thresholds, tp, fp, fn, tn), strict=True
    ):
        np.testing.assert_array_equal(actual[-2::-1], expected)


@pytest.mark.parametrize(
    "y_true",
    [
        [0, 1, 1],
        (False, True, True),
        np.array([-1, 1, 1]),
        pd.Series(["nie", "TAK", "tak"], index=[7, 3, 5]),
        pd.Series([0, 1, 1], dtype="Int64"),
        pd.Categorical(["healthy", "sick", "sick"]),
        np.array([[0.0], [1.0], [1.0]]),
    ],
)
def test_labels_are_accepted_in_any_container(y_true):
    assert get_confusion_counts(sweep(y_true, pd.Series([1, 2, 3])).at(3)) == (1, 0, 1, 1)


def test_several_labels_can_be_positive():
    assert sweep(["a", "b", "c"], [1, 2, 3], positive=["b", "c"]).positives == 2


def test_infinities_rank_at_the_ends():
    result = sweep([0, 0, 1, 1], [-math.inf, 1, 0, math.inf])
    assert (result.auc, get_confusion_counts(result.at(1e300))) == (0.75, (1, 0, 1, 2))


def test_float32_compares_as_float32():
    scores = np.array([0.1, 0.7, 0.7, 0.9], np.float32)
    assert sweep([0, 1, 1, 0], scores).at(0.7).predicted_positives == (scores >= 0.7).sum() == 3


@pytest.mark.parametrize(
    ("y_true", "scores", "expected_message"),
    [
        ([0, 1], [1], "y_score has 1"),
        ([], [], "empty"),
        ([1, 1], [1, 2], "one class"),
        ([1, 2], [1, 2], "positive="),
        ([0, 1], [1, None], "missing"),
        ([0, 1], ["a", "b"], "only numbers"),
        ([0, None, 1], [1, 2, 3], "missing"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], "predict_proba"),
        (["yes", "no", "NA"], [1, 2, 3], "missing label"),
    ],
)
def test_invalid_input_gives_a_specific_error(y_true, scores, expected_message):
    with pytest.raises(InputError, match=expected_message):
        sweep(y_true, scores)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.19, 0.22, 0.2),
        (0.0061, 0.0067, 0.0064),
        (1, 2, 1.5),
        (-3, 8, 0),
        (480, 720, 600),
        (1, 1 + 2**-52, 1 + 2**-52),
    ],
)
def test_the_shortest_decimal_between_two_scores_is_chosen(low, high, expected):
    assert find_shortest_between(low, high) == expected


@given(st.floats(allow_nan=False))
def test_a_formatted_number_round_trips_exactly(number):
    assert float(format_exact(number)) == number


def test_a_fraction_is_never_rounded_to_0_or_100_percent():
    assert [format_percent(fraction) for fraction in (0, 1e-6, 0.9996, 0.999999, 1)] == [
        "0.0%",
        "<0.01%",
        "99.96%",
        ">99.99%",
        "100.0%",
    ]


@pytest.mark.slow
@given(draw_samples())
def test_the_slider_reaches_every_cut(sample):
    y_true, scores, counts, lower_is_positive = sample
    result = sweep(y_true, scores, counts=counts, lower_is_positive=lower_is_positive)
    axis = build_axis(result)
    assert set(result.at(axis.stops).predicted_positives) == set(result.curve()[1].predicted_positives)
    assert (np.diff(axis.to_position(axis.stops)) >= 0).all()


def test_a_thousand_skewed_scores_are_all_reachable():
    y_true, scores = sample_binormal(1000)
    result = sweep(y_true, np.exp(5 * scores))
    assert len(set(result.at(build_axis(result).stops).predicted_positives)) == 1001


@pytest.mark.parametrize(
    "skew",
    [
        lambda s: np.append(s[1:] + 100, 10_000),
        lambda s: 1 / (1 + np.exp(9 - 2 * s)),
        lambda s: np.exp(3 * s),
        lambda s: np.sinh(4 * s),
    ],
    ids=["outlier", "piled near 0", "log-normal", "both signs"],
)
def test_skewed_scores_fill_the_axis(skew):
    y_true, scores = sample_binormal(5000)
    low, high = build_axis(sweep(y_true, skew(scores))).to_position(np.quantile(skew(scores), [0.05, 0.95]))
    assert high - low > 0.3


def test_a_multithreaded_sweep_matches_scikit_learn():
    y_true, scores = sample_binormal(600_000)
    scores[::3] = scores[::3].round(2)
    weights = np.random.default_rng(0).uniform(0.1, 9, len(y_true))
    assert sweep(y_true, scores, weights=weights).auc == pytest.approx(
        roc_auc_score(y_true, scores, sample_weight=weights), abs=1e-10
    )
    assert compute_cumulative_sum(weights)[[0, 200_000, -1]].tolist() == [
        0,
        math.fsum(weights[:200_000]),
        math.fsum(weights),
    ]
    _, fp, _, tp, _ = confusion_matrix_at_thresholds(y_true, scores)
    counts = sweep(y_true, scores).curve()[1]
    assert np.array_equal([counts.tp[-2::-1], counts.fp[-2::-1]], [tp, fp])
