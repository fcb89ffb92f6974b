"""Derive the `NumberReader` that parses a column's numbers as Cutline does."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import quote_value
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.parsing.numeric_affixes import LIST_WRAPPER_PATTERN
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.report.codegen.cells import StoredColumn, parse_numerals
from cutline.report.codegen.expression import NumberReader, UnsupportedRuleError
from cutline.utils.arrays import Array

Replacements = tuple[tuple[str, str], ...]

_SEPARATOR_REPLACEMENTS: tuple[Replacements, ...] = ((), ((",", "."),), ((",", ""),), ((".", ""), (",", ".")))
_SYMBOL_REPLACEMENTS = {"−": "-", "%": "e-2"}  # an exponent avoids the second rounding that division by 100 would add
_NUMBER_BEFORE_UNIT_PATTERN = re.compile(r"^\W*[0-9][^A-Za-zµμ°‰/×*]*(?:[eE][+-]?[0-9]+)?")
_SAMPLE_SIZE = 500
_MAX_ITERATIONS = 4


def derive_number_reader(column: str, cells: StoredColumn, numbers: NumericColumn) -> NumberReader:
    """Return a reader of `column` that parses `cells` to the values in `numbers`.

    The replacements are fitted to a sample of the cells. Each iteration adds cells that are still parsed incorrectly to
    the sample.
    """
    if cells.is_numeric:
        return NumberReader(column, is_plain=True)
    if not (cells.is_text or pa.types.is_decimal(cells.array.type)):
        raise UnsupportedRuleError(
            f"Languages differ on the numbers in {quote_value(column)}, of type {cells.array.type}."
        )
    is_regular = np.isfinite(numbers.values)
    is_regular[numbers.censored_indices] = False
    reader, sample_indices, mismatch_indices = NumberReader(column), np.empty(0, np.intp), np.flatnonzero(is_regular)
    for _ in range(_MAX_ITERATIONS):
        sample_indices = np.append(sample_indices, mismatch_indices[:: len(mismatch_indices) // _SAMPLE_SIZE + 1])
        reader = NumberReader(
            column, _fit_replacements(cells.take_texts(sample_indices), numbers.values[sample_indices], numbers.scale)
        )
        mismatch_indices = np.flatnonzero(is_regular & (cells.read_values(reader) != numbers.values))
        if not len(mismatch_indices):
            break
    has_irregular_cells = len(numbers.unreadable_indices) or len(numbers.censored_indices) or len(mismatch_indices)
    return replace(reader, is_plain=cells.is_delimited and not (reader.replacements or has_irregular_cells))


def _fit_replacements(texts: list[str], expected: Array, scale: ScoreScale) -> Replacements:
    units = {_NUMBER_BEFORE_UNIT_PATTERN.sub("", text).strip() for text in texts} - {""} if scale.unit else set()
    wrappers = {wrapper for text in texts for wrapper in re.findall(LIST_WRAPPER_PATTERN, text)}  # as in tensor(0.9)
    replacements = [(affix, "") for affix in sorted(units or wrappers, key=lambda affix: (-len(affix), affix))]
    text_array = remainder = pa.array(texts, pa.string())
    for affix, _ in replacements:
        remainder = pc.replace_substring(remainder, affix, "")
    characters = set("".join(pc.ascii_trim(remainder, " ").to_pylist()))
    replacements += [
        (char, _SYMBOL_REPLACEMENTS.get(char, "")) for char in sorted(characters - set("0123456789.,+-eE:/"))
    ]
    replacements += [
        (f"1{ratio_separator}", "") for ratio_separator in ":/" if scale.prefix and ratio_separator in characters
    ]
    candidates = [(*replacements, *separator_replacements) for separator_replacements in _SEPARATOR_REPLACEMENTS]
    return max(candidates, key=lambda candidate: np.count_nonzero(parse_numerals(text_array, candidate) == expected))
