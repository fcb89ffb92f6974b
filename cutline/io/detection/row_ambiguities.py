"""Detect ambiguities in what rows and labels represent.

Each `find_*` function returns an `AmbiguousInputError` for the caller to raise, or None if the input is unambiguous.
"""

import re

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.detection.score_and_label import MIN_INFERENCE_ROWS
from cutline.io.options import ColumnOptions
from cutline.io.parsing import identifier_names
from cutline.io.parsing.column_names import normalize_column_name
from cutline.io.tables.base import Table
from cutline.io.tables.row_filter import split_condition
from cutline.metrics.inference.labeled_scores import EXCLUDED, LabeledScores
from cutline.metrics.inputs.labels import ClassSplit, drop_missing_labels, infer_polarity, normalize_label
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun, format_decimal

_MODEL_NAME_PATTERN = re.compile(
    r"(model|classifier|clf|algo(rithm)?|estimator|learner|detector|wflow|workflow)s?( (id|name|type|no|version|key))?"
)
_MODEL_VALUE_PATTERN = re.compile(
    r"lr|logreg|logistic( ?regression)?|glm(net)?|lasso|rf|random ?forest|xgb(oost)?|l(ight)?gbm?|gbm"
    r"|catboost|sv[mc]|knn|mlp|nnet|cnn|naive ?bayes|decision ?tree|model ?\w{1,3}"
)
_POSSIBLE_MODEL_NAME_PATTERN = re.compile(
    r"(method|(bio)?marker|analyte|assay|system|scorer|checkpoint|config|experiment|run|seed|variable)"
    r"( (id|name))?"
)
_MIN_SIZE_RATIO = 0.9  # between the row counts of stacked models, which may lack a few predictions
_MAX_MODEL_FIXES = 7
_MAX_MODELS = 30
_MIN_CASES_PER_SUBSET = 20  # below this, subsets can have equal class sizes by chance
_MAX_OUTLIER_FRACTION = 0.2


def is_model_column(table: Table, column: str) -> bool:
    """Return whether the name or a sampled value of `column` in `table` identifies a model."""
    values = set(table.sample[column])
    is_model_value = len(values) <= _MAX_MODELS and any(
        _MODEL_VALUE_PATTERN.fullmatch(normalize_column_name(value)) for value in values
    )
    return is_model_value or bool(_MODEL_NAME_PATTERN.fullmatch(normalize_column_name(column)))


def _has_unique_identifiers(table: Table) -> bool:
    """Return whether a case identifier column of `table` has no duplicates.

    Row number columns are ignored, because concatenated rows are often renumbered.
    """
    id_columns = (
        name for name in table.column_names if re.fullmatch(identifier_names.CASE_ID, normalize_column_name(name))
    )
    return any(table.read_clusters(name).is_unique for name in id_columns)


def find_stacked_models(
    table: Table, cases: LabeledScores, is_first_class: Array, column_options: ColumnOptions
) -> AmbiguousInputError | None:
    """Return an ambiguity if `table` appears to concatenate several models' scores for the same `cases`.

    Metrics of the pooled rows describe none of the models. Columns that `column_options` uses or filters on are
    skipped. `is_first_class` is a mask of one class's rows, of which each model must have equally many.
    """
    if "models" in column_options.as_is:
        return None
    # Out-of-core data has only the total count of each value, in its original table.
    table, class_mask = (table.original_table, None) if cases.unresolved_bins else (table, is_first_class)
    filtered_columns = {
        normalize_column_name(split_condition(condition, table)[0]) for condition in column_options.where
    }
    is_caret_output = table.has_column("rowIndex") and table.has_column(
        "Resample"
    )  # its other columns are tuning parameters
    for column in table.column_names:
        if (
            column in column_options.columns
            or normalize_column_name(column) in filtered_columns
            or len(set(table.sample[column])) > len(table.sample[column]) / 2
        ):
            continue
        is_parameter = is_caret_output and normalize_column_name(column) not in ("pred", "row index", "resample")
        models = []
        if is_model_column(table, column):
            models = _list_equal_subsets(table, class_mask, column, _MIN_SIZE_RATIO)
        elif is_parameter or _POSSIBLE_MODEL_NAME_PATTERN.fullmatch(normalize_column_name(column)):
            models = _list_equal_subsets(table, class_mask, column, 1)
            # A balanced study design also has subsets of equal size.
            if cases.row_summary.used_count < _MIN_CASES_PER_SUBSET * len(models) or (
                models and class_mask is not None and _has_unique_identifiers(table)
            ):
                continue
        if models:
            fixes = [
                SuggestedFix(
                    f"Only {column} {model}", column_options.build_appended_option("where", f"{column}={model}")
                )
                for model in models[:_MAX_MODEL_FIXES]
            ]
            fixes.append(
                SuggestedFix(
                    "They are different cases: use all rows",
                    column_options.build_appended_option("as_is", "models"),
                    is_former_default=True,
                )
            )
            message = f"{quote_value(column)} splits the rows into {len(models):,} equal parts"
            return AmbiguousInputError(
                f"{message}, as if several models scored the same cases. Which do you mean?", "where", fixes
            )
    return None


def _list_equal_subsets(table: Table, class_mask: Array | None, column: str, min_ratio: float) -> list[str]:
    """Return the values of `column` if it has several, with sizes within `min_ratio`, also inside `class_mask`."""
    try:
        categories = table.read_categories(column).group_column
    except InputError:  # too many values
        return []
    labels_by_key = {
        key: label for key, label in categories.count_labels().items() if key and key != normalize_column_name(column)
    }
    subset_sizes = np.array([[label.case_count for label in labels_by_key.values()]])
    if class_mask is not None and len(labels_by_key) > 1:
        index_by_key = {key: index for index, key in enumerate(labels_by_key)}
        indices = categories.map_keys(lambda key: index_by_key.get(key, len(labels_by_key)), np.intp)
        subset_sizes = np.vstack(
            [subset_sizes, np.bincount(indices[class_mask], minlength=len(labels_by_key))[: len(labels_by_key)]]
        )
    if len(labels_by_key) < 2 or (subset_sizes.min(axis=1) < min_ratio * subset_sizes.max(axis=1)).any():
        return []
    return [label.text for label in labels_by_key.values()]


