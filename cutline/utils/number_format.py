"""Format numbers for display, and parse numbers that users type."""

import itertools
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from cutline.exceptions import InputError, quote_value
from cutline.utils.arrays import Array

UNDEFINED = "undefined"
MAX_ROUNDNESS = 1000  # above that of any finite, nonzero float
_PREFIX_CURRENCY_SYMBOLS = ("$", "£", "€", "¥")
_GROUPED_NUMBER_PATTERN = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[ ,.'’])\d{3}(?P<more>(?:(?P=group)\d{3})*)(?P<fraction>(?!(?P=group))[.,]\d+)?"
)


def format_exact(number: float) -> str:
    """Return the shortest text that parses back to exactly `number`."""
    if number == 0 or 1e-6 <= abs(number) < 1e15:
        return np.format_float_positional(number + 0.0, trim="-")
    return repr(float(number))


def format_exact_percent(fraction: float) -> str:
    """Format `fraction` as a percentage without rounding."""
    return f"{Decimal(repr(float(fraction))).scaleb(2):f}%"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with one decimal place, but never round it to 0% or 100%."""
    if math.isnan(fraction):
        return UNDEFINED
    if 0 < fraction < 0.00095:
        return f"{fraction:.2%}" if fraction >= 0.0001 else "<0.01%"
    if 0.9995 <= fraction < 1 - 1e-14:
        return f"{fraction:.2%}" if fraction <= 0.9999 else ">99.99%"
    return f"{fraction:.1%}"


def format_probability(probability: float) -> str:
    """Format `probability` as a whole percentage, with "under 1%" and "over 99%" at the extremes."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def format_decimal(number: float, decimal_places: int = 3) -> str:
    """Format `number` with `decimal_places` and thousands separators. NaN is "undefined"."""
    if not math.isfinite(number):
        return UNDEFINED if math.isnan(number) else "∞" if number > 0 else "-∞"
    return f"{number:z,.{decimal_places}f}"


def format_significant(number: float) -> str:
    """Format `number` with about three significant digits and no trailing zeros."""
    return f"{number:z.3g}" if abs(number) < 100 else format_decimal(number, 0)


def format_count(number: float) -> str:
    """Format `number` as a count. A small expected count keeps its fraction, so that it does not appear as 0."""
    if isinstance(number, int):
        return f"{number:,}"
    return f"{number:z.2g}" if abs(number) < 10 else format_decimal(number, 0)


