"""Hold a source column's stored values, and evaluate reader nodes on them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.io.parsing.categorical import cast_to_text
from cutline.io.parsing.numeric import to_numpy
from cutline.io.parsing.numeric_affixes import split_lists
from cutline.report.codegen.expression import (
    BOOLEAN_VALUES,
    NUMERAL_PATTERN,
    BooleanReader,
    DateReader,
    ElementReader,
    NumberReader,
    Reader,
    TextReader,
)
from cutline.utils.arrays import Array, map_in_threads, split_into_blocks


@dataclass(eq=False)
class StoredColumn:
    """A source column as it is stored, optionally dictionary-encoded."""

    array: Any  # a chunked Arrow array
    indices: Array | None = None  # each row's index into `array`, if `array` holds only the distinct values
    is_delimited: bool = False  # from a delimited text file, whose numerals a spreadsheet converts on import
    _cache: dict[Reader, Any] = field(default_factory=dict)

    @classmethod
    def from_column(cls, column: Any, is_categorical: bool, is_delimited: bool) -> StoredColumn:
        """Wrap the chunked Arrow array `column`, dictionary-encoding it if `is_categorical`.

        `is_delimited` is whether the column comes from a delimited text file.
        """
        if pa.types.is_dictionary(column.type):
            column = column.unify_dictionaries()
            if is_categorical:  # decoding every row could take far more memory than the source
                codes = cls.from_column(pa.chunked_array(chunk.indices for chunk in column.chunks), True, False)
                distinct_values = pa.chunked_array([column.chunk(0).dictionary]).take(codes.array)
                return replace(cls.from_column(distinct_values, False, is_delimited), indices=codes.indices)
            column = column.cast(column.type.value_type)
        if pa.types.is_struct(column.type) and column.type.get_field_index("values") >= 0:  # a Spark vector
            column = pc.struct_field(column, "values")
        if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
            column = column.cast(pa.string())
        if pa.types.is_float16(column.type):  # Arrow has few functions for it
            column = column.cast(pa.float32())
        if not is_categorical:
            return cls(column, None, is_delimited)
        distinct_values = pc.unique(column)
        return cls(pa.chunked_array([distinct_values]), to_numpy(pc.index_in(column, distinct_values)), is_delimited)

    def expand_to_rows(self) -> StoredColumn:
        """Return the column without dictionary encoding, so that `array` has one entry per row."""
        return self if self.indices is None else StoredColumn(self.array.take(self.indices), None, self.is_delimited)

    @property
    def is_text(self) -> bool:
        """Whether the column has a string type."""
        return bool(pa.types.is_string(self.array.type) or pa.types.is_large_string(self.array.type))

    @property
    def is_numeric(self) -> bool:
        """Whether the column has an integer or floating-point type."""
        return bool(pa.types.is_floating(self.array.type) or pa.types.is_integer(self.array.type))

    @property
    def is_list(self) -> bool:
        """Whether the column has a list type."""
        return hasattr(self.array.type, "value_field")

    @cached_property
    def texts(self) -> Any:
        """The entries of `array` as Arrow strings, with an empty string for null."""
        return self.array.fill_null("") if self.is_text else cast_to_text(self.array)

    def take_texts(self, indices: Array) -> list[str]:
        """Return the entries of `array` at `indices` as Python strings."""
        return list(cast_to_text(self.array.take(indices)).to_pylist())

    def read_values(self, reader: Reader) -> Any:
        """Evaluate `reader` for each entry of `array`, and cache the result.

        A `TextReader` gives Arrow strings. Any other reader gives float64 values, with NaN for missing.
        """
        if isinstance(reader, NumberReader):
            reader = replace(reader, is_plain=False)  # is_plain affects only the generated syntax, not the value
        if reader not in self._cache:
            self._cache[reader] = self._compute_values(reader)
        return self._cache[reader]

    def _compute_values(self, reader: Reader) -> Any:
        match reader:
            case NumberReader() if self.is_numeric:
                return _mask_infinities(to_numpy(self.array.cast(pa.float64(), safe=False)))
            case NumberReader():
                return parse_numerals(self.texts, reader.replacements)
            case BooleanReader():
                indices = pc.index_in(self.read_values(TextReader(reader.column, True)), pa.array(list(BOOLEAN_VALUES)))
                return np.array([*BOOLEAN_VALUES.values(), np.nan])[to_numpy(indices.fill_null(-1))]
            case TextReader():
                trimmed_texts = pc.ascii_trim(self._get_portable_texts(), " ")
                return pc.ascii_lower(trimmed_texts) if reader.is_lowercase else trimmed_texts
            case DateReader():
                prefixes, indices = self.encode_prefixes(len(reader.formats[0].pattern))
                return np.array([_parse_date(text, reader) for text in prefixes])[indices]
            case ElementReader():
                elements = self._split_elements(reader)
                return np.where(np.isnan(elements).any(axis=0), np.nan, elements[reader.index])

    def _get_portable_texts(self) -> Any:
        """Return the entries as text, except those that the target languages convert to text differently.

        Those are null or empty, so they match no option of an `IsIn` predicate.
        """
        if self.is_text or pa.types.is_integer(self.array.type) or pa.types.is_boolean(self.array.type):
            return self.texts
        if not pa.types.is_floating(self.array.type):
            return pa.nulls(len(self.array), pa.string())
        return cast_to_text(pc.if_else(pc.is_inf(self.array), self.array, None))

    def encode_prefixes(self, length: int) -> tuple[list[str], Array]:
        """Return the distinct `length`-character prefixes of the trimmed entries, and each entry's index into them."""
        prefixes = pc.utf8_slice_codeunits(pc.ascii_trim(self.texts, " "), 0, length)
        distinct_prefixes = pc.unique(prefixes)
        return distinct_prefixes.to_pylist(), to_numpy(pc.index_in(prefixes, distinct_prefixes))

    def _split_elements(self, reader: ElementReader) -> Array:
        """Return the list cells as a 2-D array of shape (`reader.length`, number of entries)."""
        cache_key = ElementReader(reader.column, -1, reader.length)
        if cache_key not in self._cache:
            if self.is_list:
                lists = pc.if_else(pc.equal(pc.list_value_length(self.array), reader.length), self.array, None)
                columns = [pc.list_element(lists, index) for index in range(reader.length)]
            else:
                columns = split_lists(pc.ascii_trim(self.texts, " "), reader.length)
            self._cache[cache_key] = np.array(
                [StoredColumn(column).read_values(NumberReader(reader.column)) for column in columns]
            )
        return np.asarray(self._cache[cache_key])


