"""Out-of-bag bootstrap: select each threshold again in every resample, and evaluate it on the undrawn cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import DEFAULT_TAIL, Estimate, compute_effective_counts
from cutline.metrics.inference.resampling import ResampleBatch, build_resample_sweeps, expand_counts, make_resampler
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.metrics.strategies.branch_and_bound import find_optimal_index_per_row
from cutline.metrics.strategies.objectives import ConstrainedObjective, Objective, Strategy
from cutline.metrics.strategies.selection import choose
from cutline.utils.arrays import Array, map_in_threads
from cutline.utils.scalars import ensure_list, validate_integer

MAX_RESAMPLES = 100_000
SEED_RANGE = (0, 2**128 - 1)  # inclusive
# A resample contains only 63% of the distinct cases, so the out-of-bag estimate is slightly pessimistic. This weight
# on the apparent value removes that bias in simulation; Efron's 0.368 is too large when one number is selected.
_APPARENT_WEIGHT = 0.15
_MIN_DENOMINATOR = 10  # of precision or NPV, in cases; doubled when the denominator is an estimated effective size
_MAX_INFEASIBLE_FRACTION = 0.25  # of resamples; above it, no expected value is reported
_PROGRESS_INTERVAL = 50  # resamples, or batches of resamples, between progress callbacks


@dataclass(frozen=True, eq=False)
class BootstrapResult:
    """The bootstrap result for one strategy. The arrays cover only the resamples in which it was feasible."""

    strategy: Strategy
    apparent: StrategyOutcome
    resample_count: int
    thresholds_by_name: dict[str, Array]  # keyed by the rule's threshold names; NaN where a group used the fallback
    out_of_bag: Counts | None  # scaled to the class sizes of the full sample
    setting: Setting

    @property
    def thresholds(self) -> Array:
        """The resampled values of the rule's last threshold, which every feasible resample has."""
        return [*self.thresholds_by_name.values()][-1]

    @property
    def infeasible_fraction(self) -> float:
        """The fraction of resamples in which the strategy was infeasible."""
        return 1 - len(self.thresholds) / self.resample_count

    @property
    def threshold(self) -> Estimate:
        """The median threshold with its 95% percentile interval; NaN for a rule with several thresholds."""
        return self.threshold_intervals.get("", Estimate(math.nan))

    @property
    def threshold_intervals(self) -> dict[str, Estimate]:
        """The median and 95% percentile interval of each threshold, by name."""
        median = partial(np.quantile, q=0.5, method="nearest")
        return {name: _compute_percentile_interval(values, median) for name, values in self.thresholds_by_name.items()}

    def estimate(self, name: str) -> Estimate:
        """Return the out-of-bag mean and 95% percentile interval of the metric called `name`."""
        return (
            _compute_percentile_interval(metric(name)(self.out_of_bag, self.setting), np.mean)
            if self.out_of_bag
            else Estimate(math.nan)
        )

    def compute_expected_value(self, metric_name: str) -> float:
        """Return the bias-corrected estimate on new cases of the metric called `metric_name`.

        It is NaN if the strategy is often infeasible, or if the metric's denominator is too small for a reliable
        estimate.
        """
        cut, requested_metric = self.apparent, metric(metric_name).resolve_variant(self.setting)
        if not isinstance(cut, Cut) or self.infeasible_fraction > _MAX_INFEASIBLE_FRACTION:
            return math.nan
        if forecast_values := [
            forecast.expected_value for forecast in cut.forecasts if forecast.constraint.metric is requested_metric
        ]:
            return forecast_values[0]
        proportion = requested_metric.fraction_terms if requested_metric.needs_prevalence else None
        if proportion and not compute_effective_counts(proportion, cut.cells, cut.moments)[1] >= _MIN_DENOMINATOR * (
            2 if cut.moments else 1
        ):
            return math.nan
        return (1 - _APPARENT_WEIGHT) * self.estimate(metric_name).value + _APPARENT_WEIGHT * cut.value(metric_name)

    @property
    def satisfaction_probability(self) -> float:
        """The probability that the constraint holds on new cases.

        It is NaN unless the only constraint is a lower bound on recall or specificity.
        """
        forecasts = self.apparent.forecasts if isinstance(self.apparent, Cut) else ()
        return (
            forecasts[0].satisfaction_probability
            if len(forecasts) == len(self.strategy.objective.constraints) == 1
            else math.nan
        )


def _compute_percentile_interval(values: Array, compute_center: Callable[[Array], object]) -> Estimate:
    values = values[~np.isnan(values)]
    if not len(values):
        return Estimate(math.nan)
    return Estimate(
        *np.array(
            [compute_center(values), *np.quantile(values, [DEFAULT_TAIL, 1 - DEFAULT_TAIL], method="nearest")]
        ).tolist()
    )


class _ResampleResult(NamedTuple):
    """The thresholds and out-of-bag counts of one strategy in one or more resamples."""

    thresholds: Array  # one row per resample; all NaN if the strategy was infeasible
    out_of_bag: Counts | None


