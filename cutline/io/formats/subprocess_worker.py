"""Worker script that runs C and Rust parsers in a subprocess, started by `run_in_subprocess`.

It reads one pickled request from standard input and writes the pickled response to standard output. It imports nothing
from Cutline, so that it starts quickly.
"""

import copyreg
import io
import pickle
import sys
from typing import Any
lazy import resource

lazy import pyreadstat
lazy import python_calamine as calamine


def parse_workbook(
    data: bytes, sheet_name: str | None, max_cells: int, sample_row_count: int, load_merged_cells: bool
) -> dict[str, Any]:
    """Parse the workbook `data`, and return its sheet names and the size and rows of each selected sheet.

    `sheet_name` selects one sheet, and None all visible ones. If several are selected, only the first
    `sample_row_count` rows of each are returned. A sheet with more than `max_cells` cells is returned without rows.
    With `load_merged_cells`, the merged ranges are included.
    """
    string_type: Any = str
    copyreg.pickle(calamine.CellError, lambda error: (string_type, (error.value,)))
    workbook_reader = calamine.load_workbook(io.BytesIO(data))
    visible_names = [
        sheet.name for sheet in workbook_reader.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    selected_names = (
        visible_names if sheet_name is None else [name for name in workbook_reader.sheet_names if name == sheet_name]
    )
    sheets = {}
    for name in selected_names:
        sheet = workbook_reader.get_sheet_by_name(name, load_merged_cells=load_merged_cells)
        cell_count, row_limit = sheet.height * sheet.width, None if len(selected_names) == 1 else sample_row_count
        rows = sheet.to_python(nrows=row_limit, preserve_errors=True) if cell_count <= max_cells else []
        sheets[name] = {
            "cells": cell_count,
            "start": sheet.start or (0, 0),
            "rows": rows,
            "merged_ranges": sheet.merged_cell_ranges if load_merged_cells else [],
            "is_whole": len(rows) >= sheet.height,
        }
    return {"names": workbook_reader.sheet_names, "sheets": sheets}


def parse_readstat_file(data: bytes, file_format: str, encoding: str | None, max_cells: int) -> dict[str, Any]:
    """Parse the SPSS, Stata or SAS file `data`, and return its columns and their metadata.

    `file_format` is the suffix of a pyreadstat reader, such as "sav", and `encoding` overrides the file's own. Values
    that the file declares missing become None. If the metadata shows more than `max_cells` cells, only the cell count
    is returned.
    """
    read_file = getattr(pyreadstat, f"read_{file_format}")
    options = (
        {"user_missing": True} if file_format == "sav" else {}
    )  # only SPSS stores missing codes as ordinary values
    _, metadata = read_file(io.BytesIO(data), metadataonly=True, encoding=encoding, output_format="dict", **options)
    missing_ranges = {
        name: [(bounds["lo"], bounds["hi"]) for bounds in ranges] for name, ranges in metadata.missing_ranges.items()
    }
    max_rows = max_cells // max(1, metadata.number_columns) + 1
    if (metadata.number_rows or 0) >= max_rows:
        return {"cells": metadata.number_rows * metadata.number_columns}
    columns, metadata = read_file(io.BytesIO(data), encoding=encoding, row_limit=max_rows, output_format="dict")
    return {
        "cells": sum(map(len, columns.values())),
        "columns": columns,
        "types": metadata.readstat_variable_types,
        "labels": metadata.variable_value_labels,
        "missing_ranges": missing_ranges,
    }


def _limit_memory(max_bytes: int) -> None:
    if sys.platform == "linux":
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(
            resource.RLIMIT_DATA,
            (max_bytes if soft_limit == resource.RLIM_INFINITY else min(max_bytes, soft_limit), hard_limit),
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must not write the data to disk


if __name__ == "__main__":
    parser_name, memory_limit, arguments = pickle.load(sys.stdin.buffer)
    _limit_memory(memory_limit)
    try:
        response = {"workbook": parse_workbook, "statistics": parse_readstat_file}[parser_name](*arguments)  # type: ignore[operator]
    except MemoryError:
        raise
    except BaseException as error:  # a Rust panic does not derive from Exception
        response = {"error": str(error)}
    pickle.dump(response, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
