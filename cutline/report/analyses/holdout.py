"""The presentation that external validation and split validation share."""

import math
from dataclasses import replace
from typing import override

from cutline.metrics.classification.registry import Metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.inference.constraint_tests import BREACHED, INCONCLUSIVE, MET, ConstraintTest, get_worst_status
from cutline.metrics.inference.holdout import (
    HoldoutResult,
)
from cutline.report.analyses.base import Presenter
from cutline.report.document import messages
from cutline.report.document.elements import (
    Cell,
    ReportTable,
    Row,
    Section,
    build_metric_cell,
    format_estimate,
    format_metric_name,
)
from cutline.report.document.json_records import JsonObject, serialize_auc
from cutline.report.rules import get_rule_presenter
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses.holdout import HoldoutEvaluation, find_chosen_result, is_optimized
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.number_format import format_count_with_noun, format_decimal, format_percent


def _build_comparison_cell(cut_result: HoldoutResult, metric: Metric) -> Cell:
    test_cell, training_cell = (
        build_metric_cell(cut_result.holdout_cut, metric),
        build_metric_cell(cut_result.training_cut, metric, include_interval=False),
    )
    return replace(test_cell, detail=f"{test_cell.detail}\nwas {training_cell.text}")


def _describe_constraint(constraint_test: ConstraintTest, setting: Setting) -> str:
    """Return the constraint of `constraint_test` as text, with the value observed in the test set."""
    return (
        f"{messages.format_constraint(constraint_test.constraint, setting)} "
        f"({constraint_test.constraint.metric.format_value(constraint_test.estimate.value, setting)})"
    )


def _describe_violations(cut_result: HoldoutResult) -> str:
    """Return the constraints that `cut_result` violates in the test set as text, or "" if there are none."""
    violations = [
        constraint_test
        for constraint_test in cut_result.constraint_tests
        if not constraint_test.constraint.is_satisfied_by(constraint_test.estimate.value)
    ]
    return " and ".join(
        _describe_constraint(constraint_test, cut_result.holdout_cut.setting) for constraint_test in violations
    )


def _build_result_row(cut_result: HoldoutResult, study: StudyContext) -> Row:
    verdict = get_worst_status(cut_result.constraint_tests) or ""
    constraints_text = "\n".join(
        _describe_constraint(constraint_test, study.setting) for constraint_test in cut_result.constraint_tests
    )
    reasons = [constraint_test.reason for constraint_test in cut_result.constraint_tests if constraint_test.reason]
    name_cell = Cell(
        cut_result.training_cut.name,
        str(cut_result.training_cut.rule) if cut_result.training_cut.strategy else "",
        is_detail_required=True,
    )
    presenter, holdout_cut = get_task_presenter(study), cut_result.holdout_cut
    return Row(
        [
            name_cell,
            *presenter.build_count_cells(holdout_cut),
            *(_build_comparison_cell(cut_result, metric) for metric in presenter.holdout_metrics),
            Cell(verdict, constraints_text, is_detail_required=True),
        ],
        [
            *reasons,
            *presenter.build_deferral_notes(holdout_cut),
            *get_rule_presenter(holdout_cut.rule).build_fallback_notes(holdout_cut),
        ],
    )


def _summarize_holdout(evaluation: HoldoutEvaluation) -> str:
    summary = "the thresholds were applied unchanged"
    if evaluation.cut_results and not evaluation.cut_results[0].holdout_cut.rule.thresholds:
        summary = (
            f"accuracy is {format_estimate(evaluation.cut_results[0].holdout_cut.estimate('accuracy'), format_percent)}"
        )
    clauses = []
    for cut_result in evaluation.cut_results:
        name, verdict, violations = (
            f"“{cut_result.training_cut.name}”",
            get_worst_status(cut_result.constraint_tests),
            _describe_violations(cut_result),
        )
        if verdict == BREACHED:
            clauses.append(f"{name} breached {violations}")
        elif verdict == INCONCLUSIVE:
            clauses.append(
                f"{name} missed {violations}, possibly by chance" if violations else f"{name} is inconclusive"
            )
    if clauses:
        summary = "; ".join(clauses)
    elif any(get_worst_status(cut_result.constraint_tests) == MET for cut_result in evaluation.cut_results):
        summary = "every strategy in the table met its limits"
    auc_clause = (
        "" if math.isnan(evaluation.auc.value) else f"; the AUC is {format_estimate(evaluation.auc, format_decimal)}"
    )
    return f"On {evaluation.test_description} ({evaluation.sweep.unweighted.total:,} cases), {summary}{auc_clause}."


