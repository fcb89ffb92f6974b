"""Parse a column of text as numbers, with one decimal separator inferred for the entire column."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import AmbiguousInputError, SuggestedFix, quote_value
from cutline.io.parsing.numeric_affixes import detect_affix_type, strip_affixes
from cutline.metrics.inputs.labels import MISSING_LABELS
from cutline.metrics.inputs.score_scale import NUMERIC_SCALE, ScoreScale
from cutline.utils.arrays import Array, map_in_threads
from cutline.utils.number_format import format_count_with_noun
from cutline.utils.text import clean_text

MISSING_NUMBER_TOKENS = MISSING_LABELS | {
    "none",
    "brak",
    "-nan",
    "+nan",
    "nan(ind)",
    "-nan(ind)",
}  # C writes NaN with a sign
MAX_EXAMPLES = 5
# Relative offset of a censored value from its limit. A threshold between the two still fits a spreadsheet's 15 digits.
_CENSORING_OFFSET = 1e-12
_ASCII_REPLACEMENTS = {"−": "-", "≤": "<=", "≥": ">=", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"}


def _build_number_pattern(decimal_separator: str, thousands_separator: str) -> str:
    integer_pattern = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands_separator} '][0-9]{{3}})+)"
    finite_pattern = (
        rf"(?:{integer_pattern}(?:[{decimal_separator}][0-9]*)?|[{decimal_separator}][0-9]+)(?:[eE][+-]?[0-9]+| ?%)?"
    )
    return rf"^(?:[<>]=? ?)?[+-]?(?:{finite_pattern}|(?i:inf|infinity))$"


_DECIMAL_SEPARATORS = (".", ",")
_PATTERN_BY_SEPARATOR = {".": _build_number_pattern(".", ","), ",": _build_number_pattern(",", ".")}
_NUMBER_PATTERN = re.compile("|".join(_PATTERN_BY_SEPARATOR.values()))
_ASCII_TRANSLATION = str.maketrans(_ASCII_REPLACEMENTS)


def _normalize_cell(cell: str) -> str:
    return clean_text(cell).translate(_ASCII_TRANSLATION).lstrip("*")


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal separator, including forms like "<5" and "12%"."""
    return bool(_NUMBER_PATTERN.match(_normalize_cell(cell)))


def is_missing(cell: str) -> bool:
    """Return whether `cell` is blank or a missing-value token such as "NA"."""
    return clean_text(cell).lower() in MISSING_NUMBER_TOKENS


def find_decimal_separators(cells: list[str]) -> set[str]:
    """Return each decimal separator that is the only valid one for at least one of `cells`."""
    separators_by_cell = [
        [
            decimal_separator
            for decimal_separator, pattern in _PATTERN_BY_SEPARATOR.items()
            if re.match(pattern, cell.strip())
        ]
        for cell in cells
    ]
    return {separators[0] for separators in separators_by_cell if len(separators) == 1}


def sample_nonmissing_cells(cells: Iterable[str]) -> list[str]:
    """Return the first 40 non-missing `cells`, normalized, which suffice to infer a column's format."""
    return [_normalize_cell(cell) for cell in islice((cell for cell in cells if cell and not is_missing(cell)), 40)]


def looks_numeric(cells: list[str]) -> bool:
    """Return whether most of the first non-missing `cells` are numbers, with or without affixes."""
    sample = sample_nonmissing_cells(cells)
    has_affixes = bool(detect_affix_type(sample)) and 2 * sum(map(str.isalpha, sample)) <= len(sample)
    return bool(sample) and (2 * sum(map(is_number, sample)) >= len(sample) or has_affixes)


@dataclass(frozen=True)
class NumericColumn:
    """A column parsed as numbers. `values` is NaN where a cell is missing or unreadable."""

    values: Array
    unreadable_indices: Array = field(default_factory=lambda: np.array([], np.int64))
    unreadable_texts: Any = None  # an Arrow array, aligned with `unreadable_indices`
    censored_indices: Array = field(default_factory=lambda: np.array([], np.int64))  # cells such as "<0.01"
    censoring_limits: Array = field(default_factory=lambda: np.array([]))  # aligned with `censored_indices`
    elements: tuple[Array, ...] = ()  # if the cells are lists: one array per element, of which `values` is the last
    scale: ScoreScale = NUMERIC_SCALE
    notes: tuple[str, ...] = ()  # transformations that were applied after parsing
    separator_note: str = ""  # reports cells that had the other decimal separator
    has_percentages: bool = False

    def with_values(self, values: Array, note: str) -> NumericColumn:
        """Return a copy with new `values`, and with `note` appended to its notes."""
        return replace(self, values=values, notes=(*self.notes, note))

    def without_unreadable(self, is_resolved: Array) -> NumericColumn:
        """Return a copy that no longer lists the unreadable cells for which `is_resolved` is true."""
        is_unresolved = ~is_resolved
        return replace(
            self,
            unreadable_indices=self.unreadable_indices[is_unresolved],
            unreadable_texts=self.unreadable_texts.filter(is_unresolved),
        )


