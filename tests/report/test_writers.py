import csv
import html
import io
import json
import re
import shlex
import shutil
import sqlite3

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from cutline import Plan, Rule, Study
from cutline.metrics import InputError, choose
from cutline.report.codegen import verify_rule
from cutline.report.figures.axis import get_axis
from cutline.report.tasks.binary.slider_table import build_binary_columns
from cutline.report.writers.output import write_atomically
from cutline.report.writers.row_decisions import select_cell_rows
from tests.support.helpers import CLINIC, FRAUD, extract_command, load_csv, sample_binormal

FULL_CLI_ARGUMENTS = shlex.split(
    "--score=new_model --score=old_model --label=outcome --at=0.1 --strategy='Cheap: min cost if flagged <= 3%' "
    "--strategy='max f1 if recall >= 99% and precision >= 99%' --cost-fn=200 --cost-fp=10 --currency=$ --prevalence=1% "
    "--interval=exact --bootstrap=20 --seed=4 --split=period --test=test --group=segment --probabilities"
)
UNSAFE_TEXT = "<img src=x onerror=alert(1)> \"a\" 'b' $x$ **c** \\"


def test_the_command_in_a_report_reproduces_that_report(cli, tmp_path, monkeypatch):
    shutil.copy(FRAUD, tmp_path / "-my 'data'.csv")
    monkeypatch.chdir(tmp_path)
    _, html_report, _ = cli(tmp_path / "-my 'data'.csv", *FULL_CLI_ARGUMENTS, "--format=html")
    assert cli(*extract_command(html_report)[2:])[0] == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html_report
    assert not re.search(r"\bT\d{5}\b", html_report.split("<script>")[0])
    figure_specs = re.findall(r'data-spec="(.*?)"', html_report)
    assert len(figure_specs) == 12
    for spec in figure_specs:
        go.Figure(json.loads(html.unescape(spec)))  # raises on any property that is not in Plotly's schema


def test_html_methods_section_describes_only_the_steps_performed(cli):
    basic_report, full_report = (
        cli(FRAUD, *options, "--format=html")[1].rsplit("<script>", 2)[0]
        for options in (["--score=new_model", "--label=outcome"], FULL_CLI_ARGUMENTS)
    )
    for phrase in ("bootstrap", "paired DeLong", "restated", "Brier", "Clopper-Pearson", "Costs were"):
        assert (phrase in basic_report, phrase in full_report) == (False, True), phrase
    assert "may be optimistic" in basic_report


def test_every_format_shows_the_same_counts_and_row_summary(cli, report, tmp_path):
    (path := tmp_path / "gaps.csv").write_text(CLINIC.read_text(encoding="utf-8") + "P0,,sick,east\n", encoding="utf-8")
    [cut] = report(path, "--at=550")["cuts"]
    text_report, csv_report, html_report = (
        cli(path, "--at=550", f"--format={output_format}")[1] for output_format in ("text", "csv", "html")
    )
    [row] = csv.DictReader(io.StringIO(csv_report))
    assert {cell: int(row[cell]) for cell in cut["counts"]} == cut["counts"]
    assert all(f"Finds {cut['counts']['tp']:,} of" in output for output in (text_report, html_report))
    assert all("1 of 1,401 sick rows has no score" in output for output in (text_report, csv_report, html_report))


DEGENERATE_ROWS = [
    "1,1\n1,0\n",
    "1e-320,0\n.2,0\n.3,1\n.4,0\n.5,1\n.6,0\n.7,1\n.9,1\n",
    "inf,1\n-inf,0\n0,0\ninf,0\n",
    "inf,1\ninf,0\n",
    "0,1\n1,0\n1,0\n",
    "1e308,1\n-1e308,0\n5e-324,1\n0,0\n",
]


@pytest.mark.slow
@pytest.mark.parametrize("rows", DEGENERATE_ROWS)
@pytest.mark.parametrize("output_format", ["text", "json", "csv", "html"])
def test_degenerate_data_still_gets_a_report(cli, tmp_path, rows, output_format):
    (path := tmp_path / "odd.csv").write_text("score,label\n" + rows, encoding="utf-8")
    options = [
        "--strategy=max mcc",
        "--strategy=max f1",
        "--at=inf",
        "--bootstrap=5",
        "--group=label",
        "--score=score",
        "--score=score",
    ]
    status, output, error = cli(
        path, *([*options[:3], "--score=score"] if output_format == "csv" else options), f"--format={output_format}"
    )
    assert (status, error) == (0, "")
    assert "max f1" in output


