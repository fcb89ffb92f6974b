"""The four cells of a binary confusion matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cutline.utils.arrays import Numeric

CELLS = ("tp", "fn", "fp", "tn")
GREY_CELLS = ("gp", "gn")  # the positive and the negative cases in a grey zone


@dataclass(frozen=True)
class Counts:
    """Confusion counts: scalars for one threshold, or arrays for several."""

    tp: Numeric
    fp: Numeric
    fn: Numeric
    tn: Numeric
    amounts: Counts | None = field(default=None, repr=False)  # the total amount in each cell, if rows have amounts
    grey: tuple[Numeric, Numeric] | None = field(default=None, repr=False)  # the parts of TP and TN in the grey zone
    # For multiclass data, a positive is a correct prediction and a predicted positive is a decided case. `classes`
    # then holds each class's one-vs-rest counts, along an additional last axis.
    classes: Counts | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_totals(cls, tp: Numeric, fp: Numeric, positives: Numeric, negatives: Numeric) -> Counts:
        """Build counts from `tp` and `fp` and the class totals `positives` and `negatives`."""
        return cls(tp, fp, positives - tp, negatives - fp)

    @property
    def positives(self) -> Numeric:
        """The number of positive cases: TP + FN."""
        return self.tp + self.fn

    @property
    def negatives(self) -> Numeric:
        """The number of negative cases: FP + TN."""
        return self.fp + self.tn

    @property
    def predicted_positives(self) -> Numeric:
        """The number of cases predicted positive: TP + FP."""
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Numeric:
        """The number of cases predicted negative: FN + TN."""
        return self.fn + self.tn

    @property
    def total(self) -> Numeric:
        """The number of cases."""
        return self.positives + self.negatives

    @property
    def float_counts(self) -> Counts:
        """These counts as NumPy floats: products of counts overflow int64, and Python numbers raise on 0/0."""
        cells = self.map_cells(lambda cell: np.asarray(cell, float)[()])
        return replace(cells, classes=self.classes.float_counts) if self.classes else cells

    def scale_classes(self, positive_factor: Numeric, negative_factor: Numeric) -> Counts:
        """Return counts with TP and FN multiplied by `positive_factor`, and FP and TN by `negative_factor`."""
        cells = (
            self.tp * positive_factor,
            self.fp * negative_factor,
            self.fn * positive_factor,
            self.tn * negative_factor,
        )
        grey = self.grey and (self.grey[0] * positive_factor, self.grey[1] * negative_factor)
        amounts, classes = (
            nested_counts and nested_counts.scale_classes(positive_factor, negative_factor)
            for nested_counts in (self.amounts, self.classes)
        )
        return Counts(*cells, amounts, grey, classes)

    @classmethod
    def stack(cls, counts_list: Sequence[Counts]) -> Counts:
        """Stack `counts_list` along a new first axis. All items must have the same optional fields."""
        return cls._combine_cells(counts_list, partial(np.array, dtype=float))

    @classmethod
    def concatenate(cls, counts_list: Sequence[Counts]) -> Counts:
        """Concatenate the stacked counts in `counts_list` along their first axis."""
        return cls._combine_cells(counts_list, np.concatenate)

    @classmethod
    def _combine_cells(cls, counts_list: Sequence[Counts], combine: Callable[[Sequence[Numeric]], Numeric]) -> Counts:
        tp, fp, fn, tn = map(
            combine, zip(*((counts.tp, counts.fp, counts.fn, counts.tn) for counts in counts_list), strict=True)
        )
        grey = list(map(combine, zip(*(counts.grey for counts in counts_list if counts.grey), strict=True)))
        nested_lists = (
            [nested_counts for counts in counts_list if (nested_counts := getattr(counts, field_name))]
            for field_name in ("amounts", "classes")
        )
        amounts, classes = (
            cls._combine_cells(nested_list, combine) if nested_list else None for nested_list in nested_lists
        )
        return cls(tp, fp, fn, tn, amounts, (grey[0], grey[1]) if grey else None, classes)

    def map_cells(self, function: Callable[[Numeric], Numeric]) -> Counts:
        """Return counts with `function` applied to every cell. `classes` is dropped, as it has another shape."""
        return Counts(
            function(self.tp),
            function(self.fp),
            function(self.fn),
            function(self.tn),
            self.amounts and self.amounts.map_cells(function),
            self.grey and (function(self.grey[0]), function(self.grey[1])),
        )

    def __add__(self, other: Counts) -> Counts:
        """Return the counts of the cases in `self` and `other` together. Neither may have a grey zone."""
        amounts = self.amounts + other.amounts if self.amounts and other.amounts else None
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn, self.tn + other.tn, amounts)

    @classmethod
    def from_grey_zone(cls, rule_out: Counts, rule_in: Counts) -> Counts:
        """Combine the counts at the `rule_out` and `rule_in` thresholds, counting grey cases as correctly decided."""
        amounts = (
            cls.from_grey_zone(rule_out.amounts, rule_in.amounts) if rule_out.amounts and rule_in.amounts else None
        )
        grey = rule_out.tp - rule_in.tp, rule_in.tn - rule_out.tn  # exactly 0 for an empty zone
        return cls(rule_out.tp, rule_in.fp, rule_out.fn, rule_in.tn, amounts, grey)

    def split_grey_zone(self) -> list[Counts]:
        """Return the counts at the rule-out and the rule-in threshold; without grey cases, only these counts."""
        if not (self.grey and self.grey_count):
            return [self]
        grey_positives, grey_negatives = self.grey
        return [
            Counts(self.tp, self.fp + grey_negatives, self.fn, self.tn - grey_negatives),
            Counts(self.tp - grey_positives, self.fp, self.fn + grey_positives, self.tn),
        ]

    @property
    def grey_count(self) -> Numeric:
        """The number of cases in the grey zone, or 0 without one."""
        return self.grey[0] + self.grey[1] if self.grey else 0 * self.tp

    @property
    def score_only_cells(self) -> dict[str, Numeric]:
        """The cells before grey cases are resolved, in row-major order: four, or six with a grey zone."""
        if not self.grey:
            return {cell: getattr(self, cell) for cell in CELLS}
        gp, gn = self.grey
        return {"tp": self.tp - gp, "gp": gp, "fn": self.fn, "fp": self.fp, "gn": gn, "tn": self.tn - gn}

    @property
    def zones(self) -> dict[str, Counts]:
        """The counts for each zone as if only that zone were predicted positive.

        Precision is then the risk in the zone, and LR+ is its likelihood ratio.
        """
        cells = self.score_only_cells
        cells_by_zone = {"out": ("fn", "tn"), "grey": ("gp", "gn"), "in": ("tp", "fp")}
        return {
            zone: Counts.from_totals(cells[positive_cell], cells[negative_cell], self.positives, self.negatives)
            for zone, (positive_cell, negative_cell) in cells_by_zone.items()
        }

    def to_dict(self) -> dict[str, Numeric]:
        """Return TP, FP, FN and TN, keyed by their lowercase names."""
        return {"tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}

    def compute_random_baseline(self, fraction: float) -> Counts:
        """Return the expected counts if a random `fraction` of the same cases were predicted positive."""
        amounts = self.amounts and self.amounts.compute_random_baseline(fraction)
        return replace(
            Counts.from_totals(self.positives * fraction, self.negatives * fraction, self.positives, self.negatives),
            amounts=amounts,
        )

    @property
    def baselines(self) -> dict[str, Counts]:
        """The counts of baseline classifiers that ignore the score, on the same cases, by name."""
        fractions = {"always_negative": 0, "always_positive": 1, "random": self.positives / self.total}
        return {name: self.compute_random_baseline(fraction) for name, fraction in fractions.items()}

    def scale_to_total(self, case_count: int) -> Counts:
        """Return these counts scaled to a total of `case_count`."""
        return self.scale_classes(case_count / self.total, case_count / self.total)

    def with_prevalence(self, prevalence: Numeric | None) -> Counts:
        """Return the expected counts for the same total at the target `prevalence`; unchanged if it is None."""
        if prevalence is None:
            return self
        return self.scale_classes(
            prevalence * self.total / self.positives, (1 - prevalence) * self.total / self.negatives
        )


def baselines(positives: int, negatives: int) -> dict[str, Counts]:
    """Return the counts of baseline classifiers that ignore the score, for `positives` and `negatives` cases.

    The counts of the "random" baseline are expected values.
    """
    return Counts.from_totals(0, 0, positives, negatives).baselines
