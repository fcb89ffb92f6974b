"""The presenter of a rule with at most one threshold, which is the base class of the other rule presenters."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from cutline.metrics.classification.registry import NPV, PRECISION, RECALL, SPECIFICITY
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.objectives import Objective
from cutline.report.document.elements import Cell, ReportTable, format_estimate
from cutline.report.document.json_records import JsonObject
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count, format_exact_percent, format_percent

type CutSerializer = Callable[[Cut, tuple[str, ...] | None], JsonObject]


class RulePresenter:
    """The text, tables and JSON fields that depend on the kind of rule. Each method takes a cut with such a rule."""

    # The flow diagram's box for each test result, with its positive and its negative cell.
    result_cells: ClassVar[Mapping[str, tuple[str, str]]] = {"Flagged": ("tp", "fp"), "Not flagged": ("fn", "tn")}

    def describe_rule(self, cut: Cut, class_name: str, score_name: str) -> str:
        """Describe when `cut` predicts `class_name` from `score_name`, as in "sick when score >= 5"."""
        return f"{class_name} when {score_name} {cut.rule}"

    def format_heading(self, cut: Cut) -> str:
        """Format the rule of `cut` briefly, for a column heading."""
        return str(cut.rule) if cut.strategy else ""

    def build_rule_cell(self, cut: Cut) -> Cell:
        """Build a short table cell for the rule of `cut`, with the range of near-optimal thresholds."""
        if cut.near_optimal_range and len(set(cut.near_optimal_range)) > 1:
            return Cell(str(cut.rule), " to ".join(map(cut.rule.format_threshold, cut.near_optimal_range)))
        return Cell(str(cut.rule))

    def build_breakdown_table(self, cut: Cut) -> ReportTable | None:
        """Build a table of the zones or groups of `cut` with 95% intervals, or return None if it has neither."""
        return None

    def describe_chart_points(self, cut: Cut) -> str:
        """Return the legend's suffix on how the charts show `cut`, if that is not one point on each curve."""
        return ""

    def build_flow_legend(self, cut: Cut, score_name: str) -> list[str]:
        """Return the flow diagram's legend entries for `cut`, which applies to `score_name`."""
        return [f"Flagged: {score_name} {cut.rule}"]

    def build_deferral_notes(self, cut: Cut) -> list[str]:
        """Return notes on how the metrics and the cost of `cut` count the cases that it defers to another test."""
        return []

    def build_comparison_notes(self, cut: Cut) -> list[str]:
        """Return notes that compare `cut` with a simpler rule for the same objective."""
        return []

    def build_fallback_notes(self, cut: Cut) -> list[str]:
        """Return notes on the cases for which `cut` had no threshold of their own, as can happen on new data."""
        return []

    def serialize_details(
        self, cut: Cut, metric_keys: tuple[str, ...] | None, serialize_cut: CutSerializer
    ) -> JsonObject:
        """Return the rule's own JSON fields for `cut`. `serialize_cut` serializes a nested cut with `metric_keys`."""
        return {}

    def build_table_fields(self, cut: Cut) -> JsonObject:
        """Return the rule's own fields in the row of `cut` in the table of cuts."""
        return {}

    def build_decision_columns(self, decision_codes: Array) -> dict[str, Any]:
        """Return the rule's own Arrow columns in the table of cases, for `decision_codes`."""
        return {}

    def build_fixed_objective(self, cut: Cut) -> Objective | float:
        """Return the objective that fixes the thresholds of `cut`, which no strategy selected."""
        return cut.threshold

    def describe_methods(self, cut: Cut, selection_sentence: str) -> list[str]:
        """Return the Methods sentences on `cut`, which include `selection_sentence` on how it was selected."""
        return [selection_sentence]

    def describe_results(self, study: StudyContext, cut: Cut, rule_phrase: str) -> str:
        """Return the Results sentences on `cut` in `study`, in which `rule_phrase` follows "The"."""
        recall, specificity, ppv, npv = (
            format_estimate(cut.estimate(metric.key), format_percent)
            for metric in (RECALL, SPECIFICITY, PRECISION, NPV)
        )
        prevalence, counts = study.setting.prevalence, cut.unweighted_counts or cut.cells
        return (
            f"The {rule_phrase} identified {format_count(counts.tp)} of {format_count(counts.positives)} positive "
            f"cases and flagged {format_count(counts.fp)} of {format_count(counts.negatives)} negative ones: "
            f"sensitivity {recall} and specificity {specificity}. "
            f"{f'At a prevalence of {format_exact_percent(prevalence)}, the' if prevalence else 'The'} "
            f"positive predictive value was {ppv} and the negative predictive value {npv}."
        )
