"""Synthetic files in the formats that models and labs write.

Each yields the AUC of the clean data, either directly or after applying a suggested fix for an ambiguity.
"""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pyreadstat
import pytest
from sklearn.metrics import roc_auc_score

from cutline import InputError, explore
from cutline.exceptions import AmbiguousInputError
from cutline.io.detection.score_and_label import find_score_candidates
from cutline.report.figures.axis import get_axis
from tests.support.helpers import CLINIC, build_zip, edit_zip_member, load_csv, write_to_bytes
from tests.support.real_world_files import (
    AGE,
    AMBIGUOUS_FILES,
    AUC,
    CONFIDENCE,
    DIAGNOSES,
    DIPSTICK_GRADES,
    FRAME,
    GRADE_AUC,
    IS_POSITIVE,
    LATENT_SCORES,
    PREDICTED,
    RISK,
    RISK_GRADE,
    SENTIMENT_LABELS,
    Y,
    build_csv,
    format_probability_pairs,
    format_rows,
)


def load_with_fixes(content, *fix_prefixes, **read_options):
    """Load `content`, applying in turn the suggested fix whose text starts with each of `fix_prefixes`.

    Each fix must be offered, and no other ambiguity may be raised.
    """
    for prefix in fix_prefixes:
        with pytest.raises(InputError) as exc_info:
            load_csv(content, **read_options)
        [fix] = [fix for fix in exc_info.value.fixes if fix.text.startswith(prefix)]
        read_options |= fix.option_values
    return load_csv(content, **read_options)


