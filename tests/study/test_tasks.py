"""Tests of confusion matrix input, predicted labels, and per-class scores."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from cutline import InputError, explore
from cutline.exceptions import AmbiguousInputError
from cutline.metrics import Costs, Setting, choose, cut_at, metric, top_calls
from cutline.metrics.strategies.parser import parse_strategy
from cutline.report.sections import manuscript
from cutline.utils.sorting import sort_with_indices
from tests.support.generated_code import generate_dialect_sql
from tests.support.helpers import extract_command, load_csv
from tests.support.multiclass_data import (
    DIGITS,
    PET_CLASSES,
    build_pet_frame,
    predict_top_class,
    sample_multiclass_scores,
)

MATRIX = "tp=1,fp=3,fn=1,tn=95"


@st.composite
def draw_tied_scores(draw):
    """Draw labels and per-class scores with few distinct values, so that top scores tie.

    The last class may never be predicted.
    """
    class_count = draw(st.integers(3, 5))
    row_strategy = st.lists(st.integers(1, 4), min_size=class_count, max_size=class_count)
    rows = draw(st.lists(st.tuples(st.integers(0, class_count - 1), row_strategy), max_size=30))
    y_true, scores = map(
        np.array, zip(*rows, *((class_code, draw(row_strategy)) for class_code in range(class_count)), strict=True)
    )
    scores[:, -1] *= draw(st.booleans())
    return y_true, scores / 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@given(draw_tied_scores(), st.sampled_from([0, 0.5, 0.75, 1, 2]))
def test_every_multiclass_metric_matches_scikit_learn(sample, threshold):
    y_true, scores = sample
    classes, predictions = list(range(scores.shape[1])), top_calls(*sample)
    y_pred = np.where(scores.max(axis=1) >= threshold, scores.argmax(axis=1), len(classes))
    cut = cut_at(predictions.sweep, threshold)
    assert (
        cut.confusion.matrix.tolist()
        == sk.confusion_matrix(y_true, y_pred, labels=[*classes, len(classes)])[:-1].tolist()
    )
    expected = sk.classification_report(y_true, y_pred, labels=classes, output_dict=True, zero_division=np.nan)
    for key, sklearn_key in (("precision", "precision"), ("recall", "recall"), ("f1", "f1-score")):
        class_values = [class_cut.value(key) for class_cut in cut.classes.values()]
        assert class_values == pytest.approx([expected[str(code)][sklearn_key] for code in classes], nan_ok=True)
        for average in ("macro", "weighted"):  # scikit-learn would skip a class whose precision is undefined
            mean = np.nan if np.isnan(class_values).any() else expected[f"{average} avg"][sklearn_key]
            assert cut.value(f"{average}_{key}") == pytest.approx(mean, nan_ok=True)
    assert cut.value("accuracy") == pytest.approx(sk.accuracy_score(y_true, y_pred))
    assert cut.value("kappa") == pytest.approx(sk.cohen_kappa_score(y_true, y_pred))
    mcc = sk.matthews_corrcoef(y_true, y_pred) if len(set(y_pred)) > 1 else np.nan
    assert cut.value("mcc") == pytest.approx(mcc, nan_ok=True)
    assert list(predictions.aucs.values()) == pytest.approx(
        [sk.roc_auc_score(y_true == code, scores[:, code]) for code in classes]
    )


@pytest.mark.parametrize(
    "strategy",
    [
        "max decided_share if accuracy_decided >= 90%",
        "max accuracy_decided if decided >= 40%",
        "max macro_precision if macro_recall >= 30%",
        "max decided_share if weighted_precision >= 85% and macro_f1 >= 0.3",
        "min wrong if undecided <= 2000",
        "min cost",
    ],
)
def test_the_confidence_threshold_search_matches_brute_force(strategy):
    y_true, scores = sample_multiclass_scores(9000, 4)
    sweep, objective = top_calls(y_true, scores.round(3)).sweep, parse_strategy(strategy).objective
    setting = Setting(Costs(wrong=10, grey=2))
    cuts = [cut_at(sweep, threshold, setting) for threshold in sweep.list_oriented_scores()]
    feasible_cuts = [
        cut
        for cut in cuts
        if all(constraint.is_satisfied_by(cut.value(constraint.metric.key)) for constraint in objective.constraints)
    ]
    best_value = (np.nanmax if objective.maximize else np.nanmin)(
        [cut.value(objective.metric.key) for cut in feasible_cuts]
    )
    assert choose(sweep, strategy, setting).value(objective.metric.key) == pytest.approx(best_value, abs=1e-12)


@pytest.mark.parametrize("kind", ["distinct", "close", "float32", "signs"])
def test_the_packed_sort_matches_numpy(kind):
    rng = np.random.default_rng(0)
    values = {
        "distinct": rng.normal(size=20_000),
        "close": np.r_[1 + rng.integers(99, size=9_000) * 2.0**-52, -5 - rng.random(9_000) * 1e-11, 2, 3],
        "float32": rng.random(20_000, np.float32),
        "signs": rng.choice([-np.inf, -1e-320, -0.0, 0.0, 5e-324, 1, np.inf], 20_000),
    }[kind]
    order, sorted_values = sort_with_indices(values)
    assert np.array_equal(np.sort(order), np.arange(len(values)))
    assert np.array_equal(values[order], np.sort(values))
    assert np.array_equal(sorted_values, np.sort(values))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "class_count", "separation"), [(60, 3, 1.5), (150, 5, 3.5)])
def test_intervals_of_averaged_metrics_cover_the_true_value(size, class_count, separation):
    keys = ("macro_precision", "macro_recall", "macro_f1", "weighted_f1", "mcc", "kappa")
    population_cut = cut_at(
        top_calls(*sample_multiclass_scores(400_000, class_count, separation=separation)).sweep, 0.5
    )
    is_covered = []
    for seed in range(1, 301):
        cut = cut_at(top_calls(*sample_multiclass_scores(size, class_count, seed, separation)).sweep, 0.5)
        is_covered.append(
            [(estimate := cut.estimate(key)).low <= population_cut.value(key) <= estimate.high for key in keys]
        )
    assert (np.mean(is_covered, axis=0) >= 0.92).all()


def test_duplicate_rows_in_a_cluster_do_not_narrow_intervals_and_counts_equal_repeated_rows():
    unique_rows = build_pet_frame(200).assign(patient_id=range(200))
    unique_cut, duplicated_cut = explore(unique_rows).chosen, explore(pd.concat([unique_rows] * 5)).chosen
    for reference_cut, clustered_cut, key in (
        (unique_cut, duplicated_cut, "macro_f1"),
        (unique_cut.classes["cat"], duplicated_cut.classes["cat"], "recall"),
    ):
        widths = [cut.estimate(key).high - cut.estimate(key).low for cut in (reference_cut, clustered_cut)]
        assert widths[1] == pytest.approx(widths[0], rel=0.06)
    counted_study, expanded_study = (
        explore(build_pet_frame().assign(n=3), count="n"),
        explore(pd.concat([build_pet_frame()] * 3)),
    )
    assert counted_study.to_dict()["cuts"] == expanded_study.to_dict()["cuts"]
    frame = build_pet_frame().assign(w=np.arange(120) % 4 + 0.5)
    expected = sk.f1_score(frame.label, predict_top_class(frame), average="macro", sample_weight=frame.w)
    assert explore(frame, weight="w").chosen.value("macro_f1") == pytest.approx(expected)


@pytest.mark.parametrize("column_template", ["prob_{}", ".pred_{}", "P({})", "{}", "{} score", "X{}"])
def test_columns_are_matched_to_classes_by_name(column_template):
    frame = build_pet_frame(column_template=column_template)
    shuffled_frame = frame.iloc[:, [3, 0, 1, 2]].assign(age=range(120))
    cut = explore(shuffled_frame).chosen
    assert cut.value("accuracy") == pytest.approx(np.mean(predict_top_class(frame) == frame.label), abs=0.01)
    assert list(cut.classes) == ["dog", "bird", "cat"]


def test_a_class_with_a_score_but_no_rows_can_be_predicted():
    frame = build_pet_frame(class_names=[*PET_CLASSES, "fox"])
    frame = frame[frame.label != "fox"]
    study = explore(frame)
    assert (
        study.chosen.classes["fox"].counts.fp
        == np.count_nonzero(predict_top_class(frame, [*PET_CLASSES, "fox"]) == "fox")
        > 0
    )


def test_score_list_order_is_inferred_for_numbered_classes_and_ambiguous_for_named_classes():
    y_true, scores = sample_multiclass_scores()
    expected_accuracy = np.mean(scores.argmax(axis=1) == y_true)
    assert explore({"label": y_true, "probs": scores.tolist()}).chosen.value("accuracy") == expected_accuracy
    csv_text = pd.DataFrame({"label": np.array(PET_CLASSES)[y_true], "probs": scores.tolist()}).to_csv(index=False)
    with pytest.raises(AmbiguousInputError) as exc_info:
        load_csv(csv_text)
    assert load_csv(csv_text, **exc_info.value.fixes[0].option_values).sweep.positives == expected_accuracy * 120


@pytest.mark.parametrize(
    ("frame", "expected_message"),
    [
        (
            build_pet_frame(class_names=["1", "2", "3"]).set_axis(["label", "p0", "p1", "p2"], axis=1),
            "Which belongs to which",
        ),
        (
            build_pet_frame().join(build_pet_frame(seed=1, column_template="old_{}").iloc[:, 1:]),
            "Which belongs to which",
        ),
        (pd.DataFrame({"y_true": [1, 2, 3, 4, 5] * 5, "y_pred": [0, 1, 2, 3, 4] * 5}), "but the true labels are"),
        (pd.DataFrame({"truth": ["yes", "no"] * 9, "pred": ["yes", "no", "unsure"] * 6}), "unsure"),
        (
            build_pet_frame(60).assign(label=predict_top_class(build_pet_frame(60)), species=build_pet_frame(60).label),
            "may be a prediction",
        ),
        (
            pd.DataFrame({"label": [0, 1, 1] * 9, "pred": [0, 1, 1] * 9, "sick": ["no", "yes", "no"] * 9}),
            "may be a prediction",
        ),
        (pd.DataFrame({"y_true": [0, 1] * 9, "y_pred": [1, -1, -1] * 6}), "anomal"),
        (pd.DataFrame({"outcome": ["yes", "no"] * 9, "smoker": ["yes", "no", "no"] * 6}), "predicted labels"),
        (
            pd.DataFrame(
                {
                    "label": sample_multiclass_scores()[0],
                    "top3_scores": np.sort(sample_multiclass_scores()[1])[:, ::-1].tolist(),
                }
            ),
            "belongs to",
        ),
        (build_pet_frame().assign(prob_cat=lambda frame: frame.prob_cat.mask(frame.index < 4, -999)), "-999"),
        (pd.DataFrame({"y_true": [0, 1] * 9, "pred_a": [0, 1, 1] * 6, "pred_b": [1, 0, 0] * 6}), "pred_b"),
    ],
)
def test_ambiguous_class_columns_raise_an_error(frame, expected_message):
    with pytest.raises(AmbiguousInputError, match=expected_message):
        load_csv(frame.to_csv(index=False))


def test_other_columns_with_the_same_prefix_are_not_class_scores():
    frame = build_pet_frame(class_names=["1", "2", "3"], column_template="p{}")
    study = explore(frame.assign(predict=frame.label, p_value=0.9))
    assert study.sweep.class_names == ("1", "2", "3")
    assert "predict differs from the top class" in study.cases.row_summary.warnings[0]


def test_a_reordered_score_list_raises_an_ambiguity_or_a_warning():
    y_true, scores = sample_multiclass_scores(600, 12, separation=4)
    lexicographic_order = sorted(range(12), key=str)
    with pytest.raises(AmbiguousInputError) as exc_info:
        load_csv(
            csv_text := pd.DataFrame({"label": y_true, "probs": scores[:, lexicographic_order].tolist()}).to_csv(
                index=False
            )
        )
    assert load_csv(csv_text, **exc_info.value.fixes[0].option_values).sweep.positives == np.sum(
        scores.argmax(axis=1) == y_true
    )
    assert "mismatched" in repr(explore({"label": y_true, "probs": np.roll(scores, 1, axis=1).tolist()}))


@pytest.mark.slow
def test_the_mean_auc_interval_has_the_expected_coverage_and_width():
    true_auc = top_calls(*sample_multiclass_scores(200_000, 8)).macro_auc.value
    estimates = [top_calls(*sample_multiclass_scores(300, 8, seed)).macro_auc for seed in range(1, 151)]
    assert np.mean([estimate.low <= true_auc <= estimate.high for estimate in estimates]) >= 0.93
    assert np.mean([estimate.high - estimate.low for estimate in estimates]) < 1.3 * 3.92 * np.std(
        [estimate.value for estimate in estimates]
    )


def test_validation_data_in_percent_is_refused():
    validation_frame = build_pet_frame(seed=1)
    validation_frame.iloc[:, 1:] *= 100
    with pytest.raises(InputError, match="another scale"):
        explore(build_pet_frame(), at=0.7, validate=validation_frame)


def test_a_rating_on_the_same_scale_as_the_label_is_a_score():
    frame = pd.DataFrame({"truth": [1, 2, 3, 4, 5] * 6, "reader": [1, 3, 2, 5, 4, 3] * 5})
    assert explore(frame, positive=[4, 5]).auc.value == pytest.approx(sk.roc_auc_score(frame.truth > 3, frame.reader))


def test_averaged_metric_intervals_match_accuracy_with_few_clusters_and_are_nan_for_tiny_classes():
    frame = build_pet_frame(400).assign(label=predict_top_class(build_pet_frame(400)), patient_id=np.arange(400) % 20)
    cut = explore(frame, label="label").chosen
    assert cut.estimate("weighted_recall").low == pytest.approx(cut.estimate("accuracy").low, abs=0.04)
    assert np.isnan(
        cut_at(top_calls(*sample_multiclass_scores(150, 30), classes=range(30)).sweep, 0).estimate("macro_f1").low
    )


def test_a_misspelled_class_name_is_an_error():
    with pytest.raises(InputError, match=r'"dog" .* has no score'):
        explore(build_pet_frame(), class_score=["bird=prob_bird", "cat=prob_cat", "dogs=prob_dog"])


def test_rows_with_a_missing_score_or_label_are_reported_as_excluded():
    frame = build_pet_frame().astype({"prob_cat": object})
    frame.loc[3, "prob_cat"], frame.loc[4, "label"] = None, None
    assert explore(frame).cases.row_summary.details == [
        "Left out: 1 row has no label.",
        "Left out: 1 row has no score.",
    ]


@pytest.mark.parametrize("class_names", [PET_CLASSES, ["no", "yes"]])
def test_predicted_labels_give_the_same_matrix_as_rows_or_as_counts(class_names):
    frame = build_pet_frame(class_names=class_names)
    rows = pd.DataFrame({"y_true": frame.label, "y_pred": np.char.upper(predict_top_class(frame, class_names))})
    expected = sk.confusion_matrix(frame.label, predict_top_class(frame, class_names))
    for data in (rows, rows.value_counts().rename("n").reset_index()):
        study = explore(data)
        result = study.to_dict()
        [cut] = result["cuts"]
        assert (cut["threshold"], result["auc"]["value"]) == (None, None)
        if len(class_names) > 2:
            assert cut["matrix"] == expected.tolist()
        else:
            assert [cut["counts"][cell] for cell in ("tn", "fp", "fn", "tp")] == expected.ravel().tolist()
        assert "needs a score" in study.report()
        assert not {"threshold", "search", "AUC"} & set(
            f"{manuscript.build_methods_paragraph(study)} {manuscript.build_results_paragraph(study)}".split()
        )
    with pytest.raises(InputError, match="needs a score"):
        explore(rows, strategy="max accuracy")


def test_a_column_of_0_and_1_is_still_a_score_when_it_is_named_as_one(report, tmp_path):
    (path := tmp_path / "calls.csv").write_text("y_true,y_pred\n1,1\n1,0\n0,0\n0,0\n", encoding="utf-8")
    assert report(path, "--score=y_pred", "--at=0.5")["cuts"][0]["counts"] == {"tp": 1, "fp": 0, "fn": 1, "tn": 2}


def test_a_predicted_class_with_its_confidence_has_a_threshold():
    frame = build_pet_frame()
    data = pd.DataFrame(
        {
            "truth": frame.label,
            "pred": np.char.upper(predict_top_class(frame)),
            "confidence": frame.iloc[:, 1:].max(axis=1),
        }
    )
    study = explore(data, score="confidence", confidence_in="pred", at=0.6)
    assert study.chosen.confusion.matrix.tolist() == explore(frame, at=0.6).chosen.confusion.matrix.tolist()
    assert study.predict(data).tolist() == explore(frame, at=0.6).predict(frame).tolist()
    namespace = {}
    exec(study.code()["Python"], namespace)
    assert [namespace["top_class"](row) for _, row in data.iterrows()] == study.predict(data).fillna(
        "undecided"
    ).tolist()
    two_class_frame = data[(data.truth != "dog") & (data.pred != "DOG")].assign(confidence=0.7)
    assert explore(data, score="confidence", confidence_in="pred", validate=two_class_frame).to_dict()["validation"][
        "cuts"
    ]


def test_matrix_input_is_prevalence_adjusted_compared_saved_and_reproduced(cli, report, tmp_path):
    result = report("--matrix", MATRIX, "--matrix", "TN: 1,250; tp=5 fp=2 fn=0", "--prevalence=50%")
    assert [cut["counts"]["tn"] for cut in result["cuts"]] == [95, 1250]
    assert result["cuts"][0]["metrics"]["precision"]["value"] == pytest.approx(0.5 / (0.5 + 3 / 98))
    study = explore(matrix={"tp": 1, "fp": 3, "fn": 1, "tn": 95}, positive="sick", cost_fn=10, cost_fp=1)
    assert (study.chosen.value("cost"), "search" in manuscript.build_methods_paragraph(study)) == (13, False)
    study.save(path := tmp_path / "s.cutline")
    assert report(path) == report(*extract_command(study.report("html"))[2:-3]) == study.to_dict()
    for matrix_text, expected_message in (
        ("tp=1,fp=3,fn=1", "lacks tn"),
        ("tp=1.5,fp=3,fn=1,tn=2", "whole"),
        ("1,2,3,4", "Write"),
    ):
        status, _, error = cli("--matrix", matrix_text)
        assert (status, expected_message in error) == (2, True)


def test_one_vs_rest_is_a_binary_study():
    frame = pd.read_csv(DIGITS)
    study = explore(DIGITS, positive=8, at=0.5)
    assert study.auc.value == pytest.approx(sk.roc_auc_score(frame.digit == 8, frame.prob_8))
    assert (study.cases.class_names, study.cases.row_summary.warnings) == (("class 8", "not class 8"), ())


@pytest.mark.parametrize("options", [{"strategy": "max recall"}, {"group": "site"}, {"probabilities": True}])
def test_binary_only_options_are_refused_for_multiclass_data(options):
    with pytest.raises(InputError, match="two classes"):
        explore(build_pet_frame().assign(site=["a", "b"] * 60), **options)


def test_bootstrap_and_holdout_validation_support_multiclass_data():
    training_frame, validation_frame = (
        build_pet_frame(600).assign(part=["train", "train", "test"] * 200),
        build_pet_frame(6000, seed=1),
    )
    strategy = "max decided_share if accuracy_decided >= 90%"
    study = explore(
        training_frame, strategy=strategy, bootstrap=200, validate=validation_frame, split="part", test="test"
    )
    result, threshold = study.to_dict(), study.rule.threshold
    is_decided = validation_frame.iloc[:, 1:].max(axis=1) >= threshold
    holdout_accuracy = np.mean((predict_top_class(validation_frame) == validation_frame.label)[is_decided])
    assert result["validation"]["cuts"][0]["metrics"]["accuracy_decided"]["value"] == pytest.approx(holdout_accuracy)
    assert np.sum(result["split_validation"]["cuts"][0]["matrix"]) <= 200
    bootstrap_accuracy = result["bootstrap"]["strategies"][0]["metrics"]["accuracy_decided"]
    assert bootstrap_accuracy["expected"] < bootstrap_accuracy["apparent"]
    assert bootstrap_accuracy["expected"] == pytest.approx(holdout_accuracy, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["faultless", "always wrong", "predicted", "two scores", "many"])
def test_every_output_format_supports_every_kind_of_multiclass_input(kind):
    frame, options = build_pet_frame(15), {"bootstrap": 3}
    if kind in ("faultless", "always wrong"):
        class_names = PET_CLASSES if kind == "faultless" else [*PET_CLASSES[1:], PET_CLASSES[0]]
        frame = frame.assign(label=predict_top_class(frame, class_names)).rename(columns={"label": "truth"})
    elif kind == "predicted":
        frame, options = pd.DataFrame({"truth": frame.label, "pred": predict_top_class(frame)}), {}
    elif kind == "two scores":
        frame, options = (
            build_pet_frame(class_names=PET_CLASSES[:2]),
            {"class_score": ["bird=prob_bird", "cat=prob_cat"]},
        )
    else:
        frame = build_pet_frame(900, class_names=[f"kind {index}" for index in range(100)])
    study = explore(frame, cost_wrong=5, cost_grey=1, **options)
    assert "macro mean" in study.report()
    assert study.report("html").count("data-square") > 3
    assert len(json.loads(study.report("json", "cases"))) == study.table("classes").cases.sum() == len(frame)
    assert study.table("cuts").cost[0] == 5 * study.chosen.counts.wrong


def test_exported_python_and_sql_match_the_predicted_class():
    frame = build_pet_frame(class_names=["o'clock", "<=50K", "dog"]).round(1).set_axis(["label", "a", "b", "c"], axis=1)
    frame.loc[::7, "b"], frame.loc[1::9, "c"] = np.nan, -999
    study = explore(frame, class_score=["o'clock=a", "<=50K=b", "dog=c"], missing=-999, at=0.5)
    has_scores = frame.b.notna() & (frame.c >= 0)
    expected = [
        ("undecided" if pd.isna(prediction) else prediction) if is_scored else None
        for prediction, is_scored in zip(study.predict(frame), has_scores, strict=True)
    ]
    assert len(set(expected)) == 5
    namespace = {}
    exec(study.code()["Python"], namespace)
    assert [namespace["top_class"](row) for _, row in frame.iterrows()] == expected
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        assert [
            decision for (decision,) in database.execute(f"SELECT {generate_dialect_sql(study, 'sqlite')} FROM t")
        ] == expected
    assert [
        decision for (decision,) in duckdb.sql(f"SELECT {generate_dialect_sql(study, 'duckdb')} FROM frame").fetchall()
    ] == expected


def test_a_multiclass_study_exposes_no_binary_counts_and_no_second_auc():
    study = explore(DIGITS, at=0.8)
    frame = pd.read_csv(DIGITS)
    probabilities = frame.drop(columns="digit").to_numpy()
    is_decided, is_right = probabilities.max(axis=1) >= 0.8, probabilities.argmax(axis=1) == frame.digit
    expected = ((is_decided & is_right).sum(), (is_decided & ~is_right).sum(), (~is_decided).sum())
    for counts in (study.chosen.counts, study.sweep.at(0.8)):
        assert (counts.right, counts.wrong, counts.undecided) == expected
        assert not hasattr(counts, "tp")
    assert not hasattr(study.sweep.curve()[1], "tp")
    for compute_binary_metric in (lambda cut: cut.value("recall"), lambda cut: metric("recall")(cut.counts)):
        with pytest.raises(InputError, match="cut"):
            compute_binary_metric(study.chosen)
    for name in ("auc", "average_precision"):
        with pytest.raises(AttributeError, match=f"multiclass sweep has no {name}"):
            getattr(study.sweep, name)
