"""Open CSV or Parquet parts as one DuckDB relation.

Every reader option is explicit, because DuckDB's auto-detection can drop rows.
"""

import csv
import glob
import gzip
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import pyarrow.parquet as parquet

from cutline.exceptions import AmbiguousInputError, InputError, quote_value
from cutline.io.layout import dialect, header_detection
from cutline.io.parsing.float_widening import find_mixed_columns, needs_widening, widen_floats
from cutline.io.parsing.numeric import is_number
from cutline.io.sources.partitions import parse_partition_values

_PATH_COLUMN = "cutline part path"
_MAX_HEADER_FILTER_COLUMNS = 3


@dataclass(frozen=True)
class _Scan:
    """The SQL settings for reading a part. Parts with equal scans share one table function call."""

    function: str
    options: tuple[str, ...]
    columns: tuple[str, ...]
    conversions: tuple[str, ...] = ()  # SQL for a REPLACE clause
    condition: str = "true"  # SQL for a WHERE clause
    notes: tuple[str, ...] = ()


def open_parts(connection: Any, parts: Mapping[str, Path]) -> tuple[Any, list[str]]:
    """Open `parts` as one relation on `connection`, and return it with notes on skipped rows.

    `parts` is keyed by the path relative to the input directory.
    """
    with next(iter(parts.values())).open("rb") as first_file:
        is_parquet = first_file.read(4) == b"PAR1"
    scans = _plan_parquet_scans(connection, parts) if is_parquet else _plan_csv_scans(parts)
    _check_shared_columns(scans)
    parts_by_scan: dict[_Scan, dict[str, Path]] = {}
    for name, scan in scans.items():
        parts_by_scan.setdefault(scan, {})[name] = parts[name]
    query = " UNION ALL BY NAME ".join(_build_select(scan, group) for scan, group in parts_by_scan.items())
    return connection.sql(query), list(dict.fromkeys(note for scan in parts_by_scan for note in scan.notes))


def describe_csv_error(message: str, parts: Mapping[str, Path]) -> str | None:
    """Describe DuckDB's CSV error `message` and its location in `parts`. Return None for other errors."""
    name = next((name for name, path in parts.items() if re.search(rf"{re.escape(str(path))}(?![\w.])", message)), None)
    subject = quote_value(name, 200) if name else "a part"
    if "state machine reached an invalid state" in message:
        return f"{subject} mixes line endings, or has a misplaced quotation mark. Export it again."
    if not (line_match := re.search(r"CSV Error on Line: (\d+)", message)):
        return None
    location = f"line {int(line_match[1]):,} of {subject}"
    if counts_match := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        comparison = "more" if int(counts_match[2]) > int(counts_match[1]) else "fewer"
        return (
            f"{location} has {comparison} than {counts_match[1]} cells. The file may be cut off, or another table "
            f"may have "
            "been appended to it. Correct that line, or put each table in its own file."
        )
    if "Invalid unicode" in message:
        return f"{location} is not UTF-8. Save the file as UTF-8."
    if "unterminated quote" in message:
        return f"{location} has a quotation mark that is not closed properly. Correct that cell."
    return f"{location} is not valid CSV."


def _check_shared_columns(scans: Mapping[str, _Scan]) -> None:
    if not scans:
        raise InputError("The files have no rows. Add one row for each case.")
    first_name, first_scan = next(iter(scans.items()))
    first_columns = set(map(str.casefold, first_scan.columns))
    for name, scan in scans.items():
        if first_columns.isdisjoint(map(str.casefold, scan.columns)):
            raise InputError(
                f"The parts {quote_value(first_name, 200)} and {quote_value(name, 200)} have no column name in common. "
                "Keep one table in the directory, with a header in every part or in none."
            )


def _quote_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _format_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_quote_string, texts))}]"


def _build_select(scan: _Scan, parts: Mapping[str, Path]) -> str:
    """Build the SELECT statement that reads `parts` with `scan` and adds their partition columns.

    DuckDB's Hive partitioning is disabled, because it also parses the parent directories and overwrites stored columns.
    """
    paths, path_column = list(map(str, parts.values())), _quote_identifier(_PATH_COLUMN)
    partitions = [parse_partition_values(name, scan.columns) for name in parts]
    expressions = [f"* EXCLUDE ({path_column})"]
    if scan.conversions:
        expressions[0] += f" REPLACE ({', '.join(scan.conversions)})"
    part_number = f"list_position({_format_list(paths)}, {path_column})"
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        values = _format_list(partition.get(name, "") for partition in partitions)
        expressions.append(f"{values}[{part_number}] AS {_quote_identifier(name)}")
    arguments = [
        _format_list(map(glob.escape, paths)),
        "hive_partitioning = false",
        f"filename = {_quote_string(_PATH_COLUMN)}",
        *scan.options,
    ]
    return f"SELECT {', '.join(expressions)} FROM {scan.function}({', '.join(arguments)}) WHERE {scan.condition}"


