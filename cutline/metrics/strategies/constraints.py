"""Bounds on metrics. `str()` of a constraint gives the syntax that the strategy parser reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import Metric
from cutline.metrics.classification.settings import Setting
from cutline.utils.arrays import Numeric
from cutline.utils.number_format import format_exact, format_exact_percent


def get_tolerance(value: float) -> float:
    """Return the floating-point tolerance for comparisons with `value`.

    It is far smaller than the effect of one case on a metric, and lets 7 of 10 satisfy a lower bound of 70%.
    """
    return 1e-14 * max(1.0, abs(value)) if math.isfinite(value) else 0.0


@dataclass(frozen=True)
class Constraint:
    """An inclusive lower or upper bound on a metric."""

    metric: Metric
    is_lower_bound: bool
    bound: float

    def is_satisfied_by(self, values: Numeric) -> Numeric:
        """Return whether each of `values` is within the bound. NaN satisfies no constraint."""
        if self.is_lower_bound:
            return np.greater_equal(values, self.bound - get_tolerance(self.bound))
        return np.less_equal(values, self.bound + get_tolerance(self.bound))

    def scale_to_fraction(self, fraction: float) -> Constraint:
        """Return the equivalent constraint for a subset that contains `fraction` of the cases.

        A bound on a count or a total is scaled proportionally. Any other bound is unchanged.
        """
        return replace(self, bound=self.bound * fraction) if self.metric.scales_with_case_count else self

    @property
    def bound_text(self) -> str:
        """The bound formatted without rounding, as a percentage if the metric is displayed as one."""
        return format_exact_percent(self.bound) if self.metric.style == "percent" else format_exact(self.bound)

    @override
    def __str__(self) -> str:
        key = self.metric.key.removesuffix("_share")
        return f"{key} {'>=' if self.is_lower_bound else '<='} {self.bound_text}"


def find_violated_constraints(constraints: Iterable[Constraint], counts: Counts, setting: Setting) -> list[Constraint]:
    """Return those of `constraints` that `counts` violates under `setting`."""
    return [
        constraint for constraint in constraints if not constraint.is_satisfied_by(constraint.metric(counts, setting))
    ]
