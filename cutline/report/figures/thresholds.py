"""Figures of one score and its thresholds. `marked_cuts` maps letters to the cuts that a figure marks."""

from collections.abc import Mapping

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import (
    ACCURACY_DECIDED,
    DECIDED_FRACTION,
    METRICS,
    PRECISION,
    RECALL,
    metric,
)
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep, merge_unique
from cutline.metrics.strategies.base import Cut
from cutline.report.figures import theme
from cutline.report.figures.axis import Axis
from cutline.report.figures.theme import (
    CORRECT_COLOR,
    INCORRECT_COLOR,
    LINE_COLORS,
    MUTED_COLOR,
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    TEXT_COLOR,
    Figure,
    PlotlySpec,
    build_annotation,
    build_line_trace,
    build_marker_traces,
    build_reference_trace,
)
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_decimal

MarkedCuts = Mapping[str, Cut]
FPR = METRICS["fpr"]
_LABEL_PADDING = 0.27  # space for labels beyond each class's bars, where the tallest bar has height 1
_CHARACTER_WIDTH = 0.022  # as a fraction of the axis, in a narrow chart
METRIC_LINE_STYLES = {
    "recall": (LINE_COLORS[2], "solid"),
    "precision": (LINE_COLORS[1], "dash"),
    "f1": (TEXT_COLOR, "dot"),
}


def sample_curve_counts(sweep: Sweep, required_thresholds: Array | None = None) -> Counts:
    """Return the counts of `sweep` at a sample of thresholds that includes `required_thresholds`, for plotting.

    The sample takes evenly spaced quantiles of both classes, so that a curve keeps its shape at any data size.
    """
    oriented_scores = (
        [sorted_scores.compute_quantiles(400) for sorted_scores in (sweep.positive, sweep.negative)]
        if sweep.row_count > 1_200
        else []
    )
    oriented_scores += [
        sweep.list_oriented_scores(sweep.row_count if oriented_scores else 1),
        sweep.to_oriented_score([] if required_thresholds is None else required_thresholds),
    ]
    counts = sweep.compute_counts(merge_unique(*oriented_scores))
    is_distinct = np.diff(counts.predicted_positives, append=-1) != 0
    return Counts.from_totals(
        np.append(counts.tp[is_distinct], 0), np.append(counts.fp[is_distinct], 0), sweep.positives, sweep.negatives
    )


def _compute_bin_edges(axis: Axis) -> Array:
    if axis.ordinal_edges is not None:
        return axis.ordinal_edges
    sweep, scores = axis.sweep, axis.distinct_scores
    bin_count = int(np.clip(2 * np.sqrt(sweep.unweighted.total), 12, 64))
    edges = axis.to_score(np.linspace(0, 1, bin_count + 1))
    if scores is not None and len(scores) > 1:
        # Discretized scores would cause a comb artefact, so move the edges to midpoints between possible values.
        step = np.diff(scores).min()
        if step > max(np.diff(edges).min() / 20, np.ptp(edges) * 1e-9):
            edges = scores[0] + (np.floor((edges - scores[0]) / step) + 0.5) * step
            edges = np.unique(np.clip([axis.scores[0], *edges[1:-1], axis.scores[-1]], *axis.scores[[0, -1]]))
    return np.asarray(edges)


def list_marked_thresholds(marked_cuts: MarkedCuts) -> list[tuple[float, str, Cut]]:
    """Return (threshold, letter, cut) for each threshold of `marked_cuts`, in ascending order.

    Per-group rules are omitted, because they have no single position on the score axis.
    """
    marked_thresholds = [
        (threshold, letter, cut)
        for letter, cut in marked_cuts.items()
        if not cut.groups
        for threshold in set(cut.rule.thresholds.values())
    ]
    return sorted(marked_thresholds, key=lambda item: item[0])


def build_empty_score_figure(axis: Axis, score_name: str) -> Figure:
    """Build a figure with no traces that shows only the score `axis`, titled `score_name`."""
    layout = {
        "margin": {"l": 14, "r": 14, "t": 4, "b": 42},
        "xaxis": theme.build_score_axis(axis, score_name),
        "yaxis": {"range": [-1.3, 1.3], "showticklabels": False, "showgrid": False, "zerolinecolor": MUTED_COLOR},
    }
    return Figure("The score's axis", [], layout)


