"""Run spreadsheet formulas in LibreOffice Calc, started with a temporary profile in a given locale."""

import datetime
import json
import math
import re
import subprocess
import tempfile
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from tests.sql.servers import run_process

SYSTEM_PYTHON = "/usr/bin/python3"
SHUTDOWN_TIMEOUT = 60  # seconds
SPREADSHEET_EPOCH = datetime.datetime(1899, 12, 30)
PROFILE_TEMPLATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale" oor:op="fuse"><value>{locale}</value></prop></item></oor:items>"""


def convert_cell(cell, should_convert_text):
    """Convert `cell` to the value that a spreadsheet stores.

    If `should_convert_text`, convert numerals and #N/A too, as opening a CSV file does.
    """
    match cell:
        case bool():
            return {"formula": f"={str(cell).upper()}()"}
        case "#N/A" if should_convert_text:
            return {"formula": "=NA()"}
        case str() if should_convert_text and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell):
            return float(cell)
        case str() | None:
            return cell or None
        case datetime.date():
            return (datetime.datetime.fromisoformat(cell.isoformat()) - SPREADSHEET_EPOCH) / datetime.timedelta(days=1)
        case int() | float() | Decimal():
            return float(cell) if math.isfinite(cell) else None if math.isnan(cell) else str(cell)


class CalcEngine:
    def __init__(self, code_form, script_process):
        self.code_form, self.script_process = code_form, script_process
        self.version = " ".join(subprocess.check_output(["soffice", "--version"], text=True).split()[:2])

    def run_code(self, code, table, scenario):
        text_columns = {name for name, column in scenario.columns.items() if column.keeps_text}
        rows = [
            [
                convert_cell(cell, scenario.file_format == "csv" and name not in text_columns)
                for name, cell in row.items()
            ]
            for row in table.to_pylist()
        ]
        return self.evaluate_formula(code, rows)

    def evaluate_formula(self, formula, rows):
        print(json.dumps({"rows": rows, "formula": formula}), file=self.script_process.stdin, flush=True)
        return json.loads(self.script_process.stdout.readline())


@contextmanager
def start_calc(code_form, locale, expected_half):
    """Start LibreOffice in `locale`, and yield an engine that runs `code_form`.

    `expected_half` is the text of 1/2 in `locale`. It verifies that the locale was applied.
    """
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "user").mkdir()
        (directory / "user" / "registrymodifications.xcu").write_text(PROFILE_TEMPLATE.format(locale=locale))
        command = ["soffice", "--headless", "--norestore", f"-env:UserInstallation={directory.as_uri()}"]
        with run_process([*command, f"--accept=pipe,name={directory.name};urp;"], directory / "log") as office_process:
            arguments = [SYSTEM_PYTHON, Path(__file__).with_name("calc_script.py"), directory.name]
            with subprocess.Popen(
                arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as script_process:
                engine = CalcEngine(code_form, script_process)
                assert engine.evaluate_formula('=1/2&""', [[0]]) == [expected_half], (
                    f"The locale {locale} was not applied."
                )
                assert engine.evaluate_formula("=1/0", [[0]]) == ["error value"]
                yield engine
            office_process.wait(SHUTDOWN_TIMEOUT)
