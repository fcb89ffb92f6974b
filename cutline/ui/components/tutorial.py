"""Data for the Learn page. It comes from synthetic examples, never from the user's files."""

from dataclasses import replace
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from cutline.api.explore import explore
from cutline.api.study import Study
from cutline.io.options import ReadOptions
from cutline.metrics.classification.registry import METRICS, PRECISION, RECALL
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.rules import Rule
from cutline.metrics.inference.labeled_scores import POSITIVE
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.evaluation import cut_at
from cutline.metrics.strategies.selection import choose
from cutline.report.document import messages
from cutline.report.document.elements import Cell, ReportTable, Row
from cutline.report.figures.axis import get_axis
from cutline.report.sections import overview
from cutline.report.tasks.binary import comparison
from cutline.ui.state.examples import EXAMPLES
from cutline.utils.number_format import format_count, format_exact_percent, format_percent

DEFAULT_THRESHOLD = 550.0
_SCORE_STEP = 25  # scores are rounded to this spacing, so that the dots stack in columns


@cache
def build_dot_plot_study() -> Study:
    """Return a study of 20 sick and 80 healthy cases, each class in descending order of score."""
    scores = [
        round(NormalDist(mean, standard_deviation).inv_cdf(1 - (rank + 0.5) / class_size) / _SCORE_STEP) * _SCORE_STEP
        + 10
        for class_size, mean, standard_deviation in ((20, 700, 150), (80, 400, 140))
        for rank in range(class_size)
    ]
    return explore({"cell_count": scores, "diagnosis": ["sick"] * 20 + ["healthy"] * 80}, slider=DEFAULT_THRESHOLD)


@cache
def load_example_study(key: str) -> Study:
    """Return a study of the example `key`, with its landmarks pinned."""
    example = EXAMPLES[key]
    read_options: dict[str, Any] = example.plan.extract_options(ReadOptions).to_keywords()
    return explore(example.data.source, slider=DEFAULT_THRESHOLD, at=example.landmarks, **read_options)


def compute_dot_positions(study: Study) -> list[dict[str, Any]]:
    """Return the axis position, stack height and class of each case in `study`, for the dot plot."""
    scores, class_codes = study.cases.scores, study.cases.class_codes
    return [
        {
            "position": float(get_axis(study).to_position(score)),
            "height": int(np.count_nonzero((scores[:index] == score) & (class_codes[:index] == class_code))),
            "is_positive": class_code == POSITIVE,
        }
        for index, (score, class_code) in enumerate(zip(scores, class_codes, strict=True))
    ]


def encode_case_cells(study: Study, thresholds: list[str]) -> list[str]:
    """Return a string for each of `thresholds`, with one digit per case of `study`: its index in `CELLS`."""
    return [
        "".join(map(str, study.cases.compute_outcome_indices(Rule(float(threshold))).tolist()))
        for threshold in thresholds
    ]


def build_analyst_table() -> ReportTable:
    """Return a table of recall, accuracy and precision at the clinic example's three landmark thresholds."""
    clinic = load_example_study("clinic")
    report_table = overview.build_metrics_table(
        clinic, clinic.reported_cuts, ("recall", "accuracy", "precision"), include_intervals=False
    )
    return replace(report_table, header=["", *(str(cut.rule) for cut in clinic.pinned_cuts)])


def build_grey_zone_context() -> dict[str, ReportTable | str]:
    """Return the template variables for the grey zone lesson: a headline and a table of the zones."""
    cases = load_example_study("clinic").cases
    cut = choose(cases.sweep, "rule out 335; rule in 700")
    assert isinstance(cut, Cut)
    report_table = comparison.build_breakdown_table(cut)
    assert report_table
    return {
        "grey_zone_headline": messages.format_binary_headline(cut.counts, cases),
        "grey_zone_table": replace(report_table, caption=""),
    }


def build_prevalence_table() -> ReportTable:
    """Return a table of the expected counts, recall and precision at decreasing prevalences."""
    rows = []
    for prevalence in (0.3, 0.05, 0.01, 0.001):
        cut = cut_at(load_example_study("clinic").sweep, DEFAULT_THRESHOLD, Setting(prevalence=prevalence))
        expected_counts = cut.expected_cells.scale_to_total(10_000)
        metric_texts = (format_percent(cut.value(metric.key)) for metric in (RECALL, PRECISION))
        rows.append(
            Row(
                [
                    format_exact_percent(prevalence),
                    format_count(expected_counts.tp),
                    format_count(expected_counts.fp),
                    *metric_texts,
                ]
            )
        )
    return ReportTable(
        ["Share who are sick", "Found per 10,000", "False alarms per 10,000", "Recall", "Precision"], rows
    )


def build_glossary_table() -> ReportTable:
    """Return a table of the metrics with their synonyms, meanings and formulas."""
    rows = [
        Row([Cell(metric.name, ", ".join(metric.synonyms)), Cell(metric.description, metric.formula)])
        for metric in METRICS.values()
        if metric.style != "count"
    ]
    return ReportTable(["Metric, and its other names", "What it measures"], rows)
