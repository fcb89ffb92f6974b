"""Benchmarks of file reading and the CLI."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

import cutline
from benchmarks.tools import (
    SHAPES,
    format_duration,
    format_relative_duration,
    make_binary_sample,
    make_binary_table,
    measure_seconds,
    write_binary_csv,
)
from cutline.io.datasets.dataset import read_dataset
from cutline.io.options import ReadOptions
from cutline.io.sources.base import FileSource
from cutline.report.figures.axis import get_axis
from cutline.report.tasks.binary.slider_table import build_binary_columns

REPORT_COMMAND = [
    str(Path(sys.executable).with_name("cutline")),
    "report",
    "--at=0.5",
    "--score=score",
    "--label=label",
]
SKLEARN_SCRIPT = """
import sys, pandas as pd, sklearn.metrics as sk
path = sys.argv[1]
reader = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}[path.rsplit(".")[-1]]
frame = reader(path, **{"columns" if path.endswith("parquet") else "usecols": sys.argv[2:]})
frame["label"] = frame.label.isin([1, "sick"])
for rows in [frame, *([rows for _, rows in frame.groupby("group")] if "group" in frame else [])]:
    y, s = rows.label, rows.score
    print(sk.roc_auc_score(y, s), sk.average_precision_score(y, s), sk.confusion_matrix(y, s >= 0.5))
"""
# A child process inherits its parent's peak RSS, so the command is run from a small intermediate process.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_command(*command: str | os.PathLike[str]) -> str:
    """Run `command` and return its standard output."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure_peak_memory(*command: str | os.PathLike[str]) -> str:
    """Run `command` and return its peak RSS, formatted in megabytes."""
    return f"{int(run_command(sys.executable, '-c', PEAK_MEMORY_SCRIPT, *command)) * 1024 / 1e6:,.0f} MB"


