"""Match a column of predicted labels to the true labels."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated
from cutline.io.options import ColumnOptions
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import ClassSplit, LabelCount, drop_missing_labels, infer_polarity, normalize_label


def match_true_key(predicted_key: str, true_keys: Collection[str]) -> str | None:
    """Return the key in `true_keys` that `predicted_key` refers to, or None.

    Keys match by spelling or, for binary labels such as "yes" and "1", by polarity.
    """
    if predicted_key in true_keys:
        return predicted_key
    unprefixed_key = re.sub(r"^label_(?=\d+$)", "", predicted_key)  # Hugging Face names its classes LABEL_0, LABEL_1...
    if unprefixed_key in true_keys:
        return unprefixed_key
    key_by_polarity = {infer_polarity(true_key): true_key for true_key in true_keys}
    is_boolean = key_by_polarity.keys() >= {True, False} and infer_polarity(unprefixed_key) is not None
    return key_by_polarity[infer_polarity(unprefixed_key)] if is_boolean else None


def match_class_name(predicted_label: str, class_names: Sequence[str]) -> str | None:
    """Return the entry of `class_names` that `predicted_label` refers to, or None."""
    name_by_key = {normalize_label(name): name for name in class_names}
    return name_by_key.get(match_true_key(normalize_label(predicted_label), name_by_key) or "")


def classify_predicted_labels(
    predicted_keys: Mapping[str, object] | set[str], classes: ClassSplit
) -> dict[str, bool] | None:
    """Return whether each of `predicted_keys` is the positive class, or None if one matches no class.

    A key matches a label of `classes` by spelling, or else by polarity.
    """
    true_keys = {key: match_true_key(key, classes.positive | classes.negative) for key in predicted_keys}
    return (
        None
        if None in true_keys.values()
        else {key: true_key in classes.positive for key, true_key in true_keys.items()}
    )


def match_predicted_labels(
    table: Table, column: str, true_labels: Mapping[str, LabelCount], column_options: ColumnOptions
) -> tuple[dict[str, str], list[LabelCount]]:
    """Match the predicted labels in `column` of `table` to `true_labels`.

    Return a mapping from each predicted key to its class's key, and the predicted labels that match no true label.
    Those raise an ambiguity unless `column_options` already says how to treat them.
    """
    missing_keys = set(map(normalize_label, column_options.missing))
    case_counts = (
        np.nan_to_num(table.read_numbers_for_role("count", column_options.count).values, nan=1)
        if column_options.count
        else None
    )
    predicted_labels = drop_missing_labels(table.read_categories(column).count_labels(case_counts), list(true_labels))
    true_key_by_key = {key: match_true_key(key, true_labels) for key in predicted_labels if key not in missing_keys}
    unmatched_labels = [predicted_labels[key] for key, true_key in true_key_by_key.items() if true_key is None]
    unmatched_text, expected_text = (
        join_truncated(list(map(str, label_group))) for label_group in (unmatched_labels, true_labels.values())
    )
    if len(unmatched_labels) == len(true_key_by_key):
        raise InputError(
            f"The predictions in {column} are {unmatched_text or 'all blank'}, but the true labels are "
            f"{expected_text}. "
            "Use the same class names in both columns."
        )
    if (
        "-1" in true_key_by_key
        and "-1" not in true_labels
        and true_key_by_key["-1"]
        and "-1" not in column_options.as_is
    ):
        fix = SuggestedFix(
            f"-1 means {true_labels[true_key_by_key['-1']].text}", column_options.build_appended_option("as_is", "-1")
        )
        message = (
            f"{column} holds -1, which anomaly detectors give to the cases that they flag. If it is such, recode it."
        )
        raise AmbiguousInputError(message, "as_is", [fix])
    if unmatched_labels and "classes" not in column_options.as_is:
        fixes = [
            SuggestedFix(
                "Not the class to find",
                column_options.build_appended_option("as_is", "classes"),
                "it counts as not flagged",
            )
            if column_options.positive
            else SuggestedFix(
                "A class that no row here is in",
                column_options.build_appended_option("as_is", "classes", "many"),
                "such a call is wrong",
            ),
            SuggestedFix(
                "No prediction",
                column_options.build_appended_option("missing", *(label.text for label in unmatched_labels)),
                "leave those rows out",
            ),
        ]
        raise AmbiguousInputError(
            f"{column} predicts {unmatched_text}, but the true labels are {expected_text}. If they are coded "
            "differently, recode one. Else, what is it?",
            "as_is",
            fixes,
        )
    return {key: true_key or key for key, true_key in true_key_by_key.items()}, unmatched_labels
