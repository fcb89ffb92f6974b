"""Trade-offs between cuts, in false positives per additional true positive."""

import math
from collections.abc import Sequence

from cutline.metrics.classification.confusion_counts import Counts


def compute_break_even_cost_ratio(looser_counts: Counts, stricter_counts: Counts) -> float:
    """Return the extra false positives per extra true positive of `looser_counts` over `stricter_counts`.

    The two cuts cost the same when cost(FN) / cost(FP) equals this ratio.
    """
    return float((looser_counts.fp - stricter_counts.fp) / (looser_counts.tp - stricter_counts.tp))


def find_optimal_cost_ratio_ranges(candidates: Sequence[Counts]) -> list[tuple[int, float, float]]:
    """Return (index, min_ratio, max_ratio) for each of `candidates` that is cheapest over a range of cost ratios.

    The ratio is cost(FN) / cost(FP). The ranges ascend, and together cover 0 to infinity.
    """
    current_index = min(range(len(candidates)), key=lambda index: (candidates[index].fp, candidates[index].fn))
    ranges, min_ratio = [], 0.0
    while True:
        crossovers = [
            (compute_break_even_cost_ratio(candidate, candidates[current_index]), -candidate.tp, index)
            for index, candidate in enumerate(candidates)
            if candidate.tp > candidates[current_index].tp
        ]
        max_ratio, _, next_index = min(crossovers, default=(math.inf, 0, current_index))
        ranges.append((current_index, min_ratio, max_ratio))
        if not crossovers:
            return ranges
        current_index, min_ratio = next_index, max_ratio
