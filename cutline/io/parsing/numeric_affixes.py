"""Strip the affixes from numbers in cells such as [0.1 0.9], tensor(0.9), 1:160 and 55 mg/L."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError, quote_value

# These patterns must be valid in both `re` and Arrow. One number in parentheses is an accounting negative, not a list.
_LIST_PATTERN = r"^(?:[\w.]+\(.*\)|\[.*\]|\{.*\}|\([^,]*\.[^,]*,.*\))$"
LIST_WRAPPER_PATTERN = r"""^\{.*values['"]?: *|, *\w+=.*$|[A-Za-z_][\w.]*\("""
_TITER_PATTERN = r"^([<>]=?)? ?1 ?[:/] ?([0-9]+)$"
_NUMBER_WITH_UNIT_PATTERN = (
    r"^(?P<number>[<>]?=? ?[+-]?[0-9.,' ]*[0-9](?:[eE][+-]?[0-9]+)?) ?"
    r"(?P<unit>(?:[A-Za-zµμ°‰/]|[x×*] ?10\^?[0-9]+ ?/)[^,;<>]{0,19})$"
)


def _split_list_cell(cell: str) -> list[str]:
    return re.sub(r"[][(){},;]", " ", re.sub(LIST_WRAPPER_PATTERN, " ", cell)).split()


def _classify_cell(cell: str) -> str | None:
    if re.match(_TITER_PATTERN, cell):
        return "titre"
    if re.match(_LIST_PATTERN, cell, re.DOTALL):
        elements = _split_list_cell(cell)
        return (
            "list"
            if elements
            and all(re.fullmatch(r"[+-]?([\d.]+(e[+-]?\d+)?|nan|inf)", element, re.I) for element in elements)
            else None
        )
    has_exponent = re.fullmatch(r".*\d[eE][+-]?\d+", cell)
    return "unit" if re.match(_NUMBER_WITH_UNIT_PATTERN, cell) and not has_exponent else None


def detect_affix_type(sample_cells: Sequence[str]) -> str | None:
    """Return "titre", "list" or "unit" if at least half of `sample_cells` have that form, otherwise None.

    Cells with no digit or opening bracket, such as "Negative", are ignored.
    """
    sample_cells = [cell for cell in sample_cells if re.search(r"\d|\[", cell)]
    [(affix_type, cell_count)] = Counter(map(_classify_cell, sample_cells)).most_common(1) or [(None, 0)]
    return affix_type if 2 * cell_count >= len(sample_cells) else None


@dataclass(frozen=True)
class StrippedColumn:
    """The text of a column's numbers without affixes, and the kind of affix that was removed."""

    columns: list[Any]  # Arrow strings: one array, or one per list index. Cells without the affix are unchanged.
    unit: str = ""
    is_titer: bool = False
    is_list: bool = False


def strip_affixes(cells: Any, sample_cells: Sequence[str], column_name: str) -> StrippedColumn:
    """Strip the predominant affix from the Arrow strings `cells`.

    The affix is detected from `sample_cells`, the first non-missing cells. `column_name` is used in error messages.
    """
    match detect_affix_type(sample_cells):
        case "titre":
            return StrippedColumn([pc.replace_substring_regex(cells, _TITER_PATTERN, r"\1\2")], is_titer=True)
        case "unit":
            return _strip_unit(cells, column_name)
        case "list":
            [(list_length, _)] = Counter(
                len(_split_list_cell(cell)) for cell in sample_cells if _classify_cell(cell) == "list"
            ).most_common(1)
            return StrippedColumn(split_lists(cells, list_length), is_list=True)
    return StrippedColumn([cells])


def normalize_unit(unit: str) -> str:
    """Return `unit` with spaces removed and the micro and liter symbols normalized, for comparison.

    Only the liter symbol is case-insensitive: mU and MU differ by a factor of a billion.
    """
    return re.sub("[µμ]", "u", unit).replace(" ", "").replace("l", "L")


def _strip_unit(cells: Any, column_name: str) -> StrippedColumn:
    has_unit = pc.and_not(
        pc.match_substring_regex(cells, _NUMBER_WITH_UNIT_PATTERN),
        pc.match_substring_regex(cells, r"^[^A-Za-z]*[eE][+-]?[0-9]+$"),
    )
    parts = pc.extract_regex(cells, _NUMBER_WITH_UNIT_PATTERN)
    spelling_counts = pc.value_counts(pc.struct_field(parts, "unit").filter(has_unit)).to_pylist()
    spelling_by_unit: dict[str, str] = {}
    for spelling_count in sorted(spelling_counts, key=lambda entry: -entry["counts"]):
        spelling_by_unit.setdefault(normalize_unit(spelling_count["values"]), spelling_count["values"])
    main_unit, *other_units = spelling_by_unit.values()
    if other_units:
        raise InputError(
            f"Column {quote_value(column_name)} mixes units: {quote_value(main_unit)} and "
            f"{quote_value(other_units[0])}. Convert its "
            "numbers to one unit."
        )
    return StrippedColumn([pc.if_else(has_unit, pc.struct_field(parts, "number"), cells)], main_unit)


def split_lists(cells: Any, list_length: int) -> list[Any]:
    """Split the Arrow strings `cells` into `list_length` arrays, one per list index.

    A cell that is not a list of that length appears unchanged in every array.
    """
    stripped_cells = pc.replace_substring_regex(
        pc.replace_substring_regex(cells, LIST_WRAPPER_PATTERN, " "), r"[][(){},;]", " "
    )
    elements = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(stripped_cells))
    is_valid_list = pc.and_(
        pc.match_substring_regex(cells, f"(?s){_LIST_PATTERN}"), pc.equal(pc.list_value_length(elements), list_length)
    )
    valid_lists = pc.if_else(is_valid_list, elements, pa.scalar(None, elements.type))
    return [pc.coalesce(pc.list_element(valid_lists, index), cells) for index in range(list_length)]
