"""Detect data that loads without error but may have been misinterpreted.

Each check returns an `AmbiguousInputError`, unless an option already resolves the ambiguity.
"""

import math
import re

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.detection import row_ambiguities
from cutline.io.detection.missing_codes import find_missing_code_ambiguity
from cutline.io.detection.score_and_label import (
    MIN_INFERENCE_ROWS,
    build_column_question,
    find_label_candidates,
    get_sample_keys,
    read_label_keys,
)
from cutline.io.options import ColumnOptions
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint, normalize_column_name
from cutline.io.parsing.numeric import is_missing
from cutline.io.parsing.numeric_affixes import normalize_unit
from cutline.io.scores.label_matching import classify_predicted_labels
from cutline.io.tables.base import Table
from cutline.metrics.inference.delong import auc_interval
from cutline.metrics.inference.labeled_scores import EXCLUDED, NEGATIVE, POSITIVE, LabeledScores
from cutline.metrics.inputs.labels import ClassSplit, drop_missing_labels, normalize_label
from cutline.utils.arrays import Array
from cutline.utils.text import clean_text

_MIN_SEPARATED_ROWS = 50  # with fewer rows, one threshold can separate the classes by chance
_MAX_PREDICTED_CLASSES = 4
_MAX_LOW_CONFIDENCE_FRACTION = 0.02  # tolerates outliers, such as a confidence of 0 for a failed prediction


def find_score_ambiguity(
    table: Table, cases: LabeledScores, column_options: ColumnOptions, classes: ClassSplit, user_options: ColumnOptions
) -> AmbiguousInputError | None:
    """Return the first ambiguity about the score or the label of the `cases` and `classes` from `table`, or None.

    `column_options` are the options in effect, and `user_options` are those that the user set.
    """
    is_score_inferred = not (user_options.score or user_options.class_column)
    is_label_inferred = not (user_options.label or user_options.class_column)
    other_label_columns = _list_other_label_columns(table, column_options)
    return (
        (row_ambiguities.find_constant_score(cases) if is_score_inferred else None)
        or find_missing_code_ambiguity(cases, column_options)
        or (_find_label_ambiguity(table, cases, other_label_columns) if is_label_inferred else None)
        or _find_confidence_ambiguity(table, cases, column_options, classes, other_label_columns)
        or _find_unsigned_margin(table, cases, column_options, classes, other_label_columns)
    )


def _list_other_label_columns(table: Table, column_options: ColumnOptions) -> list[str]:
    used_columns = (*column_options.columns, column_options.confidence_in)
    return [name for name in find_label_candidates(table) if name not in used_columns]


def find_perfect_predictions(
    table: Table, cases: LabeledScores, is_error: Array, column_options: ColumnOptions, user_options: ColumnOptions
) -> AmbiguousInputError | None:
    """Return an ambiguity if the inferred label column of `table` always equals the predictions in `cases`.

    `is_error` is a mask of the rows in which the two differ. `column_options` are the options in effect, and
    `user_options` are those that the user set.
    """
    if (
        user_options.label
        or user_options.class_column
        or get_role_hint(cases.label_name) is ColumnRoleHint.GROUND_TRUTH
        or (is_error & cases.counted_mask).any()
    ):
        return None
    other_label_columns = _list_other_label_columns(table, column_options)
    if cases.sweep.row_count < (MIN_INFERENCE_ROWS if other_label_columns else 10 * _MIN_SEPARATED_ROWS):
        return None
    reason = f"{quote_value(cases.label_name)} is always the model's own call, so it may be a prediction."
    return build_column_question(table, "label", [*other_label_columns, cases.label_name], reason)


def _are_separable(scores: Array, first_mask: Array, second_mask: Array) -> bool:
    """Return whether one threshold separates the `scores` in `first_mask` from those in `second_mask`."""
    first_scores, second_scores = scores[first_mask], scores[second_mask]
    return bool(
        len(first_scores)
        and len(second_scores)
        and (first_scores.min() >= second_scores.max() or second_scores.min() >= first_scores.max())
    )


