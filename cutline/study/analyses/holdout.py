"""The base class, result type and notes that external validation and split validation share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

from cutline.exceptions import AmbiguousInputError, SuggestedFix
from cutline.io.datasets.dataset import Dataset
from cutline.io.options import ColumnOptions
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.holdout import (
    HoldoutResult,
)
from cutline.metrics.strategies.base import StrategyOutcome, filter_feasible
from cutline.study.analyses.base import Analysis
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.number_format import format_count_with_noun

DISTINCT_CLUSTERS_FIX = SuggestedFix("Take them as other people, numbered alike", {"other_people": True})


@dataclass(frozen=True)
class HoldoutEvaluation:
    """The results of all tested cuts on one holdout set."""

    training_description: str
    test_description: str
    cases: Dataset  # the dataset that contains the holdout set
    sweep: Sweep
    auc: AucEstimate
    cut_results: tuple[HoldoutResult, ...]
    notes: tuple[str, ...]
    shared_cluster_count: int  # clusters excluded from the test set because they also have training rows


def list_outcomes_to_test(study: StudyContext) -> list[StrategyOutcome]:
    """Return the listed outcomes of `study`, plus the slider's cut if it is chosen or has a distinct rule."""
    outcomes, slider_cut = list(study.listed_outcomes.values()), study.slider_cut
    is_listed = slider_cut and any(cut.rule == slider_cut.rule for cut in filter_feasible(outcomes))
    extra_cuts = [slider_cut] if slider_cut and (not is_listed or study.chosen == slider_cut) else []
    return list({outcome.id: outcome for outcome in (*outcomes, *extra_cuts)}.values())


def is_optimized(outcome: StrategyOutcome) -> bool:
    """Return whether a strategy selected the rule of `outcome` from the data."""
    return bool(outcome.strategy and not outcome.strategy.has_fixed_threshold)


def describe_infeasible_outcomes(outcomes: Iterable[StrategyOutcome], training_description: str) -> list[str]:
    """Return a note for each of `outcomes` that is infeasible on the data that `training_description` names."""
    return [
        f"{outcome.name} is impossible on {training_description}, so it is not tested."
        for outcome in outcomes
        if not outcome.feasible
    ]


def find_chosen_result(study: StudyContext, evaluation: HoldoutEvaluation) -> HoldoutResult | None:
    """Return the result in `evaluation` for the chosen cut of `study`, or None."""
    return next(
        (cut_result for cut_result in evaluation.cut_results if study.chosen and cut_result.cut_id == study.chosen.id),
        None,
    )


class HoldoutAnalysis(Analysis[HoldoutEvaluation]):
    """The base class of analyses that evaluate fixed rules on held-out cases."""

    required_capabilities = Capability.COLUMNS

    @override
    def has_validated_chosen_cut(self, study: StudyContext, result: HoldoutEvaluation) -> bool:
        return find_chosen_result(study, result) is not None


def build_cluster_ambiguity(statement: str, column_options: ColumnOptions) -> AmbiguousInputError:
    """Return the error that asks whether equal cluster IDs are the same clusters, when both sets restart them.

    `statement` starts the message, and the suggested fix extends `column_options`.
    """
    same_clusters_fix = SuggestedFix(
        "They are the same people: leave them out",
        column_options.build_appended_option("as_is", "patients"),
        is_former_default=True,
    )
    message = f"{statement}, but both number their patients from the start. Are they the same people?"
    return AmbiguousInputError(message, "other_people", [DISTINCT_CLUSTERS_FIX, same_clusters_fix])


def describe_excluded_clusters(shared_cluster_count: int) -> list[str]:
    """Return a note that `shared_cluster_count` clusters were excluded from the test set, unless it is 0."""
    return (
        [
            f"Left out of the test, as not unseen: {format_count_with_noun(shared_cluster_count, 'patient')} with "
            f"rows among those that chose."
        ]
        if shared_cluster_count
        else []
    )
