"""The expression tree of an exported rule. The evaluator and all code generators share its semantics."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass

import numpy as np

INFINITY_SENTINEL = 1e300  # represents infinity, for which most target languages have no literal
NUMERAL_PATTERN = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
BOOLEAN_VALUES = {"true": 1.0, "1": 1.0, "false": 0.0, "0": 0.0}


class UnsupportedRuleError(Exception):
    """Raised when generated code cannot reproduce Cutline's decisions.

    The message is included in reports, so it must not contain a cell value.
    """


@dataclass(frozen=True)
class NumberReader:
    """A node that reads a cell of `column` as a number.

    A text cell is missing unless it matches `NUMERAL_PATTERN` after the (old, new) `replacements` are applied in order.
    """

    column: str
    replacements: tuple[tuple[str, str], ...] = ()
    is_plain: bool = False  # every cell is a number or a missing-value marker, so the language's built-in cast is exact


@dataclass(frozen=True)
class BooleanReader:
    """A node that reads a cell of `column` as 1 or 0, according to `BOOLEAN_VALUES`."""

    column: str


@dataclass(frozen=True)
class TextReader:
    """A node that reads a cell of `column` as text without surrounding spaces, and null as an empty string.

    The text is compared by code point, never by a collation.
    """

    column: str
    is_lowercase: bool  # whether to convert to lowercase, which all languages do identically only for ASCII
    has_error_values: bool = False  # such as #N/A, which a spreadsheet does not store as text


@dataclass(frozen=True)
class DateFormat:
    """A fixed-width pattern such as dd/mm/yyyy or yyyy-mm-dd_hh:nn:ss, in which _ matches any character."""

    pattern: str

    def find_separators(self) -> list[tuple[int, str]]:
        """Return the index and the character of each literal separator in the pattern."""
        return [(index, char) for index, char in enumerate(self.pattern) if char in "-/.:"]

    def find_fields(self, field_codes: str) -> list[tuple[str, int, int]]:
        """Return the zero padding, start index and length of each field in `field_codes`, such as "ymd".

        A field that the pattern lacks has length 0 and consists only of padding.
        """
        lengths = [self.pattern.count(field_code) for field_code in field_codes]
        return [
            ("0" * (2 - length), max(0, self.pattern.find(field_code)), length)
            for field_code, length in zip(field_codes, lengths, strict=True)
        ]


@dataclass(frozen=True)
class DateReader:
    """A node that reads a date as a number such as 20240131 or 20240131235900, using the first matching format."""

    column: str
    formats: tuple[DateFormat, ...]  # longest first
    field_codes: str  # the fields that make up the number: "ymd" or "ymdhns" (n is the minute)
    time_zone: str | None  # set only for a column of timezone-aware timestamps


@dataclass(frozen=True)
class ElementReader:
    """A node that reads element `index` of a list cell. It is missing unless the list has `length` numbers."""

    column: str
    index: int
    length: int


Reader = NumberReader | BooleanReader | TextReader | DateReader | ElementReader


@dataclass(frozen=True)
class Difference:
    """The expression `left - right`."""

    left: Expression
    right: Expression


@dataclass(frozen=True)
class Maximum:
    """The maximum of `operands`. It is missing if any operand is missing."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class ArgMaxName:
    """The entry of `names` for the first operand that equals `maximum`. No operand may be missing."""

    maximum: Maximum
    names: tuple[str, ...]


@dataclass(frozen=True)
class ScoreReference:
    """A reference to `Program.score`."""


@dataclass(frozen=True)
class IsMissing:
    """A predicate that is true if `value` is missing."""

    value: Expression


@dataclass(frozen=True)
class IsIn:
    """A predicate that is true if `value` equals one of `options`."""

    value: Expression
    options: tuple[str, ...] | tuple[float, ...]


@dataclass(frozen=True)
class Comparison:
    """A predicate that compares `value`, which must not be missing, with `threshold`."""

    value: Expression
    operator: str
    threshold: Expression


@dataclass(frozen=True)
class Between:
    """A predicate for `low <= value <= high`. It is false if `value` is missing."""

    value: Expression
    low: float
    high: float


@dataclass(frozen=True)
class AnyOf:
    """The logical OR of `predicates`."""

    predicates: tuple[Predicate, ...]


Predicate = IsMissing | IsIn | Comparison | Between | AnyOf
type Branch = tuple[Predicate, Expression]  # a condition and its result


@dataclass(frozen=True)
class Conditional:
    """The result of the first branch whose predicate is true, or `default` if there is none."""

    branches: tuple[Branch, ...]
    default: Expression


@dataclass(frozen=True)
class BandLookup:
    """A lookup of `results[i]`, where i is the number of `edges` <= `value`; `default` if `value` is missing."""

    value: Expression
    edges: tuple[float, ...]
    results: tuple[float, ...]
    default: float

    def to_conditional(self) -> Conditional:
        """Convert the lookup to an equivalent `Conditional`."""
        pairs = zip(self.edges, self.results, strict=False)
        branches = tuple((Comparison(self.value, "<", edge), result) for edge, result in pairs)
        return Conditional(((IsMissing(self.value), self.default), *branches), self.results[-1])


Expression = (
    Reader | Difference | Maximum | ArgMaxName | ScoreReference | Conditional | BandLookup | bool | float | str | None
)


@dataclass(frozen=True)
class Program:
    """A complete rule: an expression for a row's score, and a decision that refers to that score."""

    score: Expression
    decision: Conditional  # evaluates to a boolean; to "in", "grey" or "out"; or to a class name
    function_name: str


def build_conditional(branches: list[Branch], default: Expression) -> Expression:
    """Return a `Conditional` of `branches` and `default`, or just `default` if there are no branches."""
    return Conditional(tuple(branches), default) if branches else default


def clip_infinity(value: float) -> float:
    """Return `value`, limited to plus or minus `INFINITY_SENTINEL`. NaN stays NaN."""
    return float(np.clip(value, -INFINITY_SENTINEL, INFINITY_SENTINEL))


def walk_nodes(node: object) -> Iterator[object]:
    """Yield `node` and all its descendants in pre-order, including tuples and field values."""
    yield node
    if isinstance(node, tuple):
        for child in node:
            yield from walk_nodes(child)
    elif is_dataclass(node):
        for field in fields(node):
            yield from walk_nodes(getattr(node, field.name))


def find_readers(node: object) -> list[Reader]:
    """Return the distinct reader nodes in the tree rooted at `node`, in order of first occurrence."""
    return list(dict.fromkeys(child for child in walk_nodes(node) if isinstance(child, Reader)))
