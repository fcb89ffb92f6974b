"""Select the current data files of Delta Lake and Iceberg tables, which also retain superseded files.

Hudi tables are detected and rejected.
"""

import gzip
import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.parquet as parquet

from cutline.exceptions import InputError, quote_value
from cutline.io.sources.partitions import parse_partition_values

ReadFile = Callable[[str], bytes]

# Each pattern matches a path relative to the table's root.
_LOG_PATTERNS = {
    "Delta": r"_delta_log/\d{20}\.[^/]+",
    "Iceberg": r"metadata/[^./][^/]*\.metadata\.json(?:\.gz)?",
    "Hudi": r"\.hoodie/hoodie\.properties",
}
_LOG_DIRECTORIES = ("_delta_log", "metadata", ".hoodie")
_DELTA_COMMIT = re.compile(r"_delta_log/(\d{20})\.json")
_DELTA_CHECKPOINT = re.compile(r"_delta_log/(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")


class _UnsupportedTableError(Exception):
    """Raised when a table's current rows cannot be determined. The message gives the reason."""


def find_table_root(directory: Path) -> Path:
    """Return the root of the table of which `directory` is a partition or the data directory, else `directory`."""
    candidate = directory
    while "=" in candidate.name or candidate.name == "data":
        candidate = candidate.parent
        log_files = (f"{name}/{path.name}" for name in _LOG_DIRECTORIES for path in candidate.glob(f"{name}/*"))
        if _find_tables(log_files):
            return candidate
    return directory


def select_current_files(paths: Collection[str], read_file: ReadFile) -> set[str]:
    """Return the relative `paths`, except files under a table's root that are not its current data files.

    `read_file` returns the contents of one of `paths`.
    """
    selected_paths = set(paths)
    for root, table_format in _find_tables(iter(paths)).items():
        table_paths = {path.removeprefix(root) for path in paths if path.startswith(root)}
        current_paths = _select_table_files(table_format, root, table_paths, read_file)
        selected_paths -= {root + path for path in table_paths - current_paths}
    return selected_paths


def _find_tables(paths: Iterator[str]) -> dict[str, str]:
    """Map the root of each table in `paths` to its format. A root is empty or ends with a slash."""
    matches = [
        (match[1], table_format)
        for path in paths
        for table_format, pattern in _LOG_PATTERNS.items()
        if (match := re.fullmatch(f"(.*/|){pattern}", path))
    ]
    # Delta sorts first and takes precedence, as it can write Iceberg or Hudi metadata for the same files.
    format_by_root: dict[str, str] = {}
    for root, table_format in sorted(matches):
        if not any(root.startswith(outer_root) for outer_root in format_by_root):
            format_by_root[root] = table_format
    return format_by_root


def _select_table_files(table_format: str, root: str, paths: set[str], read_file: ReadFile) -> set[str]:
    select_files = {"Delta": _select_delta_files, "Iceberg": _select_iceberg_files}.get(table_format)
    try:
        if not select_files:
            raise _UnsupportedTableError("its files may hold superseded versions of rows")
        if current_paths := select_files(paths, lambda path: read_file(root + path)):
            return current_paths
        reason = "its current version has no rows"
    except _UnsupportedTableError as error:
        reason = str(error)
    except ValueError, LookupError, TypeError, AttributeError, EOFError, gzip.BadGzipFile, pa.ArrowException:
        reason = "its metadata is damaged"
    location = f" in {quote_value(root, 200)}" if root else ""
    raise InputError(
        f"Cannot read the {table_format} table{location}: {reason}. Export its current rows as plain Parquet, or pass "
        "a Spark, Polars or DuckDB frame of it to cutline.explore."
    )


def _read_delta_actions(paths: set[str], read_file: ReadFile) -> Iterator[dict[str, Any]]:
    """Yield the actions of the latest complete checkpoint and of each later commit, in order."""
    commits = {int(match[1]): path for path in paths if (match := _DELTA_COMMIT.fullmatch(path))}
    checkpoints: dict[tuple[int, int], list[str]] = {}  # keyed by (version, number of parts)
    for match in filter(None, map(_DELTA_CHECKPOINT.fullmatch, paths)):
        checkpoints.setdefault((int(match[1]), int(match[2] or 1)), []).append(match[0])
    complete_checkpoints = [
        (version, part_paths)
        for (version, part_count), part_paths in checkpoints.items()
        if len(part_paths) == part_count
    ]
    checkpoint_version, checkpoint_paths = max(complete_checkpoints, default=(-1, []))
    for path in checkpoint_paths:
        checkpoint = parquet.ParquetFile(pa.BufferReader(pa.py_buffer(read_file(path))), pre_buffer=False)
        # A checkpoint's "remove" rows are tombstones of files that it does not add.
        columns = ["add.path", "add.deletionVector", "metaData", "sidecar"]
        yield from checkpoint.read(columns, use_threads=False).to_pylist(maps_as_pydicts="strict")
    for version in range(checkpoint_version + 1, max(commits, default=-1) + 1):
        if version not in commits:
            raise _UnsupportedTableError(f"version {version} is missing from _delta_log")
        actions = [json.loads(line) for line in read_file(commits[version]).splitlines() if line.strip()]
        # One commit can remove a file and add it again, in either order.
        yield from sorted(actions, key=lambda action: "remove" not in action)


def _select_delta_files(paths: set[str], read_file: ReadFile) -> set[str]:
    add_action_by_path: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    for action in _read_delta_actions(paths, read_file):
        if action.get("sidecar"):
            raise _UnsupportedTableError("its checkpoint uses sidecar files")
        if remove_action := action.get("remove"):
            add_action_by_path.pop(unquote(remove_action["path"]), None)
        if add_action := action.get("add"):
            add_action_by_path[unquote(add_action["path"])] = add_action
        metadata = action.get("metaData") or metadata
    if (metadata["configuration"] or {}).get("delta.columnMapping.mode", "none") != "none":
        raise _UnsupportedTableError("it uses column mapping")
    for path, add_action in add_action_by_path.items():
        if add_action.get("deletionVector"):
            raise _UnsupportedTableError("it marks deleted rows with deletion vectors")
        if path not in paths:
            raise _UnsupportedTableError(f"its data file {quote_value(path, 200)} is missing")
        if parse_partition_values(path).keys() != set(metadata["partitionColumns"]):
            raise _UnsupportedTableError("its directory names do not hold its partition values")
    return set(add_action_by_path)


def _select_iceberg_files(paths: set[str], read_file: ReadFile) -> set[str]:
    """Return the data files of the current Iceberg snapshot.

    The Avro manifests are not parsed, so the data directory must contain exactly the current snapshot's files.
    """
    contents = (read_file(path) for path in paths if re.fullmatch(_LOG_PATTERNS["Iceberg"], path))
    versions = [json.loads(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data) for data in contents]
    metadata = max(versions, key=lambda version: (version["last-updated-ms"], len(version.get("metadata-log", ()))))
    summaries = {snapshot["snapshot-id"]: snapshot.get("summary", {}) for snapshot in metadata.get("snapshots", ())}
    if (summary := summaries.get(metadata.get("current-snapshot-id"))) is None:
        return set()
    data_paths = {path for path in paths if re.fullmatch(r"data/(.*/)?[^./][^/]*\.parquet", path)}
    if summary.get("total-delete-files") != "0" or summary.get("total-data-files") != str(len(data_paths)):
        raise _UnsupportedTableError("its Parquet files are not exactly the data files of its current snapshot")
    if len(metadata.get("schemas", ())) > 1:
        raise _UnsupportedTableError("its schema has changed since it was created")
    return data_paths
