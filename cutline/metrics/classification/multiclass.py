"""Multiclass metric formulas. They take `Counts` whose `classes` field holds the one-vs-rest counts.

An undecided case counts toward the size of its true class but toward no class's predictions, as if it were predicted to
be an additional class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.settings import Setting
from cutline.utils.arrays import Array, Numeric

MAX_CLASSES = 100
Formula = Callable[[Counts, Setting], Numeric]


@dataclass(frozen=True)
class MulticlassCounts:
    """The numbers of correct, wrong and undecided predictions: scalars for one threshold, or arrays for several."""

    right: Numeric
    wrong: Numeric
    undecided: Numeric

    @classmethod
    def from_cells(cls, cells: Counts) -> Self:
        """Convert the `cells` of a sweep of confidences, in which a correct prediction is a positive case."""
        return cls(cells.tp, cells.fp, cells.predicted_negatives)

    @property
    def total(self) -> Numeric:
        """The number of cases."""
        return self.right + self.wrong + self.undecided


def compute_one_vs_rest_counts(correct_counts: Array, predicted_counts: Array, class_sizes: Array) -> Counts:
    """Compute one-vs-rest counts from each class's `correct_counts`, `predicted_counts` and `class_sizes`."""
    rest_sizes = class_sizes.sum(axis=-1, keepdims=True) - class_sizes
    wrong_counts = predicted_counts - correct_counts
    return Counts(
        correct_counts,
        wrong_counts,
        np.maximum(class_sizes - correct_counts, 0),
        np.maximum(rest_sizes - wrong_counts, 0),
    )


def compute_overall_counts(correct_counts: Array, predicted_counts: Array, class_sizes: Array) -> Counts:
    """Compute the counts of all classes together from `correct_counts`, `predicted_counts` and `class_sizes`.

    These do not say whether an undecided case would have been predicted correctly, so all undecided cases count as FN.
    """
    tp, decided = correct_counts.sum(axis=-1), predicted_counts.sum(axis=-1)
    undecided = np.maximum(class_sizes.sum(axis=-1) - decided, 0)
    return Counts(
        tp,
        decided - tp,
        undecided,
        0 * tp,
        classes=compute_one_vs_rest_counts(correct_counts, predicted_counts, class_sizes),
    )


def compute_multiclass_baselines(class_sizes: Array) -> dict[str, Counts]:
    """Return the expected counts of two baseline classifiers for `class_sizes`.

    One always predicts the most frequent class. The other predicts each class at random, in proportion to its size.
    """
    distributions = {
        "commonest": np.arange(len(class_sizes)) == class_sizes.argmax(),
        "random": class_sizes / class_sizes.sum(),
    }
    return {
        name: compute_overall_counts(class_sizes * distribution, class_sizes.sum() * distribution, class_sizes)
        for name, distribution in distributions.items()
    }


def make_class_average(formula: Formula, is_weighted: bool) -> Formula:
    """Return a formula that averages `formula` over the classes, weighted by class size if `is_weighted`.

    A class that has no cases and is never predicted is ignored.
    """

    def compute_average(counts: Counts, setting: Setting) -> Numeric:
        per_class = counts.classes
        assert per_class
        weights = per_class.positives if is_weighted else per_class.positives + per_class.predicted_positives > 0
        return np.where(weights > 0, weights * formula(per_class, setting), 0).sum(axis=-1) / weights.sum(axis=-1)

    return compute_average


def _compute_agreement_above_chance(per_class: Counts) -> Numeric:
    return (per_class.tp * per_class.tn - per_class.fp * per_class.fn).sum(axis=-1)


def compute_mcc(counts: Counts, _: Setting) -> Numeric:
    """Compute the multiclass Matthews correlation coefficient from `counts`."""
    per_class = counts.classes
    assert per_class
    prediction_variance = (per_class.predicted_positives * per_class.predicted_negatives).sum(
        axis=-1
    ) + counts.predicted_positives * counts.predicted_negatives
    return _compute_agreement_above_chance(per_class) / np.sqrt(
        prediction_variance * (per_class.positives * per_class.negatives).sum(axis=-1)
    )


def compute_kappa(counts: Counts, _: Setting) -> Numeric:
    """Compute the multiclass Cohen's kappa from `counts`."""
    per_class = counts.classes
    assert per_class
    return _compute_agreement_above_chance(per_class) / (per_class.positives * per_class.predicted_negatives).sum(
        axis=-1
    )


def compute_cost(counts: Counts, setting: Setting) -> Numeric:
    """Compute the total cost of the wrong and undecided cases in `counts`, at the costs of `setting`."""
    assert setting.costs
    return setting.costs.wrong * counts.fp + (setting.costs.grey or 0) * counts.predicted_negatives
