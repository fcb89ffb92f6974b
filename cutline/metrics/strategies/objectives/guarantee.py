"""The objective that guarantees a recall or specificity in the population."""

from dataclasses import dataclass, replace
from typing import override

from cutline.metrics.classification.registry import RECALL, SPECIFICITY, Metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.constraints import Constraint
from cutline.metrics.strategies.objectives.threshold import ThresholdObjective
from cutline.metrics.strategies.tolerance_limits import (
    compute_effective_size,
    compute_max_errors,
    compute_min_sample_size,
    find_guaranteed_thresholds,
    get_guaranteed_class,
)
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun, format_exact_percent, format_percent


@dataclass(frozen=True)
class Guarantee(ThresholdObjective):
    """A lower bound on recall or specificity that must hold in the population with a given confidence."""

    constraint: Constraint
    confidence: float = 0.95

    @property
    @override
    def constraints(self) -> tuple[Constraint, ...]:
        """The guaranteed constraint, as a tuple of length 1."""
        return (self.constraint,)

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The implicitly maximized metric (specificity or recall), followed by the guaranteed metric."""
        return [SPECIFICITY if self.constraint.metric is RECALL else RECALL, self.constraint.metric]

    @override
    def __str__(self) -> str:
        return f"guarantee {self.constraint} with {format_exact_percent(self.confidence)} confidence"

    @override
    def find_oriented_thresholds(self, sweep: Sweep, setting: Setting) -> Array:
        return find_guaranteed_thresholds(sweep, self.constraint, self.confidence)

    @override
    def explain_infeasibility(self, sweep: Sweep, setting: Setting) -> str:
        return _explain_guarantee(sweep, self)

    @override
    def annotate_cut(self, cut: Cut, sweep: Sweep) -> Cut:
        return replace(cut, notes=(*cut.notes, _explain_guarantee(sweep, self)))


def _explain_guarantee(sweep: Sweep, guarantee: Guarantee) -> str:
    """Return a message that says how many errors `guarantee` allows on `sweep`, or why it is infeasible."""
    class_scores = get_guaranteed_class(sweep, guarantee.constraint)
    class_name = "positive" if class_scores is sweep.positive else "negative"
    claim = f"{guarantee.constraint} for future cases with {format_exact_percent(guarantee.confidence)} confidence"
    effective_size, min_sample_size = (
        compute_effective_size(sweep, class_scores),
        compute_min_sample_size(guarantee.constraint, guarantee.confidence),
    )
    max_errors, case_count = (
        compute_max_errors(effective_size, guarantee.constraint.bound, guarantee.confidence),
        class_scores.unweighted.total,
    )
    cluster_codes = class_scores.row_attributes.clusters
    reason = "weights are unequal" if cluster_codes is None else "rows of one patient may all be alike"
    if sweep.compute_conservative_size(class_scores) < 0.9 * class_scores.conservative_size:
        reason = (
            f"an unseen {class_name} case may weigh as much as those of the other class. If each class was sampled "
            "separately, as in a case-control study, say so under Change columns or with --weights-by-class"
        )
    effective_size_text = (
        f"{case_count:,} {class_name} cases count as {effective_size:,} independent ones, since {reason}"
    )
    if min_sample_size is None:
        return "No amount of data can guarantee 100% for future cases. Choose a lower level."
    if max_errors < 0 and effective_size == case_count:
        return (
            f"Too few cases: to guarantee {claim} takes {min_sample_size:,} {class_name} cases, and there are "
            f"{case_count:,}."
        )
    if max_errors < 0:
        cluster_count = 0 if cluster_codes is None else len(set(cluster_codes.tolist()))
        suggestion = (
            f" With one row for each patient there would be up to {cluster_count:,}."
            if cluster_count >= min_sample_size
            else ""
        )
        return (
            f"Too few cases: to guarantee {claim} takes {min_sample_size:,} {class_name} cases. The "
            f"{effective_size_text}.{suggestion}"
        )
    if not len(find_guaranteed_thresholds(sweep, guarantee.constraint, guarantee.confidence)):
        return "Too many negative cases have an infinite score for any threshold to clear them."
    if effective_size == case_count:
        return (
            f"To hold {claim}, the rule allows {format_count_with_noun(max_errors, 'error')} among the "
            f"{case_count:,} {class_name} cases."
        )
    return (
        f"To hold {claim}, the rule allows errors in {format_percent(max_errors / effective_size)}: the "
        f"{effective_size_text}."
    )
