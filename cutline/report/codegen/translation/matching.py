"""Build predicates that identify categories (groups, ordinal levels, predicted labels) from stored values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.io.parsing.numeric import to_numpy
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import (
    NUMERAL_PATTERN,
    AnyOf,
    BooleanReader,
    DateReader,
    IsIn,
    NumberReader,
    Predicate,
    TextReader,
)
from cutline.report.codegen.translation.bounds import Precision
from cutline.report.codegen.translation.date_formats import derive_date_reader

_LOWERCASES_TO_ASCII_PATTERN = re.compile("[\u0130\u212a]")  # some engines lowercase İ to i, and the kelvin sign to k


def combine_predicates(predicates: Sequence[Predicate]) -> Predicate:
    """Return the logical OR of `predicates`."""
    return predicates[0] if len(predicates) == 1 else AnyOf(tuple(predicates))


def build_text_predicates(
    column: str, cells: StoredColumn, texts: Iterable[str], can_lowercase: bool = True
) -> list[Predicate]:
    """Build predicates of which at least one is true if a cell of `column` equals one of `texts`.

    `cells` holds the column's stored values. If `can_lowercase`, ASCII texts match case-insensitively.
    """
    has_error_values = cells.is_text and bool(pc.any(pc.starts_with(cells.texts, "#")).as_py())
    options: dict[bool, set[str]] = defaultdict(set)
    for text in texts:
        is_lowercase = can_lowercase and text.isascii()
        options[is_lowercase].add((text.lower() if is_lowercase else text).strip(" "))
    return [
        IsIn(TextReader(column, is_lowercase, has_error_values), tuple(sorted(options[is_lowercase])))
        for is_lowercase in sorted(options)
    ]


def build_category_predicates[Result](
    cells: StoredColumn,
    categories: CategoricalColumn,
    get_result: Callable[[str], Result | None],
    significant_digits: int,
    known_texts: Sequence[str] = (),
) -> dict[Result, Predicate]:
    """Build a predicate on `cells` for each non-None result of `get_result` over the texts of `categories`.

    Numeric literals are limited to `significant_digits`. `known_texts` are matched even if no row has them. A cell that
    no predicate can distinguish is not an error here: `verify_program` detects any wrong decision that it causes.
    """
    assert cells.indices is not None
    column, texts = categories.name, cells.texts.to_pylist()
    category_codes = np.zeros(len(texts), np.intp)
    category_codes[cells.indices] = categories.codes
    category_texts = [categories.texts[code] for code in category_codes]  # the value label, if the file defines one
    results = list(map(get_result, category_texts))

    reader = _choose_typed_reader(column, cells, texts)
    values = cells.read_values(reader).tolist() if reader else [np.nan] * len(texts)
    results_by_value = defaultdict(set)
    for value, result in zip(values, results, strict=True):
        results_by_value[value].add(result)
    portable_texts = cells.read_values(TextReader(column, False)).to_pylist()

    ranges_by_result: dict[Result | None, list[tuple[float, float]]] = defaultdict(list)
    result_by_text: dict[str, Result | None] = {}
    for value, text, result in zip(values, portable_texts, results, strict=True):
        if not np.isnan(value) and len(results_by_value[value]) == 1:
            ranges_by_result[result].append((value, value))
        elif text:
            result_by_text[text] = result
    stored_keys = {text.strip(" ").lower() for text in texts}
    aliases = [(alias, result) for text, result in result_by_text.items() for alias in _list_aliases(text)]
    aliases += [(text, get_result(text)) for text in (*category_texts, *known_texts)]
    for alias, result in aliases:
        is_numeric_duplicate = isinstance(reader, NumberReader) and re.match(NUMERAL_PATTERN, alias)
        if alias.strip() and alias.strip(" ").lower() not in stored_keys and not is_numeric_duplicate:
            result_by_text.setdefault(alias, result)

    is_float32 = cells.array.type == pa.float32()
    precision = Precision(np.dtype(np.float32 if is_float32 else np.float64), significant_digits)
    lowercase_pairs = {(text.strip(" ").lower(), result) for text, result in zip(texts, results, strict=True)}
    can_lowercase = len(lowercase_pairs) == len(dict(lowercase_pairs)) and not any(
        map(_LOWERCASES_TO_ASCII_PATTERN.search, texts)
    )
    predicates = {}
    for result in dict.fromkeys([*ranges_by_result, *result_by_text.values()]):
        if result is not None:
            result_texts = [text for text, text_result in result_by_text.items() if text_result == result]
            range_predicates = precision.build_range_predicates(reader, ranges_by_result[result])
            predicates[result] = combine_predicates(
                range_predicates + build_text_predicates(column, cells, result_texts, can_lowercase)
            )
    return predicates


def _choose_typed_reader(
    column: str, cells: StoredColumn, texts: list[str]
) -> NumberReader | BooleanReader | DateReader | None:
    """Return a reader for cells that have a non-text type, or that an import may convert to one; otherwise None.

    Such cells cannot be matched as text, because the target languages format them differently.
    """
    if any(text.strip(" ").lower() in ("true", "false") for text in texts):
        return BooleanReader(column)
    has_digit = to_numpy(pc.match_substring_regex(cells.texts, "[0-9]"))
    if not has_digit.any():
        return None
    numbers = cells.read_values(NumberReader(column))
    are_distinct_numerals = len(np.unique(numbers[~np.isnan(numbers)])) == sum(map(bool, texts))
    is_plain = cells.is_numeric or (cells.is_delimited and are_distinct_numerals)
    readers = (NumberReader(column, is_plain=is_plain), derive_date_reader(column, cells, include_time=True))
    return next((reader for reader in readers if not np.isnan(cells.read_values(reader)[has_digit]).any()), None)


def _list_aliases(text: str) -> list[str]:
    """Return the spellings that the numeral `text` can have after an import converts it to a number."""
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,6})?", text):
        return []
    return [repr(float(text)), repr(float(text)).removesuffix(".0")]