UNAMBIGUOUS_FILES = {
    "a prediction by name": build_csv(y_pred=PREDICTED, outcome=Y, probability=RISK),
    "a prediction that is a cut": build_csv(label=Y, flag=PREDICTED, score=RISK),
    "a list": build_csv(label=Y, probs=format_probability_pairs("[{} {}]")),
    "a list with commas": build_csv(label=Y, prediction=PREDICTED, probability=format_probability_pairs("[{},{}]")),
    "a list of one": build_csv(y_true=Y, output=format_rows("[[{}]]", RISK)),
    "a tensor": build_csv(label=format_rows("tensor({})", Y), score=format_rows("tensor({}, device='cuda:0')", RISK)),
    "a tensor of two": build_csv(label=Y, out=format_probability_pairs("tensor([{}, {}], grad_fn=<SoftmaxBackward0>)")),
    "NumPy scalars": build_csv(label=Y, p=format_probability_pairs("[np.float32({}), np.float32({})]")),
    "a tuple": build_csv(label=Y, p=format_probability_pairs("({}, {})")),
    "a Spark vector": build_csv(label=Y, p=format_probability_pairs('{{"type":1,"values":[{},{}]}}')),
    "a Spark vector in Parquet": write_to_bytes(
        lambda buffer: parquet.write_table(
            pa.table({"label": Y, "probability": [{"type": 1, "values": [1 - p, p]} for p in RISK]}), buffer
        )
    ),
    "JSON lists": "\n".join(json.dumps({"label": int(y), "probs": [1 - p, p]}) for y, p in zip(Y, RISK, strict=True)),
    "a JSON array of lists": json.dumps([{"label": int(y), "probs": [1 - p, p]} for y, p in zip(Y, RISK, strict=True)]),
    "a measure named like a row number": build_csv(FeNO=RISK, asthma=Y),
    "a measure named like the truth": build_csv(**{"Observed value": RISK, "disease": Y}),
    "a label named like a row number": build_csv(marker=RISK, cancer_yes_no=Y),
    "a constant column": build_csv(marker=RISK, hospital="A", sepsis=Y),
    "stars": build_csv(actual=Y, p=[f"{'*' * (p > 0.5)}{p}" for p in RISK.tolist()]),
    "a unit": build_csv(crp=format_rows("{} mg/L", RISK), diagnosis=DIAGNOSES),
    "a unit with a decimal comma": build_csv(crp=[f"{p}µg/l".replace(".", ",") for p in RISK], diagnosis=DIAGNOSES),
    "aligned": FRAME.to_string(index=False),
    "aligned, with an index": FRAME.to_string(),
    "aligned, with spaces in cells": "state        score\n"
    + "\n".join(format_rows("{:<13}{}", np.where(IS_POSITIVE, "cancer", "no cancer"), RISK)),
    "a comment for a header": write_to_bytes(lambda buffer: np.savetxt(buffer, FRAME, header="label score")),
    "a comment and commas": write_to_bytes(
        lambda buffer: np.savetxt(buffer, FRAME, header="label,score", delimiter=",")
    ),
    "Markdown": FRAME.to_markdown(index=False),
    "a grid": FRAME.to_markdown(index=False, tablefmt="psql"),
    "box drawing": FRAME.to_markdown(index=False, tablefmt="fancy_grid") + "\n(120 rows)\n",
    "underlined": FRAME.to_markdown(index=False, tablefmt="simple"),
    "joined files": FRAME[:50].to_csv(index=False) + "\ufeff" + FRAME[50:].to_csv(index=False),
    "a zipped CSV": build_zip(**{"data/a.csv": FRAME.to_csv(index=False), "__MACOSX/._a.csv": "x"}),
    "an address": FRAME.assign(address=["1 High St\nNewtown, AB, 12345", *"x" * 119]).to_csv(index=False),
    "a long cell": FRAME.assign(text=["a " * 70_000, *"x" * 119]).to_csv(index=False),
    "one decimal comma": FRAME.to_csv(index=False, sep=";").replace("0.", "0,", 1),
    "one decimal point": FRAME.to_csv(index=False, sep=";", decimal=",").replace("0,", "0.", 1),
    "N in an unused column": FRAME.assign(seen=[""] * 100 + ["N"] * 20).to_csv(index=False),
    "total in an unused column": FRAME.assign(kind=["part"] * 118 + ["total"] * 2).to_csv(index=False),
    "patients called Min and Max": FRAME.assign(name=[*format_rows("P{}", range(118)), "Min", "Max"]).to_csv(
        index=False
    ),
    "a real total": FRAME.assign(id=format_rows("P{}", range(120))).to_csv(index=False)
    + f"{Y.sum()},{RISK.sum()},Total\n0,0,Min\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("content", UNAMBIGUOUS_FILES.values(), ids=UNAMBIGUOUS_FILES)
def test_an_unambiguous_file_yields_the_expected_auc(content):
    dataset = load_csv(content)
    assert (dataset.sweep.total, dataset.row_summary.excluded_count) == (120, 0)
    assert dataset.sweep.auc == pytest.approx(AUC)


@pytest.mark.slow
@pytest.mark.parametrize(("content", "fix_prefixes", "expected_auc"), AMBIGUOUS_FILES.values(), ids=AMBIGUOUS_FILES)
def test_an_ambiguous_file_yields_the_expected_auc_after_its_suggested_fixes(
    content, fix_prefixes, expected_auc, tmp_path
):
    dataset = load_with_fixes(content, *fix_prefixes)
    assert (dataset.sweep.auc, dataset.sweep.total) == (pytest.approx(expected_auc), 120)
    (tmp_path / "file").write_bytes(bytes(dataset.source.data))
    study = explore(tmp_path / "file", **dataset.read_options.to_keywords(), bootstrap=2)
    assert study.sweep.auc == dataset.sweep.auc
    assert all(study.report(output_format) for output_format in ("text", "json", "csv", "html"))


def test_specifying_other_columns_does_not_suppress_an_ambiguity():
    with pytest.raises(AmbiguousInputError, match="prediction_label"):
        load_csv(AMBIGUOUS_FILES["PyCaret 3"][0], score="prediction_score", label="churn", positive=1)
    with pytest.raises(AmbiguousInputError, match="patients"):
        load_csv(AMBIGUOUS_FILES["a count by another name"][0], score="score", label="label")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (build_csv(customer_id=range(120), prediction=PREDICTED, probability=RISK), "no column holds true labels"),
        (build_csv(prediction=PREDICTED, probability=RISK, sex=np.resize(["M", "F"], 120)), "looks like a prediction"),
        (build_csv(label=SENTIMENT_LABELS[PREDICTED], score=CONFIDENCE), "may be a model's prediction"),
        (build_csv(crp=["5 mg/dL", *format_rows("{} mg/L", RISK[1:])], diagnosis=DIAGNOSES), '"mg/L" and "mg/dL"'),
        (build_csv(age=AGE, result=format_rows("{}|ok", RISK), diagnosis=DIAGNOSES), '"result"'),
        (build_csv(profit=format_rows("({})", RISK), diagnosis=DIAGNOSES), "cannot be read"),
        (build_csv(score=2**53 + Y, label=Y), "told apart"),
        (write_to_bytes(pd.DataFrame({"score": 2**60 + Y, "label": Y}).to_parquet), "told apart"),
        (
            write_to_bytes(lambda buffer: FRAME.assign(score=[True, *RISK[1:]]).to_excel(buffer, index=False)),
            '"true" in row 2',
        ),
    ],
    ids=range(9),
)
def test_input_that_would_be_misread_raises_an_error(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_csv(content)


@pytest.mark.parametrize("codes", [[-999], [999], [998, 999], [-1], [9999.99]])
def test_a_missing_value_code_is_ambiguous(codes):
    content = build_csv(crp=np.append(100 * RISK[:-6], np.resize(codes, 6)), diagnosis=DIAGNOSES)
    dataset = load_with_fixes(content, "Yes")
    assert (dataset.sweep.auc, dataset.row_summary.excluded_count) == (
        pytest.approx(roc_auc_score(Y[:-6], RISK[:-6])),
        6,
    )
    assert load_with_fixes(content, "No").sweep.total == 120


@pytest.mark.parametrize(
    "scores",
    [np.minimum(1100 * RISK, 999).round(), RISK_GRADE - 1, RISK_GRADE + 5, np.append(1500 * RISK[3:], [999] * 3)],
)
def test_a_code_like_value_close_to_other_scores_is_a_score(scores):
    assert load_csv(build_csv(crp=scores, diagnosis=DIAGNOSES)).sweep.total == 120


def test_excluding_rows_is_not_suggested_if_it_would_bias_the_result(cli, tmp_path):
    (tmp_path / "ct.csv").write_text(AMBIGUOUS_FILES["a word beyond the numbers"][0], encoding="utf-8")
    error = cli(tmp_path / "ct.csv")[2]
    assert f"{(~IS_POSITIVE & (RISK < 0.2)).sum()} of {(~IS_POSITIVE).sum()} healthy cases" in error
    assert ("--lowest=Undetected" in error, "skip" in error) == (True, False)


@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_a_rule_is_formatted_with_grades_titers_and_units(lower_is_positive):
    operator, y_true = "<=" if lower_is_positive else ">=", lower_is_positive != IS_POSITIVE
    for scores, options, threshold, expected_text in (
        (DIPSTICK_GRADES, {"order": ["neg", "trace", "1+", "2+", "3+"]}, "1+", "1+"),
        (format_rows("1:{}", 20 * 2**RISK_GRADE), {}, "1:80", "1:80"),
        (format_rows("{} mg/L", RISK_GRADE), {}, 2, "2 mg/L"),
    ):
        study = explore(
            {"score": scores, "label": y_true},
            at=threshold,
            strategy="max youden",
            lower_is_positive=lower_is_positive,
            **options,
        )
        assert str(study.pinned_cuts[0].rule) == f"{operator} {expected_text}"
        assert (
            study.pinned_cuts[0].counts.predicted_positives
            == (RISK_GRADE <= 2 if lower_is_positive else RISK_GRADE >= 2).sum()
        )
        assert study.predict(list(scores)).sum() == study.chosen.counts.predicted_positives
        assert all(
            study.cases.scale.parse_threshold(study.sweep.format_threshold(stop), lower_is_positive) == stop
            for stop in get_axis(study).stops[1:-1]
        )
    assert "score (mg/L)" in study.report("html")
    with pytest.raises(InputError, match="mg/dL"):
        study.predict(["5 mg/dL"])


def test_predict_reads_a_confidence_as_the_study_did():
    frame = pd.read_csv(io.StringIO(AMBIGUOUS_FILES["PyCaret 3"][0]))
    assert explore(frame, confidence_in="prediction_label", at=0.3).predict(frame).tolist() == (RISK >= 0.3).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("file_format", ["sav", "dta", "xport"])
def test_spss_stata_and_sas_files_are_read(file_format, tmp_path):
    frame = pd.DataFrame(
        {
            "marker": [-9, *RISK[1:]] if file_format == "sav" else [None, *RISK[1:]],
            "dx": Y if file_format == "xport" else 2 - Y,
        }
    )
    options = {"variable_value_labels": {"dx": {1: "sick", 2: "healthy"}}} if file_format != "xport" else {}
    options |= {"missing_ranges": {"marker": [-9]}} if file_format == "sav" else {}
    getattr(pyreadstat, f"write_{file_format}")(frame, tmp_path / "file", **options)
    for study in (explore(tmp_path / "file"), explore(tmp_path / "file", positive=1)):
        assert (study.sweep.auc, study.cases.row_summary.excluded_count) == (
            pytest.approx(roc_auc_score(Y[1:], RISK[1:])),
            1,
        )
    with pytest.raises(InputError, match=r"cannot be opened|damaged|no rows"):
        load_csv((tmp_path / "file").read_bytes()[:300])


def test_a_partitioned_parquet_directory_is_read(report, tmp_path):
    FRAME.assign(site=np.resize(["north", "south"], 120)).to_parquet(tmp_path / "scores", partition_cols=["site"])
    (tmp_path / "scores" / "_SUCCESS").touch()
    result = report(tmp_path / "scores", "--group=site", "--at=0.5")
    assert (result["auc"]["value"], len(result["subgroups"][0]["groups"])) == (pytest.approx(AUC), 2)


def test_group_values_are_read_as_text_including_na():
    content = build_csv(
        score=RISK, label=Y, version=np.resize(["1.1", "1.10", "1.2"], 120), region=np.resize(["NA", "EU"], 120)
    )
    study = explore(load_csv(content).source, group="version", split="region", test="EU", at=0.5)
    assert study.table("subgroups").name.tolist() == ["1.1", "1.10", "1.2"]
    assert study.to_dict()["validation"]["chosen_on"] == "the other 60 cases"


@pytest.mark.parametrize("file_format", ["xlsx", "ods"])
def test_hidden_rows_produce_a_warning(file_format):
    if file_format == "xlsx":
        workbook = openpyxl.load_workbook(
            io.BytesIO(write_to_bytes(lambda buffer: FRAME.to_excel(buffer, index=False)))
        )
        workbook.active.row_dimensions[5].hidden = True
        content = write_to_bytes(workbook.save)
    else:
        original_content = write_to_bytes(lambda buffer: FRAME.to_excel(buffer, engine="odf", index=False))
        content = edit_zip_member(
            original_content,
            "content.xml",
            lambda xml: xml.replace(b"<table:table-row", b'<table:table-row table:visibility="filter"', 1),
        )
    assert "hides 1 row" in load_csv(content).row_summary.warnings[0]


def test_the_cases_table_preserves_input_values(cli, tmp_path):
    records = [
        {"id": 2**63 + index, "seen": "2024-01-02T03:04:05", "tags": ["a"], "score": index, "label": index % 2}
        for index in range(4)
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    _, second_row, *_ = csv.DictReader(io.StringIO(cli(tmp_path / "a.jsonl", "--format=csv", "--table=cases")[1]))
    assert (second_row["id"], second_row["seen"], second_row["tags"]) == (
        str(2**63 + 1),
        "2024-01-02T03:04:05",
        '["a"]',
    )


def test_a_column_with_leading_blanks_is_a_candidate_score():
    content = build_csv(score=np.tile(RISK, 4), label=np.tile(Y, 4), late=[None] * 360 + list(RISK))
    assert "late" in find_score_candidates(load_csv(content).table)


def test_an_encoding_other_than_utf8_is_reported():
    content = build_csv(stężenie=RISK, diagnoza=Y).encode("iso-8859-2")
    assert "iso8859-2" in load_csv(content, encoding="iso-8859-2").row_summary.notes[0]


@pytest.mark.parametrize("options", ["text", "json", "html", "csv", "csv --table=thresholds", "csv --table=cases"])
def test_every_output_names_the_score_the_label_and_the_class(cli, options):
    output = cli(CLINIC, "--format", *options.split())[1]
    assert all(name in output for name in ("cell_count", "diagnosis", "sick"))


@pytest.mark.slow
@pytest.mark.parametrize("buffering", [[], ["-u"]])
def test_a_short_write_is_a_failure(buffering, tmp_path):
    pytest.importorskip("resource", reason="Windows has no RLIMIT_FSIZE")
    code = (
        "import resource, signal, sys; from cutline.cli import main; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); sys.exit(main())"
    )
    with (tmp_path / "out").open("w") as output:
        process = subprocess.run(
            [sys.executable, "-B", *buffering, "-c", code, "report", CLINIC],
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
    assert (process.returncode, process.stderr) == (2, "cutline: The output was cut short: File too large.\n")


def capture_ambiguity(content, **read_options):
    with pytest.raises(AmbiguousInputError) as exc_info:
        load_csv(content, **read_options)
    return exc_info.value


@pytest.mark.parametrize("name", ["label", "decision", "Vorhersage", "prediction(Survived)", "pred1"])
def test_a_single_prediction_column_is_not_used_as_the_true_label(name):
    assert capture_ambiguity(build_csv(score=RISK, **{name: PREDICTED})).option == "label"


@pytest.mark.parametrize(("code", "row_count"), [(-1000, 5), (-999.25, 5), (-2, 5), (-999, 1), (999, 12)])
def test_a_missing_value_code_is_ambiguous_inside_or_outside_the_score_range(code, row_count):
    skewed_scores = np.exp(2 * LATENT_SCORES + 5).round(1)
    assert skewed_scores.max() > 999
    content = build_csv(marker=np.where(np.arange(120) < row_count, code, skewed_scores), disease=Y)
    assert load_with_fixes(content, "Yes").sweep.total == 120 - row_count


@pytest.mark.parametrize("name", ["Häufigkeit", "weight", "No.", "patient no"])
def test_a_frequency_table_is_ambiguous_regardless_of_its_column_names(name):
    frequencies = pd.DataFrame({"rating": RISK_GRADE, "disease": Y}).value_counts().rename(name).reset_index()
    content = frequencies.assign(pct=frequencies[name] / 1.2, site_id=1).to_csv(index=False)
    assert load_with_fixes(content, "Yes", score="rating", label="disease").sweep.auc == pytest.approx(GRADE_AUC)


def test_a_column_with_leading_text_values_is_a_candidate_score():
    content = build_csv(Ct=["Undetermined"] * 360 + RISK.tolist(), glucose=np.tile(AGE + 0.5, 4), outcome=np.tile(Y, 4))
    assert "Ct" in [fix.text for fix in capture_ambiguity(content).fixes]


def test_a_missing_value_token_can_be_ranked_highest():
    content = build_csv(Cq=np.where(RISK_GRADE == 0, "N/A", -RISK), label=Y)
    dataset = load_csv(content, highest=["N/A"], lower_is_positive=True)
    assert dataset.sweep.auc == pytest.approx(roc_auc_score(Y, np.where(RISK_GRADE == 0, -1, RISK)))


def test_a_column_of_mixed_units_is_ambiguous():
    content = build_csv(value=RISK, unit=np.where(AGE > 50, "mg/dL", "mmol/L"), label=Y)
    assert "mmol/L" in str(capture_ambiguity(content))
    assert load_with_fixes(content, "Yes").sweep.total == 120


def test_an_extra_cell_in_every_row_is_an_error():
    content = "id,score,label\n" + "\n".join(format_rows("P{},{},{}", range(120), RISK, Y)).replace(".", ",")
    with pytest.raises(InputError, match="should have 3 cells"):
        load_csv(content)


def test_a_confidence_column_is_detected_in_a_sorted_file():
    frame = pd.DataFrame({"truth": Y, "output": PREDICTED, "score": CONFIDENCE}).loc[[*range(120)] * 9]
    assert load_with_fixes(frame.sort_values("truth").to_csv(index=False), "The confidence").sweep.auc == pytest.approx(
        AUC
    )
