"""Aggregate out-of-core data into a score histogram, and expose it to the loader as a `Table`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, quote_value
from cutline.io.options import ColumnOptions, FormatOptions
from cutline.io.out_of_core import histogram_query
from cutline.io.parsing.categorical import cast_to_text, encode_categories
from cutline.io.parsing.clusters import find_cluster_column
from cutline.io.parsing.numeric import NumericColumn, to_numpy
from cutline.io.sources.lazy import LazySource
from cutline.io.tables.arrow import ColumnarTable
from cutline.io.tables.base import Table
from cutline.io.tables.row_filter import compute_filter_masks, record_filter_exclusions, resolve_conditions
from cutline.metrics.curves.from_arrays import MAX_CASES, MAX_LABELS, PRECISION_LOSS_MESSAGE, VALID_VALUE_DESCRIPTIONS
from cutline.metrics.curves.score_bins import UnresolvedBins, format_needs_rows_message
from cutline.metrics.inputs.categorical import CategoricalColumn
from cutline.utils.arrays import Array

MAX_FETCHED_ROWS = 1_000_000  # approximate limit on the rows of one refinement query's result
_ROW_LEVEL_OPTIONS = (
    "class_score",
    "class_column",
    "confidence_in",
    "element",
    "order",
    "highest",
    "lowest",
    "cluster",
    "first_row_only",
)
_MAX_DECADES = 12  # orders of magnitude that the scores may span at the default bin width
_NEIGHBOR_BIN_COUNT = 4  # bins also refined on each side of a requested bin, as the next iteration often needs them
_MAX_CACHED_HISTOGRAMS = 3
MAX_INITIAL_ROWS, _MAX_REFINEMENT_ROWS = 500_000, 20_000_000
_TOO_MANY_GROUPS_MESSAGE = (
    "There are too many labels and groups to aggregate the scores by. Divide the groups into bands, or choose other "
    "columns."
)


class SampleTable(ColumnarTable):
    """The first rows of a lazy source, from which the column roles are inferred."""

    source: LazySource

    def __init__(self, source: LazySource, format_options: FormatOptions) -> None:
        if specified_options := format_options.to_texts():
            raise InputError(
                f"The engine reads this data itself, so {min(specified_options).replace('_', ' ')} does not apply."
            )
        first_rows = source.sample_rows
        super().__init__(
            source,
            format_options,
            first_rows.schema.names,
            lambda batch_size: iter(first_rows.to_batches(batch_size)),
            first_rows.select,
        )
        self.metadata.format_details.append("counted in bins where it lies")
        self._full_category_cache: dict[int, CategoricalColumn] = {}

    @override
    def read_categories(self, name: str) -> CategoricalColumn:
        """Return the sample's categories for the column `name`, with texts and row counts from the entire source.

        The sample alone may be unrepresentative, because the source may be sorted.
        """
        column_index, sample_categories = self.get_column_index(name), super().read_categories(name)
        if column_index not in self._full_category_cache:
            count_query = (
                self.source.frame.select(value=nw.nth(column_index))
                .group_by("value")
                .agg(nw.len())
                .head(MAX_LABELS + 1)
            )
            value_counts = self.source.collect_frame(count_query, "Counting the labels")
            all_categories, row_count_by_text = (
                encode_categories(value_counts["value"], name),
                dict.fromkeys(sample_categories.texts, 0),
            )
            for code, row_count in zip(all_categories.codes.tolist(), value_counts["len"].to_pylist(), strict=True):
                row_count_by_text[all_categories.texts[code]] = (
                    row_count_by_text.get(all_categories.texts[code], 0) + row_count
                )
            self._full_category_cache[column_index] = replace(
                sample_categories, texts=list(row_count_by_text), row_counts=list(row_count_by_text.values())
            )
        return self._full_category_cache[column_index]

    @override
    def aggregate_rows(self, column_options: ColumnOptions) -> Table:
        return self.get_histogram(column_options).table

    def get_histogram(self, column_options: ColumnOptions) -> ScoreHistogram:
        """Return the histogram for `column_options`, querying the engine unless the source has it cached."""
        source = self.source
        extra_columns = {
            self.column_names[self.get_column_index(name)]: bands
            for name, bands in source.extra_columns.items()
            if self.has_column(name)
        }
        cache_key = (column_options.without_options("positive", "negative", "as_is"), tuple(extra_columns.items()))
        histogram: ScoreHistogram = (
            source.histograms.pop(cache_key, None) or _BinReader(self, column_options, extra_columns).read_histogram()
        )
        source.histograms[cache_key] = histogram
        for stale_key in list(source.histograms)[:-_MAX_CACHED_HISTOGRAMS]:
            del source.histograms[stale_key]
        return histogram


class BinnedTable(Table):
    """A table with one row per combination of score bin, label and group.

    It has all the source's column names, but holds data only for the columns in use.
    """

    def __init__(self, sample_table: SampleTable, columns: dict[str, Any], values_by_role: dict[str, Array]) -> None:
        sample = list(map(list, zip(*sample_table.sample.values(), strict=True)))
        super().__init__(
            sample_table.source,
            sample_table.format_options,
            list(sample_table.metadata.original_names.values()),
            sample,
            1,
        )
        self._sample_table, self._column_by_index = (
            sample_table,
            {sample_table.get_column_index(name): column for name, column in columns.items()},
        )
        self._values_by_role, self.metadata.format_details, self.has_more_rows = (
            values_by_role,
            sample_table.metadata.format_details,
            False,
        )

    @override
    def read_numbers_for_role(self, role: str, name: str) -> NumericColumn:
        return NumericColumn(self._values_by_role[role])

    @property
    @override
    def original_table(self) -> Table:
        return self._sample_table

    @override
    def _read_arrow_columns(self, numeric_indices: list[int], categorical: list[int], raw: list[int]) -> dict[int, Any]:
        if missing_indices := {*numeric_indices, *categorical, *raw} - self._column_by_index.keys():
            raise InputError(
                f"Column {quote_value(self.column_names[min(missing_indices)])} has too many distinct values to "
                f"group by. Divide it into bands.",
                "bands",
            )
        return {
            index: pa.chunked_array([self._column_by_index[index]]) for index in (*numeric_indices, *categorical, *raw)
        }

    @override
    def _iter_arrow_batches(self) -> Iterator[Any]:
        raise InputError(format_needs_rows_message("A list of cases"))

    @override
    def _check_precision(self, values: Array, column_index: int) -> None:
        is_integer = pa.types.is_integer(self._sample_table.read_raw_column(self.column_names[column_index]).type)
        if is_integer and np.fmax.reduce(np.abs(values), initial=0) > MAX_CASES:
            raise InputError(f"Column {quote_value(self.column_names[column_index])} {PRECISION_LOSS_MESSAGE}")

    @override
    def are_header_rows(self, row_indices: Array) -> Array:
        return np.zeros(len(row_indices), bool)

    are_blank_rows = are_header_rows


class _BinReader:
    """Runs the queries that count the rows of a lazy source by score bin, label and group."""

    def __init__(
        self, sample_table: SampleTable, column_options: ColumnOptions, extra_columns: dict[str, tuple[str | None, ...]]
    ) -> None:
        if unsupported_options := [name for name in column_options.to_texts() if name in _ROW_LEVEL_OPTIONS]:
            raise InputError(format_needs_rows_message(f"The option {unsupported_options[0]}"))
        self.sample_table, self.column_options, self.warnings = (
            sample_table,
            column_options,
            _check_independence(sample_table, column_options),
        )
        # Parsing rejects a label column that has as many distinct values as an identifier.
        sample_table.load_columns(
            categorical=[name for name in (column_options.label, column_options.predicted) if name]
        )
        extra_columns = {
            name: bands
            for name, bands in extra_columns.items()
            if None not in bands or _has_low_cardinality(sample_table, name)
        }
        self.conditions = resolve_conditions(sample_table, column_options)
        extra_columns |= dict.fromkeys(self.conditions, (None,))
        self.query = histogram_query.HistogramQuery(
            sample_table.source.frame, sample_table, column_options, extra_columns
        )
        self._has_groups = bool(extra_columns)

    def read_histogram(self) -> ScoreHistogram:
        """Count all the rows in bins of the initial width, which is larger with groups or a wide score range."""
        decade_count = self.query.decade_count
        exponent = min(2, self._has_groups + (decade_count > _MAX_DECADES) + (decade_count > 10 * _MAX_DECADES))
        step = int(histogram_query.INITIAL_STEP * 10**exponent)
        while (aggregates := self._run_query(step, None, MAX_INITIAL_ROWS * (4 if self._has_groups else 1))) is None:
            step *= 10  # the sample was not representative, so retry with wider bins
            if step > histogram_query.COARSEST_STEP:
                raise InputError(_TOO_MANY_GROUPS_MESSAGE)
        excluded_count = blank_count = 0
        if self.conditions:
            is_selected, is_blank = self._compute_filter_masks(aggregates)
            if not is_selected.any():
                raise InputError("No row meets all the conditions.", "where")
            case_counts = to_numpy(aggregates["cases" if self.column_options.count else "rows"].cast(pa.float64()))
            excluded_count, blank_count = int(case_counts[~is_selected].sum()), int(case_counts[is_blank].sum())
            aggregates = aggregates.filter(is_selected)
        return ScoreHistogram(self, self._convert_aggregates(aggregates, step), (excluded_count, blank_count))

    def split_bins(self, step: int, parent_bins: histogram_query.ParentBins) -> Any:
        """Return the aggregates of the rows in `parent_bins`, in bins of width `step`."""
        if (aggregates := self._run_query(step, parent_bins, _MAX_REFINEMENT_ROWS)) is None:
            raise InputError(_TOO_MANY_GROUPS_MESSAGE)
        if self.conditions:
            aggregates = aggregates.filter(self._compute_filter_masks(aggregates)[0])
        return self._convert_aggregates(aggregates, step)

    def _run_query(self, step: int, parent_bins: histogram_query.ParentBins | None, max_rows: int) -> Any:
        """Query the counts in bins of width `step`, within `parent_bins` if given. Return None above `max_rows`."""
        aggregates = self.sample_table.source.collect_frame(
            self.query.aggregate_bins(step, parent_bins).head(max_rows + 1), "Counting the rows"
        )
        return aggregates if len(aggregates) <= max_rows else None

    def _compute_filter_masks(self, aggregates: Any) -> tuple[Array, Array]:
        """Return masks of the rows of `aggregates` that the `where` option selects, and of those with a blank cell."""
        columns = {name: aggregates[f"by {index}"] for index, name in enumerate(self.query.group_expressions)}
        return compute_filter_masks(self.conditions, lambda name: encode_categories(columns[name], name))

    def _convert_aggregates(self, aggregates: Any, step: int) -> Any:
        """Validate `aggregates`, cast them to text and floats, and add their bin width `step` as a column."""
        for role in self.query.attribute_roles:
            if pc.any(pc.equal(aggregates[f"{role} state"], histogram_query.STATE_INVALID)).as_py():
                column = quote_value(getattr(self.column_options, role))
                raise InputError(
                    f"Each {role} must be {VALID_VALUE_DESCRIPTIONS[f'{role}s']}, but not all of {column} are."
                )
        columns = {
            name: cast_to_text(aggregates[name]) if name.startswith("by ") else aggregates[name].cast(pa.float64())
            for name in aggregates.column_names
        }
        return pa.table(columns | {"step": np.full(len(aggregates), float(step))})


@dataclass(frozen=True, eq=False, repr=False)
class ScoreHistogram:
    """The row counts of a lazy source by score bin, label and group."""

    _reader: _BinReader
    _aggregates: Any  # an Arrow table
    _excluded_counts: tuple[int, int]  # the cases that the `where` option excludes, and those with a blank cell for it

    def _get_column(self, name: str) -> Array:
        return to_numpy(self._aggregates[name])

    @cached_property
    def _bins(self) -> tuple[Array, Array, Array, Array]:
        """The bin index of each aggregate row, and each bin's first row, minimum and maximum oriented score.

        Bins are in ascending order of oriented score. A row without a score has the bin index -1.
        """
        min_scores, max_scores, keys, steps = map(self._get_column, ("lowest", "highest", "key", "step"))
        order = min_scores.argsort()[: np.count_nonzero(~np.isnan(min_scores))]
        is_bin_start = np.append(True, (keys[order][1:] != keys[order][:-1]) | (np.diff(steps[order]) != 0))[
            : len(order)
        ]
        bin_starts, bin_indices = np.flatnonzero(is_bin_start), np.full(len(min_scores), -1)
        bin_indices[order] = is_bin_start.cumsum() - 1
        return (
            bin_indices,
            order[bin_starts],
            min_scores[order[bin_starts]],
            np.maximum.reduceat(max_scores[order], bin_starts),
        )

    @cached_property
    def table(self) -> BinnedTable:
        """The current histogram as a table, in which each bin is represented by its minimum oriented score."""
        (bin_indices, _, min_scores, max_scores), column_options, row_counts = (
            self._bins,
            self._reader.column_options,
            self._get_column("rows"),
        )
        score_dtype = np.float32 if self._reader.query.is_float32 else np.float64
        group_columns = {
            name: self._aggregates[f"by {index}"].combine_chunks()
            for index, name in enumerate(self._reader.query.group_expressions)
        }
        oriented_scores = np.append(min_scores, np.nan)[bin_indices].astype(score_dtype)
        values_by_role = {"score": 0 - oriented_scores if column_options.lower_is_positive else oriented_scores + 0}
        case_counts = self._get_column("cases") if column_options.count else row_counts
        total_weights = self._get_column("mass") if column_options.weight else case_counts
        with np.errstate(invalid="ignore", divide="ignore"):
            means = {"count": case_counts, "weight": total_weights / case_counts}
            means |= {"amount": self._get_column("amounts") / total_weights} if column_options.amount else {}
            effective_sizes = (
                np.nan_to_num(total_weights**2 / self._get_column("squares"), nan=1) if column_options.weight else None
            )
        for role in self._reader.query.attribute_roles:
            values_by_role[role] = np.where(
                self._get_column(f"{role} state") == histogram_query.STATE_MISSING, np.nan, np.nan_to_num(means[role])
            )
        role_columns = {
            name: pa.array(values) for role, values in values_by_role.items() if (name := getattr(column_options, role))
        }
        table, is_unresolved = (
            BinnedTable(self._reader.sample_table, role_columns | group_columns, values_by_role),
            min_scores < max_scores,
        )
        table.source_row_counts, table.effective_sizes = row_counts.astype(np.int64), effective_sizes
        table.unresolved_bins = UnresolvedBins(
            min_scores[is_unresolved].astype(score_dtype), max_scores[is_unresolved].astype(score_dtype)
        )
        record_filter_exclusions(table, self._reader.conditions, *self._excluded_counts)
        table.metadata.warnings += self._reader.warnings
        table.metadata.notes += (
            [format_needs_rows_message("What a floor can promise with weights")] if column_options.weight else []
        )
        table.metadata.notes += [*self._reader.sample_table.source.notes, *self._reader.query.notes]
        return table

    def refine(self, requested_bins: set[int]) -> ScoreHistogram:
        """Split `requested_bins` and their neighbors, and return the result as a new histogram.

        `requested_bins` holds indices into the unresolved bins. They are split into individual scores if they contain
        few enough rows, otherwise into narrower bins.
        """
        bin_indices, first_row_indices, min_scores, max_scores = self._bins
        unresolved_indices, row_counts = np.flatnonzero(min_scores < max_scores), self._get_column("rows")
        neighborhoods = (
            np.array(sorted(requested_bins))[:, None] + np.arange(-_NEIGHBOR_BIN_COUNT, _NEIGHBOR_BIN_COUNT + 1)
        ).clip(0, len(unresolved_indices) - 1)
        selected_bins, steps = unresolved_indices[np.unique(neighborhoods)], self._get_column("step")[first_row_indices]
        parts = [self._aggregates.filter(~np.isin(bin_indices, selected_bins))]
        for step in map(int, np.unique(steps[selected_bins])):
            step_bins = selected_bins[steps[selected_bins] == step]
            is_inside, run_ends = np.isin(bin_indices, step_bins), np.flatnonzero(np.diff(step_bins) > 1)
            score_ranges = zip(
                min_scores[step_bins[np.append(0, run_ends + 1)]].tolist(),
                max_scores[step_bins[np.append(run_ends, -1)]].tolist(),
                strict=True,
            )
            split_factor = 10 ** max(1, math.floor(math.log10(MAX_FETCHED_ROWS / is_inside.sum())))
            use_exact_scores = row_counts[is_inside].sum() <= MAX_FETCHED_ROWS or step <= (
                10**6 if self._reader.query.is_float32 else histogram_query.FINEST_STEP
            )
            finer_step = (
                histogram_query.EXACT_STEP
                if use_exact_scores
                else max(histogram_query.FINEST_STEP, step // split_factor)
            )
            parent_keys = self._get_column("key")[first_row_indices[step_bins]]
            parts.append(self._reader.split_bins(finer_step, (step, parent_keys, list(score_ranges))))
            if to_numpy(parts[-1]["rows"]).sum() != row_counts[is_inside].sum():
                raise InputError(
                    "The data changed between two queries. If it is randomly sampled or still growing, save it first."
                )
        return replace(self, _aggregates=pa.concat_tables(parts))


def _has_low_cardinality(sample_table: SampleTable, name: str) -> bool:
    return len(pc.unique(cast_to_text(sample_table.read_raw_column(name)))) <= MAX_LABELS


def _check_independence(sample_table: SampleTable, column_options: ColumnOptions) -> list[str]:
    """Raise a question if an identifier repeats in the sample; otherwise return any warning about independence."""
    unused_columns = {name: cells for name, cells in sample_table.sample.items() if name not in column_options.columns}
    if column_options.independent or not (column := find_cluster_column(unused_columns)):
        return []
    if (
        sample_table.read_clusters(column).get_codes(
            np.ones(len(sample_table.read_raw_column(column)), bool), is_explicit=False
        )
        is not None
    ):
        suggested_fix = SuggestedFix(
            "Take the rows as independent", {"independent": True}, "the intervals will be too narrow"
        )
        raise AmbiguousInputError(
            f"{quote_value(column)} repeats. {format_needs_rows_message('Respecting that')}",
            "independent",
            [suggested_fix],
        )
    return [f"Rows are taken as independent: whether {column} repeats was checked only in the first rows."]
