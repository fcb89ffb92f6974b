"""Validate and convert scalar arguments."""

import math
import numbers
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from cutline.exceptions import InputError, quote_value
from cutline.utils.number_format import parse_number, strip_group_separators


def validate_number(value: object, description: str) -> float:
    """Return `value`, any real number or its text, as a float that is not NaN. Errors start with `description`."""
    if isinstance(value, str):
        return parse_number(value, description)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            raise InputError(f"{description} is too large.") from None
        if not math.isnan(number):
            return number
    raise InputError(f"{description} must be a number, not {quote_value(value)}.")


def validate_integer(value: object, description: str, minimum: int, maximum: int) -> int:
    """Return `value` as an integer from `minimum` to `maximum` inclusive. Errors start with `description`."""
    number: float
    value = strip_group_separators(value) if isinstance(value, str) else value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
    elif isinstance(value, str) and value.isdecimal() and len(value) < 100:
        number = int(value)  # a float would round a long seed
    else:
        number = validate_number(value, description)
    if not minimum <= number <= maximum or number != int(number):
        raise InputError(
            f"{description} must be a whole number between {minimum:,} and {maximum:,}, not {quote_value(value)}."
        )
    return int(number)


def ensure_list(value: Any) -> list[Any]:
    """Return the items of `value` as a list, or `[value]` if it is a scalar, a string or a mapping."""
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", None) == 0
    return list(value) if isinstance(value, Iterable) and not is_scalar else [value]
