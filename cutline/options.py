"""Declare each option once, for the command line, the library, URLs and the study file.

An option set is a frozen dataclass whose fields come from `declare_option`. Each field accepts a Python value or its
text form.
"""

import dataclasses
import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cutline.exceptions import InputError, quote_value, suggest_close_match
from cutline.utils.number_format import format_exact
from cutline.utils.scalars import ensure_list, validate_integer, validate_number


class OptionFlag(enum.Flag):
    """Properties of an option that determine where its value can be shown or reused."""

    NONE = 0
    COLUMN = enum.auto()  # the value is a column name
    PRIVATE = enum.auto()  # the value comes from the user's data, so a URL must not contain it in plain text
    PORTABLE = enum.auto()  # the value is meaningful for any dataset
    SCORE_SPECIFIC = enum.auto()  # the value is meaningful for one score only


COLUMN_FLAGS = OptionFlag.COLUMN | OptionFlag.PRIVATE


@dataclass(frozen=True)
class OptionType:
    """The parser, formatter and CLI metavar of an option's values."""

    metavar: str
    parser: Callable[[Any, str], Any]  # takes a value or its text, and the option's name for error messages
    formatter: Callable[[Any], str] = str


def _parse_text(value: Any, display_name: str) -> str:
    if not isinstance(value, str | int | float | np.generic):
        raise InputError(f"{display_name} must be a name or a single value, not a {type(value).__name__}.")
    return str(value)


def _parse_boolean(value: Any, display_name: str) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{display_name} must be true or false, not {quote_value(value)}.")
    return str(value).lower() in ("true", "1")


def make_text_type(metavar: str) -> OptionType:
    """Return the type of a string option, shown as `metavar` in the help."""
    return OptionType(metavar, _parse_text)


def make_number_type(metavar: str) -> OptionType:
    """Return the type of a floating-point option, shown as `metavar` in the help."""
    return OptionType(metavar, validate_number, format_exact)


def make_integer_type(minimum: int, maximum: int) -> OptionType:
    """Return the type of an integer option that ranges from `minimum` to `maximum`, inclusive."""
    return OptionType("N", lambda value, display_name: validate_integer(value, display_name, minimum, maximum))


def make_choice_type(*choices: str, aliases: Mapping[str, str] | None = None) -> OptionType:
    """Return the type of an option that takes one of `choices`, or a key of `aliases` that maps to one."""

    def parse_choice(value: Any, display_name: str) -> str:
        choice = (aliases or {}).get(str(value), str(value))
        if choice not in choices:
            raise InputError(
                f"{display_name} must be {' or '.join(map(quote_value, choices))}, not {quote_value(value)}."
            )
        return choice

    return OptionType("|".join(choices), parse_choice)


BOOLEAN_TYPE = OptionType("", _parse_boolean, lambda value: str(value).lower())


@dataclass(frozen=True)
class Option:
    """The declaration of one option."""

    name: str
    default: Any
    value_type: OptionType
    help: str
    flags: OptionFlag
    query_name: str  # its URL query parameter, if that differs from `name`
    extends: str | None  # its values are read and written as additional values of the option with this name

    @property
    def is_repeatable(self) -> bool:
        """Whether the option takes several values."""
        return isinstance(self.default, tuple)

    @property
    def cli_flag(self) -> str:
        """The option's name on the command line, such as --cost-fn."""
        return f"--{self.name.replace('_', '-')}"

    def parse_value(self, raw_value: Any, display_name: str) -> Any:
        """Parse `raw_value`, or return the default if it is None. Errors refer to the option as `display_name`."""
        if raw_value is None:
            return self.default
        if self.is_repeatable:
            return tuple(self.value_type.parser(value, display_name) for value in ensure_list(raw_value))
        return self.value_type.parser(raw_value, display_name)


def declare_option(
    value_type: OptionType,
    help: str,
    default: Any = None,
    flags: OptionFlag = OptionFlag.NONE,
    query_name: str = "",
    extends: str | None = None,
) -> Any:
    """Return a dataclass field that declares an option of an `OptionSet`.

    A `default` of () makes the option repeatable. `value_type`, `help`, `flags`, `query_name` and `extends` become the
    fields of its `Option`.
    """
    metadata = {"value_type": value_type, "help": help, "flags": flags, "query_name": query_name, "extends": extends}
    return dataclasses.field(default=default, metadata=metadata)


