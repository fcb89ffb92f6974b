"""Validation, score comparison and subgroups, through the command line."""

import io

import pandas as pd
import pytest
from sklearn import metrics as sk

from cutline.metrics import (
    delong_test,
)
from tests.support.helpers import FRAUD, format_scores_csv, sample_binormal


def test_validation_data_is_evaluated_at_the_selected_threshold(report, tmp_path):
    (tmp_path / "first.csv").write_text(format_scores_csv(*sample_binormal(300)), encoding="utf-8")
    y_true, scores = sample_binormal(200, 1)
    (tmp_path / "second.csv").write_text(format_scores_csv(y_true, scores + 1), encoding="utf-8")
    result = report(tmp_path / "first.csv", "--strategy=max f1", "--validate", tmp_path / "second.csv")
    [validation_cut] = result["validation"]["cuts"]
    assert validation_cut["threshold"] == result["cuts"][0]["threshold"]
    assert validation_cut["counts"]["fp"] == (~y_true & (scores + 1 >= validation_cut["threshold"])).sum()


def test_holdout_rows_do_not_affect_the_threshold(report, tmp_path):
    frame = pd.read_csv(FRAUD)
    frame[frame.period == "train"].to_csv(tmp_path / "train.csv", index=False)
    options = ("--score=new_model", "--label=outcome", "--strategy=max f1")
    [validation_cut] = report(FRAUD, *options, "--split=period", "--test=test")["validation"]["cuts"]
    assert validation_cut["threshold"] == report(tmp_path / "train.csv", *options)["cuts"][0]["threshold"]
    assert sum(validation_cut["counts"].values()) == (frame.period == "test").sum()


def test_a_compared_score_does_not_change_the_primary_results(report, tmp_path):
    y_true, scores = sample_binormal(200)
    frame = pd.DataFrame({"a": scores, "b": -scores - sample_binormal(200, 1)[1], "label": y_true})
    frame.loc[:19, "b"] = None
    frame.to_csv(path := tmp_path / "two.csv", index=False)
    single_score_report, two_score_report = (
        report(path, "--score=a", "--at=0"),
        report(path, "--score=a", "--score=b", "--opposite=b", "--at=0"),
    )
    assert [two_score_report[key] for key in ("rows", "auc", "cuts")] == [
        single_score_report[key] for key in ("rows", "auc", "cuts")
    ]
    [comparison] = two_score_report["comparisons"]
    assert comparison["cases"] == 180
    assert comparison["p"] == pytest.approx(delong_test(y_true[20:], scores[20:], -frame.b[20:]).p)


def test_subgroup_metrics_match_scikit_learn(report, tmp_path):
    frame = pd.read_csv(io.StringIO(FRAUD.read_text(encoding="utf-8") + "T0,0.5,0.5,fraud,post,test\n"))
    frame.to_csv(path := tmp_path / "groups.csv", index=False)
    [subgroup_report] = report(
        path, "--score=new_model", "--label=outcome", "--strategy=max youden", "--group=segment"
    )["subgroups"]
    groups = {group["name"]: group for group in subgroup_report["groups"]}
    assert (groups.pop("post")["caveat"], subgroup_report["largest_gap"]["lowest"]) == ("one class only", "phone")
    for name, group in groups.items():
        rows = frame[frame.segment == name]
        y_true = rows.outcome == "fraud"
        assert group["metrics"]["recall"]["value"] == pytest.approx(
            sk.recall_score(y_true, rows.new_model >= group["threshold"])
        )
        fpr, tpr, _ = sk.roc_curve(y_true, rows.new_model)
        group_youden = sk.balanced_accuracy_score(y_true, rows.new_model >= group["own_threshold"], adjusted=True)
        assert group_youden == pytest.approx(max(tpr - fpr))
