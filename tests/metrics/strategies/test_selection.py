import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cutline.metrics import METRICS, Costs, Counts, InputError, Setting, choose, sweep
from cutline.metrics.strategies.objectives import ConstrainedObjective, Constraint, Strategy
from cutline.metrics.strategies.parser import parse_strategy
from cutline.metrics.strategies.presets import PRESETS, find_preset
from cutline.metrics.strategies.tradeoffs import find_optimal_cost_ratio_ranges
from cutline.report.document.messages import describe_tradeoff
from tests.support.helpers import CLINIC, draw_samples, get_confusion_counts, sample_binormal


def compute_counts_at_every_threshold(y_true, scores, counts, lower_is_positive):
    oriented_scores = -scores if lower_is_positive else scores
    predicted_positive = oriented_scores >= np.append(np.unique(oriented_scores[counts > 0]), np.inf)[:, None]
    return Counts.from_totals(
        predicted_positive @ (y_true * counts),
        predicted_positive @ (~y_true * counts),
        y_true @ counts,
        ~y_true @ counts,
    )


def find_optimum_by_brute_force(curve_counts, objective, setting):
    objective_values = objective.metric(curve_counts, setting) * (1 if objective.maximize else -1)
    is_feasible = ~np.isnan(objective_values)
    for constraint in objective.constraints:
        values = constraint.metric(curve_counts, setting)
        is_feasible &= (
            values >= constraint.bound - 1e-12 if constraint.is_lower_bound else values <= constraint.bound + 1e-12
        )
    if not is_feasible.any():
        return None
    tied_indices = np.flatnonzero(
        is_feasible & np.isclose(objective_values, objective_values[is_feasible].max(), rtol=1e-13, atol=1e-13)
    )
    best_index = min(tied_indices, key=lambda index: (curve_counts.fn[index], curve_counts.fp[index]))
    return tuple(cell[best_index] for cell in get_confusion_counts(curve_counts))


def make_random_objective(rng, curve_counts, setting):
    """Return a random objective in which each constraint's bound is attained exactly by one of `curve_counts`."""
    objective_metric, *constrained_metrics = rng.choice(list(METRICS.values()), rng.integers(1, 4))
    bounds = [rng.choice(metric(curve_counts, setting)) for metric in constrained_metrics]
    constraints = [
        Constraint(metric, rng.random() < 0.6, bound)
        for metric, bound in zip(constrained_metrics, bounds, strict=True)
        if np.isfinite(bound)
    ]
    return ConstrainedObjective(objective_metric, rng.random() < 0.7, tuple(constraints))


def check_search(y_true, scores, counts, lower_is_positive, seed, objective_count):
    rng = np.random.default_rng(seed)
    result, curve_counts = (
        sweep(y_true, scores, counts=counts, lower_is_positive=lower_is_positive),
        compute_counts_at_every_threshold(y_true, scores, counts, lower_is_positive),
    )
    for _ in range(objective_count):
        setting = Setting(Costs(*rng.integers(-2, 9, 4).tolist()), rng.choice([None, 0.125]))
        objective = make_random_objective(rng, curve_counts, setting)
        cut = choose(result, Strategy(objective), setting)
        assert (get_confusion_counts(cut.counts) if cut.feasible else None) == find_optimum_by_brute_force(
            curve_counts, objective, setting
        ), str(objective)
        if cut.feasible:
            printed_threshold = float(str(cut.rule).split()[1])
            assert (
                counts[scores <= printed_threshold if lower_is_positive else scores >= printed_threshold].sum()
                == cut.counts.predicted_positives
            )


@pytest.mark.slow
@given(draw_samples(), st.integers(0, 999))
def test_the_search_matches_brute_force(sample, seed):
    check_search(*sample, seed, objective_count=8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "mean_difference", "decimals", "prevalence"),
    [(0, 1, 9, 0.3), (1, 0, 9, 0.5), (2, 6, 2, 0.5), (3, 2, 3, 0.004), (4, -1, 1, 0.9)],
)
def test_pruning_never_discards_the_optimal_threshold(seed, mean_difference, decimals, prevalence):
    y_true, scores = sample_binormal(6000, seed, mean_difference, prevalence)
    counts = np.random.default_rng(seed).integers(1, 2 + seed % 2 * 5, len(y_true))
    check_search(y_true, scores.round(decimals), counts, seed == 4, seed, objective_count=150)


def test_a_search_of_several_rounds_matches_the_full_curve():
    result, rng = sweep(*sample_binormal(200_000)), np.random.default_rng(0)
    setting, curve_counts = Setting(Costs(5, 1)), result.curve()[1]
    for _ in range(40):
        objective = make_random_objective(rng, curve_counts, setting)
        rule = objective.select_rule(result, setting)
        assert (rule and get_confusion_counts(rule.compute_counts(result))) == find_optimum_by_brute_force(
            curve_counts, objective, setting
        )


def test_three_objectives_give_the_expected_thresholds_on_the_clinic_data(report):
    objectives = ("max specificity if recall >= 99%", "max accuracy", "max recall if precision >= 99%")
    cuts = report(CLINIC, *(f"--strategy={objective}" for objective in objectives))["cuts"]
    assert [cut["threshold"] for cut in cuts] == pytest.approx([335, 550, 700], abs=12)


