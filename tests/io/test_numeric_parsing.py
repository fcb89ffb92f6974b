"""Each fast path gives the same result as the general path."""

from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline.io.formats import delimited
from cutline.io.parsing import numeric
from cutline.metrics import InputError
from cutline.utils import progress
from tests.support.helpers import format_scores_csv, get_used_rows, load_csv, sample_binormal

CELL_TEXTS = st.text("0123456789.-", max_size=6) | st.sampled_from(
    ["1.234", "0.125", "12.5", "-.5", "7.", "1,234", "0,5", "<0.01", "12%", "NA", " 3", "1e3", "1.234.567", None]
)


@given(st.lists(CELL_TEXTS, min_size=1, max_size=8), st.sampled_from([None, ".", ","]), st.booleans())
def test_the_fast_number_parser_matches_the_regex_parser(cells, decimal_separator, is_point_default):
    def parse_cells():
        try:
            column = numeric.parse_numeric_column(
                pa.chunked_array([cells], pa.string()), "score", decimal_separator, is_point_default
            )
        except InputError as error:
            return str(error)
        return (
            repr(column.values.tolist()),
            column.unreadable_indices.tolist(),
            column.censored_indices.tolist(),
            column.separator_note,
        )

    fast_result = parse_cells()
    with mock.patch.object(numeric, "_parse_simple_numbers", lambda chunk: np.full(len(chunk), np.nan)):
        assert fast_result == parse_cells()


@pytest.mark.parametrize("extra_column_count", [0, 30])
def test_chunked_reading_keeps_every_row_and_reports_progress(monkeypatch, extra_column_count):
    header, *rows = format_scores_csv(*sample_binormal(500)).splitlines()
    lines = [
        header + "".join(f",x{index}" for index in range(extra_column_count)),
        *(row + ",a" * extra_column_count for row in rows),
    ]
    unchunked_dataset, progress_fractions = load_csv(text := "\r\n".join(lines), score="score", label="label"), []
    monkeypatch.setattr(delimited, "_PART_BYTES", 997)
    with progress.use_progress_callback(lambda _, fraction: progress_fractions.append(fraction)):
        assert get_used_rows(load_csv(text, score="score", label="label")) == get_used_rows(unchunked_dataset)
    assert len(get_used_rows(unchunked_dataset)) == 500
    assert 0 < progress_fractions[0] < progress_fractions[-1] == 1


@pytest.mark.parametrize("cell", ["-nan", "+nan", "-nan(ind)"])
@pytest.mark.parametrize("other_cell", ["4", "<4"])
def test_a_signed_nan_is_missing_in_both_parsers(cell, other_cell):
    assert load_csv(f"score,label\n1,0\n2,1\n{other_cell},1\n3,0\n{cell},1\n").row_summary.excluded_count == 1


def test_undecidable_censored_scores_are_counted_at_any_threshold():
    censored_scores = [(sign, bound) for sign in "<>" for bound in (2, 4, 4, 6, 8, 9)]
    text = "score,label\n1,0\n5,1\n" + "".join(f"{sign}{bound},{bound % 4 // 2}\n" for sign, bound in censored_scores)
    row_summary = load_csv(text).row_summary
    for threshold in (0, 3, 4.5, 8.5, 10):
        expected_count = sum(threshold > bound if sign == ">" else threshold < bound for sign, bound in censored_scores)
        assert row_summary.format_censoring_warning(threshold).startswith(f"{expected_count} results given as")
    assert "given as >2, >4, <6, … cannot" in row_summary.format_censoring_warning(4.5)
