"""Validate the lists, arrays and Series that are passed to the library, and build a sweep from them."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
lazy import pandas as pd

from cutline.exceptions import AmbiguousInputError, InputError, quote_value
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inputs import labels
from cutline.metrics.inputs.row_attributes import RowAttributes
from cutline.utils.arrays import Array, widen_float16
from cutline.utils.scalars import ensure_list

MAX_CASES = 2**53  # above this, a float64 cannot represent every count exactly
MAX_LABELS = 1_000
PRECISION_LOSS_MESSAGE = "has whole numbers too long to be told apart, past 2^53. Subtract the same number from each."


def sweep(
    y_true: npt.ArrayLike,
    y_score: npt.ArrayLike,
    *,
    positive: object = None,
    lower_is_positive: bool = False,
    counts: npt.ArrayLike | None = None,
    weights: npt.ArrayLike | None = None,
    clusters: npt.ArrayLike | None = None,
    amounts: npt.ArrayLike | None = None,
    weights_by_class: bool = False,
) -> Sweep:
    """Compute the confusion counts of `y_score` against the labels `y_true` at every threshold.

    Rows are matched by position. `positive` is the positive label, or a list of them; it may be omitted for 0/1,
    booleans and similar labels. If `lower_is_positive` is true, scores at or below a threshold are predicted positive.

    `counts` are the numbers of cases that the rows represent, and `weights` are sampling weights. Rows with the same
    value of `clusters`, such as a patient ID, are not independent. A cost written with % is a fraction of the row's
    value in `amounts`. Set `weights_by_class` if each class was sampled separately, as in a case-control study.
    """
    attribute_arrays = {"counts": counts, "weights": weights, "clusters": clusters, "amounts": amounts}
    is_positive, [scores], row_attributes = validate_arrays(y_true, {"y_score": y_score}, positive, attribute_arrays)
    result = Sweep.from_arrays(
        scores, is_positive, ~is_positive, row_attributes, lower_is_positive, weights_by_class=weights_by_class
    )
    if not result.has_both_classes:
        raise InputError("There is only one class. A threshold needs both positive and negative cases.")
    return result


def factorize_labels(true_labels: Any) -> tuple[Array, Any]:
    """Return a code for each of `true_labels`, and the distinct labels. Reject missing or too many labels."""
    codes, unique_labels = pd.factorize(true_labels)
    if codes.min() < 0:
        raise InputError(f"y_true is missing at position {codes.argmin()}. Drop such rows first.")
    if len(unique_labels) > MAX_LABELS:
        raise InputError(f"y_true has {len(unique_labels):,} different values. Are y_true and y_score swapped?")
    return codes, unique_labels


def validate_arrays(
    y_true: npt.ArrayLike, scores: Mapping[str, npt.ArrayLike], positive: object, attribute_arrays: Mapping[str, Any]
) -> tuple[Array, list[Array], RowAttributes]:
    """Validate the inputs, and return the mask of positive rows, the score arrays and the row attributes.

    `positive` is the positive label of `y_true`, or a list of them. `scores` and `attribute_arrays` are keyed by the
    names to use in error messages; the keys of `attribute_arrays` must be fields of `RowAttributes`.
    """
    check_index_alignment({"y_true": y_true, **scores, **attribute_arrays})
    true_labels, converters = validate_column(y_true, "y_true"), {"clusters": _encode_clusters}
    provided_attributes = {name: values for name, values in attribute_arrays.items() if values is not None}
    arrays = {
        name: converters.get(name, validate_float_array)(values, name)
        for name, values in {**scores, **provided_attributes}.items()
    }
    for name, array in arrays.items():
        if len(array) != len(true_labels):
            raise InputError(f"y_true has {len(true_labels):,} values but {name} has {len(array):,}.")
    for name in provided_attributes.keys() & {"weights", "amounts"}:
        if not (is_valid := VALIDATORS[name](arrays[name])).all():
            raise InputError(
                f"Each of {name} must be {VALID_VALUE_DESCRIPTIONS[name]}, not {arrays[name][is_valid.argmin()]:g}."
            )
        arrays[name] = arrays[name].astype(float)
    if "counts" in arrays:
        arrays["counts"] = validate_counts(arrays["counts"])
    return (
        _compute_positive_mask(true_labels, positive),
        [arrays[name] for name in scores],
        RowAttributes(**{name: arrays[name] for name in provided_attributes}),
    )


def _encode_clusters(values: Any, name: str) -> Array:
    codes: Array = pd.factorize(validate_column(values, name))[0]
    if codes.min() < 0:
        raise InputError(f"{name} is missing at position {codes.argmin()}. Give that row a value of its own.")
    return codes


def check_index_alignment(columns: Mapping[str, Any]) -> None:
    """Raise `InputError` if two Series in `columns` have the same index values in different orders.

    The caller almost certainly expects them to be aligned by index, but rows are matched by position.
    """
    indexes = [(name, values.index) for name, values in columns.items() if hasattr(values, "reindex")]
    for (name, index), (other_name, other_index) in itertools.combinations(indexes, 2):
        if (
            len(index) == len(other_index)
            and not index.equals(other_index)
            and index.isin(other_index).all()
            and other_index.isin(index).all()
        ):
            raise InputError(
                f"{name} and {other_name} have the same index in different orders, and rows are matched by position. "
                f"Align them with {other_name}.reindex({name}.index), or pass .to_numpy() if the positions are right."
            )


def is_count(values: Array) -> Array:
    """Return a mask of the `values` that are integers from 0 to `MAX_CASES`."""
    return np.asarray((values >= 0) & (values <= MAX_CASES) & (values == np.floor(values)))


VALIDATORS: dict[str, Callable[[Array], Array]] = {
    "counts": is_count,
    "weights": lambda values: (values == 0) | ((values >= 1e-30) & (values <= 1e30)),
    "amounts": lambda values: np.abs(values) <= 1e30,
}
VALID_VALUE_DESCRIPTIONS = {
    "counts": "a whole number, 0 or more",
    "weights": "0, or from 1e-30 to 1e30",
    "amounts": "at most 1e30 in size",
}


def validate_counts(values: Array) -> Array:
    """Return `values` as int64. Raise `InputError` if one is not a count, or their sum exceeds `MAX_CASES`."""
    if not (is_valid := is_count(values)).all():
        raise InputError(f"A count must be a whole number, 0 or more, not {values[is_valid.argmin()]:g}.")
    if values.sum(dtype=np.float64) > MAX_CASES:
        raise InputError(f"The counts add up to more than the limit of {MAX_CASES:,} cases.")
    return values.astype(np.int64)


def validate_column(values: Any, name: str) -> Any:
    """Return `values` as a non-empty 1-D array or pandas object. Errors refer to the argument as `name`."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Drop those rows first.")
    try:
        column = values if hasattr(values, "factorize") else np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must hold one value for each case, but its items differ in length.") from None
    if column.ndim == 2 and column.shape[1] == 1:
        column = np.asarray(column)[:, 0]
    if column.ndim != 1:
        hint = " For predict_proba, pass [:, 1]." if name == "y_score" and column.ndim == 2 else ""
        raise InputError(f"{name} must hold one value for each case, but its shape is {column.shape}.{hint}")
    if not len(column):
        raise InputError(f"{name} is empty.")
    return column


