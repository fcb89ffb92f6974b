"""Loading cost grows linearly with the number of columns. The tests count operations instead of measuring time."""

import cProfile

import numpy as np
import pandas as pd
import pytest

from cutline.exceptions import AmbiguousInputError
from cutline.io.formats.delimited import DelimitedTable
from tests.support.helpers import load_csv


def build_csv(column_count, value_count, prefix="gene"):
    rng = np.random.default_rng(0)
    columns = {f"{prefix} {index}": rng.integers(0, value_count, 40) for index in range(column_count)}
    return pd.DataFrame({"score": rng.random(40), "label": np.arange(40) % 2} | columns).to_csv(index=False)


def count_function_calls(content):
    with cProfile.Profile() as profile:
        load_csv(content, label="label")
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.slow
@pytest.mark.parametrize(("value_count", "prefix"), [(2, "gene"), (10, "gene"), (1000, "gene"), (1000, "num")])
def test_function_calls_grow_linearly_with_integer_columns(value_count, prefix):
    load_csv(build_csv(5, value_count, prefix))  # imports and compiled patterns would inflate the first count
    narrow_call_count, wide_call_count = (
        count_function_calls(build_csv(column_count, value_count, prefix)) for column_count in (60, 240)
    )
    assert wide_call_count < 4.5 * narrow_call_count


@pytest.mark.slow
def test_binary_columns_do_not_each_take_a_pass_over_the_file(monkeypatch):
    passes, parse_csv = [], DelimitedTable._parse_csv
    monkeypatch.setattr(DelimitedTable, "_parse_csv", lambda *arguments: passes.append(1) or parse_csv(*arguments))
    load_csv(build_csv(500, 2), label="label")
    assert len(passes) < 20


def test_an_unusable_prefetched_column_does_not_fail_other_columns():
    columns = {f"flag {index}": np.arange(2000) % 2 for index in range(12)}
    frame = pd.DataFrame(columns | {"serial": np.maximum(np.arange(2000), 400), "score": np.arange(2000) / 7})
    table = load_csv(frame.to_csv(index=False), score="score", label="flag 0").table
    assert [set(table.read_categories(name).count_labels()) for name in columns] == [{"0", "1"}] * 12


def test_a_stratified_count_table_is_still_detected():
    keys = [(score, label, site) for score in range(1, 5) for label in (0, 1) for site in ("a", "b")]
    frame = pd.DataFrame(keys, columns=["score", "label", "region"]).assign(x=np.arange(16) ** 2 + 3, study="one")
    with pytest.raises(AmbiguousInputError, match="how many cases each row stands for"):
        load_csv(frame.to_csv(index=False))


def test_a_plain_file_is_parsed_in_one_pass(monkeypatch):
    passes, parse_csv = [], DelimitedTable._parse_csv
    monkeypatch.setattr(DelimitedTable, "_parse_csv", lambda *arguments: passes.append(1) or parse_csv(*arguments))
    load_csv(build_csv(0, 2))
    assert len(passes) == 1
