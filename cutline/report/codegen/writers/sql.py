"""Generate a rule as one SQL expression."""

import re
from dataclasses import dataclass
from functools import cached_property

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
    walk_nodes,
)
from cutline.report.codegen.writers.dialects import Dialect
from cutline.report.codegen.writers.syntax import get_heading, split_literal
from cutline.utils.number_format import format_exact

_EXACT_DECIMAL_DIGITS = 15


def generate_sql(program: Program, table: Table, dialect: Dialect) -> str:
    """Generate an SQL expression in `dialect` that evaluates `program` on the columns of `table`."""
    return _SqlWriter(program, table, dialect).write_expression(program.decision)


@dataclass(frozen=True)
class _SqlWriter:
    program: Program
    table: Table
    dialect: Dialect

    def write_expression(self, node: Expression, depth: int = 0) -> str:
        if isinstance(node, Reader):
            return self._write_reader(node)
        match node:
            case Difference(left, right):
                return f"({self.write_expression(left, depth)} - {self.write_expression(right, depth)})"
            case Maximum(operands):
                arguments = ", ".join(self.write_expression(operand, depth) for operand in operands)
                return f"{self.dialect.maximum_function}({arguments})"
            case ArgMaxName(maximum, names):
                clauses = [
                    f"WHEN {self.write_expression(operand, depth + 1)} THEN {self.write_expression(name)}"
                    for operand, name in zip(maximum.operands, names, strict=True)
                ]
                return _write_case(f"CASE {self.write_expression(maximum, depth)}", clauses, depth)
            case ScoreReference():
                return self.write_expression(self.program.score, depth)
            case Conditional(branches, default):
                clauses = [
                    f"WHEN {self._write_predicate(predicate, depth + 1)} THEN "
                    f"{self.write_expression(result, depth + 1)}"
                    for predicate, result in branches
                ]
                clauses += [] if default is None else [f"ELSE {self.write_expression(default, depth + 1)}"]
                return _write_case("CASE", clauses, depth)
            case BandLookup():
                return self.write_expression(node.to_conditional(), depth)
            case None:
                return "NULL"
            case str():
                return self._concatenate_texts(split_literal(node, self.dialect.quote_string, self._write_character))
        literal = format_exact(float(node))
        return f"{literal}e0" if self._needs_exponents and "." in literal and "e" not in literal else literal

    def _write_predicate(self, node: Predicate, depth: int) -> str:
        match node:
            case IsMissing(ScoreReference()) if isinstance(
                score := self.program.score, Maximum
            ):  # GREATEST may skip NULL
                return self._write_predicate(AnyOf(tuple(map(IsMissing, score.operands))), depth)
            case IsMissing(value):
                return f"{self.write_expression(value, depth)} IS NULL"
            case IsIn(value, options):
                return f"{self.write_expression(value, depth)} IN ({', '.join(map(self.write_expression, options))})"
            case Comparison(value, operator, threshold):
                return f"{self.write_expression(value, depth)} {operator} {self.write_expression(threshold, depth)}"
            case Between(value, low, high):
                return (
                    f"{self.write_expression(value, depth)} BETWEEN {self.write_expression(low)} AND "
                    f"{self.write_expression(high)}"
                )
            case AnyOf(predicates):
                return " OR ".join(self._write_predicate(predicate, depth) for predicate in predicates)

    @cached_property
    def _needs_exponents(self) -> bool:
        """Whether decimal literals need an exponent, which makes them floating-point.

        Literals without an exponent share one DECIMAL type, and DuckDB converts a wide DECIMAL to DOUBLE inexactly.
        """
        literals = [format_exact(abs(node)) for node in walk_nodes(self.program) if isinstance(node, float)]
        parts = [literal.partition(".") for literal in literals if "e" not in literal]
        integer_digits = max((len(integer) for integer, _, _ in parts), default=0)
        return integer_digits + max((len(fraction) for _, _, fraction in parts), default=0) > _EXACT_DECIMAL_DIGITS

    def _write_reader(self, node: Reader) -> str:
        heading = get_heading(self.table, node.column)
        if self.dialect.substitutes_variables and "${" in heading:
            raise UnsupportedRuleError(
                f"{self.dialect.name} would substitute a variable in the column name {quote_value(heading)}. Rename it."
            )
        column = self.dialect.quote_identifier(heading)
        match node:
            case NumberReader():
                return self._write_number(node, column)
            case BooleanReader():
                branches = " ".join(
                    f"WHEN '{text}' THEN {format_exact(value)}" for text, value in BOOLEAN_VALUES.items()
                )
                return f"CASE LOWER(TRIM({self._cast_to_text(column)})) {branches} END"
            case TextReader():
                text = f"TRIM(COALESCE({self._cast_to_text(column)}, ''))"
                return self.dialect.exact_text_template.format(f"LOWER({text})" if node.is_lowercase else text)
            case DateReader():
                return self._write_date(node, column)
            case ElementReader():
                raise UnsupportedRuleError(
                    f"Each cell of {quote_value(heading)} is a list. Give each number a column, or use the Python form."
                )

    def _write_number(self, node: NumberReader, column: str) -> str:
        template = (
            self.dialect.number_template
            if node.is_plain
            else self.dialect.strict_number_template or self.dialect.number_template
        )
        if not node.replacements:
            return template.format(column)
        text = self._cast_to_text(column)
        for old, new in node.replacements:
            text = f"REPLACE({text}, {self.write_expression(old)}, {self.write_expression(new)})"
        if (".", "") not in node.replacements:
            return template.format(text)
        # If an import has already converted the cells to numbers, "." is the decimal separator and must not be removed.
        is_text = self.dialect.is_text_template.format(column)
        return f"CASE WHEN {is_text} THEN {template.format(text)} ELSE {template.format(column)} END"

    def _write_date(self, node: DateReader, column: str) -> str:
        if node.time_zone:
            # Engines disagree on the sign of a time zone that is given as a UTC offset.
            if not (self.dialect.local_time_template and re.match("[A-Za-z]", node.time_zone)):
                raise UnsupportedRuleError(
                    f"The times of {quote_value(node.column)} are in the time zone {node.time_zone}, which "
                    f"{self.dialect.name} does not keep. Convert them to local times."
                )
            column = self.dialect.local_time_template.format(column, self.write_expression(node.time_zone))
        text, branches = f"TRIM({self._cast_to_text(column)})", []
        for date_format in node.formats:
            parts = []
            for padding, start, length in date_format.find_fields(node.field_codes):
                parts += [f"'{padding}'"] if padding else []
                parts += [f"SUBSTR({text}, {start + 1}, {length})"] if length else []
            like_pattern = re.sub("[a-z]", "_", date_format.pattern)
            branches.append(f"WHEN {text} LIKE '{like_pattern}%' THEN {self._concatenate_texts(parts)}")
        return self.dialect.number_template.format(f"CASE {' '.join(branches)} END")

    def _cast_to_text(self, expression: str) -> str:
        return f"CAST({expression} AS {self.dialect.text_type})"

    def _write_character(self, char: str) -> str:
        return self.dialect.character_template.format(code_point=ord(char), utf8=char.encode().hex().upper())

    def _concatenate_texts(self, parts: list[str]) -> str:
        if len(parts) == 1:
            return parts[0]
        return f"({' || '.join(parts)})" if self.dialect.has_concat_operator else f"CONCAT({', '.join(parts)})"


def _write_case(header: str, clauses: list[str], depth: int) -> str:
    line_prefix = "\n" + "  " * depth
    return header + "".join(f"{line_prefix}  {clause}" for clause in clauses) + f"{line_prefix}END"
