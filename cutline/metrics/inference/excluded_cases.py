"""Excluded cases that could change a constraint test: those with no usable label, score, weight or amount."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS, Counts
from cutline.metrics.decision.rules import PREDICTED_NEGATIVE, PREDICTED_POSITIVE, DecisionRule
from cutline.utils.arrays import Array

# The cells that a case can belong to, given its true class or its decision. Any other code means unknown.
_CELLS_BY_CLASS = {1: {"tp", "fn"}, 0: {"fp", "tn"}}
_CELLS_BY_DECISION = {PREDICTED_POSITIVE: {"tp", "fp"}, PREDICTED_NEGATIVE: {"fn", "tn"}}


@dataclass(frozen=True, eq=False)
class UnresolvedCases:
    """What is known about the excluded rows. The arrays have one entry for each of them."""

    row_indices: Array
    class_codes: Array  # 1 for positive, 0 for negative, -1 if unknown
    scores: Array  # NaN if unknown
    weights: Array  # what the row would contribute to a count
    group_codes: Array | None = None
    group_names: tuple[str, ...] = ()
    # The weight of ragged rows and of rows with a blank filter column, which could belong to any subset.
    unparsed_weight: float = 0.0

    def select_rows(self, row_mask: Array) -> UnresolvedCases:
        """Return the cases for which `row_mask`, which has an entry for every row of the data, is true."""
        is_selected = row_mask[self.row_indices]
        return replace(
            self,
            row_indices=self.row_indices[is_selected],
            class_codes=self.class_codes[is_selected],
            scores=self.scores[is_selected],
            weights=self.weights[is_selected],
            group_codes=None if self.group_codes is None else self.group_codes[is_selected],
        )

    @property
    def total_weight(self) -> float:
        """The total weight of the unresolved cases, including the unparsed rows."""
        return float(self.weights.sum()) + self.unparsed_weight

    def list_extreme_counts(self, counts: Counts, rule: DecisionRule) -> list[Counts]:
        """Return `counts` with these cases added, once for each extreme assignment to cells that `rule` allows."""
        groups = None if self.group_codes is None else (self.group_codes, self.group_names)
        decisions = rule.compute_decisions(self.scores, groups)
        strata = [(self.unparsed_weight, set(CELLS))] if self.unparsed_weight else []
        for class_code, decision in itertools.product(np.unique(self.class_codes), np.unique(decisions)):
            weight = float(self.weights[(self.class_codes == class_code) & (decisions == decision)].sum())
            cells = set(CELLS) & _CELLS_BY_CLASS.get(class_code, set(CELLS))
            strata.append((weight, cells & _CELLS_BY_DECISION.get(decision, cells)))
        totals: set[tuple[float, ...]] = {(0.0,) * len(CELLS)}
        for weight, cells in strata:
            totals = {
                tuple(
                    added_weight + weight * (cell == target_cell)
                    for cell, added_weight in zip(CELLS, total, strict=True)
                )
                for total in totals
                for target_cell in cells
            }
        extremes = [
            replace(
                counts,
                **{cell: getattr(counts, cell) + added_weight for cell, added_weight in zip(CELLS, total, strict=True)},
            )
            for total in totals
        ]
        if counts.grey:  # a case with no score could also be in the grey zone
            grey_weight = float(self.weights[~np.isin(decisions, list(_CELLS_BY_DECISION))].sum())
            grey = counts.grey[0] + grey_weight + self.unparsed_weight, counts.grey[1]
            extremes += [replace(extreme, grey=grey) for extreme in extremes]
        if per_class := counts.classes:  # a lower bound: all these cases count as errors of every class
            worst_per_class = replace(
                per_class, fn=per_class.fn + self.total_weight, fp=per_class.fp + self.total_weight
            )
            extremes.append(replace(counts, classes=worst_per_class))
        return extremes