class HoldoutPresenter(Presenter[HoldoutEvaluation]):
    """The base class of presenters of results on held-out cases."""

    heading: str

    def list_notes(self, result: HoldoutEvaluation) -> list[str]:
        """Return the notes about the holdout set of `result`."""
        return list(result.notes)

    @override
    def build_section(self, study: StudyContext, result: HoldoutEvaluation) -> Section:
        presenter = get_task_presenter(study)
        metric_names = (format_metric_name(metric, study.setting) for metric in presenter.holdout_metrics)
        table = ReportTable(
            [
                presenter.rule_heading,
                *presenter.count_headings,
                *metric_names,
                "Limits",
            ],
            [_build_result_row(cut_result, study) for cut_result in result.cut_results],
        )
        notes = [f"Under each value: its 95% interval, and what it was on {result.training_description}."]
        if any(cut_result.constraint_tests for cut_result in result.cut_results):
            notes.append(messages.VERDICT_NOTE)
        if any(
            constraint_test.constraint.metric.scales_with_case_count
            for cut_result in result.cut_results
            for constraint_test in cut_result.constraint_tests
        ):
            notes.append("A limit on a count or a total is scaled to the number of cases.")
        return Section(
            self.heading,
            _summarize_holdout(result),
            [table],
            [*notes, *self.list_notes(result), *messages.build_restated_notes(study.setting)],
        )

    @override
    def to_json(self, study: StudyContext, result: HoldoutEvaluation) -> JsonObject:
        metadata = {
            "chosen_on": result.training_description,
            "tested_on": result.test_description,
            "notes": self.list_notes(result),
            "shared_patients": result.shared_cluster_count,
        }
        return {
            self.get_json_key(study): metadata
            | {"auc": serialize_auc(result.auc), "cuts": self.to_records(study, result)}
        }

    def get_json_key(self, study: StudyContext) -> str:
        """Return the key of this analysis in the JSON report of `study`."""
        return "validation"

    @override
    def to_records(self, study: StudyContext, result: HoldoutEvaluation) -> list[JsonObject]:
        return [
            {
                "name": cut_result.training_cut.name,
                "limits_held": cut_result.are_constraints_satisfied,
                "verdict": get_worst_status(cut_result.constraint_tests),
            }
            | get_task_presenter(study).serialize_cut(cut_result.holdout_cut)
            for cut_result in result.cut_results
        ]

    @override
    def describe_methods(self, study: StudyContext, result: HoldoutEvaluation) -> list[str]:
        if not (cut_result := find_chosen_result(study, result)):
            return []
        subject = (
            f"The threshold chosen on {result.training_description}"
            if is_optimized(cut_result.training_cut)
            else "The analyst's threshold"
        )
        subject = "The prespecified threshold" if study.is_prespecified else subject
        subject = subject if study.cases.supports(Capability.SCORE) else "The model"
        exclusion_clause = (
            f", without {format_count_with_noun(result.shared_cluster_count, 'patient')} who had a part in choosing it"
            if result.shared_cluster_count
            else ""
        )
        return [f"{subject} was applied unchanged to {result.test_description}{exclusion_clause}."]

    @override
    def describe_results(self, study: StudyContext, result: HoldoutEvaluation) -> list[str]:
        if not (cut_result := find_chosen_result(study, result)):
            return []
        presenter, holdout_cut = get_task_presenter(study), cut_result.holdout_cut
        rule_text = presenter.format_rule_phrase(holdout_cut.rule)
        violations = _describe_violations(cut_result)
        return [
            f"On {result.test_description} ({result.sweep.unweighted.total:,} cases), the locked {rule_text} "
            f"{presenter.describe_performance(holdout_cut)}.",
            *([f"It did not reach {violations}."] if violations else []),
            *get_rule_presenter(holdout_cut.rule).build_fallback_notes(holdout_cut),
        ]
