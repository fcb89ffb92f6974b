"""Out-of-core results match the in-memory results for the same rows. Set CUTLINE_ENGINES=spark to test Spark."""

import contextvars
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import expit

from cutline import InputError, explore
from cutline.io import limits
from cutline.io.out_of_core import histogram, histogram_query
from cutline.io.sources.base import open_source_path
from cutline.metrics import choose
from cutline.report.interactive import panel
from cutline.study.bin_refinement import refine_until_exact
from cutline.ui.handlers import events, upload
from cutline.ui.state.workspace import Workspace
from cutline.utils import progress
from tests.support.helpers import sample_binormal

ENGINES = os.environ.get("CUTLINE_ENGINES", "duckdb,polars").split(",")
SCORE_TRANSFORMS = {
    "normal": lambda scores: scores,
    "ties": lambda scores: scores.round(2),
    "skewed": lambda scores: np.exp(40 * scores),
    "near one": lambda scores: expit(20 + 3 * scores),
    "narrow": lambda scores: 1000 + scores / 1e4,
    "float32": lambda scores: expit(scores).astype(np.float32),
    "endless": lambda scores: np.where(np.abs(scores) > 2.5, scores * np.inf, scores * (np.abs(scores) > 0.2)),
}
STRATEGIES = [
    "max f1",
    "max mcc",
    "max specificity if recall >= 95%",
    "max recall if precision >= 70% and flagged <= 20%",
    "max f1 if recall >= 99% and precision >= 99%",
    "min cost",
    "min cost with grey zone",
    "min cost with grey zone if grey <= 15%",
    "rule out max specificity if recall >= 90%; rule in max recall if specificity >= 90%",
    "max youden per group",
]
GUARANTEES = ["guarantee recall >= 90%", "guarantee specificity >= 80%"]


@pytest.fixture(scope="module", params=ENGINES)
def to_lazy_frame(request):
    """Yield a function that converts an Arrow table to the engine's lazy frame."""
    if request.param != "spark":
        yield duckdb.from_arrow if request.param == "duckdb" else lambda table: pl.from_arrow(table).lazy()
        return
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 2)
    session = builder.config("spark.ui.enabled", False).config("spark.driver.host", "127.0.0.1").getOrCreate()
    yield lambda table: session.createDataFrame(table).cache()
    session.stop()


def build_random_table(size=1500, seed=0, distribution="normal"):
    (y_true, scores), rng = sample_binormal(size, seed), np.random.default_rng(seed + 1)

    def add_missing_values(values, include_nan=True):
        values = np.where(rng.random(size) < 0.01, np.nan, values).astype(values.dtype) if include_nan else values
        return pa.array(values, mask=rng.random(size) < 0.01)

    return pa.table(
        {
            "score": add_missing_values(SCORE_TRANSFORMS[distribution](scores)),
            "label": add_missing_values(
                np.where(rng.random(size) < 0.01, "unsure", np.where(y_true, "sick", "healthy")), False
            ),
            "n": add_missing_values(rng.integers(4, size=size), False),
            "w": add_missing_values(rng.choice([0, 0.5, 1, 7.25], size)),
            "sum": add_missing_values(rng.normal(40, 40, size).round(2)),
            "site": add_missing_values(rng.choice(["north", "south", "east"], size), False),
            "age": add_missing_values(rng.uniform(20, 90, size)),
            "seen": pa.array(np.datetime64("2026-01-01") + rng.integers(200, size=size).astype("m8[D]")),
        }
    )


