"""The columns that the slider table of every task has."""

from typing import Any

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.report.figures.axis import Axis
from cutline.utils.arrays import Array
from cutline.utils.number_format import compute_roundness, format_exact


def build_control_columns(cases: LabeledScores, axis: Axis, stops: Array, counts: Counts) -> dict[str, list[Any]]:
    """Return the columns that the slider control needs for `cases` on `axis`, at `stops` with their `counts`."""
    values = list(map(format_exact, stops.tolist()))
    return {
        "value": values,
        "priority": list(map(compute_roundness, values)),
        "threshold": list(map(cases.sweep.format_threshold, stops.tolist())),
        "cut": counts.predicted_positives.tolist(),
        "at_threshold": axis.to_position(stops).round(5).tolist(),
    }
