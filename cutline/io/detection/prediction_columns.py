"""Detect whether a table holds predicted labels or per-class scores instead of a single score."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.detection import class_score_columns
from cutline.io.detection.class_score_columns import is_list_column
from cutline.io.detection.score_and_label import (
    IDENTIFIER_HINTS,
    find_score_candidates,
    format_examples,
    get_sample_keys,
    infer_role_hint,
    is_possible_score,
)
from cutline.io.options import ColumnOptions
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import is_number
from cutline.io.scores.label_matching import match_true_key
from cutline.io.tables.base import Table
from cutline.metrics.classification.multiclass import MAX_CLASSES
from cutline.metrics.inputs.labels import LabelCount, drop_missing_labels, is_binary, normalize_label


def count_labels(table: Table, column: str | None, retained_labels: Sequence[str] = ()) -> dict[str, LabelCount]:
    """Return the non-missing labels in `column` of `table` by key, or an empty dict if it cannot be read.

    `retained_labels` are missing-value markers that the user declared to be classes.
    """
    try:
        labels = drop_missing_labels(table.read_categories(column).count_labels(), retained_labels) if column else {}
    except InputError:  # the loader reports the error
        return {}
    header_key = normalize_label(column)  # the header repeats in concatenated files
    if (
        header_key in labels
        and table.are_header_rows(np.flatnonzero(table.read_categories(column or "").map_keys(header_key.__eq__))).all()
    ):
        del labels[header_key]
    return labels


def list_class_column_pairs(table: Table, label_column: str | None) -> list[str]:
    """Return every CLASS=COL value that a plan for `table` and `label_column` is likely to contain."""
    labels, numeric_columns = count_labels(table, label_column), find_score_candidates(table)
    column_by_class, _ = class_score_columns.infer_class_columns(table, numeric_columns, label_column or "", labels)
    return [
        *class_score_columns.format_pairs(column_by_class),
        *(f"{label.text}={column}" for label in labels.values() for column in numeric_columns),
    ]


def _is_prediction_candidate(table: Table, column: str, true_keys: Collection[str]) -> bool:
    """Return whether `column` could hold predicted labels, judging by the sample rows, which may be sorted."""
    if len(set(table.sample[column])) > 2 * MAX_CLASSES:
        return False
    return (
        get_role_hint(column) is ColumnRoleHint.PREDICTION
        or any(match_true_key(key, true_keys) for key in get_sample_keys(table, column))
        or len(true_keys) < 2
    )


def _is_prediction_column(table: Table, column: str, true_keys: Collection[str]) -> bool:
    """Return whether the values of `column` match `true_keys`. Extra numeric values suggest a rating."""
    if infer_role_hint(table, column) in (
        *IDENTIFIER_HINTS,
        ColumnRoleHint.SCORE,
        ColumnRoleHint.POSSIBLE_SCORE,
        ColumnRoleHint.COUNT,
        ColumnRoleHint.COVARIATE,
    ):
        return False

    def matches_true_labels(keys: Collection[str]) -> bool:
        unmatched_keys = [
            key for key in keys if match_true_key(key, true_keys) is None and key != normalize_label(column)
        ]
        allows_unmatched = get_role_hint(column) is ColumnRoleHint.PREDICTION and (
            len(true_keys) > 2 or not any(map(is_number, unmatched_keys))
        )
        return not unmatched_keys or (allows_unmatched and 2 * len(unmatched_keys) < len(keys))

    return (
        matches_true_labels(get_sample_keys(table, column))
        and bool(column_labels := count_labels(table, column))
        and matches_true_labels(column_labels)
    )


def infer_prediction_columns(
    table: Table, column_options: ColumnOptions
) -> tuple[ColumnOptions, AmbiguousInputError | None] | None:
    """Infer per-class score columns or a predicted-label column in `table`.

    Return the updated `column_options` and any ambiguity, or None if the table has neither or a single score is
    intended.
    """
    if (
        column_options.confidence_in
        or column_options.order
        or column_options.element
        or column_options.lower_is_positive
        or not column_options.label
    ):
        return None
    unused_columns = [name for name in table.column_names if name not in column_options.columns]
    numeric_columns = [name for name in find_score_candidates(table) if name in unused_columns]
    is_score_list = column_options.score and not column_options.positive and is_list_column(table, column_options.score)
    if column_options.score and not is_score_list:
        return None
    sample_keys = get_sample_keys(table, column_options.label)
    has_list_column = is_score_list or any(is_list_column(table, name) for name in numeric_columns)
    if not (
        has_list_column
        or len(numeric_columns) > 2
        or any(_is_prediction_candidate(table, name, sample_keys) for name in unused_columns)
    ):
        return None  # the common case, in which the file is read in one pass
    labels = count_labels(table, column_options.label, column_options.as_is)
    if is_multiclass := 2 < len(labels) <= MAX_CLASSES and not is_binary(labels):
        column_by_class, ambiguity = class_score_columns.infer_class_columns(
            table, [column_options.score] if column_options.score else numeric_columns, column_options.label, labels
        )
        if column_by_class and len(column_options.positive) < 2:
            inferred_options = replace(
                column_options, score=None, class_score=class_score_columns.format_pairs(column_by_class)
            )
            return class_score_columns.resolve_class_scores(table, inferred_options, labels), ambiguity
    named_predictions = [name for name in unused_columns if get_role_hint(name) is ColumnRoleHint.PREDICTION]
    candidates = [name for name in named_predictions or unused_columns if _is_prediction_column(table, name, labels)]
    if (
        is_multiclass
        and not (candidates or column_options.positive or column_options.score)
        and named_predictions == unused_columns[:1] == unused_columns
    ):
        # The predictions may use different codes from the true labels.
        candidates = (
            named_predictions if len(count_labels(table, named_predictions[0])) in range(2, len(labels) + 1) else []
        )
    if column_options.score or not candidates:
        return None
    return _select_prediction_column(table, column_options, candidates, is_multiclass and not column_options.positive)


def _select_prediction_column(
    table: Table, column_options: ColumnOptions, candidates: list[str], is_multiclass: bool
) -> tuple[ColumnOptions, AmbiguousInputError | None] | None:
    first_candidate, unused_columns = (
        candidates[0],
        [name for name in table.column_names if name not in (*column_options.columns, *candidates)],
    )
    numeric_columns = [name for name in find_score_candidates(table) if name in unused_columns]
    score_candidates = [name for name in unused_columns if name in numeric_columns or is_possible_score(table, name)]
    named_scores = [
        name
        for name in numeric_columns
        if infer_role_hint(table, name)
        in (ColumnRoleHint.SCORE, ColumnRoleHint.POSSIBLE_SCORE, ColumnRoleHint.PREDICTION)
    ]
    score_candidates = [
        name
        for name in score_candidates
        if get_role_hint(name) not in (ColumnRoleHint.COUNT, ColumnRoleHint.POSSIBLE_COUNT, ColumnRoleHint.WEIGHT)
    ]
    has_prediction_name, column_options = (
        get_role_hint(first_candidate) is ColumnRoleHint.PREDICTION,
        replace(column_options, predicted=first_candidate),
    )
    fixes = [
        SuggestedFix(name, {"predicted": name}, f"predicted labels: {format_examples(table, name)}")
        for name in candidates
    ]
    if named_scores and has_prediction_name and is_multiclass:
        confidence_options = {"score": named_scores[0], "confidence_in": first_candidate}
        fixes.insert(
            0, SuggestedFix(f"{first_candidate}, with {named_scores[0]} as the confidence in it", confidence_options)
        )
    elif named_scores or (
        not has_prediction_name and (score_candidates or first_candidate in find_score_candidates(table))
    ):  # possibly a rating or score
        return None
    elif (
        has_prediction_name
        and len(candidates) == 1
        and all(get_role_hint(name) is ColumnRoleHint.COVARIATE for name in score_candidates)
    ):
        return (
            replace(column_options, count=unused_columns[0])
            if _is_long_format_matrix(table, column_options, unused_columns)
            else column_options
        ), None
    else:
        fixes += [
            SuggestedFix(name, {"score": name}, f"a score: {format_examples(table, name)}") for name in score_candidates
        ]
    if len(fixes) == 1:
        return column_options, AmbiguousInputError(
            f"Does {quote_value(first_candidate)} hold a model's or a test's predicted labels?", "predicted", fixes
        )
    column_list = join_truncated(list(map(quote_value, candidates + score_candidates)), 30)
    return column_options, AmbiguousInputError(
        f"What should be held against the true label? It could be any of {column_list}.",
        "score" if score_candidates else "predicted",
        fixes,
    )


def _is_long_format_matrix(table: Table, column_options: ColumnOptions, unused_columns: list[str]) -> bool:
    """Return whether `table` has only a count column and one row per (true, predicted) label pair."""
    if (
        column_options.count
        or "count" in column_options.as_is
        or len(unused_columns) != 1
        or get_role_hint(unused_columns[0]) is not ColumnRoleHint.COUNT
    ):
        return False
    label_pairs = list(
        zip(table.sample[column_options.label or ""], table.sample[column_options.predicted or ""], strict=True)
    )
    return len(set(label_pairs)) == len(label_pairs)
