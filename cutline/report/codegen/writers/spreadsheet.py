"""Generate a rule as a spreadsheet formula for the first data row."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cutline.exceptions import quote_value
from cutline.io.tables.base import Table
from cutline.report.codegen.expression import (
    BOOLEAN_VALUES,
    AnyOf,
    ArgMaxName,
    BandLookup,
    Between,
    BooleanReader,
    Comparison,
    Conditional,
    DateReader,
    Difference,
    ElementReader,
    Expression,
    IsIn,
    IsMissing,
    Maximum,
    NumberReader,
    Predicate,
    Program,
    Reader,
    ScoreReference,
    TextReader,
    UnsupportedRuleError,
)
from cutline.report.codegen.writers.syntax import split_literal
from cutline.utils.number_format import format_exact

# Excel's limits
MAX_FORMULA_LENGTH, MAX_NESTING_DEPTH = 8_192, 64
_MAX_ARGUMENTS = 255
_MAX_LITERAL_CHARACTERS = 127  # 255 UTF-16 code units, of which a character takes up to two
_MIN_NUMBER = -9e307

_MAX_NESTED_BRANCHES = 12  # a longer chain uses IFS, which Excel has only since 2019
_ERROR_VALUE_PATTERN = re.compile(r"#(div/0!|name\?|null!|num!|ref!|value!)", re.IGNORECASE)  # all but #N/A
_DATE_FUNCTIONS = {"y": "YEAR", "m": "MONTH", "d": "DAY", "h": "HOUR", "n": "MINUTE", "s": "SECOND"}
_EMPTY_STRING = '""'


def _format_column_letters(column_index: int) -> str:
    return (_format_column_letters(column_index // 26 - 1) if column_index >= 26 else "") + chr(
        ord("A") + column_index % 26
    )


def generate_formula(program: Program, table: Table, decimal_separator: str) -> str:
    """Generate a formula that evaluates `program` on the first data row of `table`, using `decimal_separator`.

    Raise `UnsupportedRuleError` if the formula exceeds one of Excel's limits.
    """
    formula = f"={_FormulaWriter(program, table, decimal_separator).write_expression(program.decision)}"
    length = len(formula.encode("utf-16-le")) // 2
    if length > MAX_FORMULA_LENGTH:
        raise UnsupportedRuleError(
            f"The formula would have {length:,} characters. Excel allows {MAX_FORMULA_LENGTH:,}."
        )
    parentheses = re.findall("[()]", re.sub('"[^"]*"', "", formula))
    depth = max(itertools.accumulate(1 if parenthesis == "(" else -1 for parenthesis in parentheses))
    if depth > MAX_NESTING_DEPTH:
        raise UnsupportedRuleError(
            f"The formula would nest {depth} levels of functions. Excel allows {MAX_NESTING_DEPTH}."
        )
    return formula


def _quote_text(text: str) -> str:
    chunks = ["".join(chunk) for chunk in itertools.batched(text, _MAX_LITERAL_CHARACTERS, strict=False)] or [""]
    return "&".join('"' + chunk.replace('"', '""') + '"' for chunk in chunks)


@dataclass(frozen=True)
class _FormulaWriter:
    """A generator of formula text, in which an empty string or any other non-numeric result means missing."""

    program: Program
    table: Table
    decimal_separator: str

    def write_expression(self, node: Expression) -> str:
        if isinstance(node, Reader):
            return self._write_reader(node)
        match node:
            case Difference(left, right):
                return f"({self.write_expression(left)}-{self.write_expression(right)})"
            case Maximum(operands):
                return self._write_call("MAX", *map(self.write_expression, operands))
            case ArgMaxName(maximum, names):
                pairs = itertools.chain(*zip(maximum.operands, names, strict=True))
                return self._write_call("SWITCH", self.write_expression(maximum), *map(self.write_expression, pairs))
            case ScoreReference():
                return self.write_expression(self.program.score)
            case Conditional(branches, default_result):
                if (
                    isinstance(default_result, NumberReader) and default_result.is_plain
                ):  # IF would return 0 for an empty cell
                    branches = (*branches, (IsMissing(default_result), None))
                branch_formulas = [
                    (self._write_predicate(predicate), self.write_expression(result)) for predicate, result in branches
                ]
                return self._write_conditional(branch_formulas, self.write_expression(default_result))
            case BandLookup(value, edges, results, default):
                number, band_starts = self.write_expression(value), self._write_array((_MIN_NUMBER, *edges))
                lookup = self._write_call("LOOKUP", number, band_starts, self._write_array(results))
                return self._write_call("IF", f"ISNUMBER({number})", lookup, self.write_expression(default))
            case None | str():
                return "&".join(split_literal(node or "", _quote_text, lambda char: f"UNICHAR({ord(char)})"))
        return format_exact(float(node)).replace(".", self.decimal_separator).upper()

    def _write_predicate(self, node: Predicate) -> str:
        match node:
            case IsMissing(ScoreReference()) if isinstance(score := self.program.score, Maximum):
                return f"{self._write_call('COUNT', *map(self.write_expression, score.operands))}<{len(score.operands)}"
            case IsMissing(value):
                return f"NOT(ISNUMBER({self.write_expression(value)}))"
            case IsIn(TextReader() as reader, options):
                # The = operator ignores case and may treat text as a pattern. TRIM also collapses inner spaces.
                texts = dict.fromkeys(re.sub(" +", " ", str(option)) for option in options)
                if any(map(_ERROR_VALUE_PATTERN.fullmatch, texts)):
                    raise UnsupportedRuleError(
                        f"A formula cannot tell apart the errors in {quote_value(reader.column)}."
                    )
                if any("\r" in text for text in texts):
                    raise UnsupportedRuleError(
                        f"A spreadsheet changes the carriage returns in {quote_value(reader.column)}."
                    )
                cell = self.write_expression(reader)
                return self._write_or([self._write_call("EXACT", cell, self.write_expression(text)) for text in texts])
            case IsIn(value, options):
                return self._write_numeric_predicate(value, "OR", [("=", option) for option in options])
            case Comparison(value, operator, threshold):
                return f"{self.write_expression(value)}{operator}{self.write_expression(threshold)}"
            case Between(value, low, high):
                return self._write_numeric_predicate(value, "AND", [(">=", low), ("<=", high)])
            case AnyOf(predicates):
                return self._write_or(list(map(self._write_predicate, predicates)))

    def _write_numeric_predicate(
        self, value: Expression, function_name: str, comparisons: Sequence[tuple[str, Expression]]
    ) -> str:
        """Combine the `comparisons` of `value` with the spreadsheet function `function_name`, guarded by ISNUMBER.

        The result is false for an empty cell, which would equal 0, and for an error value, which would propagate.
        """
        predicates = [self._write_predicate(Comparison(value, operator, operand)) for operator, operand in comparisons]
        combined_predicate = predicates[0] if len(predicates) == 1 else self._write_call(function_name, *predicates)
        return self._write_call("IF", f"ISNUMBER({self.write_expression(value)})", combined_predicate)

    def _write_reader(self, node: Reader) -> str:
        cell = self._get_cell_address(node.column)
        match node:
            case NumberReader(is_plain=True):
                return cell
            case NumberReader():
                text = cell
                for old, new in node.replacements:
                    text = self._write_call("SUBSTITUTE", text, self.write_expression(old), self.write_expression(new))
                # NUMBERVALUE gives 0 for text without a digit.
                has_digit = f"COUNT({self._write_call('FIND', self._write_array(range(10)), cell)})"
                parse_formula = self._write_call(
                    "IFERROR", self._write_call("NUMBERVALUE", text, '"."', '","'), _EMPTY_STRING
                )
                return self._write_conditional([(f"ISNUMBER({cell})", cell), (has_digit, parse_formula)], _EMPTY_STRING)
            case BooleanReader():
                text = self.write_expression(TextReader(node.column, is_lowercase=True, has_error_values=True))
                pairs = [
                    self.write_expression(item) for key, result in BOOLEAN_VALUES.items() for item in (key, result)
                ]
                parse_formula = self._write_call("SWITCH", text, *pairs, _EMPTY_STRING)
                return self._write_call(
                    "IF", f"ISLOGICAL({cell})", self._write_call("IF", cell, "1", "0"), parse_formula
                )
            case TextReader():
                text = f"TRIM({cell})"
                text = self._write_call("IFERROR", text, '"#N/A"') if node.has_error_values else text
                return f"LOWER({text})" if node.is_lowercase else text
            case DateReader():
                return self._write_date(node, cell)
            case ElementReader():
                raise UnsupportedRuleError(
                    f"Each cell of {quote_value(node.column)} is a list. Give each number a column, or use the "
                    f"Python form."
                )

    def _write_date(self, node: DateReader, cell: str) -> str:
        if node.time_zone:
            raise UnsupportedRuleError(
                f"The times of {quote_value(node.column)} are in the time zone {node.time_zone}, which a "
                f"spreadsheet does "
                "not keep. Convert them to local times."
            )

        def write_slice(start: int, length: int) -> str:
            return self._write_call("MID", f"TRIM({cell})", str(start + 1), str(length))

        terms = [
            f"{_DATE_FUNCTIONS[field_code]}({cell})*{100**power}"
            for power, field_code in enumerate(node.field_codes[::-1])
        ]
        branches = [(f"ISNUMBER({cell})", "+".join(reversed(terms)).removesuffix("*1"))]
        for date_format in node.formats:
            predicates = [f'{write_slice(index, 1)}="{char}"' for index, char in date_format.find_separators()]
            parts = []
            for padding, start, length in date_format.find_fields(node.field_codes):
                parts += [f'"{padding}"'] if padding else []
                parts += [write_slice(start, length)] if length else []
            matches_format = self._write_call("AND", f"LEN(TRIM({cell}))>={len(date_format.pattern)}", *predicates)
            branches.append((matches_format, f"VALUE({'&'.join(parts)})"))
        return self._write_call("IFERROR", self._write_conditional(branches, _EMPTY_STRING), _EMPTY_STRING)

    def _get_cell_address(self, column: str) -> str:
        table = self.table
        # Parquet and JSON have no header row, but gain one when they are imported into a sheet.
        has_headings = table.column_names != [str(index + 1) for index in range(len(table.column_names))]
        row_number = max(table.get_row_number(0), 2 if has_headings else 1)
        return f"{_format_column_letters(table.metadata.column_offset + table.get_column_index(column))}{row_number}"

    def _write_call(self, function_name: str, *arguments: str) -> str:
        if len(arguments) > _MAX_ARGUMENTS:
            raise UnsupportedRuleError(
                f"{function_name} would have {len(arguments)} arguments. Excel allows {_MAX_ARGUMENTS}."
            )
        return f"{function_name}({('; ' if self.decimal_separator == ',' else ', ').join(arguments)})"

    def _write_or(self, predicates: list[str]) -> str:
        return predicates[0] if len(predicates) == 1 else self._write_call("OR", *predicates)

    def _write_array(self, numbers: Iterable[float]) -> str:
        """Format `numbers` as an array constant.

        The semicolon separates array items in every locale, whereas the other array separator varies.
        """
        return "{" + ";".join(map(self.write_expression, numbers)) + "}"

    def _write_conditional(self, branches: list[tuple[str, str]], default: str) -> str:
        """Return a formula for the result of the first of `branches` whose predicate is true, or else `default`."""
        formula = default
        if len(branches) <= _MAX_NESTED_BRANCHES:
            for predicate, result in reversed(branches):
                formula = self._write_call("IF", predicate, result, formula)
            return formula
        for batch in reversed(list(itertools.batched(branches, _MAX_ARGUMENTS // 2 - 1, strict=False))):
            formula = self._write_call("IFS", *itertools.chain(*batch), "TRUE()", formula)
        return formula
