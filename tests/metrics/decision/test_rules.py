"""Tests of grey-zone rules and per-group thresholds."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from cutline import InputError, explore
from cutline.metrics import Costs, Setting, choose, sweep
from cutline.metrics.decision.rules import DecisionExpression, DecisionStep, GreyZoneRule, GroupRule, Rule
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.strategies.parser import parse_strategy
from tests.support.helpers import CLINIC, sample_binormal
from tests.support.visit_data import make_visits_frame


@pytest.mark.parametrize("seed", range(60))
def test_the_minimum_cost_grey_zone_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    y_true, scores = sample_binormal(40, seed)
    scores, lower_is_positive = scores.round(seed % 2), bool(seed % 4 > 1)
    scores[:2] = (math.inf, -math.inf) if seed % 5 == 3 else scores[:2]
    counts, amounts = rng.integers(1, 1 + (1, 5)[seed % 3 > 0], 40), rng.uniform(1, 20, 40)
    cost_fn, cost_fp, cost_tp, cost_grey = rng.integers(1, 20), rng.integers(1, 20), rng.integers(-2, 2), seed % 5
    is_cost_by_amount, prevalence, max_grey_fraction = (
        seed % 7 == 0,
        0.2 if seed % 6 == 0 else None,
        (1, 0.3, 0.1, 0)[seed % 11 % 4],
    )
    weights = counts * 1.0
    if prevalence:
        weights *= (
            np.where(y_true, prevalence / weights[y_true].sum(), (1 - prevalence) / weights[~y_true].sum())
            * counts.sum()
        )
    total_costs = []
    for rule_out, rule_in in itertools.combinations_with_replacement([*np.unique(scores), math.inf], 2):
        is_ruled_out, is_ruled_in = scores < rule_out, scores >= rule_in
        row_costs = np.where(
            y_true,
            np.where(is_ruled_out, cost_fn * amounts / 100 if is_cost_by_amount else cost_fn, cost_tp),
            is_ruled_in * cost_fp,
        )
        if weights[~is_ruled_out & ~is_ruled_in].sum() <= max_grey_fraction * weights.sum() + 1e-9:
            total_costs.append(weights @ (row_costs + cost_grey * (~is_ruled_out & ~is_ruled_in)))
    result = sweep(
        y_true,
        -scores if lower_is_positive else scores,
        lower_is_positive=lower_is_positive,
        counts=counts,
        amounts=amounts,
    )
    setting = Setting(
        Costs(f"{cost_fn}%" if is_cost_by_amount else cost_fn, cost_fp, cost_tp, grey=cost_grey), prevalence
    )
    cut = choose(
        result, "min cost with grey zone" + f" if grey <= {max_grey_fraction:.0%}" * (max_grey_fraction < 1), setting
    )
    assert cut.value("cost") == pytest.approx(min(total_costs))
    assert cut.value("grey_share") <= max_grey_fraction + 1e-9


@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_zone_statistics_match_direct_counts(lower_is_positive):
    data, sign = make_visits_frame(), -1 if lower_is_positive else 1
    study = explore(
        data.assign(score=sign * data.score),
        lower_is_positive=lower_is_positive,
        strategy=f"rule out {sign * 0.2}; rule in {sign * 1.5}",
    )
    expected_zones = np.select([data.score < 0.2, data.score >= 1.5], ["out", "in"], "grey")
    [cut] = study.to_dict()["cuts"]
    assert cut["threshold"] is None
    for name, zone_record in cut["zones"].items():
        labels = data.label[expected_zones == name]
        assert (zone_record["positive"], zone_record["negative"]) == (labels.sum(), (1 - labels).sum())
        assert (zone_record["risk"]["low"], zone_record["risk"]["high"]) == pytest.approx(
            proportion_confint(labels.sum(), len(labels), method="wilson")
        )
        assert zone_record["lr"]["value"] == pytest.approx(
            labels.mean() / (1 - labels.mean()) * (1 / data.label.mean() - 1)
        )
    assert study.predict(sign * data.score).tolist() == study.table("cases").zone.tolist() == expected_zones.tolist()


def test_crossing_thresholds_collapse_to_one_that_meets_both_objectives():
    study = explore(
        CLINIC, strategy="rule out max specificity if recall >= 80%; rule in max recall if precision >= 80%"
    )
    assert study.chosen.value("grey") == 0
    assert min(study.chosen.value("recall"), study.chosen.value("precision")) >= 0.8
    assert "one threshold meets both goals" in study.report()
    assert "cross" in choose(study.sweep, "rule out 700; rule in 335").reason


def test_each_threshold_is_validated_against_its_own_constraint():
    strategy = "rule out max specificity if recall >= 90%; rule in max recall if precision >= 80%"
    holdout = make_visits_frame(seed=1).eval("score = score + 0.9")
    [holdout_cut] = explore(make_visits_frame(), strategy=strategy, validate=holdout).to_dict()["validation"]["cuts"]
    ruled_in_labels = holdout.label[holdout.score >= holdout_cut["rule_in"]]
    assert ruled_in_labels.mean() < 0.8
    assert (holdout_cut["limits_held"], holdout_cut["zones"]["in"]["positive"]) == (False, ruled_in_labels.sum())


@pytest.mark.parametrize(("group", "bands"), [("site", None), ("age", [50, 75]), ("seen", "quarter")])
def test_per_group_thresholds_match_separate_optimization(group, bands):
    data, objective = make_visits_frame(), "max specificity if recall >= 90%"
    group_keys = {
        "site": data.site,
        "age": np.digitize(data.age, [50, 75]),
        "seen": pd.to_datetime(data.seen).dt.quarter,
    }[group]
    pooled_threshold = choose(sweep(data.label, data.score), objective).threshold
    thresholds = {
        key: choose(sweep(rows.label, rows.score), objective).threshold for key, rows in data.groupby(group_keys)
    } | {"": pooled_threshold}
    y_pred = data.score >= pd.Series(group_keys).map(thresholds)
    study = explore(data, group=group, bands=bands, strategy=f"{objective} per group", bootstrap=20)
    assert (study.chosen.counts.tp, study.chosen.counts.predicted_positives) == (
        (y_pred & data.label).sum(),
        y_pred.sum(),
    )
    assert study.predict(data).tolist() == y_pred.tolist() == study.table("cases").flagged.astype(bool).tolist()
    assert study.chosen.single_threshold_cut.threshold == pooled_threshold
    [bootstrap_record] = study.to_dict()["bootstrap"]["strategies"]
    assert all(interval["low"] < interval["high"] for interval in bootstrap_record["lines"].values())


def test_fixed_group_thresholds_match_by_name_and_a_new_group_gets_the_fallback():
    holdout = make_visits_frame(seed=1).replace({"North": "East", "South": " SOUTH"})
    study = explore(
        make_visits_frame(), group="site", strategy="per group north = 1.5; South = 0.5; else 1", validate=holdout
    )
    y_pred = holdout.score >= np.where(holdout.site == " SOUTH", 0.5, 1)
    assert study.to_dict()["validation"]["cuts"][0]["counts"]["tp"] == (y_pred & holdout.label).sum()
    assert '"East"' in study.report()
    with pytest.raises(InputError, match="no column"):
        study.predict([0.5])
    assert (
        "no group"
        in explore(make_visits_frame(), group="site", strategy="per group Nort = 1; else 1").listed_outcomes["A"].reason
    )


def test_a_group_with_one_class_gets_the_pooled_threshold():
    data = make_visits_frame().eval("label = label * (age >= 30)")
    cut = explore(data, group="age", bands=30, strategy="max f1 per group").chosen
    assert cut.groups["under 30"].threshold == explore(data, strategy="max f1").chosen.threshold
    assert cut.notes[0] == "With no positive case, so given the single threshold: under 30."


@pytest.mark.parametrize("strategy", ["rule out 0.2; rule in 1.5", "per group North = 1.5; else 1"])
def test_duplicate_rows_in_a_cluster_do_not_narrow_confidence_intervals(strategy):
    data = make_visits_frame().assign(patient_id=range(400))
    original_cut, duplicated_cut = (
        explore(frame, group="site", strategy=strategy).chosen for frame in (data, pd.concat([data] * 4))
    )
    for unclustered_cut, clustered_cut in zip(
        (original_cut, *original_cut.zones.values()), (duplicated_cut, *duplicated_cut.zones.values()), strict=True
    ):
        assert clustered_cut.estimate("precision").low == pytest.approx(
            unclustered_cut.estimate("precision").low, abs=0.003
        )


@pytest.mark.parametrize(
    ("date_format", "is_unambiguous"), [("%d.%m.%Y", True), ("%m/%d/%Y %H:%M", True), ("%d/%m/%Y", False)]
)
def test_dates_are_parsed_only_if_day_and_month_are_unambiguous(date_format, is_unambiguous):
    dates = pd.to_datetime(make_visits_frame().seen)
    data = make_visits_frame().assign(seen=dates.dt.strftime(date_format))[is_unambiguous | (dates.dt.day <= 12)]
    if not is_unambiguous:
        with pytest.raises(InputError, match="day or the month"):
            explore(data, group="seen", bands="month")
        return
    study = explore(data, group="seen", bands="month")
    assert [
        sum(row) for row in study.table("subgroups").filter(like="counts.").to_numpy()
    ] == dates.dt.month.value_counts().sort_index().tolist()
    assert sum("over time" in name.replace("-", " ").replace("_", " ") for name in study.figures()) == 3


@pytest.mark.parametrize(
    "text",
    [
        "rule out 1",
        "max f1 with grey zone",
        "min cost with grey zone if recall >= 9%",
        "max grey",
        "per group a = 1",
        "rule out max f1 per group; rule in 1",
    ],
)
def test_invalid_rule_syntax_is_rejected(text):
    with pytest.raises(InputError):
        parse_strategy(text)


def test_nan_is_not_a_group_and_a_pooled_constraint_violation_is_reported():
    data = make_visits_frame().assign(site=np.resize([1.0, 2.0, np.nan], 400))
    data.loc[data.site.isna(), "score"] -= 2
    cut = explore(data, group="site", strategy="max recall if flagged <= 20% per group").chosen
    assert [name for name, _ in cut.rule.group_thresholds] == ["1", "2"]
    data.loc[data.site.isna(), "score"] += 4
    assert (
        "does not meet"
        in explore(data, group="site", strategy="max recall if flagged <= 20% per group").chosen.notes[0]
    )


def test_an_empty_zone_has_exactly_zero_weight():
    data = make_visits_frame()
    result = sweep(data.label, data.score, weights=np.random.default_rng(1).uniform(1, 50, 400))
    for threshold in np.linspace(-1, 2, 20):
        assert choose(result, f"rule out -9; rule in {threshold}").zones["out"].counts.predicted_positives == 0
        assert choose(result, f"rule out {threshold}; rule in 9").zones["in"].counts.predicted_positives == 0


def test_a_grey_zone_rule_gives_its_expression_components_and_saved_text():
    rule = GreyZoneRule(Rule(1.0), Rule(2.5))
    assert rule.expression == DecisionExpression((DecisionStep(2.5, "in"), DecisionStep(1.0, "grey")), "out", "zone")
    assert [rule.get_component(name) for name in ("rule out", "rule in", "")] == [Rule(1.0), Rule(2.5), rule]
    assert rule.format_saved_text() == "rule out 1; rule in 2.5"


def test_a_group_rule_gives_its_expression_and_saved_text():
    rule = GroupRule(Grouping("site", ("a;b", "c")), (("a;b", 1.0),), Rule(2.5))
    [step] = rule.expression.steps
    assert (step.get_threshold("a;b"), step.get_threshold("c")) == (1.0, 2.5)
    assert rule.expression.extra_columns == {"site": True}
    assert parse_strategy(rule.format_saved_text()).objective.group_thresholds == rule.group_thresholds
    assert GroupRule(rule.grouping, (), Rule(2.5)).format_saved_text() == "2.5"
