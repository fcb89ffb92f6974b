"""Options that control how data is read. An omitted option is inferred, or reported as ambiguous."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cutline import tasks
from cutline.exceptions import InputError, quote_value
from cutline.io.count_matrix import normalize_matrix
from cutline.io.layout import csv_reader
from cutline.io.layout.dialect import SEPARATOR_NAMES, SEPARATORS
from cutline.metrics.curves.threshold_sweep import get_comparison_operator
from cutline.metrics.inputs.labels import normalize_label
from cutline.options import (
    BOOLEAN_TYPE,
    COLUMN_FLAGS,
    OptionFlag,
    OptionSet,
    OptionType,
    declare_option,
    make_choice_type,
    make_integer_type,
    make_text_type,
)
from cutline.utils.text import clean_text, normalize_name

# The options that control how the cells of one score column are parsed.
SCORE_PARSING_OPTIONS = ("confidence_in", "element", "order", "missing", "highest", "lowest")
# The values of `as_is` that apply to every score column.
ROW_LEVEL_AS_IS_VALUES = ("count", "models", "patients", "NA", "blanks")


MATRIX_TYPE = OptionType("tp=N,fp=N,fn=N,tn=N", normalize_matrix)


def _parse_element(value: Any, option_name: str) -> str:
    if not re.fullmatch(r"[1-9]\d{0,3}(-[1-9]\d{0,3})?", str(value)):
        raise InputError(
            f"{option_name} must be a position in the list, counted from 1, or a difference such as 2-1, not "
            f"{quote_value(value)}."
        )
    return str(value)


def format_order(levels: Sequence[object]) -> str:
    """Format the ordinal `levels` as one CSV line, the value of the `order` option."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(levels)
    return buffer.getvalue()


def _split_levels(order: str) -> list[str]:
    levels, _ = next(csv_reader.parse_rows([order]))
    return list(map(clean_text, levels))


def _parse_order(value: Any, option_name: str) -> str:
    levels = _split_levels(" ".join(str(value).split()))
    if len(levels) < 2 or "" in levels or len(set(map(normalize_label, levels))) < len(levels):
        raise InputError(f"{option_name} must list two or more different grades, lowest first, such as neg,trace,1+.")
    return format_order(levels)


def _parse_direction(value: Any, option_name: str) -> bool:
    return bool(value == "<=" if value in ("<=", ">=") else BOOLEAN_TYPE.parser(value, option_name))


@dataclass(frozen=True, kw_only=True, repr=False)
class FormatOptions(OptionSet):
    """Options for parsing a file into a table."""

    sheet: str | None = declare_option(make_text_type("NAME"), "The workbook's sheet.", flags=OptionFlag.PRIVATE)
    header_row: int | None = declare_option(make_integer_type(0, 10**6), "Counted from 1; 0 for no header.")
    separator: str | None = declare_option(
        make_choice_type(*SEPARATORS, aliases=SEPARATOR_NAMES | {"\\t": "tab"}), "Between cells."
    )
    decimal: str | None = declare_option(make_choice_type(".", ","), "The decimal mark.")
    encoding: str | None = declare_option(make_text_type("NAME"), "Such as utf-8 or cp1250.")


