"""Infer which column holds each class's score from the column names and sample rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.options import ColumnOptions
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import is_missing, sample_nonmissing_cells
from cutline.io.parsing.numeric_affixes import detect_affix_type
from cutline.io.scores.label_matching import match_class_name
from cutline.io.scores.resolution import get_list_elements
from cutline.io.tables.base import Table
from cutline.metrics.classification.multiclass import MAX_CLASSES
from cutline.metrics.inference.multiclass_predictions import find_top_class
from cutline.metrics.inputs.labels import LabelCount, normalize_label, sort_naturally
from cutline.utils.arrays import Array
from cutline.utils.text import normalize_name

ColumnByClass = dict[str, str]  # a column that appears more than once holds lists, with elements in class order
_ROUNDING_TOLERANCE = 0.006  # per probability
_MAX_SUGGESTED_FIXES = 6
_MIN_AGREEMENT = 0.95  # between the top score and the predicted label, as rounded scores can tie


def format_pairs(column_by_class: ColumnByClass) -> tuple[str, ...]:
    """Format `column_by_class` as the CLASS=COL values of the `class_score` option."""
    return tuple(f"{class_name}={column}" for class_name, column in column_by_class.items())


def resolve_class_scores(
    table: Table, column_options: ColumnOptions, labels: Mapping[str, LabelCount]
) -> ColumnOptions:
    """Validate `column_options.class_score`, and respell its names as in `table` and `labels`.

    If a positive class is set (one-vs-rest), that class's column becomes the score.
    """
    column_by_class: ColumnByClass = {}
    for pair in column_options.class_score:
        splits = [(pair[: equals_sign.start()], pair[equals_sign.end() :]) for equals_sign in re.finditer("=", pair)]
        if not (splits and splits[0][0].strip()):
            raise InputError(f"Write {quote_value(pair)} as CLASS=COLUMN, such as cat=prob_cat.", "class_score")
        class_name, column = next((split for split in splits if table.has_column(split[1])), splits[-1])
        if normalize_label(class_name) in map(normalize_label, column_by_class):
            raise InputError(f"The class {quote_value(class_name)} has two scores.", "class_score")
        column_by_class[labels.get(normalize_label(class_name), LabelCount(class_name.strip(), 0)).text] = (
            table.column_names[table.get_column_index(column)]
        )
    if not 2 <= len(column_by_class) <= MAX_CLASSES:
        raise InputError(f"Give a score for each class, from 2 to {MAX_CLASSES} of them.", "class_score")
    if invalid_columns := [column for column in column_by_class.values() if "=" in column]:
        raise InputError(
            f"Rename the column {quote_value(invalid_columns[0])}: a class's column cannot have = in its name."
        )
    column_options = replace(column_options, class_score=format_pairs(column_by_class))
    if not column_options.positive:
        if column_options.score:
            raise InputError("Give either one score or a score for each class, not both.")
        return column_options
    positive_classes = [
        class_name
        for class_name in column_by_class
        if normalize_label(class_name) in map(normalize_label, column_options.positive)
    ]
    if len(positive_classes) != 1 or len(column_options.positive) != 1:
        raise InputError(
            f"Take one class against the rest: one of {join_truncated(list(map(quote_value, column_by_class)))}.",
            "positive",
        )
    return replace(
        column_options,
        score=column_by_class[positive_classes[0]],
        element=get_list_elements(column_by_class)[positive_classes[0]],
    )


def is_list_column(table: Table, column: str) -> bool:
    """Return whether the sampled cells of `column` in `table` are lists of numbers."""
    return detect_affix_type(sample_nonmissing_cells(table.sample[column])) == "list"


def _normalize_separators(name: str) -> str:
    return re.sub(r"(?:[\s_.]|(?<=\w)-(?=\w))+", " ", normalize_name(name)).strip()


def _group_by_affixes(columns: Sequence[str], labels: Mapping[str, LabelCount]) -> dict[tuple[str, str], ColumnByClass]:
    """Group `columns` by the prefix and suffix around a class name, keeping groups that cover all `labels`."""
    mappings_by_affixes: dict[tuple[str, str], ColumnByClass] = defaultdict(dict)
    spellings = {
        label.text: {_normalize_separators(key), _normalize_separators(label.text)} - {""}
        for key, label in labels.items()
    }
    for column in columns:
        normalized_name = _normalize_separators(column)
        for class_name, class_spellings in spellings.items():
            for spelling in class_spellings | {spelling.replace(" ", "") for spelling in class_spellings}:
                for occurrence in (
                    re.finditer(f"(?={re.escape(spelling)})", normalized_name) if spelling in normalized_name else ()
                ):
                    affixes = (
                        normalized_name[: occurrence.start()],
                        normalized_name[occurrence.start() + len(spelling) :],
                    )
                    mappings_by_affixes[affixes].setdefault(class_name, column)
    return {
        affixes: column_by_class
        for affixes, column_by_class in mappings_by_affixes.items()
        if len(set(column_by_class.values())) == len(labels)
    }


def _add_absent_classes(
    column_by_class: ColumnByClass, affixes: tuple[str, str], columns: Sequence[str]
) -> ColumnByClass:
    """Extend `column_by_class` with the other `columns` that have the same `affixes`.

    A model can predict classes that are absent from the true labels.
    """
    pattern, class_by_column = (
        re.compile("(.+)".join(map(re.escape, affixes))),
        {column: class_name for class_name, column in column_by_class.items()},
    )
    regex_matches = {column: pattern.fullmatch(_normalize_separators(column)) for column in columns}
    return {
        class_by_column.get(column, regex_match[1].strip()): column
        for column, regex_match in regex_matches.items()
        if regex_match
    }


def _are_probability_columns(table: Table, columns: Iterable[str]) -> bool:
    rows = []
    for cells in zip(*(table.sample[column][:200] for column in columns), strict=True):
        try:
            rows.append([float(cell.replace(",", ".").strip(" %")) for cell in cells])
        except ValueError:
            continue
    return _are_probabilities(np.array(rows))


def _are_probabilities(values: Array) -> bool:
    """Return whether the rows of `values` sum to 1 or 100, and are not just one-hot encoded labels."""
    if np.isin(values, (0, 1)).all():
        return False
    with np.errstate(all="ignore"):
        row_sums = (np.exp(values) if np.fmax.reduce(values, axis=None) <= 0 else values).sum(axis=1)
    is_close = [
        np.abs(row_sums / expected_sum - 1) <= _ROUNDING_TOLERANCE * np.sqrt(values.shape[1])
        for expected_sum in (1, 100)
    ]
    return bool(np.any(is_close, axis=0).mean() > 0.95)


def _match_by_name(
    table: Table, columns: Sequence[str], labels: Mapping[str, LabelCount]
) -> list[tuple[ColumnByClass, bool]]:
    """Return (mapping, is_certain) candidates based on the class names in the names of `columns`."""
    candidates = []
    for affixes, unsorted_mapping in _group_by_affixes(columns, labels).items():
        column_by_class = dict(sorted(unsorted_mapping.items(), key=lambda pair: columns.index(pair[1])))
        extended_mapping = _add_absent_classes(column_by_class, affixes, columns)
        has_score_names = all(
            get_role_hint(column) in (ColumnRoleHint.POSSIBLE_SCORE, ColumnRoleHint.PREDICTION)
            for column in column_by_class.values()
        )
        are_integers = not any(
            re.search(r"[.,]\d*[1-9]", cell) for column in column_by_class.values() for cell in table.sample[column]
        )
        # If a class has near-zero probabilities, the remaining columns also sum to about 1 without it.
        if _are_probability_columns(table, column_by_class.values()) and not (
            len(extended_mapping) > len(column_by_class) and _are_probability_columns(table, extended_mapping.values())
        ):
            candidates.append((column_by_class, True))
        elif len(extended_mapping) > len(column_by_class) and (
            _are_probability_columns(table, extended_mapping.values()) or any(affixes)
        ):
            is_certain = _are_probability_columns(table, extended_mapping.values())
            candidates += (
                [(extended_mapping, True)] if is_certain else [(column_by_class, False), (extended_mapping, False)]
            )
        elif has_score_names or not are_integers:
            candidates.append((column_by_class, has_score_names))
    return candidates


def _is_class_score_list(table: Table, column: str) -> bool:
    """Return whether the lists in `column` hold one score per class.

    This rejects top-k scores, which always decrease, and unrelated lists of the same length.
    """
    rows = np.array([element_values[:200] for element_values in table.read_numbers(column).elements]).T
    rows = rows[np.isfinite(rows).all(axis=1)]
    has_score_name = get_role_hint(column) in (ColumnRoleHint.SCORE, ColumnRoleHint.POSSIBLE_SCORE)
    return bool((np.diff(rows) > 0).any() and (rows % 1).any() and (has_score_name or _are_probabilities(rows)))


def _count_correct_predictions(table: Table, label_column: str, column_by_class: ColumnByClass) -> int:
    """Count the rows whose largest list element is at the index of their true class."""
    index_by_key = {normalize_label(class_name): index for index, class_name in enumerate(column_by_class)}
    predicted_indices, _ = find_top_class(table.read_numbers(next(iter(column_by_class.values()))).elements)
    return int(
        np.count_nonzero(
            predicted_indices
            == table.read_categories(label_column).map_keys(lambda key: index_by_key.get(key, -2), np.int8)
        )
    )


def _match_by_order(
    table: Table, columns: Sequence[str], label_column: str, labels: Mapping[str, LabelCount]
) -> list[tuple[ColumnByClass, bool]]:
    """Return (mapping, is_certain) candidates that assume that the scores are in sorted class order.

    Models list their classes in sorted order, but that order is certain only for the labels 0, 1, 2 and so on.
    """
    keys = sort_naturally(labels)
    class_names, are_labels_indices = [labels[key].text for key in keys], keys == list(map(str, range(len(keys))))
    list_columns = [column for column in columns if is_list_column(table, column)]
    candidates = [
        (dict.fromkeys(class_names, column), are_labels_indices and _is_class_score_list(table, column))
        for column in list_columns
        if len(table.read_numbers(column).elements) == len(keys)
    ]
    # A model that was trained on string labels sorts "10" before "2".
    if are_labels_indices and (lexicographic_names := sorted(class_names)) != class_names:
        lexicographic_mappings = [
            dict.fromkeys(lexicographic_names, column)
            for column_by_class, _ in candidates
            for column in set(column_by_class.values())
        ]
        if any(
            _count_correct_predictions(table, label_column, lexicographic_mapping)
            > _count_correct_predictions(table, label_column, column_by_class)
            for lexicographic_mapping, (column_by_class, _) in zip(lexicographic_mappings, candidates, strict=True)
        ):
            candidates = [
                (column_by_class, False)
                for column_by_class in (
                    *lexicographic_mappings,
                    *(column_by_class for column_by_class, _ in candidates),
                )
            ]
    scalar_columns = [column for column in columns if column not in list_columns]
    column_windows = (scalar_columns[start : start + len(keys)] for start in range(len(scalar_columns) - len(keys) + 1))
    return candidates + [
        (dict(zip(class_names, window, strict=True)), False)
        for window in column_windows
        if _are_probability_columns(table, window)
    ]


def _match_by_predictions(
    table: Table, column_by_class: ColumnByClass, label_column: str, labels: Mapping[str, LabelCount]
) -> ColumnByClass | None:
    """Reorder the classes of `column_by_class` so that the argmax agrees with a predicted-label column."""
    columns, class_names = list(column_by_class.values()), list(column_by_class)
    index_by_name = {name: index for index, name in enumerate(class_names)}
    prediction_columns = [
        name
        for name in table.column_names
        if get_role_hint(name) is ColumnRoleHint.PREDICTION and name not in (label_column, *columns)
    ]
    for prediction_column in prediction_columns if len(column_by_class) == len(labels) else ():
        if not all(
            match_class_name(cell, class_names) for cell in set(table.sample[prediction_column]) if not is_missing(cell)
        ):
            continue
        table.load_columns(numeric=columns)
        scores = table.read_numbers(columns[0]).elements or [table.read_numbers(column).values for column in columns]
        predicted_indices = table.read_categories(prediction_column).map_keys(
            lambda key: index_by_name.get(match_class_name(key, class_names) or "", -1), np.intp
        )
        top_indices, class_count = find_top_class(scores)[0].astype(np.intp), len(class_names)
        is_known = (predicted_indices >= 0) & (top_indices >= 0)
        crosstab = np.bincount(
            top_indices[is_known] * class_count + predicted_indices[is_known], minlength=class_count**2
        ).reshape(class_count, class_count)
        order = [int(row.argmax()) if row.any() else None for row in crosstab]
        unassigned_indices = [index for index in range(class_count) if index not in order]
        if (
            len(unassigned_indices) == order.count(None) <= 1
            and crosstab.max(axis=1).sum() >= _MIN_AGREEMENT * crosstab.sum()
        ):
            return {
                class_names[unassigned_indices[0] if index is None else index]: column
                for index, column in zip(order, columns, strict=True)
            }
    return None


def infer_class_columns(
    table: Table, numeric_columns: Sequence[str], label_column: str, labels: Mapping[str, LabelCount]
) -> tuple[ColumnByClass, AmbiguousInputError | None]:
    """Return the likeliest mapping of `labels` to `numeric_columns`, and an ambiguity if it is uncertain.

    `label_column` names the true labels in `table`. The mapping is empty if there is no candidate.
    """
    columns = [name for name in table.column_names if name in numeric_columns]
    candidates_by_name = _match_by_name(table, columns, labels)
    if not (candidates := candidates_by_name or _match_by_order(table, columns, label_column, labels)):
        return {}, None
    if observed_mapping := _match_by_predictions(table, candidates[0][0], label_column, labels):
        if not candidates_by_name and len({tuple(column_by_class.values()) for column_by_class, _ in candidates}) == 1:
            candidates = [(observed_mapping, True)]
        elif list(observed_mapping.items()) != list(candidates[0][0].items()):  # it contradicts the column names
            candidates = [(observed_mapping, False), *((column_by_class, False) for column_by_class, _ in candidates)]
    (best_mapping, is_certain), *alternatives = sorted(candidates, key=lambda candidate: not candidate[1])
    if is_certain and not any(is_alternative_certain for _, is_alternative_certain in alternatives):
        return best_mapping, None
    fixes = [
        SuggestedFix(_describe_mapping(column_by_class), {"class_score": format_pairs(column_by_class)})
        for column_by_class, _ in candidates[:_MAX_SUGGESTED_FIXES]
    ]
    message = f"There are {len(labels)} classes, and the file seems to hold a score for each. Which belongs to which?"
    return best_mapping, AmbiguousInputError(message, "class_score", fixes)


def _describe_mapping(column_by_class: ColumnByClass) -> str:
    if len(set(column_by_class.values())) == 1:
        return (
            f"{next(iter(column_by_class.values()))} lists {join_truncated(list(column_by_class), 12)}, in that order"
        )
    return join_truncated([f"{column} for {class_name}" for class_name, column in column_by_class.items()], 4)
