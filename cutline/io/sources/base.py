"""Data sources: the bytes of a file, in-memory columns, or a lazy source."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, override

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as parquet

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io import limits
from cutline.io.sources import table_logs
from cutline.io.sources.lazy import LazySource, is_lazy_frame
from cutline.metrics.curves.from_arrays import check_index_alignment, validate_column
from cutline.pickling import Picklable, Record

type Buffer = Any  # a pyarrow.Buffer
type ListFiles = Callable[[Path], dict[str, Path]]
_DUCKDB_EXTENSIONS = (".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")


def to_arrow_buffer(data: bytes | bytearray) -> Buffer:
    """Copy `data` into a buffer that Arrow owns.

    Arrow's threads may release a buffer late. Releasing a Python-owned buffer during interpreter shutdown would abort
    the process.
    """
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def is_data_file(path: str) -> bool:
    """Return whether `path` is neither a directory nor a hidden or metadata file, as Spark and macOS write."""
    return not path.endswith("/") and not any(
        part.startswith((".", "_")) and "=" not in part for part in path.split("/")
    )


def _list_files(directory: Path) -> dict[str, Path]:
    return {path.relative_to(directory).as_posix(): path for path in sorted(directory.rglob("*")) if path.is_file()}


def _list_current_files(directory: Path) -> dict[str, Path]:
    """List the files in `directory`, except those that the log of a Delta or Iceberg table excludes."""
    directory = directory.resolve()
    files = _list_files(table_logs.find_table_root(directory))
    current_names = table_logs.select_current_files(files, lambda name: files[name].read_bytes())
    return {
        path.relative_to(directory).as_posix(): path
        for name, path in files.items()
        if name in current_names and path.is_relative_to(directory)
    }


def _select_part_files(files: dict[str, Path], extensions: tuple[str, ...]) -> dict[str, Path]:
    return {name: path for name, path in files.items() if is_data_file(name) and name.lower().endswith(extensions)}


def _describe_ignored_files(files: dict[str, Path], parts: dict[str, Path]) -> list[str]:
    names = [quote_value(name) for name in files if is_data_file(name) and name not in parts]
    return [f"Not read, as the directory's parts have another format: {join_truncated(names)}."] if names else []


def _build_parquet_archive(directory: Path, files: dict[str, Path]) -> bytes:
    """Pack the Parquet `files` of `directory` into one ZIP archive, so that they have a single SHA-256."""
    if not (parts := _select_part_files(files, (".parquet",))):
        raise InputError(
            f"{quote_value(directory, 300)} is a directory with no .parquet or .csv parts. Name a file in it."
        )
    limits.check_size(sum(path.stat().st_size for path in parts.values()), limits.MAX_FILE_BYTES, "")
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, path in parts.items():
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return sink.getvalue()


class FileSource(Picklable):
    """The contents of a file, held in Arrow memory."""

    def __init__(self, name: str, data: bytes | bytearray | Buffer, path: Path | None = None) -> None:
        self.name, self.path = name, path
        self.notes: list[str] = []  # describe the files of a directory that were ignored
        self.data: Buffer = to_arrow_buffer(data) if isinstance(data, bytes | bytearray) else data

    @override
    def to_record(self) -> Record:
        return {"name": self.name, "data": bytes(self.data)}

    @classmethod
    def from_path(cls, path: Path, list_files: ListFiles = _list_current_files) -> FileSource:
        """Read the file at `path`, or archive the Parquet files that `list_files` finds if it is a directory."""
        try:
            if path.is_dir():
                files = list_files(path)
                archive = cls(path.resolve().name, _build_parquet_archive(path, files), path.resolve())
                archive.notes += _describe_ignored_files(files, _select_part_files(files, (".parquet",)))
                return archive
            limits.check_size(size := path.stat().st_size, limits.MAX_FILE_BYTES, "")
            with path.open("rb") as file:
                buffer = pa.allocate_buffer(size if path.is_file() else limits.MAX_FILE_BYTES + 1)  # a pipe has no size
                return cls(path.name, buffer[: file.readinto(memoryview(buffer))], path.resolve())
        except OSError as error:
            raise InputError(f"Cannot read {quote_value(path, 300)}: {error.strerror}.") from None

    @cached_property
    def sha256(self) -> str:
        """The SHA-256 of the contents, in hexadecimal."""
        return hashlib.sha256(self.data).hexdigest()

    def to_file(self) -> FileSource:
        """Return this source, which is already a file."""
        return self


class FrameSource(Picklable):
    """A snapshot of a DataFrame or a mapping of arrays. Later changes to the original do not affect a study."""

    path = None

    def __init__(self, name: str, data: Any) -> None:
        self.name = name
        if hasattr(data, "reindex") and hasattr(data, "columns"):  # pandas
            index_columns = [
                (level, data.index.get_level_values(level)) for level in data.index.names if level is not None
            ]
            columns = [
                *data.items(),
                *((level, values) for level, values in index_columns if level not in data.columns),
            ]
        elif isinstance(data, Mapping):
            check_index_alignment({str(column_name): values for column_name, values in data.items()})
            columns = list(data.items())
        else:
            self.table = pa.table(data)
            return
        arrays = [_to_arrow_array(values, str(column_name)) for column_name, values in columns]
        for (column_name, _), array in zip(columns, arrays, strict=True):
            if len(array) != len(arrays[0]):
                raise InputError(f"{columns[0][0]} has {len(arrays[0]):,} values but {column_name} has {len(array):,}.")
        self.table = pa.table(arrays, [str(column_name) for column_name, _ in columns])

    @override
    def to_record(self) -> Record:
        return {"name": self.name, "table": self.table, "sha256": self.sha256}

    @classmethod
    @override
    def from_record(cls, record: Record) -> Self:
        source = cls(record["name"], record["table"])
        source.sha256 = record["sha256"]  # pickling can change the padding of buffers, and with it the hash
        return source

    @cached_property
    def sha256(self) -> str:
        """The SHA-256 of the columns in Arrow's IPC stream format."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.table.schema) as writer:
            writer.write_table(self.table.combine_chunks())
        return hashlib.sha256(sink.getvalue()).hexdigest()

    def to_file(self) -> FileSource:
        """Return the columns as an in-memory Parquet file."""
        sink = pa.BufferOutputStream()
        parquet.write_table(self.table, sink)
        return FileSource(f"{self.name}.parquet", sink.getvalue())