def assert_reports_match(actual, expected, path=""):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected.keys() - {"file", "delong", "error_bound", "notes", "promises"}:
            if key in ("auc", "average_precision") and expected[key]["value"] is not None:
                assert abs(actual[key]["value"] - expected[key]["value"]) <= actual[key]["error_bound"] + 1e-12
                assert key != "auc" or actual[key]["error_bound"] < 1e-4
            else:
                assert_reports_match(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_reports_match(*pair, f"{path}.{index}")
    else:
        assert actual == (
            expected
            if "threshold" in path or not isinstance(expected, float)
            else pytest.approx(expected, rel=1e-7, abs=1e-9)
        ), path


@pytest.mark.slow
@settings(max_examples=8 if "spark" in ENGINES else 25, phases=[Phase.generate])
@given(
    seed=st.integers(0, 99),
    distribution=st.sampled_from(list(SCORE_TRANSFORMS)),
    lower_is_positive=st.booleans(),
    row_attributes=st.fixed_dictionaries(
        {}, optional={"count": st.just("n"), "weight": st.just("w"), "amount": st.just("sum")}
    ),
    grouping=st.sampled_from([("site", None), ("age", "40,65.5"), ("seen", "quarter")]),
    max_fetched_rows=st.sampled_from([40, 400_000]),
)
def test_out_of_core_results_match_in_memory_results(
    to_lazy_frame, seed, distribution, lower_is_positive, row_attributes, grouping, max_fetched_rows
):
    table = build_random_table(seed=seed, distribution=distribution)
    threshold = float(np.nanquantile(table["score"].to_numpy(), 0.6, method="nearest"))
    if lower_is_positive:
        table, threshold = table.set_column(0, "score", pa.compute.negate(table["score"])), -threshold
    options = {
        **{"score": "score", "label": "label", "positive": "sick", "negative": "healthy", "as_is": ["count", "codes"]},
        **{
            "cost_fn": "30%" if "amount" in row_attributes else 10,
            "cost_fp": 4,
            "cost_grey": 1,
            "lower_is_positive": lower_is_positive,
        },
        **{
            "strategy": STRATEGIES + ([] if "weight" in row_attributes else GUARANTEES),
            "at": threshold,
            **row_attributes,
        },
        **dict(zip(("group", "bands"), grouping, strict=True)),
    }
    with pytest.MonkeyPatch.context() as patch:  # few bins, so that each holds many scores
        patch.setattr(histogram_query, "INITIAL_STEP", 10**11)
        patch.setattr(histogram, "MAX_FETCHED_ROWS", max_fetched_rows)
        patch.setattr(histogram, "_NEIGHBOR_BIN_COUNT", 0)
        patch.setattr("cutline.metrics.curves.binned_sweep.MAX_AUC_ERROR", 1e-4 if seed % 2 else 1)
        actual = explore(to_lazy_frame(table), **options).to_dict()
    expected = explore(table, **options).to_dict()
    if not seed % 2:  # only the threshold searches refined bins, so the AUC is too coarse to compare
        for record in (
            actual,
            expected,
            *(group for report in (actual, expected) for cut in report["subgroups"] for group in cut["groups"]),
        ):
            del record["auc"]
    assert_reports_match(actual, expected)


@pytest.mark.slow
def test_counts_are_exact_at_every_slider_stop_and_other_thresholds_are_refused(to_lazy_frame):
    y_true, scores = sample_binormal(200_000)
    study = explore(to_lazy_frame(pa.table({"score": scores, "label": y_true})), at=0.5)
    [slider_data] = panel.build_single_slider_data(study, 0.5)
    stops = np.array(slider_data["columns"]["value"], float)
    assert len(stops) > 500
    assert slider_data["columns"]["tp"] == [
        f"{count:,}" for count in y_true.sum() - np.sort(scores[y_true]).searchsorted(stops)
    ]
    assert "Counting in bins can move" in " ".join(study.report().split())
    assert "Try another threshold" in study.report("html")
    for run_inexact_query in (
        lambda: study.sweep.at(1.00025),
        lambda: choose(study.sweep, "max recall if flagged <= 50001"),
    ):
        with pytest.raises(InputError, match="counted in bins"):
            run_inexact_query()


@pytest.mark.slow
def test_reading_a_finished_study_mutates_nothing(to_lazy_frame):
    y_true, scores = sample_binormal(50_000)
    table = pa.table({"score": scores, "label": y_true, "site": np.arange(50_000) % 2})
    study = explore(to_lazy_frame(table), strategy="max f1", group="site")
    source, bins = study.cases.source, study.cases.unresolved_bins
    inexact_threshold = float(bins.upper_edges[len(bins.upper_edges) // 2])

    def take_snapshot():
        return dict(vars(source)), dict(source.histograms), pickle.dumps(bins), study.to_dict()

    def read_study():
        study.report("html")
        study.sweep.find_equivalent_threshold(inexact_threshold)
        with pytest.raises(InputError, match="counted in bins"):
            study.sweep.at(inexact_threshold)

    def read_study_in_another_thread():
        study.cases.reload_if_stale()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(contextvars.Context().run, read_study).result()

    snapshot = take_snapshot()
    read_study()
    refine_until_exact([source], read_study_in_another_thread)
    assert take_snapshot() == snapshot

    [original_histogram] = source.histograms.values()
    counts = refine_until_exact([source], lambda: study.cases.reload_if_stale().sweep.at(inexact_threshold))
    assert counts.predicted_positives == np.count_nonzero(scores >= inexact_threshold)
    assert original_histogram.table is study.cases.table
    read_study()
    with pytest.raises(InputError, match="counted in bins"):  # the study's histogram is no longer cached
        refine_until_exact([source], lambda: study.sweep.at(inexact_threshold))


def test_bin_requests_from_subgroup_threads_are_collected(to_lazy_frame):
    y_true, scores = sample_binormal(50_000)
    is_narrow = np.arange(50_000) < 200  # a group whose scores are all in one bin
    scores[is_narrow] = 1.0002 + scores[is_narrow] / 1e5
    table = pa.table({"score": scores, "label": y_true, "site": is_narrow})
    actual, expected = (
        [group["auc"]["value"] for group in explore(data, at=0, group="site").to_dict()["subgroups"][0]["groups"]]
        for data in (to_lazy_frame(table), table)
    )
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_holdout_missing_codes_and_predicted_labels_match_in_memory_results(to_lazy_frame):
    training_table, validation_table = (
        build_random_table(4000, seed).select(["score", "label", "site"]) for seed in (0, 5)
    )
    training_table = training_table.set_column(0, "score", pa.compute.fill_null(training_table["score"], -999.0))
    options = {"positive": "sick", "strategy": "max specificity if recall >= 90%", "split": "site", "test": "east"}
    with pytest.raises(InputError, match="-999"):
        explore(to_lazy_frame(training_table), **options)
    study = explore(to_lazy_frame(training_table), validate=to_lazy_frame(validation_table), missing=-999, **options)
    assert_reports_match(
        study.to_dict(), explore(training_table, validate=validation_table, missing=-999, **options).to_dict()
    )
    predictions_table = pa.table({"truth": ["a", "b", "c", "c"] * 9, "pred": ["a", "c", "c"] * 12})
    assert explore(to_lazy_frame(predictions_table)).to_dict()["cuts"] == explore(predictions_table).to_dict()["cuts"]


@pytest.mark.parametrize(
    "options",
    [
        {"bootstrap": 9},
        {"probabilities": True},
        {"cluster": "site"},
        {"score": ["score", "age"]},
        {"weight": "w", "strategy": GUARANTEES},
    ],
)
def test_options_that_need_individual_rows_are_refused(to_lazy_frame, options):
    with pytest.raises(InputError, match="needs single rows"):
        explore(
            to_lazy_frame(build_random_table()), **{"score": "score", "positive": "sick", "as_is": "count"} | options
        )


def test_one_column_may_be_the_score_the_amount_and_the_groups(to_lazy_frame):
    y_true, scores = sample_binormal(5000)
    table = pa.table({"sum": np.exp(scores).round(1), "label": y_true})
    options = {
        "score": "sum",
        "amount": "sum",
        "group": "sum",
        "bands": "1.3",
        "at": 4.1,
        "cost_fn": "100%",
        "cost_fp": 1,
    }
    assert_reports_match(explore(to_lazy_frame(table), **options).to_dict(), explore(table, **options).to_dict())


@pytest.mark.slow
def test_validation_data_that_overlaps_the_training_data_is_refused(to_lazy_frame):
    table = pa.table(dict(zip(("label", "score"), sample_binormal(150_000), strict=True)))
    for training_source, validation_source in (
        (to_lazy_frame(table), table[:30_000]),
        (table, to_lazy_frame(table)),
        (to_lazy_frame(table), to_lazy_frame(table[:30_000])),
    ):
        with pytest.raises(InputError, match="mostly the same cases"):
            explore(training_source, at=0.5, validate=validation_source)


def test_unrepresentative_first_rows_do_not_cause_a_full_fetch(to_lazy_frame, monkeypatch):
    monkeypatch.setattr(histogram, "MAX_INITIAL_ROWS", 20_000)
    scores = np.exp(np.linspace(-300, 0, 100_000))
    study = explore(to_lazy_frame(pa.table({"score": scores, "label": scores > 1e-9})), label="label", at=1e-9)
    assert (study.sweep.row_count < 30_000, study.chosen.value("accuracy")) == (True, 1)


@pytest.mark.slow
def test_repeated_cluster_ids_and_invalid_numbers_raise_errors(to_lazy_frame):
    table = build_random_table().select(["score", "label"])
    with pytest.raises(InputError, match="independent"):
        explore(to_lazy_frame(table.append_column("patient_id", pa.array(np.arange(1500) // 2))), positive="sick")
    with pytest.raises(InputError, match="Each weight"):
        explore(to_lazy_frame(table.append_column("w", pa.array(np.arange(1500) - 1.0))), positive="sick", weight="w")
    text_table = pa.table({"score": ["0.5", "0.25"] * 6000 + ["<0.01"], "label": [1, 0] * 6000 + [0]})
    with pytest.raises(InputError, match=r"<0\.01"):
        explore(to_lazy_frame(text_table))


@pytest.mark.slow
@pytest.mark.parametrize("file_format", ["csv", "decimal commas", "parquet", "directory"])
def test_files_over_the_size_limit_are_read_through_duckdb(file_format, report, tmp_path, monkeypatch):
    frame = build_random_table(30_000).select(["score", "label"]).to_pandas().sort_values("label")
    path = tmp_path / ("rows [1].parquet" if file_format == "parquet" else "rows.csv")
    if file_format == "directory":
        path.mkdir()
        frame[:9000].to_csv(path / "a.csv", index=False)
        frame[9000:][["label", "score"]].to_csv(path / "b.csv.gz", index=False)
    elif file_format == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False, na_rep="NA", **({"sep": ";", "decimal": ","} if file_format != "csv" else {}))
    expected = explore(frame, positive="sick", strategy="max f1").chosen
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    result = report(path, "--positive=sick", "--strategy=max f1", "--save", study_path := tmp_path / "s.cutline")
    assert (result["cuts"][0]["threshold"], result["cuts"][0]["counts"]) == (
        expected.threshold,
        expected.counts.to_dict(),
    )
    progress_events = []
    with progress.use_progress_callback(lambda *event: progress_events.append(event)):
        assert pickle.loads(pickle.dumps(explore(study_path))).chosen.counts == expected.counts
    assert progress_events[-1] == ("Counting the rows", 1)


@pytest.mark.slow
def test_the_app_works_on_a_large_file(tmp_path, monkeypatch):
    y_true, scores = sample_binormal(100_000)
    pd.DataFrame({"score": scores, "label": y_true, "site": np.arange(100_000) % 2}).to_parquet(
        path := tmp_path / "a.parquet"
    )
    workspace = Workspace()
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    upload.receive_file(workspace, open_source_path(path))
    events.dispatch_event(workspace, "move", "1.00025")
    events.set_group_column(workspace, "site")
    assert workspace.study.chosen.counts.predicted_positives == np.count_nonzero(scores >= 1.00025)
    assert [group["counts"]["tp"] for group in workspace.study.to_dict()["subgroups"][-1]["groups"]] == [
        np.count_nonzero((y_true & (scores >= 1.00025))[site::2]) for site in (0, 1)
    ]


def test_a_categorical_label_with_a_null_is_read():
    labels = pl.Series(["sick", "healthy", None, "sick", "healthy"], dtype=pl.Categorical)
    study = explore(pl.DataFrame({"score": [0.9, 0.2, 0.5, 0.7, 0.1], "label": labels}), at=0.5)
    assert (study.chosen.counts.tp, study.chosen.counts.tn, study.cases.row_summary.used_count) == (2, 2, 4)
