"""Scores from a column of ordered grades."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pyarrow as pa

from cutline.io.parsing.numeric import MISSING_NUMBER_TOKENS, NumericColumn
from cutline.io.parsing.ordinal import build_ordinal_scale
from cutline.io.scores.base import ColumnScore
from cutline.io.tables.base import Table
from cutline.metrics.inputs.labels import normalize_label


@dataclass(frozen=True)
class OrdinalScore(ColumnScore):
    """The level of each cell's grade."""

    grades: tuple[str, ...]  # from lowest to highest

    @property
    @override
    def input_columns(self) -> dict[str, bool]:
        return {self.column: True}

    @override
    def _read_column(self, table: Table) -> NumericColumn:
        categories, scale = table.read_categories(self.column), build_ordinal_scale(self.grades)
        level_by_key = dict(zip(map(normalize_label, self.grades), scale.levels, strict=True))
        unreadable_indices = np.flatnonzero(
            categories.map_keys(lambda key: key not in level_by_key and key not in MISSING_NUMBER_TOKENS)
        )
        return NumericColumn(
            categories.map_keys(lambda key: level_by_key.get(key, np.nan), float),
            unreadable_indices,
            pa.array(categories.texts).take(categories.codes[unreadable_indices]),
            scale=scale,
            notes=(f"The grades rise as {', '.join(self.grades)}.",),
        )
