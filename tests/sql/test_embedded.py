"""Test the generated code on Python, pandas, SQLite and DuckDB."""

import pytest

from tests.sql.embedded import DuckDBEngine, PandasEngine, PythonEngine, SQLiteEngine
from tests.sql.scenarios import SCENARIOS, SPREADSHEET_FORMS, assert_scenario_decisions


@pytest.mark.slow
@pytest.mark.parametrize("scenario_name", SCENARIOS)
def test_exported_rule_matches_the_study_decisions(scenario_name, tmp_path):
    scenario = SCENARIOS[scenario_name]
    study = scenario.create_study(tmp_path)
    for engine in (PythonEngine(), PandasEngine(), SQLiteEngine(), DuckDBEngine()):
        assert_scenario_decisions(scenario, study, engine)
    assert study.code().withheld.keys() & SPREADSHEET_FORMS == scenario.withheld & SPREADSHEET_FORMS