def test_a_failed_export_preserves_the_existing_file(tmp_path):
    def generate_failing_chunks():
        yield b"half"
        raise OSError(28, "No space left on device")

    (path := tmp_path / "report.html").write_text("old", encoding="utf-8")
    with pytest.raises(InputError, match="No space"):
        write_atomically(generate_failing_chunks(), path)
    assert [(entry.name, entry.read_text(encoding="utf-8")) for entry in tmp_path.iterdir()] == [("report.html", "old")]


@pytest.mark.parametrize("name", ["score", UNSAFE_TEXT, 'x"); DROP TABLE t; --', " two\nlines  "])
@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_the_rule_as_python_and_sql_gives_the_same_counts(name, lower_is_positive):
    y_true, scores = sample_binormal(200)
    frame = pd.DataFrame({name: [*scores, None], "label": [*y_true, True]})
    dataset = load_csv(frame.to_csv(index=False), lower_is_positive=lower_is_positive)
    cut = choose(dataset.sweep, "max recall if flagged <= 40%")
    code, namespace = verify_rule(dataset, cut.rule).generate_forms("sqlite"), {}
    exec(code["Python"], namespace)
    decisions = [namespace["is_flagged"](row) for row in frame.to_dict("records")]
    assert (sum(decisions[:-1]), y_true[decisions[:-1]].sum(), decisions[-1]) == (
        cut.counts.predicted_positives,
        cut.counts.tp,
        None,
    )
    database = sqlite3.connect(":memory:")
    frame.to_sql("t", database)
    assert [flag for (flag,) in database.execute(f"SELECT {code['SQL for SQLite']} FROM t")] == decisions
    database.close()


def test_user_text_is_escaped_in_html_terminal_and_csv_output(cli, tmp_path):
    frame = pd.DataFrame({UNSAFE_TEXT: [1, 2, -3, 4], "=cmd()": ["@a", "</script>?"] * 2})
    frame.to_csv(path := tmp_path / "<b>.csv", index=False)
    options = (path, "--label==cmd()", "--positive=@a", "--strategy==1+1: max f1")
    html_report = cli(*options, "--format=html")[1]
    assert not re.search("<img src=x|<b>.csv|</script>[?]", html_report)
    assert f"--score={UNSAFE_TEXT}" in extract_command(html_report)
    assert " [2Jx" in cli(*options, "--strategy=\x1b[2Jx: max mcc")[1].replace("\x1b", "ESC")
    header, *rows = csv.reader(io.StringIO(cli(*options, "--format=csv", "--table=cases")[1]))
    assert (header[1], rows[2][:2]) == ("'=cmd()", ["-3", "'@a"])
    assert '"\'=1+1"' in cli(*options, "--format=csv")[1]


@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_rows_of_a_confusion_matrix_cell_are_sorted_by_distance_from_the_threshold(lower_is_positive):
    frame = pd.read_csv(CLINIC)
    dataset = load_csv(CLINIC.read_bytes(), lower_is_positive=lower_is_positive)
    y_pred = frame.cell_count <= 550 if lower_is_positive else frame.cell_count >= 550
    distances = np.sort(abs(frame.cell_count[(frame.diagnosis == "sick") & ~y_pred] - 550))
    for is_closest_first, expected_distances in ((True, distances[:20]), (False, distances[::-1][:20])):
        rows = select_cell_rows(dataset, Rule(550, lower_is_positive), "fn", is_closest_first, 20).to_pandas()
        assert abs(rows.cell_count.astype(int) - 550).tolist() == expected_distances.tolist()
        assert rows.patient_id.tolist() == frame.patient_id[rows.row - 2].tolist()


def test_the_cases_table_agrees_with_the_thresholds_table(cli):
    cases_table = pd.read_csv(io.StringIO(cli(CLINIC, "--at=550", "--format=csv", "--table=cases")[1]))
    assert cases_table.flagged.tolist() == (pd.read_csv(CLINIC).cell_count >= 550).tolist()
    records = json.loads(cli(CLINIC, "--format=json", "--table=thresholds")[1])
    assert len(records) == cases_table.cell_count.nunique() + 1
    record_at_550 = next(row for row in records if row["threshold"] >= 550)
    assert (record_at_550["fn"], record_at_550["fp"]) == (
        (cases_table.outcome == "missed").sum(),
        (cases_table.outcome == "false alarm").sum(),
    )


def test_the_slider_note_lists_undecidable_censored_scores_when_all_predictions_are_positive():
    study = Study(load_csv("score,label\n<0.01,0\n0.5,1\n"), Plan())
    [note] = build_binary_columns(study.cases, get_axis(study), study.setting, False, [0.005])["note"]
    assert "<0.01 cannot be decided" in note
    assert "everyone is flagged" in note
