"""Compare several scores on the same rows: their AUCs, and the outcome of each strategy on each score."""

from typing import override

from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.holdout import SplitMasks
from cutline.metrics.inference.score_comparison import (
    ScoreComparison,
    compare_scores,
    find_complete_rows,
)
from cutline.metrics.strategies.base import StrategyOutcome
from cutline.study.analyses.base import Analysis, DroppedOption
from cutline.study.context import StudyContext
from cutline.tasks import Capability

MAX_COMPARED_SCORES = 11  # in addition to the main score


def _load_compared_score(study: StudyContext, column: str) -> Dataset:
    return study.cache(
        Dataset.with_score,
        study.cases,
        column,
        study.plan.compared_score_directions[column],
        max_entries=MAX_COMPARED_SCORES,
    )


def _load_compared_scores(study: StudyContext) -> tuple[Dataset, ...]:
    return tuple(_load_compared_score(study, column) for column in study.plan.rivals)


def _select_training_sweeps(main_cases: Dataset, compared_cases: tuple[Dataset, ...], masks: SplitMasks) -> list[Sweep]:
    row_mask = find_complete_rows(main_cases, compared_cases) & masks.is_train
    sweeps = [cases.build_sweep(row_mask) for cases in (main_cases, *compared_cases)]
    if not sweeps[0].is_usable:
        raise InputError("Too few rows outside the test rows have every score: a class is empty.")
    return sweeps


def _get_training_sweeps(study: StudyContext) -> list[Sweep]:
    """Return the sweep on which the strategies select their rules, for each compared score of `study`."""
    if study.plan.split:
        return study.cache(_select_training_sweeps, study.cases, _load_compared_scores(study), study.split_masks)
    return [
        compared_score.sweep
        for compared_score in study.cache(compare_scores, study.cases, _load_compared_scores(study)).scores
    ]


def list_outcomes_by_score(study: StudyContext, comparison: ScoreComparison) -> list[list[StrategyOutcome]]:
    """Return the outcomes of the strategies of `study`, as one list for each score in `comparison`."""
    sweeps = (compared_score.sweep for compared_score in comparison.scores)
    return list(map(study.evaluate_strategies, sweeps, _get_training_sweeps(study), strict=True))


class ScoreComparisonAnalysis(Analysis[ScoreComparison]):
    """The paired comparison of the main score with other score columns."""

    key, title, option_names = "comparisons", "the comparison of scores", ("rivals", "opposite")
    required_capabilities = Capability.SCORE | Capability.TWO_CLASSES | Capability.SINGLE_ROWS

    @override
    def find_option_to_drop(self, study: StudyContext) -> DroppedOption | None:
        """Drop an unreadable compared score individually, so that the others are still compared."""
        plan = study.plan
        if set(plan.opposite) - set(plan.rivals):
            opposite_error = InputError(
                "An opposite score must be one of the compared ones: a score other than the first."
            )
            valid_opposite = tuple(name for name in plan.opposite if name in plan.rivals)
            return DroppedOption(
                "the direction of a score that is not compared", opposite_error, {"opposite": valid_opposite}
            )
        for name in plan.rivals[:MAX_COMPARED_SCORES]:
            try:
                _load_compared_score(study, name)
            except InputError as error:
                reduced_plan = plan.with_compared_scores(
                    {
                        column: lower_is_positive
                        for column, lower_is_positive in plan.compared_score_directions.items()
                        if column != name
                    }
                )
                return DroppedOption(
                    f"the comparison with {quote_value(name)}", error, reduced_plan.get_values(*self.option_names)
                )
        return super().find_option_to_drop(study)

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        if len(study.plan.rivals) > MAX_COMPARED_SCORES:
            raise InputError(f"At most {MAX_COMPARED_SCORES + 1} scores can be compared at once.")
        study.cache(find_complete_rows, study.cases, _load_compared_scores(study))
        if study.plan.split:
            _get_training_sweeps(study)

    @override
    def compute_result(self, study: StudyContext) -> ScoreComparison:
        return study.cache(compare_scores, study.cases, _load_compared_scores(study))


SCORE_COMPARISON = ScoreComparisonAnalysis()
