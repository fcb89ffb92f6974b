"""Scores and true classes in row order: the input to every statistic, independent of the data source."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS, GREY_CELLS
from cutline.metrics.curves.binned_sweep import BinnedSweep
from cutline.metrics.curves.score_bins import UnresolvedBins
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import GREY, PREDICTED_NEGATIVE, DecisionRule
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.inference.multiclass_predictions import MulticlassPredictions
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.metrics.inputs.row_summary import RowSummary
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.utils.arrays import Array

POSITIVE, NEGATIVE, EXCLUDED = 1, 0, -1
ROW_OUTCOMES = (*CELLS, *GREY_CELLS, "left out")


@dataclass(frozen=True, eq=False, repr=False)
class LabeledScores:
    """Scores, class codes and row attributes, with one entry for each row of the data, excluded rows included."""

    score_name: str
    label_name: str
    scores: Array
    class_codes: Array  # POSITIVE, NEGATIVE or EXCLUDED
    row_attributes: RowAttributes
    lower_is_positive: bool
    scale: ScoreScale
    row_summary: RowSummary
    grouping: Grouping | None = field(default=None, kw_only=True)
    # For multiclass data, `scores` are confidences, and `class_codes` mark correct (POSITIVE) and wrong predictions.
    predictions: MulticlassPredictions | None = field(default=None, kw_only=True)
    unresolved_bins: UnresolvedBins | None = field(default=None, kw_only=True)  # only for out-of-core data
    unresolved_cases: UnresolvedCases | None = field(default=None, kw_only=True)
    weights_by_class: bool = field(default=False, kw_only=True)
    # False if the data has only predicted labels; `scores` is then 1 for a predicted positive.
    has_score: bool = field(default=True, kw_only=True)

    @property
    def class_names(self) -> tuple[str, str]:
        """The display names of the positive and the negative class."""
        return (
            ("right", "wrong")
            if self.predictions
            else (self.row_summary.class_names[0], self.row_summary.class_names[1])
        )

    @property
    def counted_mask(self) -> Array:
        """A mask of the rows that contribute to the counts: not excluded, and with a nonzero weight."""
        is_used: Array = self.class_codes != EXCLUDED
        return (
            is_used if (total_weights := self.row_attributes.total_weights) is None else is_used & (total_weights > 0)
        )

    @cached_property
    def sweep(self) -> Sweep:
        """The threshold sweep over all rows."""
        return self.build_sweep(slice(None))

    def build_sweep(self, rows: Array | slice) -> Sweep:
        """Build the threshold sweep for `rows`, which is a mask, an index array or a slice."""
        if self.predictions:
            return self.predictions.build_sweep(rows)
        class_codes, row_attributes = self.class_codes[rows], self.row_attributes.select_rows(rows)
        bins = self.unresolved_bins
        from_arrays = partial(BinnedSweep.from_arrays, unresolved_bins=bins) if bins else Sweep.from_arrays
        return from_arrays(
            self.scores[rows],
            class_codes == POSITIVE,
            class_codes == NEGATIVE,
            row_attributes,
            self.lower_is_positive,
            scale=self.scale,
            grouping=self.grouping,
            weights_by_class=self.weights_by_class,
        )

    def select_unresolved(self, row_mask: Array | None = None) -> UnresolvedCases | None:
        """Return the unresolved cases among the rows in `row_mask`, with their groups if a rule needs those."""
        unresolved, group_codes = self.unresolved_cases, self.row_attributes.groups
        if unresolved and self.grouping and group_codes is not None:
            unresolved = replace(
                unresolved, group_codes=group_codes[unresolved.row_indices], group_names=self.grouping.names
            )
        return unresolved.select_rows(row_mask) if unresolved and row_mask is not None else unresolved

    def compute_decisions(self, rule: DecisionRule, rows: slice = slice(None)) -> Array:
        """Return the decision code that `rule` gives each of `rows`."""
        group_codes = self.row_attributes.groups
        groups = (group_codes[rows], self.grouping.names) if self.grouping and group_codes is not None else None
        return rule.compute_decisions(self.scores[rows], groups)

    def compute_outcome_indices(self, rule: DecisionRule, rows: slice = slice(None)) -> Array:
        """Return, for each of `rows`, the index in `ROW_OUTCOMES` of its confusion matrix cell under `rule`."""
        class_codes, decisions = self.class_codes[rows], self.compute_decisions(rule, rows)
        is_negative = POSITIVE - class_codes
        cell_indices = np.where(
            decisions == GREY, len(CELLS) + is_negative, 2 * is_negative + (decisions == PREDICTED_NEGATIVE)
        )
        return np.where(class_codes == EXCLUDED, np.int8(len(ROW_OUTCOMES) - 1), cell_indices)
