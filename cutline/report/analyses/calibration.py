"""Present the calibration and decision curve analysis."""

from dataclasses import asdict
from typing import override

import numpy as np

from cutline.metrics.inference.calibration import Calibration, DecisionCurve
from cutline.report.analyses.base import Presenter
from cutline.report.document.elements import Cell, ReportTable, Row, Section
from cutline.report.document.json_records import JsonObject
from cutline.report.figures import theme
from cutline.report.figures.theme import (
    LINE_COLORS,
    MUTED_COLOR,
    Figure,
    build_annotation,
    build_line_trace,
    build_reference_trace,
)
from cutline.study.analyses.calibration import CalibrationResult
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_count_with_noun, format_decimal, format_exact_percent, format_percent


def _build_net_benefit_table(curve: DecisionCurve, chosen_threshold: float | None) -> ReportTable:
    rows = []
    for threshold, model_benefit, treat_all_benefit in zip(
        curve.thresholds.tolist(), curve.model, curve.treat_all, strict=True
    ):
        threshold_cell = Cell(
            format_exact_percent(round(threshold, 12)),
            "your threshold" if threshold == chosen_threshold else "",
            is_detail_required=True,
        )
        treatments_avoided = (model_benefit - treat_all_benefit) * (1 - threshold) / threshold
        rows.append(
            Row(
                [
                    threshold_cell,
                    Cell(format_decimal(100 * model_benefit, 2), is_best=model_benefit > max(treat_all_benefit, 0)),
                    format_decimal(100 * treat_all_benefit, 2),
                    format_decimal(100 * treatments_avoided, 1),
                ]
            )
        )
    header: list[Cell | str] = [
        "Treat from a risk of",
        "The score",
        "Treat everyone",
        Cell("Treatments avoided", "net, against treating everyone"),
    ]
    return ReportTable(header, rows, "Net benefit, in cases found per 100 people")


def _plot_calibration(calibration_fit: Calibration) -> Figure:
    error_bars = theme.build_error_bars(
        calibration_fit.observed, calibration_fit.low, calibration_fit.high, MUTED_COLOR
    )
    curve = build_line_trace(
        calibration_fit.predicted, calibration_fit.observed, mode="lines+markers", error_y=error_bars, cliponaxis=False
    )
    layout = {
        "xaxis": theme.build_percent_axis("Predicted probability"),
        "yaxis": theme.build_percent_axis("Share really positive"),
        "annotations": [build_annotation(0.03, 0.95, "dotted: perfect", xanchor="left")],
    }
    return Figure(
        "Calibration, with 95% intervals", [curve, build_reference_trace([0, 1], [0, 1])], layout, is_square=True
    )


def _plot_decision_curve(curve: DecisionCurve, chosen_threshold: float | None) -> Figure:
    max_benefit = float(max(curve.model.max(), curve.treat_all.max(), 1e-6))
    traces = [
        build_line_trace(curve.thresholds, curve.model, name="the score"),
        build_line_trace(curve.thresholds, curve.treat_all, LINE_COLORS[1], "dash", name="treat everyone"),
        build_line_trace([0, 1], [0, 0], MUTED_COLOR, "dot", name="treat no one"),
    ]
    traces += (
        [build_reference_trace([chosen_threshold, chosen_threshold], [-max_benefit, 2 * max_benefit])]
        if chosen_threshold
        else []
    )
    y_axis = theme.build_axis_layout("Net benefit per case", range=[-0.15 * max_benefit, 1.1 * max_benefit])
    layout = theme.with_legend({"xaxis": theme.build_percent_axis("Threshold probability"), "yaxis": y_axis})
    layout["legend"] |= {"y": 1, "yanchor": "top"}
    layout["annotations"] = (
        [
            build_annotation(
                chosen_threshold,
                -0.08 * max_benefit,
                f" threshold {format_percent(chosen_threshold)}",
                xanchor="left" if chosen_threshold < 0.7 else "right",
            )
        ]
        if chosen_threshold
        else []
    )
    return Figure("Decision curve", traces, layout)