@dataclass(frozen=True, kw_only=True, repr=False)
class ColumnOptions(OptionSet):
    """Options for selecting and interpreting a table's columns and rows."""

    score: str | None = declare_option(
        make_text_type("COL"), "Score column. Repeat to compare; the first is the main one.", None, COLUMN_FLAGS
    )
    label: str | None = declare_option(make_text_type("COL"), "True-class column.", flags=COLUMN_FLAGS)
    predicted: str | None = declare_option(
        make_text_type("COL"), "Predicted labels, in place of a score.", flags=COLUMN_FLAGS
    )
    class_score: tuple[str, ...] = declare_option(
        make_text_type("CLASS=COL"), "The column with one class's score.", (), OptionFlag.PRIVATE
    )
    matrix: str | None = declare_option(
        MATRIX_TYPE, "Four counts, in place of FILE. Repeat to compare; the first is the main one."
    )
    positive: tuple[str, ...] = declare_option(
        make_text_type("VALUE"), "A label of the class to find.", (), OptionFlag.PRIVATE
    )
    negative: tuple[str, ...] = declare_option(
        make_text_type("VALUE"), "With it, other labels are left out.", (), OptionFlag.PRIVATE
    )
    lower_is_positive: bool = declare_option(
        OptionType("", _parse_direction, get_comparison_operator),
        "The rule becomes score <= threshold.",
        False,
        query_name="rule",
    )
    where: tuple[str, ...] = declare_option(make_text_type("COL=VALUE"), "Use only these rows.", (), OptionFlag.PRIVATE)
    count: str | None = declare_option(
        make_text_type("COL"), "Each row stands for that many cases.", flags=COLUMN_FLAGS
    )
    weight: str | None = declare_option(make_text_type("COL"), "Sampling weights.", flags=COLUMN_FLAGS)
    weights_by_class: bool = declare_option(
        BOOLEAN_TYPE, "Each class was sampled separately, as in a case-control study.", False
    )
    amount: str | None = declare_option(
        make_text_type("COL"), "Each row's amount. A cost written with % is a share of it.", flags=COLUMN_FLAGS
    )
    cluster: str | None = declare_option(
        make_text_type("COL"), "Rows that share this value are one patient's.", flags=COLUMN_FLAGS
    )
    independent: bool = declare_option(BOOLEAN_TYPE, "Treat every row as its own, whatever names a patient.", False)
    first_row_only: bool = declare_option(BOOLEAN_TYPE, "Keep only each patient's first usable row.", False)
    other_people: bool = declare_option(
        BOOLEAN_TYPE, "The test cases' patients only share the other patients' numbers.", False
    )
    class_column: tuple[str, ...] = declare_option(
        make_text_type("COL"), "A column of one class's scores; with --score, counts.", (), COLUMN_FLAGS
    )
    confidence_in: str | None = declare_option(
        make_text_type("COL"), "The score is the probability of the class named here.", flags=COLUMN_FLAGS
    )
    element: str | None = declare_option(
        OptionType("N", _parse_element), "Which number of a list is the score, from 1; or 2-1."
    )
    order: str | None = declare_option(OptionType("A,B,C", _parse_order), "The score's grades, from lowest to highest.")
    missing: tuple[str, ...] = declare_option(
        make_text_type("VALUE"), 'A code that means "no score", such as -999.', ()
    )
    highest: tuple[str, ...] = declare_option(make_text_type("TEXT"), "A word that ranks above every number.", ())
    lowest: tuple[str, ...] = declare_option(make_text_type("TEXT"), "A word that ranks below every number.", ())
    as_is: tuple[str, ...] = declare_option(
        make_text_type("WHAT"), "Answers a question with no, as its message says.", ()
    )
    skip_unreadable: bool = declare_option(BOOLEAN_TYPE, "Leave out, and count, rows that cannot be read.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "where", tuple(filter(None, self.where)))  # "" overrides a study's filter with none

    @property
    def outcome_key(self) -> tuple[object, ...]:
        """The label column, classes and row filter. Options derived from the data expire when this changes."""
        return self.label, frozenset(self.positive), frozenset(self.negative), self.where

    def has_swapped_classes(self, other_options: ColumnOptions) -> bool:
        """Return whether the outcome is that of `other_options` with positive and negative classes swapped."""
        return (
            self.outcome_key
            == replace(
                other_options.extract_options(ColumnOptions),
                positive=other_options.negative,
                negative=other_options.positive,
            ).outcome_key
        )

    @property
    def columns(self) -> tuple[str | None, ...]:
        """The names of the columns that have a role, with None for each unset role."""
        attribute_columns = self.count, self.weight, self.amount, self.cluster
        return (
            self.score,
            self.predicted,
            self.label,
            *attribute_columns,
            *self.class_column,
            *self.class_scores.values(),
        )

    @property
    def class_scores(self) -> dict[str, str]:
        """The score column of each class. A pair is split at its last "=", as a class such as <=50K has one."""
        return {class_name: column for class_name, _, column in (pair.rpartition("=") for pair in self.class_score)}

    @property
    def is_multiclass(self) -> bool:
        """Whether the problem is multiclass. Valid only after loading, which sets `positive` for binary data."""
        return bool(self.class_score or self.predicted or self.confidence_in) and not self.positive

    @property
    def task(self) -> tasks.Task:
        """The kind of problem. Valid only after loading, which sets `positive` for binary data."""
        if self.matrix:
            return tasks.COUNT_MATRIX
        if self.is_multiclass:
            return tasks.MULTICLASS_PREDICTED_LABELS if self.predicted else tasks.MULTICLASS
        return tasks.BINARY_PREDICTED_LABELS if self.predicted else tasks.BINARY

    @property
    def score_key(self) -> tuple[str, ...]:
        """The normalized column names and list element that identify the score to which thresholds apply."""
        if self.score or self.predicted:
            element_suffix = [self.element] if self.class_score and self.element else []
            return tuple(map(normalize_name, [self.score or self.predicted or "", *element_suffix]))
        return tuple(map(normalize_name, [*self.class_scores.values(), *self.class_column]))

    @property
    def ordinal_levels(self) -> list[str]:
        """The levels in `order`, from lowest to highest."""
        return _split_levels(self.order or "")

    def adapt_to_new_data(self) -> ColumnOptions:
        """Return the column options for another dataset, kept multiclass even if it has only two classes."""
        column_options = self.extract_options(ColumnOptions)
        needs_no_override = self.class_score or not self.is_multiclass or "many" in self.as_is
        return column_options if needs_no_override else replace(column_options, as_is=(*self.as_is, "many"))

    def build_appended_option(self, option_name: str, *new_values: str) -> dict[str, tuple[str, ...]]:
        """Return an update that appends `new_values` to the repeatable option `option_name`."""
        return {option_name: (*getattr(self, option_name), *new_values)}


@dataclass(frozen=True, kw_only=True, repr=False)
class ReadOptions(FormatOptions, ColumnOptions):
    """The format options and column options combined."""