_OPTIONS_BY_CLASS: dict[type, dict[str, Option]] = {}


def get_options(option_class: type[OptionSet]) -> dict[str, Option]:
    """Return all options that `option_class` declares or inherits, keyed by name."""
    if option_class not in _OPTIONS_BY_CLASS:
        fields = dataclasses.fields(option_class)
        _OPTIONS_BY_CLASS[option_class] = {
            field.name: Option(field.name, field.default, **field.metadata) for field in fields
        }
    return _OPTIONS_BY_CLASS[option_class]


def get_public_options(option_class: type[OptionSet]) -> dict[str, Option]:
    """Return the options of `option_class` that users set by name, omitting those that extend another option."""
    return {name: option for name, option in get_options(option_class).items() if not option.extends}


def find_extending_option(option_class: type[OptionSet], name: str) -> str | None:
    """Return the name of the option of `option_class` that holds the additional values of `name`, or None."""
    return next((option.name for option in get_options(option_class).values() if option.extends == name), None)


@dataclass(frozen=True, kw_only=True, repr=False)
class OptionSet:
    """The base class of frozen option dataclasses. Construction parses and validates every field."""

    def __post_init__(self) -> None:
        for name, option in get_options(type(self)).items():
            object.__setattr__(self, name, option.parse_value(getattr(self, name), name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.to_keywords().items())})"

    def extract_options[Part: OptionSet](self, option_class: type[Part]) -> Part:
        """Return an instance of `option_class`, a base of this class, with this object's values."""
        return option_class(**self.get_values(*get_options(option_class)))

    def get_values(self, *names: str) -> dict[str, Any]:
        """Return the values of the options in `names`, keyed by name."""
        return {name: getattr(self, name) for name in names}

    def get_values_with_flag(self, flag: OptionFlag) -> dict[str, Any]:
        """Return the values of the options that have `flag`, keyed by name."""
        return self.get_values(*(name for name, option in get_options(type(self)).items() if flag in option.flags))

    def merge_options(self, overrides: OptionSet) -> Self:
        """Return a copy in which every option of `overrides` has its value from there, even a default value."""
        return dataclasses.replace(self, **overrides.get_values(*get_options(type(overrides))))

    def without_options(self, *names: str) -> Self:
        """Return a copy in which the options in `names` are reset to their defaults."""
        return dataclasses.replace(self, **{name: get_options(type(self))[name].default for name in names})

    def to_texts(self) -> dict[str, list[str]]:
        """Return every non-default option as a list of strings, keyed by its public name."""
        texts_by_name: dict[str, list[str]] = {}
        for name, option in get_options(type(self)).items():
            if (value := getattr(self, name)) != option.default:
                values = value if option.is_repeatable else [value]
                texts_by_name.setdefault(option.extends or name, []).extend(map(option.value_type.formatter, values))
        return texts_by_name

    def to_keywords(self) -> dict[str, str | list[str]]:
        """Return the result of `to_texts`, with the single value of a non-repeatable option unwrapped."""
        options = get_options(type(self))
        return {
            name: texts if options[name].is_repeatable or len(texts) > 1 else texts[0]
            for name, texts in self.to_texts().items()
        }

    @classmethod
    def parse_options(
        cls, raw_options: Mapping[str, Any], get_display_name: Callable[[Option], str] = lambda option: option.name
    ) -> dict[str, Any]:
        """Parse `raw_options`, such as the result of `to_texts` or `to_keywords`, into field values.

        `get_display_name` returns the name by which error messages refer to an option.
        """
        options, values = get_public_options(cls), {}
        for name, value in raw_options.items():
            if name not in options:
                raise InputError(f"There is no option {quote_value(name)}.{suggest_close_match(name, options)}")
            option, items = options[name], [] if value is None else ensure_list(value)
            if extending_name := find_extending_option(cls, name):
                items, values[extending_name] = (
                    items[:1],
                    get_options(cls)[extending_name].parse_value(items[1:], get_display_name(option)),
                )
            if len(items) > 1 and not option.is_repeatable:
                raise InputError(f"{get_display_name(option)} takes one value, not {len(items):,}.")
            values[name] = option.parse_value(
                items if option.is_repeatable else next(iter(items), None), get_display_name(option)
            )
        return values
