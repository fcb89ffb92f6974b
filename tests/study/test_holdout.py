"""The exported rule is the validated rule, and validation uses only held-out cases."""

import json

import numpy as np
import pandas as pd
import pytest

from cutline import InputError, explore
from cutline.metrics import choose, sweep
from cutline.report.sections import manuscript
from tests.support.helpers import CLINIC, FRAUD, sample_binormal

FRAUD_ROWS = pd.read_csv(FRAUD)
FRAUD_COLUMNS = {"score": "new_model", "label": "outcome"}


def make_cohort(row_count, seed, **columns):
    y_true, scores = sample_binormal(row_count, seed, separation=1.5)
    return pd.DataFrame({"score": scores, "label": y_true * 1, **columns})


def test_with_a_split_every_output_uses_the_validated_rule(tmp_path):
    strategy, train = "max specificity if recall >= 90%", FRAUD_ROWS[FRAUD_ROWS.period != "test"]
    expected = choose(sweep(train.outcome, train.new_model), strategy).threshold
    assert expected != explore(FRAUD, **FRAUD_COLUMNS, strategy=strategy).rule.threshold
    study = explore(FRAUD, **FRAUD_COLUMNS, strategy=strategy, split="period", test="test", bootstrap=5)
    study.save(tmp_path / "s.cutline")
    report = study.to_dict()
    assert (
        study.rule.threshold
        == report["cuts"][0]["threshold"]
        == report["validation"]["cuts"][0]["threshold"]
        == expected
    )
    assert study.predict(FRAUD_ROWS).tolist() == (FRAUD_ROWS.new_model >= expected).tolist()
    assert json.loads((tmp_path / "s.cutline").read_text())["locked"]["rule"] == str(expected)
    assert str(expected) in study.code()["Python"]
    apparent_recall = report["bootstrap"]["strategies"][0]["metrics"]["recall"]["apparent"]
    assert apparent_recall == pytest.approx((train.new_model[train.outcome == "fraud"] >= expected).mean())
    assert "chosen on the cases outside the test rows" in manuscript.build_methods_paragraph(study)


def test_a_violated_amount_constraint_is_reported_with_its_value():
    train, holdout = make_cohort(400, 0, amount=10.0), make_cohort(400, 1, amount=10.0)
    holdout.loc[holdout.score < 0, "amount"] = 300.0
    study = explore(train, amount="amount", strategy="max specificity if amount_recall >= 90%", validate=holdout)
    positives = holdout[holdout.label == 1]
    amount_recall = positives.amount[positives.score >= study.rule.threshold].sum() / positives.amount.sum()
    assert f"breached amount found >= 90.0% ({amount_recall:.1%})" in " ".join(study.report().split())
    assert study.to_dict()["validation"]["cuts"][0]["verdict"] == "breached"


@pytest.mark.parametrize(
    ("path", "columns", "is_shuffled"),
    [
        (CLINIC, ["cell_count", "diagnosis"], False),
        (FRAUD, ["new_model", "outcome"], True),
        (FRAUD, ["new_model", "outcome", "amount", "segment"], True),
    ],
)
def test_validation_rows_copied_from_the_training_data_are_rejected(path, columns, is_shuffled):
    rows = pd.read_csv(path)[columns]
    column_options = {"score": columns[0], "label": columns[1]}
    train, held_out_rows = rows[:-1000], rows[-1000:]
    with pytest.raises(InputError, match="same cases"):
        explore(train, **column_options, validate=train.sample(120, random_state=0) if is_shuffled else train[500:620])
    for holdout in (held_out_rows, held_out_rows[:120]):
        assert not any(
            "seem to be" in note
            for note in explore(train, **column_options, validate=holdout).to_dict()["validation"]["notes"]
        )


def test_overlapping_sequential_patient_ids_in_two_files_are_ambiguous():
    train, holdout = make_cohort(500, 0, patient_id=range(1, 501)), make_cohort(800, 1, patient_id=range(1, 801))
    with pytest.raises(InputError, match="same people"):
        explore(train, validate=holdout)
    for fix_options, expected_count in (
        ({"validate_with": "other_people=true"}, 800),
        ({"other_people": True}, 800),
        ({"validate_with": "as_is=patients"}, 300),
    ):
        [cut] = explore(train, validate=holdout, at=1, **fix_options).to_dict()["validation"]["cuts"]
        assert sum(cut["counts"].values()) == expected_count


def test_a_guarantee_allows_for_an_unsampled_positive_case_with_a_large_weight():
    y_true = np.arange(400) < 300
    frame = pd.DataFrame(
        {"score": sample_binormal(400)[1] + 2 * y_true, "label": y_true * 1, "w": np.where(y_true, 1, 30)}
    )
    strategy = "guarantee recall >= 95%"
    [outcome] = explore(frame, weight="w", strategy=strategy).listed_outcomes.values()
    assert "count as 10 independent ones" in outcome.reason
    assert "--weights-by-class" in outcome.reason
    case_control = explore(frame, weight="w", weights_by_class=True, strategy=strategy)
    assert case_control.rule == explore(frame[["score", "label"]], strategy=strategy).rule


def test_overlapping_sequential_patient_ids_across_a_split_are_ambiguous():
    sites = [make_cohort(size, size, patient_id=range(1, size + 1), site=f"site {size}") for size in (500, 800)]
    options = {"data": pd.concat(sites, ignore_index=True), "split": "site", "test": "site 800", "at": 1}
    with pytest.raises(InputError, match="same people"):
        explore(**options)
    for fix_options, expected_count in (({"other_people": True}, 800), ({"as_is": "patients"}, 300)):
        [cut] = explore(**options, **fix_options).to_dict()["validation"]["cuts"]
        assert sum(cut["counts"].values()) == expected_count


def test_a_repeated_row_id_defines_clusters_only_with_a_fold_column():
    frame = pd.concat([make_cohort(size, size, row_id=range(size), part=size) for size in (300, 500)])
    assert explore(frame, score="score", label="label").cases.row_summary.cluster_column is None
    assert (
        explore(frame.rename(columns={"part": "fold"}), score="score", label="label").cases.row_summary.cluster_count
        == 500
    )


def test_with_a_split_thresholds_of_compared_scores_are_chosen_without_the_test_rows():
    strategy, train = "max specificity if recall >= 90%", FRAUD_ROWS[FRAUD_ROWS.period != "test"]
    options = {"score": ["new_model", "old_model"], "label": "outcome", "strategy": [strategy, "rule out 0; rule in 1"]}
    report = explore(FRAUD, **options, split="period", test="test").to_dict()
    [cut] = report["comparisons"][0]["cuts"]
    assert cut["threshold"] == choose(sweep(train.outcome, train.old_model), strategy).threshold
    assert cut["threshold"] != explore(FRAUD, **options).to_dict()["comparisons"][0]["cuts"][0]["threshold"]
    assert ["Chosen on" in " ".join(cut["notes"]) for cut in report["cuts"]] == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_sample_of_the_training_data_is_rejected_without_an_id_column(seed):
    rows = pd.read_csv(CLINIC).drop(columns="patient_id")
    with pytest.raises(InputError, match="same cases"):
        explore(rows, validate=rows.sample(120, random_state=seed))
    shuffled_rows = rows.sample(frac=1, random_state=seed)
    assert "seem to be" not in explore(shuffled_rows[120:], validate=shuffled_rows[:120]).report()
