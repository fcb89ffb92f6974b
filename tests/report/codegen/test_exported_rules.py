"""The exported Python and SQL return the same decisions as `Study.predict`."""

import csv
import io
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cutline import explore
from tests.support.generated_code import generate_dialect_sql
from tests.support.visit_data import make_visits_frame

BASE_FRAME = make_visits_frame(150).replace({"South": "Côte d'Or"})
RISK = expit(BASE_FRAME.score - 1).round(2)
ROW_INDEX_MOD_11 = np.arange(150) % 11
SCORE_VARIANTS = {
    "plain": (BASE_FRAME.assign(score=BASE_FRAME.score.where(ROW_INDEX_MOD_11 > 0)), {}),
    "lower": (BASE_FRAME.assign(score=-BASE_FRAME.score.where(ROW_INDEX_MOD_11 > 0)), {"lower_is_positive": True}),
    "codes and words": (
        BASE_FRAME.assign(
            score=np.select(
                [ROW_INDEX_MOD_11 == 0, ROW_INDEX_MOD_11 == 1, ROW_INDEX_MOD_11 == 2, ROW_INDEX_MOD_11 == 3],
                ["-999", "High", "NaN", "inf"],
                BASE_FRAME.score.astype(str),
            )
        ),
        {"missing": "-999", "highest": "high"},
    ),
    "grades": (
        BASE_FRAME.assign(
            score=np.array(["neg", "Trace", "1+", "2+", ""])[
                np.where(ROW_INDEX_MOD_11, np.digitize(BASE_FRAME.score, [0, 1, 2]), 4)
            ]
        ),
        {"order": "neg,trace,1+,2+"},
    ),
    "confidence": (
        BASE_FRAME.assign(
            score=np.maximum(RISK, 1 - RISK).round(2), call=np.where(ROW_INDEX_MOD_11, (RISK >= 0.5) * 1, np.nan)
        ),
        {"confidence_in": "call"},
    ),
}
RULE_OPTIONS = {
    "one line": {"strategy": "max f1"},
    "a grey zone": {"strategy": "rule out max specificity if recall >= 85%; rule in max recall if specificity >= 75%"},
    "by text": {"strategy": "max youden per group", "group": "site"},
    "by band": {"strategy": "max youden per group", "group": "age", "bands": "40,70"},
    "by period": {"strategy": "max youden per group", "group": "seen", "bands": "quarter"},
}


def build_study_and_decisions(score_variant, rule_name, path):
    data, read_options = SCORE_VARIANTS[score_variant]
    data.to_csv(path, index=False)
    study = explore(path, score="score", label="label", **read_options, **RULE_OPTIONS[rule_name])
    return study, [None if decision is pd.NA else decision for decision in study.predict(path)]


@pytest.mark.slow
@pytest.mark.parametrize("rule_name", RULE_OPTIONS)
@pytest.mark.parametrize("score_variant", SCORE_VARIANTS)
def test_exported_python_and_sql_match_predict(score_variant, rule_name, tmp_path):
    study, expected = build_study_and_decisions(score_variant, rule_name, path := tmp_path / "data.csv")
    assert len(set(expected)) == 3 + (rule_name == "a grey zone")
    namespace = {}
    exec(study.code()["Python"], namespace)
    decide = namespace.get("is_flagged") or namespace["zone"]
    typed_frame, text_frame = (
        pd.read_csv(path).convert_dtypes(),
        pd.DataFrame(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8")))),
    )
    for data in (typed_frame, text_frame):
        assert [decide(row) for _, row in data.iterrows()] == expected
        with closing(sqlite3.connect(":memory:")) as database:
            data.to_sql("t", database)
            assert [
                decision for (decision,) in database.execute(f"SELECT {generate_dialect_sql(study, 'sqlite')} FROM t")
            ] == expected
        assert [
            decision
            for (decision,) in duckdb.sql(f"SELECT {generate_dialect_sql(study, 'duckdb')} FROM data").fetchall()
        ] == expected


def test_nan_is_undecided_and_a_misspelled_column_is_an_error():
    study = explore(BASE_FRAME, at=1)
    assert duckdb.sql(
        f"SELECT {generate_dialect_sql(study, 'duckdb')} FROM (SELECT 'NaN'::DOUBLE AS score)"
    ).fetchall() == [(None,)]
    with closing(sqlite3.connect(":memory:")) as database, pytest.raises(sqlite3.OperationalError):
        database.execute(f"SELECT {generate_dialect_sql(study, 'sqlite')} FROM (SELECT 1 AS scor)")


def test_the_formula_matches_the_locale_and_references_the_first_data_row(tmp_path):
    BASE_FRAME.to_parquet(path := tmp_path / "data.parquet")
    *_, decimal_point_formula, decimal_comma_formula = explore(path, at=0.5).code().values()
    assert decimal_point_formula == '=IF(NOT(ISNUMBER(A2)), "", IF(A2>=0.5, 1, 0))'
    assert decimal_comma_formula == '=IF(NOT(ISNUMBER(A2)); ""; IF(A2>=0,5; 1; 0))'
