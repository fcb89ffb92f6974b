import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline.exceptions import AmbiguousInputError
from cutline.io import limits
from cutline.metrics import InputError
from tests.support.helpers import (
    ROOT,
    edit_zip_member,
    format_scores_csv,
    get_used_rows,
    load_csv,
    sample_binormal,
    write_to_bytes,
)

CLEAN_CSV = "score,label\n0.25,0\n1.5,1\n-3,0\n1234.5,1\n"
EXPECTED_PAIRS = [(0.25, 0), (1.5, 1), (-3, 0), (1234.5, 1)]
FRAME = pd.read_csv(io.StringIO(CLEAN_CSV))


def build_xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return write_to_bytes(workbook.save)


def build_xls():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row_index, values in enumerate([("score", "label"), *EXPECTED_PAIRS]):
        for column_index, value in enumerate(values):
            sheet.write(row_index, column_index, value)
    return write_to_bytes(workbook.save)


EQUIVALENT_FILES = {
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "old Mac line ends": CLEAN_CSV.replace("\n", "\r"),
    "BOM": CLEAN_CSV.encode("utf-8-sig"),
    "UTF-16": CLEAN_CSV.encode("utf-16"),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "sep line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "title": "Lab export\nBatch,12\n\n" + CLEAN_CSV,
    "padded title": "Lab export,\n,\n" + CLEAN_CSV,
    "details above the header": "Operator,Anna\n" + CLEAN_CSV,
    "a column named after its label": "Study\nIL6,sick\n0.25,healthy\n1.5,sick\n-3,healthy\n1234.5,sick\n",
    "a number as a name": "diagnosis,450\nhealthy,0.25\nsick,1.5\nhealthy,-3\nsick,1234.5\n",
    "numbered columns": FRAME.set_axis([0, 1], axis=1).to_csv(),
    "statistics": "id,score,label\n"
    + "".join(f"P{n},{s},{y}\n" for n, (s, y) in enumerate(EXPECTED_PAIRS))
    + "Min,-3,0\nSD,9,1\n",
    "no header": CLEAN_CSV.split("\n", 1)[1],
    "empty rows": CLEAN_CSV.replace("\n-3", "\n\n,\n  \n-3") + ",\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN_CSV.split()),
    "trailing separator on rows only": "score,label\n" + "".join(f"{s},{y},\n" for s, y in EXPECTED_PAIRS),
    "index": FRAME.to_csv(),
    "R row names": '"score","label"\n' + "".join(f'"{n + 1}",{s},{y}\n' for n, (s, y) in enumerate(EXPECTED_PAIRS)),
    "spaces and quotes": ' Score , "LABEL"\n 0.25 , "no"\n"1.5", Yes\n-3 ,NO \n1234.5,\'yes\'\n',
    "Polish": "stężenie;wynik\r\n0,25;zdrowy\r\n1,5;Chory\r\n-3;ZDROWY\r\n1\xa0234,5;chory\r\n".encode("cp1250"),
    "Spanish": "score;label\n0,25;no\n1,5;sí\n-3;no\n1.234,5;Sí\n".encode("cp1252"),
    "quoted decimal commas": 'score,label\n"2,5e-1",0.0\n"1,5",1.0\n−3,0.0\n"1234,5",1.0\n',
    "thousands": 'score,label\n0.25,-1\n1.5,1\n-3,-1\n"1,234.5",+1\n',
    "percent": "score,label\n25%,FALSE\n150 %,TRUE\n-300%,false\n123450%,True\n",
    "plus and minus": "score,label\n0.25,-\n1.5,+\n-3,-\n1234.5,+\n",
    "None is a class": "score,label\n0.25,None\n1.5,cancer\n-3,None\n1234.5,cancer\n",
    "units": CLEAN_CSV.replace("label\n", "label\nng/mL,-\n"),
    "units in words": "id,wiek,score,label\n,lata,ng/ml,\n"
    + "".join(f"P{n},4{n * n},{s},{y}\n" for n, (s, y) in enumerate(EXPECTED_PAIRS)),
    "totals": "id,score,label\n"
    + "".join(f"P{n},{s},{y}\n" for n, (s, y) in enumerate(EXPECTED_PAIRS))
    + "Total,1233.25,1\n",
    "a cell of two lines": 'score,label,note\n0.25,0,"a\nb"\n1.5,1,\n-3,0,5" tall\n1234.5,1,\n',
    "Parquet": write_to_bytes(FRAME.to_parquet),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON Lines of mixed types": FRAME.to_json(orient="records", lines=True).replace("1.5", '"1.5"'),
    "JSON array": FRAME.to_json(orient="records", indent=2),
    "xlsx": build_xlsx(
        notes=[["Read me"]], data=[["Title"], [], [None, "score", "label"], *([None, *pair] for pair in EXPECTED_PAIRS)]
    ),
    "xlsx with text numbers": build_xlsx(
        data=[["score", "label"], [0.25, False], ["1,5", True], [-3, False], ["1.234,5", True]]
    ),
    "xls": build_xls(),
    "ods": write_to_bytes(lambda sink: FRAME.to_excel(sink, engine="odf", index=False)),
}


