"""The presenter of one score for two classes."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, override

import numpy as np
import pyarrow as pa

from cutline.exceptions import join_truncated, quote_value
from cutline.metrics.classification.confusion_counts import CELLS, Counts
from cutline.metrics.classification.registry import METRICS, RECALL, SPECIFICITY
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.rules import GREY, UNDECIDED, DecisionRule
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.labeled_scores import ROW_OUTCOMES
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.report.document import messages
from cutline.report.document.elements import (
    CORE_METRICS,
    Cell,
    FlowBox,
    ReportTable,
    Row,
    Section,
    build_count_cells,
    format_estimate,
    format_interval,
)
from cutline.report.document.json_records import JsonObject, serialize_metrics
from cutline.report.figures import thresholds as figures
from cutline.report.figures.axis import Axis, get_axis
from cutline.report.figures.theme import Figure
from cutline.report.figures.thresholds import MarkedCuts
from cutline.report.rules import get_rule_presenter
from cutline.report.tasks.base import TaskPresenter
from cutline.report.tasks.binary import comparison
from cutline.report.tasks.binary.slider_table import build_binary_columns
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_decimal, format_percent

# Indexed like `ROW_OUTCOMES`.
_OUTCOME_NAMES = ("found", "missed", "false alarm", "cleared", "grey, positive", "grey, negative", "left out")


def _build_curve_context(axis: Axis, score_name: str, setting: Setting) -> dict[str, Any]:
    return {
        "roc": figures.build_roc_figure(axis, {}),
        "precision_recall": figures.build_precision_recall_figure(axis, {}, setting),
        "metric_curves": figures.build_metric_curves_figure(axis, score_name, {}, setting),
        "metric_line_styles": figures.METRIC_LINE_STYLES,
    }


class BinaryPresenter(TaskPresenter):
    """The presenter of `BinaryTask`, and the base class of the other presenters of two classes."""

    main_metric_keys = (
        *("recall", "specificity", "precision", "npv", "f1", "accuracy"),
        *("lr_pos", "lr_neg", "amount_recall", "cost"),
    )
    bootstrap_metrics = (RECALL, SPECIFICITY)
    holdout_metrics = CORE_METRICS
    count_headings = ("Found", "Missed", "False alarms")
    auc_name = "AUC"
    tie_breaker = "the fewest false negatives"
    resampling_scheme = "stratified by class"
    deferred_case_name = "grey case"
    panel_template = "explore_binary.html"
    score_role: ClassVar[str] = "score"

    @property
    def positive_condition(self) -> str:
        """The condition that defines the positive class, such as "outcome = sick"."""
        return f"{self.cases.label_name} = {' or '.join(self.cases.column_options.positive)}"

    @override
    def describe_subject(self) -> str:
        return f"{self.cases.score_name} for {self.positive_condition}"

    @override
    def describe_columns(self) -> str:
        cases = self.cases
        unit_text = f", in {cases.scale.unit}" if cases.scale.unit else ""
        return (
            f"The {self.score_role} is {cases.score_name}{unit_text}. The true label is {cases.label_name}, and the "
            f"class to find is {' or '.join(map(quote_value, cases.column_options.positive))}."
        )

    @override
    def build_class_headings(self) -> list[Cell]:
        cases = self.cases
        class_labels = (cases.classes.positive, cases.classes.negative)
        return [
            Cell(
                f"{role}: {name}", f"{cases.label_name} is {join_truncated([label.text for label in labels.values()])}"
            )
            for role, name, labels in zip(("Positive", "Negative"), cases.class_names, class_labels, strict=True)
        ]

    @override
    def describe_auc(self, study: StudyContext) -> str:
        auc, sweep = study.auc, study.sweep
        text = (
            f"{self.cases.score_name} separates the classes with an AUC of {format_estimate(auc, format_decimal)}; "
            f"average precision is {format_decimal(sweep.average_precision)}."
        )
        if any(error_bounds := (auc.error_bound, sweep.average_precision_error_bound)):
            text += f" Counting in bins can move these by {error_bounds[0]:.2g} and {error_bounds[1]:.2g} at most."
        delong_interval = format_interval(auc.delong, format_decimal)
        if delong_interval and delong_interval != format_interval(auc, format_decimal):
            text += f" DeLong's plain interval, which is too narrow in small studies, is {delong_interval}."
        return text

    @override
    def build_direction_warning(self) -> str:
        cases = self.cases
        if cases.sweep.auc >= 0.5:
            return ""
        return (
            f"The AUC is {cases.sweep.auc:.3f}, below chance: {cases.class_names[0]} cases tend to have "
            f"{'higher' if cases.lower_is_positive else 'lower'} scores, or this is the wrong column."
        )

    @override
    def describe_rule(self, cut: Cut) -> str:
        return get_rule_presenter(cut.rule).describe_rule(cut, self.cases.class_names[0], self.cases.score_name)

    @override
    def format_headline(self, cut: Cut) -> str:
        return messages.format_binary_headline(cut.counts, self.cases)

    @override
    def build_result_boxes(self, cut: Cut) -> list[FlowBox]:
        cell_counts, boxes = (cut.unweighted_counts or cut.counts).score_only_cells, []
        for title, cell_keys in get_rule_presenter(cut.rule).result_cells.items():
            class_counts = [cell_counts[key] for key in cell_keys]
            boxes.append(
                FlowBox(title, sum(class_counts), list(zip(self.cases.class_names, class_counts, strict=True)))
            )
        return boxes

    @override
    def build_flow_legend(self, cut: Cut) -> list[str]:
        return get_rule_presenter(cut.rule).build_flow_legend(cut, self.cases.score_name)

    @override
    def build_comparison_section(self, study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section:
        return comparison.build_comparison_section(study, outcomes, self.build_cut_notes)

    @override
    def build_cheapest_section(self, study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section | None:
        return comparison.build_cheapest_section(study, outcomes)

    @staticmethod
    @override
    def build_curves(
        axis: Axis, score_name: str, marked_cuts: MarkedCuts, setting: Setting, auc: AucEstimate
    ) -> list[Figure]:
        build_threshold_figure = figures.build_cost_figure if setting.costs else figures.build_metric_curves_figure
        return [
            build_threshold_figure(axis, score_name, marked_cuts, setting),
            figures.build_roc_figure(axis, marked_cuts, format_estimate(auc, format_decimal)),
            figures.build_precision_recall_figure(axis, marked_cuts, setting),
        ]

    @override
    def compute_baselines(self) -> dict[str, Counts]:
        return self.cases.sweep.baselines

    @override
    def find_best_baseline(self, setting: Setting) -> tuple[str, float]:
        sweep = self.cases.sweep
        return messages.find_best_baseline(sweep.positives, sweep.negatives, self.cases.class_names, setting)

    @override
    def build_baseline_section(self, study: StudyContext) -> Section:
        class_names, setting = self.cases.class_names, study.setting
        metrics = [METRICS[key] for key in ("accuracy", "recall", "precision", "f1", "macro_f1")]
        labels = {
            "always_negative": f"Always {class_names[1]}",
            "always_positive": f"Always {class_names[0]}",
            "random": "Random",
        }
        rows = [
            Row([labels[key], *(metric.format_value(metric(counts, setting)) for metric in metrics)])
            for key, counts in self.compute_baselines().items()
        ]
        header = ["Dummy", *(messages.format_metric_label(metric, class_names, setting) for metric in metrics)]
        note = "A dummy ignores the score. The random one flags as large a share as is really positive in the sample."
        return Section("Dummies to beat", tables=[ReportTable(header, rows)], notes=[note])

    @override
    def build_count_cells(self, cut: Cut) -> list[Cell]:
        return build_count_cells(cut, "tp", "fn", "fp")

    @override
    def list_matrices(self, cuts: Iterable[Cut]) -> list[Counts]:
        return [cut.counts for cut in cuts]

    @override
    def build_matrix_notes(self) -> list[str]:
        return [f"The matrices count the sample{', weighted' if self.cases.sweep.is_weighted else ''}."]

    @override
    def describe_index_test(self) -> str:
        return (
            f"We evaluated {self.cases.score_name} as a test for {self.positive_condition}, calling a case positive "
            f"when its value was at or {'below' if self.cases.lower_is_positive else 'above'} a threshold."
        )

    @override
    def describe_sample(self) -> str:
        used_count, positive_count = self.cases.row_summary.used_count, self.cases.row_summary.class_sizes[0]
        return (
            f"Of {used_count:,} cases analysed, {positive_count:,} ({format_percent(positive_count / used_count)}) "
            "were positive"
        )

    @override
    def describe_weighting(self) -> list[str]:
        if not (sweep := self.cases.sweep).is_weighted:
            return []
        prevalence = format_percent(sweep.positives / sweep.total)
        return [f"The weighted prevalence was {prevalence}, and the estimates that follow are weighted."]

    @override
    def describe_performance(self, cut: Cut) -> str:
        recall, specificity = (format_estimate(cut.estimate(key), format_percent) for key in ("recall", "specificity"))
        return f"had sensitivity {recall} and specificity {specificity}"

    @override
    def describe_results(self, study: StudyContext, cut: Cut) -> str:
        return get_rule_presenter(cut.rule).describe_results(study, cut, self.format_rule_phrase(cut.rule))

    @override
    def serialize_class_sizes(self) -> JsonObject:
        return dict(zip(("positive", "negative"), self.cases.row_summary.class_sizes, strict=True))

    @override
    def serialize_average_precision(self) -> JsonObject:
        sweep = self.cases.sweep
        return {"value": sweep.average_precision, "error_bound": sweep.average_precision_error_bound}

    @override
    def serialize_counts(self, counts: Counts) -> JsonObject:
        return counts.to_dict()

    @override
    def serialize_cut_counts(self, counts: Counts) -> JsonObject:
        return {cell: getattr(counts, cell) for cell in CELLS}

    @override
    def serialize_cut(self, cut: Cut, metric_keys: tuple[str, ...] | None = None) -> JsonObject:
        record = cut.rule.to_dict() | {"counts": cut.counts.to_dict()}
        if cut.unweighted_counts:
            record["seen"] = cut.unweighted_counts.to_dict()
        if cut.setting.prevalence:
            record["restated_counts"] = cut.expected_cells.to_dict()
        record["metrics"] = serialize_metrics(cut, metric_keys)
        return record | get_rule_presenter(cut.rule).serialize_details(cut, metric_keys, self.serialize_cut)

    @override
    def format_decision_rule(self, rule: DecisionRule) -> str:
        return f"{self.positive_condition} when {self.cases.score_name} {rule.format_rule()}"

    @override
    def build_decision_columns(self, rule: DecisionRule, row_slice: slice) -> dict[str, Any]:
        decision_codes = self.cases.compute_decisions(rule, row_slice)
        return {
            "flagged": pa.array(decision_codes, mask=np.isin(decision_codes, (UNDECIDED, GREY))),
            "outcome": pa.array(_OUTCOME_NAMES).take(self.cases.compute_outcome_indices(rule, row_slice)),
            "rule": pa.repeat(self.format_decision_rule(rule), len(decision_codes)),
            **get_rule_presenter(rule).build_decision_columns(decision_codes),
        }

    @override
    def compute_cell_mask(self, rule: DecisionRule, cell_key: str) -> Array | None:
        if cell_key not in ROW_OUTCOMES:
            return None
        return np.asarray(self.cases.compute_outcome_indices(rule) == ROW_OUTCOMES.index(cell_key))

    @override
    def build_explore_context(self, study: StudyContext) -> dict[str, Any]:
        return study.cache(_build_curve_context, get_axis(study), self.cases.score_name, study.setting)

    @override
    def build_slider_columns(self, study: StudyContext, thresholds: Array | None = None) -> dict[str, list[Any]]:
        arguments = (self.cases, get_axis(study), study.setting, study.plan.show_intervals)
        if thresholds is None:
            return study.cache(build_binary_columns, *arguments, max_entries=2)
        return build_binary_columns(*arguments, thresholds)
