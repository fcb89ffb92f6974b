import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser.driver import APP_COMMAND, open_page, read_displayed_values, run_server
from tests.support.helpers import ROOT, format_scores_csv, sample_binormal

pytestmark = pytest.mark.browser


def copy_repository(target_directory):
    return shutil.copytree(
        ROOT, target_directory, ignore=shutil.ignore_patterns(".venv", ".git", "build", "*_cache", "*.egg-info")
    )


def test_the_wheel_runs_the_app_and_a_report_outside_the_checkout(open_app, tmp_path):
    source_directory = copy_repository(tmp_path / "source")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source_directory],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"cutline"}
        wheel.extractall(tmp_path / "site")
    shutil.rmtree(source_directory)
    (tmp_path / "mine.csv").write_text(format_scores_csv(*sample_binormal(321)), encoding="utf-8")
    code = "import sys, cutline.cli as cli; assert 'site/cutline' in cli.__file__; sys.exit(cli.main())"
    command, environment = [sys.executable, "-c", code], {"PYTHONPATH": str(tmp_path / "site")}

    result = subprocess.run(
        [*command, "report", "mine.csv", "--format=json"],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    row_counts = json.loads(result.stdout)["rows"]
    assert row_counts["positive"] + row_counts["negative"] == 321
    code = "import cutline; print(cutline.__file__, cutline.explore('mine.csv').sweep.total)"
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert result.stdout.endswith("site/cutline/__init__.py 321\n")

    with (
        (tmp_path / "log").open("w") as log_file,
        run_server([*command, "mine.csv"], "--port", tmp_path, log_file, **environment) as (base_url, _),
    ):
        [key_query] = re.findall(rf"{base_url}/(\?key=\S+)", (tmp_path / "log").read_text(encoding="utf-8"))
        page = open_app(key_query, base_url)
        expect(page.locator(".loaded")).to_contain_text("321 rows used")
        assert "key=" not in page.url
        for unauthorized_path in ("", "?key=guess", page.url.removeprefix(f"{base_url}/")):
            expect(open_app(unauthorized_path, base_url).get_by_text("321 rows")).to_have_count(0)
        open_page(page, "Learn")
        expect(page.get_by_text("One metric, many names")).to_be_visible()


def test_an_uninstalled_clone_runs_its_own_code_under_any_directory_name(open_app, tmp_path):
    clone_directory = copy_repository(tmp_path / "my clone")
    examples_path = clone_directory / "cutline" / "ui" / "state" / "examples.py"
    examples_path.write_text(
        examples_path.read_text(encoding="utf-8").replace("slider=550", "slider=444"), encoding="utf-8"
    )
    with run_server([*APP_COMMAND[:-1], "app.py"], working_directory=clone_directory) as (base_url, _):
        assert read_displayed_values(open_app(base_url=base_url))[0] == 444