def test_a_lower_bound_is_inclusive():
    result = sweep([1] * 10 + [0] * 10, [*range(10), *np.arange(10) + 0.5])
    assert choose(result, "max specificity if sensitivity >= 70%").counts.tp == 7


def test_tied_optima_are_listed_and_the_near_optimal_range_spans_them():
    cut = choose(sweep([1, 1, 0, 0], [2, 4, 1, 3]), "max youden")
    assert (cut.threshold, cut.tied_thresholds, cut.near_optimal_range) == (1.5, (3.5,), (1.5, 3.5))


def test_an_infeasible_strategy_reports_the_conflicting_constraint_and_the_nearest_value():
    outcome = choose(sweep([1, 0, 1, 0], [1, 2, 3, 4]), "max f1 if recall >= 100% and precision >= 90%")
    assert not outcome.feasible
    assert "precision >= 90% together with recall >= 100%" in outcome.reason
    assert "50.0%" in outcome.reason


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("max flagged", "everyone"), ("min flagged", "nobody"), ("max precision", "only 1 case")],
)
def test_a_degenerate_optimum_has_a_note(text, expected_message):
    assert expected_message in choose(sweep([1, 0, 0, 1], [1, 2, 3, 4]), text).notes[0]


@pytest.mark.parametrize(("min_recall_percent", "required_count"), [(90, 29), (95, 59), (99, 299)])
def test_a_guarantee_reports_its_minimum_sample_size(min_recall_percent, required_count):
    infeasible_outcome, feasible_cut = (
        choose(
            sweep([0] + [1] * positive_count, range(positive_count + 1)), f"guarantee recall >= {min_recall_percent}%"
        )
        for positive_count in (required_count - 1, required_count)
    )
    assert f"takes {required_count} positive cases" in infeasible_outcome.reason
    assert feasible_cut.counts.fn == 0


@pytest.mark.parametrize("constrained_metric", ["recall", "specificity"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_guarantee_holds_in_the_population_and_a_plain_lower_bound_does_not(constrained_metric, sign):
    rng, y_true = np.random.default_rng(0), np.arange(200) < 100
    maximized_metric = "specificity" if constrained_metric == "recall" else "recall"
    objectives = (
        parse_strategy(f"guarantee {constrained_metric} >= 95%").objective,
        parse_strategy(f"max {maximized_metric} if {constrained_metric} >= 95%").objective,
    )
    failure_counts = np.zeros(2)
    for _ in range(1000):
        result = sweep(y_true, sign * (rng.normal(size=200) + y_true), lower_is_positive=sign < 0)
        oriented_thresholds = sign * np.array([objective.select_rule(result).threshold for objective in objectives])
        failure_counts += (
            stats.norm.sf(oriented_thresholds - 1)
            if constrained_metric == "recall"
            else stats.norm.cdf(oriented_thresholds)
        ) < 0.95
    assert getattr(result.at(sign * oriented_thresholds[0]), "fn" if constrained_metric == "recall" else "fp") == 1
    assert 15 < failure_counts[0] <= 50
    assert failure_counts[1] > 450


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("max recal", 'Did you mean "recall"'),
        ("max f1 if recall >= 120%", "cannot be 120%"),
        ("best f1", "not understood"),
        ("max f1 if recall >= 95", "write 95%"),
        ("max f1 if recall > 0.9", "Use >= or <="),
        ("max f1 if", "not understood"),
        ("max recall if flagged <= 0.05", "number of cases"),
        ("guarantee precision >= 90%", "recall or specificity"),
        ("max __import__('os').getcwd()", "no metric"),
        ("max f1 if recall >= nan", "must be a number"),
        ("max recall if lr_pos >= 1,000", "two ways"),
        ("guarantee recall >= 90% with 100% confidence", "below 100%"),
    ],
)
def test_a_mistyped_strategy_gets_a_clear_message(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_strategy(text)


@pytest.mark.parametrize(
    "text",
    [
        "A: b: MAX PPV if TPR ≥ 0.575 and flagged <= 5%",
        "min cost if lr- <= 0.1",
        "guarantee spec>=90% with 99% confidence",
    ],
)
def test_a_strategy_round_trips_through_str_and_parse(text):
    assert parse_strategy(str(parse_strategy(text))) == parse_strategy(text)


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_a_preset_is_recognized_with_its_default_parameters(preset):
    assert find_preset(preset.build_strategy().objective) == (
        preset,
        tuple(parameter.default for parameter in preset.parameters),
    )


def test_the_tradeoff_text_gives_the_break_even_cost_ratio():
    sentence = describe_tradeoff(("B", Counts(359, 20, 71, 980)), ("A", Counts(400, 400, 30, 600)), ("sick", "healthy"))
    assert sentence == (
        "“A” finds 41 more sick cases than “B” for 380 more false alarms: 9.27 for each. "
        "It is the cheaper one when a miss costs more than 9.27 false alarms."
    )


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=8))
def test_each_cost_ratio_interval_has_the_minimum_cost_option(points):
    options = [Counts.from_totals(tp, fp, 9, 9) for tp, fp in points]
    ratio_intervals = find_optimal_cost_ratio_ranges(options)
    assert (ratio_intervals[0][1], ratio_intervals[-1][2]) == (0, math.inf)
    for best_index, low, high in ratio_intervals:
        ratio = Fraction((low + min(high, low + 1)) / 2)
        costs = [ratio * option.fn + option.fp for option in options]
        assert costs[best_index] == min(costs)