def combine_elements(elements: list[NumericColumn]) -> NumericColumn:
    """Combine the parsed `elements` of a list column. If any element of a row is NaN, all become NaN."""
    least_readable = max(elements, key=lambda element: len(element.unreadable_indices))
    if len(elements) == 1:
        return least_readable
    is_complete = ~np.any([np.isnan(element.values) for element in elements], axis=0)
    values = tuple(np.where(is_complete, element.values, np.nan) for element in elements)
    return NumericColumn(
        values[-1], least_readable.unreadable_indices, least_readable.unreadable_texts, elements=values
    )


def to_numpy(column: Any) -> Array:
    """Convert the Arrow array or chunked array `column` to a NumPy array."""
    if column.type == pa.bool_() and not column.null_count:  # Arrow stores booleans as bits
        return to_numpy(column.cast(pa.uint8())).view(bool)
    if column.null_count or not len(column):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    # Arrow's own conversion imports pandas, which would double the time of a small report.
    return np.concatenate([np.from_dlpack(chunk) for chunk in getattr(column, "chunks", [column])])


def _normalize_cells(cells: Any) -> Any:
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        for character, replacement in _ASCII_REPLACEMENTS.items():
            cells = pc.replace_substring(cells, character, replacement)
    # Weka prefixes the larger probability with an asterisk.
    return pc.ascii_ltrim(pc.ascii_trim(cells.fill_null(""), " \t\r\n\"'"), "*")


def _parse_simple_numbers(chunk: Any) -> Array:
    """Parse the cells of `chunk` that contain only digits, "." and "-" with Arrow's fast cast; others are NaN."""
    has_only_simple_characters = to_numpy(pc.binary_length(pc.ascii_ltrim(chunk, "0123456789.-"))) == 0
    is_simple = has_only_simple_characters & (to_numpy(pc.binary_length(chunk)) > 1)  # a lone - or . means missing
    with suppress(pa.ArrowInvalid):  # such as 1.234.567
        if is_simple.all():
            return to_numpy(chunk.cast(pa.float64()))
        values = np.full(len(chunk), np.nan)
        values[is_simple] = to_numpy(chunk.filter(is_simple).cast(pa.float64()))
        return values
    return np.full(len(chunk), np.nan)


class _CellFormats(NamedTuple):
    """The format of each cell. `is_valid` and `has_separator` have one row per decimal separator."""

    is_valid: Array
    has_separator: Array
    is_percent: Array
    censoring_signs: Array  # 1 for ">", -1 for "<", otherwise 0

    def requires_separator(self, separator_index: int) -> Array:
        """Return a mask of the cells, such as 1,83, that contain this separator and are valid only with it."""
        return np.asarray(
            self.is_valid[separator_index] & self.has_separator[separator_index] & ~self.is_valid[1 - separator_index]
        )

    @classmethod
    def from_chunk(cls, chunk: Any, is_simple: Array) -> _CellFormats:
        """Classify the cells of `chunk`, using the slow regular expressions only where necessary.

        A cell for which `is_simple` is true needs none, unless its point could be a thousands separator.
        """
        point_indices, lengths = to_numpy(pc.find_substring(chunk, ".")), to_numpy(pc.binary_length(chunk))
        has_point, all_false = point_indices >= 0, np.zeros(len(chunk), bool)
        formats = cls(
            np.array([~all_false, ~has_point]), np.array([has_point, all_false]), all_false, all_false.astype(np.int8)
        )
        regex_indices = np.flatnonzero(~is_simple | (lengths - point_indices == 4))
        for field_values, regex_values in zip(formats, cls._from_regex_matches(chunk.take(regex_indices)), strict=True):
            field_values[..., regex_indices] = regex_values
        return formats

    @classmethod
    def _from_regex_matches(cls, chunk: Any) -> _CellFormats:
        normalized_cells = _normalize_cells(chunk)
        return cls(
            np.array(
                [
                    to_numpy(pc.match_substring_regex(normalized_cells, _PATTERN_BY_SEPARATOR[decimal_separator]))
                    for decimal_separator in _DECIMAL_SEPARATORS
                ]
            ),
            np.array(
                [
                    to_numpy(pc.match_substring(normalized_cells, decimal_separator))
                    for decimal_separator in _DECIMAL_SEPARATORS
                ]
            ),
            to_numpy(pc.ends_with(normalized_cells, "%")),
            to_numpy(pc.starts_with(normalized_cells, ">")).astype(np.int8)
            - to_numpy(pc.starts_with(normalized_cells, "<")),
        )


