"""Convert narrow floats to float64 so that a value stored as 0.7 still equals the threshold 0.7."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
lazy import polars as pl

from cutline.io.parsing.numeric import to_numpy
from cutline.utils.arrays import widen_float16


def widen_floats(column: Any) -> Any:
    """Convert a float16 or float32 `column` to float64 via its shortest round-trip decimals, keeping nulls."""
    if column.type == pa.float32():
        return column.cast(pa.string()).cast(pa.float64())
    return pa.array(widen_float16(to_numpy(column)), mask=to_numpy(column.is_null()))


def widen_polars_float16(lazy_frame: Any) -> Any:
    """Convert the Float16 columns of the Polars `lazy_frame` to Float64 with `widen_floats`."""
    return lazy_frame.with_columns(
        pl.col(pl.Float16).map_batches(
            lambda series: pl.Series(widen_floats(series.to_arrow())), pl.Float64, is_elementwise=True
        )
    )


def find_mixed_columns(schemas: Iterable[Any]) -> set[str]:
    """Return the names of the columns whose type differs between the Arrow `schemas`, ignoring null types."""
    types_by_name: dict[str, set[Any]] = {}
    for schema in schemas:
        for field in schema:
            types_by_name.setdefault(field.name, set()).add(field.type)
    return {name for name, types in types_by_name.items() if len(types - {pa.null()}) > 1}


def needs_widening(field: Any, mixed_columns: set[str]) -> bool:
    """Return whether `field` is float16, or is float32 and in `mixed_columns`.

    A column that is float32 in every part keeps its type, and is compared with thresholds in float32.
    """
    return bool(field.type == pa.float16() or (field.type == pa.float32() and field.name in mixed_columns))
