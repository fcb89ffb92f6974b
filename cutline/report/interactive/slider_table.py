"""Precompute and format every value that depends on the threshold, for each slider stop.

While the slider is dragged, the browser only looks values up in these tables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import METRICS
from cutline.metrics.curves.threshold_sweep import merge_unique
from cutline.metrics.decision.confidence_intervals import Estimate, compute_confidence_interval
from cutline.metrics.decision.rules import GreyZoneRule
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.report.document import messages
from cutline.report.document.elements import ZONE_METRICS, format_interval
from cutline.report.figures.axis import get_axis
from cutline.report.figures.theme import to_plot_values
from cutline.report.tasks import get_task_presenter
from cutline.report.tasks.binary.slider_table import PLOTTED_METRICS, build_unweighted_columns
from cutline.report.tasks.slider_columns import build_control_columns
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array
from cutline.utils.number_format import (
    format_count,
    format_money,
)


def build_slider_table(
    study: StudyContext, extra_thresholds: Sequence[float], requested_stops: Array | None = None
) -> dict[str, list[Any]]:
    """Return the slider table of `study` at `requested_stops` and `extra_thresholds`, in ascending order.

    `requested_stops` defaults to the stops of the study's axis, for which the table is cached.
    """
    presenter = get_task_presenter(study)
    base_columns = presenter.build_slider_columns(study, requested_stops)
    stops = np.array(base_columns["value"], float)
    if not len(new_thresholds := np.setdiff1d(extra_thresholds, stops)):
        return dict(base_columns)
    extra_columns = presenter.build_slider_columns(study, new_thresholds)
    order = np.concatenate((stops, new_thresholds)).argsort().tolist()
    return {key: list(map((base_columns[key] + extra_columns[key]).__getitem__, order)) for key in base_columns}


def build_grey_zone_columns(
    study: StudyContext, rule: GreyZoneRule, moving_name: str, extra_thresholds: Sequence[float]
) -> dict[str, list[Any]]:
    """Return the slider table of `study` for moving one threshold of the grey-zone `rule`.

    `moving_name` is "loose" (the rule-out threshold) or "strict" (the rule-in threshold). The stops are those of the
    axis and `extra_thresholds`, and end at the other threshold, which stays fixed.
    """
    cases, sweep, setting, axis = study.cases, study.sweep, study.setting, get_axis(study)
    current_thresholds = {"loose": rule.rule_out.threshold, "strict": rule.rule_in.threshold}
    stops = merge_unique(axis.stops, np.array([*current_thresholds.values(), *extra_thresholds]))
    [fixed_threshold] = (
        threshold for threshold_name, threshold in current_thresholds.items() if threshold_name != moving_name
    )
    stops = stops[
        stops <= fixed_threshold if (moving_name == "loose") != sweep.lower_is_positive else stops >= fixed_threshold
    ]
    thresholds_by_name = {
        threshold_name: stops if threshold_name == moving_name else np.full(len(stops), fixed_threshold)
        for threshold_name in current_thresholds
    }
    counts_by_name = {threshold_name: sweep.at(thresholds) for threshold_name, thresholds in thresholds_by_name.items()}
    counts = Counts.from_grey_zone(counts_by_name["loose"], counts_by_name["strict"])
    assert counts.grey
    cells_per_stop = zip(*(cell.tolist() for cell in (*counts.to_dict().values(), *counts.grey)), strict=True)
    columns: dict[str, list[Any]] = {
        **build_control_columns(study.cases, axis, stops, counts_by_name[moving_name]),
        "headline": [
            messages.format_binary_headline(Counts(tp, fp, fn, tn, grey=(gp, gn)), cases)
            for tp, fp, fn, tn, gp, gn in cells_per_stop
        ],
        "note": [cases.row_summary.format_censoring_warning(stop, fixed_threshold) for stop in stops.tolist()],
        **{cell: list(map(format_count, count.tolist())) for cell, count in counts.score_only_cells.items()},
    }
    for threshold_name, thresholds in thresholds_by_name.items():
        columns[f"at_{threshold_name}"] = axis.to_position(thresholds).round(5).tolist()
        columns |= {
            f"at_{key}_{threshold_name}": to_plot_values(METRICS[key](counts_by_name[threshold_name], setting))
            for key in PLOTTED_METRICS
        }
    if setting.costs:
        columns["cost"] = [format_money(cost, setting.currency) for cost in METRICS["cost"](counts, setting).tolist()]
    if sweep.is_weighted:
        unweighted_counts = Counts.from_grey_zone(
            *(sweep.unweighted.at(thresholds) for thresholds in thresholds_by_name.values())
        )
        columns |= build_unweighted_columns(cases, unweighted_counts)
    for zone, zone_counts in counts.zones.items():
        for name, metric in ZONE_METRICS.items():
            values = metric(zone_counts, setting)
            # A design-based interval needs a pass over all rows, so it is computed only at the current threshold.
            if sweep.design:
                low, high = np.full((2, len(stops)), np.nan)
                estimate = study.cache(evaluate_rule, rule, sweep, setting).zones[zone].estimate(metric.key)
                low[stops == current_thresholds[moving_name]], high[stops == current_thresholds[moving_name]] = (
                    estimate.low,
                    estimate.high,
                )
            else:
                low, high = compute_confidence_interval(metric, zone_counts, setting)
            estimates = list(map(Estimate, values.tolist(), low.tolist(), high.tolist(), strict=True))
            columns[f"{zone}_{name}"] = [metric.format_value(estimate.value) for estimate in estimates]
            columns[f"{zone}_{name}_interval"] = [
                format_interval(estimate, metric.format_value) for estimate in estimates
            ]
    return columns
