"""The source data and the precision that a translation works with, and how it reads a source column."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.io.datasets.dataset import Dataset
from cutline.io.parsing.numeric import is_missing, is_number, to_numpy
from cutline.report.codegen.cells import StoredColumn
from cutline.report.codegen.expression import (
    INFINITY_SENTINEL,
    BooleanReader,
    Branch,
    ElementReader,
    Expression,
    Predicate,
    build_conditional,
    clip_infinity,
)
from cutline.report.codegen.translation.bounds import Precision
from cutline.report.codegen.translation.matching import (
    build_category_predicates,
    build_text_predicates,
    combine_predicates,
)
from cutline.report.codegen.translation.number_formats import derive_number_reader

_MAX_LISTED_CELLS = 100  # distinct censored values; a longer list would copy the data into the generated code
_INFINITY_TEXTS = {
    INFINITY_SENTINEL: ["inf", "+inf", "infinity", "+infinity"],
    -INFINITY_SENTINEL: ["-inf", "-infinity"],
}


@dataclass(frozen=True, eq=False)
class TranslationContext:
    """The `dataset` to reproduce, its stored input `columns`, and the precision of the target language."""

    dataset: Dataset
    columns: Mapping[str, StoredColumn]
    significant_digits: int  # of a numeric literal in the target language
    number_readers: dict[str, Expression] = field(default_factory=dict)  # cache by column, valid at any precision

    def get_precision(self, dtype: np.dtype) -> Precision:
        """Return the precision with which the target language compares values of `dtype`."""
        return Precision(dtype, self.significant_digits)

    def match_categories[Result](
        self, column: str, get_result: Callable[[str], Result | None], known_texts: Sequence[str] = ()
    ) -> dict[Result, Predicate]:
        """Build a predicate for each result of `get_result` on the texts in `column` and on `known_texts`."""
        categories = self.dataset.table.read_categories(column)
        return build_category_predicates(
            self.columns[column], categories, get_result, self.significant_digits, known_texts
        )

    def build_number(self, column: str) -> Expression:
        """Build the expression that reproduces `Table.read_numbers` for `column`.

        It handles the missing codes that the file declares, censored cells and value labels.
        """
        table, cells = self.dataset.table, self.columns[column].expand_to_rows()
        numbers, declared_missing = table.read_numbers(column), table.metadata.missing_ranges.get(column, [])
        if pa.types.is_boolean(cells.array.type):
            return BooleanReader(column)
        if cells.is_list:
            return ElementReader(column, 0, 1)
        if column not in self.number_readers:
            self.number_readers[column] = derive_number_reader(column, cells, numbers)
        number = self.number_readers[column]

        value_by_word: dict[str, float | None] = {low: None for low, _ in declared_missing if isinstance(low, str)}
        value_labels = zip(numbers.scale.level_names, numbers.scale.levels, strict=False)
        value_by_word |= {label: code for label, code in value_labels if not (is_number(label) or is_missing(label))}
        censored_or_infinite_rows = np.union1d(numbers.censored_indices, np.flatnonzero(np.isinf(numbers.values)))
        if len(censored_or_infinite_rows):
            texts = StoredColumn(cells.array.take(censored_or_infinite_rows)).texts
            distinct_texts = pc.unique(texts)
            values = numbers.values[
                censored_or_infinite_rows[to_numpy(pc.index_in(distinct_texts, texts.combine_chunks()))]
            ]
            if len(distinct_texts) <= _MAX_LISTED_CELLS:
                value_by_word |= dict(zip(distinct_texts.to_pylist(), map(clip_infinity, values), strict=True))
            value_by_word |= {
                text: value
                for value in _INFINITY_TEXTS
                if value in value_by_word.values()
                for text in _INFINITY_TEXTS[value]
            }
        missing_ranges = [(float(low), float(high)) for low, high in declared_missing if not isinstance(low, str)]
        missing_predicates = self.get_precision(numbers.values.dtype).build_range_predicates(number, missing_ranges)
        return build_conditional(
            [
                *self.build_word_branches(column, value_by_word),
                *((predicate, None) for predicate in missing_predicates),
            ],
            number,
        )

    def build_word_branches(self, column: str, value_by_word: Mapping[str, float | None]) -> list[Branch]:
        """Build the branches that map each word of `value_by_word` in `column` to its value."""
        texts_by_value = defaultdict(list)
        for word, value in value_by_word.items():
            texts_by_value[value].append(word)
        cells = self.columns[column]
        return [
            (combine_predicates(build_text_predicates(column, cells, texts)), value)
            for value, texts in texts_by_value.items()
        ]