def parse_numeric_column(
    cells: Any,
    column_name: str,
    decimal_separator: str | None,
    is_decimal_point_default: bool,
    typed_number_count: int = 0,
) -> NumericColumn:
    """Parse `cells`, a chunked Arrow column of text, as numbers.

    `column_name` is used in messages. `decimal_separator` is the user's choice, or None to infer it. With
    `is_decimal_point_default`, an otherwise ambiguous "1.286" is read as a decimal. `typed_number_count` is the number
    of further cells in the column that are already stored as numbers, and are not percentages.
    """
    cell_texts = (
        cell
        for chunk in cells.chunks
        for start in range(0, len(chunk), 256)
        for cell in chunk[start : start + 256].to_pylist()
    )
    sample = sample_nonmissing_cells(cell_texts)
    if typed_number_count > len(sample) or not detect_affix_type(sample):
        return _parse_without_affixes(
            cells, column_name, decimal_separator, is_decimal_point_default, typed_number_count
        )
    unwrapped_column = strip_affixes(_normalize_cells(cells), sample, column_name)
    decimal_separator = "." if unwrapped_column.is_list else decimal_separator
    numeric_column = combine_elements(
        [
            _parse_without_affixes(column, column_name, decimal_separator, is_decimal_point_default, 0)
            for column in unwrapped_column.columns
        ]
    )
    if not unwrapped_column.is_titer:
        return replace(numeric_column, scale=ScoreScale(unwrapped_column.unit))
    steps = np.unique(np.delete(numeric_column.values, numeric_column.censored_indices))
    return replace(numeric_column, scale=ScoreScale(prefix="1:", levels=tuple(steps[np.isfinite(steps)].tolist())))


def _parse_without_affixes(
    cells: Any, column_name: str, decimal_separator: str | None, is_decimal_point_default: bool, typed_number_count: int
) -> NumericColumn:
    def classify_chunk(chunk: Any) -> tuple[Any, Array, _CellFormats]:
        simple_values = _parse_simple_numbers(chunk := chunk.fill_null("") if chunk.null_count else chunk)
        return chunk, simple_values, _CellFormats.from_chunk(chunk, ~np.isnan(simple_values))

    # Work chunk by chunk, to avoid holding a copy of all the text.
    classified_chunks = list(map_in_threads(classify_chunk, cells.chunks))
    formats = _CellFormats(
        *(
            np.concatenate(field_chunks, axis=-1)
            for field_chunks in zip(*(classified_chunk[2] for classified_chunk in classified_chunks), strict=True)
        )
    )
    decimal_separator = decimal_separator or _infer_decimal_separator(
        cells, column_name, formats, is_decimal_point_default
    )
    separator_index = _DECIMAL_SEPARATORS.index(decimal_separator)

    def convert_chunk(classified_chunk: tuple[Any, Array, _CellFormats]) -> Array:
        chunk, values, chunk_formats = classified_chunk
        slow_indices = np.flatnonzero(np.isnan(values) | (chunk_formats.has_separator[0] & (decimal_separator != ".")))
        if not len(slow_indices):
            return values
        number_texts, has_other_separator = (
            _normalize_cells(chunk.take(slow_indices)),
            chunk_formats.requires_separator(1 - separator_index)[slow_indices],
        )
        if has_other_separator.any():
            swapped = pc.replace_substring(
                pc.replace_substring(number_texts, decimal_separator, ""),
                _DECIMAL_SEPARATORS[1 - separator_index],
                decimal_separator,
            )
            number_texts = pc.if_else(has_other_separator, swapped, number_texts)
        is_valid = chunk_formats.is_valid[separator_index][slow_indices] | has_other_separator
        number_texts = number_texts if is_valid.all() else pc.if_else(is_valid, number_texts, "nan")
        number_texts = pc.replace_substring_regex(
            number_texts, f"[<>= '{_DECIMAL_SEPARATORS[1 - separator_index]}]", ""
        )
        # As an exponent, a percentage is read exactly: dividing by 100 would round twice.
        number_texts = pc.replace_substring(pc.replace_substring(number_texts, ",", "."), "%", "e-2")
        values[slow_indices] = to_numpy(number_texts.cast(pa.float64()))
        return values

    values = np.concatenate(list(map_in_threads(convert_chunk, classified_chunks)))

    # In a column with both "12%" and "12", the latter could mean 0.12 or 12, so the rarer format is unreadable.
    uses_other_separator = formats.requires_separator(1 - separator_index)
    is_readable = formats.is_valid[separator_index] | uses_other_separator
    is_percent = is_readable & formats.is_percent
    is_nonzero_plain = is_readable & ~is_percent & (values != 0)
    is_readable = is_readable & ~(
        is_percent if typed_number_count else min(is_percent, is_nonzero_plain, key=np.count_nonzero)
    )
    values[~is_readable] = np.nan

    unparsed_indices, unparsed_texts = np.flatnonzero(~is_readable), _normalize_cells(cells.filter(~is_readable))
    is_unreadable = ~to_numpy(pc.is_in(pc.utf8_lower(unparsed_texts), pa.array(sorted(MISSING_NUMBER_TOKENS))))

    censored_indices = np.flatnonzero(is_readable * formats.censoring_signs)
    censoring_limits = values[censored_indices]
    values[censored_indices] = censoring_limits + formats.censoring_signs[censored_indices] * np.clip(
        np.abs(censoring_limits) * _CENSORING_OFFSET, 1e-300, 1e290
    )
    separator_note = (
        f"{format_count_with_noun(uses_other_separator.sum(), 'cell')} of {column_name} had the other decimal mark."
        if uses_other_separator.any()
        else ""
    )
    has_percentages = bool((is_percent & is_readable).any())
    return NumericColumn(
        values,
        unparsed_indices[is_unreadable],
        unparsed_texts.filter(is_unreadable),
        censored_indices,
        censoring_limits,
        separator_note=separator_note,
        has_percentages=has_percentages,
    )


