"""Verify that a program reproduces Cutline's decisions on the source data."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from cutline.exceptions import join_truncated, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.metrics.decision.rules import PREDICTED_POSITIVE, UNDECIDED, ZONE_DECISIONS, DecisionRule
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import (
    IsIn,
    NumberReader,
    Program,
    UnsupportedRuleError,
    find_readers,
    walk_nodes,
)
from cutline.report.codegen.verification.evaluation import Evaluator
from cutline.tasks import Capability
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun


def _compute_expected_codes(dataset: Dataset, rule: DecisionRule) -> tuple[Array, Mapping[str, int]]:
    """Return Cutline's decision for each row (`UNDECIDED` if it has no score), and each string result's code."""
    decisions = dataset.compute_decisions(rule)
    if not dataset.predictions:
        return decisions, ZONE_DECISIONS
    outcome_codes = {"undecided": len(dataset.predictions.class_names)} | {
        name: code for code, name in enumerate(dataset.predictions.class_names)
    }
    predicted_classes = np.where(
        decisions == PREDICTED_POSITIVE, dataset.predictions.predicted_codes, outcome_codes["undecided"]
    )
    return np.where(decisions == UNDECIDED, UNDECIDED, predicted_classes), outcome_codes


def verify_program(
    program: Program,
    dataset: Dataset,
    rule: DecisionRule,
    columns: Mapping[str, StoredColumn],
    tolerance: float = 0,
    cause: str = "",
) -> None:
    """Raise `UnsupportedRuleError` unless `program` gives the decision of `rule` for every row of `dataset`.

    `columns` holds the stored input columns by name. Numbers within the relative `tolerance` compare as equal. `cause`
    replaces the default explanation in the error message.
    """
    expected, outcome_codes = _compute_expected_codes(dataset, rule)
    actual = Evaluator(program, columns, outcome_codes, tolerance).evaluate_expression(program.decision)
    mismatch_indices = np.flatnonzero(np.where(expected == UNDECIDED, ~np.isnan(actual), actual != expected))
    if not len(mismatch_indices):
        return
    rows_description = "some rows"
    if dataset.supports(Capability.SINGLE_ROWS):  # a sample of out-of-core data has no row numbers
        rows_description = (
            f"{format_count_with_noun(len(mismatch_indices), 'row')} (first: row "
            f"{dataset.table.get_row_number(int(mismatch_indices[0])):,})"
        )
    cause = cause or f"it cannot read every cell of {join_truncated(list(map(quote_value, columns)))} as Cutline does"
    raise UnsupportedRuleError(f"Its decision would differ from the page's in {rows_description}, because {cause}.")


def check_spreadsheet_cells(program: Program, dataset: Dataset, columns: Mapping[str, StoredColumn]) -> None:
    """Raise `UnsupportedRuleError` if a spreadsheet may parse cells of `columns` differently from `program`.

    This applies to titres in a text file, which the score scale of `dataset` identifies, and to text that only a
    spreadsheet may read as a number.
    """
    if dataset.scale.prefix and any(cells.is_delimited for cells in columns.values()):
        raise UnsupportedRuleError("A spreadsheet converts titres such as 1:20 to times when it opens a text file.")
    matched_options = {option for node in walk_nodes(program) if isinstance(node, IsIn) for option in node.options}
    for reader in find_readers(program):
        cells = columns[reader.column]
        if isinstance(reader, NumberReader) and cells.is_text:
            unparsed_texts = pc.unique(cells.texts.filter(np.isnan(cells.read_values(reader)))).to_pylist()
            unmatched_texts = (
                text
                for text in unparsed_texts
                if matched_options.isdisjoint({text.strip(" "), text.strip(" ").lower()})
            )
            if any(re.search("[0-9]|^(true|false)$", text) for text in unmatched_texts):
                raise UnsupportedRuleError(
                    f"A spreadsheet may read a number in cells of {quote_value(reader.column)} that have none for "
                    f"Cutline."
                )
