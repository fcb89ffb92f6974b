"""Rank every candidate score column by its AUC."""

from contextlib import suppress
from dataclasses import dataclass, replace

from cutline.exceptions import InputError
from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.score_and_label import find_score_candidates
from cutline.metrics.inference.delong import AucEstimate, auc_interval
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils import progress

_MAX_FAST_CELLS = 5_000_000  # rows times candidate columns


@dataclass(frozen=True)
class CandidateScore:
    """A column that could be the score, with its direction and AUC."""

    name: str
    lower_is_positive: bool
    auc: AucEstimate
    case_count: int


@dataclass(frozen=True)
class ScoreRanking:
    """The candidate scores by descending AUC, and the names of the columns that could not be read as a score."""

    candidates: list[CandidateScore]
    unusable_columns: list[str]


def list_unused_score_columns(cases: Dataset) -> list[str]:
    """Return the columns of `cases` that could be a score and have no role yet."""
    return [name for name in find_score_candidates(cases.table) if name not in cases.column_options.columns]


def is_ranking_fast(study: StudyContext) -> bool:
    """Return whether the data of `study` is small enough to rank its scores without a noticeable delay."""
    return len(study.cache(list_unused_score_columns, study.cases)) * study.sweep.row_count <= _MAX_FAST_CELLS


def _evaluate_score(cases: Dataset) -> CandidateScore:
    return CandidateScore(
        cases.score_name, cases.lower_is_positive, auc_interval(cases.sweep), cases.row_summary.used_count
    )


def _compute_ranking(cases: Dataset) -> ScoreRanking:
    """Return the candidate scores of `cases` by descending AUC, and the names of the unreadable columns.

    The main score keeps its direction. Every other column gets the direction with the higher AUC.
    """
    candidates, unusable_columns, columns = [_evaluate_score(cases)], [], list_unused_score_columns(cases)
    with suppress(InputError):  # parse all columns in one pass, unless one of them is ambiguous
        cases.table.load_columns(numeric=columns)
    for completed_count, column in enumerate(columns, 1):
        try:
            rescored_cases = cases.with_score(column, False)
            candidates.append(
                _evaluate_score(
                    rescored_cases
                    if rescored_cases.sweep.auc >= 0.5
                    else replace(rescored_cases, lower_is_positive=True)
                )
            )
        except InputError:
            unusable_columns.append(column)
        if len(columns) * cases.sweep.row_count > _MAX_FAST_CELLS:
            progress.report_progress("Ranking the scores", completed_count / len(columns))
    return ScoreRanking(sorted(candidates, key=lambda candidate: -candidate.auc.value), unusable_columns)


def rank_candidate_scores(study: StudyContext) -> ScoreRanking:
    """Return the candidate scores of `study`, by descending AUC."""
    if not study.cases.supports(Capability.SCORE | Capability.TWO_CLASSES):
        raise InputError("Scores can be ranked only for one score of two classes.")
    return study.cache(_compute_ranking, study.cases)
