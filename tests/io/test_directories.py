"""Directories and archives of part files yield the same rows in memory and through DuckDB."""

import gzip
import hashlib
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from cutline import explore
from cutline.exceptions import InputError
from cutline.io import limits
from cutline.io.sources.base import open_source_path
from cutline.io.sources.lazy import LazySource
from tests.support.helpers import get_confusion_counts, write_to_bytes

CSV_ROWS = "".join(f"0.{index % 90 + 10},{index % 2}\n" for index in range(90))
EXPECTED_COUNTS = (25, 25, 20, 20)  # (tp, fp, fn, tn) of CSV_ROWS at threshold 0.5
FRAME = pd.DataFrame({"score": (np.arange(90) + 10) / 100, "label": np.arange(90) % 2})


@pytest.fixture(params=["memory", "duckdb"])
def open_source(request, monkeypatch):
    def open_path(path):
        if request.param == "duckdb":
            monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
        source = open_source_path(path)
        assert isinstance(source, LazySource) == (request.param == "duckdb")
        return source

    return open_path


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content.to_parquet(directory / name, index=False)
        else:
            (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def compute_confusion_counts(source, threshold=0.5, **options):
    return get_confusion_counts(explore(source, at=threshold, **options).chosen.counts)


def list_groups(source):
    return explore(source, at=0.5, group="site").table("subgroups").name.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        pytest.param("score,label\n" + CSV_ROWS, id="plain"),
        pytest.param("\ufeff" + ("score,label\n" + CSV_ROWS).replace("\n", "\r\n"), id="bom"),
        pytest.param("Export of 3 March\n\nscore,label\n" + CSV_ROWS, id="title"),
        pytest.param("sep=;\nscore;label\n" + CSV_ROWS.replace(",", ";").replace(".", ","), id="semicolons"),
        pytest.param("score,label\n" + CSV_ROWS[:70] + "score,label\n" + CSV_ROWS[70:], id="repeated header"),
        pytest.param(
            "tag,score,label\n" + "".join(f"#{row}" for row in (f"a,{row}\n" for row in CSV_ROWS.split())), id="#"
        ),
    ],
)
def test_csv_parts_keep_every_row(content, tmp_path):
    files = {"a.csv": content, "b.csv.gz": gzip.compress(content.encode()), "c.csv": "", "d.csv": "score,label\n"}
    assert compute_confusion_counts(write_files(tmp_path, files)) == tuple(2 * count for count in EXPECTED_COUNTS)


def test_csv_parts_without_a_header_keep_their_first_rows(tmp_path):
    assert (
        compute_confusion_counts(write_files(tmp_path, {"a.csv": CSV_ROWS[:315], "b.csv": CSV_ROWS[315:]}))
        == EXPECTED_COUNTS
    )


