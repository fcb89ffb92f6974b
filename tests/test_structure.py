"""Rules for imports that import-linter does not cover. pyproject.toml has its contracts."""

import ast
import subprocess
import sys

import pytest

from tests.support.helpers import CLINIC, ROOT


def list_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def find_imports(pattern, is_forbidden):
    paths = list(ROOT.glob(pattern))
    assert paths
    return [(path.name, name) for path in paths for name in list_imported_modules(path) if is_forbidden(name)]


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=True).stdout


def test_no_test_imports_another_test_module():
    assert find_imports("tests/**/*.py", lambda name: ".test_" in name) == []


def test_pages_compute_nothing():
    assert find_imports("pages/*.py", lambda name: name.partition(".")[0] in ("numpy", "scipy")) == []


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["cutline/**/*.py", "pages/*.py", "tests/**/*.py", "benchmarks/*.py"])
def test_nothing_imports_through_the_metrics_link(pattern):
    assert find_imports(pattern, lambda name: name.partition(".")[0] == "metrics") == []


@pytest.mark.slow
def test_importing_the_package_loads_no_heavy_library():
    heavy_libraries = {"streamlit", "plotly", "pandas", "scipy", "duckdb", "polars", "narwhals", "sklearn"}
    output = run_python(
        "import sys, cutline; print('pyarrow' in sys.modules); "
        f"cutline.explore; print({heavy_libraries} & set(sys.modules))"
    )
    assert output == "False\nset()\n"


@pytest.mark.slow
def test_importing_and_reading_change_nothing_in_the_host_process():
    output = run_python(
        "import csv, os, sys; get_state = lambda: (csv.field_size_limit(), list(sys.meta_path), dict(os.environ)); "
        "import numpy, pyarrow; state = get_state(); import cutline.cli; "
        "print(cutline.utils.arrays.raise_mmap_threshold.cache_info().misses); "
        f"cutline.explore({str(CLINIC)!r}); print(get_state() == state)"
    )
    assert output == "0\nTrue\n"
