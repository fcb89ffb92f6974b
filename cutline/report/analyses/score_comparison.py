"""Present the comparison of scores."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import override

import numpy as np

from cutline.metrics.classification.registry import PRECISION, RECALL
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.score_comparison import (
    ComparedScore,
    ScoreComparison,
)
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.metrics.strategies.objectives import Strategy
from cutline.metrics.strategies.presets import describe_objective
from cutline.report.analyses.base import Presenter
from cutline.report.document import messages
from cutline.report.document.elements import (
    RESTATED_MARKER,
    Cell,
    ReportTable,
    Row,
    Section,
    build_estimate_cell,
    build_metric_cell,
    format_estimate,
    format_metric_name,
)
from cutline.report.document.json_records import JsonObject, serialize_auc
from cutline.report.figures import theme
from cutline.report.figures.theme import DASH_STYLES, LINE_COLORS, Figure, build_line_trace, build_reference_trace
from cutline.report.figures.thresholds import FPR, build_precision_recall_layout, build_roc_layout, sample_curve_counts
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses.score_comparison import list_outcomes_by_score
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_count, format_count_with_noun, format_decimal, format_p_value


def _summarize_comparison(comparison: ScoreComparison) -> str:
    main_score, *alternative_scores = comparison.scores
    best_alternative = max(alternative_scores, key=lambda alternative: alternative.auc.value)
    assert best_alternative.paired_test
    better_score, worse_score = sorted(
        (main_score, best_alternative), key=lambda compared_score: -compared_score.auc.value
    )
    if inverted_scores := [compared_score for compared_score in comparison.scores if compared_score.auc.high < 0.5]:
        names = " and ".join(
            f"{compared_score.score_name} (AUC {format_decimal(compared_score.auc.value)})"
            for compared_score in inverted_scores
        )
        return f"As entered, {names} ran the wrong way, so the scores cannot be ranked until that is reversed."
    statistics_text = (
        f"AUC {format_decimal(better_score.auc.value)} against "
        f"{format_decimal(worse_score.auc.value)}, {format_p_value(best_alternative.paired_test.p)}"
    )
    lead = (
        f"These data cannot tell whether {better_score.score_name} or {worse_score.score_name} separates the "
        f"classes better ({statistics_text})."
    )
    if (
        best_alternative.paired_test.p < 0.05
        and best_alternative.paired_test.difference.low <= 0 <= best_alternative.paired_test.difference.high
    ):
        lead = (
            f"{better_score.score_name} may separate the classes better than {worse_score.score_name} "
            f"({statistics_text}); the "
            "lead's interval includes 0."
        )
    elif best_alternative.paired_test.p < 0.05:
        lead = (
            f"{better_score.score_name} separates the classes better than {worse_score.score_name} ({statistics_text})."
        )
    return lead


def _build_strategy_table(
    strategy: Strategy, entries: Sequence[tuple[ComparedScore, StrategyOutcome]], study: StudyContext
) -> ReportTable:
    objective, setting = strategy.objective, study.setting
    objective_metric, sign = objective.metric, 1 if objective.maximize else -1
    objective_values = [
        sign * outcome.value(objective_metric.key) if isinstance(outcome, Cut) else math.nan for _, outcome in entries
    ]
    rows = []
    for (compared_score, outcome), objective_value in zip(entries, objective_values, strict=True):
        if not isinstance(outcome, Cut):
            rows.append(Row([compared_score.score_name, "impossible"], [outcome.reason]))
            continue
        counts, is_best = outcome.expected_cells, objective_value == np.fmax.reduce(objective_values)
        cells = [
            compared_score.score_name,
            str(outcome.rule),
            *map(format_count, (counts.score_only_cells["tp"], counts.fn, counts.fp)),
        ]
        notes = get_task_presenter(study).build_deferral_notes(outcome)
        rows.append(Row([*cells, build_metric_cell(outcome, objective_metric, is_best=is_best)], notes))
    restated_marker = RESTATED_MARKER * (setting.prevalence is not None)
    header = [
        "Score",
        "Threshold",
        *(name + restated_marker for name in ("Found", "Missed", "False alarms")),
        format_metric_name(objective_metric, setting),
    ]
    return ReportTable(
        header,
        rows,
        f"{strategy.name}: {describe_objective(objective)}" if strategy.name else describe_objective(objective),
    )


def _build_figures(comparison: ScoreComparison, setting: Setting) -> list[Figure]:
    roc_traces, precision_traces = [], []
    for index, compared_score in enumerate(comparison.scores):
        counts = sample_curve_counts(compared_score.sweep)
        style = (LINE_COLORS[index % len(LINE_COLORS)], DASH_STYLES[index % len(DASH_STYLES)])
        roc_traces.append(
            build_line_trace(
                FPR(counts),
                RECALL(counts),
                *style,
                name=theme.format_short_label(compared_score.score_name),
                cliponaxis=False,
            )
        )
        precision_traces.append(build_line_trace(RECALL(counts), PRECISION(counts, setting), *style, cliponaxis=False))
    legend_entries = [
        f"{compared_score.score_name}: AUC {format_estimate(compared_score.auc, format_decimal)}"
        for compared_score in comparison.scores
    ]
    sweep = comparison.scores[0].sweep
    prevalence = setting.prevalence or sweep.positives / sweep.total
    return [
        Figure(
            "ROC curves",
            [*roc_traces, build_reference_trace([0, 1], [0, 1])],
            theme.with_legend(build_roc_layout()),
            legend_entries,
            is_square=True,
        ),
        Figure(
            "Precision and recall curves",
            [*precision_traces, build_reference_trace([0, 1], [prevalence] * 2)],
            build_precision_recall_layout(prevalence, setting),
            [
                f"{DASH_STYLES[index % len(DASH_STYLES)]} line: {compared_score.score_name}"
                for index, compared_score in enumerate(comparison.scores)
            ],
            is_square=True,
        ),
    ]


def _build_score_row(compared_score: ComparedScore, positive_class: str) -> Row:
    name_cell = Cell(
        compared_score.score_name,
        f"{'lower' if compared_score.sweep.lower_is_positive else 'higher'} is {positive_class}",
        is_detail_required=True,
    )
    test_cells = (
        [
            build_estimate_cell(compared_score.paired_test.difference, format_decimal),
            format_p_value(compared_score.paired_test.p),
        ]
        if compared_score.paired_test
        else ["", ""]
    )
    notes = ["Its AUC is below chance: it may run the other way."] if compared_score.auc.value < 0.5 else []
    return Row(
        [
            name_cell,
            build_estimate_cell(compared_score.auc, format_decimal),
            format_decimal(compared_score.sweep.average_precision),
            *test_cells,
        ],
        notes,
    )


class ScoreComparisonPresenter(Presenter[ScoreComparison]):
    """The presenter of the AUCs of several scores, and of the outcome of each strategy on each."""

    @override
    def build_section(self, study: StudyContext, result: ScoreComparison) -> Section:
        main_score, rows = (
            result.scores[0],
            [_build_score_row(compared_score, study.cases.class_names[0]) for compared_score in result.scores],
        )
        tables = [
            ReportTable(["Score", "AUC", "Average precision", f"Lead of {main_score.score_name}", "Paired test"], rows)
        ]
        outcomes = list_outcomes_by_score(study, result)
        for index, strategy in enumerate(study.plan.strategies):
            if strategy.has_fixed_threshold:  # a manual threshold applies only to the main score
                continue
            entries = [
                (compared_score, score_outcomes[index])
                for compared_score, score_outcomes in zip(result.scores, outcomes, strict=True)
            ]
            tables.append(_build_strategy_table(strategy, entries, study))
        sample_description = f"Compared on the {main_score.sweep.unweighted.total:,} cases that have every score"
        if result.excluded_count:
            sample_description += (
                f"; {format_count_with_noun(result.excluded_count, 'case')} with "
                f"{main_score.score_name} but without another are left out here only"
            )
        notes = [f"{sample_description}. Under a value is its 95% interval."]
        if study.plan.split:
            notes.append("Each score's thresholds were chosen without the test rows.")
        if len(rows) > 2:
            notes.append("The p-values are not adjusted for making several comparisons.")
        notes += messages.build_restated_notes(study.setting)
        return Section(
            "Scores compared",
            _summarize_comparison(result),
            tables,
            notes,
            partial(_build_figures, result, study.setting),
        )

    @override
    def to_json(self, study: StudyContext, result: ScoreComparison) -> JsonObject:
        def serialize_outcomes(sweep: Sweep, outcomes: list[StrategyOutcome]) -> list[JsonObject]:
            return [
                get_task_presenter(study).serialize_outcome(outcome, sweep)
                for outcome in outcomes
                if not (outcome.strategy and outcome.strategy.has_fixed_threshold)
            ]

        entries = zip(
            self.to_records(study, result), result.scores[1:], list_outcomes_by_score(study, result)[1:], strict=True
        )
        return {
            "comparisons": [
                record | {"cuts": serialize_outcomes(compared_score.sweep, outcomes)}
                for record, compared_score, outcomes in entries
            ]
        }

    @override
    def to_records(self, study: StudyContext, result: ScoreComparison) -> list[JsonObject]:
        return [
            {
                "score": compared_score.score_name,
                "p": compared_score.paired_test.p,
                "z": compared_score.paired_test.z,
                "auc": serialize_auc(compared_score.auc),
                "main_auc": serialize_auc(result.scores[0].auc),
                "difference": asdict(compared_score.paired_test.difference),
                "cases": compared_score.sweep.unweighted.total,
            }
            for compared_score in result.scores
            if compared_score.paired_test
        ]

    @override
    def describe_methods(self, study: StudyContext, result: ScoreComparison) -> list[str]:
        compared_names = " and ".join(study.plan.rivals)
        test_name = "a paired t test on the design-based variance" if study.sweep.design else "the paired DeLong test"
        return [f"The AUC was compared with that of {compared_names} by {test_name}, on complete cases."]

    @override
    def describe_results(self, study: StudyContext, result: ScoreComparison) -> list[str]:
        main_score, *alternative_scores = result.scores
        differences = [
            f"{format_estimate(compared_score.paired_test.difference, format_decimal)} over {compared_score.score_name}"
            for compared_score in alternative_scores
            if compared_score.paired_test
        ]
        prefix = f"Among the {main_score.sweep.unweighted.total:,} cases with every score"
        return [
            f"{prefix}, the AUC of {main_score.score_name} had a lead of {', and '.join(differences)}.",
            _summarize_comparison(result),
        ]


PRESENTER = ScoreComparisonPresenter()
