"""The base class of the objectives that search for a single threshold."""

from abc import abstractmethod
from dataclasses import replace
from typing import override

from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import Rule
from cutline.metrics.strategies.base import Cut, Impossible, Objective, Strategy, StrategyOutcome
from cutline.metrics.strategies.constraint_forecast import compute_constraint_forecasts
from cutline.metrics.strategies.evaluation import cut_at
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun

MAX_UNRELIABLE_PREDICTIONS = 5  # a cut with no more predicted positives than this gets a note
MAX_TIES = 10


class ThresholdObjective(Objective):
    """An objective that searches for a single threshold."""

    supports_per_group = True

    @abstractmethod
    def find_oriented_thresholds(self, sweep: Sweep, setting: Setting) -> Array:
        """Return the oriented score selected on `sweep` under `setting`, followed by any ties; empty if infeasible."""

    @abstractmethod
    def explain_infeasibility(self, sweep: Sweep, setting: Setting) -> str:
        """Return a message that says why the objective is infeasible on `sweep` under `setting`."""

    @abstractmethod
    def annotate_cut(self, cut: Cut, sweep: Sweep) -> Cut:
        """Return `cut`, which was selected on `sweep`, with the details that only this kind of objective has."""

    @override
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> Rule | None:
        oriented_scores = self.find_oriented_thresholds(sweep, setting)
        if not len(oriented_scores):
            return None
        return Rule.from_sweep(sweep, sweep.find_equivalent_threshold(oriented_scores[0]))

    @override
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        oriented_scores = self.find_oriented_thresholds(sweep, setting)
        if not len(oriented_scores):
            return Impossible(strategy, setting, self.explain_infeasibility(sweep, setting))
        threshold, *tied_thresholds = map(sweep.find_equivalent_threshold, oriented_scores[: MAX_TIES + 1])
        cut = cut_at(sweep, threshold, setting)
        forecasts = compute_constraint_forecasts(self.constraints, self.metrics[0], cut.cells, cut.moments, sweep)
        cut = replace(
            cut,
            strategy=strategy,
            notes=_build_extreme_cut_notes(cut),
            tied_thresholds=tuple(tied_thresholds),
            forecasts=tuple(forecasts),
        )
        return self.annotate_cut(cut, sweep)


def _build_extreme_cut_notes(cut: Cut) -> tuple[str, ...]:
    counts = cut.unweighted_counts or cut.cells
    if cut.confusion:
        return (
            (f"It decides only {format_count_with_noun(counts.predicted_positives, 'case')}.",)
            if counts.predicted_positives <= MAX_UNRELIABLE_PREDICTIONS
            else ()
        )
    if not counts.predicted_positives:
        return ("It flags nobody, so the score is not used.",)
    if not counts.predicted_negatives:
        return ("It flags everyone, so the score is not used.",)
    if counts.predicted_positives <= MAX_UNRELIABLE_PREDICTIONS:
        return (f"It flags only {format_count_with_noun(counts.predicted_positives, 'case')}, too few to rely on.",)
    return ()
