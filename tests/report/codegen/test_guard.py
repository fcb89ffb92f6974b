"""An exported form of the rule is withheld, with a reason, if it cannot reproduce the study's decisions."""

import html
import pickle
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cutline import InputError, explore
from tests.sql.embedded import DuckDBEngine, PythonEngine
from tests.sql.scenarios import (
    FRACTIONS,
    GROUP_CODES,
    LABELS,
    PER_GROUP_OPTIONS,
    SCENARIOS,
    SPREADSHEET_FORMS,
    list_expected_decisions,
)

FORM_TITLES = {"Python", "SQL for PostgreSQL"} | SPREADSHEET_FORMS


def create_percentage_study(directory):
    """Create a study in `directory` whose score in row 7 lacks its percent sign.

    The study excludes that row, but the exported code would read its score as a fraction.
    """
    scores = [f"{fraction:.0%}" for fraction in FRACTIONS]
    scores[5] = "73.219"
    pd.DataFrame({"score": scores, "label": LABELS}).to_csv(path := directory / "data.csv", index=False)
    return explore(path, at=0.5, skip_unreadable=True)


def test_a_mismatch_withholds_every_form_and_names_the_row(tmp_path):
    forms = create_percentage_study(tmp_path).code()
    assert (forms, forms.withheld.keys(), forms.get("Python")) == ({}, FORM_TITLES, None)
    with pytest.raises(InputError, match=r'^The form "Python" is withheld.* 1 row \(first: row 7\).*"score"'):
        forms["Python"]
    with pytest.raises(KeyError):
        forms["Python"]
    assert pickle.loads(pickle.dumps(forms)).withheld == forms.withheld


def test_the_report_shows_the_reason_but_not_the_cell_value(tmp_path):
    study = create_percentage_study(tmp_path)
    section = html.unescape(re.search("The rule as code(.*?)</section>", study.report("html"), re.DOTALL)[1])
    assert section.count(study.code().withheld["Python"]) == 4
    assert "73.219" not in section
    assert "<pre>" not in section


def test_only_spreadsheets_are_withheld_for_scores_that_agree_to_15_digits():
    forms = explore({"score": [0.1, 0.3, 0.1 + 0.2, 0.9], "label": [0, 0, 1, 1]}, at=0.1 + 0.2).code()
    assert forms.withheld.keys() == SPREADSHEET_FORMS
    assert "15 digits" in forms.withheld["Spreadsheet"]


def test_formulas_stay_within_the_limits_of_excel(tmp_path):
    formula = SCENARIOS["130 groups"].create_study(tmp_path).code()["Spreadsheet"]
    assert len(formula) <= 8192
    assert np.cumsum([{"(": 1, ")": -1}.get(char, 0) for char in formula]).max() <= 64
    assert "Excel allows 8,192" in SCENARIOS["200 groups"].create_study(tmp_path).code().withheld["Spreadsheet"]


def test_a_duplicate_column_name_withholds_the_forms_that_use_names(tmp_path):
    (path := tmp_path / "data.csv").write_text("x,x,label\n9,1,0\n8,2,0\n7,3,1\n6,4,1\n")
    forms = explore(path, score="x (column 2)", at=2.5).code()
    assert forms.withheld.keys() == FORM_TITLES - SPREADSHEET_FORMS
    assert "B2>=2.5" in forms["Spreadsheet"]


def test_numerals_stored_as_bytes_withhold_the_rule():
    forms = explore({"score": [b"0.1", b"0.4", b"0.6", b"0.9"], "label": [0, 0, 1, 1]}, at=0.5).code()
    assert "of type binary" in forms.withheld["Python"]


def test_per_class_count_columns_are_exported_but_per_class_score_columns_are_withheld():
    counts = {"sick": [1, 5, 9], "healthy": [9, 5, 1], "level": [1, 2, 3]}
    forms = explore(counts, class_column=["sick", "healthy"], score="level", at=2).code()
    assert set(re.findall(r"\b[A-Z]2\b", forms["Spreadsheet"])) == {"C2"}
    scores = {"sick": [3.5, 4.5, 2.5], "healthy": [1.5, 2.1, 3.1]}
    assert explore(scores, class_column=["sick", "healthy"], at=2).code().withheld.keys() == FORM_TITLES


def test_a_value_label_gets_the_threshold_of_its_code(tmp_path):
    study = SCENARIOS["groups: SPSS labelled codes"].create_study(tmp_path)
    threshold = study.rule.get_group_rule("North").threshold
    rows = pa.table({"score": [threshold, threshold - 0.001], "site": ["north"] * 2})
    assert PythonEngine().run_code(study.code()["Python"], rows, None) == [True, False]


ENGINE_SCENARIOS = [
    "plain, at 0.7",
    "lower is positive, per group",
    "decimal commas, grey zone",
    "infinities, at 0.7",
    "float32, at 0.7",
    "decimal type, per group",
    "boolean, at 1",
    "groups: dotted I",
    "groups: categorical",
    "groups: datetimes",
    "groups: float32 bands",
    "groups: day-first dates",
]


@pytest.mark.slow
@pytest.mark.parametrize("engine", [duckdb.from_arrow, lambda table: pl.from_arrow(table).lazy()])
@pytest.mark.parametrize("name", ENGINE_SCENARIOS)
def test_out_of_core_data_gets_the_same_decisions(name, engine, tmp_path):
    scenario = SCENARIOS[name]
    table, in_memory_study = scenario.list_tables()[0], scenario.create_study(tmp_path)
    options = {key: value for column in scenario.columns.values() for key, value in column.options.items()}
    study = explore(engine(table), score="score", label="label", dialect="duckdb", **options, **scenario.rule)
    assert study.cases.unresolved_bins
    actual = DuckDBEngine().run_code(study.code()["SQL for DuckDB"], table, scenario)
    assert actual == list_expected_decisions(in_memory_study)


def create_long_table(last_score, last_site):
    """Create a table whose last row holds `last_score` and `last_site`.

    That row is beyond the first 10,000, which are the only rows that Cutline fetches from an engine.
    """
    scores, sites = list(map(str, np.tile(FRACTIONS, 50))), np.array(list("wxyz"))[np.tile(GROUP_CODES, 50)].tolist()
    return pa.table(
        {"score": [*scores[:-1], last_score], "site": [*sites[:-1], last_site], "label": np.tile(LABELS, 50)}
    )


@pytest.mark.parametrize(("score", "site"), [("\t0.35", "w"), ("inf", "w"), ("0.35", "W\t")])
def test_a_value_format_first_seen_after_the_sampled_rows_gets_a_decision(score, site):
    table = create_long_table(score, site)
    study = explore(duckdb.from_arrow(table), score="score", dialect="duckdb", **PER_GROUP_OPTIONS)
    assert study.rule.get_group_rule("w").threshold < 0.35 < study.rule.fallback.threshold
    assert DuckDBEngine().run_code(study.code()["SQL for DuckDB"], table, None)[-1] == 1


def test_a_cell_that_only_the_engine_parses_withholds_the_rule():
    study = explore(duckdb.from_arrow(create_long_table("1_0", "w")), score="score", at=0.5)
    assert study.code().withheld.keys() == FORM_TITLES
