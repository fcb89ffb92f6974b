"""Report sections on the data, the metrics of its cuts, the baselines and the charts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cutline.metrics.classification.registry import list_available_metrics
from cutline.metrics.classification.registry import metric as metric_named
from cutline.metrics.strategies.base import Cut
from cutline.report.analyses import build_analysis_section
from cutline.report.document import messages
from cutline.report.document.elements import (
    Cell,
    ReportTable,
    Row,
    Section,
    build_metric_cell,
)
from cutline.report.rules import get_rule_presenter
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses import ANALYSES
from cutline.study.context import StudyContext


def build_data_section(study: StudyContext) -> Section:
    """Build the section that summarizes the data of `study`: columns, row counts, AUC and warnings."""
    cases, presenter = study.cases, get_task_presenter(study)
    notes = [
        presenter.describe_columns(),
        *study.notes,
        *cases.row_summary.details,
        *messages.build_unused_setting_notes(study.setting, study.plan.binary_setting),
        presenter.describe_auc(study),
        presenter.build_direction_warning(),
    ]
    return Section("The data", cases.row_summary.summary, notes=list(filter(None, notes)))


def _build_class_size_notes(study: StudyContext, cuts: Mapping[str, Cut]) -> list[str]:
    if not (study.setting.costs and get_task_presenter(study).has_different_class_sizes(cuts.values())):
        return []
    return ["The matrices differ in size, so their total costs do not compete. Strategies compares them at one size."]


def build_metrics_table(
    study: StudyContext, cuts: Mapping[str, Cut], metric_keys: Sequence[str], include_intervals: bool
) -> ReportTable:
    """Build a table for `study` with a row for each of `metric_keys` and a column for each of `cuts`.

    A binary cut's column also shows its confusion matrix, and the best value of each row is highlighted.
    `include_intervals` adds confidence intervals.
    """
    presenter, class_names, setting = get_task_presenter(study), study.cases.class_names, study.setting
    rows = []
    for metric in (metric_named(key).resolve_variant(setting) for key in metric_keys):
        values = np.array([cut.value(metric.key) for cut in cuts.values()]) * (
            -1 if metric.better_direction == "lower" else 1
        )
        # A grey-zone cut is never the best, because its metrics assume a perfect second test.
        values[[bool(cut.cells.grey_count) for cut in cuts.values()]] = np.nan
        if metric.scales_with_case_count and presenter.has_different_class_sizes(cuts.values()):
            values[:] = np.nan
        is_best = (
            (values == np.fmax.reduce(values))
            & bool(metric.better_direction)
            & (len(np.unique(values[~np.isnan(values)])) > 1 or np.isnan(values).any())
        )
        cells = [
            build_metric_cell(cut, metric, include_intervals, is_best_cut)
            for cut, is_best_cut in zip(cuts.values(), is_best.tolist(), strict=True)
        ]
        rows.append(
            Row([Cell(messages.format_metric_label(metric, class_names, setting), help=metric.description), *cells])
        )
    headings = [
        Cell(cut.name, get_rule_presenter(cut.rule).format_heading(cut), badge=letter, is_detail_required=True)
        for letter, cut in cuts.items()
    ]
    return ReportTable(["", *headings], rows, matrices=presenter.list_matrices(cuts.values()))


def build_pinned_section(study: StudyContext) -> Section:
    """Build the section that compares the pinned thresholds, or the pinned matrices, of `study`."""
    cuts = {letter: cut for letter, cut in study.listed_outcomes.items() if isinstance(cut, Cut) and not cut.strategy}
    presenter = get_task_presenter(study)
    labels = presenter.label_pinned_cuts(list(cuts.values()))
    table = replace(
        build_metrics_table(study, cuts, presenter.list_main_metric_keys(study.setting), study.plan.show_intervals),
        header=["", *(heading for heading, _ in labels)],
        column_keys=[key for _, key in labels],
    )
    notes = [
        "The best of each row is marked.",
        *_build_class_size_notes(study, cuts),
        *messages.build_restated_notes(study.setting),
    ]
    return Section(presenter.pinned_title, tables=[table], notes=notes)


def build_metrics_section(study: StudyContext, cuts_by_letter: Mapping[str, Cut], cuts_per_table: int = 4) -> Section:
    """Build the section with every metric of `study` for `cuts_by_letter`, in tables of `cuts_per_table` cuts."""
    presenter = get_task_presenter(study)
    main_keys = presenter.list_main_metric_keys(study.setting)
    extra_keys = [
        metric.key
        for metric in list_available_metrics(study.setting)
        if metric.style != "count" and metric.key not in main_keys
    ]
    cuts = list(cuts_by_letter.items())
    batches = [dict(cuts[start : start + cuts_per_table]) for start in range(0, len(cuts), cuts_per_table)]
    tables = [build_metrics_table(study, batch, main_keys, True) for batch in batches]
    extra_tables = [
        replace(
            build_metrics_table(study, batch, extra_keys, True), matrices=(), caption=f"{len(extra_keys)} more metrics"
        )
        for batch in batches
    ]
    sentences = presenter.build_matrix_notes()
    sentences.append(f"Each value has its 95% interval{'; the best of each row is marked' if len(cuts) > 1 else ''}.")
    if any(cut.cells.grey_count for cut in cuts_by_letter.values()):
        sentences.append("A grey zone's metrics count its cases as decided rightly, so it does not compete.")
    return Section(
        "Metrics",
        tables=tables,
        collapsed_tables=extra_tables,
        notes=[
            " ".join(sentences),
            *_build_class_size_notes(study, cuts_by_letter),
            *messages.build_restated_notes(study.setting),
        ],
    )


def build_analysis_sections(study: StudyContext) -> list[Section]:
    """Build a section for each analysis that the plan of `study` requests."""
    return list(filter(None, (build_analysis_section(study, analysis) for analysis in ANALYSES)))
