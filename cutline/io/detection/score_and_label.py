"""Infer the score and label columns from the column names and the first rows.

A column is accepted without confirmation only if no other column could have its role. `find_ambiguity` runs further
checks on all the rows.
"""

import re

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.options import ColumnOptions
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint, normalize_column_name
from cutline.io.parsing.numeric import is_missing, is_number, looks_numeric
from cutline.io.parsing.ordinal import infer_level_order
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import MISSING_LABELS, drop_missing_labels, infer_polarity, normalize_label
from cutline.utils.text import clean_text

MIN_INFERENCE_ROWS = 20  # with fewer rows, a pattern in the values may be chance
_MAX_DISTINCT_LABELS = 20
IDENTIFIER_HINTS = (ColumnRoleHint.IDENTIFIER, ColumnRoleHint.ROW_INDEX)
_DATE_PATTERN = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}.*|\d\d?:\d\d:\d\d.*|\d{4}-\d\d")


def get_sample_keys(table: Table, name: str) -> set[str]:
    """Return the non-missing label keys in the sample of column `name` of `table`."""
    return {normalize_label(cell) for cell in set(table.sample[name])} - MISSING_LABELS


def looks_like_identifier(cells: list[str]) -> bool:
    """Return whether `cells` are consecutive integers, or long integers that never repeat."""
    if not all(re.fullmatch(r" *[0-9]{1,30} *", cell) for cell in cells):
        return False
    numbers = list(map(int, cells))
    is_sequence = len(numbers) > 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_sequence or (min(numbers) >= 10**7 and len(set(numbers)) == len(numbers))


def infer_role_hint(table: Table, name: str) -> ColumnRoleHint | None:
    """Return the role hint for column `name` of `table`, or None if its cells contradict the hint.

    For example, FeNO is not a row number, and "Observed value" may be a measurement.
    """
    hint, cells = get_role_hint(name), table.sample[name]
    if (
        hint not in (*IDENTIFIER_HINTS, ColumnRoleHint.GROUND_TRUTH, ColumnRoleHint.LABEL)
        or len(cells) < MIN_INFERENCE_ROWS
    ):
        return hint
    unique_cells = set(cells)
    if len(unique_cells) > _MAX_DISTINCT_LABELS // 2 and 2 * sum(
        is_number(cell) and _has_fractional_part(cell) for cell in unique_cells
    ) > len(unique_cells):
        return None
    is_boolean = len(unique_cells) < 5 and set(map(infer_polarity, get_sample_keys(table, name))) == {True, False}
    return None if hint in IDENTIFIER_HINTS and is_boolean else hint


def read_label_keys(table: Table, name: str) -> set[str] | None:
    """Return the label keys of column `name` of `table`, or None if there are too many to be labels.

    All rows are read only if the sample has at most one key, as can happen in a sorted file.
    """
    if len(keys := get_sample_keys(table, name)) > 1 or not table.has_more_rows:
        return keys
    try:
        return set(drop_missing_labels(table.read_categories(name).count_labels()))
    except InputError:
        return None


def _is_blank_in_sample(table: Table, name: str) -> bool:
    return table.has_more_rows and not name.isdigit() and all(map(is_missing, table.sample[name]))


