"""Tests of `cutline check` and its three verdicts: met, inconclusive and breached."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm

from cutline import explore
from cutline.cli import main
from cutline.metrics import Rule, Setting, choose, sweep
from cutline.metrics.inference.constraint_tests import BREACHED, Requirement, evaluate_constraints, get_worst_status
from cutline.metrics.inference.holdout import HoldoutSet, evaluate_on_holdout
from cutline.metrics.strategies.parser import parse_constraint
from tests.support.helpers import CLINIC, format_scores_csv, sample_binormal
from tests.support.visit_data import make_visits_frame


@pytest.fixture
def run_check_command(capsys):
    def run_command(*arguments):
        status = main(["check", *map(str, arguments)])
        output, error = capsys.readouterr()
        return status, json.loads(output) if "--format=json" in arguments and output else output or error

    return run_command


@pytest.mark.parametrize(
    ("tp", "expected_verdict", "expected_statuses"),
    [(90, "met", [0, 0]), (76, "inconclusive", [0, 1]), (70, "breached", [1, 1])],
)
def test_the_verdict_follows_one_sided_exact_bounds(
    tp, expected_verdict, expected_statuses, run_check_command, tmp_path
):
    (path := tmp_path / "month.csv").write_text(
        "score,label\n" + "0.9,1\n" * tp + "0.1,1\n" * (100 - tp) + "0.2,0\n" * 50, encoding="utf-8"
    )
    arguments = (path, "--at=0.5", "--require", "recall >= 80%")
    assert [run_check_command(*arguments)[0], run_check_command(*arguments, "--strict")[0]] == expected_statuses
    assert run_check_command(*arguments)[1].startswith(expected_verdict.capitalize())
    [requirement_result] = run_check_command(*arguments, "--format=json")[1]["requirements"]
    assert (requirement_result["low"], requirement_result["high"]) == pytest.approx(
        (beta.ppf(0.05, tp, 101 - tp), beta.ppf(0.95, tp + 1, 100 - tp))
    )


@pytest.mark.slow
@pytest.mark.parametrize("requirements", [["recall"], ["recall", "specificity"]])
def test_a_rule_exactly_at_its_bounds_is_breached_in_at_most_5_percent_of_samples(requirements):
    constraints = [parse_constraint(f"{name} >= {norm.cdf(0.5)}") for name in requirements]
    samples = (sweep(*sample_binormal(300, seed)) for seed in range(1500))
    results = (
        evaluate_constraints(
            [Requirement(metric_constraint, Rule(0.5), sample, Setting()) for metric_constraint in constraints]
        )
        for sample in samples
    )
    assert np.mean([get_worst_status(result) == BREACHED for result in results]) <= 0.05


def test_a_guaranteed_rule_is_breached_in_at_most_5_percent_of_samples_without_drift():
    worst_verdicts = []
    for seed in range(400):
        cut = choose(sweep(*sample_binormal(600, seed)), "guarantee recall >= 90%")
        holdout = HoldoutSet(sweep(*sample_binormal(3000, seed + 1000)), None, 0)
        worst_verdicts.append(get_worst_status(evaluate_on_holdout(holdout, cut.id, cut).constraint_tests))
    assert np.mean(np.array(worst_verdicts) == BREACHED) <= 0.05


def test_a_study_file_supplies_its_saved_rule_and_constraints(run_check_command, tmp_path):
    study = explore(
        dict(zip(("label", "score"), sample_binormal(2000), strict=True)),
        strategy="max specificity if recall >= 90%",
        bootstrap=5,
    )
    study.save(study_path := tmp_path / "rule.cutline")
    y_true, scores = sample_binormal(2000, 1)
    (path := tmp_path / "month.csv").write_text(format_scores_csv(y_true, scores - 0.5), encoding="utf-8")
    status, result = run_check_command(path, "--study", study_path, "--format=json")
    assert (status, result["cut"]["threshold"]) == (1, study.rule.threshold)
    assert result["requirements"][0]["requirement"] == "recall >= 90%"
    assert run_check_command(path, "--study", study_path, "--require", "recall >= 60% and flagged <= 1500")[0] == 0


@pytest.mark.parametrize(
    "strategy",
    [
        "max specificity if recall >= 80% per group",
        "rule out max specificity if recall >= 90%; rule in max recall if specificity >= 90%",
    ],
)
def test_every_kind_of_rule_is_checked_in_each_of_the_studys_groups(strategy, run_check_command, tmp_path):
    make_visits_frame(900).to_csv(path := tmp_path / "data.csv", index=False)
    study = explore(path, score="score", label="label", strategy=strategy, group="site", save=tmp_path / "s.cutline")
    _, result = run_check_command(path, "--study", tmp_path / "s.cutline", "--score=score", "--format=json")
    assert result["cut"]["counts"] == study.chosen.counts.to_dict()
    assert {requirement_result["group"] for requirement_result in result["requirements"]} == {
        None,
        "North",
        "South",
        "(blank)",
    }


@pytest.mark.parametrize("unusable_rows", [",1,a\n" * 40, "0.1,late,a\n" * 40, ",0,b\n"])
def test_excluded_rows_and_groups_make_the_verdict_inconclusive(unusable_rows, run_check_command, tmp_path):
    (path := tmp_path / "month.csv").write_text(
        "score,label,site\n" + "0.9,1,a\n0.1,0,a\n" * 100 + unusable_rows, encoding="utf-8"
    )
    options = (
        "--at=0.5",
        "--positive=1",
        "--negative=0",
        "--label=label",
        "--group=site",
        "--require",
        "recall >= 80%",
    )
    assert run_check_command(path, *options, "--format=json")[1]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--require", "recall >= 80%"], "Give the rule"),
        (["--at=0"], "--require"),
        (["--strategy", "max f1", "--require", "recall >= 80%"], "chooses nothing"),
        (["--at=0", "--require", "cost <= 5"], "needs costs"),
    ],
)
def test_an_invalid_check_exits_with_status_2(arguments, expected_message, run_check_command, tmp_path):
    (path := tmp_path / "month.csv").write_text(format_scores_csv(*sample_binormal(50)), encoding="utf-8")
    status, error = run_check_command(path, *arguments)
    assert (status, expected_message in error) == (2, True)


def write_frame(directory, name, **columns):
    pd.DataFrame(columns).to_csv(path := directory / name, index=False)
    return path


@pytest.mark.parametrize(
    "repeated_options", [("--group=a", "--group=b"), ("--study=a", "--study=b"), ("--bands=1", "--bands=2")]
)
def test_a_repeated_option_is_refused(run_check_command, repeated_options):
    status, error = run_check_command(CLINIC, "--at=550", "--require=recall >= 80%", *repeated_options)
    assert (status, f"{repeated_options[0].partition('=')[0]} takes one value" in error) == (2, True)


@pytest.mark.parametrize(
    "option",
    ["--element=2", "--other-people", "--weights-by-class", "--rule-bands=3", "--rule-group=site", "--sheet=a"],
)
def test_an_option_that_cannot_apply_is_refused(run_check_command, option):
    status, error = run_check_command(CLINIC, "--at=550", "--require=recall >= 80%", option)
    assert (status, "does not apply" in error) == (2, True)


def test_a_requirement_must_hold_for_any_prediction_of_the_grey_cases(run_check_command, tmp_path):
    y_true, scores = sample_binormal(4000, separation=4)
    path = write_frame(tmp_path, "a.csv", score=scores, label=y_true * 1)

    def get_result(strategy, requirement):
        return run_check_command(path, f"--strategy={strategy}", f"--require={requirement}", "--format=json")[1]

    assert get_result("rule out 1.8; rule in 2.2", "recall >= 90% and precision >= 85%")["verdict"] == "met"
    for requirement in ("recall >= 90%", "precision >= 85%", "accuracy >= 90%"):
        assert get_result("rule out -3; rule in 7", requirement)["verdict"] == "inconclusive"
    [recall] = get_result("rule out -3; rule in 4", "recall >= 90%")["requirements"]
    tp = int((scores[y_true] >= 4).sum())
    assert recall["low"] == pytest.approx(beta.ppf(0.05, tp, y_true.sum() - tp + 1))
    assert get_result("rule out -3; rule in 7", "grey <= 20%")["verdict"] == "breached"


@pytest.mark.parametrize(("blank_score", "expected"), [(0.1, "inconclusive"), (0.9, "met")])
def test_a_requirement_must_hold_for_any_value_of_the_missing_labels(
    run_check_command, tmp_path, blank_score, expected
):
    """Missing labels affect the verdict of their group only.

    They are all in the small group, and too few to change the overall verdict. Unlabeled rows that are predicted
    positive cannot lower recall.
    """
    path = write_frame(
        tmp_path,
        "a.csv",
        score=[0.9] * 2100 + [0.1] * 200 + [blank_score] * 30,
        label=["sick"] * 2100 + ["healthy"] * 200 + [None] * 30,
        site=["large"] * 2000 + ["small"] * 200 + ["large"] * 100 + ["small"] * 30,
    )
    result = run_check_command(
        path, "--label=label", "--at=0.5", "--require=recall >= 90%", "--group=site", "--format=json"
    )[1]
    assert [requirement_result["verdict"] for requirement_result in result["requirements"]] == ["met", "met", expected]


def test_a_missing_group_column_of_the_study_is_an_error(run_check_command, tmp_path):
    explore(CLINIC, at=550, group="site", save=tmp_path / "s.cutline")
    pd.read_csv(CLINIC).drop(columns="site").to_csv(path := tmp_path / "later.csv", index=False)
    status, error = run_check_command(path, "--study", tmp_path / "s.cutline", "--require=recall >= 80%")
    assert (status, 'no column "site"' in error) == (2, True)


def test_unlabeled_rows_in_the_grey_zone_count_toward_its_upper_bound(run_check_command, tmp_path):
    for blank_score, expected in ((0.5, "inconclusive"), (0.9, "met")):
        scores, labels = [0.9] * 500 + [0.1] * 480 + [0.5] * 20 + [blank_score] * 900, [1] * 500 + [0] * 500
        path = write_frame(tmp_path, "a.csv", score=scores, label=labels + [None] * 900)
        arguments = "--strategy=rule out 0.3; rule in 0.7", "--require=grey <= 15%", "--format=json"
        assert run_check_command(path, "--label=label", *arguments)[1]["verdict"] == expected


def test_a_saved_period_filter_is_an_error_but_a_saved_model_filter_is_applied(run_check_command, tmp_path):
    y_true, scores = sample_binormal(600, separation=4)
    for column, expected_status in (("month", 2), ("model", 0)):
        path = write_frame(tmp_path, "a.csv", score=scores, label=y_true * 1, **{column: ["a", "b"] * 300})
        explore(path, where=f"{column}=a", at=2).save(study_path := tmp_path / "a.cutline")
        arguments = path, "--study", study_path, "--require=recall >= 80%"
        assert (run_check_command(*arguments)[0], run_check_command(*arguments, f"--where={column}=b")[0]) == (
            expected_status,
            0,
        )


def test_missing_values_in_the_filter_column_make_the_verdict_inconclusive(run_check_command, tmp_path):
    for other_site, expected in ((None, "inconclusive"), ("b", "met")):
        scores, sites = [0.9] * 300 + [0.1] * 370, ["a"] * 600 + [other_site] * 70
        path = write_frame(tmp_path, "a.csv", score=scores, label=[1] * 300 + [0] * 300 + [1] * 70, site=sites)
        result = run_check_command(path, "--at=0.5", "--require=recall >= 95%", "--where=site=a", "--format=json")[1]
        assert result["verdict"] == expected
