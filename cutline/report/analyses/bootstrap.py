"""Present the bootstrap analysis."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple
from functools import partial
from typing import override

import numpy as np

from cutline.metrics.classification.registry import (
    list_available_metrics,
)
from cutline.metrics.inference.bootstrap import BootstrapResult
from cutline.metrics.strategies.base import Cut
from cutline.report.analyses.base import Presenter
from cutline.report.document import messages
from cutline.report.document.elements import ReportTable, Row, Section, format_interval, format_metric_name
from cutline.report.document.json_records import JsonObject
from cutline.report.figures import theme
from cutline.report.figures.axis import get_axis
from cutline.report.figures.theme import TEXT_COLOR, Figure
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses.bootstrap import BootstrapEvaluation, is_chosen
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_percent, format_probability


def _format_probability(probability: float) -> str:
    return "" if math.isnan(probability) else format_probability(probability)


def _summarize_results(results: Sequence[BootstrapResult], study: StudyContext) -> str:
    feasible_results = [
        strategy_result
        for strategy_result in results
        if isinstance(strategy_result.apparent, Cut) and len(strategy_result.thresholds)
    ]
    if not feasible_results:
        return "No strategy is possible on this data, so there is no threshold to validate."
    # Summarize the chosen strategy, or else the one whose constraint is least likely to hold.
    featured_result = min(
        feasible_results,
        key=lambda strategy_result: (
            not is_chosen(strategy_result, study),
            np.nan_to_num(strategy_result.satisfaction_probability, nan=2),
            not strategy_result.strategy.objective.constraints,
        ),
    )
    assert isinstance(featured_result.apparent, Cut)
    objective = featured_result.strategy.objective
    lower_bounded_metrics = [constraint.metric for constraint in objective.constraints if constraint.is_lower_bound]
    metric = (lower_bounded_metrics or objective.metrics)[0]
    format_value = partial(metric.format_value, setting=study.setting)
    name, expected = featured_result.strategy.title, featured_result.compute_expected_value(metric.key)
    apparent_text = f"{format_value(featured_result.apparent.value(metric.key))} here"
    if math.isnan(expected):
        return (
            f"“{name}” rests on too few cases to say what {metric.inline_name} it can expect on new ones "
            f"({apparent_text})."
        )
    probability_clause = (
        ""
        if math.isnan(featured_result.satisfaction_probability)
        else f"; the chance that its limit holds is {format_probability(featured_result.satisfaction_probability)}"
    )
    return (
        f"On cases it has not seen, “{name}” can expect {metric.inline_name} to be {format_value(expected)} "
        f"({apparent_text}){probability_clause}."
    )


def _build_figures(results: Sequence[BootstrapResult], study: StudyContext) -> list[Figure]:
    axis = get_axis(study)
    intervals = [
        (strategy_result.strategy.title, threshold_name, interval)
        for strategy_result in results
        for threshold_name, interval in strategy_result.threshold_intervals.items()
    ]
    positions = axis.to_position([astuple(interval) for _, _, interval in intervals])
    labels = [f"{threshold_name}: {title}" if threshold_name else title for title, threshold_name, _ in intervals]
    title = "Where the threshold lands: the median, and 95% of resamples"
    return [
        theme.build_forest_plot(
            title, labels, positions, TEXT_COLOR, theme.build_score_axis(axis, study.cases.score_name)
        )
    ]


def _format_threshold_intervals(strategy_result: BootstrapResult, study: StudyContext) -> str:
    defined_intervals = {
        threshold_name: interval
        for threshold_name, interval in strategy_result.threshold_intervals.items()
        if not math.isnan(interval.value)
    }
    return "; ".join(
        format_interval(interval, study.sweep.format_threshold) + (f" ({threshold_name})" if threshold_name else "")
        for threshold_name, interval in defined_intervals.items()
    )


def _serialize_result(strategy_result: BootstrapResult) -> JsonObject:
    apparent = strategy_result.apparent
    return {
        "name": strategy_result.strategy.title,
        "threshold": asdict(strategy_result.threshold),
        **(
            {
                "lines": {
                    threshold_name: asdict(interval)
                    for threshold_name, interval in strategy_result.threshold_intervals.items()
                }
            }
            if len(strategy_result.thresholds_by_name) > 1
            else {}
        ),
        "impossible": strategy_result.infeasible_fraction,
        "limits_held": strategy_result.satisfaction_probability,
        "metrics": {
            metric.key: {
                "apparent": apparent.value(metric.key) if isinstance(apparent, Cut) else None,
                "expected": strategy_result.compute_expected_value(metric.key),
                "out_of_bag": asdict(strategy_result.estimate(metric.key)),
            }
            for metric in list_available_metrics(strategy_result.setting)
        },
    }


class BootstrapPresenter(Presenter[BootstrapEvaluation]):
    """The presenter of the expected performance and the threshold stability of each strategy."""

    @override
    def build_section(self, study: StudyContext, result: BootstrapEvaluation) -> Section:
        stability_rows, performance_rows = [], []
        has_probabilities = not all(
            math.isnan(strategy_result.satisfaction_probability) for strategy_result in result.strategy_results
        )
        for strategy_result in result.strategy_results:
            apparent = strategy_result.apparent
            interval_text = _format_threshold_intervals(strategy_result, study)
            threshold_text = str(apparent.rule) if isinstance(apparent, Cut) else "impossible"
            probability_cells = (
                [_format_probability(strategy_result.satisfaction_probability)] if has_probabilities else []
            )
            stability_rows.append(
                Row(
                    [
                        strategy_result.strategy.title,
                        threshold_text,
                        interval_text,
                        *probability_cells,
                        format_percent(strategy_result.infeasible_fraction),
                    ]
                )
            )
            for index, metric in enumerate(
                dict.fromkeys(
                    [*strategy_result.strategy.objective.metrics, *get_task_presenter(study).bootstrap_metrics]
                )
            ):
                format_value = partial(metric.format_value, setting=study.setting)
                apparent_text = format_value(apparent.value(metric.key)) if isinstance(apparent, Cut) else ""
                expected = strategy_result.compute_expected_value(metric.key)
                name = "" if index else strategy_result.strategy.title
                performance_rows.append(
                    Row(
                        [
                            name,
                            format_metric_name(metric, study.setting),
                            apparent_text,
                            "too few cases" if math.isnan(expected) else format_value(expected),
                        ]
                    )
                )
        tables = [
            ReportTable(["Strategy", "Metric", "On these cases", "Expected on new cases"], performance_rows),
            ReportTable(
                [
                    "Strategy",
                    "Threshold",
                    "95% of resamples",
                    *(["Chance that its limit holds"] if has_probabilities else []),
                    "Impossible",
                ],
                stability_rows,
                "How far the threshold moves",
            ),
        ]
        sampling_unit = "patients" if study.cases.row_summary.cluster_column else "cases"
        note = (
            f"{study.plan.bootstrap:,} resamples of the {sampling_unit}, seed {study.plan.seed}. Each chooses the "
            f"threshold "
            f"again and scores it on the {sampling_unit} that it left out. The chance that a limit holds is known "
            f"only for a "
            "floor on recall or specificity, with independent rows and few ties. “Impossible” is how "
            "often no threshold met the limits in a resample."
        )
        if study.plan.split:
            note += f" It uses only the {study.training_sweep.unweighted.total:,} cases outside the test rows."
        if any(strategy_result.strategy.has_grey_zone for strategy_result in result.strategy_results):
            note += " Grey cases count as decided rightly."
        notes = [note, *messages.build_restated_notes(study.setting)]
        if study.chosen and not study.chosen.strategy:
            notes.append(
                f"No strategy chose your threshold ({study.chosen.rule}), so it cannot be chosen again "
                "here, and Methods "
                "says nothing of this. If you fixed it in advance, its own intervals say what to expect."
            )
        return Section(
            "Bootstrap",
            _summarize_results(result.strategy_results, study),
            tables,
            notes,
            partial(_build_figures, result.strategy_results, study),
        )

    @override
    def to_json(self, study: StudyContext, result: BootstrapEvaluation) -> JsonObject:
        parameters = {"resamples": study.plan.bootstrap, "seed": study.plan.seed}
        return {"bootstrap": parameters | {"strategies": self.to_records(study, result)}}

    @override
    def to_records(self, study: StudyContext, result: BootstrapEvaluation) -> list[JsonObject]:
        return list(map(_serialize_result, result.strategy_results))

    @override
    def describe_methods(self, study: StudyContext, result: BootstrapEvaluation) -> list[str]:
        if not any(is_chosen(strategy_result, study) for strategy_result in result.strategy_results):
            return []
        resampling_scheme = (
            "of whole patients"
            if study.cases.row_summary.cluster_column
            else get_task_presenter(study).resampling_scheme
        )
        return [
            f"In each of {study.plan.bootstrap:,} bootstrap resamples {resampling_scheme} (seed "
            f"{study.plan.seed}), the "
            "strategy was applied again "
            "and evaluated on the out-of-bag cases. Expected performance is 0.85 times the out-of-bag mean plus "
            "0.15 times the apparent value, or for a floor on sensitivity or specificity its order-statistic mean."
        ]

    @override
    def describe_results(self, study: StudyContext, result: BootstrapEvaluation) -> list[str]:
        chosen_result = next(
            (
                candidate
                for candidate in result.strategy_results
                if is_chosen(candidate, study) and len(candidate.thresholds)
            ),
            None,
        )
        if not chosen_result:
            return []
        prefix = "In 95% of bootstrap resamples"
        if chosen_result.infeasible_fraction:
            prefix = (
                f"No threshold met the criterion in {format_percent(chosen_result.infeasible_fraction)} of "
                f"bootstrap resamples. "
            )
            prefix += "In 95% of the rest"
        is_fixed_threshold = chosen_result.strategy.has_fixed_threshold and all(
            interval.low == interval.high for interval in chosen_result.threshold_intervals.values()
        )
        sentences = (
            []
            if is_fixed_threshold
            else [f"{prefix} the threshold was {_format_threshold_intervals(chosen_result, study)}."]
        )
        first_metric, second_metric = get_task_presenter(study).bootstrap_metrics
        if not math.isnan(expected := chosen_result.compute_expected_value(first_metric.key)):
            sentences.append(
                f"Expected {messages.get_journal_term(first_metric)} in new cases was {format_percent(expected)} "
                f"and {second_metric.inline_name} "
                f"{format_percent(chosen_result.compute_expected_value(second_metric.key))}."
            )
        return sentences


PRESENTER = BootstrapPresenter()