def _mask_infinities(values: Array) -> Array:
    is_infinite = np.isinf(values)
    return np.where(is_infinite, np.nan, values) if is_infinite.any() else values


def _parse_block(texts: Any, replacements: tuple[tuple[str, str], ...], block: slice) -> Array:
    texts = texts[block]
    for old, new in replacements:
        texts = pc.replace_substring(texts, old, new)
    with suppress(pa.ArrowInvalid):  # besides NUMERAL_PATTERN, the cast accepts only spellings of infinity and NaN
        return to_numpy(texts.cast(pa.float64()))
    numerals = pc.if_else(pc.match_substring_regex(texts, NUMERAL_PATTERN), pc.ascii_trim(texts, " "), "nan")
    return to_numpy(numerals.cast(pa.float64()))


def parse_numerals(texts: Any, replacements: tuple[tuple[str, str], ...]) -> Array:
    """Parse the non-null Arrow strings `texts` as a `NumberReader` with `replacements` does."""
    parts = map_in_threads(partial(_parse_block, texts, replacements), split_into_blocks(len(texts)))
    return _mask_infinities(np.concatenate([np.empty(0), *parts]))


def _parse_date(text: str, reader: DateReader) -> float:
    for date_format in reader.formats:
        if len(text) >= len(date_format.pattern) and all(
            text[index] == char for index, char in date_format.find_separators()
        ):
            fields = date_format.find_fields(reader.field_codes)
            digits = "".join(padding + text[start : start + length] for padding, start, length in fields)
            return float(digits) if re.fullmatch("[0-9]+", digits) else np.nan
    return np.nan
