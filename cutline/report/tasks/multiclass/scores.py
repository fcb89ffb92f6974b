"""The presenter of a predicted class with a confidence, or of a score for each class.

In the counts of these tasks, `tp` is the correct predictions, `fp` the wrong ones, and `fn + tn` the undecided cases.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any, override

import numpy as np
import pyarrow as pa

from cutline.exceptions import InputError, join_truncated
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.multiclass import MulticlassCounts
from cutline.metrics.classification.registry import ACCURACY_DECIDED, DECIDED_FRACTION, METRICS, MULTICLASS_METRICS
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.rules import PREDICTED_POSITIVE, DecisionRule
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.multiclass_predictions import MulticlassPredictions
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.report.document.elements import Cell, FlowBox, Section, format_estimate
from cutline.report.document.json_records import JsonObject, serialize_auc, serialize_metrics
from cutline.report.figures import thresholds as figures
from cutline.report.figures.axis import Axis, get_axis
from cutline.report.figures.theme import Figure
from cutline.report.figures.thresholds import MarkedCuts
from cutline.report.tasks.base import TaskPresenter
from cutline.report.tasks.multiclass import sections
from cutline.report.tasks.multiclass.headline import describe_coverage, format_matrix_headline
from cutline.report.tasks.multiclass.slider_table import build_multiclass_columns
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count, format_decimal, format_percent

_OUTCOME_NAMES = ("right", "undecided", "wrong", "undecided", "", "", "left out")  # indexed like `ROW_OUTCOMES`


class MulticlassPresenter(TaskPresenter):
    """The presenter of `MulticlassTask`, and the base class of the other presenters of several classes."""

    main_metric_keys = (
        *("decided_share", "accuracy_decided", "accuracy"),
        *("macro_precision", "macro_recall", "macro_f1", "cost"),
    )
    bootstrap_metrics = (DECIDED_FRACTION, ACCURACY_DECIDED)
    holdout_metrics = tuple(MULTICLASS_METRICS[key] for key in ("decided_share", "accuracy_decided", "macro_f1"))
    count_headings = ("Right", "Wrong")
    reports_presets = True
    auc_name = "mean AUC of each class against the rest"
    tie_breaker = "the most right calls"
    resampling_scheme = "of the cases"
    deferred_case_name = "undecided case"
    interval_sentences = ("Those of mean precision, recall and F1 use the adjusted delta method.",)
    panel_template = "explore_multiclass.html"
    mark_spacing_factor = 2.5

    @property
    def predictions(self) -> MulticlassPredictions:
        """The true and the predicted class of each row."""
        assert self.cases.predictions
        return self.cases.predictions

    @override
    def describe_subject(self) -> str:
        cases = self.cases
        if cases.column_options.class_score:
            return f"a score for each class for {cases.label_name}"
        return f"{cases.column_options.confidence_in or cases.score_name} for {cases.label_name}"

    @override
    def describe_columns(self) -> str:
        return f"{self.describe_prediction_columns()} The true label is {self.cases.label_name}."

    def describe_prediction_columns(self) -> str:
        """Describe which columns hold the prediction and its confidence."""
        column_options = self.cases.column_options
        if not column_options.class_score:
            return f"The prediction is {column_options.confidence_in}, with {self.cases.score_name} as the confidence."
        class_scores = column_options.class_scores
        if len(columns := set(class_scores.values())) == 1:
            return f"The scores are listed in {columns.pop()}, for {join_truncated(list(class_scores), 10)}."
        return (
            f"The scores are {join_truncated([f'{column} for {name}' for name, column in class_scores.items()], 10)}."
        )

    @override
    def build_class_headings(self) -> list[Cell]:
        return [Cell(name) for name in self.cases.row_summary.class_names]

    @override
    def describe_auc(self, study: StudyContext) -> str:
        if not self.predictions.class_scores:
            return ""
        return f"The {self.auc_name} is {format_estimate(study.auc, format_decimal)}."

    @override
    def build_direction_warning(self) -> str:
        correct_count, total_count = self.cases.sweep.positives, self.cases.sweep.total
        if correct_count * len(self.predictions.class_names) >= total_count:
            return ""
        return (
            "The calls are right less often than chance. The classes may be mismatched, or low scores the likely ones."
        )

    @override
    def describe_rule(self, cut: Cut) -> str:
        return f"The top class when {self.cases.score_name} {cut.rule}"

    @override
    def format_headline(self, cut: Cut) -> str:
        return format_matrix_headline(sections.get_matrix(cut), self.cases.sweep, describe_coverage)

    @override
    def build_deferral_notes(self, cut: Cut) -> list[str]:
        if (costs := cut.setting.costs) and costs.grey is None and cut.cells.predicted_negatives:
            return ["Its undecided cases are counted as free: give them their cost."]
        return []

    @override
    def build_result_boxes(self, cut: Cut) -> list[FlowBox]:
        counts = self.serialize_counts(cut.unweighted_counts or cut.cells)
        undecided_count = counts.pop("undecided")
        return [
            FlowBox("Decided", sum(counts.values()), list(counts.items())),
            FlowBox("Undecided", undecided_count, []),
        ]

    @override
    def build_cut_sections(self, study: StudyContext, cut: Cut) -> list[Section]:
        return [sections.build_matrix_section(study, cut), sections.build_one_vs_rest_section(study, cut)]

    @override
    def build_comparison_section(self, study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section:
        return sections.build_comparison_section(study, outcomes, self.build_cut_notes)

    @staticmethod
    @override
    def build_curves(
        axis: Axis, score_name: str, marked_cuts: MarkedCuts, setting: Setting, auc: AucEstimate
    ) -> list[Figure]:
        return [figures.build_accuracy_coverage_figure(axis, marked_cuts)]

    @override
    def compute_baselines(self) -> dict[str, Counts]:
        return sections.compute_baseline_counts(self.cases.sweep)

    @override
    def find_best_baseline(self, setting: Setting) -> tuple[str, float]:
        accuracy = METRICS["accuracy"](self.compute_baselines()["commonest"], setting)
        return sections.find_majority_class(self.cases.sweep), float(accuracy)

    @override
    def build_baseline_section(self, study: StudyContext) -> Section:
        return sections.build_baseline_section(study)

    @override
    def build_count_cells(self, cut: Cut) -> list[Cell]:
        counts = self.serialize_counts(cut.cells)
        unweighted_counts = self.serialize_counts(cut.unweighted_counts) if cut.unweighted_counts else {}
        return [
            Cell(format_count(counts[key]), f"weighted; {unweighted_counts[key]:,} seen" if unweighted_counts else "")
            for key in ("right", "wrong")
        ]

    @override
    def describe_index_test(self) -> str:
        cases = self.cases
        if cases.column_options.class_score:
            prediction_text, confidence_text = "the class with the highest score", "that score"
        else:
            prediction_text, confidence_text = f"its class in {cases.column_options.confidence_in}", cases.score_name
        return (
            f"We evaluated a classifier with {len(self.predictions.class_names)} classes against the true class in "
            f"{cases.label_name}. Each case was given {prediction_text}, or was left undecided if {confidence_text} "
            "was below a threshold. Undecided cases count against recall and overall accuracy."
        )

    @override
    def is_selected_on_data(self, cut: Cut) -> bool:
        return bool(cut.cells.predicted_negatives)

    @override
    def describe_sample(self) -> str:
        used_count, class_sizes = self.cases.row_summary.used_count, self.cases.row_summary.class_sizes
        return f"We analysed {used_count:,} cases, with {min(class_sizes):,} to {max(class_sizes):,} in a class"

    @override
    def describe_performance(self, cut: Cut) -> str:
        coverage_text, accuracy_text = (
            format_estimate(cut.estimate(key), format_percent) for key in ("decided_share", "accuracy_decided")
        )
        if cut.cells.predicted_negatives:
            text = f"decided {coverage_text} of the cases, and classified {accuracy_text} of those correctly"
        else:
            text = f"classified {accuracy_text} of the cases correctly"
        return f"{text}; macro-averaged F1 was {format_estimate(cut.estimate('macro_f1'), format_decimal)}"

    @override
    def serialize_classes(self) -> JsonObject:
        return {
            "classes": self.predictions.class_names,
            "class_auc": {name: serialize_auc(auc) for name, auc in self.predictions.auc_estimates.items()},
        }

    @override
    def serialize_counts(self, counts: Counts) -> JsonObject:
        return asdict(MulticlassCounts.from_cells(counts))

    @override
    def serialize_cut(self, cut: Cut, metric_keys: tuple[str, ...] | None = None) -> JsonObject:
        matrix, class_keys = sections.get_matrix(cut), ("precision", "recall", "f1", "specificity")
        record = cut.rule.to_dict() | {"counts": self.serialize_counts(cut.cells)}
        if cut.unweighted_counts:
            record["seen"] = self.serialize_counts(cut.unweighted_counts)
        return record | {
            "matrix": matrix[:, :-1],
            "undecided": matrix[:, -1],
            "per_class": {
                name: serialize_metrics(class_cut, class_keys) | {"counts": class_cut.cells.to_dict()}
                for name, class_cut in cut.classes.items()
            },
            "metrics": serialize_metrics(cut, metric_keys),
        }

    @override
    def build_class_columns(self, cut: Cut | None) -> dict[str, Any]:
        if not cut:
            raise InputError("The table of classes needs a threshold or a possible strategy.")
        matrix = sections.get_matrix(cut)
        columns: dict[str, Any] = {"class": list(cut.classes), "cases": matrix.sum(axis=1)}
        for key in ("precision", "recall", "f1"):
            estimates = np.array([astuple(class_cut.estimate(key)) for class_cut in cut.classes.values()]).T
            for suffix, values in zip(("", "_low", "_high"), estimates, strict=True):
                columns[key + suffix] = pa.array(values, from_pandas=True)
        matrix_column_names = [*(f"called {name}" for name in cut.classes), "undecided"]
        return columns | dict(zip(matrix_column_names, matrix.T.tolist(), strict=True))

    @override
    def format_decision_rule(self, rule: DecisionRule) -> str:
        return f"the top class when {self.cases.score_name} {rule}"

    @override
    def build_decision_columns(self, rule: DecisionRule, row_slice: slice) -> dict[str, Any]:
        is_undecided = self.cases.compute_decisions(rule, row_slice) != PREDICTED_POSITIVE
        predicted_codes = pa.array(self.predictions.predicted_codes[row_slice], mask=is_undecided)
        return {
            "call": pa.array(self.predictions.class_names).take(predicted_codes),
            "outcome": pa.array(_OUTCOME_NAMES).take(self.cases.compute_outcome_indices(rule, row_slice)),
            "rule": pa.repeat(self.format_decision_rule(rule), len(is_undecided)),
        }

    @override
    def compute_cell_mask(self, rule: DecisionRule, cell_key: str) -> Array | None:
        if not (cell_match := re.fullmatch(r"(\d+),(\d+)", cell_key)):
            return None
        predictions, (true_code, predicted_code) = self.predictions, map(int, cell_match.groups())
        is_decided = self.cases.compute_decisions(rule) == PREDICTED_POSITIVE
        column_codes = np.where(is_decided, predictions.predicted_codes, len(predictions.class_names))
        return np.asarray((predictions.true_codes == true_code) & (column_codes == predicted_code))

    @override
    def build_derived_columns(self, row_indices: Array) -> dict[str, Any]:
        return {"confidence": self.cases.scores[row_indices]} if self.predictions.class_scores else {}

    @override
    def build_explore_context(self, study: StudyContext) -> dict[str, Any]:
        return {
            "multiclass_metrics": MULTICLASS_METRICS,
            "heat_map": sections.get_heat_map(study),
            "heat_map_notes": sections.build_heat_map_notes(study),
            "one_vs_rest_classes": (),
        }

    @override
    def build_slider_columns(self, study: StudyContext, thresholds: Array | None = None) -> dict[str, list[Any]]:
        arguments = (self.cases, get_axis(study), study.setting, sections.get_heat_map(study))
        if thresholds is None:
            return study.cache(build_multiclass_columns, *arguments, max_entries=2)
        return build_multiclass_columns(*arguments, thresholds)
