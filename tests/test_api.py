"""Tests of `cutline.explore`, the `Study` that it returns, and the study file."""

import copy
import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import cutline
from cutline import InputError, explore
from cutline.metrics import Costs, Setting, bootstrap, choose, decision_curve, delong_test, sweep
from cutline.metrics.strategies.parser import parse_strategy
from cutline.report.tasks import get_task_presenter
from cutline.report.tasks.binary.comparison import build_alternatives
from cutline.study.analyses import list_requested_analyses
from tests.support.helpers import CLINIC, FRAUD, format_scores_csv, sample_binormal

FRAME = pd.read_csv(FRAUD)
FULL_OPTIONS = {
    "score": ["new_model", "old_model"],
    "label": "outcome",
    "at": [0.1],
    "strategy": ["Cheap: min cost", "max f1"],
    "cost_fn": 200,
    "cost_fp": 10,
    "bootstrap": 10,
    "split": "period",
    "test": "test",
    "group": "segment",
    "probabilities": True,
}
FULL_CLI_ARGUMENTS = [
    f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
    for name, values in FULL_OPTIONS.items()
    for value in (values if isinstance(values, list) else [values])
]


def drop_source_fields(report):
    return {key: value for key, value in report.items() if key not in ("file", "command")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    [
        FRAUD,
        FRAME,
        FRAME.astype({"outcome": "category", "new_model": "Float64"}),
        pa.table(FRAME),
        FRAME.to_dict("list"),
        {name: FRAME[name].to_numpy() for name in FRAME},
        FRAME.set_index("segment"),
    ],
    ids=["path", "frame", "typed frame", "Arrow", "lists", "arrays", "index"],
)
def test_every_input_type_gives_the_same_report_as_the_cli(data, report):
    assert drop_source_fields(explore(data, **FULL_OPTIONS).to_dict()) == drop_source_fields(
        report(FRAUD, *FULL_CLI_ARGUMENTS)
    )


def test_tables_figures_and_repr():
    study = explore(FRAME, **FULL_OPTIONS)
    y_true, y_pred = FRAME.outcome == "fraud", FRAME.new_model >= study.rule.threshold
    assert study.table().set_index("name").recall["Cheap"] == sk.recall_score(y_true, y_pred)
    assert len(study.table("thresholds")) == FRAME.new_model.nunique() + 1
    cases = study.table("cases")
    assert (cases.new_model.tolist(), cases.flagged.tolist()) == (FRAME.new_model.tolist(), y_pred.tolist())
    assert study.table("subgroups")["counts.tp"].sum() == (y_true & y_pred).sum()
    assert all(len(study.table(analysis.key)) for analysis in list_requested_analyses(study.plan))
    figures = study.figures()
    assert len(figures) == 12
    assert isinstance(figures["ROC curve"], go.Figure)
    assert f"* Cheap: {study.rule}. Finds {(y_true & y_pred).sum()} of" in repr(study)
    assert len(repr(study).splitlines()) < 8


@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_predict_applies_the_chosen_rule(lower_is_positive, tmp_path):
    study = explore(CLINIC, at=[400, 550], chosen="Fixed at 550", lower_is_positive=lower_is_positive)
    new_cases = pd.DataFrame({"cell_count": [549, 550, None, 551], "id": 7}, index=list("abcd"))
    new_cases.to_csv(tmp_path / "new.csv", index=False)
    for data in (
        new_cases,
        new_cases.cell_count,
        new_cases.cell_count.to_numpy(),
        [549, 550, None, 551],
        tmp_path / "new.csv",
    ):
        assert study.predict(data).tolist() == [lower_is_positive, True, pd.NA, not lower_is_positive]
    assert study.predict(new_cases).index.equals(new_cases.index)
    with pytest.raises(InputError, match='"many"'):
        study.predict(["1", "many"])


def test_missing_and_censored_cells_in_a_frame_are_read_as_in_a_file():
    frame = pd.DataFrame(
        {"score": [0.5, "<0.01", None, 3, np.nan, 2], "label": ["sick", "well", "sick", "sick", "well", None]}
    )
    json_report = explore(frame, at=0.1).to_dict()
    assert (json_report["cuts"][0]["counts"], json_report["rows"]["left_out"]) == (
        {"tp": 2, "fp": 0, "fn": 0, "tn": 1},
        3,
    )


def test_mutating_the_input_does_not_change_a_study():
    y_true, scores = sample_binormal(100)
    frame, scores_copy = pd.DataFrame({"score": scores, "label": y_true}), scores.copy()
    studies = explore(frame, at=0), explore({"score": scores_copy, "label": y_true}, at=0)
    frame.loc[:, "score"] = scores_copy[:] = 0.0
    assert all(study.table("cases").score.tolist() == scores.tolist() for study in studies)


