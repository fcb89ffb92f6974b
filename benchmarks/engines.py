"""Benchmarks of out-of-core aggregation in DuckDB, and of the scikit-learn estimator."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow.parquet as parquet
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_predict

from benchmarks.files import REPORT_COMMAND, measure_peak_memory, run_command
from benchmarks.tools import format_duration, format_relative_duration, make_binary_table, measure_seconds
from cutline import ThresholdClassifier

_ROWS_PER_FILE = 10_000_000
GROUP_BY_SCRIPT = '''
import sys, duckdb
duckdb.sql(f"""
    SELECT sign(score) * floor((ln(abs(score)) + 750) * 4096), label, count(*), min(score), max(score)
    FROM '{sys.argv[1]}/*.parquet' GROUP BY ALL
""").to_arrow_table()
'''


def benchmark_out_of_core(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield timings of reports on Parquet files in `data_directory`, against a single GROUP BY query.

    The input has ten times the largest of `row_counts`, and at least the 100 million rows at which DuckDB is used.
    """
    row_count = max(10 * row_counts[-1], 10 * _ROWS_PER_FILE)
    for shape in ("distinct", "skewed") if row_count == 10 * _ROWS_PER_FILE else ("distinct",):
        (parts_directory := data_directory / "parts").mkdir(exist_ok=True)
        for seed in range(row_count // _ROWS_PER_FILE):
            parquet.write_table(make_binary_table(_ROWS_PER_FILE, shape, seed), parts_directory / f"{seed}.parquet")
        group_by_seconds = measure_seconds(
            partial(run_command, sys.executable, "-c", GROUP_BY_SCRIPT, parts_directory), 3
        )
        for name, command in (
            ("--at 0.5", [*REPORT_COMMAND, parts_directory]),
            ("three strategies", [*REPORT_COMMAND[:2], parts_directory]),
        ):
            cutline_seconds = measure_seconds(partial(run_command, *command), 3)
            yield {
                "rows": f"{row_count:,}",
                "shape": shape,
                "report": name,
                "Cutline": format_duration(cutline_seconds),
                "peak memory": measure_peak_memory(*command),
                "one GROUP BY": format_duration(group_by_seconds),
                "times as long": f"{cutline_seconds / group_by_seconds:.1f}",
            }


def benchmark_estimator(row_counts: list[int], _: Path) -> Iterator[dict[str, str]]:
    """Yield timings of `ThresholdClassifier.fit` against scikit-learn's, at the first three `row_counts`."""
    for row_count in row_counts[:3]:
        sample, model = make_classification(row_count, weights=[0.8], random_state=0), LogisticRegression()

        def fit_model_only(sample: tuple = sample, model: LogisticRegression = model) -> None:
            cross_val_predict(model, *sample, method="predict_proba")
            model.fit(*sample)

        cutline_seconds = measure_seconds(partial(ThresholdClassifier(model, "max f1").fit, *sample))
        sklearn_seconds = measure_seconds(partial(TunedThresholdClassifierCV(model, scoring="f1").fit, *sample))
        yield {
            "rows": f"{row_count:,}",
            "Cutline": format_duration(cutline_seconds),
            "of which the model's fits": format_duration(measure_seconds(fit_model_only)),
            "TunedThresholdClassifierCV": format_relative_duration(cutline_seconds, sklearn_seconds),
        }