def benchmark_reading(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield CSV reading times against pyarrow, at the last two `row_counts`, with files in `data_directory`."""
    for row_count in row_counts[-2:]:
        clean_path, decimal_comma_path = write_binary_csv(data_directory, row_count), data_directory / "twin.csv"
        decimal_comma_path.write_bytes(clean_path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        pyarrow_seconds = measure_seconds(partial(arrow_csv.read_csv, clean_path))
        for name, path in (("clean", clean_path), ("semicolons, decimal commas", decimal_comma_path)):
            cutline_seconds = measure_seconds(lambda path=path: read_dataset(FileSource.from_path(path), ReadOptions()))
            yield {
                "file": name,
                "rows": f"{row_count:,}",
                "Cutline": format_duration(cutline_seconds),
                "pyarrow, clean file": format_duration(pyarrow_seconds),
                "times as long": f"{cutline_seconds / pyarrow_seconds:.2f}",
            }


def compare_with_sklearn(name: str, row_count: int, path: Path, has_groups: bool = False) -> dict[str, str]:
    """Return a table row labeled `name` and `row_count` that times a report on `path` against scikit-learn.

    With `has_groups`, both also compute the metrics of each group.
    """
    command = [*REPORT_COMMAND, path, *(["--group=group"] if has_groups else [])]
    cutline_seconds = measure_seconds(partial(run_command, *command), 3)
    sklearn_seconds = measure_seconds(
        partial(
            run_command,
            sys.executable,
            "-c",
            SKLEARN_SCRIPT,
            path,
            "score",
            "label",
            *(["group"] if has_groups else []),
        ),
        3,
    )
    return {
        "file": name,
        "rows": f"{row_count:,}",
        "Cutline": format_duration(cutline_seconds),
        "peak memory": measure_peak_memory(*command),
        "pandas + scikit-learn": format_relative_duration(cutline_seconds, sklearn_seconds),
    }


def benchmark_report(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield timings of `cutline report` at each of `row_counts`, with CSV files in `data_directory`."""
    for row_count in row_counts:
        yield compare_with_sklearn("CSV", row_count, write_binary_csv(data_directory, row_count))
    import_seconds = measure_seconds(partial(run_command, sys.executable, "-c", "import sklearn.metrics, pandas"))
    yield {"file": "none: the imports alone", "pandas + scikit-learn": format_duration(import_seconds)}


def write_input_variants(row_count: int, data_directory: Path) -> Iterator[tuple[str, int, Path]]:
    """Write variants of a `row_count`-row input to `data_directory`, and yield (name, row count, path) for each.

    Wide files and workbooks have fewer rows, as they do in practice.
    """
    path, base_table = data_directory / "shaped.csv", make_binary_table(row_count)
    wide_table = base_table[: row_count // 50]
    for column_index in range(198):
        wide_table = wide_table.append_column(
            f"x{column_index}", pa.array(make_binary_sample(len(wide_table), seed=column_index)[1].round(3))
        )
    table_factories = {shape: partial(make_binary_table, row_count, shape) for shape in SHAPES[1:]} | {
        "text labels": lambda: base_table.set_column(
            1, "label", pa.array(["healthy", "sick"]).take(base_table["label"])
        ),
        "50 groups": lambda: base_table.append_column("group", pa.array(np.arange(row_count) % 50)),
        "200 columns": lambda: wide_table,
    }
    for name, factory in table_factories.items():
        arrow_csv.write_csv(variant_table := factory(), path)
        yield name, len(variant_table), path
    parquet.write_table(base_table, path := data_directory / "shaped.parquet")
    yield "Parquet", row_count, path
    (sheet_table := base_table[: row_count // 50]).to_pandas().to_excel(
        path := data_directory / "shaped.xlsx", index=False
    )
    yield "xlsx", len(sheet_table), path


def benchmark_input_variants(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield report timings for each input variant at the last of `row_counts`, with files in `data_directory`."""
    for name, row_count, path in write_input_variants(row_counts[-1], data_directory):
        yield compare_with_sklearn(name, row_count, path, has_groups=name == "50 groups")


def benchmark_irregular_data(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield the slowdown caused by missing, censored and clustered values.

    The sizes are derived from `row_counts`, and the files are written to `data_directory`.
    """

    def build_result_row(task: str, row_count: int, *functions: Callable[[], object]) -> dict[str, str]:
        cutline_seconds, baseline_seconds = (measure_seconds(function, 3) for function in functions)
        timings = {
            "Cutline": format_duration(cutline_seconds),
            "without": format_duration(baseline_seconds),
            "times as long": f"{cutline_seconds / baseline_seconds:.2f}",
        }
        return {"task": task, "rows": f"{row_count:,}", **timings}

    path = data_directory / "imperfect.csv"
    for row_count, cell in ((row_counts[0], ""), (row_counts[0], "<0.01"), (row_counts[-1], "<0.01")):
        path.write_bytes(
            (clean_path := write_binary_csv(data_directory, row_count)).read_bytes() + f"{cell},0\n".encode()
        )
        task = f"report, with one {cell or 'empty cell'} in the last row"
        yield build_result_row(
            task,
            row_count,
            partial(run_command, *REPORT_COMMAND, path),
            partial(run_command, *REPORT_COMMAND, clean_path),
        )

    row_count = min(row_counts[-1], 1_000_000)
    cluster_ids = np.random.default_rng(0).integers(row_count // 3, size=row_count)
    arrow_csv.write_csv(make_binary_table(row_count).append_column("patient_id", pa.array(cluster_ids)), path)
    yield build_result_row(
        "report, clustered",
        row_count,
        partial(run_command, *REPORT_COMMAND, path),
        partial(run_command, *REPORT_COMMAND, path, "--independent"),
    )

    row_count = min(row_counts[-1], 200_000)
    y_true, scores = make_binary_sample(row_count)
    cells = [f"{'>' * (index % 5 == 0)}{score:.6f}" for index, score in enumerate(scores)]

    def make_slider_table_task(column: list[str]) -> Callable[[], object]:
        study = cutline.explore({"score": column, "label": y_true})
        return partial(build_binary_columns, study.cases, get_axis(study), study.setting, False)

    uncensored_cells = [cell.lstrip(">") for cell in cells]
    yield build_result_row(
        "slider's table, 20% of scores as >value",
        row_count,
        make_slider_table_task(cells),
        make_slider_table_task(uncensored_cells),
    )