@pytest.mark.slow
@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_every_file_variant_loads_the_same_rows_as_the_clean_csv(content):
    dataset = load_csv(content)
    assert get_used_rows(dataset) == EXPECTED_PAIRS
    assert dataset.row_summary.excluded_count == 0


REJECTED_FILES = {
    "empty": ("", "empty"),
    "header only": ("score,label\n", "no rows"),
    "one column": ("score\n1\n2\n", "one column"),
    "one class": ("score,label\n1,1\n2,1\n", "only one class"),
    "text scores": ("score,label\nhigh,1\nlow,0\n", "graded in words"),
    "a word among numbers": (CLEAN_CSV + "\nabout 5,1\n", '"about 5" in row 7'),
    "a word in the first row": (CLEAN_CSV.replace("0.25", "about 5"), '"about 5" in row 2'),
    "a damaged row is no header": ("crp,sick\n0.1,0\n0.9,1\nQNS,pending\n" + "0.2,0\n0.8,1\n" * 3, '"pending"'),
    "a damaged first row is no header": ("crp,sick\nQNS,pending\n" + "0.2,0\n0.8,1\n" * 3, '"pending"'),
    "0,1 as a header": ("0,1\n" + EQUIVALENT_FILES["no header"], "header or a case"),
    "a late score": ("crp,age,label\n" + ",40,0\n,55,1\n,61,0\n" * 150 + "1.5,70,1\n", '"crp"'),
    "a score like an identifier": ("load,age,label\n31000000,40,0\n52000000,55,1\n47000000,61,0\n", '"load"'),
    "ditto marks": ('site,score,label\nA,1,0\n",2,1\n",3,0\nB,5,1\nB,2,0\n', "quotation mark"),
    "a label cut short": ("score,label\n1,healthy\n2,sick\n3,sick\n4,si", '"si" '),
    "pasted thousands": ("score\tlabel\n1.286\t1\n950\t0\n", "decimal mark"),
    "a percentage among numbers": (build_xlsx(a=[["score", "label"], *EXPECTED_PAIRS, ["45%", 1]]), '"45%" in row 6'),
    "thousands as text": (build_xlsx(a=[["score", "label"], [950, 0], ["1.211", 1]]), "1.211 or 1211"),
    "JSON below a comment": ("// export\n" + EQUIVALENT_FILES["JSON Lines"], "JSON is damaged or cut off at line 1"),
    "JSON by columns": (FRAME.to_json(), "one record for each case"),
    "damaged numbers": ("score,label\n23.5,0\n3.141.592.653,1\n2.718.281,0\n31.25,1\n", "3.141.592.653"),
    "mixed marks beside a doubtful one": ("score;label\n0,5;0\n1,5;1\n2.5;1\n1.286;0\n", "decimal mark"),
    "some percentages": ("score,label\n12%,0\n15%,1\n40,1\n", '"40" in row 4'),
    "ambiguous comma": ("score;label\n1,286;0\n2,870;1\n950;0\n", "1.286 or 1286"),
    "ambiguous point": ("score;label\n1.286;0\n2.870;1\n950;0\n", "1.286 or 1286"),
    "one comma among points": ("score;label\n1.286;0\n2.870;1\n3.111;1\n2,5;0\n", "decimal mark"),
    "unquoted decimal commas": ("score,label\n0,25,0\n1,5,1\n2,5,1\n", "row 2 has 3"),
    "ragged": (CLEAN_CSV + "7,1,9\n8,0\n", "row 6 has 3"),
    "cut off": (CLEAN_CSV + "7", "cut off"),
    "cut-off gzip": (gzip.compress(CLEAN_CSV.encode())[:-9], "cut off"),
    "cut-off Parquet": (EQUIVALENT_FILES["Parquet"][:-30], "cut off"),
    "cut-off workbook": (EQUIVALENT_FILES["xlsx"][:-200], "cannot be opened"),
    "cut-off JSON": (EQUIVALENT_FILES["JSON Lines"][:-5], "line 4"),
    "open quote": ('score,label,note\n1,0,a\n2,1,b\n3,0,"c\n4,1,d\n5,1,e\n', "quotation mark"),
    "stray label": ("score,label\n1,no\n2,yes\n3,yse\n4,yes\n", r'"yse" \(1\)'),
    "labels 1 and 2": ("score,label\n0.1,1\n0.2,2\n", "positive class"),
    "two scores": ("a,b,label\n0.1,0.5,0\n0.2,0.7,1\n", "holds the score"),
    "only an identifier": ("patient_id,label\n17,0\n4,1\n", "No column of numbers"),
    "a count column": ("score,label,n\n0.1,0,30\n0.2,1,4\n", "how many cases"),
    "two sheets": (
        build_xlsx(a=[["score", "label"], *EXPECTED_PAIRS], b=[["score", "label"], *EXPECTED_PAIRS]),
        '"a", "b"',
    ),
    "a spreadsheet error": (build_xlsx(a=[["score", "label"], *EXPECTED_PAIRS, ["#DIV/0!", 1]]), '"#DIV/0!" in row 6'),
}