def _compute_threshold_labels(axis: Axis, marked_cuts: MarkedCuts) -> list[tuple[float, str, int]]:
    """Return (position, text, tier) for each marked threshold, using the first tier where its label fits."""
    letters_by_threshold: dict[float, list[str]] = {}
    for threshold, letter, _ in list_marked_thresholds(marked_cuts):
        letters_by_threshold.setdefault(threshold, []).append(letter)
    labels: list[tuple[float, str, int]] = []
    for threshold, letters in letters_by_threshold.items():
        position, text = (
            float(axis.to_position(threshold)),
            f"{', '.join(letters)} {axis.sweep.format_threshold(threshold)}",
        )
        occupied_tiers = {
            tier
            for other_position, other_text, tier in labels
            if position - other_position < _CHARACTER_WIDTH * (len(text) + len(other_text) + 2) / 2
        }
        labels.append((position, text, min(set(range(len(occupied_tiers) + 1)) - occupied_tiers)))
    return labels


def build_distribution_figure(
    axis: Axis, score_name: str, class_names: tuple[str, str], marked_cuts: MarkedCuts | None = None
) -> Figure:
    """Build mirrored histograms of the score `score_name` along `axis`, with a line at each of `marked_cuts`.

    The first of `class_names` (positive) is drawn upwards, and the second downwards. A class that would be barely
    visible is magnified, and its label states the factor.
    """
    sweep, edges = axis.sweep, _compute_bin_edges(axis)
    positions, edge_counts = axis.to_position(edges), sweep.compute_counts(sweep.to_oriented_score(edges[1:-1]))
    widths = np.diff(positions)
    counts_below_edges = (
        (edge_counts.tp, edge_counts.fp) if sweep.lower_is_positive else (edge_counts.fn, edge_counts.tn)
    )
    densities = [
        np.diff(cumulative_counts, prepend=0, append=total) / np.maximum(widths, max(np.median(widths), 1e-3))
        for cumulative_counts, total in zip(counts_below_edges, (sweep.positives, sweep.negatives), strict=True)
    ]
    max_density = max(density.max() for density in densities)
    layout: PlotlySpec = build_empty_score_figure(axis, score_name).layout | {"barmode": "overlay", "annotations": []}
    traces: list[PlotlySpec] = []
    colors, y_extents = (CORRECT_COLOR, INCORRECT_COLOR) if sweep.class_names else (POSITIVE_COLOR, NEGATIVE_COLOR), []
    for density, name, sign, color in zip(densities, class_names, (1, -1), colors, strict=True):
        height_ratio = max_density / (density.max() or max_density)
        # Magnify by half the ratio, so that the smaller class still looks smaller.
        zoom = int(height_ratio / 2) if height_ratio >= 4 and sweep.unweighted.total > 200 else 1
        # The minimum height keeps a single case visible.
        heights = np.where(density > 0, np.maximum(density * zoom / max_density, 0.015), 0)
        y_extents.append(max(float(heights.max()), 0.3) + _LABEL_PADDING)
        bars = {
            "x": theme.to_plot_values(positions[:-1] + widths / 2),
            "y": theme.to_plot_values(heights * sign),
            "width": theme.to_plot_values(widths * 0.9),
        }
        traces.append({"type": "bar", "marker": {"color": color, "line": {"width": 0}}, **bars})
        if zoom > 1 or marked_cuts is not None or sweep.class_names:
            # Put the label at the end of the axis where this class has few cases.
            is_left = (sign > 0) != sweep.lower_is_positive and not sweep.class_names
            text = name if zoom == 1 else f"{name}, drawn {zoom:,} times as tall"
            label_point = (
                float(not is_left),
                sign * (y_extents[-1] - 0.15 if sweep.class_names else 0.6 * (y_extents[-1] - _LABEL_PADDING)),
            )
            layout["annotations"].append(
                build_annotation(*label_point, text, color, xanchor="left" if is_left else "right")
            )
    layout["yaxis"] = layout["yaxis"] | {"range": [-y_extents[1], y_extents[0]]}
    for position, label_text, tier in _compute_threshold_labels(axis, marked_cuts or {}):
        label_y = (
            y_extents[0] - 0.07 - 0.13 * (tier // 2) if tier % 2 == 0 else 0.07 + 0.13 * (tier // 2) - y_extents[1]
        )
        traces.append(
            build_line_trace(
                [position, position],
                [
                    _LABEL_PADDING - y_extents[1] if label_y > 0 else y_extents[0] - _LABEL_PADDING,
                    label_y - 0.06 * np.sign(label_y),
                ],
                width=1.3,
            )
        )
        anchor = "left" if position < 0.05 else "right" if position > 0.95 else "center"
        layout["annotations"].append(build_annotation(position, label_y, label_text, TEXT_COLOR, xanchor=anchor))
    return Figure(
        "Confidence of right and wrong calls" if sweep.class_names else "Scores of each class", traces, layout
    )


def _build_cut_markers(
    marked_cuts: MarkedCuts, x_metric_key: str, y_metric_key: str, text_position: str
) -> list[PlotlySpec]:
    """Build a marker for each of `marked_cuts`, at its values of `x_metric_key` and `y_metric_key`.

    A grey zone is marked at each of its two thresholds, because its own metrics assume a perfect second test.
    """
    points = [
        (metric(x_metric_key)(counts, cut.setting), metric(y_metric_key)(counts, cut.setting), letter)
        for letter, cut in marked_cuts.items()
        for counts in cut.cells.split_grey_zone()
    ]
    return build_marker_traces(
        [point[0] for point in points], [point[1] for point in points], [point[2] for point in points], text_position
    )


def build_roc_layout() -> PlotlySpec:
    """Build the axes and the "chance" label of an ROC chart."""
    return {
        "xaxis": theme.build_percent_axis("1 − specificity"),
        "yaxis": theme.build_percent_axis("Sensitivity"),
        "annotations": [build_annotation(0.52, 0.48, "chance", xanchor="left")],
    }


def build_roc_figure(axis: Axis, marked_cuts: MarkedCuts, auc_text: str = "") -> Figure:
    """Build the ROC curve for the sweep of `axis`, with `marked_cuts`. `auc_text` overrides the title's AUC."""
    counts = sample_curve_counts(axis.sweep, axis.stops)
    traces = [
        build_line_trace(FPR(counts), RECALL(counts), cliponaxis=False),
        build_reference_trace([0, 1], [0, 1]),
        *_build_cut_markers(marked_cuts, "fpr", "recall", "bottom right"),
    ]
    return Figure(
        f"ROC curve: AUC {auc_text or format_decimal(axis.sweep.auc)}", traces, build_roc_layout(), is_square=True
    )


def build_precision_recall_layout(chance_precision: float, setting: Setting) -> PlotlySpec:
    """Build the axes of a precision-recall chart under `setting`, with a label at `chance_precision`."""
    return {
        "xaxis": theme.build_percent_axis("Recall (sensitivity)"),
        "yaxis": theme.build_percent_axis("Precision, restated" if setting.prevalence else "Precision (PPV)"),
        "annotations": [build_annotation(0.02, chance_precision, "chance", xanchor="left", yanchor="bottom")],
    }


def build_precision_recall_figure(axis: Axis, marked_cuts: MarkedCuts, setting: Setting) -> Figure:
    """Build the precision-recall curve for the sweep of `axis` under `setting`, with `marked_cuts`."""
    sweep = axis.sweep
    counts, chance_precision = (
        sample_curve_counts(sweep, axis.stops),
        setting.prevalence or sweep.positives / sweep.total,
    )
    curve = build_line_trace(RECALL(counts), PRECISION(counts, setting), cliponaxis=False)
    title = "Precision and recall" + (
        "" if setting.prevalence else f": average precision {format_decimal(sweep.average_precision)}"
    )
    traces = [
        curve,
        build_reference_trace([0, 1], [chance_precision, chance_precision]),
        *_build_cut_markers(marked_cuts, "recall", "precision", "bottom left"),
    ]
    return Figure(title, traces, build_precision_recall_layout(chance_precision, setting), is_square=True)


def build_accuracy_coverage_figure(axis: Axis, marked_cuts: MarkedCuts) -> Figure:
    """Build the curve of accuracy against the fraction decided, for the sweep of `axis`, with `marked_cuts`."""
    counts = sample_curve_counts(axis.sweep, axis.stops)
    accuracy = ACCURACY_DECIDED(counts)
    min_accuracy = float(np.fmin.reduce(accuracy[DECIDED_FRACTION(counts) >= 0.02]))
    layout = {
        "xaxis": theme.build_percent_axis(DECIDED_FRACTION.name),
        "yaxis": theme.build_axis_layout(
            ACCURACY_DECIDED.name, range=[max(0, min_accuracy - 0.1 * (1 - min_accuracy) - 0.005), 1], tickformat=".1~%"
        ),
    }
    curve = build_line_trace(DECIDED_FRACTION(counts), accuracy, cliponaxis=False)
    return Figure(
        "Accuracy against the share decided",
        [curve, *_build_cut_markers(marked_cuts, "decided_share", "accuracy_decided", "bottom left")],
        layout,
    )


def build_metric_curves_figure(axis: Axis, score_name: str, marked_cuts: MarkedCuts, setting: Setting) -> Figure:
    """Build the curves of recall, precision and F1 under `setting` against the threshold, with `marked_cuts`.

    The x axis is the score `axis`, titled `score_name`.
    """
    positions, counts = axis.to_position(axis.stops), axis.sweep.count_cells(axis.stops)
    values = {key: METRICS[key](counts, setting) for key in METRIC_LINE_STYLES}
    traces = [
        build_line_trace(positions, values[key], *style, cliponaxis=False) for key, style in METRIC_LINE_STYLES.items()
    ]
    most_sensitive_index, most_specific_index = (-1, 0) if axis.sweep.lower_is_positive else (0, -1)
    defined_indices = np.flatnonzero(~np.isnan(values["precision"]))
    label_indices = {
        "recall": most_sensitive_index,
        "precision": defined_indices[most_specific_index],
        "f1": most_sensitive_index,
    }
    annotations = [
        build_annotation(
            float(positions[index]),
            float(values[key][index]),
            METRICS[key].name,
            METRIC_LINE_STYLES[key][0],
            xanchor="left" if positions[index] < 0.5 else "right",
            yshift=-10 if values[key][index] > 0.85 else 12,
        )
        for key, index in label_indices.items()
    ]
    marked_thresholds = list_marked_thresholds(marked_cuts)
    marked_positions = axis.to_position([threshold for threshold, _, _ in marked_thresholds])
    traces += [build_reference_trace([position, position], [0, 1]) for position in marked_positions]
    traces += build_marker_traces(
        marked_positions, np.zeros(len(marked_thresholds)), [letter for _, letter, _ in marked_thresholds]
    )
    layout = {
        "xaxis": theme.build_score_axis(axis, score_name),
        "yaxis": theme.build_percent_axis(""),
        "annotations": annotations,
    }
    return Figure("Metrics against threshold" + (", restated" if setting.prevalence else ""), traces, layout)


def build_cost_figure(axis: Axis, score_name: str, marked_cuts: MarkedCuts, setting: Setting) -> Figure:
    """Build the curve of total cost under `setting` against the threshold, with `marked_cuts`.

    The x axis is the score `axis`, titled `score_name`.
    """
    marked_thresholds = list_marked_thresholds(marked_cuts)
    thresholds = np.array([threshold for threshold, _, _ in marked_thresholds])
    stops = merge_unique(axis.stops, thresholds)
    curve = build_line_trace(axis.to_position(stops), METRICS["cost"](axis.sweep.count_cells(stops), setting))
    title = f"Total cost ({setting.currency})" if setting.currency else "Total cost"
    layout = {
        "xaxis": theme.build_score_axis(axis, score_name),
        "yaxis": theme.build_axis_layout(title, rangemode="tozero", tickformat="~s"),
    }
    costs = METRICS["cost"](axis.sweep.count_cells(thresholds), setting)
    traces = [
        curve,
        *build_marker_traces(axis.to_position(thresholds), costs, [letter for _, letter, _ in marked_thresholds]),
    ]
    return Figure("Cost against threshold" + (", restated" if setting.prevalence else ""), traces, layout)
