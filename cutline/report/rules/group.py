"""The presentation of per-group rules and of their objectives."""

from dataclasses import replace
from typing import override

from cutline.exceptions import join_truncated, quote_value
from cutline.metrics.decision.rules import GroupRule
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.objectives import FixedGroupThresholds, PerGroupObjective
from cutline.report.document.elements import CORE_METRICS, Cell, ReportTable, Row, build_count_cells, build_metric_cell
from cutline.report.document.json_records import JsonObject
from cutline.report.document.messages import format_difference
from cutline.report.rules.base import CutSerializer, RulePresenter
from cutline.report.rules.selection import describe_selection
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_count, format_count_with_noun, format_money


def _build_group_row(name: str, rule_text: str, cut: Cut) -> Row:
    metric_cells = (build_metric_cell(cut, metric) for metric in CORE_METRICS)
    return Row([name, rule_text, *build_count_cells(cut, "tp", "fn", "fp"), *metric_cells])


class GroupPresenter(RulePresenter):
    """The presenter of a `GroupRule`."""

    @override
    def format_heading(self, cut: Cut) -> str:
        return "by group"

    @override
    def build_rule_cell(self, cut: Cut) -> Cell:
        return Cell("by group")

    @override
    def build_breakdown_table(self, cut: Cut) -> ReportTable:
        sample_setting = replace(cut.setting, prevalence=None)
        rows = [_build_group_row(name, str(group.rule), group) for name, group in cut.groups.items()]
        rows.append(_build_group_row("All groups", "their own", replace(cut, setting=sample_setting)))
        if single_cut := cut.single_threshold_cut:
            rows.append(
                _build_group_row("All groups", str(single_cut.rule), replace(single_cut, setting=sample_setting))
            )
        header = ["Group", "Threshold", "Found", "Missed", "False alarms", *(metric.name for metric in CORE_METRICS)]
        return ReportTable(header, rows, f"{cut.name}: each group")

    @override
    def describe_chart_points(self, cut: Cut) -> str:
        return " (a threshold for each group, so it may lie off the curve)"

    @override
    def build_comparison_notes(self, cut: Cut) -> list[str]:
        if not cut.single_threshold_cut:
            return []
        single_counts, per_group_counts = cut.single_threshold_cut.expected_cells, cut.expected_cells
        changes = [
            format_difference(per_group_counts.tp - single_counts.tp, "found"),
            format_difference(per_group_counts.fp - single_counts.fp, "false alarms"),
        ]
        if cut.setting.costs:
            cost_difference = cut.value("cost") - cut.single_threshold_cut.value("cost")
            changes.append(
                f"a cost {format_money(abs(cost_difference), cut.setting.currency)} "
                f"{'higher' if cost_difference > 0 else 'lower'}"
            )
        return [
            f"The single threshold {cut.single_threshold_cut.rule} finds {format_count(single_counts.tp)}, with "
            f"{format_count_with_noun(single_counts.fp, 'false alarm')}. "
            f"The groups' own give {', and '.join(changes)}."
        ]

    @override
    def build_fallback_notes(self, cut: Cut) -> list[str]:
        assert isinstance(cut.rule, GroupRule)
        unknown_group_sizes = {
            name: (group.unweighted_counts or group.counts).total
            for name, group in cut.groups.items()
            if not cut.rule.has_group(name)
        }
        if not unknown_group_sizes:
            return []
        case_count_text = format_count_with_noun(sum(unknown_group_sizes.values()), "case")
        return [
            f"With no threshold for their group, {case_count_text} got {cut.rule.fallback}: "
            f"{join_truncated(list(map(quote_value, unknown_group_sizes)))}."
        ]

    @override
    def serialize_details(
        self, cut: Cut, metric_keys: tuple[str, ...] | None, serialize_cut: CutSerializer
    ) -> JsonObject:
        group_keys = tuple(metric.key for metric in CORE_METRICS)
        record: JsonObject = {
            "groups": [{"name": name} | serialize_cut(group, group_keys) for name, group in cut.groups.items()]
        }
        if cut.single_threshold_cut:
            record["single"] = serialize_cut(cut.single_threshold_cut, metric_keys)
        return record

    @override
    def build_table_fields(self, cut: Cut) -> JsonObject:
        assignments = (f"{name} = {group.rule.format_threshold(group.threshold)}" for name, group in cut.groups.items())
        return {"thresholds": "; ".join(assignments)}


@describe_selection.register
def _describe_fixed_thresholds(objective: FixedGroupThresholds, study: StudyContext, tie_breaker: str) -> str:
    return f"The analyst set a threshold for each group by {study.plan.rule_grouping[0]}, and one for all other cases."


@describe_selection.register
def _describe_group_optima(objective: PerGroupObjective, study: StudyContext, tie_breaker: str) -> str:
    subject = f"In each group by {study.plan.rule_grouping[0]}, a threshold"
    return (
        f"{describe_selection(objective.pooled_objective, study, tie_breaker, subject)} Where that was impossible, or "
        "the group was unknown or had only one class, the threshold for all cases was used."
    )
