"""Present the subgroup analysis."""

from dataclasses import astuple, replace
from functools import partial
from typing import override

import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.classification.registry import GREY_FRACTION, METRICS
from cutline.metrics.inference.subgroups import (
    GAP_METRICS,
    SubgroupMetrics,
)
from cutline.metrics.inputs.grouping import NO_GROUP, PERIODS
from cutline.metrics.strategies.objectives.per_group import MIN_GROUP_CLASS_SIZE
from cutline.report.analyses.base import Presenter
from cutline.report.document import messages
from cutline.report.document.elements import (
    CORE_METRICS,
    Cell,
    ReportTable,
    Row,
    Section,
    build_count_cells,
    build_estimate_cell,
    build_metric_cell,
    format_estimate,
)
from cutline.report.document.json_records import JsonObject, serialize_auc
from cutline.report.figures import theme
from cutline.report.figures.theme import NEGATIVE_COLOR, POSITIVE_COLOR, Figure
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses.subgroups import evaluate_subgroups
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.number_format import format_decimal, format_percent


def _summarize_subgroups(subgroup_metrics: SubgroupMetrics) -> str:
    if not (gap := subgroup_metrics.largest_gap):
        return f"There are too few groups in {subgroup_metrics.column} to compare."
    (worst_group, lowest_estimate), (best_group, highest_estimate) = gap.lowest, gap.highest
    overlap_text = (
        "their intervals overlap" if lowest_estimate.high >= highest_estimate.low else "their intervals do not overlap"
    )
    return (
        f"{f'At {subgroup_metrics.cut.rule}, the' if subgroup_metrics.cut.rule.thresholds else 'The'} largest gap "
        f"in recall "
        f"or specificity is in {gap.metric_key}: "
        f"{format_percent(highest_estimate.value)} for "
        f"{best_group.name} against {format_percent(lowest_estimate.value)} for {worst_group.name} "
        f"({100 * gap.difference:.1f} points; {overlap_text})."
    )


def _plot_metrics_by_group(subgroup_metrics: SubgroupMetrics) -> list[Figure]:
    figures = []
    for metric_key, color in zip(GAP_METRICS, (POSITIVE_COLOR, NEGATIVE_COLOR), strict=True):
        intervals = np.array([astuple(cut.estimate(metric_key)) for cut in subgroup_metrics.group_cuts])
        title = f"{metric_key.capitalize()} by {subgroup_metrics.column}, with 95% intervals"
        group_names = [group.name for group in subgroup_metrics.groups]
        figure = theme.build_forest_plot(
            title, group_names, intervals, color, theme.build_percent_axis(metric_key.capitalize())
        )
        figures.append(replace(figure, legend_entries=[f"Rule: {subgroup_metrics.cut.rule}"]))
    return figures


def _plot_metrics_over_time(subgroup_metrics: SubgroupMetrics) -> list[Figure]:
    cuts_by_period = {
        group.name: cut
        for group, cut in zip(subgroup_metrics.groups, subgroup_metrics.group_cuts, strict=True)
        if group.name != NO_GROUP
    }
    figures = []
    for metric_key, color in (
        ("recall", POSITIVE_COLOR),
        ("precision", theme.LINE_COLORS[1]),
        ("flagged_share", theme.TEXT_COLOR),
    ):
        intervals = np.array([astuple(cut.estimate(metric_key)) for cut in cuts_by_period.values()]).reshape(-1, 3)
        title = f"{METRICS[metric_key].name} over time, with 95% intervals"
        figures.append(theme.build_trend_figure(title, list(cuts_by_period), intervals, color, subgroup_metrics.column))
    return figures