@pytest.mark.parametrize("make_copy", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_deep_copies_and_pickles_give_the_same_results(make_copy):
    for data in (FRAUD, FRAME):
        study = explore(data, **FULL_OPTIONS)
        assert make_copy(study).to_dict() == study.to_dict()
    assert make_copy(study.rule) == study.rule
    assert choose(explore(CLINIC).sweep, make_copy(parse_strategy("guarantee recall >= 95%"))).threshold == 450.5


def test_two_strategies_with_the_same_name_remain_distinct():
    study = explore(
        CLINIC, strategy=["A: min cost", "A: max precision"], cost_fn=10, cost_fp=1, chosen="A: max precision"
    )
    assert [
        row.cells[-1].is_best
        for row in get_task_presenter(study).build_comparison_section(study, study.listed_outcomes).tables[0].rows
    ] == [
        True,
        False,
        False,
        False,
    ]
    assert study.chosen.value("precision") == 1


def test_a_strategy_may_be_named_like_a_fixed_cut():
    study = explore(
        CLINIC, at=550, strategy=["Fixed at 550: max recall", "Treat no one: max f1"], chosen="Fixed at 550"
    )
    assert study.rule.threshold == 550
    assert len(build_alternatives(study, study.listed_outcomes)) == 5


def test_cached_results_are_not_reused_for_different_data():
    study, fraud_study = explore(CLINIC), explore(FRAUD, score="new_model", label="outcome")
    assert study.auc != replace(study, cases=fraud_study.cases).auc == fraud_study.auc


def test_library_arguments_are_coerced_and_validated():
    y_true, scores = sample_binormal(200)
    result = sweep(y_true, 1 / (1 + np.exp(-scores)))
    assert choose(result, "min cost", Setting(Costs(np.int64(5), np.float32(1)))) == choose(
        result, "min cost", Setting(Costs(5, 1))
    )
    assert [bootstrap_result.strategy for bootstrap_result in bootstrap(result, "max f1", np.int64(5))] == [
        parse_strategy("max f1")
    ]
    with pytest.raises(InputError, match=r"not 1\.5"):
        decision_curve(result, [0.5, 1.5])
    assert cutline.InputError is cutline.metrics.InputError


def test_series_with_differently_ordered_indexes_are_rejected():
    y_true, scores = map(pd.Series, sample_binormal(50))
    shuffled_scores = scores.sample(frac=1, random_state=0)
    for call in (
        lambda: sweep(y_true, shuffled_scores),
        lambda: delong_test(y_true, scores, shuffled_scores),
        lambda: explore({"score": shuffled_scores, "label": y_true}),
    ):
        with pytest.raises(InputError, match="different orders"):
            call()
    assert (
        sweep(y_true, shuffled_scores.reindex(y_true.index)).auc == sweep(y_true.set_axis(range(50, 100)), scores).auc
    )


def test_a_saved_study_gives_the_same_report_and_contains_no_rows(report, tmp_path):
    original_report = report(FRAUD, *FULL_CLI_ARGUMENTS, "--save", path := tmp_path / "s.cutline")
    assert report(FRAUD, "--study", path) == original_report == explore(FRAUD, study=path).to_dict()
    assert path.stat().st_size < 1000
    assert json.loads(path.read_text(encoding="utf-8"))["data"] == original_report["file"]
    overridden_report = report(FRAUD, "--study", path, "--cost-fn=20")
    assert (overridden_report["setting"]["costs"]["fn"], overridden_report["setting"]["costs"]["fp"]) == (20, 10)


def test_a_study_file_loads_embedded_data_or_data_from_its_directory(report, cli, tmp_path):
    for name, seed in (("first.csv", 0), ("second.csv", 1)):
        (tmp_path / name).write_text(format_scores_csv(*sample_binormal(200, seed)), encoding="utf-8")
    study = explore(
        tmp_path / "first.csv", validate=tmp_path / "second.csv", strategy="max f1", save=tmp_path / "bare.cutline"
    )
    study.save(tmp_path / "whole.cutline", with_data=True)
    assert report(tmp_path / "bare.cutline") == study.to_dict()
    (tmp_path / "first.csv").write_text(format_scores_csv(*sample_binormal(200, 2)), encoding="utf-8")
    assert "not beside it unchanged" in cli(tmp_path / "bare.cutline")[2]
    assert report(tmp_path / "whole.cutline") == study.to_dict()
    explore(FRAME, **FULL_OPTIONS).save(tmp_path / "frame.cutline", with_data=True)
    assert drop_source_fields(report(tmp_path / "frame.cutline")) == drop_source_fields(
        report(FRAUD, *FULL_CLI_ARGUMENTS)
    )


def test_a_study_opened_on_different_data_warns_and_lists_the_dropped_options(cli, tmp_path):
    explore(FRAUD, **FULL_OPTIONS, save=tmp_path / "s.cutline")
    FRAME.drop(columns=["segment", "old_model"]).to_csv(tmp_path / "other.csv", index=False)
    status, output, error = cli(tmp_path / "other.csv", "--study", tmp_path / "s.cutline", "--format=json")
    json_report = json.loads(output)
    assert (status, "subgroups" in json_report, json_report["comparisons"], "validation" in json_report) == (
        0,
        False,
        [],
        True,
    )
    for expected_message in (
        'other data, "fraud.csv"',
        'Dropped the comparison with "old_model"',
        "Dropped the subgroups",
    ):
        assert expected_message in error
        assert any(expected_message in note for note in json_report["notes"])
    assert cli(tmp_path / "other.csv", "--study", tmp_path / "s.cutline", "--group=segment")[0] == 2
    assert 'other data, "fraud.csv". There is no column' in cli(CLINIC, "--study", tmp_path / "s.cutline")[2]


def test_saved_thresholds_are_not_applied_to_another_score(report, tmp_path):
    explore(FRAUD, score="new_model", label="outcome", at=0.1, strategy="max f1", save=tmp_path / "s.cutline")
    json_report = report(FRAUD, "--study", tmp_path / "s.cutline", "--score=old_model")
    assert [cut["name"] for cut in json_report["cuts"]] == ["max f1"]
    assert "replace them: at." in json_report["notes"][0]


VERSION_1_STUDY = """{"format": "cutline study", "version": 1, "written_by": "0.2.0",
"data": {"name": "clinic.csv", "sha256": "0"},
"plan": {"score": "cell_count", "label": "diagnosis", "positive": ["sick"], "negative": ["healthy"], "at": ["550"],
"strategy": ["Cheap: min cost"], "slider": "400", "chosen": "Cheap: min cost", "cost_fn": "1000", "cost_fp": "100"}}"""


def test_a_study_file_of_version_1_opens(tmp_path):
    (tmp_path / "s.cutline").write_text(VERSION_1_STUDY, encoding="utf-8")
    study = explore(CLINIC, study=tmp_path / "s.cutline")
    assert (study.chosen.name, study.plan.at, study.plan.slider, study.setting.costs) == (
        "Cheap",
        (550,),
        400,
        Costs(1000, 100),
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (VERSION_1_STUDY[:-20], "damaged or cut off"),
        ("", "damaged or cut off"),
        ("[" * 100_000, "damaged or cut off"),
        ("PK\x03\x04 and no more", "damaged or cut off"),
        ('{"a": 1}', "not a Cutline study"),
        (VERSION_1_STUDY.replace('"version": 1', '"version": 2'), "newer Cutline"),
        (VERSION_1_STUDY.replace('"400"', '{"a": 1}'), "must be a number"),
        (VERSION_1_STUDY.replace('"slider"', '"colour"'), 'no option "colour"'),
        (VERSION_1_STUDY.replace("min cost", "max __import__('os')"), "no metric"),
        (VERSION_1_STUDY.replace('"data"', '"other"'), "which data"),
    ],
)
def test_a_corrupt_or_newer_study_file_gives_a_specific_error(content, expected_message, cli, tmp_path):
    (tmp_path / "s.cutline").write_text(content, encoding="utf-8")
    status, _, error = cli(CLINIC, "--study", tmp_path / "s.cutline")
    assert (status, error.count("\n")) == (2, 1)
    assert expected_message in error


