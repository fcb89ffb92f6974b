"""Per-row attributes other than the score and the class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutline.utils.arrays import Array, take_elements


@dataclass(frozen=True, eq=False)
class RowAttributes:
    """Optional arrays with one entry for each row. If all are None, each row is one independent case."""

    counts: Array | None = None  # the number of observed cases that the row represents
    weights: Array | None = None  # the sampling weight of each of those cases
    clusters: Array | None = None  # codes from 0; rows with the same code are not independent
    amounts: Array | None = None  # the amount of each case, such as a payment's value
    groups: Array | None = None  # codes from 0, if a rule needs each row's group
    cell_codes: Array | None = None  # for K classes: K * true class + predicted class
    # Kish's effective size of a row's cases, if their weights differ and `weights` holds the mean.
    effective_sizes: Array | None = None

    @property
    def has_survey_design(self) -> bool:
        """Whether the cases are weighted or clustered, and so are not a simple random sample."""
        return self.weights is not None or self.clusters is not None

    @property
    def is_empty(self) -> bool:
        """Whether no attribute is set."""
        return all(array is None for array in self._arrays)

    @property
    def total_weights(self) -> Array | None:
        """Each row's contribution to a count: `counts` times `weights`, or None if neither is set."""
        if self.counts is None or self.weights is None:
            return self.weights if self.counts is None else self.counts
        product: Array = self.counts * self.weights
        return product

    @property
    def independent_counts(self) -> Array | int:
        """The number of independent cases that each row is equivalent to."""
        return (
            self.effective_sizes
            if self.effective_sizes is not None
            else 1
            if self.counts is None
            else np.maximum(self.counts, 1)
        )

    @classmethod
    def concatenate(cls, parts: Sequence[RowAttributes]) -> RowAttributes:
        """Concatenate the rows of `parts`, which must all have the same attributes set."""
        columns = zip(*(part._arrays for part in parts), strict=True)
        return cls(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in columns))

    @property
    def _arrays(self) -> tuple[Array | None, ...]:
        return (
            self.counts,
            self.weights,
            self.clusters,
            self.amounts,
            self.groups,
            self.cell_codes,
            self.effective_sizes,
        )

    def select_rows(self, rows: Array | slice) -> RowAttributes:
        """Return the attributes of `rows`, which is a mask, an index array or a slice."""
        return RowAttributes(
            *(
                None if array is None else array[rows] if isinstance(rows, slice) else take_elements(array, rows)
                for array in self._arrays
            )
        )


NO_ROW_ATTRIBUTES = RowAttributes()