def _evaluate_resample(
    sweeps: tuple[Sweep, Sweep], objective: Objective, threshold_names: list[str], full_sweep: Sweep, setting: Setting
) -> _ResampleResult:
    in_bag, out_of_bag = sweeps
    if (rule := objective.select_rule(in_bag, setting)) is None:
        return _ResampleResult(np.full((1, len(threshold_names)), np.nan), None)
    thresholds = [
        *(rule.thresholds.get(name, math.nan) for name in threshold_names[:-1]),
        [*rule.thresholds.values()][-1],
    ]
    counts = (
        Counts.stack([full_sweep.scale_to_sample(rule.compute_counts(out_of_bag))]) if out_of_bag.is_usable else None
    )
    return _ResampleResult(np.array([thresholds]), counts)


def _evaluate_batch(batch: ResampleBatch, objective: ConstrainedObjective, setting: Setting) -> _ResampleResult:
    thresholds = batch.compute_thresholds(find_optimal_index_per_row(objective, batch.counts, setting))
    counts = batch.count_out_of_bag(thresholds)
    is_usable = ~np.isnan(thresholds) & (counts.positives > 0) & (counts.negatives > 0)
    usable_counts = (
        batch.full_sweep.scale_to_sample(counts.map_cells(lambda cell: cell[is_usable])) if is_usable.any() else None
    )
    return _ResampleResult(thresholds[:, None], usable_counts)


def _combine_results(
    outcome: StrategyOutcome, threshold_names: list[str], results: list[_ResampleResult], setting: Setting
) -> BootstrapResult:
    assert outcome.strategy
    thresholds, counts = (
        np.concatenate([result.thresholds for result in results]),
        [result.out_of_bag for result in results if result.out_of_bag],
    )
    feasible_thresholds = dict(zip(threshold_names, thresholds[~np.isnan(thresholds[:, -1])].T, strict=True))
    return BootstrapResult(
        outcome.strategy,
        outcome,
        len(thresholds),
        feasible_thresholds,
        Counts.concatenate(counts) if counts else None,
        setting,
    )


def bootstrap(
    sweep: Sweep,
    strategies: Strategy | str | Sequence[Strategy | str],
    resamples: int = 1000,
    seed: int = 0,
    setting: Setting = DEFAULT_SETTING,
    progress: Callable[[float], object] | None = None,
) -> list[BootstrapResult]:
    """Estimate the threshold variability and out-of-bag metrics of each of `strategies` on `sweep`.

    Draw `resamples` resamples from `seed`, and evaluate the strategies under `setting`. Resampling is stratified by
    class, so every resample has both classes. `progress` is called with the fraction completed.
    """
    resamples = validate_integer(resamples, "The number of resamples", 1, MAX_RESAMPLES)
    seed = validate_integer(seed, "The seed", *SEED_RANGE)
    setting = sweep.adapt_setting(setting)
    apparent = [choose(sweep, strategy, setting) for strategy in ensure_list(strategies)]
    objectives = [outcome.strategy.objective for outcome in apparent if outcome.strategy]
    names_by_strategy = [list(outcome.rule.thresholds) if isinstance(outcome, Cut) else [""] for outcome in apparent]
    full_sweep = expand_counts(sweep)
    resampler, batch_size = make_resampler(full_sweep), ResampleBatch.get_batch_size(full_sweep)

    def run_resamples(first_index: int) -> list[list[_ResampleResult]]:
        """Return the results of each strategy in the resample, or batch of resamples, that starts at `first_index`."""
        rng = np.random.default_rng([seed, first_index])  # a separate stream, so thread order cannot affect the result
        if not batch_size:
            sweeps = build_resample_sweeps(full_sweep, resampler(rng))
            return [
                [_evaluate_resample(sweeps, objective, threshold_names, full_sweep, setting)]
                for objective, threshold_names in zip(objectives, names_by_strategy, strict=True)
            ]
        resample_batch = ResampleBatch.draw_resamples(full_sweep, resamples - first_index, rng)
        return [
            [_evaluate_batch(resample_batch, objective, setting)]
            if isinstance(objective, ConstrainedObjective)
            else [
                _evaluate_resample(resample_batch.build_sweeps(row), objective, threshold_names, full_sweep, setting)
                for row in range(len(resample_batch.draw_counts[0]))
            ]
            for objective, threshold_names in zip(objectives, names_by_strategy, strict=True)
        ]

    results: list[list[_ResampleResult]] = [[] for _ in objectives]
    first_indices, progress_interval = (
        range(0, resamples, batch_size or 1),
        _PROGRESS_INTERVAL if full_sweep.row_count < 500_000 else _PROGRESS_INTERVAL // 10,
    )
    for start in range(0, len(first_indices), progress_interval):
        for task_results in map_in_threads(
            run_resamples, first_indices[start : start + progress_interval], use_threads=full_sweep.row_count > 50_000
        ):
            for strategy_results, new_results in zip(results, task_results, strict=True):
                strategy_results += new_results
        if progress:
            progress(min(1, (start + progress_interval) / len(first_indices)))
    return list(map(partial(_combine_results, setting=setting), apparent, names_by_strategy, results, strict=True))
