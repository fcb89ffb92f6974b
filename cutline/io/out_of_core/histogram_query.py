"""Build the out-of-core query that aggregates cases into score bins, and later refines those bins.

A bin is a decimal interval such as [0.3505, 0.351), so scores of any magnitude get the same relative precision, and a
round threshold falls on a bin edge. A bin's key combines the score's decade (power of ten) and its leading digits.
Dropping digits gives a coarser bin.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import narwhals as nw
import numpy as np

from cutline.exceptions import InputError, quote_value
from cutline.io.options import ColumnOptions
from cutline.io.parsing.numeric import MISSING_NUMBER_TOKENS, is_number
from cutline.io.tables.base import Table
from cutline.metrics.inputs.grouping import PERIODS
from cutline.utils.arrays import Array
from cutline.utils.number_format import parse_number

# Bin widths, in units of the scaled mantissa. With EXACT_STEP, each distinct score is its own bin.
EXACT_STEP, FINEST_STEP, INITIAL_STEP, COARSEST_STEP = 0, 10, 10**9, 10**12
# States of a count, weight or amount. Zero weights and negative counts or amounts are aggregated separately.
STATE_MISSING, STATE_SEPARATE, STATE_INVALID = 1, 2, 3
_MANTISSA_SCALE = 2e12  # multiplies a score's mantissa to give its integer digits
_MAX_FILTER_RANGES = 24
# The bins to split: their step, their keys, and the ranges of oriented scores that contain them.
type ParentBins = tuple[int, Array, Sequence[tuple[float, float]]]


class HistogramQuery:
    """A Narwhals query that groups a lazy frame by score bin, label and any extra columns."""

    def __init__(
        self,
        frame: Any,
        sample_table: Table,
        column_options: ColumnOptions,
        extra_columns: dict[str, tuple[str | None, ...]],
    ) -> None:
        """Prepare a query of `frame` for the columns in `column_options`.

        `sample_table` holds the first rows and the normalized column names. `extra_columns` maps each additional
        grouping column to its band specifications.
        """
        self._sample_table, self._column_options, self._frame, self._schema = (
            sample_table,
            column_options,
            frame,
            frame.collect_schema(),
        )
        self.is_float32 = (
            bool(column_options.score) and self._schema[self._get_native_name(column_options.score or "")] == nw.Float32
        )
        magnitudes = (
            np.abs(sample_table.read_numbers(column_options.score).values, dtype=float)
            if column_options.score
            else np.ones(1)
        )
        magnitudes = np.append(magnitudes[(magnitudes > 1e-290) & (magnitudes < 1e290)], 1)
        # The few scores below this decade share its bins. Otherwise most bins would hold scores near 0.
        self._min_decade = math.floor(math.log10(np.quantile(magnitudes, 0.1)))
        self.decade_count = len(np.unique(np.maximum(np.floor(np.log10(magnitudes)), self._min_decade)))
        self.attribute_roles = [role for role in ("count", "weight", "amount") if getattr(column_options, role)]
        self.notes: list[str] = []
        self.group_expressions = {
            name: self._build_group_expression(name, bands) for name, bands in extra_columns.items()
        }
        self.group_expressions |= {
            name: nw.col(self._get_native_name(name))
            for name in (column_options.label, column_options.predicted)
            if name
        }

    def _get_native_name(self, name: str) -> str:
        return str(self._schema.names()[self._sample_table.get_column_index(name)])

    def _build_numeric_expression(self, name: str) -> Any:
        """Cast column `name` to float, with null for missing values. Any other non-numeric cell fails the query."""
        column, dtype = nw.col(self._get_native_name(name)), self._schema[self._get_native_name(name)]
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            text = column.cast(nw.String).str.strip_chars()
            text = text.str.replace_all(",", ".", literal=True) if self._has_decimal_commas(name) else text
            missing_markers = MISSING_NUMBER_TOKENS | {marker.lower() for marker in self._column_options.missing}
            column = nw.when(~text.str.to_lowercase().is_in(sorted(missing_markers))).then(text)
        return column.cast(nw.Float64).fill_nan(None)

    def _has_decimal_commas(self, name: str) -> bool:
        """Return whether the sample of column `name` uses decimal commas.

        The query engine casts only plain numbers, so raise `InputError` if its cast of a sampled cell would differ from
        the parsed value.
        """
        numeric_column, cells = (
            self._sample_table.read_numbers(name),
            self._sample_table.read_raw_column(name).to_pylist(),
        )
        for value, cell in zip(numeric_column.values.tolist(), cells, strict=True):
            try:
                is_plain = math.isnan(value) or float(str(cell).replace(",", ".")) == value
            except ValueError:
                is_plain = False
            if not is_plain:
                raise InputError(
                    f"Data read through DuckDB, Polars or Spark needs plain numbers, but {quote_value(name)} holds "
                    f"{quote_value(cell)}."
                )
        return any("," in str(cell) for cell in cells)

    def _build_group_expression(self, name: str, bands: tuple[str | None, ...]) -> Any:
        """Map each value of column `name` to a representative that is in the same group under all `bands`."""
        column = nw.col(self._get_native_name(name))
        if None in bands:
            return column
        if any(band_spec in PERIODS for band_spec in bands):
            if time_zone := getattr(self._schema[self._get_native_name(name)], "time_zone", None):
                self.notes.append(f"The engine dates {name} in the time zone {time_zone}.")
            day = column.cast(nw.String).str.strip_chars().str.slice(0, 10)
            if {"day", "week"} & set(bands):
                return day
            first_of_month = nw.concat_str(day.str.slice(0, 8), nw.lit("01"))
            return nw.when(day.str.contains(r"^\d{4}-\d\d-\d\d")).then(first_of_month).otherwise(day)
        edges = sorted({float(edge) for band_spec in bands for edge in (band_spec or "").split(",")})
        stored_type = np.float32 if self._schema[self._get_native_name(name)] == nw.Float32 else float
        number = self._build_numeric_expression(name)
        band_start: Any = nw.when(~number.is_null()).then(-1e300)
        for edge in edges:
            band_start = nw.when(number >= float(stored_type(edge))).then(edge).otherwise(band_start)
        return band_start

    def _build_bin_key(self, step: int) -> Any:
        if step == EXACT_STEP:
            return nw.col("level")
        return (
            nw.col("sign") * (nw.col("decade") - self._min_decade) * (20 * _MANTISSA_SCALE / step)
            + (nw.col("digits") / step).floor()
        )

    def _select_columns(self) -> Any:
        column_options, oriented_score = self._column_options, nw.lit(0.0, nw.Float64)
        if column_options.score:
            oriented_score = self._build_numeric_expression(column_options.score)
            for missing_code in (
                parse_number(missing_code, "A missing code")
                for missing_code in column_options.missing
                if is_number(missing_code)
            ):
                oriented_score = nw.when(
                    oriented_score != float(np.float32(missing_code) if self.is_float32 else missing_code)
                ).then(oriented_score)
        return self._frame.select(
            **{f"by {index}": column for index, column in enumerate(self.group_expressions.values())},
            **{role: self._build_numeric_expression(getattr(column_options, role)) for role in self.attribute_roles},
            level=oriented_score * -1.0 if column_options.lower_is_positive else oriented_score,
        )

    def _add_digit_columns(self, rows: Any) -> Any:
        oriented_score, magnitude = nw.col("level"), nw.col("size")
        sign = nw.when(oriented_score < 0).then(-1.0).otherwise(nw.when(oriented_score >= 0).then(1.0)).cast(nw.Float64)
        rows = rows.with_columns(sign=sign, size=oriented_score.abs().clip(None, 1e300))
        rows = rows.with_columns(decade=magnitude.clip(2 * 10.0**self._min_decade).log(10).floor().cast(nw.Float64))
        # Round to nearest, so that 2.01 falls in the bin that starts at 2.01 although its float is slightly smaller.
        reliable_scale = 1e6 if self.is_float32 else _MANTISSA_SCALE
        digits = (magnitude * (nw.col("decade") * -math.log(10)).exp() * reliable_scale + 0.5).floor() * (
            _MANTISSA_SCALE / reliable_scale
        )
        return rows.with_columns(digits=nw.col("sign") * digits)

    def _build_state_expressions(self) -> dict[str, Any]:
        count, weight, amount = map(nw.col, ("count", "weight", "amount"))
        conditions_by_role = {
            "count": (count < 0, (count >= 0) & (count <= 2.0**53) & (count == count.floor())),
            "weight": (weight == 0, (weight == 0) | weight.is_between(1e-30, 1e30)),
            "amount": (amount < 0, amount.abs() <= 1e30),
        }
        return {
            f"{role} state": nw.when(nw.col(role).is_null())
            .then(STATE_MISSING)
            .otherwise(nw.when(is_valid).then(is_separate.cast(nw.Int32) * STATE_SEPARATE).otherwise(STATE_INVALID))
            for role, (is_separate, is_valid) in conditions_by_role.items()
            if role in self.attribute_roles
        }

    def _build_sum_terms(self) -> dict[str, Any]:
        case_count = nw.col("count").fill_null(1.0) if "count" in self.attribute_roles else nw.lit(1.0, nw.Float64)
        total_weight = case_count * nw.col("weight") if "weight" in self.attribute_roles else case_count
        terms_by_role = {
            "count": {"cases": case_count},
            "weight": {"mass": total_weight, "squares": total_weight * nw.col("weight")},
            "amount": {"amounts": total_weight * nw.col("amount")},
        }
        return {name: term for role in self.attribute_roles for name, term in terms_by_role[role].items()}

    def aggregate_bins(self, step: int, parent_bins: ParentBins | None = None) -> Any:
        """Return a lazy frame of the row count, score range and sums in each bin of width `step`.

        `parent_bins` restricts the query to some coarser bins.
        """
        rows = self._select_columns()
        if parent_bins:
            parent_step, parent_keys, score_ranges = parent_bins
            score_ranges = (
                score_ranges if len(score_ranges) <= _MAX_FILTER_RANGES else [(score_ranges[0][0], score_ranges[-1][1])]
            )
            rows = rows.filter(reduce(operator.or_, (nw.col("level").is_between(*bounds) for bounds in score_ranges)))
            rows = self._add_digit_columns(rows).filter(
                self._build_bin_key(parent_step).cast(nw.Int64).is_in(parent_keys.astype(np.int64).tolist())
            )
        else:
            rows = self._add_digit_columns(rows)
        states, sum_terms = self._build_state_expressions(), self._build_sum_terms()
        rows = rows.with_columns(key=self._build_bin_key(step), **states, **sum_terms)
        return rows.group_by("key", *(f"by {index}" for index in range(len(self.group_expressions))), *states).agg(
            nw.len().alias("rows"),
            nw.col("level").min().alias("lowest"),
            nw.col("level").max().alias("highest"),
            *(nw.col(name).sum() for name in sum_terms),
        )