def find_outlier_labels(
    cases: LabeledScores, classes: ClassSplit, user_options: ColumnOptions
) -> AmbiguousInputError | None:
    """Return an ambiguity if `classes` are 1 and -1, -1 is rare in `cases`, and `user_options` names neither.

    The outlier detectors of scikit-learn label outliers -1, so it may be the positive class.
    """
    if user_options.positive or user_options.negative:
        return None
    if (set(classes.positive), set(classes.negative)) != (
        {"1"},
        {"-1"},
    ) or cases.row_summary.used_count < MIN_INFERENCE_ROWS:
        return None
    inlier, outlier = classes.positive["1"], classes.negative["-1"]
    if outlier.case_count > _MAX_OUTLIER_FRACTION * (inlier.case_count + outlier.case_count):
        return None
    are_outlier_scores_low = cases.has_score and not cases.lower_is_positive and cases.sweep.auc > 0.5
    direction_options = {"lower_is_positive": True} if are_outlier_scores_low else {}
    return AmbiguousInputError(
        f"The label -1 is rare ({outlier.case_count:,} of {cases.row_summary.used_count:,}), as outliers are. "
        "Which is the class to find?",
        "positive",
        [
            SuggestedFix(
                "-1, by its low scores" if are_outlier_scores_low else "-1",
                {"positive": (outlier.text,), **direction_options},
            ),
            SuggestedFix("1", {"positive": (inlier.text,)}),
        ],
    )


def find_na_class(table: Table, column_options: ColumnOptions, label_column: str) -> AmbiguousInputError | None:
    """Return an ambiguity if "NA" in `label_column` of `table` could be a class or R's missing value.

    It could be a class if the other labels are abbreviations or there is only one. The check is skipped if
    `column_options` already resolves it.
    """
    labels = table.read_categories(label_column).count_labels()
    specified_keys = map(
        normalize_label,
        (*column_options.positive, *column_options.negative, *column_options.class_scores, *column_options.as_is),
    )
    if "na" not in labels or labels["na"].text != "NA" or {"na", "blanks"} & set(specified_keys):
        return None
    other_labels = drop_missing_labels(labels)
    are_abbreviations = all(
        re.fullmatch("[A-Z]{2,5}", other_label.text) and infer_polarity(key) is None
        for key, other_label in other_labels.items()
    )
    if not are_abbreviations and len(other_labels) > 1:
        return None
    return AmbiguousInputError(
        f"{quote_value(label_column)} is NA in {format_count_with_noun(labels['na'].case_count, 'row')}, "
        f"beside {join_truncated(list(map(str, other_labels.values())))}. "
        "Is NA a class, or a missing label?",
        "as_is",
        [
            SuggestedFix(
                "NA is a class",
                column_options.build_appended_option("as_is", "NA")
                | (column_options.build_appended_option("negative", "NA") if column_options.negative else {}),
            ),
            SuggestedFix(
                "NA means that the label is missing",
                column_options.build_appended_option("as_is", "blanks"),
                is_former_default=True,
            ),
        ],
    )


def find_constant_score(cases: LabeledScores) -> AmbiguousInputError | None:
    """Return an ambiguity if the score of `cases` is constant, as no threshold can then separate them."""
    if cases.unresolved_bins and len(
        cases.unresolved_bins.lower_edges
    ):  # an unresolved bin holds several distinct scores
        return None
    positive_scores, negative_scores = cases.sweep.positive.values, cases.sweep.negative.values
    if not positive_scores[0] == positive_scores[-1] == negative_scores[0] == negative_scores[-1]:
        return None
    return AmbiguousInputError(
        f"{quote_value(cases.score_name)} has the same value in every row, so no threshold can separate the classes. "
        "Is it the right column?",
        "score",
        [SuggestedFix(f"Use {cases.score_name} anyway", {"score": cases.score_name})],
    )


def find_reversed_list(table: Table, cases: LabeledScores, column_options: ColumnOptions) -> AmbiguousInputError | None:
    """Return an ambiguity if the element inferred from two-element score lists gives an AUC below 0.5.

    The lists are in the score column of `cases` in `table`. The check is skipped if `column_options` specifies how to
    read that column.
    """
    if (
        column_options.element
        or column_options.order
        or column_options.confidence_in
        or cases.unresolved_bins
        or cases.sweep.auc >= 0.5
    ):
        return None
    elements = table.read_numbers(cases.score_name).elements
    if len(elements) != 2 or cases.lower_is_positive:
        return None
    is_used = cases.class_codes != EXCLUDED
    inferred_element = 2 if np.array_equal(elements[1][is_used], cases.scores[is_used]) else 1
    auc_by_element = {3 - inferred_element: 1 - cases.sweep.auc, inferred_element: cases.sweep.auc}
    return AmbiguousInputError(
        f"Each cell of {quote_value(cases.score_name)} holds 2 numbers, and in the usual order they rank the "
        f"classes backwards. "
        f"Which is the score for {cases.class_names[0]}?",
        "element",
        [
            SuggestedFix(
                f"Number {element}",
                {"element": str(element)},
                f"AUC {format_decimal(auc)}",
                element == inferred_element,
            )
            for element, auc in auc_by_element.items()
        ],
    )
