"""The multiclass confusion matrix as a heat map with per-class metrics, shared by the app and the reports."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.metrics.classification.multiclass import compute_overall_counts
from cutline.metrics.classification.registry import F1, PRECISION, RECALL, list_available_metrics
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.multiclass_matrix import compute_margins
from cutline.report.document.elements import ReportTable, Row
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_array, format_compact_count, format_count

MAX_DISPLAYED_CLASSES = 30
MAX_CLASSES_FOR_WIDE_CELLS = 12  # with up to this many classes, a cell is wide enough for five digits
PER_CLASS_METRICS = (PRECISION, RECALL, F1)
UNDECIDED, OTHER_HEADING = "undecided", "other"
_MAX_SHADE = 9


@dataclass(frozen=True)
class HeatMapCell:
    """The threshold-independent attributes of one cell of the heat map."""

    kind: str  # "right", "wrong" or "undecided"
    key: str  # "true_code,predicted_code"; empty if the cell sums several predicted classes
    description: str


@dataclass(frozen=True, eq=False)
class HeatMap:
    """The layout of the heat map, which does not depend on the confidence threshold."""

    class_names: tuple[str, ...]
    full_matrix: Array  # the confusion matrix when no case is undecided
    has_undecided: bool

    @cached_property
    def displayed_codes(self) -> list[int]:
        """The codes of the displayed classes: all of them, or if there are too many, the most often confused."""
        class_count = len(self.class_names)
        error_counts = self.full_matrix[:, :-1] * ~np.eye(class_count, dtype=bool)
        code_pairs = np.column_stack(np.divmod(np.argsort(-error_counts, axis=None, kind="stable"), class_count))
        return sorted(list(dict.fromkeys(code_pairs.ravel().tolist()))[:MAX_DISPLAYED_CLASSES])

    @property
    def hidden_codes(self) -> list[int]:
        """The codes of the classes that have no cells of their own in the heat map."""
        return sorted(set(range(len(self.class_names))) - set(self.displayed_codes))

    @property
    def has_wide_cells(self) -> bool:
        """Whether there are few enough classes for a cell to hold five digits."""
        return len(self.class_names) <= MAX_CLASSES_FOR_WIDE_CELLS

    @property
    def headings(self) -> list[str]:
        """The column headings: the displayed classes, then "other" and "undecided" where they apply."""
        extra_headings = ([OTHER_HEADING] if self.hidden_codes else []) + ([UNDECIDED] if self.has_undecided else [])
        return [*(self.class_names[code] for code in self.displayed_codes), *extra_headings]

    @property
    def class_size_texts(self) -> list[str]:
        """The formatted number of cases in each class, followed by the total."""
        class_sizes = self.full_matrix.sum(axis=1).tolist()
        return [*map(format_count, class_sizes), format_count(sum(class_sizes))]

    def build_row_cells(self, true_code: int) -> list[HeatMapCell]:
        """Build the cells of the row for the true class `true_code`."""

        def build_cell(kind: str, predicted_code: int) -> HeatMapCell:
            return HeatMapCell(
                kind, f"{true_code},{predicted_code}", describe_matrix_cell(self.class_names, true_code, predicted_code)
            )

        cells = [
            build_cell("right" if predicted_code == true_code else "wrong", predicted_code)
            for predicted_code in self.displayed_codes
        ]
        cells += (
            [HeatMapCell("wrong", "", f"{self.class_names[true_code]}, taken for another class")]
            if self.hidden_codes
            else []
        )
        return cells + ([build_cell(UNDECIDED, len(self.class_names))] if self.has_undecided else [])

    def select_displayed_counts(self, matrices: Array) -> Array:
        """Reduce each of `matrices` to the displayed rows and columns, summing hidden classes into "other"."""
        rows = matrices[:, self.displayed_codes]
        column_blocks = [rows[..., self.displayed_codes]]
        column_blocks += [rows[..., self.hidden_codes].sum(axis=-1, keepdims=True)] if self.hidden_codes else []
        return np.concatenate(column_blocks + ([rows[..., -1:]] if self.has_undecided else []), axis=-1)

    def build_table(self, matrix: Array) -> ReportTable:
        """Build a table of the unabbreviated counts of `matrix` in every displayed cell."""
        counts = self.select_displayed_counts(matrix[None])[0].tolist()
        rows = [
            Row([self.class_names[code], *map(format_count, row)])
            for code, row in zip(self.displayed_codes, counts, strict=True)
        ]
        return ReportTable(["True class", *self.headings], rows)

    def _compute_shades(self, cell_counts: Array) -> Array:
        """Return a shade from 0 to `_MAX_SHADE` for each of `cell_counts`, by its fraction of the row total.

        Errors use a separate scale, on which the largest error fraction is the darkest.
        """
        row_totals = np.maximum(self.full_matrix.sum(axis=1)[self.displayed_codes, None], 1e-300)
        is_wrong = np.array(
            [[cell.kind == "wrong" for cell in self.build_row_cells(true_code)] for true_code in self.displayed_codes]
        )
        max_error_fraction = (self.select_displayed_counts(self.full_matrix[None])[0] / row_totals * is_wrong)[
            :, : len(self.displayed_codes)
        ].max()
        intensities = cell_counts / row_totals / np.where(is_wrong, max(max_error_fraction, 0.02), 1)
        return np.asarray(np.ceil(_MAX_SHADE * intensities.clip(0, 1)).astype(np.uint8))

    def build_columns(self, matrices: Array, setting: Setting) -> dict[str, list[Any]]:
        """Return the display texts under `setting`, as columns with one entry for each of `matrices`.

        An entry of the "cells" or "shades" column lists the cells of the heat map in row-major order.
        """
        cell_counts, counts = self.select_displayed_counts(matrices), compute_overall_counts(*compute_margins(matrices))
        abbreviation_threshold = 100_000 if self.has_wide_cells else 1_000
        texts = format_array(
            cell_counts,
            lambda count: (
                ""
                if not count
                else format_count(count)
                if count < abbreviation_threshold
                else format_compact_count(count)
            ),
        )
        columns = {
            "cells": ["|".join(row) for row in texts.reshape(len(cell_counts), -1).tolist()],
            "shades": [(row + ord("0")).tobytes().decode() for row in self._compute_shades(cell_counts)],
        }
        assert counts.classes
        for metric in PER_CLASS_METRICS:
            class_texts = format_array(metric(counts.classes), metric.format_value).T.tolist()
            columns |= {f"{metric.key}_{code}": column for code, column in enumerate(class_texts)}
        for metric in list_available_metrics(setting):
            values = metric(counts, setting)
            values = values.round().astype(int) if metric.style == "count" and cell_counts.dtype.kind == "i" else values
            columns[metric.key] = [metric.format_value(value, setting) for value in values.tolist()]
        return columns

    def format_matrix(self, matrix: Array, setting: Setting) -> dict[str, str]:
        """Return the display texts of a single `matrix` under `setting`, with the same keys as `build_columns`."""
        return {key: column[0] for key, column in self.build_columns(matrix[None], setting).items()}


def describe_matrix_cell(class_names: tuple[str, ...], true_code: int, predicted_code: int) -> str:
    """Describe the confusion matrix cell in row `true_code` and column `predicted_code`.

    Both codes index `class_names`. A `predicted_code` of `len(class_names)` means undecided.
    """
    if predicted_code == len(class_names):
        return f"{class_names[true_code]}, undecided"
    return (
        f"{class_names[true_code]}, called rightly"
        if true_code == predicted_code
        else f"{class_names[true_code]}, taken for {class_names[predicted_code]}"
    )
