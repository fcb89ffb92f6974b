"""Print the benchmark tables.

Usage: python -m benchmarks [--rows N] [PART ...]
"""

import compileall
import re
import tempfile
from pathlib import Path

import click
from tabulate import tabulate

from benchmarks import classes, engines, files, library, page, visitors
from tests.support.helpers import ROOT

BENCHMARKS = {
    "library": library.benchmark_library,
    "reading": files.benchmark_reading,
    "report": files.benchmark_report,
    "shapes": files.benchmark_input_variants,
    "imperfect": files.benchmark_irregular_data,
    "classes": classes.benchmark_multiclass,
    "large": engines.benchmark_out_of_core,
    "estimator": engines.benchmark_estimator,
    "start": page.benchmark_startup,
    "page": page.benchmark_interactions,
    "amounts": page.benchmark_amount_costs,
    "upload": page.benchmark_uploads,
    "visitors": visitors.benchmark_sessions,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--rows", default=10_000_000, help="The largest size.")
def main(parts: tuple[str, ...], rows: int) -> None:
    """Run the benchmarks named in `parts`, or all of them, on inputs of up to `rows` rows."""
    row_counts = sorted({row_count for row_count in (1_000, 100_000, 1_000_000, rows) if row_count <= rows})
    compileall.compile_dir(ROOT, rx=re.compile(r"\.venv"), quiet=1)  # pip precompiled the other libraries too
    with tempfile.TemporaryDirectory() as data_directory:
        for name in parts or BENCHMARKS:
            table = tabulate(
                list(BENCHMARKS[name](row_counts, Path(data_directory))), "keys", "github", disable_numparse=True
            )
            click.echo(f"\n{name}\n\n{table}")


main()
