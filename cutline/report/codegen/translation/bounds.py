"""Compute bounds that reproduce Cutline's comparisons at another floating-point precision."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from cutline.metrics.curves.threshold_sweep import cast_threshold
from cutline.report.codegen.expression import Between, Expression, IsIn, Predicate, clip_infinity

FLOAT64_DIGITS, SPREADSHEET_DIGITS = 17, 15
SPREADSHEET_TOLERANCE = 1e-14  # the largest relative difference between numbers that agree to 15 digits
_FLOAT32_BOUND_DIGITS = 12  # within a spreadsheet's precision, and enough to exclude the adjacent float32


@dataclass(frozen=True)
class Precision:
    """The floating-point precision of a source column and of the target language's literals."""

    dtype: np.dtype  # the type in which Cutline compares the column's values
    significant_digits: int  # of a numeric literal in the target language

    def compute_bound(self, value: float, is_upper: bool) -> float:
        """Return an inclusive bound that includes `value` as stored in `dtype`, but excludes the adjacent value.

        It is an upper bound if `is_upper`, otherwise a lower bound. A language may widen a float32 (0.699999988…) or
        parse its shortest representation (0.7). The bound includes both.
        """
        stored_value = cast_threshold(value, self.dtype)[()]
        interpretations = (float(stored_value), float(str(stored_value)))
        bound = clip_infinity(max(interpretations) if is_upper else min(interpretations))
        significant_digits = self.significant_digits if self.dtype == np.float64 else _FLOAT32_BOUND_DIGITS
        return float(
            Context(significant_digits, ROUND_CEILING if is_upper else ROUND_FLOOR).create_decimal(repr(bound))
        )

    def build_range_predicates(self, value: Expression, ranges: list[tuple[float, float]]) -> list[Predicate]:
        """Build predicates of which at least one is true if `value` is in one of the inclusive `ranges`."""
        bounds = sorted({(self.compute_bound(low, False), self.compute_bound(high, True)) for low, high in ranges})
        points = tuple(low for low, high in bounds if low == high)
        predicates: list[Predicate] = [IsIn(value, points)] if points else []
        return predicates + [Between(value, low, high) for low, high in bounds if low != high]