def _has_few_values(table: Table, name: str, max_values: int) -> bool:
    cells = table.sample[name]
    return len(set(cells)) <= 4 * max_values and len(get_sample_keys(table, name)) <= min(
        max_values, max(2, len(cells) * 2 // 3)
    )


def find_categorical_columns(table: Table, max_values: int) -> list[str]:
    """Return the columns of `table` whose sample has at most `max_values` distinct, repeating values."""
    return [name for name in table.column_names if _has_few_values(table, name, max_values)]


def _has_label_values(table: Table, name: str) -> bool:
    if not _has_few_values(table, name, _MAX_DISTINCT_LABELS):
        return False
    keys = get_sample_keys(table, name)
    return bool(keys) and not any(re.search(r"^[^a-z]*\d[.,]\d", key) for key in keys)  # C50.9 is a label


def find_label_candidates(table: Table) -> list[str]:
    """Return the columns of `table` that could hold true or predicted labels, most likely first."""

    def get_sort_key(name: str) -> tuple[bool, bool, bool, int]:
        keys, hint = get_sample_keys(table, name), infer_role_hint(table, name)
        return (
            hint is not ColumnRoleHint.GROUND_TRUTH,
            hint is not ColumnRoleHint.LABEL,
            not {True, False} <= set(map(infer_polarity, keys)),
            len(keys),
        )

    excluded_hints = (*IDENTIFIER_HINTS, ColumnRoleHint.SCORE, ColumnRoleHint.COUNT)
    named_columns = [
        name
        for name in table.column_names
        if infer_role_hint(table, name) in (ColumnRoleHint.GROUND_TRUTH, ColumnRoleHint.LABEL)
    ]
    other_columns = [
        name
        for name in table.column_names
        if name not in named_columns
        and _has_label_values(table, name)
        and infer_role_hint(table, name) not in excluded_hints
    ]
    return sorted(named_columns + other_columns, key=get_sort_key)


def find_score_candidates(table: Table) -> list[str]:
    """Return the columns of `table` that could be a score, most likely first.

    A column that is blank in the sample is included, because later rows may have numbers.
    """

    def get_sort_key(name: str) -> tuple[bool, ...]:
        cells, hint = table.sample[name][:40], infer_role_hint(table, name)
        is_probability = all(re.match(r"0([.,]|$)|1(\.0)?$|.*e-|$", cell) for cell in cells)
        is_integer = not any(re.search("[.,:]", cell) for cell in cells)  # typical of ages and codes
        return (
            hint is not ColumnRoleHint.SCORE,
            hint is not ColumnRoleHint.POSSIBLE_SCORE,
            hint in (ColumnRoleHint.COUNT, ColumnRoleHint.WEIGHT, ColumnRoleHint.COVARIATE),
            is_integer,
            not is_probability,
        )

    def is_candidate(name: str) -> bool:
        cells, hint = table.sample[name], infer_role_hint(table, name)
        if hint is ColumnRoleHint.SCORE or hint in IDENTIFIER_HINTS:
            return hint is ColumnRoleHint.SCORE
        return (looks_numeric(cells) and not looks_like_identifier(cells)) or _is_blank_in_sample(table, name)

    return sorted(filter(is_candidate, table.column_names), key=get_sort_key)


def is_possible_score(table: Table, name: str) -> bool:
    """Return whether column `name` of `table` could be a score although it is not clearly numeric.

    This covers ordinal grades, numbers in an unknown format, and numbers that resemble identifiers.
    """
    nonmissing_cells = [clean_text(cell) for cell in table.sample[name][:60] if not is_missing(cell)]
    if not nonmissing_cells or infer_role_hint(table, name) in IDENTIFIER_HINTS or name.isdigit():
        return False
    unique_labels = list({normalize_label(cell): cell for cell in nonmissing_cells}.values())
    is_ordinal = len(unique_labels) > 2 and (infer_level_order(unique_labels) or table.metadata.value_labels.get(name))
    numeric_count = sum(
        bool(re.search(r"^\W*\d|\d[.,]\d", cell)) and not _DATE_PATTERN.fullmatch(cell) for cell in nonmissing_cells
    )
    if (
        is_ordinal
        or 4 * numeric_count >= len(nonmissing_cells)
        or infer_role_hint(table, name) in (ColumnRoleHint.POSSIBLE_SCORE, ColumnRoleHint.PREDICTION)
    ):
        return True
    keys = read_label_keys(table, name)  # most cells of a biomarker may be text such as "Undetermined"
    return keys is None or sum(map(is_number, keys)) > 2


def format_examples(table: Table, name: str) -> str:
    """Return up to three distinct sample values of column `name` of `table`, separated by commas."""
    cells = dict.fromkeys(clean_text(cell)[:24] for cell in table.sample[name][:40] if clean_text(cell))
    return ", ".join(list(cells)[:3]) + (", …" if len(cells) > 3 else "")


def build_column_question(
    table: Table, role: str, candidates: list[str], reason: str = "", extra_fixes: tuple[SuggestedFix, ...] = ()
) -> AmbiguousInputError:
    """Return an ambiguity that asks which of the `candidates` in `table` has `role` ("label" or "score").

    `reason` is prepended to the message, and `extra_fixes` are offered after the candidates.
    """
    role_description = "the true label" if role == "label" else "the score"
    message = (
        f"{reason} Which column holds {role_description}? It could be any of "
        f"{join_truncated(list(map(quote_value, candidates)), 30)}."
    )
    if len(candidates) == 1:
        message = f"{reason} Does {quote_value(candidates[0])} really hold {role_description}?"
    return AmbiguousInputError(
        message.strip(),
        role,
        [*(SuggestedFix(name, {role: name}, format_examples(table, name)) for name in candidates), *extra_fixes],
    )


def _suggest_class_columns(table: Table, column_options: ColumnOptions) -> tuple[SuggestedFix, ...]:
    """Return the fix that reads `table` as one column per class, or an empty tuple if that is implausible."""
    numeric_columns = [
        name
        for name in find_score_candidates(table)
        if name not in column_options.columns and get_role_hint(name) is not ColumnRoleHint.PREDICTION
    ]
    column_by_polarity = {infer_polarity(normalize_label(name)): name for name in numeric_columns}
    class_columns = (
        (column_by_polarity[False], column_by_polarity[True])
        if {True, False} <= column_by_polarity.keys()
        else tuple(name for name in table.column_names if name in numeric_columns)
    )
    remaining_columns = [
        name for name in (*numeric_columns, column_options.score) if name and name not in class_columns
    ]
    if (
        len(class_columns) != 2
        or len(remaining_columns) > 1
        or not (remaining_columns or len(numeric_columns) == len(table.column_names) or len(column_by_polarity) > 1)
    ):
        return ()
    joined_names = f"{class_columns[0]} and {class_columns[1]}"
    if not remaining_columns:
        return (SuggestedFix(f"Yes, {joined_names} each hold one class's scores", {"class_column": class_columns}),)
    are_counts = all(
        re.fullmatch(r"\d*(\.0)?", clean_text(cell)) for name in class_columns for cell in table.sample[name]
    )
    return (
        (
            SuggestedFix(
                f"{joined_names} count each class at each {remaining_columns[0]}",
                {"class_column": class_columns, "score": remaining_columns[0]},
            ),
        )
        if are_counts
        else ()
    )


def _are_measurements(keys: set[str]) -> bool:
    return len(keys) > 2 and all(map(is_number, keys))


def _is_rating_outcome_pair(table: Table, rating_column: str, outcome_column: str) -> bool:
    outcome_keys = get_sample_keys(table, outcome_column)
    return (
        _are_measurements(get_sample_keys(table, rating_column))
        and len(outcome_keys) == 2
        and set(map(infer_polarity, outcome_keys)) == {True, False}
    )


def infer_label_column(table: Table, column_options: ColumnOptions) -> tuple[str | None, AmbiguousInputError | None]:
    """Return the most likely true-label column of `table`, and an ambiguity if it is uncertain.

    Columns that `column_options` already assigns are skipped. The column is None if there is no candidate.
    """
    candidates = [
        name
        for name in find_label_candidates(table)
        if name not in (*column_options.columns, column_options.confidence_in)
    ]
    prediction_columns = [name for name in candidates if infer_role_hint(table, name) is ColumnRoleHint.PREDICTION]
    plausible_columns = [name for name in candidates if name not in prediction_columns]
    if named_columns := [
        name
        for name in plausible_columns
        if infer_role_hint(table, name) in (ColumnRoleHint.GROUND_TRUTH, ColumnRoleHint.LABEL)
    ]:
        if normalize_column_name(named_columns[0]) == "class":  # may be a travel class or a school class
            named_columns += [
                name for name in plausible_columns if infer_role_hint(table, name) is ColumnRoleHint.POSSIBLE_LABEL
            ]
        return named_columns[0], None if len(named_columns) == 1 else build_column_question(
            table, "label", named_columns
        )
    plausible_columns = [
        name for name in plausible_columns if len(read_label_keys(table, name) or ()) > 1
    ] or plausible_columns
    non_identifier_columns = [
        name for name in table.column_names if infer_role_hint(table, name) not in IDENTIFIER_HINTS
    ]
    if len(non_identifier_columns) == len(plausible_columns) == 2 and _is_rating_outcome_pair(
        table, plausible_columns[1], plausible_columns[0]
    ):
        return plausible_columns[0], None
    class_column_fixes = _suggest_class_columns(table, column_options)
    blank_columns = [
        name for name in table.column_names if name not in column_options.columns and _is_blank_in_sample(table, name)
    ]
    is_only_candidate = (
        len(plausible_columns) == 1
        and not blank_columns
        and infer_role_hint(table, plausible_columns[0]) is not ColumnRoleHint.COVARIATE
    )
    # If the only candidate has no value in common with a prediction column, it is more likely a covariate.
    if is_only_candidate and all(
        get_sample_keys(table, name) & get_sample_keys(table, plausible_columns[0]) for name in prediction_columns
    ):
        is_class_column = (
            class_column_fixes
            and plausible_columns[0] in class_column_fixes[0].option_values["class_column"]
            and _are_measurements(get_sample_keys(table, plausible_columns[0]))
        )
        if not is_class_column:
            return plausible_columns[0], None
    if plausible_columns:
        reason = (
            f"{quote_value(prediction_columns[0])} looks like a prediction, not the truth."
            if prediction_columns
            else ""
        )
        return plausible_columns[0], build_column_question(
            table, "label", plausible_columns + blank_columns, reason, class_column_fixes
        )
    if prediction_columns:
        message = (
            f"{quote_value(prediction_columns[0])} looks like a model's prediction, and no column holds true labels. "
            "Add what really happened to each case."
        )
        return None, AmbiguousInputError(
            message, "label", [SuggestedFix(f"{prediction_columns[0]} is the truth", {"label": prediction_columns[0]})]
        )
    message = (
        f"No column of true labels was found. The columns are "
        f"{join_truncated(list(map(quote_value, table.column_names)))}."
    )
    return None, AmbiguousInputError(
        f"{message} Is each class in a column of its own?" if class_column_fixes else message,
        "label",
        class_column_fixes,
    )


def _is_unlikely_score(table: Table, name: str) -> bool:
    is_integer = not any(map(_has_fractional_part, table.sample[name]))
    return infer_role_hint(table, name) is ColumnRoleHint.COVARIATE or (
        infer_role_hint(table, name) is ColumnRoleHint.PREDICTION and is_integer
    )


def infer_score_column(table: Table, column_options: ColumnOptions) -> tuple[str | None, AmbiguousInputError | None]:
    """Return the most likely score column of `table`, and an ambiguity if it is uncertain.

    Columns that `column_options` already assigns are skipped. The column is None if there is no candidate.
    """
    unassigned_columns = [
        name for name in table.column_names if name not in (*column_options.columns, column_options.confidence_in)
    ]
    numeric_columns = [name for name in find_score_candidates(table) if name in unassigned_columns]
    if any(infer_role_hint(table, name) is ColumnRoleHint.SCORE for name in numeric_columns):
        candidates = [
            name
            for name in numeric_columns
            if infer_role_hint(table, name) in (ColumnRoleHint.SCORE, ColumnRoleHint.POSSIBLE_SCORE)
        ]
    else:
        candidates = numeric_columns + [
            name for name in unassigned_columns if name not in numeric_columns and is_possible_score(table, name)
        ]
        # A column with a score-like name takes precedence over predicted labels.
        if any(infer_role_hint(table, name) is ColumnRoleHint.POSSIBLE_SCORE for name in candidates):
            candidates = [
                name
                for name in candidates
                if not (infer_role_hint(table, name) is ColumnRoleHint.PREDICTION and _has_label_values(table, name))
            ]
        if len(candidates) == 1 and _is_unlikely_score(table, candidates[0]):
            candidates += [
                name
                for name in unassigned_columns
                if name not in candidates
                and infer_role_hint(table, name) not in IDENTIFIER_HINTS
                and get_sample_keys(table, name)
            ]
    if (
        not candidates
        and len(unassigned_columns) == 1
        and infer_role_hint(table, unassigned_columns[0]) not in IDENTIFIER_HINTS
    ):
        return unassigned_columns[0], None  # the loader will raise an ambiguity about its non-numeric values
    if not candidates:
        message = (
            "No column of numbers was found to use as the score. The columns are "
            f"{join_truncated(list(map(quote_value, table.column_names)))}."
        )
        return None, AmbiguousInputError(message, "score")
    is_unambiguous = len(candidates) == 1 and (
        candidates == numeric_columns[:1] or not looks_like_identifier(table.sample[candidates[0]])
    )
    return candidates[0], None if is_unambiguous else build_column_question(table, "score", candidates)


def _has_fractional_part(cell: str) -> bool:
    return bool(re.search(r"[.,]\d*[1-9]", cell))