def _is_separated_at_default_threshold(cases: LabeledScores) -> bool:
    """Return whether a narrow gap at a probability of 0.5 or a logit of 0 separates the classes."""
    positive_scores, negative_scores = cases.sweep.positive.values, cases.sweep.negative.values
    if (
        cases.sweep.row_count < _MIN_SEPARATED_ROWS
        or cases.lower_is_positive
        or negative_scores[-1] > positive_scores[0]
    ):
        return False
    is_gap_small = (
        float(positive_scores[0]) - float(negative_scores[-1])
        < (float(positive_scores[-1]) - float(negative_scores[0])) / 10
    )
    return is_gap_small and any(
        negative_scores[-1] <= default_threshold <= positive_scores[0] for default_threshold in (0, 0.5)
    )


def _looks_like_confidence(cases: LabeledScores, class_count: int = 2) -> bool:
    """Return whether almost all scores are at least 1 / `class_count`, as top-class probabilities are."""
    scores = cases.scores
    min_score, max_score = np.fmin.reduce(scores), np.fmax.reduce(scores)
    has_score_name = get_role_hint(cases.score_name) in (ColumnRoleHint.SCORE, ColumnRoleHint.POSSIBLE_SCORE)
    if min_score == max_score or max_score > (100 if has_score_name else 1) or (max_score <= 0 and not has_score_name):
        return False
    lower_bound = -math.log(class_count) - 1e-4 if max_score <= 0 else (100 if max_score > 1 else 1) / class_count
    sampled_scores = scores[:: max(1, len(scores) // 10_000)]
    return bool(
        np.count_nonzero(sampled_scores < lower_bound)
        <= _MAX_LOW_CONFIDENCE_FRACTION * np.count_nonzero(~np.isnan(sampled_scores))
    )


def _compute_agreement(table: Table, first_column: str, second_column: str) -> float:
    """Return the absolute correlation of two label columns, from 0 (chance) to 1 (equivalent).

    Only the sample rows are used, unless the table appears to be sorted by either column.
    """

    def build_first_label_indicator(name: str, use_all_rows: bool) -> Array:
        first_key = normalize_label(table.sample[name][0])
        if use_all_rows:
            return table.read_categories(name).map_keys(first_key.__eq__)
        return np.array([normalize_label(cell) == first_key for cell in table.sample[name]])

    is_sorted = (
        table.has_more_rows and min(len(get_sample_keys(table, name)) for name in (first_column, second_column)) < 2
    )
    first_indicator, second_indicator = (
        build_first_label_indicator(first_column, is_sorted),
        build_first_label_indicator(second_column, is_sorted),
    )
    if len(first_indicator) < MIN_INFERENCE_ROWS or first_indicator.all() or second_indicator.all():
        return 0.0
    return abs(float(np.corrcoef(first_indicator, second_indicator)[0, 1]))


def _find_label_ambiguity(
    table: Table, cases: LabeledScores, other_label_columns: list[str]
) -> AmbiguousInputError | None:
    """Return an ambiguity if the inferred label column may hold a model's predictions."""
    label_column = cases.label_name
    if get_role_hint(label_column) is ColumnRoleHint.GROUND_TRUTH:
        return None

    def is_truth_candidate(name: str) -> bool:
        nonmissing_cells = [cell for cell in table.sample[name] if not is_missing(cell)]
        has_repeats = len(set(nonmissing_cells)) < len(nonmissing_cells) and len(read_label_keys(table, name) or ()) > 1
        return has_repeats and get_role_hint(name) is not ColumnRoleHint.PREDICTION

    truth_candidates = list(filter(is_truth_candidate, other_label_columns))
    has_generic_name = normalize_column_name(label_column) in ("label", "labels", "class")
    # As in SVM_LABEL beside SVM_PROB.
    *label_prefix, last_word = normalize_column_name(label_column).split() or [""]
    is_from_same_model = (
        label_prefix
        and last_word in ("label", "class")
        and label_prefix == normalize_column_name(cases.score_name).split()[:-1]
    )
    reason = ""
    is_separable = truth_candidates and _are_separable(
        cases.scores, cases.class_codes == POSITIVE, cases.class_codes == NEGATIVE
    )
    if is_separable or _is_separated_at_default_threshold(cases):
        reason = (
            f"{quote_value(label_column)} can be told without error from {quote_value(cases.score_name)}, as "
            f"a model's prediction could."
        )
    elif (is_from_same_model and _looks_like_confidence(cases)) or (
        has_generic_name
        and _looks_like_confidence(cases)
        and (truth_candidates or (cases.sweep.row_count >= MIN_INFERENCE_ROWS and abs(cases.sweep.auc - 0.5) < 0.2))
    ):
        reason = (
            f"{quote_value(cases.score_name)} is seldom or never low, so {quote_value(label_column)} may be "
            f"a model's prediction."
        )
    elif has_generic_name:
        truth_candidates = [
            name
            for name in truth_candidates
            if len(read_label_keys(table, name) or ()) == 2 and _compute_agreement(table, label_column, name) > 0.5
        ]
        truth_candidates = [name for name in truth_candidates if not _is_thresholded_score(table, cases, name)]
        reason = (
            f"{quote_value(label_column)} mostly agrees with another column, so it may be a prediction."
            if truth_candidates
            else ""
        )
    return build_column_question(table, "label", [*truth_candidates, label_column], reason) if reason else None


def _is_thresholded_score(table: Table, cases: LabeledScores, column: str) -> bool:
    try:
        categories = table.read_categories(column)
    except InputError:  # the rows after the sample have too many distinct values for labels
        return False
    keys = list(drop_missing_labels(categories.count_labels()))
    is_used = cases.class_codes != EXCLUDED
    return len(keys) == 2 and _are_separable(
        cases.scores, is_used & categories.map_keys(keys[0].__eq__), is_used & categories.map_keys(keys[1].__eq__)
    )


def _find_confidence_ambiguity(
    table: Table,
    cases: LabeledScores,
    column_options: ColumnOptions,
    classes: ClassSplit,
    other_label_columns: list[str],
) -> AmbiguousInputError | None:
    """Return an ambiguity if the score may be the confidence in a predicted-label column.

    A score that is never below 0.5 usually is, if the table has such a column.
    """
    if (
        not other_label_columns
        or column_options.confidence_in
        or "confidence" in column_options.as_is
        or not _looks_like_confidence(cases, _MAX_PREDICTED_CLASSES)
    ):
        return None
    for name in sorted(other_label_columns, key=lambda name: get_role_hint(name) is not ColumnRoleHint.PREDICTION):
        keys = read_label_keys(table, name)
        class_code_by_key = classify_predicted_labels(keys or set(), classes)
        if not (keys and len(keys) <= _MAX_PREDICTED_CLASSES and _looks_like_confidence(cases, max(2, len(keys)))):
            continue
        has_prediction_name = get_role_hint(name) is ColumnRoleHint.PREDICTION or (
            get_role_hint(name) is ColumnRoleHint.LABEL and len(keys) <= 2
        )
        agrees_with_label = class_code_by_key and _compute_agreement(table, cases.label_name, name) > 0.4
        if (has_prediction_name or agrees_with_label) and not _is_thresholded_score(table, cases, name):
            if class_code_by_key and len(set(class_code_by_key.values())) < len(class_code_by_key):
                fixes = [
                    SuggestedFix(
                        f"The confidence in {name}: show every class",
                        {"confidence_in": name, "positive": (), "negative": ()},
                    ),
                    SuggestedFix(
                        f"The score of {classes.class_names[0]}",
                        column_options.build_appended_option("as_is", "confidence"),
                    ),
                ]
                message = (
                    f"{quote_value(cases.score_name)} looks like the confidence in {quote_value(name)}, which gives "
                    "no one class a score."
                )
                return AmbiguousInputError(f"{message} What is it?", "confidence_in", fixes)
            positive_event = f"{cases.label_name} is {' or '.join(label.text for label in classes.positive.values())}"
            return AmbiguousInputError(
                f"{quote_value(cases.score_name)} is seldom or never low, and {quote_value(name)} looks like a "
                f"prediction. "
                "Many tools give the confidence in the predicted class, whichever that is. What is this score?",
                "confidence_in",
                [
                    SuggestedFix(
                        f"The confidence in {name}",
                        {"confidence_in": name},
                        "how sure the model is of its own call",
                    ),
                    SuggestedFix(
                        f"The probability that {positive_event}",
                        column_options.build_appended_option("as_is", "confidence"),
                        "it is used as it is",
                    ),
                ],
            )
    return None


def _find_unsigned_margin(
    table: Table,
    cases: LabeledScores,
    column_options: ColumnOptions,
    classes: ClassSplit,
    other_label_columns: list[str],
) -> AmbiguousInputError | None:
    """Return an ambiguity if the score may be the predicted class's logit or margin, high for either class."""
    if (
        column_options.confidence_in
        or column_options.order
        or "confidence" in column_options.as_is
        or cases.unresolved_bins
        or get_role_hint(cases.score_name) not in (ColumnRoleHint.SCORE, ColumnRoleHint.POSSIBLE_SCORE)
    ):
        return None
    for name in (name for name in other_label_columns if get_role_hint(name) is ColumnRoleHint.PREDICTION):
        class_code_by_key = classify_predicted_labels(read_label_keys(table, name) or set(), classes)
        if not class_code_by_key or len(class_code_by_key) != 2 or _is_thresholded_score(table, cases, name):
            continue
        predicts_positive = table.read_categories(name).map_keys(
            {key for key, class_code in class_code_by_key.items() if class_code}.__contains__
        )
        # A positive-class score has AUC > 0.5 within each predicted class. A confidence is reversed among negatives.
        predicted_positive_auc, predicted_negative_auc = (
            auc_interval(cases.build_sweep(mask)) for mask in (predicts_positive, ~predicts_positive)
        )
        has_maximum_name = re.match(
            r"(max|top|best|highest|largest|winning|abs)(imum)?\b", normalize_column_name(cases.score_name)
        )
        if has_maximum_name or (predicted_negative_auc.high < 0.5 < predicted_positive_auc.value):
            return AmbiguousInputError(
                f"{quote_value(cases.score_name)} looks like the confidence in {quote_value(name)}, whichever "
                f"class that is. "
                "What is this score?",
                "confidence_in",
                [
                    SuggestedFix(
                        f"The confidence in {name}", {"confidence_in": name}, "how sure the model is of its own call"
                    ),
                    SuggestedFix(
                        f"The score of {classes.class_names[0]}",
                        column_options.build_appended_option("as_is", "confidence"),
                        is_former_default=True,
                    ),
                ],
            )
    return None


def find_mixed_units(table: Table, column_options: ColumnOptions) -> AmbiguousInputError | None:
    """Return an ambiguity if a unit column of `table` has several units, unless `column_options` accepts them."""
    for name in table.column_names:
        if (
            get_role_hint(name) is not ColumnRoleHint.UNIT
            or "units" in column_options.as_is
            or name in column_options.columns
        ):
            continue
        try:
            texts = table.read_categories(name).texts
        except InputError:  # too many values for units
            continue
        units = {
            normalize_unit(clean_text(text)): clean_text(text) for text in texts if "/" in text and not is_missing(text)
        }
        if len(units) > 1:
            return AmbiguousInputError(
                f"Column {quote_value(name)} names different units: "
                f"{join_truncated(list(map(quote_value, units.values())))}. If they "
                f"are those of {quote_value(column_options.score or '')}, convert its numbers to one unit. Are "
                f"they all in one?",
                "as_is",
                [
                    SuggestedFix(
                        "Yes, all the scores are in one unit", column_options.build_appended_option("as_is", "units")
                    )
                ],
            )
    return None


def collect_column_warnings(table: Table, column_options: ColumnOptions, label_column: str) -> list[str]:
    """Return warnings about columns of `table` whose names conflict with their use in `column_options`.

    They cover a `label_column` named like a prediction, and unused columns named like counts or weights.
    """
    warnings = []
    if get_role_hint(label_column) is ColumnRoleHint.PREDICTION:
        warnings.append(f"{quote_value(label_column)} is used as the truth, though its name suggests a prediction.")
    unused_count_columns = (
        name
        for name in table.column_names
        if name not in column_options.columns and get_role_hint(name) is ColumnRoleHint.COUNT
    )
    if not column_options.count and "count" not in column_options.as_is and (name := next(unused_count_columns, None)):
        warnings.append(f"Column {quote_value(name)} is not used as a count: each row is one case.")
    if not column_options.weight and (
        name := next(
            (
                name
                for name in table.column_names
                if name not in column_options.columns and get_role_hint(name) is ColumnRoleHint.WEIGHT
            ),
            None,
        )
    ):
        warnings.append(f"Column {quote_value(name)} is not used as a weight: every row counts the same.")
    return warnings
