"""Build an in-memory sample of out-of-core data, on which to verify an exported rule."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.groups import group_rows
from cutline.io.options import FormatOptions
from cutline.io.sources.lazy import LazySource
from cutline.io.tables.arrow import wrap_arrow_table
from cutline.io.tables.base import Table
from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.inputs.grouping import Grouping
from cutline.report.codegen.expression import NUMERAL_PATTERN, UnsupportedRuleError
from cutline.report.codegen.translation.date_formats import ISO_DATE_FORMAT

_ENGINE_NUMERAL_PATTERN = NUMERAL_PATTERN.replace("[.]", "[.,]")
_MAX_IRREGULAR_CELLS, _MAX_GROUP_CELLS = 200, 100_000
_MAX_ROWS = 5_000_000


def sample_engine_data(dataset: Dataset, rule: DecisionRule) -> Dataset:
    """Return an in-memory sample of the out-of-core `dataset` that covers the edge cases of `rule`.

    The sample is the first rows, plus the Cartesian product of edge-case scores and group values from all rows. The
    scores are those adjacent to each threshold and those that are not plain numbers. The group values cover each
    distinct group or day.
    """
    try:
        table = _build_verification_table(dataset, rule)
        numbers = dataset.score_expression.evaluate(table)
        sample = replace(dataset, table=table, scores=numbers.values)
        if rule.grouping:
            sample = sample.with_groups(group_rows(table, rule.grouping.column, rule.grouping.bands))
    except InputError as error:  # its message may contain a cell value, which must not reach a report
        raise UnsupportedRuleError("The engine's cells could not be read to verify it.") from error
    if len(numbers.unreadable_indices):
        raise UnsupportedRuleError(f"Only the engine reads some cells of {quote_value(dataset.score_name)} as numbers.")
    return sample


def _build_verification_table(dataset: Dataset, rule: DecisionRule) -> Table:
    sample_table, source = dataset.table.original_table, dataset.source
    assert isinstance(source, LazySource)
    score_type = sample_table.read_raw_column(dataset.score_name).type
    irregular_scores = _fetch_irregular_cells(source, sample_table, dataset.score_name).cast(score_type)
    edge_cases_by_column = {
        dataset.score_name: pa.concat_arrays([_find_adjacent_scores(dataset, rule).cast(score_type), irregular_scores])
    }
    if rule.grouping and (column := rule.grouping.column) != dataset.score_name:
        group_cells = _fetch_group_cells(source, sample_table, rule.grouping)
        if len(group_cells) * len(edge_cases_by_column[dataset.score_name]) > _MAX_ROWS:
            raise UnsupportedRuleError(f"{quote_value(column)} has too many distinct cells to verify it in the engine.")
        score_indices, group_indices = np.indices(
            (len(edge_cases_by_column[dataset.score_name]), len(group_cells))
        ).reshape(2, -1)
        edge_cases_by_column = {
            dataset.score_name: edge_cases_by_column[dataset.score_name].take(score_indices),
            column: group_cells.take(group_indices),
        }
    columns = {}
    for name, edge_cases in edge_cases_by_column.items():
        sample_column = sample_table.read_raw_column(name)
        # The engine derives dates in its session's time zone, which its Arrow output does not always include.
        time_zone = getattr(
            source.frame.collect_schema().dtypes()[sample_table.get_column_index(name)], "time_zone", None
        )
        has_periods = time_zone and rule.grouping and rule.grouping.is_by_period
        data_type = pa.timestamp(sample_column.type.unit, time_zone) if has_periods else sample_column.type
        data_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
        columns[name] = pa.chunked_array([chunk.cast(data_type) for chunk in (*sample_column.chunks, edge_cases)])
    return wrap_arrow_table(source, FormatOptions(), pa.table(columns))


def _find_adjacent_scores(dataset: Dataset, rule: DecisionRule) -> Any:
    """Return the nearest scores on both sides of each threshold of `rule`.

    They are exact, because the bins at each threshold have already been refined.
    """
    assert dataset.unresolved_bins
    scores = np.append(dataset.scores, dataset.sweep.orient_scores(dataset.unresolved_bins.upper_edges))
    scores = np.unique(scores[np.isfinite(scores)])
    indices = scores.searchsorted(np.array(list(rule.thresholds.values())))[:, None] + np.arange(-1, 2)
    return pa.array(np.unique(scores.take(indices, mode="clip")))


def _fetch_cells(source: LazySource, query: Any, column: str, max_count: int) -> Any:
    cells = source.collect_frame(query.select("cell").head(max_count + 1), "Verifying the rule")[
        "cell"
    ].combine_chunks()
    if len(cells) > max_count:
        raise UnsupportedRuleError(
            f"{quote_value(column)} has more than {max_count:,} distinct cells to verify in the engine."
        )
    return cells


def _fetch_irregular_cells(source: LazySource, sample_table: Table, column: str) -> Any:
    """Fetch the distinct values of `column` that are not finite numbers."""
    frame, cell = source.frame.select(cell=nw.nth(sample_table.get_column_index(column))), nw.col("cell")
    dtype = frame.collect_schema()["cell"]
    if dtype.is_float():
        is_regular = cell.is_finite()
    elif dtype.is_numeric() or dtype == nw.Boolean:
        return pa.nulls(1, sample_table.read_raw_column(column).type)
    else:
        is_regular = cell.cast(nw.String).str.contains(_ENGINE_NUMERAL_PATTERN)
    return _fetch_cells(source, frame.filter(~is_regular).unique(), column, _MAX_IRREGULAR_CELLS)


def _fetch_group_cells(source: LazySource, sample_table: Table, grouping: Grouping) -> Any:
    column, data_type = grouping.column, sample_table.read_raw_column(grouping.column).type
    frame, cell = source.frame.select(cell=nw.nth(sample_table.get_column_index(column))), nw.col("cell")
    if grouping.is_by_period:
        frame_with_days = frame.with_columns(day=cell.cast(nw.String).str.slice(0, len(ISO_DATE_FORMAT)))
        return _fetch_cells(source, frame_with_days.group_by("day").agg(cell.min()), column, _MAX_GROUP_CELLS)
    if not grouping.bands:
        return _fetch_cells(source, frame.unique(), column, _MAX_GROUP_CELLS)
    edges = pa.array([start for start, _ in grouping.ranges[1:]], pa.float64())
    irregular_cells = _fetch_irregular_cells(source, sample_table, column).cast(data_type)
    return pa.concat_arrays([pc.cast(edges, data_type, safe=False), irregular_cells])
