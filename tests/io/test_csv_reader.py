"""Long cells are read without changing the host's `csv.field_size_limit`."""

import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cutline.io.datasets.dataset import read_dataset
from cutline.io.layout import csv_reader
from cutline.io.options import ReadOptions
from cutline.io.sources.base import FileSource


@pytest.mark.slow
def test_import_keeps_field_size_limit() -> None:
    code = (
        "import csv; csv.field_size_limit(99); import cutline.io.datasets.dataset; assert csv.field_size_limit() == 99"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_long_cells_are_read_from_threads() -> None:
    original_limit = csv.field_size_limit()
    data = f'score,label,text\n0.9,1,"{"x" * 200_000}\nx"\n0.2,0,a\n0.7,1,b\n0.8,0,c\n'.encode()

    def read_scores(name: str) -> list[float]:
        return list(read_dataset(FileSource(name, data), ReadOptions(score="score", label="label")).scores)

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(read_scores, ["a.csv"] * 8)) == [[0.9, 0.2, 0.7, 0.8]] * 8
    assert csv.field_size_limit() == original_limit


def test_overlong_cell_raises_standard_csv_error() -> None:
    with pytest.raises(csv.Error):
        next(csv_reader.parse_rows(["x" * (csv_reader.MAX_CELL_LENGTH + 1)]))
