"""The slider table of two classes."""

from collections.abc import Container
from functools import partial
from typing import Any

import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS, Counts
from cutline.metrics.classification.registry import METRICS, list_available_metrics
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.confidence_intervals import Estimate, compute_confidence_interval
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.strategies.objectives import get_tolerance
from cutline.report.document import messages
from cutline.report.document.elements import format_interval
from cutline.report.figures.axis import Axis
from cutline.report.figures.theme import to_plot_values
from cutline.report.tasks.slider_columns import build_control_columns
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count, format_count_with_noun

DISPLAYED_METRICS = (
    *("precision", "recall", "f1", "npv", "specificity", "f1_negative"),
    *("macro_precision", "macro_recall", "macro_f1", "f1_of_macros", "accuracy", "amount_recall", "cost"),
)

PLOTTED_METRICS = ("recall", "precision", "f1", "fpr")


def build_unweighted_columns(cases: LabeledScores, unweighted_counts: Counts) -> dict[str, list[Any]]:
    """Return a column of texts for each cell of `unweighted_counts`, in the unit of `cases`."""
    return {
        f"{cell}_seen": [
            f"{format_count_with_noun(count, cases.row_summary.unit)} seen" for count in cell_counts.tolist()
        ]
        for cell, cell_counts in unweighted_counts.score_only_cells.items()
    }


def build_binary_columns(
    cases: LabeledScores, axis: Axis, setting: Setting, include_intervals: bool, thresholds: Array | None = None
) -> dict[str, list[Any]]:
    """Return the slider table of binary `cases` under `setting`, as columns with one entry per threshold.

    `thresholds` defaults to the stops of `axis`, and `include_intervals` adds confidence intervals. Columns whose names
    start with "at_" hold plot coordinates from 0 to 1; most others hold display text.
    """
    stops = np.asarray(axis.stops if thresholds is None else thresholds, float)
    counts = cases.sweep.at(stops)
    return {
        **build_control_columns(cases, axis, stops, counts),
        **{f"at_{key}": to_plot_values(METRICS[key](counts, setting)) for key in PLOTTED_METRICS},
        **build_metric_columns(cases, setting, include_intervals, stops),
    }


def build_metric_columns(
    cases: LabeledScores,
    setting: Setting,
    include_intervals: bool,
    stops: Array,
    metric_keys: Container[str] = DISPLAYED_METRICS,
) -> dict[str, list[Any]]:
    """Return the display texts of `cases` under `setting` at `stops`, for the counts and for `metric_keys`.

    `include_intervals` adds confidence intervals.
    """
    class_names, row_summary = cases.class_names, cases.row_summary
    counts = cases.sweep.at(stops)
    counts_per_stop = [
        Counts(*cells) for cells in zip(*(cell.tolist() for cell in counts.to_dict().values()), strict=True)
    ]
    columns: dict[str, list[Any]] = {
        "headline": [messages.format_binary_headline(stop_counts, cases) for stop_counts in counts_per_stop],
        **{cell: list(map(format_count, getattr(counts, cell).tolist())) for cell in CELLS},
    }
    if cases.sweep.is_weighted:
        columns |= build_unweighted_columns(cases, cases.sweep.unweighted.at(stops))
    moments = cases.sweep.compute_moments(stops) if include_intervals else None
    for metric in (metric for metric in list_available_metrics(setting) if metric.key in metric_keys):
        format_value, values = partial(metric.format_value, setting=setting), metric(counts, setting).tolist()
        columns[metric.key] = list(map(format_value, values))
        if include_intervals:
            estimates = map(
                Estimate,
                values,
                *(bound.tolist() for bound in compute_confidence_interval(metric, counts, setting, moments)),
                strict=True,
            )
            columns[f"{metric.key}_interval"] = [format_interval(estimate, format_value) for estimate in estimates]
    _, baseline_accuracy = messages.find_best_baseline(
        cases.sweep.positives, cases.sweep.negatives, class_names, setting
    )
    beats_baseline = METRICS["accuracy"](counts, setting) > baseline_accuracy + get_tolerance(baseline_accuracy)
    columns["verdict"] = np.where(beats_baseline, "beats", "does not beat").tolist()

    def build_note(stop_counts: Counts, threshold: float) -> str:
        flagged_text = (
            "nobody"
            if not stop_counts.predicted_positives
            else "everyone"
            if not stop_counts.predicted_negatives
            else ""
        )
        undefined_note = (
            flagged_text
            and f"Precision of {class_names[bool(stop_counts.predicted_positives)]} is undefined: {flagged_text} "
            f"is flagged."
        )
        return f"{row_summary.format_censoring_warning(threshold)} {undefined_note}".strip()

    columns["note"] = list(map(build_note, counts_per_stop, stops.tolist(), strict=True))
    return columns
