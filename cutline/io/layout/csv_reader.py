"""A CSV reader that accepts long cells, without changing the process-wide `csv.field_size_limit`."""

import csv
import importlib.util
from collections.abc import Iterable, Iterator
from typing import Any

MAX_CELL_LENGTH = 2**22


def _load_private_csv_module() -> Any:
    """Load a second instance of the `_csv` extension module.

    The field size limit is per-instance state. Raising the shared limit and restoring it would race with other threads.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_CELL_LENGTH)
    return module


_private_csv = _load_private_csv_module()


def parse_rows(lines: Iterable[str], separator: str = ",", is_strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Yield each row of `lines`, split at `separator`, with the number of lines consumed so far.

    Raise `csv.Error` for a cell longer than `MAX_CELL_LENGTH` and, if `is_strict`, for a misplaced quote.
    """
    reader = _private_csv.reader(lines, delimiter=separator, strict=is_strict)
    try:
        for row in reader:
            yield row, reader.line_num
    except _private_csv.Error as error:
        raise csv.Error(*error.args) from None
