"""Evaluate an expression tree on the source columns, with the semantics of the generated code."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.io.parsing.numeric import to_numpy
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import (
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
    ScoreReference,
    TextReader,
    find_readers,
    walk_nodes,
)
from cutline.utils.arrays import Array

_OPERATORS = {">=": np.greater_equal, "<=": np.less_equal, "<": np.less}


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A vectorized interpreter of a `Program`.

    Values are float64, with NaN for missing. A string result is encoded as its value in `outcome_codes`.
    """

    program: Program
    columns: Mapping[str, StoredColumn]
    outcome_codes: Mapping[str, int]
    tolerance: float = 0  # the maximum relative difference at which the target language treats two numbers as equal
    is_per_distinct_value: bool = False  # whether results are per distinct value of one column, instead of per row

    @cached_property
    def _score(self) -> Any:
        return self.evaluate_expression(self.program.score)

    def evaluate_expression(self, node: Expression) -> Any:
        """Evaluate the expression `node`, and return an array of results, or a scalar if it is constant."""
        match node:
            case Conditional() if not self.is_per_distinct_value and (cells := self._find_categorical_input(node)):
                results = replace(self, is_per_distinct_value=True).evaluate_expression(node)
                return self._expand_to_rows(cells, results)
            case Conditional(branches, default_result):
                results = self.evaluate_expression(default_result)
                for predicate, value in reversed(branches):
                    results = np.where(self._evaluate_predicate(predicate), self.evaluate_expression(value), results)
                return results
            case (
                NumberReader(column)
                | BooleanReader(column)
                | TextReader(column)
                | DateReader(column)
                | ElementReader(column)
            ):
                return self._expand_to_rows(self.columns[column], self.columns[column].read_values(node))
            case ScoreReference():
                return self._score
            case Difference(left, right):
                return self.evaluate_expression(left) - self.evaluate_expression(right)
            case Maximum(operands):
                return reduce(np.maximum, map(self.evaluate_expression, operands))
            case ArgMaxName(maximum, names):
                is_maximum_masks = [
                    self._are_equal(self.evaluate_expression(operand), self._score) for operand in maximum.operands
                ]
                return np.select(is_maximum_masks, [self.evaluate_expression(name) for name in names], np.nan)
            case BandLookup(value, edges, band_results, default):
                values = self.evaluate_expression(value)
                lowered_edges = np.array(edges) - self.tolerance * np.abs(edges)
                return np.where(
                    np.isnan(values), default, np.take(band_results, lowered_edges.searchsorted(values, "right"))
                )
            case str():
                return float(self.outcome_codes[node])
        return np.nan if node is None else float(node)

    def _evaluate_predicate(self, node: Predicate) -> Any:
        match node:
            case IsMissing(value):
                return np.isnan(self.evaluate_expression(value))
            case IsIn(TextReader(column) as reader, options):
                cells = self.columns[column]
                return self._expand_to_rows(cells, to_numpy(pc.is_in(cells.read_values(reader), pa.array(options))))
            case IsIn(value, options):
                values = self.evaluate_expression(value)
                return reduce(np.logical_or, (self._are_equal(values, option) for option in options))
            case Comparison(value, operator, threshold):
                return self._compare_values(
                    self.evaluate_expression(value), operator, self.evaluate_expression(threshold)
                )
            case Between(value, low, high):
                values = self.evaluate_expression(value)
                return self._compare_values(values, ">=", low) & self._compare_values(values, "<=", high)
            case AnyOf(predicates):
                return reduce(np.logical_or, map(self._evaluate_predicate, predicates))

    def _compare_values(self, values: Any, operator: str, threshold: Any) -> Any:
        margin = self.tolerance * np.abs(threshold)
        return _OPERATORS[operator](values, threshold + margin if operator == "<=" else threshold - margin)

    def _are_equal(self, values: Any, other_values: Any) -> Any:
        return self._compare_values(values, ">=", other_values) & self._compare_values(values, "<=", other_values)

    def _find_categorical_input(self, node: Conditional) -> StoredColumn | None:
        """Return the column that `node` reads, if it reads only one and that column is dictionary-encoded."""
        column_names = {reader.column for reader in find_readers(node)}
        if len(column_names) != 1 or ScoreReference() in walk_nodes(node):
            return None
        cells = self.columns[column_names.pop()]
        return None if cells.indices is None else cells

    def _expand_to_rows(self, cells: StoredColumn, values: Array) -> Array:
        return values if self.is_per_distinct_value or cells.indices is None else values.take(cells.indices)
