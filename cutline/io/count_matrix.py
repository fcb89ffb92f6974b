"""Parse a confusion matrix entered as four counts, and convert it to a four-row table."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from cutline.exceptions import InputError, quote_value
from cutline.io.sources.base import FileSource
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.from_arrays import is_count
from cutline.utils.number_format import strip_group_separators
from cutline.utils.scalars import validate_number

# A placeholder source: the counts are stored in the plan. An Arrow-allocated buffer would reserve memory on import.
MATRIX_SOURCE = FileSource("four counts", pa.py_buffer(b"four counts"))
_CELL_NAMES = ("tp", "fp", "fn", "tn")
_EXAMPLE_MATRIX = "tp=1,fp=3,fn=1,tn=95"


def parse_cell_count(value: Any, cell_name: str) -> int:
    """Parse `value` as a non-negative integer, naming `cell_name` in any error message."""
    value = strip_group_separators(value) if isinstance(value, str) else value
    if not is_count(np.array(count := validate_number(value, cell_name.upper()))):
        raise InputError(f"{cell_name.upper()} must be a whole number of cases, not {quote_value(value)}.")
    return int(count)


def parse_matrix(text: str) -> Counts:
    """Parse `text` such as "tp=1,fp=3,fn=1,tn=95" into counts, which must include both classes."""
    leading_text, *parts = re.split(r"[,; ]*\b([a-z]+) *[=:] *", text.strip().lower())
    names = parts[::2]
    if leading_text or len(set(names)) < len(names) or set(names) - set(_CELL_NAMES):
        raise InputError(f"Write the matrix as {_EXAMPLE_MATRIX}, with each cell once, not {quote_value(text)}.")
    if missing_cells := [cell for cell in _CELL_NAMES if cell not in names]:
        raise InputError(
            f"The matrix lacks {' and '.join(missing_cells)}. Write all four counts, as in {_EXAMPLE_MATRIX}."
        )
    values = dict(zip(names, parts[1::2], strict=True))
    tp, fp, fn, tn = (parse_cell_count(values[cell], cell) for cell in _CELL_NAMES)
    counts = Counts(tp, fp, fn, tn)
    if not (counts.positives and counts.negatives):
        empty_cells = "FP and TN" if counts.positives else "TP and FN"
        raise InputError(f"{empty_cells} are both 0, so there is only one class. A matrix needs cases of both.")
    return counts


def serialize_matrix(counts: Counts) -> str:
    """Format `counts` in the syntax that `parse_matrix` accepts."""
    return ",".join(f"{cell}={count}" for cell, count in counts.to_dict().items())


def normalize_matrix(value: Any, _: str) -> str:
    """Validate `value`, which is text, a mapping or `Counts`, and return its canonical text."""
    cells = value.to_dict() if isinstance(value, Counts) else value
    return serialize_matrix(
        parse_matrix(",".join(f"{cell}={cells[cell]}" for cell in cells) if hasattr(cells, "keys") else str(value))
    )


def format_matrix_title(counts: Counts) -> str:
    """Format `counts` for display, as in "TP 1, FP 3, FN 1, TN 95"."""
    return ", ".join(f"{cell.upper()} {count:,}" for cell, count in counts.to_dict().items())


def build_count_table(counts: Counts, positive_label: str, negative_label: str) -> Any:
    """Return an Arrow table with a row per cell of `counts`, using `positive_label` and `negative_label`."""
    true_labels, predicted_labels = (
        [positive_label, negative_label, positive_label, negative_label],
        [positive_label, positive_label, negative_label, negative_label],
    )
    return pa.table({"truth": true_labels, "prediction": predicted_labels, "cases": list(counts.to_dict().values())})
