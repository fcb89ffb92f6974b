import pandas as pd
import pytest

import cutline
from cutline.report.sections import manuscript
from cutline.report.sections.stard_flow import build_flow_section
from tests.support.helpers import CLINIC


def test_the_flow_diagram_accounts_for_every_row():
    frame = pd.DataFrame({"score": [1, 2, None, 4, 5, 6, 7], "label": ["no", "yes", "yes", "no", "yes", "yes", None]})
    study = cutline.explore(frame, at=4)
    steps = [tuple(row.cells) for row in build_flow_section(study.cases, study.chosen).collapsed_tables[0].rows]
    assert [(step, row_count) for step, row_count in steps if not step.startswith("of them")] == [
        ("Rows read", "7"),
        ("Left out", "2"),
        ("Analysed", "5"),
        ("Flagged", "3"),
        ("Not flagged", "2"),
    ]
    assert [row_count for _, row_count in steps[-5:]] == ["2", "1", "2", "1", "1"]


def test_methods_text_describes_only_the_steps_performed():
    assert "candidate rules" not in manuscript.build_methods_paragraph(cutline.explore(CLINIC))
    assert "2 candidate rules" in manuscript.build_methods_paragraph(cutline.explore(CLINIC, at=[400, 550]))
    assert "in advance of" in manuscript.build_methods_paragraph(cutline.explore(CLINIC, at=550, prespecified=550))
    assert "in advance of" not in manuscript.build_methods_paragraph(
        cutline.explore(CLINIC, slider=560, prespecified=550)
    )


def test_methods_text_counts_each_rule_once_and_starts_with_the_prespecified_rule():
    options = {"strategy": ["A: max f1", "B: max youden if recall >= 99%"], "at": 551.5}
    assert "2 candidate rules" in manuscript.build_methods_paragraph(cutline.explore(CLINIC, **options))
    assert "candidate rules" not in manuscript.build_methods_paragraph(
        cutline.explore(CLINIC, **options, suggested="B")
    )
    study = cutline.explore(CLINIC, strategy="max f1", prespecified=600, picked_from=3)
    assert study.rule.threshold == 600
    assert "in advance of this analysis. 1 other rule was also" in manuscript.build_methods_paragraph(study)
    assert "picked from 3 scores" in manuscript.build_methods_paragraph(study)


@pytest.mark.parametrize(
    ("column", "expected_names"),
    [
        ("died", ("died", "not died")),
        ("sepsis", ("sepsis", "no sepsis")),
        ("not_fraud", ("not fraud", "fraud")),
        ("label", ("positive", "negative")),
    ],
)
def test_binary_class_names_are_derived_from_the_column_name(column, expected_names):
    frame = pd.DataFrame({"score": [0.1, 0.4, 0.5, 0.9], column: [0, 1, 0, 1]})
    assert tuple(cutline.explore(frame, label=column).cases.class_names) == expected_names


def test_the_text_report_shows_only_the_main_metrics_by_default(cli):
    default_output, full_output = (
        cli(CLINIC, "--at=550", *extra_arguments)[1] for extra_arguments in ((), ["--all-metrics"])
    )
    assert all(metric_name in default_output for metric_name in ("Sensitivity", "Specificity", "PPV", "NPV"))
    assert "Youden" not in default_output
    assert "Youden" in full_output