def _infer_decimal_separator(
    cells: Any, column_name: str, formats: _CellFormats, is_decimal_point_default: bool
) -> str:
    is_valid, has_separator = (
        dict(zip(_DECIMAL_SEPARATORS, formats.is_valid, strict=True)),
        dict(zip(_DECIMAL_SEPARATORS, formats.has_separator, strict=True)),
    )
    is_only_valid = {".": is_valid["."] & ~is_valid[","], ",": is_valid[","] & ~is_valid["."]}
    # "0,5" contains its decimal separator. "1.234.567" only implies one, which counts if no cell contains one.
    votes = Counter(
        {
            decimal_separator: np.count_nonzero(is_only_valid[decimal_separator] & has_separator[decimal_separator])
            for decimal_separator in is_only_valid
        }
    )
    votes = (
        votes
        if votes.total()
        else Counter(
            {
                decimal_separator: np.count_nonzero(is_only_valid[decimal_separator])
                for decimal_separator in is_only_valid
            }
        )
    )
    [(decimal_separator, vote_count)] = votes.most_common(1)
    thousands_separator = "," if decimal_separator == "." else "."
    is_valid_with_both = is_valid["."] & is_valid[","]
    is_ambiguous = (
        is_valid_with_both & has_separator[thousands_separator]
    )  # the separator in these cells would be read as a thousands separator
    if not vote_count and not is_decimal_point_default:
        is_ambiguous |= is_valid_with_both & has_separator[decimal_separator]
    is_mixed = is_ambiguous.any() and (is_only_valid[thousands_separator] & has_separator[thousands_separator]).any()
    if is_mixed or (
        np.count_nonzero(is_ambiguous) > vote_count
        and not (is_only_valid[decimal_separator] & has_separator[thousands_separator]).any()
    ):
        example = clean_text(cells[int(is_ambiguous.argmax())].as_py())
        decimal_text, integer_text = example.replace(",", "."), re.sub("[.,]", "", example)
        example_separator, other_separator = _DECIMAL_SEPARATORS if "." in example else _DECIMAL_SEPARATORS[::-1]
        raise AmbiguousInputError(
            f"In column {quote_value(column_name)}, {quote_value(example)} could mean {decimal_text} or "
            f"{integer_text}. Which is the decimal mark?",
            "decimal",
            [
                SuggestedFix(f"It means {decimal_text}", {"decimal": example_separator}),
                SuggestedFix(f"It means {integer_text}", {"decimal": other_separator}),
            ],
        )
    return decimal_separator
