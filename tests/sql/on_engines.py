"""Test the generated code on PostgreSQL, MySQL, Spark and LibreOffice. Only `make test-sql` collects this file."""

from functools import partial

import pytest

from tests.sql.calc import start_calc
from tests.sql.scenarios import SCENARIOS, assert_scenario_decisions
from tests.sql.servers import start_mysql, start_postgresql, start_spark

ENGINE_FACTORIES = {
    "PostgreSQL": start_postgresql,
    "MySQL": start_mysql,
    "Spark": start_spark,
    "LibreOffice en-US": partial(start_calc, "Spreadsheet", "en-US", "0.5"),
    "LibreOffice de-DE": partial(start_calc, "Spreadsheet with decimal commas", "de-DE", "0,5"),
}


@pytest.fixture(scope="module")
def row_counts():
    return {}


@pytest.fixture(scope="module", params=ENGINE_FACTORIES)
def engine(request, row_counts):
    with ENGINE_FACTORIES[request.param]() as running_engine:
        scenario_row_counts = row_counts[running_engine] = []
        yield running_engine
    summary = (
        f"{len(scenario_row_counts) - scenario_row_counts.count(0)} rules matched on "
        f"{sum(scenario_row_counts):,} rows, {scenario_row_counts.count(0)} withheld"
    )
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\n{request.param} ({running_engine.version}): {summary}")


@pytest.mark.parametrize("scenario_name", SCENARIOS)
def test_exported_rule_matches_the_study_decisions(scenario_name, engine, row_counts, tmp_path):
    scenario = SCENARIOS[scenario_name]
    row_counts[engine].append(assert_scenario_decisions(scenario, scenario.create_study(tmp_path), engine))
