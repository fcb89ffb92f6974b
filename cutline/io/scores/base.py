"""The base classes of score expressions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self, override

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io.parsing.numeric import NumericColumn
from cutline.io.scores.special_values import SpecialValues
from cutline.io.tables.base import Table
from cutline.utils.arrays import Array


class ScoreExpression(ABC):
    """An immutable definition of how columns become a score, resolved once from the options and the data.

    Loading and prediction evaluate it, and `cutline.report.codegen` translates it to source code.
    """

    @property
    @abstractmethod
    def input_columns(self) -> dict[str, bool]:
        """The names of the columns that are read, each mapped to whether it is categorical."""

    @property
    def name(self) -> str:
        """The display name of the score."""
        return next(iter(self.input_columns))

    @abstractmethod
    def evaluate(self, table: Table) -> NumericColumn:
        """Compute the score of each row of `table`. It is NaN where an input is missing or unreadable."""

    def bind_array(self, values: Any) -> tuple[Self, dict[str, Any]]:
        """Return an expression that reads the array `values`, and the columns of `values` by name."""
        return self, {self.name: values}


@dataclass(frozen=True)
class ColumnScore(ScoreExpression):
    """A score that is read from one column, in which some cells may have a special meaning."""

    column: str
    special_values: SpecialValues

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return {self.column: False}

    @override
    def evaluate(self, table: Table) -> NumericColumn:
        return self.special_values.substitute_values(self._read_column(table))

    @abstractmethod
    def _read_column(self, table: Table) -> NumericColumn:
        """Read the column from `table`, without substituting the special values."""


@dataclass(frozen=True, eq=False)
class PredictedClasses:
    """Each row's predicted class, and the confidence in it."""

    codes: Array  # an index into the class names, or NO_CLASS
    confidence: NumericColumn
    class_scores: tuple[tuple[str, NumericColumn], ...] = ()  # each scored class's column name and scores


@dataclass(frozen=True)
class MulticlassScore(ScoreExpression):
    """A score that is the confidence in a prediction of one of `class_names`."""

    class_names: tuple[str, ...]

    @abstractmethod
    def predict_classes(self, table: Table) -> PredictedClasses:
        """Compute the predicted class and the confidence of each row of `table`."""

    @override
    def evaluate(self, table: Table) -> NumericColumn:
        return self.predict_classes(table).confidence

    @override
    def bind_array(self, values: Any) -> tuple[Self, dict[str, Any]]:
        raise InputError(f"Give a table with the columns {join_truncated(list(map(quote_value, self.input_columns)))}.")
