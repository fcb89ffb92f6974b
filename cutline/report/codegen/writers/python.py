"""Generate a rule as a Python function of one row."""

import re
import textwrap

from cutline.io.parsing.numeric_affixes import LIST_WRAPPER_PATTERN
from cutline.io.tables.base import Table
from cutline.report.codegen.expression import (
    BOOLEAN_VALUES,
    NUMERAL_PATTERN,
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
)
from cutline.report.codegen.writers.syntax import get_heading
from cutline.utils.number_format import format_exact

# Each helper precedes those that it calls, so that one pass collects all transitive dependencies.
_HELPER_SOURCES = {
    "read_element": f"""def read_element(cell, index, length):
    if isinstance(cell, str):
        cell = re.sub({LIST_WRAPPER_PATTERN!r}, " ", cell.strip())
        cell = re.sub(r"[][(){{}},;]", " ", cell).split()
    elif isinstance(cell, dict):
        cell = cell["values"]
    numbers = [parse_number(part, []) for part in cell] if hasattr(cell, "__len__") else []
    return numbers[index] if len(numbers) == length and None not in numbers else None""",
    "subtract_numbers": """def subtract_numbers(left, right):
    return None if left is None or right is None else left - right""",
    "find_band": """def find_band(value, edges, results, default):
    return default if value is None else results[sum(value >= edge for edge in edges)]""",
    "parse_date": """def parse_date(cell, layouts, fields):
    written = text(cell)
    for layout in layouts:
        pairs = list(zip(layout, written))
        if len(pairs) == len(layout) and all(symbol == char for symbol, char in pairs if symbol in "-/.:"):
            parts = ["".join(char for symbol, char in pairs if symbol == field) for field in fields]
            digits = "".join(part.zfill(2) for part in parts)
            return int(digits) if digits.isdecimal() else None
    return None""",
    "parse_number": f"""def parse_number(cell, replacements):
    if not isinstance(cell, str):
        return None if isinstance(cell, bool) else number(cell)
    for old, new in replacements:
        cell = cell.replace(old, new)
    return float(cell) if re.fullmatch({NUMERAL_PATTERN!r}, cell) else None""",
    "number": """def number(cell):
    try:
        value = float(cell)
    except (TypeError, ValueError):
        return None
    return value if value == value else None""",
    "text": """def text(cell):
    is_null = not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")
    return "" if is_null else str(cell).strip(" ")""",
}


def generate_python(program: Program, table: Table) -> str:
    """Generate a Python function for `program`, with its helpers. It indexes a row by the headings of `table`."""
    called_helpers: set[str] = set()

    def write_call(helper_name: str, *arguments: object) -> str:
        called_helpers.add(helper_name)
        return f"{helper_name}({', '.join(map(str, arguments))})"

    def write_reader(node: Reader) -> str:
        cell = f"row[{get_heading(table, node.column)!r}]"
        match node:
            case NumberReader(is_plain=True):
                return write_call("number", cell)
            case NumberReader():
                return write_call("parse_number", cell, list(node.replacements))
            case BooleanReader():
                return f"{BOOLEAN_VALUES!r}.get({write_call('text', cell)}.lower())"
            case TextReader():
                return write_call("text", cell) + (".lower()" if node.is_lowercase else "")
            case DateReader():
                return write_call(
                    "parse_date", cell, [layout.pattern for layout in node.formats], repr(node.field_codes)
                )
            case ElementReader():
                return write_call("read_element", cell, node.index, node.length)

    def write_expression(node: Expression) -> str:
        if isinstance(node, Reader):
            return write_reader(node)
        match node:
            case Difference(left, right):
                return write_call("subtract_numbers", write_expression(left), write_expression(right))
            case Maximum():
                return "None if None in scores else max(scores)"
            case ArgMaxName(_, names):
                return f"{list(names)!r}[scores.index(score)]"
            case ScoreReference():
                return "score"
            case Conditional(branches, default_result):
                lines = [
                    *(
                        f"{write_expression(result)} if {write_predicate(predicate)} else"
                        for predicate, result in branches
                    ),
                    write_expression(default_result),
                ]
                return "(\n" + textwrap.indent("\n".join(lines), "    ") + "\n)"
            case BandLookup(operand, edges, results, default):
                return write_call(
                    "find_band",
                    write_expression(operand),
                    write_list(edges),
                    write_list(results),
                    write_expression(default),
                )
            case float():
                return format_exact(node)
        return repr(node)

    def write_list(nodes: tuple[Expression, ...]) -> str:
        return f"[{', '.join(map(write_expression, nodes))}]"

    def write_predicate(node: Predicate) -> str:
        match node:
            case IsMissing(operand):
                return f"{write_expression(operand)} is None"
            case IsIn(operand, options):
                return f"{write_expression(operand)} in {write_list(options)}"
            case Comparison(operand, operator, threshold):
                return f"{write_expression(operand)} {operator} {write_expression(threshold)}"
            case Between(operand, low, high):
                return (
                    f"{write_expression(operand)} is not None and {write_expression(low)} <= "
                    f"{write_expression(operand)} <= {write_expression(high)}"
                )
            case AnyOf(predicates):
                return " or ".join(map(write_predicate, predicates))

    def write_statements(node: Expression) -> str:
        if not isinstance(node, Conditional):
            return f"return {write_expression(node)}"
        if [result for _, result in node.branches[-1:]] == [True]:
            *if_branches, (last_predicate, _) = node.branches
            final_statements = f"return {write_predicate(last_predicate)}"
        else:
            if_branches, final_statements = list(node.branches), write_statements(node.default)
        blocks = (
            f"if {write_predicate(predicate)}:\n{textwrap.indent(write_statements(result), '    ')}"
            for predicate, result in if_branches
        )
        return "\n".join([*blocks, final_statements])

    lines = [f"score = {write_expression(program.score)}", write_statements(program.decision)]
    if isinstance(program.score, Maximum):
        operand_lines = "".join(f"{write_expression(operand)},\n" for operand in program.score.operands)
        lines.insert(0, f"scores = [\n{textwrap.indent(operand_lines, '    ')}]")
    function_source = f"def {program.function_name}(row):\n" + textwrap.indent("\n".join(lines), "    ")
    helper_sources = []
    for name, helper_source in _HELPER_SOURCES.items():
        if name in called_helpers:
            helper_sources.append(helper_source)
            called_helpers.update(re.findall(r"(\w+)\(", helper_source))
    imports = ["import re"] if "parse_number" in called_helpers else []
    return "\n\n\n".join([*imports, function_source, *helper_sources])