def format_compact_count(count: float) -> str:
    """Format a `count` of 1,000 or more in about four characters: 1.2k, 35k, 4M."""
    rounded = float(f"{count:.2g}")
    suffix_index = min(5, int(math.log10(rounded)) // 3)
    return f"{rounded / 1000**suffix_index:g}{' kMBTP'[suffix_index]}"


def format_array(values: Array, formatter: Callable[[Any], str]) -> Array:
    """Return an object array of `values` as text, calling `formatter` once for each distinct value."""
    unique_values, inverse_indices = np.unique(values, return_inverse=True)
    return np.asarray(np.array(list(map(formatter, unique_values.tolist())), object)[inverse_indices])


def format_count_with_noun(number: float, noun: str) -> str:
    """Format `number` as a count followed by `noun`, which is pluralized unless the count is 1."""
    return f"{format_count(number)} {noun}{'' if format_count(number) == '1' else 's'}"


def format_money(amount: float, currency: str) -> str:
    """Format a computed `amount` in `currency`, rounded to about three significant digits."""
    return UNDEFINED if math.isnan(amount) else _add_currency(format_significant(amount), currency)


def format_exact_money(amount: float, currency: str) -> str:
    """Format an `amount` that the user entered in `currency`, without rounding."""
    exact_amount = Decimal(format_exact(amount))
    return _add_currency(
        f"{exact_amount:,.2f}" if exact_amount.as_tuple().exponent == -1 else f"{exact_amount:,f}", currency
    )


def _add_currency(text: str, currency: str) -> str:
    if currency in _PREFIX_CURRENCY_SYMBOLS:
        return f"-{currency}{text[1:]}" if text.startswith("-") else currency + text
    return f"{text} {currency}".strip()


def format_p_value(p: float) -> str:
    """Format the p-value `p`, as in "p = 0.268" or "p < 0.001"."""
    return "p undefined" if math.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def parse_number(text: str, description: str) -> float:
    """Parse `text` as a user would type a number: 0.05, 0,05, 5%, 5e-2, 1,250.50 or 1 000.

    Raise `InputError`, with a message that starts with `description`, if `text` is ambiguous or not a number.
    """
    normalized = " ".join(text.split()).replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", normalized):
        alternatives = f"{normalized.replace(',', '')} or {normalized.replace(',', '.')}"
        raise InputError(f"{description} {quote_value(text)} can be read in two ways. Write {alternatives}.")
    grouped_match = _GROUPED_NUMBER_PATTERN.fullmatch(normalized)
    if grouped_match and (grouped_match["group"] != "." or grouped_match["more"] or grouped_match["fraction"]):
        normalized = normalized.replace(grouped_match["group"], "")
    try:
        number = Decimal(normalized.removesuffix("%").replace(",", "."))
        value = float(number.scaleb(-2) if normalized.endswith("%") else number)
    except ArithmeticError, ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{description} must be a number, not {quote_value(text)}.")
    return value


def strip_group_separators(text: str) -> str:
    """Remove the thousands separators from the count `text`. A count is an integer, so 1,250 and 1.250 are 1250."""
    return re.sub(r"\D", "", text) if re.fullmatch(r" *[1-9]\d{0,2}([ ,.'’]\d{3})+ *", text) else text


def parse_cost(text: str, description: str) -> tuple[float, str]:
    """Return the amount and currency in `text`, as `parse_money` does, but also accept `format_exact` output.

    That output includes values such as 1.125, which `parse_money` rejects as ambiguous. Errors start with
    `description`.
    """
    is_canonical = re.fullmatch(r"-?\d+\.\d\d[1-9]", text)
    return (float(text), "") if is_canonical else parse_money(text, description)


def parse_money(text: str, description: str) -> tuple[float, str]:
    """Return the amount of money in `text`, and its currency or "". Errors start with `description`.

    A point, like a comma, may be a thousands separator here, so a value such as 25.000 can be ambiguous.
    """
    currency_pattern = r"[$£€¥₹₩₽₺₴₪]|R\$|[A-Z]{3}|zł|Kč|kr|Ft|lei"
    match = re.fullmatch(rf"([-−]?) *({currency_pattern})?(.*?)({currency_pattern})?", text.strip(), re.DOTALL)
    assert match
    number = match[1] + match[3].strip()
    currency = match[2] or match[4] or ""
    # Some currencies are always written with a decimal point, and none is written with three zeros as decimals.
    thousands_pattern = r",\d{3}" if currency in ("$", "£", "¥", "₹", "USD", "GBP") else "[.,]000"
    if currency and re.fullmatch(rf"[-−+]?[1-9]\d{{0,2}}{thousands_pattern}", number):
        number = re.sub("[.,]", "", number)
    if re.fullmatch(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}", number):
        number = number.replace(",", ".")
        decimal_text = f"{number}0" if number[-1] != "0" else number.rstrip("0").rstrip(".")
        raise InputError(
            f"{description} {quote_value(text)} can be read in two ways. Write {number.replace('.', '')} or "
            f"{decimal_text}."
        )
    if number.endswith("%") or not re.search(r"\d", number):
        raise InputError(f"{description} must be a number, not {quote_value(text)}.")
    return parse_number(number, description), currency


def find_roundest_between(low: float, high: float) -> float:
    """Return the number in (`low`, `high`] that has the highest `compute_roundness`; `high` if the gap is too small."""
    if low < high and max(abs(low), abs(high)) < 1e300 and high - low > 1e-290:
        max_exponent = math.ceil(math.log10(high - low))
        for exponent, digit in itertools.product(range(max_exponent, max_exponent - 3, -1), (5, 2, 1)):
            if exponent < max_exponent or digit == 1:
                multiple = math.floor(high / (digit * 10.0**exponent) + 1e-9)
                if low < (candidate := float(f"{multiple * digit}e{exponent}")) <= high:
                    return candidate
    return high


def compute_roundness(text: str) -> int:
    """Rank the decimal `text` by the largest of 1, 2 and 5 times a power of ten that divides it.

    For example, 300 ranks above 350, which is followed by 340, 335 and 336.
    """
    _, digits, exponent = Decimal(text).normalize().as_tuple()
    if digits == (0,) or not isinstance(exponent, int):  # zero, or infinity
        return MAX_ROUNDNESS
    return 3 * exponent + (2 if digits[-1] == 5 else 1 - digits[-1] % 2)


def _round_to_storage_type(value: float, storage_type: type) -> float:
    if storage_type is not np.float32:
        return value
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def find_shortest_between(low: float, high: float, storage_type: type = float) -> float:
    """Return the shortest decimal strictly between `low` and `high`, nearest their midpoint, or else `high`.

    The decimal must remain strictly between them when it is rounded to `storage_type`.
    """
    if low < high and max(abs(low), abs(high)) < 1e300:
        min_decimals = -math.ceil(math.log10(high - low))
        for decimal_places in range(min_decimals, min_decimals + 3):
            candidate = round(low / 2 + high / 2, decimal_places)
            if low < candidate < high and low < _round_to_storage_type(candidate, storage_type) < high:
                return candidate + 0.0
    return high
