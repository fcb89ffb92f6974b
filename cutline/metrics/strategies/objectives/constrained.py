"""The objective that maximizes or minimizes a metric under constraints."""

import math
from dataclasses import dataclass, field, replace
from typing import Self, override

from cutline.metrics.classification.registry import METRICS, MULTICLASS_METRICS, Metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.branch_and_bound import compute_objective_counts, find_optimal_thresholds
from cutline.metrics.strategies.constraints import Constraint
from cutline.metrics.strategies.objectives.threshold import ThresholdObjective
from cutline.utils.arrays import Array

NEAR_OPTIMAL_TOLERANCE = 0.01  # maximum relative distance of a near-optimal objective value from the optimum
# Multiclass MCC and kappa are not monotone in the per-class counts, so branch and bound cannot optimize them.
_SEARCHABLE_MULTICLASS_KEYS = MULTICLASS_METRICS.keys() - {"mcc", "kappa"}


@dataclass(frozen=True)
class ConstrainedObjective(ThresholdObjective):
    """A metric to maximize or minimize over the cuts that satisfy every constraint."""

    metric: Metric = field()  # `field()` removes the inherited default
    maximize: bool = field()
    constraints: tuple[Constraint, ...] = ()

    @property
    @override
    def metrics(self) -> list[Metric]:
        """The optimized metric, followed by the constrained metrics."""
        return [self.metric, *(constraint.metric for constraint in self.constraints)]

    @override
    def __str__(self) -> str:
        conditions = " if " + " and ".join(map(str, self.constraints)) if self.constraints else ""
        return f"{'max' if self.maximize else 'min'} {self.metric.key}{conditions}"

    @property
    @override
    def supports_multiclass(self) -> bool:
        return all(metric.key in _SEARCHABLE_MULTICLASS_KEYS for metric in self.metrics)

    @override
    def scale_to_fraction(self, fraction: float) -> Self:
        return replace(
            self, constraints=tuple(constraint.scale_to_fraction(fraction) for constraint in self.constraints)
        )

    @override
    def find_oriented_thresholds(self, sweep: Sweep, setting: Setting) -> Array:
        return find_optimal_thresholds(sweep, self, setting)

    @override
    def annotate_cut(self, cut: Cut, sweep: Sweep) -> Cut:
        return replace(
            cut, near_optimal_range=self._find_near_optimal_range(sweep, cut.setting, cut.value(self.metric.key))
        )

    def _find_near_optimal_range(self, sweep: Sweep, setting: Setting, optimal_value: float) -> tuple[float, float]:
        """Return the lowest and highest thresholds of `sweep` that are feasible and near-optimal.

        Near-optimal means that the value under `setting` is within `NEAR_OPTIMAL_TOLERANCE` of `optimal_value`.
        """
        margin = NEAR_OPTIMAL_TOLERANCE * abs(optimal_value) if math.isfinite(optimal_value) else 0.0
        near_optimal_constraint = Constraint(
            self.metric, self.maximize, optimal_value - margin if self.maximize else optimal_value + margin
        )
        low, high = sorted(
            sweep.find_equivalent_threshold(
                find_optimal_thresholds(
                    sweep,
                    ConstrainedObjective(METRICS["flagged"], maximize, (*self.constraints, near_optimal_constraint)),
                    setting,
                )[0]
            )
            for maximize in (True, False)
        )
        return low, high

    @override
    def explain_infeasibility(self, sweep: Sweep, setting: Setting) -> str:
        """Return a message that says why the objective is infeasible on `sweep` under `setting`.

        It names the first constraint that cannot be satisfied together with those before it, and the nearest attainable
        value.
        """
        for index, constraint in enumerate(self.constraints):
            previous_constraints = self.constraints[:index]
            nearest_value = _compute_optimal_value(
                sweep, ConstrainedObjective(constraint.metric, constraint.is_lower_bound, previous_constraints), setting
            )
            if not constraint.is_satisfied_by(nearest_value):
                context = (
                    f" together with {' and '.join(map(str, previous_constraints))}" if previous_constraints else ""
                )
                nearest_value_text = (
                    f"The nearest attainable value is {_format_nearest_value(constraint, nearest_value, setting)}."
                )
                return f"No threshold gives {constraint}{context}. " + (
                    _explain_undefined_metric(constraint.metric.resolve_variant(setting))
                    if math.isnan(nearest_value)
                    else nearest_value_text
                )
        return (
            f"No allowed threshold has a value to compare. "
            f"{_explain_undefined_metric(self.metric.resolve_variant(setting))}"
        )


def _compute_optimal_value(sweep: Sweep, objective: ConstrainedObjective, setting: Setting) -> float:
    oriented_scores = find_optimal_thresholds(sweep, objective, setting)
    return (
        float(objective.metric(compute_objective_counts(objective, sweep, oriented_scores[:1], setting), setting)[0])
        if len(oriented_scores)
        else math.nan
    )


def _explain_undefined_metric(metric: Metric) -> str:
    return f"{metric.name} is undefined when {metric.undefined_when}."


def _format_nearest_value(constraint: Constraint, nearest_value: float, setting: Setting) -> str:
    """Format `nearest_value`, with extra digits if rounding would make it equal to `constraint.bound`."""
    text = constraint.metric.format_value(nearest_value, setting)
    return f"{nearest_value:.10g}" if text == constraint.metric.format_value(constraint.bound, setting) else text