def validate_float_array(values: npt.ArrayLike, name: str) -> Array:
    """Return `values` as a 1-D float32 or float64 array without NaN. Errors refer to the argument as `name`."""
    column = np.asarray(validate_column(values, name))
    column = widen_float16(column) if column.dtype == np.float16 else column
    if column.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers, not {column.dtype}.")
    try:
        numbers: Array = column.astype(np.float32 if column.dtype == np.float32 else np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold only numbers ({error}).") from None
    if (
        column.dtype.kind in "iu"
        and np.abs(numbers).max() >= MAX_CASES
        and len(np.unique(numbers)) < len(np.unique(column))
    ):
        raise InputError(f"{name} {PRECISION_LOSS_MESSAGE}")
    if np.isnan(numbers.min()):
        missing = np.flatnonzero(np.isnan(numbers))
        raise InputError(
            f"{name} is missing in {len(missing):,} rows, first at position {missing[0]}. Drop those rows first."
        )
    return numbers


def _compute_positive_mask(true_labels: Any, positive: Any) -> Array:
    if positive is None and isinstance(true_labels.dtype, np.dtype) and true_labels.dtype.kind in "biuf":
        values = np.asarray(true_labels)
        if values.dtype == bool:
            return values
        is_one = values == 1
        if np.count_nonzero(is_one) + np.count_nonzero(values == 0) == len(values):
            return np.asarray(is_one)

    codes, values = factorize_labels(true_labels)
    label_counts = labels.count_labels([str(value) for value in values], np.bincount(codes).tolist())
    positive_labels = [] if positive is None else ensure_list(positive)
    try:
        class_split = labels.split_classes(label_counts, positive_labels)
    except AmbiguousInputError as error:
        raise InputError(f"{error} Pass it as positive=.") from None
    if missing_keys := label_counts.keys() - class_split.positive.keys() - class_split.negative.keys():
        raise InputError(
            f"y_true holds {quote_value(label_counts[min(missing_keys)].text)}, a missing label. Drop such rows first."
        )
    return np.asarray(np.array([labels.normalize_label(value) in class_split.positive for value in values])[codes])
