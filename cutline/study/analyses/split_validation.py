"""Split validation: evaluate fixed rules on the test rows of the main file."""

from typing import override

from cutline.io.datasets.dataset import Dataset
from cutline.metrics.inference.holdout import evaluate_on_holdout, evaluate_on_subset
from cutline.metrics.strategies.base import filter_feasible
from cutline.study.analyses.holdout import (
    HoldoutAnalysis,
    HoldoutEvaluation,
    build_cluster_ambiguity,
    describe_excluded_clusters,
    describe_infeasible_outcomes,
    find_chosen_result,
    is_optimized,
    list_outcomes_to_test,
)
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_count_with_noun


class SplitValidationAnalysis(HoldoutAnalysis):
    """Holdout validation on the rows that `plan.split` and `plan.test` select."""

    key, title, option_names = "split", "the test on some of the rows", ("split", "test")

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        plan, masks = study.plan, study.split_masks
        is_ambiguity_resolved = plan.other_people or plan.cluster or "patients" in plan.as_is
        if not is_ambiguity_resolved and study.cache(Dataset.has_restarted_numbering_in_split, study.cases, masks):
            statement = f"The test rows share values of {study.cases.cluster_column} with the other rows"
            raise build_cluster_ambiguity(statement, plan)
        _ = study.train_test_split

    @override
    def compute_result(self, study: StudyContext) -> HoldoutEvaluation:
        (training_sweep, test_set), plan = study.train_test_split, study.plan
        test_sweep, shared_cluster_count = test_set.sweep, test_set.shared_cluster_count
        training_cuts = {
            cut.id: study.cache(evaluate_on_subset, cut, study.sweep, training_sweep, max_entries=32)
            for cut in filter_feasible(list_outcomes_to_test(study))
        }
        notes = describe_infeasible_outcomes(list_outcomes_to_test(study), "the other rows")
        if study.strategies:
            notes.append("The strategies chose on the other rows alone. Every page and export uses these thresholds.")
        if any(cut.rule.thresholds and not is_optimized(cut) for cut in training_cuts.values()):
            notes.append(
                "If a threshold was set by hand with all the rows in view, the test rows are not unseen for it."
            )
        if (
            unassigned_count := study.sweep.unweighted.total
            - training_sweep.unweighted.total
            - test_sweep.unweighted.total
        ):
            reason = "" if shared_cluster_count else f" with no value for {plan.split}"
            notes.append(f"Left out of both sides: {format_count_with_noun(unassigned_count, 'case')}{reason}.")
        return HoldoutEvaluation(
            f"the other {training_sweep.unweighted.total:,} cases",
            f"the rows where {plan.split} is {' or '.join(plan.test)}",
            study.cases,
            test_sweep,
            study.estimate_auc(test_sweep),
            tuple(evaluate_on_holdout(test_set, cut_id, cut) for cut_id, cut in training_cuts.items()),
            (*describe_excluded_clusters(shared_cluster_count), *notes),
            shared_cluster_count,
        )

    @override
    def has_validated_chosen_cut(self, study: StudyContext, result: HoldoutEvaluation) -> bool:
        """Return whether a strategy selected the chosen cut. A manual threshold may depend on the test rows."""
        cut_result = find_chosen_result(study, result)
        return bool(cut_result and is_optimized(cut_result.training_cut))


SPLIT_VALIDATION = SplitValidationAnalysis()
