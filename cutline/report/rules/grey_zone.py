"""The presentation of grey-zone rules and of their objectives."""

import math
from dataclasses import asdict
from typing import Any, ClassVar, override

import pyarrow as pa

from cutline.metrics.decision.rules import UNDECIDED, ZONE_DECISIONS
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.objectives import GreyZoneObjective, MinCostGreyZone, Objective
from cutline.report.document.elements import (
    RESTATED_MARKER,
    ZONE_METRICS,
    ZONE_NAMES,
    Cell,
    ReportTable,
    Row,
    build_count_cells,
    build_metric_cell,
    format_estimate,
)
from cutline.report.document.json_records import JsonObject
from cutline.report.rules.base import CutSerializer, RulePresenter
from cutline.report.rules.selection import describe_selection, describe_training_data
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count, format_exact_percent, format_percent, format_significant


def to_zone_names(decision_codes: Array) -> Any:
    """Convert `decision_codes` to an Arrow array of zone names, with null where the score is missing."""
    names_by_code = sorted(ZONE_DECISIONS, key=ZONE_DECISIONS.__getitem__)
    return pa.array(names_by_code).take(pa.array(decision_codes, mask=decision_codes == UNDECIDED))


def _serialize_zone(zone: Cut) -> JsonObject:
    estimates = {name: asdict(zone.estimate(metric.key)) for name, metric in ZONE_METRICS.items()}
    return {"positive": zone.counts.tp, "negative": zone.counts.fp, **estimates}


def _describe_zone_results(study: StudyContext, cut: Cut) -> str:
    clauses = []
    for name, zone_phrase in (("out", "were ruled out"), ("grey", "fell in the grey zone"), ("in", "were ruled in")):
        zone = cut.zones[name]
        unweighted_counts, risk = (
            zone.unweighted_counts or zone.counts,
            format_estimate(zone.estimate("precision"), format_percent),
        )
        estimates_text = (
            f", with a risk of {risk} and a likelihood ratio of "
            f"{format_estimate(zone.estimate('lr_pos'), format_significant)}"
        )
        clauses.append(
            f"{format_count(unweighted_counts.predicted_positives)} {zone_phrase}, "
            f"{format_count(unweighted_counts.tp)} of them "
            f"positive{estimates_text if unweighted_counts.predicted_positives else ''}"
        )
    prevalence_note = (
        f" Risks are for a prevalence of {format_exact_percent(prevalence)}."
        if (prevalence := study.setting.prevalence)
        else ""
    )
    return f"By {study.cases.score_name} (rule {cut.rule}), {'; '.join(clauses)}.{prevalence_note}"


class GreyZonePresenter(RulePresenter):
    """The presenter of a `GreyZoneRule`. If no case is in the grey zone, it mostly presents a single threshold."""

    result_cells: ClassVar = {"Ruled in": ("tp", "fp"), "Grey": ("gp", "gn"), "Ruled out": ("fn", "tn")}

    @override
    def describe_rule(self, cut: Cut, class_name: str, score_name: str) -> str:
        if math.isnan(cut.threshold):
            return f"{class_name} by {score_name}: rule {cut.rule}"
        return super().describe_rule(cut, class_name, score_name)

    @override
    def build_rule_cell(self, cut: Cut) -> Cell:
        if not math.isnan(cut.threshold):
            return super().build_rule_cell(cut)
        rule_out_text, _, rule_in_text = str(cut.rule).partition(", in ")
        return Cell(rule_out_text, f"in {rule_in_text}", is_detail_required=True)

    @override
    def build_breakdown_table(self, cut: Cut) -> ReportTable | None:
        if not cut.counts.grey_count:
            return None
        suffix = RESTATED_MARKER if cut.setting.prevalence else ""
        rows = [
            Row(
                [
                    ZONE_NAMES[name],
                    *build_count_cells(zone, "tp", "fp"),
                    *(build_metric_cell(zone, metric) for metric in ZONE_METRICS.values()),
                ]
            )
            for name, zone in cut.zones.items()
        ]
        header = ["Zone", "Positive", "Negative", f"Share{suffix}", f"Risk{suffix}", "Likelihood ratio"]
        return ReportTable(header, rows, f"{cut.name}: each zone")

    @override
    def describe_chart_points(self, cut: Cut) -> str:
        return " (a grey zone: each of its two thresholds is marked)" if cut.counts.grey_count else ""

    @override
    def build_flow_legend(self, cut: Cut, score_name: str) -> list[str]:
        return []

    @override
    def build_deferral_notes(self, cut: Cut) -> list[str]:
        if not cut.counts.grey_count:
            return []
        note = (
            f"Its figures count the {format_percent(cut.value('grey_share'))} in the grey zone as decided rightly by "
            "another test."
        )
        if (costs := cut.setting.costs) and costs.grey is None:
            note += " That test is counted as free: give a grey case its cost."
        return [note]

    @override
    def serialize_details(
        self, cut: Cut, metric_keys: tuple[str, ...] | None, serialize_cut: CutSerializer
    ) -> JsonObject:
        return {"zones": {name: _serialize_zone(zone) for name, zone in cut.zones.items()}}

    @override
    def build_table_fields(self, cut: Cut) -> JsonObject:
        assert cut.counts.grey
        return dict(zip(("grey_positive", "grey_negative"), cut.counts.grey, strict=True))

    @override
    def build_decision_columns(self, decision_codes: Array) -> dict[str, Any]:
        return {"zone": to_zone_names(decision_codes)}

    @override
    def build_fixed_objective(self, cut: Cut) -> Objective:
        return GreyZoneObjective(*cut.rule.thresholds.values())

    @override
    def describe_methods(self, cut: Cut, selection_sentence: str) -> list[str]:
        if not cut.counts.grey_count:
            return [selection_sentence, "No case lay between the two, so one threshold was used."]
        return [
            "Cases between two thresholds formed a grey zone, and were taken to be classified correctly by a further "
            "test.",
            selection_sentence,
        ]

    @override
    def describe_results(self, study: StudyContext, cut: Cut, rule_phrase: str) -> str:
        if cut.counts.grey_count:
            return _describe_zone_results(study, cut)
        return super().describe_results(study, cut, rule_phrase)


@describe_selection.register
def _describe_separate_thresholds(objective: GreyZoneObjective, study: StudyContext, tie_breaker: str) -> str:
    rule_out_text = describe_selection(objective.rule_out, study, tie_breaker, "The threshold for ruling out")
    rule_in_text = describe_selection(objective.rule_in, study, tie_breaker, "The threshold for ruling in")
    return f"{rule_out_text} {rule_in_text}"


@describe_selection.register
def _describe_joint_thresholds(objective: MinCostGreyZone, study: StudyContext, tie_breaker: str) -> str:
    bounds_text = "".join(
        f", with at most {constraint.bound_text} of the cases in the grey zone" for constraint in objective.constraints
    )
    return (
        f"Both thresholds were chosen on {describe_training_data(study)}, by an exact search of all pairs, to minimise "
        f"cost{bounds_text}."
    )
