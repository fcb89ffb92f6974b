"""Bootstrap analysis: estimate each strategy's out-of-sample performance and threshold stability."""

from dataclasses import dataclass, replace
from functools import partial
from typing import override

from cutline.exceptions import InputError
from cutline.metrics.inference.bootstrap import BootstrapResult, bootstrap
from cutline.metrics.inference.holdout import scale_strategy
from cutline.metrics.strategies.base import filter_feasible
from cutline.study.analyses.base import Analysis
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils import progress


@dataclass(frozen=True)
class BootstrapEvaluation:
    """The bootstrap result of each strategy, in the order of the plan."""

    strategy_results: tuple[BootstrapResult, ...]


def _count_searches(study: StudyContext) -> int:
    """Return the number of threshold searches per resample of `study`."""
    return sum(
        len(cut.rule.thresholds)
        + (cut.strategy.objective.estimate_extra_searches(study.sweep.row_count) if cut.strategy else 0)
        for cut in filter_feasible(study.strategy_outcomes)
    )


def estimate_resamples_per_second(study: StudyContext) -> float:
    """Estimate the bootstrap throughput for `study`. One threshold search costs about as much as 15,000 rows."""
    sweep = study.sweep
    return 125_000_000 / (
        sweep.row_count * (3 if sweep.design or sweep.grouping or sweep.class_names else 1)
        + 15_000 * _count_searches(study)
    )


def is_bootstrap_fast(study: StudyContext) -> bool:
    """Return whether the bootstrap of `study` is expected to finish within two seconds."""
    return study.plan.bootstrap <= 2 * estimate_resamples_per_second(study)


def is_chosen(strategy_result: BootstrapResult, study: StudyContext) -> bool:
    """Return whether `strategy_result` is for the strategy that selected the chosen cut of `study`."""
    return bool(study.chosen and study.chosen.id == strategy_result.strategy.id)


class BootstrapAnalysis(Analysis[BootstrapEvaluation]):
    """The analysis that reselects each strategy's rule in bootstrap resamples."""

    key, title, option_names = "bootstrap", "the bootstrap", ("bootstrap",)
    required_capabilities = Capability.SCORE | Capability.SINGLE_ROWS
    unsupported_reasons = frozendict(
        {
            Capability.SCORE: "With no score there is no threshold to choose again. "
            "The intervals say how sure the figures are."
        }
    )

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        if not study.plan.strategies:
            raise InputError(
                "The bootstrap re-chooses the thresholds of strategies, so it needs at least one strategy."
            )

    @override
    def compute_result(self, study: StudyContext) -> BootstrapEvaluation:
        plan = study.plan
        strategies = tuple(scale_strategy(strategy, study.sweep, study.training_sweep) for strategy in plan.strategies)
        arguments = (study.training_sweep, strategies, plan.bootstrap, plan.seed, plan.setting)
        results = study.cache(
            bootstrap, *arguments, max_entries=2, progress=partial(progress.report_progress, "Resampling")
        )
        return BootstrapEvaluation(
            tuple(replace(result, strategy=strategy) for result, strategy in zip(results, plan.strategies, strict=True))
        )

    @override
    def has_validated_chosen_cut(self, study: StudyContext, result: BootstrapEvaluation) -> bool:
        return any(
            is_chosen(strategy_result, study) and not strategy_result.strategy.has_fixed_threshold
            for strategy_result in result.strategy_results
        )


BOOTSTRAP = BootstrapAnalysis()
