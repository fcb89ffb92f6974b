"""Tests of spreadsheet layouts: summary statistics, titles, merged cells and one column per class."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from cutline.exceptions import InputError
from cutline.io.layout import summary_rows
from tests.support.helpers import get_used_rows, load_csv, write_to_bytes

RNG = np.random.default_rng(1)
CONTROL_SCORES, PATIENT_SCORES = RNG.normal(5, 1.3, 60).round(2).tolist(), RNG.normal(7.5, 1.5, 42).round(2).tolist()
EXPECTED_PAIRS = [(score, 0) for score in CONTROL_SCORES] + [(score, 1) for score in PATIENT_SCORES]
WIDE_ROWS = [
    [index + 1, score, PATIENT_SCORES[index] if index < 42 else None] for index, score in enumerate(CONTROL_SCORES)
]
WIDE_HEADER, CLASS_COLUMNS = ["Subject", "Controls", "Patients"], ("Controls", "Patients")


def write_xlsx(rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for merged_range in merged_ranges:
        workbook.active.merge_cells(merged_range)
    return write_to_bytes(workbook.save)


def write_csv(rows):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


@pytest.fixture(params=[write_xlsx, write_csv])
def write_table(request):
    return request.param


def build_statistics(*captions):
    functions = [np.mean, lambda values: np.std(values, ddof=1), np.median, np.ptp]
    return [
        [caption, *(round(float(function(values)), 2) for values in (CONTROL_SCORES, PATIENT_SCORES))]
        for caption, function in zip(captions, functions, strict=False)
    ]


SUMMARIES = {
    "sem": [[], *build_statistics("Mean", "SD", "SEM")],
    "prism": build_statistics("Mean", "Std. Deviation", "Std. Error of Mean", "Lower 95% CI"),
    "unknown last caption": build_statistics("Mean", "SE", "Spread", "Q1"),
    "footnote": [*build_statistics("Mean", "SD"), [], ["Checked by A. Meyer", None, None]],
}
UNCAPTIONED_SUMMARIES = {
    "finnish": [[], *build_statistics("Keskiarvo", "Hajonta", "Mediaani")],
    "no captions": [[], *build_statistics(None, None)],
    "full precision": [[None, float(np.mean(CONTROL_SCORES)), float(np.mean(PATIENT_SCORES))]],
}


@pytest.mark.parametrize("name", SUMMARIES | UNCAPTIONED_SUMMARIES)
def test_statistics_below_class_columns_are_skipped(name, write_table):
    summary = (SUMMARIES | UNCAPTIONED_SUMMARIES)[name]
    dataset = load_csv(write_table([WIDE_HEADER, *WIDE_ROWS, *summary]), class_column=CLASS_COLUMNS)
    assert get_used_rows(dataset) == EXPECTED_PAIRS
    assert sum(note.startswith("Skipped") for note in dataset.row_summary.notes) == sum(map(bool, summary))


@pytest.mark.parametrize("name", SUMMARIES)
def test_statistics_below_a_long_table_are_skipped_by_their_captions(name, write_table, monkeypatch):
    monkeypatch.setattr(summary_rows, "MAX_SEARCH_ROWS", 10)
    assert (
        get_used_rows(load_csv(write_table([WIDE_HEADER, *WIDE_ROWS, *SUMMARIES[name]]), class_column=CLASS_COLUMNS))
        == EXPECTED_PAIRS
    )


def test_statistics_above_the_cases_are_skipped(write_table):
    rows = [WIDE_HEADER, *build_statistics("Mean", "SD"), *WIDE_ROWS]
    assert get_used_rows(load_csv(write_table(rows), class_column=CLASS_COLUMNS)) == EXPECTED_PAIRS


def test_statistics_beside_a_longer_column_are_skipped(write_table):
    rows = [[control, None, patient] for _, control, patient in WIDE_ROWS]
    for index, (caption, _, value) in enumerate(build_statistics("Mean", "SD"), 43):
        rows[index][1:] = caption, value
    assert (
        get_used_rows(load_csv(write_table([["Controls", "Note", "Patients"], *rows]), class_column=CLASS_COLUMNS))
        == EXPECTED_PAIRS
    )


@pytest.mark.parametrize("is_interleaved", [True, False])
def test_labeled_means_of_each_class_are_skipped(is_interleaved, write_table):
    control_rows, patient_rows = (
        [[f"{label}{index}", label, score] for index, score in enumerate(scores)]
        + [["Mean", label, round(float(np.mean(scores)), 2)]]
        for label, scores in (("healthy", CONTROL_SCORES), ("sick", PATIENT_SCORES))
    )
    rows = (
        control_rows + patient_rows
        if is_interleaved
        else control_rows[:-1] + patient_rows[:-1] + [control_rows[-1], patient_rows[-1]]
    )
    dataset = load_csv(write_table([["id", "label", "score"], *rows, ["sick99", "sick", None]]))
    assert get_used_rows(dataset) == EXPECTED_PAIRS
    assert [exclusion.first_rows for exclusion in dataset.row_summary.exclusions] == [(106,)]


@pytest.mark.parametrize("names", [("Max", "Nina", "Otto"), ("Ann", "Sem", "Bo"), ("Ann", "Min", "SE")])
def test_cases_named_like_statistics_are_kept(names, write_table):
    rows = [[f"Name{'abc'[index % 3] * index}", score, label] for index, (score, label) in enumerate(EXPECTED_PAIRS)]
    for row, name in zip(rows[-3:], names, strict=True):
        row[0] = name
    assert get_used_rows(load_csv(write_table([["name", "score", "label"], *rows]))) == EXPECTED_PAIRS


def test_a_case_below_a_mean_is_kept_whatever_its_identifier(write_table):
    rows = [[f"P{index}", score, "healthy"] for index, score in enumerate(CONTROL_SCORES)]
    rows += [["Mean", round(float(np.mean(CONTROL_SCORES)), 2), None], ["extra", 9.5, "healthy"], ["P60", 8.5, "sick"]]
    assert get_used_rows(load_csv(write_table([["id", "score", "label"], *rows]))) == [
        *EXPECTED_PAIRS[:60],
        (9.5, 0),
        (8.5, 1),
    ]


def test_a_category_called_mean_is_kept_where_its_score_equals_the_mean(write_table):
    rows = [
        ["mean" if index % 9 == 4 else "first", score, label] for index, (score, label) in enumerate(EXPECTED_PAIRS)
    ]
    rows[4][1] = round(float(np.mean([score for pooling, score, _ in rows if pooling != "mean"])), 2)
    rows[4][2] = 0
    assert (
        len(get_used_rows(load_csv(write_table([["pooling", "score", "label"], *rows]), score="score", label="label")))
        == 102
    )


@pytest.mark.parametrize("word", ["N", "total", "mean"])
@pytest.mark.parametrize("row_count", [5, 40])
def test_a_value_that_appears_only_in_the_last_rows_is_not_a_summary_caption(word, row_count, write_table):
    cases = [(score, index % 2) for index, score in enumerate(CONTROL_SCORES + PATIENT_SCORES)]
    cases[-2] = round(float(np.mean([score for score, _ in cases[:-row_count]])), 2), 0
    rows = [[*case, word if index >= len(cases) - row_count else None] for index, case in enumerate(cases)]
    assert get_used_rows(load_csv(write_table([["score", "label", "status"], *rows]), label="label")) == cases


@pytest.mark.slow
def test_random_class_columns_with_gaps_lose_no_case():
    rng = np.random.default_rng(2)
    for _ in range(150):
        scores = rng.normal(5, 2, (rng.integers(8, 40), 2)).round(rng.integers(0, 4))
        scores[rng.random(scores.shape) < 0.15] = np.nan
        content = pd.DataFrame(scores, columns=CLASS_COLUMNS).to_csv(index=False)
        assert len(get_used_rows(load_csv(content, class_column=CLASS_COLUMNS))) == np.count_nonzero(~np.isnan(scores))


def test_equal_numbers_in_different_class_columns_are_different_subjects(write_table):
    content = write_table([WIDE_HEADER, *WIDE_ROWS])
    row_summary = load_csv(content, class_column=CLASS_COLUMNS).row_summary
    assert row_summary.cluster_column is None
    assert any("cluster by Subject" in note for note in row_summary.notes)
    assert load_csv(content, class_column=CLASS_COLUMNS, cluster="Subject").row_summary.cluster_count == 60


def test_a_subject_that_repeats_within_a_class_column_is_clustered():
    rows = [[index // 2, *row[1:]] for index, row in enumerate(WIDE_ROWS)]
    assert load_csv(write_csv([WIDE_HEADER, *rows]), class_column=CLASS_COLUMNS).row_summary.cluster_count == 30 + 21


@pytest.mark.parametrize(
    "titles",
    [
        [["Central Laboratory"], ["Exported:", "03.02.2026"], []],
        [["Exported", "03.02.2026"]],
        [["Period", "03.02.2026", "Page 1"]],
        [["Printed", "03.02.2026", 1, "sick"], []],
        [["Filter", None, None, "sick"], ["From:", "03.02.2026", 7.5, "healthy"]],
    ],
)
def test_a_title_value_that_recurs_in_the_data_does_not_hide_the_header(titles, write_table):
    rows = [
        [f"L-{index}", f"0{index % 9 + 1}.02.2026", score, ("healthy", "sick")[label]]
        for index, (score, label) in enumerate(EXPECTED_PAIRS)
    ]
    content = write_table([*titles, ["Sample", "Date", "Troponin", "Result"], *rows])
    assert get_used_rows(load_csv(content, score="Troponin", label="Result")) == EXPECTED_PAIRS


@pytest.mark.parametrize("row_count", [1, 20])
def test_an_earlier_narrower_table_is_not_skipped_as_titles(row_count):
    rows = [["score", "label"], *EXPECTED_PAIRS[:row_count], ["score", "label", "site", "ward"]]
    with pytest.raises(InputError, match="Rows should have 2 cells"):
        load_csv(write_csv([*rows, *((*case, "north", "east") for case in EXPECTED_PAIRS)]))


def write_xls(frame):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    sheet.write(1, 1, "site")
    for row_index, row in enumerate([list(frame.columns), *frame.to_numpy().tolist()], 1):
        for column_index, value in enumerate(row, 2):
            sheet.write(row_index, column_index, value)
    sheet.write_merge(2, 31, 1, 1, "north")
    sheet.write_merge(32, 103, 1, 1, "south")
    return write_to_bytes(workbook.save)


@pytest.mark.parametrize("engine", ["openpyxl", "odf", "xlwt"])
def test_a_merged_cell_applies_to_each_of_its_rows(engine):
    index = pd.MultiIndex.from_arrays([["north"] * 30 + ["south"] * 72, range(102)], names=["site", "row"])
    frame = pd.DataFrame(EXPECTED_PAIRS, index, ["score", "label"])
    if engine == "xlwt":
        content = write_xls(frame)
    else:
        content = write_to_bytes(lambda sink: frame.to_excel(sink, engine=engine, startrow=2, startcol=1))
    dataset = load_csv(content, label="label")
    assert {
        label.text: label.case_count for label in dataset.table.read_categories("site").count_labels().values()
    } == {
        "north": 30,
        "south": 72,
    }
    assert 'Each merged cell in "site" applies to every row that it spans.' in dataset.row_summary.notes


def test_merging_every_cell_of_two_rows_does_not_duplicate_a_case():
    rows = [["Laboratory"], ["score", "label"], *(row for case in EXPECTED_PAIRS for row in (list(case), []))]
    merged_ranges = ["A1:B1", *(f"{column}{row}:{column}{row + 1}" for row in range(3, 206, 2) for column in "AB")]
    assert get_used_rows(load_csv(write_xlsx(rows, merged_ranges))) == EXPECTED_PAIRS
