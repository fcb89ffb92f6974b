"""Missing codes, and words that rank above or below every number."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from cutline.exceptions import join_truncated, quote_value
from cutline.io.parsing.numeric import NumericColumn, is_missing, is_number, to_numpy
from cutline.metrics.inputs.labels import (
    normalize_label,
)
from cutline.utils.number_format import parse_number


@dataclass(frozen=True)
class SpecialValues:
    """The cells of a score column that the `missing`, `lowest` and `highest` options list."""

    missing: tuple[str, ...] = ()
    lowest: tuple[str, ...] = ()
    highest: tuple[str, ...] = ()

    @property
    def missing_codes(self) -> list[float]:
        """The entries of `missing` that are numbers."""
        return [parse_number(code, "A missing code") for code in self.missing if is_number(code)]

    def substitute_values(self, numeric_column: NumericColumn) -> NumericColumn:
        """Return `numeric_column` with NaN, -inf and inf for the `missing`, `lowest` and `highest` cells."""
        numeric_column = self._substitute_words(numeric_column)
        if not self.missing:
            return numeric_column
        values = numeric_column.values
        is_missing_code = np.isin(values, np.array(self.missing_codes, values.dtype))
        return numeric_column.with_values(
            np.where(is_missing_code, np.nan, values), f"Taken as no score: {join_truncated(self.missing)}."
        )

    def _substitute_words(self, numeric_column: NumericColumn) -> NumericColumn:
        value_by_key = {
            normalize_label(word): value
            for words, value in ((self.missing, np.nan), (self.lowest, -np.inf), (self.highest, np.inf))
            for word in words
        }
        words_by_direction = {"above": self.highest, "below": self.lowest}
        for direction, ranked_words in words_by_direction.items():
            # A qPCR machine writes N/A where nothing was detected.
            if missing_tokens := list(filter(is_missing, ranked_words)):
                blank_score = value_by_key[normalize_label(missing_tokens[0])]
                values = np.where(np.isnan(numeric_column.values), blank_score, numeric_column.values)
                values[numeric_column.unreadable_indices] = np.nan
                numeric_column = numeric_column.with_values(
                    values, f"Ranked {direction} every number: each blank or missing score."
                )
        if not (value_by_key and len(numeric_column.unreadable_indices)):
            return numeric_column
        unique_texts = pc.unique(numeric_column.unreadable_texts)
        keys = list(map(normalize_label, unique_texts.to_pylist()))
        text_indices = to_numpy(pc.index_in(numeric_column.unreadable_texts, unique_texts))
        word_values = np.array([value_by_key.get(key, np.nan) for key in keys])
        values = numeric_column.values.copy()
        values[numeric_column.unreadable_indices] = word_values[text_indices]
        numeric_column = replace(numeric_column, values=values).without_unreadable(
            np.array([key in value_by_key for key in keys])[text_indices]
        )
        for direction, ranked_words in words_by_direction.items():
            if matched_words := [quote_value(word) for word in ranked_words if normalize_label(word) in keys]:
                numeric_column = numeric_column.with_values(
                    values, f"Ranked {direction} every number: {join_truncated(matched_words)}."
                )
        return numeric_column