def test_a_quoted_cell_after_the_sampled_rows_is_read(tmp_path):
    content = "score,label,comment\n" + CSV_ROWS.replace("\n", ",ok\n") * 400 + '0.9,1,"late, ""quoted""\ncell"\n'
    assert compute_confusion_counts(write_files(tmp_path, {"a.csv": content})) == (10_001, 10_000, 8000, 8000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "score,label\n" + CSV_ROWS * 10 + "score,label,site\n" + CSV_ROWS.replace("\n", ",n\n") * 20,
            "902 of .b.csv. has more",
        ),
        ("score,label\n" + CSV_ROWS + "0.5\n" + CSV_ROWS, "92 of .b.csv. has fewer"),
        ("score,label\n" + CSV_ROWS * 9 + '0.5,"1\n' + CSV_ROWS, "b.csv. has a quotation mark"),
        ("score,label\n" + CSV_ROWS.replace("\n", "\r\n"), "mixes line endings"),
        (("score,label\n" + CSV_ROWS).encode("utf-16"), "b.csv.. It is not UTF-8"),
        (CSV_ROWS, "no column name in common"),
    ],
    ids=["appended table", "short row", "unclosed quote", "line endings", "utf-16", "missing header"],
)
def test_the_error_identifies_a_malformed_csv_part(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compute_confusion_counts(write_files(tmp_path, {"a.csv": "score,label\n" + CSV_ROWS, "b.csv": content}))


def test_a_large_csv_file_with_an_appended_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    write_files(
        tmp_path, {"a.csv": "score,label\n" + CSV_ROWS + "score,label,site\n" + CSV_ROWS.replace("\n", ",n\n") * 2}
    )
    with pytest.raises(InputError, match=r"a\.csv"):
        compute_confusion_counts(tmp_path / "a.csv")


def test_skipped_files_and_rows_are_noted(open_source, tmp_path):
    write_files(
        tmp_path,
        {"p/a.parquet": FRAME, "p/b.csv": CSV_ROWS, "p/_SUCCESS": "", "c/a.csv": "Export\nscore,label\n" + CSV_ROWS},
    )
    assert any('format: "b.csv".' in note for note in explore(open_source(tmp_path / "p")).cases.row_summary.notes)
    assert "Skipped 1 row of text above the header." in explore(tmp_path / "c").cases.row_summary.notes


@pytest.mark.slow
def test_partitions_never_overwrite_a_stored_column(open_source, tmp_path):
    frame = FRAME.assign(site=np.repeat(["north", "south"], 45))
    write_files(tmp_path, {"site=all/rows/a.parquet": frame, "site=all/csv/a.csv": frame.to_csv(index=False)})
    for path in ("site=all/rows", "site=all/rows/a.parquet"):
        assert list_groups(open_source(tmp_path / path)) == ["north", "south"]
    assert list_groups(open_source(tmp_path)) == list_groups(tmp_path / "site=all/csv") == ["north", "south"]


def test_the_default_partition_is_a_missing_label(open_source, tmp_path):
    files = {f"label={label}/it's.parquet": FRAME[FRAME.label == label][["score"]] for label in (0, 1)}
    files["label=__HIVE_DEFAULT_PARTITION__/a.parquet"] = FRAME[:7][["score"]]
    study = explore(open_source(write_files(tmp_path, files)), at=0.5)
    assert get_confusion_counts(study.chosen.counts) == EXPECTED_COUNTS
    assert [(entry.case_count, entry.reason) for entry in study.cases.row_summary.exclusions] == [(7, "no label")]


@pytest.mark.slow
@pytest.mark.parametrize("dtypes", [("f2",), ("f4",), ("f4", "f8"), ("f8", "f2", "f4")], ids="+".join)
@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_a_stored_score_equals_its_threshold(dtypes, lower_is_positive, open_source, tmp_path):
    frame = pd.DataFrame({"score": [0.1, 0.7, np.nan] * 4, "label": [0, 1, 1] * 4})
    source = open_source(
        write_files(tmp_path, {f"{dtype}.parquet": frame.astype({"score": dtype}) for dtype in dtypes})
    )
    count = 4 * len(dtypes)
    expected = {0.1: (0, count), 0.7: (count, count)} if lower_is_positive else {0.1: (count, count), 0.7: (count, 0)}
    for threshold, expected_tp_and_fp in expected.items():
        assert (
            compute_confusion_counts(source, threshold, lower_is_positive=lower_is_positive)[:2] == expected_tp_and_fp
        )


def format_commit(*actions):
    return "\n".join(map(json.dumps, actions))


def get_commit_path(version):
    return f"_delta_log/{version:020}.json"


METADATA = {"metaData": {"partitionColumns": ["site"], "configuration": {}}}
DELTA_FILES = {
    "site=a%20b/old.parquet": FRAME.assign(score=0.99),
    "site=a%20b/new.parquet": FRAME,
    "site=c/uncommitted.parquet": FRAME,
    get_commit_path(0): format_commit(METADATA, {"add": {"path": "site=a%2520b/old.parquet"}}),
    get_commit_path(1): format_commit(
        {"add": {"path": "site=a%2520b/new.parquet"}}, {"remove": {"path": "site=a%2520b/old.parquet"}}
    ),
}


@pytest.mark.slow
def test_a_delta_table_gives_its_current_rows(open_source, tmp_path):
    table = write_files(tmp_path / "table", DELTA_FILES)
    assert (
        compute_confusion_counts(shutil.make_archive(tmp_path / "table", "zip", tmp_path, "table")) == EXPECTED_COUNTS
    )
    assert (
        compute_confusion_counts(open_source(table))
        == compute_confusion_counts(open_source(table / "site=a%20b"))
        == EXPECTED_COUNTS
    )


def test_a_delta_checkpoint_replaces_expired_commits(tmp_path):
    metadata_type = pa.struct({"partitionColumns": pa.list_(pa.string()), "configuration": pa.map_("str", "str")})
    checkpoint = pa.table(
        {
            "add": [None, {"path": "site=a%2520b/old.parquet"}],
            "metaData": pa.array([{"partitionColumns": ["site"], "configuration": []}, None], metadata_type),
        }
    )
    content = write_to_bytes(lambda buffer: parquet.write_table(checkpoint, buffer))
    write_files(tmp_path, DELTA_FILES | {f"_delta_log/{0:020}.checkpoint.parquet": content})
    (tmp_path / get_commit_path(0)).unlink()
    assert compute_confusion_counts(tmp_path) == EXPECTED_COUNTS


@pytest.mark.parametrize(
    ("version", "action", "message"),
    [
        (2, {"add": {"path": "site=a%2520b/new.parquet", "deletionVector": {"cardinality": 1}}}, "deletion vectors"),
        (2, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        (2, {"add": {"path": "site=c/absent.parquet"}}, "absent.parquet. is missing"),
        (2, {"remove": {"path": "site=a%2520b/new.parquet"}}, "has no rows"),
        (2, {"add": {"size": 1}}, "damaged"),
        (3, METADATA, "version 2 is missing"),
    ],
)
def test_an_unsupported_delta_table_is_refused(version, action, message, tmp_path):
    with pytest.raises(InputError, match=f"Delta table.*{message}"):
        compute_confusion_counts(write_files(tmp_path, DELTA_FILES | {get_commit_path(version): format_commit(action)}))


def test_a_study_that_hashed_the_removed_files_finds_its_delta_table(tmp_path):
    table = write_files(tmp_path / "table", DELTA_FILES)
    (table / "_delta_log").rename(tmp_path / "log")
    explore(table, at=0.5).save(tmp_path / "old.cutline")
    (tmp_path / "log").rename(table / "_delta_log")
    assert get_confusion_counts(explore(tmp_path / "old.cutline").chosen.counts) == EXPECTED_COUNTS


def test_the_sha256_of_a_plain_directory_is_that_of_its_archive(tmp_path):
    def write_archive(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in ("a/b.parquet", "a.parquet"):
                archive.writestr(zipfile.ZipInfo(name), (tmp_path / name).read_bytes())

    write_files(tmp_path, {"a.parquet": FRAME, "a/b.parquet": FRAME})
    assert open_source_path(tmp_path).sha256 == hashlib.sha256(write_to_bytes(write_archive)).hexdigest()


def build_iceberg_files(data_file_count, delete_file_count=0):
    summary = {"total-data-files": str(data_file_count), "total-delete-files": str(delete_file_count)}
    metadata = {"last-updated-ms": 2, "current-snapshot-id": 7, "snapshots": [{"snapshot-id": 7, "summary": summary}]}
    return {
        "metadata/v9.metadata.json": json.dumps({"last-updated-ms": 1}),
        "metadata/v10.metadata.json": json.dumps(metadata),
        "data/a.parquet": FRAME[:40],
        "data/b.parquet": FRAME[40:],
    }


def test_an_iceberg_table_with_only_current_files_is_read(tmp_path):
    assert compute_confusion_counts(write_files(tmp_path, build_iceberg_files(2))) == EXPECTED_COUNTS


@pytest.mark.parametrize(
    ("files", "table_format"),
    [
        (build_iceberg_files(1), "Iceberg"),
        (build_iceberg_files(2, 1), "Iceberg"),
        ({".hoodie/hoodie.properties": "", "data/a.parquet": FRAME}, "Hudi"),
    ],
)
def test_a_table_that_may_hold_superseded_rows_is_refused(files, table_format, tmp_path):
    table = write_files(tmp_path / "table", files)
    for path in (table, table / "data", tmp_path, shutil.make_archive(tmp_path / "table", "zip", table)):
        with pytest.raises(InputError, match=f"Cannot read the {table_format} table"):
            compute_confusion_counts(path)
