"""Out-of-core sources: a DuckDB relation, a Polars LazyFrame, a Spark DataFrame, or files read by DuckDB."""

import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, override

lazy import duckdb
lazy import narwhals as nw

from cutline.exceptions import InputError, quote_value
from cutline.io.parsing.float_widening import widen_polars_float16
from cutline.io.sources import duckdb_files
from cutline.pickling import Picklable, Record
from cutline.utils import progress

_SAMPLE_ROW_COUNT = 10_000
_PACKAGES_BY_FRAME_TYPE = {
    "DuckDBPyRelation": ("duckdb", "_duckdb"),
    "LazyFrame": ("polars",),
    "DataFrame": ("pyspark",),
}
ExtraColumns = Mapping[str, tuple[str | None, ...]]  # additional GROUP BY columns, each with its band specifications


def is_lazy_frame(data: Any) -> bool:
    """Return whether `data` is an engine's lazy frame. Only its type name is checked, to avoid imports."""
    return type(data).__module__.partition(".")[0] in _PACKAGES_BY_FRAME_TYPE.get(type(data).__name__, ())


class LazySource(Picklable):
    """A data source that is aggregated by an engine instead of being loaded into memory."""

    def __init__(
        self,
        name: str,
        native_frame: Any = None,
        path: Path | None = None,
        parts: Mapping[str, Path] = frozendict(),
    ) -> None:
        """Wrap an engine's `native_frame`, or the files at `path`, which `parts` maps by relative path."""
        self.name, self.path, self._native_frame, self._parts = name, path, native_frame, parts
        self.notes: list[str] = []  # describe skipped files and rows
        self._connection: Any = None
        self.extra_columns: ExtraColumns = {}
        self.histograms: dict[Any, Any] = {}  # LRU cache, keyed by the column options and the extra columns

    @override
    def to_record(self) -> Record:
        if not self.path:
            raise InputError(
                "Cannot copy or pickle a DuckDB, Polars or Spark source. Save the study's plan, or pickle its rule."
            )
        return {"name": self.name, "path": self.path, "parts": self._parts}

    @cached_property
    def sha256(self) -> str:
        """The SHA-256 of the files' names, sizes and modification times. Hashing their contents is too slow."""
        file_metadata = [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in self._parts.values()]
        return hashlib.sha256(repr(file_metadata).encode()).hexdigest()

    def to_file(self) -> NoReturn:
        """Raise `InputError`, because out-of-core data cannot be converted to an in-memory file."""
        raise InputError(
            f"{quote_value(self.name)} is not loaded into memory, so it cannot be saved with a study or sent to the "
            "app. Write it as Parquet, and run cutline on that."
        )

    @cached_property
    def frame(self) -> Any:
        """The data as a Narwhals lazy frame."""
        frame = nw.from_native(
            self._translate_engine_errors(self._open_relation) if self._native_frame is None else self._native_frame
        )
        return nw.from_native(widen_polars_float16(self._native_frame)) if frame.implementation.is_polars() else frame

    def _open_relation(self) -> Any:
        # DuckDB must neither download extensions nor spill the user's rows to disk.
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
        self._connection.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        relation, notes = duckdb_files.open_parts(self._connection, self._parts)
        self.notes += notes
        return relation

    @cached_property
    def sample_rows(self) -> Any:
        """The first `_SAMPLE_ROW_COUNT` rows, as an Arrow table."""
        return self.collect_frame(self.frame.head(_SAMPLE_ROW_COUNT), "Reading the first rows")

    def collect_frame(self, frame: Any, progress_message: str) -> Any:
        """Execute the lazy `frame` and return an Arrow table. Queries on files report `progress_message`."""
        options = {"engine": "streaming"} if frame.implementation.is_polars() else {}

        def run_query() -> Any:
            return self._translate_engine_errors(lambda: frame.collect(backend="pyarrow", **options).to_native())

        if not self._connection:
            return run_query()
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(run_query)
            try:
                while not wait([future], 0.2).done:
                    progress.report_progress(progress_message, max(0, self._connection.query_progress() / 100))
            finally:
                if not future.done():
                    self._connection.interrupt()
        progress.report_progress(progress_message, 1)
        return future.result()

    def _translate_engine_errors(self, operation: Callable[[], Any]) -> Any:
        """Return the result of `operation`, converting an engine's exception to `InputError`."""
        try:
            return operation()
        except MemoryError, InputError:
            raise
        except Exception as error:  # each engine has its own exception types
            if self._parts and (cause := duckdb_files.describe_csv_error(str(error), self._parts)):
                raise InputError(f"Cannot read {quote_value(self.name)}: {cause}") from error
            # Drop the text after the first paragraph: it is the generated query, which the user did not write.
            engine_message = quote_value(str(error).strip().partition("\n\n")[0], 300)
            raise InputError(
                f"Cannot read {quote_value(self.name)}: scores must be plain numbers, and files must be complete. The "
                f"engine says: {engine_message}"
            ) from error
