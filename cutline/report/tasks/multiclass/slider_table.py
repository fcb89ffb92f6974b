"""The slider table of several classes."""

from typing import Any

import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.multiclass_matrix import compute_confusion_matrices
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.report.figures.axis import Axis
from cutline.report.tasks.multiclass.headline import describe_coverage, format_matrix_headline
from cutline.report.tasks.multiclass.heatmap import HeatMap
from cutline.report.tasks.slider_columns import build_control_columns
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count

_MAX_TABLE_ENTRIES = 250_000


def _select_multiclass_stops(axis: Axis, heat_map: HeatMap) -> Array:
    """Select a subset of the stops of `axis`, fewer for a larger `heat_map`, to limit the table to about 1 MB."""
    entries_per_stop = len(heat_map.displayed_codes) ** 2 + 5 * len(heat_map.class_names)
    indices = np.linspace(0, len(axis.stops) - 1, max(150, _MAX_TABLE_ENTRIES // entries_per_stop))
    return np.asarray(axis.stops[np.unique(indices.round().astype(int))])


def build_multiclass_columns(
    cases: LabeledScores, axis: Axis, setting: Setting, heat_map: HeatMap, thresholds: Array | None = None
) -> dict[str, list[Any]]:
    """Return the slider table of multiclass `cases` under `setting`, including the cells of `heat_map`.

    `thresholds` must be ascending, and defaults to a subsample of the stops of `axis`.
    """
    sweep, stops = cases.sweep, _select_multiclass_stops(axis, heat_map) if thresholds is None else thresholds
    counts, confusion_matrices = (
        sweep.count_cells(stops),
        compute_confusion_matrices(sweep, sweep.to_oriented_score(stops)),
    )
    return {
        **build_control_columns(cases, axis, stops, counts),
        **heat_map.build_columns(confusion_matrices, setting),
        "headline": [format_matrix_headline(matrix, sweep, describe_coverage) for matrix in confusion_matrices],
        **{cell: list(map(format_count, getattr(counts, cell).tolist())) for cell in CELLS},
    }
