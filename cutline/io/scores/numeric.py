"""Scores from a column of numbers, or of lists of numbers."""

from dataclasses import dataclass
from typing import override

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, quote_value
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.base import ColumnScore
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import ClassSplit


@dataclass(frozen=True)
class NumericScore(ColumnScore):
    """The number in each cell."""

    classes: ClassSplit  # identifies the positive class's element, if new data has lists instead of numbers

    @override
    def _read_column(self, table: Table) -> NumericColumn:
        numeric_column = table.read_numbers_for_role("score", self.column)
        if not numeric_column.elements:
            return numeric_column
        return _select_element(numeric_column, self.column, self._choose_element(numeric_column))

    def _choose_element(self, numeric_column: NumericColumn) -> str:
        return infer_score_element(numeric_column, self.column, self.classes)


@dataclass(frozen=True)
class ListElementScore(NumericScore):
    """One element of the list in each cell, or the difference of two. A plain number is used as it is."""

    element: str  # a 1-based position such as "2", or a difference such as "2-1"
    is_inferred: bool = False

    @override
    def _choose_element(self, numeric_column: NumericColumn) -> str:
        if self.is_inferred:  # raise an ambiguity unless these lists are also pairs of probabilities
            super()._choose_element(numeric_column)
        return self.element


def infer_score_element(numeric_column: NumericColumn, column_name: str, classes: ClassSplit) -> str:
    """Return the `element` option that selects the positive class's score from the lists in `numeric_column`.

    Models list the `classes` in sorted order, or with the positive class last. If those conventions disagree, or a list
    is not two probabilities, raise an ambiguity about `column_name`.
    """
    elements, class_keys = numeric_column.elements, sorted({*classes.positive, *classes.negative})
    example = next((row for row in zip(*elements, strict=True) if not np.isnan(row[0])), ())
    fixes = [
        SuggestedFix(f"Number {element_number}", {"element": str(element_number)}, f"{value:g} in the first row")
        for element_number, value in enumerate(example, 1)
    ]
    message = (
        f"Each cell of {quote_value(column_name)} holds {len(elements)} numbers. Which is the score for "
        f"{classes.class_names[0]}?"
    )
    if len(elements) != 2 or len(class_keys) != 2:
        raise AmbiguousInputError(message, "element", fixes)
    if not example:
        return "2"  # no row has a score, which the loader will report
    are_logarithms = np.nanmax(elements) <= 0
    totals = np.exp(elements[0]) + np.exp(elements[1]) if are_logarithms else elements[0] + elements[1]
    # The totals must be constant, with a tolerance for rounded probabilities.
    if not np.nanmax(totals) - np.nanmin(totals) <= 0.021 * max(1, abs(np.nanmax(totals))):
        fixes.append(SuggestedFix("The second less the first", {"element": "2-1"}, "right for a pair of logits"))
        raise AmbiguousInputError(f"{message} They are not two probabilities that add up to 1.", "element", fixes)
    if class_keys[1] in classes.positive:
        return "2"
    if class_keys in (["0", "1"], ["-1", "1"], ["false", "true"]):
        return "1"
    raise AmbiguousInputError(message, "element", fixes)


def _select_element(numeric_column: NumericColumn, column_name: str, element: str) -> NumericColumn:
    element_numbers = list(map(int, element.split("-")))
    if max(element_numbers) > len(numeric_column.elements):
        raise InputError(
            f"Each cell of {quote_value(column_name)} holds only {len(numeric_column.elements)} numbers.", "element"
        )
    values, *subtrahends = (numeric_column.elements[element_number - 1] for element_number in element_numbers)
    note = (
        f"The score is number {' less number '.join(map(str, element_numbers))} of each cell's "
        f"{len(numeric_column.elements)}."
    )
    return numeric_column.with_values(values - subtrahends[0] if subtrahends else values, note)
