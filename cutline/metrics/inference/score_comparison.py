"""Compare the AUCs of several scores on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutline.exceptions import InputError, quote_value
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.delong import AucEstimate, PairedTest, auc_interval, compare_aucs
from cutline.metrics.inference.labeled_scores import EXCLUDED, NEGATIVE, POSITIVE, LabeledScores
from cutline.utils.arrays import Array


@dataclass(frozen=True)
class ComparedScore:
    """The sweep, AUC and paired test of one score in a comparison."""

    score_name: str
    sweep: Sweep
    auc: AucEstimate
    paired_test: PairedTest | None  # against the main score; None for the main score itself


@dataclass(frozen=True)
class ScoreComparison:
    """A comparison of scores on the rows that have all of them. The main score is first."""

    scores: tuple[ComparedScore, ...]
    excluded_count: int  # cases that have the main score but lack another


def find_complete_rows(main_scores: LabeledScores, compared_scores: Sequence[LabeledScores]) -> Array:
    """Return a mask of the rows that are usable in `main_scores` and in all of `compared_scores`.

    Raise `InputError` if those rows do not include both classes.
    """
    is_complete: Array = np.all(
        [labeled_scores.class_codes != EXCLUDED for labeled_scores in (main_scores, *compared_scores)], axis=0
    )
    is_counted = is_complete & main_scores.counted_mask
    if not all((is_counted & (main_scores.class_codes == class_code)).any() for class_code in (POSITIVE, NEGATIVE)):
        raise InputError(
            f"Too few rows have both {quote_value(main_scores.score_name)} and the other scores: a class is empty."
        )
    return is_complete


def compare_scores(main_scores: LabeledScores, compared_scores: Sequence[LabeledScores]) -> ScoreComparison:
    """Compare the AUC of `main_scores` with that of each of `compared_scores`, by paired DeLong tests."""
    all_scores, is_complete = [main_scores, *compared_scores], find_complete_rows(main_scores, compared_scores)
    sweeps = [
        labeled_scores.sweep
        if np.array_equal(is_complete, labeled_scores.class_codes != EXCLUDED)
        else labeled_scores.build_sweep(is_complete)
        for labeled_scores in all_scores
    ]
    class_masks = (
        is_complete & (main_scores.class_codes == POSITIVE),
        is_complete & (main_scores.class_codes == NEGATIVE),
    )
    aucs = list(map(auc_interval, sweeps))
    paired_tests = [
        compare_aucs(
            (sweeps[0], sweep),
            (aucs[0], auc),
            (main_scores.scores, labeled_scores.scores),
            class_masks,
            main_scores.row_attributes,
        )
        for labeled_scores, sweep, auc in zip(compared_scores, sweeps[1:], aucs[1:], strict=True)
    ]
    results = map(
        ComparedScore,
        (labeled_scores.score_name for labeled_scores in all_scores),
        sweeps,
        aucs,
        [None, *paired_tests],
        strict=True,
    )
    return ScoreComparison(tuple(results), main_scores.sweep.unweighted.total - sweeps[0].unweighted.total)
