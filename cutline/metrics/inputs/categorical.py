"""Dictionary-encoded columns of labels or groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.metrics.inputs import labels
from cutline.utils.arrays import Array, map_in_threads, split_into_blocks


@dataclass(frozen=True, eq=False)
class CategoricalColumn:
    """A dictionary-encoded column: its distinct texts, and for each row a code that indexes them."""

    name: str
    codes: Array
    texts: list[str]
    row_counts: list[int]  # the number of rows with each text
    key_function: Callable[[str], str] = labels.normalize_label  # texts with equal keys are one category

    @cached_property
    def group_column(self) -> CategoricalColumn:
        """This column with its texts compared as group names instead of as labels."""
        return replace(self, key_function=labels.normalize_group_name)

    def count_labels(self, weights: Array | None = None) -> dict[str, labels.LabelCount]:
        """Return each label's row count, or its sum of `weights`, by key. Spellings of one label are merged."""
        case_counts = (
            self.row_counts
            if weights is None
            else np.bincount(self.codes, weights, len(self.texts)).astype(int).tolist()
        )
        return labels.count_labels(self.texts, case_counts, self.key_function)

    def map_keys(self, function: Callable[[str], float], dtype: type = bool) -> Array:
        """Return an array of `dtype` that holds `function(key)` for each row's normalized key."""
        lookup: Array = np.array([function(self.key_function(text)) for text in self.texts], dtype)
        return np.concatenate(
            list(map_in_threads(lambda block: lookup.take(self.codes[block]), split_into_blocks(len(self.codes))))
        )