def _describe_extreme_probabilities(calibration_fit: Calibration) -> list[str]:
    if not calibration_fit.certain:
        return []
    return [
        f"The slope and intercept leave out {format_count_with_noun(calibration_fit.certain, 'case')} with a "
        f"probability of exactly 0 or 1, "
        f"of which {calibration_fit.certain_and_wrong:,} had the other outcome."
    ]


class CalibrationPresenter(Presenter[CalibrationResult]):
    """The presenter of calibration and net benefit."""

    @override
    def build_section(self, study: StudyContext, result: CalibrationResult) -> Section:
        calibration_fit, curve = result.calibration_fit, result.decision_curve
        mean_predicted, mean_observed = (
            float(np.average(values, weights=calibration_fit.cases))
            for values in (calibration_fit.predicted, calibration_fit.observed)
        )
        beneficial_thresholds = curve.thresholds[curve.model > np.maximum(curve.treat_all, 0) + 1e-12]
        range_prefix = (
            "at"
            if len(beneficial_thresholds)
            and len(beneficial_thresholds) == round(100 * np.ptp(beneficial_thresholds)) + 1
            else f"at {len(beneficial_thresholds)} of the whole-percent"
        )
        range_text = (
            f"{range_prefix} thresholds from {beneficial_thresholds[0]:.0%} to {beneficial_thresholds[-1]:.0%}"
            if len(beneficial_thresholds)
            else "at no threshold"
        )
        lead = (
            f"The score predicts {format_percent(mean_predicted)} positive, and {format_percent(mean_observed)} "
            f"really are; "
            f"acting on it beats treating everyone or no one {range_text}."
        )
        header = [
            Cell("Brier score", "mean squared error; 0 is perfect"),
            Cell("Slope", "below 1: too extreme"),
            Cell("Intercept", "fitted with the slope"),
            Cell("Intercept at slope 1", "below 0: too high"),
        ]
        row = Row(
            [
                format_decimal(calibration_fit.brier, 4),
                *map(
                    format_decimal,
                    (calibration_fit.slope, calibration_fit.intercept, calibration_fit.intercept_at_slope_1),
                ),
            ]
        )
        notes = ["These figures are the sample's own, not restated."] if study.setting.prevalence else []
        notes += _describe_extreme_probabilities(calibration_fit)
        tables = [
            ReportTable(header, [row]),
            _build_net_benefit_table(result.selected_net_benefits, result.chosen_threshold),
        ]
        return Section(
            "Calibration and net benefit",
            lead,
            tables,
            notes,
            lambda: [_plot_calibration(calibration_fit), _plot_decision_curve(curve, result.chosen_threshold)],
        )

    @override
    def to_json(self, study: StudyContext, result: CalibrationResult) -> JsonObject:
        return {"calibration": asdict(result.calibration_fit), "decision_curve": asdict(result.decision_curve)}

    @override
    def to_records(self, study: StudyContext, result: CalibrationResult) -> list[JsonObject]:
        calibration_fit, keys = result.calibration_fit, ("predicted", "observed", "low", "high", "cases")
        bins = zip(
            calibration_fit.predicted,
            calibration_fit.observed,
            calibration_fit.low,
            calibration_fit.high,
            calibration_fit.cases,
            strict=True,
        )
        return [dict(zip(keys, values, strict=True)) for values in bins]

    @override
    def describe_methods(self, study: StudyContext, result: CalibrationResult) -> list[str]:
        return [
            "Calibration was assessed by the Brier score and logistic recalibration, and utility by net benefit.",
            *_describe_extreme_probabilities(result.calibration_fit),
        ]

    @override
    def describe_results(self, study: StudyContext, result: CalibrationResult) -> list[str]:
        calibration_fit = result.calibration_fit
        return [
            f"The Brier score was {format_decimal(calibration_fit.brier, 4)}, the calibration slope "
            f"{format_decimal(calibration_fit.slope)} "
            f"and the calibration intercept, at a slope of 1, {format_decimal(calibration_fit.intercept_at_slope_1)}."
        ]


PRESENTER = CalibrationPresenter()
