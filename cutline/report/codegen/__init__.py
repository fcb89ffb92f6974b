"""Export a decision rule as source code: build an expression tree, verify it, and generate each language."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.io.formats.delimited import DelimitedTable
from cutline.io.tables.base import Table
from cutline.metrics.decision.rules import DecisionRule
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import Program, UnsupportedRuleError
from cutline.report.codegen.translation.bounds import FLOAT64_DIGITS, SPREADSHEET_DIGITS, SPREADSHEET_TOLERANCE
from cutline.report.codegen.translation.context import TranslationContext
from cutline.report.codegen.translation.decision import build_program
from cutline.report.codegen.verification.guard import check_spreadsheet_cells, verify_program
from cutline.report.codegen.writers import python, spreadsheet, sql
from cutline.report.codegen.writers.dialects import DIALECTS
from cutline.tasks import Capability
lazy from cutline.report.codegen.verification.engine_sample import sample_engine_data  # imports Narwhals

SPREADSHEET_TITLES = {".": "Spreadsheet", ",": "Spreadsheet with decimal commas"}  # keyed by decimal separator


class WithheldFormError(InputError, KeyError):
    """Raised on looking up a form of the rule that `CodeForms` has withheld."""

    __str__ = Exception.__str__  # KeyError.__str__ would put the message in quotes


class CodeForms(dict[str, str]):
    """The generated source code of a rule, keyed by the title of each form (target language).

    A form that cannot reproduce Cutline's decisions is absent, and `withheld` maps its title to the reason.
    """

    def __init__(self) -> None:
        super().__init__()
        self.withheld: dict[str, str] = {}

    def __missing__(self, title: str) -> NoReturn:
        if title in self.withheld:
            raise WithheldFormError(f"The form {quote_value(title)} is withheld. {self.withheld[title]}")
        raise KeyError(title)


@dataclass(frozen=True, eq=False)
class VerifiedRule:
    """A rule's programs, verified against the source data.

    `program` is for Python and SQL, and `spreadsheet_program` is for formulas. If one could not be built or verified,
    its field holds the reason as a string.
    """

    table: Table
    program: Program | str
    spreadsheet_program: Program | str

    def generate_forms(self, dialect_key: str) -> CodeForms:
        """Generate the rule as Python, as SQL in the dialect `dialect_key`, and as spreadsheet formulas.

        In every form, a missing score gives a missing decision, never a negative one.
        """
        forms, dialect = CodeForms(), DIALECTS[dialect_key]

        def add_form(title: str, program: Program | str, generate_code: Callable[..., str], *options: object) -> None:
            try:
                if isinstance(program, str):
                    raise UnsupportedRuleError(program)
                forms[title] = generate_code(program, self.table, *options)
            except UnsupportedRuleError as error:
                forms.withheld[title] = str(error)

        add_form("Python", self.program, python.generate_python)
        add_form(dialect.title, self.program, sql.generate_sql, dialect)
        for decimal_separator, title in SPREADSHEET_TITLES.items():
            add_form(title, self.spreadsheet_program, spreadsheet.generate_formula, decimal_separator)
        return forms


def verify_rule(dataset: Dataset, rule: DecisionRule) -> VerifiedRule:
    """Build the programs for `rule`, and verify that they reproduce its decision for every row of `dataset`."""
    if not dataset.supports(Capability.SCORE):
        raise InputError("The data has predicted labels but no scores, so there is no rule to export as code.")
    table = dataset.table.original_table
    try:
        context = _create_context(dataset, rule)
        program = build_program(dataset.score_expression, rule.expression, context)
        verify_program(program, context.dataset, rule, context.columns)
    except UnsupportedRuleError as error:
        return VerifiedRule(table, str(error), str(error))
    try:
        return VerifiedRule(table, program, _build_spreadsheet_program(context, rule, program))
    except UnsupportedRuleError as error:
        return VerifiedRule(table, program, str(error))


def _create_context(dataset: Dataset, rule: DecisionRule) -> TranslationContext:
    if dataset.column_options.class_column and not dataset.column_options.score:
        raise UnsupportedRuleError("The source has a column of scores for each class, so a row is not one case.")
    if not dataset.supports(Capability.SINGLE_ROWS):
        dataset = sample_engine_data(dataset, rule)
    is_categorical_by_name = dataset.score_expression.input_columns
    for name, is_categorical in rule.expression.extra_columns.items():
        is_categorical_by_name[name] = is_categorical or is_categorical_by_name.get(name, False)
    stored_columns = zip(
        is_categorical_by_name, dataset.table.read_stored_columns(list(is_categorical_by_name)), strict=True
    )
    is_delimited = isinstance(dataset.table.original_table, DelimitedTable)
    columns = {
        name: StoredColumn.from_column(column, is_categorical_by_name[name], is_delimited)
        for name, column in stored_columns
    }
    return TranslationContext(dataset, columns, FLOAT64_DIGITS)


def _build_spreadsheet_program(context: TranslationContext, rule: DecisionRule, verified_program: Program) -> Program:
    """Rebuild `verified_program` at spreadsheet precision, and verify the result.

    Spreadsheet applications disagree on whether numbers that match to 15 digits are equal, so the program must be
    correct both with and without that tolerance.
    """
    dataset, columns = context.dataset, context.columns
    check_spreadsheet_cells(verified_program, dataset, columns)
    program = build_program(
        dataset.score_expression, rule.expression, replace(context, significant_digits=SPREADSHEET_DIGITS)
    )
    cause = f"a spreadsheet compares numbers to only {SPREADSHEET_DIGITS} digits"
    if program != verified_program:
        verify_program(program, dataset, rule, columns, cause=cause)
    verify_program(program, dataset, rule, columns, SPREADSHEET_TOLERANCE, cause)
    return program
