"""The command line: errors, output files and imports."""

import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from cutline.report.document.reproduce_command import quote_shell_argument
from tests.support.helpers import CLINIC, ROOT, sample_binormal


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("data.csv", ["--format=html", "--group=day", "--bands=week", "--bootstrap=20"]),
        ("data.xlsx", ["--format=csv", "--table=cases"]),
        ("data.parquet", ["--format=json", "--table=cases"]),
        ("data.dta", ["--group=day", "--bands=month"]),
        ("parts", ["--group=site"]),
    ],
)
def test_the_console_script_prints_the_same_report_as_main(cli, tmp_path, name, options):
    y_true, scores = sample_binormal(90)
    frame = pd.DataFrame({"score": scores, "label": y_true * 1, "site": ["a", "b", None] * 30})
    frame = frame.assign(
        day=pd.date_range("2024-01-01", periods=90, unit="ns"), score=frame.score.where(frame.index != 5)
    )
    (tmp_path / "parts").mkdir()
    for path in ("data.csv", "parts/0.csv"):
        frame.to_csv(tmp_path / path, index=False)
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    nanosecond_timestamps = pa.array(frame.day + pd.Timedelta(1, "ns"))
    nested_columns = {
        "list": pa.FixedSizeListArray.from_arrays(nanosecond_timestamps, 1),
        "record": pa.StructArray.from_arrays([nanosecond_timestamps], ["at"]),
    }
    parquet.write_table(pa.table({**frame, **nested_columns}), tmp_path / "data.parquet")
    frame.to_stata(tmp_path / "data.dta", write_index=False)
    code = "import sys; from cutline.cli import run; sys.exit(run())"
    command = [sys.executable, "-c", code, "report", tmp_path / name, *options]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert (process.returncode, process.stdout) == (0, cli(tmp_path / name, *options)[1]), process.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--score=cell_cuont", 'Did you mean "cell_count"'),
        ("--cost-fn=lots", "must be a number"),
        ("--prevalence=5", "between 0 and 1"),
        ("--strategy='min cost'", "--cost-fn"),
        ("--positive=ill", "No row has the label"),
        ("--bootstrap=-1", "between 0 and"),
        ("--group=patient_id", "different values"),
        ("--probabilities", "between 0 and 1"),
        ("--validate=none.csv", "Cannot read"),
        ("--split=site --test=west", '"north"'),
        ("--format=pdf", "--format"),
        ("--encoding=rot13", "no encoding"),
        ("--at=nan", "must be a number"),
        ("-o /no/such/folder/x", "Cannot write"),
        ("--format=csv --group=site", "cannot hold"),
        (f"--validate={shlex.quote(str(CLINIC))}", "test nothing"),
        ("--chosen=Best", "No possible cut"),
    ],
)
def test_invalid_options_exit_with_a_single_line_error(cli, options, expected_message):
    status, output, error = cli(CLINIC, *shlex.split(options))
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert expected_message in error


def test_output_never_overwrites_the_input(cli, tmp_path):
    shutil.copy(CLINIC, path := tmp_path / "data.csv")
    (tmp_path / "link.csv").hardlink_to(path)  # a symbolic link requires extra privileges on Windows
    assert cli(path, "-o", tmp_path / "link.csv")[0] == 2
    assert path.read_bytes() == CLINIC.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("output_format", ["text", "json"])
@pytest.mark.parametrize(("strategy", "expected"), [("max f1", set()), ("max specificity if recall >= 95%", {"scipy"})])
def test_a_small_report_imports_no_heavy_library_except_scipy_for_a_forecast(output_format, strategy, expected):
    code = (
        "import sys; from cutline.cli import main; main(); "
        "print({'streamlit', 'plotly', 'scipy', 'jinja2', 'pandas'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, "report", CLINIC, f"--format={output_format}", f"--strategy={strategy}"],
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert process.stdout.endswith(f"{expected}\n")


@pytest.mark.parametrize("text", ["max f1 if recall >= 95%", "a&b|c", "it's", "Łódź", "$", 'say "a"', "$HOME"])
def test_a_quoted_argument_round_trips_through_shell_splitting(text):
    assert shlex.split(quote_shell_argument(text)) == [text]
    assert quote_shell_argument(text).startswith('"') == (text not in ('say "a"', "$HOME"))