def test_a_compared_score_keeps_its_direction_as_the_main_score(tmp_path):
    frame = FRAME.assign(old_model=-FRAME.old_model)
    explore(frame, score=["new_model", "old_model"], opposite="old_model", label="outcome", save=tmp_path / "s.cutline")
    study = explore(frame, study=tmp_path / "s.cutline", score="old_model")
    assert (study.sweep.auc > 0.5, study.plan.compared_score_directions) == (True, {"new_model": False})


def test_frames_with_nullable_numbers_and_bands(tmp_path):
    frame = FRAME.assign(new_model=FRAME.new_model.astype("Float64"), band=pd.cut(FRAME.old_model, [0, 0.1, 1]))
    study = explore(frame, score="new_model", label="outcome", group="band")
    frame.loc[0, "new_model"] = 9999
    study.save(tmp_path / "s.cutline", with_data=True)
    assert study.table("cases").new_model.max() <= 1
    assert explore(tmp_path / "s.cutline").table("subgroups").name.tolist() == ["(0.0, 0.1]", "(0.1, 1.0]"]


def test_saving_never_overwrites_the_data(cli, tmp_path):
    shutil.copy(CLINIC, path := tmp_path / "data.csv")
    assert cli(path, "--save", path)[0] == 2
    with pytest.raises(InputError, match="overwrite"):
        explore(path, save=path)
    with pytest.raises(InputError, match="overwrite"):
        explore(path).save(path)
    explore(path, save=tmp_path / "s.cutline")
    assert cli(tmp_path / "s.cutline", "--format=csv", "-o", path)[0] == 2
    assert path.read_bytes() == CLINIC.read_bytes()
