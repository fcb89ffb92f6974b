"""Detect sentinel values, such as -999, that may encode a missing score."""

import re

import numpy as np

from cutline.exceptions import AmbiguousInputError, SuggestedFix, quote_value
from cutline.io.options import ColumnOptions
from cutline.metrics.curves.threshold_sweep import merge_unique
from cutline.metrics.inference.labeled_scores import EXCLUDED, LabeledScores
from cutline.metrics.inputs.labels import normalize_label
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun

_MISSING_CODE_PATTERN = re.compile(
    r"-[1-9]|[89]|-?([6-9])\1+(\.\1+)?|-?9+[5-8]|-9\.9+|-100+|-999\.25|-32768|32767|65535"
)
_IN_RANGE_CODES = (-9999, -999, -99, 99, 999, 9999)  # checked inside the range of the scores, not only at its ends
_SPIKE_RATIO = 10  # a code's row count, divided by the mean row count of nearby values
_MIN_CODE_ROWS = 5


def find_missing_code_ambiguity(cases: LabeledScores, column_options: ColumnOptions) -> AmbiguousInputError | None:
    """Return an ambiguity if a score in `cases` looks like a missing-value code, or None.

    Values listed in `column_options.as_is` are accepted as real scores.
    """
    if cases.scale.levels or "codes" in column_options.as_is:
        return None
    accepted_keys = set(map(normalize_label, column_options.as_is))

    def is_possible_code(value: float) -> bool:
        return (
            bool(_MISSING_CODE_PATTERN.fullmatch(f"{value:.7g}"))
            and normalize_label(f"{value:.7g}") not in accepted_keys
        )

    min_score, max_score = float(np.fmin.reduce(cases.scores)), float(np.fmax.reduce(cases.scores))
    for code in _IN_RANGE_CODES:
        if (
            min_score <= code <= max_score
            and is_possible_code(code)
            and (row_count := _count_spike_rows(cases.scores, code))
        ):
            return _build_code_ambiguity(
                cases, column_options, [code], row_count, "far more often than the values around it"
            )
    if not (is_possible_code(min_score) or is_possible_code(max_score) or np.isinf([min_score, max_score]).any()):
        return None
    used_scores = cases.scores[(cases.class_codes != EXCLUDED) & np.isfinite(cases.scores)]
    unique_scores = merge_unique(used_scores).astype(float)
    for ordered_scores in (unique_scores, unique_scores[::-1]):
        for code_count in (3, 2, 1):  # 997, 998 and 999 may each be a code
            codes, other_scores = ordered_scores[:code_count], ordered_scores[code_count:]
            if len(other_scores) < 2 or not all(map(is_possible_code, codes)):
                continue
            row_count = _count_rows(
                cases, (cases.class_codes != EXCLUDED) & np.isin(cases.scores, codes.astype(used_scores.dtype))
            )
            if _are_outliers(codes, other_scores, row_count):
                reason = f"far from its other values ({other_scores.min():.6g} to {other_scores.max():.6g})"
                return _build_code_ambiguity(cases, column_options, codes.tolist(), row_count, reason)
    return None


def _count_rows(cases: LabeledScores, row_mask: Array) -> int:
    counts = cases.row_attributes.counts if cases.unresolved_bins else None
    return int(row_mask.sum() if counts is None else counts[row_mask].sum())


def _count_spike_rows(scores: Array, code: float) -> int:
    """Return how many `scores` equal `code` if it is far more frequent than nearby values, otherwise 0."""
    row_count = int(np.count_nonzero(scores == code))
    if row_count < _MIN_CODE_ROWS:
        return 0
    values, counts = np.unique(
        scores[(scores > code - abs(code) / 4) & (scores < code + abs(code) / 4)], return_counts=True
    )
    neighbor_counts = counts[values != code]
    return (
        row_count
        if len(neighbor_counts)
        and row_count >= max(_MIN_CODE_ROWS, _SPIKE_RATIO * neighbor_counts.mean() - _MIN_CODE_ROWS)
        else 0
    )


def _are_outliers(codes: Array, other_scores: Array, row_count: int) -> bool:
    """Return whether `codes`, which occur in `row_count` rows, are clearly separated from `other_scores`.

    Both arrays hold unique scores, ordered inward from the same end of the range.
    """
    gap, spread, mean_step = (
        abs(codes[-1] - other_scores[0]),
        np.ptp(other_scores),
        np.abs(np.diff(other_scores[:6])).mean(),
    )
    is_repeated, is_large = row_count > len(codes), abs(codes[0]) >= 99
    if codes[-1] < 0 <= other_scores.min():
        return bool(is_large or (is_repeated and gap > 3 * mean_step) or gap > 3 * spread)
    if abs(codes[0]) == 1:
        return False
    is_outside_rating_scale = len(other_scores) < 9 and row_count >= _MIN_CODE_ROWS and gap > 1.5 * mean_step
    is_distant = gap > 3 * mean_step and (
        (is_repeated and gap > spread / 5) or (gap > 3 * spread and (is_large or len(other_scores) > 9))
    )
    return bool(is_outside_rating_scale or is_distant)


def _build_code_ambiguity(
    cases: LabeledScores, column_options: ColumnOptions, codes: list[float], row_count: int, reason: str
) -> AmbiguousInputError:
    code_texts = [f"{code:.7g}" for code in codes]
    joined_codes = " and ".join(code_texts)
    return AmbiguousInputError(
        f"{quote_value(cases.score_name)} is {joined_codes} in {format_count_with_noun(row_count, 'row')}, "
        f"{reason}. Is that a code for a missing score?",
        "missing",
        [
            SuggestedFix(
                f"Yes, {joined_codes} means missing", column_options.build_appended_option("missing", *code_texts)
            ),
            SuggestedFix("No, it is a real score", column_options.build_appended_option("as_is", *code_texts)),
        ],
    )