Source = FileSource | FrameSource | LazySource


def _count_parquet_rows(parts: list[Path]) -> int:
    """Return the total row count of `parts`, or 0 if they are small, corrupt or not Parquet.

    Small files are not worth opening for this, and the reader reports corrupt ones.
    """
    if sum(part.stat().st_size for part in parts) < 2**24 or parts[0].suffix != ".parquet":
        return 0
    try:
        return sum(parquet.read_metadata(part).num_rows for part in parts)
    except pa.ArrowException:
        return 0


def open_source_path(path: Path, list_files: ListFiles = _list_current_files) -> FileSource | LazySource:
    """Return the source at `path`, using `list_files` to list a directory.

    Parquet and CSV files that are too large for memory, and directories of CSV files, become a `LazySource` that DuckDB
    reads.
    """
    try:
        files = list_files(path) if path.is_dir() else {}
        parts_by_name = _select_part_files(files, (".parquet",)) or _select_part_files(files, _DUCKDB_EXTENSIONS)
        if path.is_file() and path.name.lower().endswith(_DUCKDB_EXTENSIONS):
            parts_by_name = {path.name: path}
        parts = list(parts_by_name.values())
        is_large = sum(part.stat().st_size for part in parts) > limits.MAX_FILE_BYTES
        if parts and (
            is_large
            or _count_parquet_rows(parts) >= limits.MAX_ROWS
            or (path.is_dir() and parts[0].suffix != ".parquet")
        ):
            resolved_parts = {name: part.resolve() for name, part in parts_by_name.items()}
            lazy_source = LazySource(path.resolve().name, path=path.resolve(), parts=resolved_parts)
            lazy_source.notes += _describe_ignored_files(files, parts_by_name)
            return lazy_source
    except OSError:
        pass  # `FileSource.from_path` reports the error
    return FileSource.from_path(path, list_files)


def is_directory_part(directory: Path, target: Path) -> bool:
    """Return whether writing `target` would replace a part file of `directory`, or add one."""
    files = _list_files(directory)
    extensions = (".parquet",) if _select_part_files(files, (".parquet",)) else _DUCKDB_EXTENSIONS
    if target.exists() and any(target.samefile(part) for part in _select_part_files(files, extensions).values()):
        return True
    directory, target = directory.resolve(), target.resolve()
    return target.is_relative_to(directory) and bool(
        _select_part_files({target.relative_to(directory).as_posix(): target}, extensions)
    )


def matches_sha256(source: Source, sha256: str) -> bool:
    """Return whether `sha256` identifies `source`.

    Older study files identify a Delta table by the SHA-256 of all its files, including the removed ones.
    """
    if source.sha256 == sha256:
        return True
    path = source.path
    try:
        return bool(path and path.is_dir() and open_source_path(path, _list_files).sha256 == sha256)
    except InputError, OSError:
        return False


def _to_arrow_array(values: Any, column_name: str) -> Any:
    # Lists bypass NumPy, which would convert NaN among strings to "nan", and numbers mixed with None to objects.
    column: Any = values if isinstance(values, list | tuple) else validate_column(values, column_name)
    dtype = getattr(column, "dtype", None)
    if hasattr(getattr(dtype, "categories", None), "left") or hasattr(dtype, "closed"):  # intervals from pd.cut
        column = column.astype(str)
    elif dtype is not None:  # copy, because Arrow would share the caller's memory
        column = np.asarray(column).copy() if isinstance(dtype, np.dtype) else column.copy()
    try:
        return pa.array(column, from_pandas=getattr(column, "dtype", object) == object)  # noqa: E721
    except pa.ArrowException, OverflowError:  # mixed types, such as 0.5 and "<0.01"
        return pa.array([None if value is None else str(value) for value in column], pa.string())


def to_source(data: Any, default_name: str = "data") -> Source:
    """Convert `data`, a path, frame or mapping, to a `Source`. `default_name` names data without a path."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | PathLike):
        return open_source_path(Path(data))
    if is_lazy_frame(data):
        return LazySource(default_name, data)
    is_table = hasattr(data, "__arrow_c_stream__") and (hasattr(data, "columns") or hasattr(data, "schema"))
    if not (is_table or isinstance(data, Mapping)):
        raise InputError(
            f'The data must be a path, a DataFrame or a mapping such as {{"score": scores, "label": labels}}, '
            f"not a {type(data).__name__}."
        )
    return FrameSource(default_name, data)
