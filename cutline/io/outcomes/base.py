"""The base class of outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cutline.io.parsing.numeric import NumericColumn
from cutline.io.tables.base import Table
from cutline.metrics.inference.labeled_scores import EXCLUDED
from cutline.metrics.inputs.labels import ClassSplit, LabelCount
from cutline.utils.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """An immutable definition of each row's true class and weight, resolved once from the options and the labels.

    By default, the class is looked up by the row's label, and the weight is read from a column.
    """

    label_column: str
    weight_column: str | None
    class_names: frozendict[int, str]  # by class code, in display order
    class_code_by_key: frozendict[str, int]  # by normalized label
    classes: ClassSplit  # the labels of the positive and the negative class; empty for multiclass data
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def read_class_codes(self, table: Table) -> Array:
        """Return the class code of each row of `table`, or `EXCLUDED` if it has no class."""
        true_labels = table.read_categories(self.label_column)
        return true_labels.map_keys(lambda key: self.class_code_by_key.get(key, EXCLUDED), np.int8)

    def read_weights(self, table: Table) -> NumericColumn | None:
        """Return the weight of each row of `table`, or None if the rows are unweighted."""
        return table.read_numbers_for_role("weight", self.weight_column) if self.weight_column else None

    def compute_class_sizes(self, label_counts: Mapping[str, LabelCount]) -> dict[int, int]:
        """Return the number of cases for each class code, given the `label_counts` by normalized label."""
        class_sizes = dict.fromkeys(self.class_names, 0)
        for key in self.class_code_by_key.keys() & label_counts.keys():
            class_sizes[self.class_code_by_key[key]] += label_counts[key].case_count
        return class_sizes
