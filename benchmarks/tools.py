"""Synthetic inputs and timing helpers for the benchmarks."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

SHAPES = ("distinct", "heavy ties", "0.1% positives", "skewed")
RESAMPLE_COUNT = 1000


def make_weights(row_count: int) -> np.ndarray:
    """Return `row_count` reproducible weights, uniform between 1 and 5."""
    return np.random.default_rng(0).uniform(1, 5, row_count)


def make_binary_sample(row_count: int, shape: str = "distinct", seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return `row_count` binary labels and scores, drawn with `seed` from `shape`, one of `SHAPES`."""
    rng = np.random.default_rng(seed)
    y_true = rng.random(row_count) < (0.001 if shape == "0.1% positives" else 0.3)
    y_true[:2] = True, False
    scores = rng.normal(size=row_count) + 1.5 * y_true
    return y_true, {"heavy ties": np.round(scores, 1), "skewed": np.exp(4 * scores)}.get(shape, scores)


def make_binary_table(row_count: int, shape: str = "distinct", seed: int = 0) -> pa.Table:
    """Return the binary sample for `row_count`, `shape` and `seed` as an Arrow table."""
    y_true, scores = make_binary_sample(row_count, shape, seed)
    return pa.table({"score": scores, "label": y_true.astype(np.int8)})


def write_binary_csv(data_directory: Path, row_count: int, seed: int = 0) -> Path:
    """Write the sample for `row_count` and `seed` to `data_directory` unless it exists, and return its path."""
    path = data_directory / f"{row_count}-{seed}.csv"
    if not path.exists():
        arrow_csv.write_csv(make_binary_table(row_count, seed=seed), path)
    return path


def measure_seconds(function: Callable[[], object], repeat_count: int = 5) -> float:
    """Return the median duration of `repeat_count` calls to `function`, after one warm-up call.

    A function that takes more than a second is called three times, with no warm-up.
    """
    timings = []
    while len(timings) < (3 if timings and min(timings) > 1 else repeat_count + 1):
        start_time = time.perf_counter()
        function()
        timings.append(time.perf_counter() - start_time)
    return statistics.median(timings if len(timings) == 3 else timings[1:])


def format_duration(elapsed_seconds: float) -> str:
    """Format `elapsed_seconds` in seconds, or in milliseconds if it is less than 1."""
    return f"{elapsed_seconds:.2f} s" if elapsed_seconds >= 1 else f"{1000 * elapsed_seconds:.3g} ms"


def format_relative_duration(cutline_seconds: float, peer_seconds: float) -> str:
    """Format `peer_seconds` with its ratio to `cutline_seconds`, as in "2.00 s (4.0x)"."""
    return f"{format_duration(peer_seconds)} ({peer_seconds / cutline_seconds:.1f}x)"


def make_multiclass_sample(row_count: int, class_count: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return `row_count` labels and rows of probabilities for `class_count` classes, drawn with `seed`."""
    rng = np.random.default_rng(seed)
    y_true = rng.integers(class_count, size=row_count)
    odds = np.exp(2 * rng.normal(size=(row_count, class_count)) + 5 * np.eye(class_count)[y_true])
    return y_true, odds / odds.sum(axis=1, keepdims=True)


def write_multiclass_csv(data_directory: Path, row_count: int, class_count: int = 10) -> Path:
    """Write a sample of `row_count` rows and `class_count` classes to `data_directory`, and return its path."""
    y_true, scores = make_multiclass_sample(row_count, class_count)
    columns = {f"prob_{class_code}": column for class_code, column in enumerate(scores.round(5).T)}
    arrow_csv.write_csv(
        pa.table({"label": y_true, **columns}), path := data_directory / f"{row_count}-{class_count}-classes.csv"
    )
    return path
