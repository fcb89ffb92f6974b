import json

import pytest
from hypothesis import HealthCheck, settings

from cutline.cli import main

settings.register_profile(
    "quick", max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def cli(capsys):
    """Return a function that runs `cutline report` and returns its exit status, stdout and stderr."""

    def run_report(*arguments):
        status = main(["report", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run_report


@pytest.fixture
def report(cli):
    def run_json_report(*arguments):
        status, output, error = cli(*arguments, "--format=json")
        assert status == 0, error
        return json.loads(output, parse_constant=pytest.fail)

    return run_json_report
