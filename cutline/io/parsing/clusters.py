"""Detect and encode cluster identifiers: the rows that belong to the same patient, subject or customer."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import AmbiguousInputError, SuggestedFix, join_truncated, quote_value
from cutline.io.parsing import identifier_names
from cutline.io.parsing.categorical import cast_to_text
from cutline.io.parsing.column_names import normalize_column_name
from cutline.io.parsing.numeric import to_numpy
from cutline.metrics.inputs.labels import MISSING_LABELS
from cutline.utils.arrays import Array

_VERSION_PATTERN = re.compile(r"\D*\d{1,3}(\.\d{1,3})+")
_MISSING_IDENTIFIERS = MISSING_LABELS | {"none", "unknown", "unk", "anonymous"}
_MAX_GROUP_VALUES = 9  # a column with at most this many distinct values probably holds groups
_MIN_CLUSTERS = 20  # distinct values needed to accept a column as identifiers, unless each has few rows
_MAX_ROWS_PER_CLUSTER = 10
_MAX_SERIAL_SPARSITY = 20  # the range of the serial numbers, divided by their count


def find_cluster_column(sample: Mapping[str, list[str]]) -> str | None:
    """Return the most likely cluster column in `sample`, which maps names to their first cells, or None.

    A column named only "id" may identify rows instead, in which case its values will not repeat.
    """
    has_folds = any(re.fullmatch(identifier_names.FOLD, normalize_column_name(name)) for name in sample)

    def rank_column(name: str) -> float | None:
        if name in identifier_names.RESAMPLING_INDEX_NAMES or (
            has_folds and re.fullmatch(identifier_names.RESAMPLING_INDEX, normalize_column_name(name))
        ):
            # In tidymodels' output, `id` is the fold.
            return identifier_names.CLUSTER_IDS.index(identifier_names.GENERIC_ID) - 0.5
        if len(name) < 4 and any(re.fullmatch(r" *\d+[.,]\d*[1-9]\d* *", cell) for cell in sample[name][:40]):
            return None  # a short name with decimal values is a measurement: PT is also prothrombin time
        return next(
            (
                priority
                for priority, pattern in enumerate(identifier_names.CLUSTER_IDS)
                if re.fullmatch(pattern, normalize_column_name(name))
            ),
            None,
        )

    ranks = {name: rank for name in sample if (rank := rank_column(name)) is not None}
    return min(ranks, key=lambda name: (len(set(sample[name])) <= 2, ranks[name]), default=None)


def _are_numbered_identifiers(values: list[str]) -> bool:
    """Return whether most `values` are long codes or differ only in digits: P1 and P2, not web2 and ios17."""
    values_with_digits = [
        value for value in values if re.search(r"\d", value) and not _VERSION_PATTERN.fullmatch(value)
    ]
    pattern_counts = Counter(
        "code" if len(re.findall(r"\d", value)) > 3 else re.sub(r"\d+", "0", value) for value in values_with_digits
    )
    return 2 * sum(count for count in pattern_counts.values() if count > 1) > len(values)


@dataclass(frozen=True, eq=False)
class ClusterColumn:
    """A column of cluster identifiers, such as patient IDs."""

    name: str
    column: Any  # the unparsed chunked Arrow column

    @property
    def has_identifier_name(self) -> bool:
        """Whether the column's name, such as patient_id, denotes an identifier of people."""
        return bool(re.fullmatch(identifier_names.PERSON_ID, normalize_column_name(self.name)))

    @property
    def is_possible_row_index(self) -> bool:
        """Whether the column's name, such as id, may denote a row identifier instead."""
        return self.name in identifier_names.RESAMPLING_INDEX_NAMES or bool(
            re.fullmatch(
                f"{identifier_names.GENERIC_ID}|{identifier_names.RESAMPLING_INDEX}", normalize_column_name(self.name)
            )
        )

    @property
    def is_unique(self) -> bool:
        """Whether every row has an identifier and none repeats."""
        codes, value_count = self._encoding
        return value_count == len(codes)

    def count_missing(self, row_mask: Array) -> int:
        """Return the number of rows in `row_mask` that have no identifier."""
        codes, value_count = self._encoding
        return int(np.count_nonzero(codes[row_mask] >= value_count))

    @cached_property
    def _identifiers(self) -> Any:
        """The identifiers as normalized text, with null for missing values."""
        identifiers = pc.utf8_trim_whitespace(cast_to_text(self.column))
        if pc.any(pc.ends_with(identifiers, ".0")).as_py():
            identifiers = pc.replace_substring_regex(identifiers, r"^(\d+)\.0$", r"\1")
        is_missing = pc.is_in(pc.ascii_lower(identifiers), pa.array(sorted(_MISSING_IDENTIFIERS)))
        return pc.if_else(is_missing, pa.scalar(None, identifiers.type), identifiers)

    @cached_property
    def _encoding(self) -> tuple[Array, int]:
        """Each row's cluster code, and the number of distinct identifiers.

        A row without an identifier is its own cluster, with a code after those of the identifiers.
        """
        dictionary_array = self._identifiers.combine_chunks().dictionary_encode()
        codes = to_numpy(dictionary_array.indices.fill_null(-1)).astype(np.intp)
        is_missing = codes < 0
        codes[is_missing] = len(dictionary_array.dictionary) + np.arange(np.count_nonzero(is_missing))
        return codes, len(dictionary_array.dictionary)

    def get_codes(self, row_mask: Array, is_explicit: bool) -> Array | None:
        """Return each row's cluster code, or None if no identifier repeats within `row_mask`.

        Unless the user chose this column (`is_explicit`), also return None if it has so few values that they must be
        groups.
        """
        column = self.column
        is_string_or_integer = pa.types.is_string(column.type) or pa.types.is_integer(column.type)
        if (
            is_string_or_integer
            and not column.null_count
            and (_is_strictly_increasing(column) or _are_unique_integers(column))
        ):
            return None
        codes, value_count = self._encoding
        cluster_sizes = np.bincount(codes[row_mask])
        return (
            None
            if cluster_sizes.max() < 2
            or (value_count <= (_MAX_GROUP_VALUES if self.is_possible_row_index else 2) and not is_explicit)
            else codes
        )

    def find_ambiguity(self, row_mask: Array) -> AmbiguousInputError | None:
        """Return an ambiguity if the values in `row_mask` may be groups rather than clusters, or None.

        They are accepted as clusters if at least two of these hold: they are numerous, numbered, and rarely repeated.
        Under a name such as patient_id, being numbered suffices.
        """
        codes, value_count = self._encoding
        row_count = np.count_nonzero(codes[row_mask] < value_count)
        examples = pc.unique(self._identifiers[:10_000].drop_null())[:200].to_pylist()
        are_numbered = _are_numbered_identifiers(examples)
        has_many_values, has_small_clusters = (
            value_count >= _MIN_CLUSTERS,
            row_count <= _MAX_ROWS_PER_CLUSTER * value_count,
        )
        is_plausible = self.has_identifier_name or value_count > _MAX_GROUP_VALUES
        is_numbered_subject = are_numbered and re.fullmatch(
            identifier_names.SUBJECT_ID, normalize_column_name(self.name)
        )
        if is_numbered_subject or (is_plausible and are_numbered + has_many_values + has_small_clusters >= 2):
            return None
        return AmbiguousInputError(
            f"{quote_value(self.name)} has only {value_count:,} values in {row_count:,} rows, such as "
            f"{join_truncated(list(map(quote_value, examples[:3])))}. Are the rows that share a value one "
            f"patient's, or person's?",
            "cluster",
            [
                SuggestedFix(
                    "Yes, each value is one person", {"cluster": self.name}, "the intervals allow for it", is_plausible
                ),
                SuggestedFix(
                    "No, the rows are independent", {"independent": True}, "the values are groups", not is_plausible
                ),
            ],
        )

    def find_serial_range(self, row_mask: Array | None = None) -> tuple[int, int] | None:
        """Return the minimum and maximum of serial identifiers such as 1, 2 or P001, or None if not serial.

        `row_mask` restricts the rows that are examined.
        """
        identifiers = self._identifiers if row_mask is None else self._identifiers.filter(row_mask)
        matches = pc.extract_regex(pc.unique(identifiers).drop_null(), r"^\D*(?P<number>\d{1,9})$")
        if not len(matches) or 2 * matches.null_count > len(matches):
            return None
        numbers = to_numpy(pc.struct_field(matches, "number").drop_null().cast(pa.int64()))
        return (
            (int(numbers.min()), int(numbers.max())) if np.ptp(numbers) <= _MAX_SERIAL_SPARSITY * len(numbers) else None
        )

    def with_prefixes(self, prefixes: Any) -> ClusterColumn:
        """Return a copy in which equal identifiers with different `prefixes` are different clusters.

        A missing identifier stays missing.
        """
        return ClusterColumn(self.name, pc.binary_join_element_wise(prefixes, self._identifiers, " "))

    def find_overlap(self, other_column: ClusterColumn, other_row_mask: Array) -> tuple[Array, int]:
        """Return a mask of the rows whose cluster is also in `other_column`, and the number of such clusters.

        Only the rows of `other_column` in `other_row_mask` are considered.
        """
        other_identifiers = other_column._identifiers.filter(other_row_mask).drop_null().combine_chunks()
        is_shared = pc.is_in(self._identifiers, other_identifiers)
        return to_numpy(is_shared), pc.count_distinct(self._identifiers.filter(is_shared)).as_py()


def _are_unique_integers(column: Any) -> bool:
    """Return whether `column` holds unique integers. Sorting them is several times faster than hashing text."""
    try:
        numbers = np.sort(to_numpy(column.cast(pa.int64())))
    except pa.ArrowInvalid:
        return False
    return bool((numbers[1:] != numbers[:-1]).all())


def _is_strictly_increasing(column: Any) -> bool:
    """Return whether `column` is strictly increasing: a fast test of uniqueness that most identifiers pass."""
    if pa.types.is_string(column.type):  # compare lengths first, so that "10" sorts after "9"
        lengths = to_numpy(pc.binary_length(column))
        length_differences = np.diff(lengths)
        return bool(
            ((length_differences > 0) | ((length_differences == 0) & to_numpy(pc.less(column[:-1], column[1:])))).all()
        )
    return bool((np.diff(to_numpy(column)) > 0).all())