def _plan_parquet_scans(connection: Any, parts: Mapping[str, Path]) -> dict[str, _Scan]:
    schemas = {name: parquet.read_schema(path) for name, path in parts.items()}
    mixed_columns = find_mixed_columns(schemas.values())
    # DuckDB has no float16, and reads it as FLOAT.
    connection.create_function(
        "widen_halffloat", lambda column: widen_floats(column.cast(pa.float16())), ["FLOAT"], "DOUBLE", type="arrow"
    )
    connection.create_function("widen_float", widen_floats, ["FLOAT"], "DOUBLE", type="arrow")

    def plan_scan(schema: Any) -> _Scan:
        conversions = tuple(
            f"widen_{field.type}({_quote_identifier(field.name)}) AS {_quote_identifier(field.name)}"
            for field in schema
            if needs_widening(field, mixed_columns)
        )
        return _Scan("read_parquet", ("union_by_name = true",), tuple(schema.names), conversions)

    return {name: plan_scan(schema) for name, schema in schemas.items()}


def _build_header_filter(columns: tuple[str, ...], header: header_detection.Row) -> str:
    """Build an SQL condition that excludes repeats of `header` in concatenated files.

    DuckDB must parse every column in the condition, so it uses only the first few `columns`.
    """
    headings = [(name, heading) for name, heading in zip(columns, header, strict=True) if heading][
        :_MAX_HEADER_FILTER_COLUMNS
    ]
    if len(headings) < 2 or all(is_number(heading) for _, heading in headings):
        return "true"
    return " OR ".join(f"{_quote_identifier(name)} IS DISTINCT FROM {_quote_string(text)}" for name, text in headings)


def _plan_csv_scans(parts: Mapping[str, Path]) -> dict[str, _Scan]:
    """Return the scan for each of `parts`, omitting those without rows."""
    scans = {}
    scans_by_header: dict[tuple[str, bytes], _Scan] = {}
    for name, path in parts.items():
        with path.open("rb") as file:
            compression = "gzip" if file.read(2) == b"\x1f\x8b" else "none"
        with gzip.open(path) if compression == "gzip" else path.open("rb") as file:
            lines = dialect.split_first_lines(file.read(dialect.BLOCK_BYTES + 1).removeprefix(b"\xef\xbb\xbf"))
        if not any(line.strip() for line in lines):
            continue
        try:
            scans[name] = _plan_csv_scan(lines, compression, scans_by_header)
        except header_detection.NoRowsError:
            continue
        except AmbiguousInputError:
            raise InputError(
                f"The first row of {quote_value(name, 200)} could be a header or a case. Name its columns."
            ) from None
        except (InputError, csv.Error) as error:
            raise InputError(f"Cannot read {quote_value(name, 200)}. {error}") from None
    return scans


def _plan_csv_scan(lines: list[bytes], compression: str, scans_by_header: dict[tuple[str, bytes], _Scan]) -> _Scan:
    """Return the scan for a part that starts with `lines`, cached by header line in `scans_by_header`."""
    if cached_scan := scans_by_header.get((compression, lines[0])):
        return cached_scan
    if b"\0" in lines[0]:
        raise InputError("It is not UTF-8 text. Save it as UTF-8.")
    separator, is_declared = dialect.choose_separator(lines, None)
    rows, _ = dialect.parse_first_rows(lines, separator, is_declared)
    table_layout = header_detection.detect_layout(rows, None)
    body = [row for row in rows[table_layout.first_data_index :] if not header_detection.is_blank_row(row)]
    header = dialect.fit_header_to_rows(
        None if table_layout.header_index is None else rows[table_layout.header_index], body, 1
    )
    columns = tuple(header_detection.build_column_names(header))
    # Read as text: a type inferred from the first rows could round a later number or reject a later label.
    column_types = ", ".join(f"{_quote_string(name)}: 'VARCHAR'" for name in columns)
    options = (
        "auto_detect = false, strict_mode = true, null_padding = false, header = false",
        """quote = '"', escape = '"', comment = ''""",
        f"delim = {_quote_string(separator)}, skip = {table_layout.first_data_index}, compression = '{compression}'",
        f"columns = {{{column_types}}}",
    )
    scan = _Scan(
        "read_csv", options, columns, condition=_build_header_filter(columns, header), notes=table_layout.notes
    )
    if (table_layout.header_index, table_layout.first_data_index) == (0, 1):
        scans_by_header[compression, lines[0]] = scan
    return scan