def _serialize_subgroups(study: StudyContext, subgroup_metrics: SubgroupMetrics) -> JsonObject:
    gap, metric_keys = subgroup_metrics.largest_gap, ("recall", "specificity", "precision", "npv", "f1", "accuracy")
    presenter, own_strategy = get_task_presenter(study), None
    records = [
        {"name": group.name, "caveat": group.caveat, "auc": None, "own_threshold": None}
        | presenter.serialize_cut(cut, metric_keys)
        for group, cut in zip(subgroup_metrics.groups, subgroup_metrics.group_cuts, strict=True)
    ]
    if study.cases.supports(Capability.SCORE):
        own_strategy = str(subgroup_metrics.group_objective)
        for record, group, rule in zip(records, subgroup_metrics.groups, subgroup_metrics.group_rules, strict=True):
            record |= {"auc": serialize_auc(group.auc), "own_threshold": rule.threshold if rule else None}
    return {
        "column": subgroup_metrics.column,
        "cut": subgroup_metrics.cut.name,
        "own_strategy": own_strategy,
        "largest_gap": gap
        and {
            "metric": gap.metric_key,
            "size": gap.difference,
            "lowest": gap.lowest[0].name,
            "highest": gap.highest[0].name,
        },
        "groups": records,
    }


class SubgroupPresenter(Presenter[SubgroupMetrics | None]):
    """The presenter of the chosen cut's metrics in each subgroup."""

    @override
    def build_section(self, study: StudyContext, result: SubgroupMetrics | None) -> Section | None:
        if not result:
            return None
        has_grey_cases = bool(result.cut.counts.grey_count)
        metrics = [GREY_FRACTION, *CORE_METRICS] if has_grey_cases else CORE_METRICS
        rows: list[list[Cell | str]] = [
            [
                Cell(group.name, group.caveat),
                *build_count_cells(cut, *CELLS),
                *(build_metric_cell(cut, metric) for metric in metrics),
            ]
            for group, cut in zip(result.groups, result.group_cuts, strict=True)
        ]
        header: list[Cell | str] = [
            result.column,
            "Found",
            "Missed",
            "False alarms",
            "Cleared",
            *(["Grey"] if has_grey_cases else []),
            *(metric.name for metric in CORE_METRICS),
        ]
        notes = [
            f"Under a value is its 95% interval. A group is small when it has fewer than {MIN_GROUP_CLASS_SIZE} "
            f"cases of a class."
        ]
        if study.cases.supports(Capability.SCORE):
            header += ["AUC", "Own threshold"]
            for cells, group, rule in zip(rows, result.groups, result.group_rules, strict=True):
                cells += [build_estimate_cell(group.auc, format_decimal), str(rule or "none")]
            notes.append(
                f"Own threshold is what “{result.group_objective}” gives on the group alone; a count is scaled to "
                f"its size."
            )
        if study.setting.prevalence:
            notes.append("Groups are shown at their own prevalence, not restated.")
        build_figures = partial(
            _plot_metrics_over_time if study.plan.bands in PERIODS else _plot_metrics_by_group, result
        )
        return Section(
            "Subgroups",
            _summarize_subgroups(result),
            [ReportTable(header, list(map(Row, rows)))],
            [*get_task_presenter(study).build_deferral_notes(result.cut), *notes],
            build_figures,
        )

    @override
    def to_json(self, study: StudyContext, result: SubgroupMetrics | None) -> JsonObject:
        return {
            "subgroups": [
                _serialize_subgroups(study, evaluate_subgroups(study, cut)) for cut in study.reported_cuts.values()
            ]
        }

    @override
    def to_records(self, study: StudyContext, result: SubgroupMetrics | None) -> list[JsonObject]:
        return list(_serialize_subgroups(study, result)["groups"]) if result else []

    @override
    def describe_methods(self, study: StudyContext, result: SubgroupMetrics | None) -> list[str]:
        return [f"Performance was also examined by {result.column}."] if result else []

    @override
    def describe_results(self, study: StudyContext, result: SubgroupMetrics | None) -> list[str]:
        if not (result and (gap := result.largest_gap)):
            return []
        range_endpoints = (
            f"{format_estimate(estimate, format_percent)} for {group.name}"
            for group, estimate in (gap.lowest, gap.highest)
        )
        return [
            f"By {result.column}, {messages.get_journal_term(METRICS[gap.metric_key])} ranged from "
            f"{' to '.join(range_endpoints)}."
        ]


PRESENTER = SubgroupPresenter()