@pytest.mark.slow
@pytest.mark.parametrize(("content", "expected_message"), REJECTED_FILES.values(), ids=REJECTED_FILES)
def test_an_invalid_or_ambiguous_file_gives_a_specific_error(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_csv(content)


def test_a_duplicate_column_name_must_be_disambiguated():
    content = "score,score,label\n1,4,0\n2,3,1\n"
    with pytest.raises(InputError, match="repeated"):
        load_csv(content, score="score", label="label")
    assert get_used_rows(load_csv(content, score="score (column 2)", label="label")) == [(4, 0), (3, 1)]


def test_explicit_options_resolve_ambiguities():
    assert get_used_rows(load_csv(REJECTED_FILES["ambiguous comma"][0], decimal=","))[0] == (1.286, 0)
    assert get_used_rows(load_csv(REJECTED_FILES["ambiguous comma"][0], decimal="."))[0] == (1286, 0)
    assert get_used_rows(load_csv(REJECTED_FILES["two sheets"][0], sheet="B")) == EXPECTED_PAIRS
    assert (
        get_used_rows(load_csv("0,1\n" + EQUIVALENT_FILES["no header"], header_row=1, score="0", label="1"))
        == EXPECTED_PAIRS
    )


@pytest.mark.slow
def test_rows_after_the_initial_sample_are_validated():
    content = "score;label\n" + "1;0\n2;1\n" * 150_000
    with pytest.raises(AmbiguousInputError):
        load_csv(content + "1.286;1\n")
    assert get_used_rows(load_csv(content + "0,5;1\n"))[-1] == (0.5, 1)
    with pytest.raises(InputError, match="row 300,002"):
        load_csv(content + "x;1\n")


def test_every_row_is_accounted_for():
    content = (
        "id,score,label\na,1,sick\nb,NA,sick\nc,2,healthy\nd,3,\ne,,\nf,4,unsure\ng,x,healthy\nh,5\ni,6,sick\n,,\n"
    )
    row_summary = load_csv(content, positive=("sick",), negative=("healthy",), skip_unreadable=True).row_summary
    assert [exclusion.format_sentence("row") for exclusion in row_summary.exclusions] == [
        "1 row has the wrong number of cells.",
        '1 row has a label in neither class: "unsure" (1).',
        "2 rows have no label.",
        "1 of 2 healthy rows has an unreadable score.",
        "1 of 3 sick rows has no score.",
    ]
    assert row_summary.used_count + row_summary.excluded_count == 9


def test_an_unexpected_label_treated_as_negative_gives_a_warning():
    assert '"yse" (1)' in load_csv(REJECTED_FILES["stray label"][0], positive=("yes",)).row_summary.warnings[0]


def test_censored_scores_are_undecidable_at_thresholds_beyond_their_bound():
    dataset = load_csv("score,label\n<0.01,0\n0.01,0\n1000,1\n> 1000,1\n")
    assert [dataset.sweep.at(threshold).predicted_positives for threshold in (0.005, 0.01, 1000, 1000.001)] == [
        4,
        3,
        2,
        0,
    ]
    assert [
        bool(dataset.row_summary.format_censoring_warning(threshold)) for threshold in (0.005, 0.01, 1000, 1001)
    ] == [
        True,
        False,
        False,
        True,
    ]


def test_floats_are_read_exactly_and_float32_stays_float32():
    y_true, scores = sample_binormal(2000)
    for content in (format_scores_csv(y_true, scores), format_scores_csv(y_true, scores) + "<-9,0\n"):
        assert load_csv(content).scores[:2000].tolist() == scores.tolist()
    float32_frame = pd.DataFrame({"score": scores.round(1).astype(np.float32), "label": y_true})
    assert (
        load_csv(write_to_bytes(float32_frame.to_parquet)).sweep.at(0.7).predicted_positives
        == (float32_frame.score.to_numpy() >= 0.7).sum()
    )


@pytest.mark.slow
@given(
    rows=st.lists(st.tuples(st.floats(-1e7, 1e7), st.booleans()), max_size=30),
    separator=st.sampled_from(",;\t"),
    decimal_separator=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1250"]),
    labels=st.sampled_from([("0", "1"), ("nie", "Tak"), ("FALSE", "TRUE"), ("gesund", "krank")]),
    title_rows=st.sampled_from([[], [["Wyniki badań"], []], [["Exported", "2027-01-02"]]]),
    column_order=st.permutations(range(3)),
)
def test_random_tables_round_trip_in_random_csv_dialects(
    rows, separator, decimal_separator, line_end, quoting, encoding, labels, title_rows, column_order
):
    rows = [*rows, (0.5, True), (0.25, False), (0.125, True)]
    table = [
        ["score", "label", "note"],
        *([repr(s).replace(".", decimal_separator), labels[y], 'a, b; "c"'] for s, y in rows),
    ]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows(title_rows + [[row[index] for index in column_order] for row in table])
    assert get_used_rows(load_csv(buffer.getvalue().encode(encoding))) == rows


@pytest.mark.slow
@settings(max_examples=500)
@given(
    st.sampled_from(
        [b"", *(content if isinstance(content, bytes) else content.encode() for content in EQUIVALENT_FILES.values())]
    ),
    st.data(),
)
def test_arbitrary_bytes_load_or_raise_input_error(original, data):
    offset = data.draw(st.integers(0, len(original)))
    noise = data.draw(st.binary(max_size=60) | st.text('01.,;"\n\r\t <e-%{}[]:', max_size=30).map(str.encode))
    try:
        assert load_csv(
            original[:offset] + noise + original[offset + data.draw(st.sampled_from([0, len(noise), 10**6])) :]
        ).sweep.has_both_classes
    except InputError as error:
        assert len(str(error)) < 2000


def build_xlsx_with_last_cell():
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = 1, 2
    return write_to_bytes(workbook.save)


def build_xlsx_with_oversized_member():
    def write_archive(sink):
        with zipfile.ZipFile(sink, "w") as archive:
            archive.writestr("xl/workbook.xml", "")
            archive.filelist[0].file_size = limits.MAX_DECOMPRESSED_BYTES + 1

    return write_to_bytes(write_archive)


def build_ods_with_repeated_cells(row_count, column_count, text=""):
    value_xml = f'"string"><text:p>{text}</text:p></table:table-cell>' if text else '"float" office:value="1"/>'
    cell_xml = f'<table:table-cell table:number-columns-repeated="{column_count}" office:value-type={value_xml}'
    row_xml = f'<table:table-row table:number-rows-repeated="{row_count}">{cell_xml}</table:table-row></table:table>'
    return edit_zip_member(
        EQUIVALENT_FILES["ods"], "content.xml", lambda xml: xml.replace(b"</table:table>", row_xml.encode())
    )


def build_ods_with_repeated_long_text():
    return build_ods_with_repeated_cells(500_000, 2, "x" * 30_000)


OVERSIZED_FILES = {
    "gzip": (lambda: gzip.compress(b"0" * 2**24) * 130, "unpacked"),
    "gzip of rows": (lambda: gzip.compress(b"0,1\n" * 2**22) * 30, "100,000,000 rows"),
    "nested JSON": (lambda: b'{"score": 1, "label": 1, "x": ' + b"[" * 20_000 + b"]" * 20_000 + b"}\n", "100 levels"),
    "nested over lines": (lambda: b'{"a": "]]\\"", "x": ' + b'[\n"]",' * 20_000, "100 levels"),
    "repeated cells": (lambda: build_ods_with_repeated_cells(1_000_000, 16_000), "cells in a sheet"),
    "repeated rows": (lambda: build_ods_with_repeated_cells(10**9, 1), "in a sheet"),
    "a repeated long text": (build_ods_with_repeated_long_text, "expands past the limit"),
    "workbook": (build_xlsx_with_oversized_member, "unpacked"),
    "far cell": (build_xlsx_with_last_cell, "limit"),
    "columns": (lambda: (",".join(["1"] * 200_000) + "\n").encode() * 3, "columns"),
    "labels": (lambda: b"score,label\n" + b"".join(b"0.5,L%d\n" % n for n in range(200_000)), "different values"),
    "keys": (lambda: "\n".join(json.dumps({f"k{n}": 1}) for n in range(100_000)).encode(), "columns"),
}


def run_report_with_memory_limit(path, *options):
    pytest.importorskip("resource", reason="Windows has no such limits")
    code = (
        "import resource, sys; from cutline.cli import main; "
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "report", path, "--score=score", "--label=label", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", timeout=120)


@pytest.mark.slow
@pytest.mark.parametrize(("build_content", "expected_message"), OVERSIZED_FILES.values(), ids=OVERSIZED_FILES)
def test_an_oversized_file_is_rejected_under_a_memory_limit(build_content, expected_message, tmp_path):
    (tmp_path / "big").write_bytes(build_content())
    process = run_report_with_memory_limit(tmp_path / "big")
    assert process.returncode == 2
    assert expected_message in process.stderr


@pytest.mark.slow
def test_a_parquet_file_whose_unused_text_expands_still_loads(tmp_path):
    notes = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["x" * 2**24])
    parquet.write_table(
        pa.table({"score": np.arange(1000.0), "label": np.arange(1000) % 2, "note": notes}),
        tmp_path / "big",
        store_schema=False,
    )
    assert (tmp_path / "big").stat().st_size < 2**20
    assert run_report_with_memory_limit(tmp_path / "big").returncode == 0
    assert "past the limit" in run_report_with_memory_limit(tmp_path / "big", "--format=csv", "--table=cases").stderr


@pytest.mark.filterwarnings("error")
def test_an_undecodable_ragged_row_is_rejected_without_a_traceback():
    with pytest.raises(InputError, match="encoding"):
        load_csv(b"score,label\n" + b"1,0\n2,1\n" * 20 + b"3,1,\xff\n", encoding="utf-8")
