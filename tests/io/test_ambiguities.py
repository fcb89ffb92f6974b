"""Ambiguous files raise an error, and similar unambiguous files do not. All data is synthetic."""

import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

from cutline import InputError, explore
from cutline.io.sources.base import FileSource
from cutline.ui.handlers import upload
from cutline.ui.state.workspace import Workspace
from tests.support.helpers import sample_binormal

Y_TRUE, SCORES = sample_binormal(300, separation=1.5)
LOGITS = SCORES - 0.6
BASE_FRAME = pd.DataFrame({"score": SCORES.round(3), "label": Y_TRUE * 1})
STACKED_MODELS = pd.concat(
    [
        BASE_FRAME.assign(model_id=1),
        BASE_FRAME.assign(model_id=2, score=sample_binormal(300, separation=0.4)[1].round(3)),
    ]
)
PLATFORMS = BASE_FRAME.assign(client_code=np.resize(["web", "ios", "android"], 300))
REVERSED_PAIRS = pd.DataFrame(
    {"churn": np.where(Y_TRUE, "yes", "no"), "probability": [f"[{p:.4f},{1 - p:.4f}]" for p in expit(LOGITS)]}
)
REGIONS = pd.DataFrame({"truth": np.resize(["EU", "NA", "AS"], 300), "pred": np.resize(["EU", "AS", "AS"], 300)})


@pytest.mark.parametrize("open_frame", [pd.DataFrame, duckdb.from_df], ids=["memory", "engine"])
def test_stacked_models_are_ambiguous_until_one_is_selected(open_frame):
    with pytest.raises(InputError, match="model_id"):
        explore(open_frame(STACKED_MODELS))
    study = explore(open_frame(STACKED_MODELS), where="model_id=2", at=0.5)
    selected_rows = STACKED_MODELS[STACKED_MODELS.model_id == 2]
    assert study.auc.value == pytest.approx(roc_auc_score(selected_rows.label, selected_rows.score), abs=1e-4)
    assert study.chosen.counts.tp == ((selected_rows.score >= 0.5) & (selected_rows.label == 1)).sum()
    assert (study.cases.row_summary.used_count, study.cases.row_summary.excluded_count) == (300, 300)
    assert explore(open_frame(STACKED_MODELS), as_is="models").cases.row_summary.used_count == 600


def test_a_model_column_with_unequal_group_sizes_is_not_ambiguous():
    assert (
        explore(BASE_FRAME.assign(model=np.resize(["phone", "phone", "tablet"], 300))).cases.row_summary.used_count
        == 300
    )


def test_rows_outside_the_filter_are_never_parsed(tmp_path):
    (path := tmp_path / "long.csv").write_text(
        "test,value,label,site\nALT,high,1,a\nALT,30 U/L,0,a\nCRP,5 mg/L,1,a\n\n"
        "CRP,1 mg/L,0,b\nCRP,,1,b\nCRP,9 mg/L,0,c\n"
    )
    study = explore(path, score="value", label="label", where=["test=crp", "site=a", "site=b"], at=3)
    assert (study.chosen.counts.tp, study.chosen.counts.tn, study.cases.scale.unit) == (1, 1, "mg/L")
    assert [(exclusion.case_count, exclusion.first_rows) for exclusion in study.cases.row_summary.exclusions] == [
        (3, ()),
        (1, (7,)),
    ]
    assert study.table("cases").value.tolist() == ["5 mg/L", "1 mg/L", ""]
    with pytest.raises(InputError, match='No row has "AST"'):
        explore(path, where="test=AST")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("client_code", ["web", "ios", "android"]),
        ("subject", [f"course {letter}" for letter in "abcdefghijkl"]),
        ("member", ["gold", "silver", "bronze", "basic"]),
    ],
)
def test_group_like_values_are_not_clustered_automatically(name, values):
    frame = BASE_FRAME.assign(**{name: np.resize(values, 300)})
    with pytest.raises(InputError, match=f"{name}.*independent"):
        explore(frame)
    assert explore(frame, independent=True).cases.row_summary.cluster_column is None
    assert explore(frame, cluster=name).cases.row_summary.cluster_count == len(values)


@pytest.mark.parametrize("name", ["rowIndex", ".row", "row_ids"])
def test_repeated_cross_validation_is_clustered(name):
    repeated_rows = pd.concat([BASE_FRAME.assign(**{name: range(300)}, Resample=f"Rep{index}") for index in range(3)])
    assert explore(repeated_rows).cases.row_summary.cluster_count == 300


@pytest.mark.parametrize("model", ["SVM", "acme"])
def test_a_models_predicted_label_is_not_used_as_the_true_label(model):
    frame = pd.DataFrame({f"{model}_LABEL": (LOGITS > 0) * 1, f"{model}_PROB": expit(np.abs(LOGITS))})
    with pytest.raises(InputError, match=f"{model}_LABEL"):
        explore(frame)
    assert explore({"fraud_label": Y_TRUE * 1, "fraud_prob": expit(LOGITS)}).cases.label_name == "fraud_label"


@pytest.mark.parametrize(("name", "offset"), [("max_logit", 0), ("logit", 0), ("max_logit", 1.5)])
def test_the_max_logit_takes_its_sign_from_the_prediction(name, offset):
    frame = pd.DataFrame({"label": Y_TRUE * 1, "pred": (LOGITS > 0) * 1, name: np.abs(LOGITS) + offset})
    with pytest.raises(InputError, match="confidence in"):
        explore(frame)
    study = explore(frame, score=name, confidence_in="pred", at=0)
    assert study.auc.value == pytest.approx(roc_auc_score(Y_TRUE, LOGITS))
    assert study.predict(pd.DataFrame({"pred": [0, 1], name: [0.6, 0.7]})).tolist() == [False, True]


def test_a_label_of_minus_one_is_ambiguous_only_as_an_outlier_code():
    is_outlier = np.arange(300) % 10 == 0
    with pytest.raises(InputError, match=r"positive=\['-1'\] lower_is_positive=True"):
        explore({"y_true": np.where(is_outlier, -1, 1), "score": SCORES - 4 * is_outlier})
    for is_positive in (Y_TRUE, ~Y_TRUE, is_outlier):
        assert explore({"y_true": np.where(is_positive, 1, -1), "score": SCORES}).cases.column_options.positive == (
            "1",
        )


def test_a_reversed_probability_pair_is_ambiguous():
    with pytest.raises(InputError, match="element"):
        explore(REVERSED_PAIRS)
    assert explore(REVERSED_PAIRS, element=1).auc.value == pytest.approx(roc_auc_score(Y_TRUE, LOGITS), abs=1e-3)


@pytest.mark.parametrize("is_list", [False, True])
def test_class_order_is_inferred_from_the_predicted_label(is_list):
    rng, class_names = np.random.default_rng(0), np.array(["none", "advanced", "mild"])
    class_codes = rng.integers(3, size=300)
    probabilities = softmax(rng.normal(size=(300, 3)) + 2 * np.eye(3)[class_codes], axis=1)
    score_columns = (
        {"probs": list(probabilities)} if is_list else {f"prob_class_{k}": probabilities[:, k] for k in range(3)}
    )
    study = explore(
        pd.DataFrame(
            score_columns | {"true_label": class_names[class_codes], "predicted": class_names[probabilities.argmax(1)]}
        )
    )
    assert study.sweep.class_names == tuple(class_names)
    assert study.auc.value == pytest.approx(roc_auc_score(class_codes, probabilities, multi_class="ovr"))


def test_a_constant_score_is_used_only_if_it_is_named():
    with pytest.raises(InputError, match='"score" has the same value'):
        explore(BASE_FRAME.assign(score=0.0))
    assert explore(BASE_FRAME.assign(score=0.0), score="score").auc.value == 0.5


def test_na_among_abbreviations_is_ambiguous():
    with pytest.raises(InputError, match="Is NA a class"):
        explore(REGIONS)
    assert explore(REGIONS, as_is="NA").sweep.class_names == ("AS", "EU", "NA")
    assert explore(REGIONS, as_is="blanks", positive="EU").cases.row_summary.used_count == 200
    assert (
        explore(BASE_FRAME.assign(label=["NA", *np.where(Y_TRUE, "sick", "healthy")[1:]])).cases.row_summary.used_count
        == 299
    )


@pytest.mark.parametrize(
    ("frame", "plan", "fix_options"),
    [
        (STACKED_MODELS, {"score": "score", "label": "label"}, {"as_is": "models"}),
        (PLATFORMS, {"score": "score", "label": "label"}, {"cluster": "client_code"}),
        (REVERSED_PAIRS, {"score": "probability", "label": "churn"}, {"element": 2}),
        (REGIONS, {"predicted": "pred", "label": "truth", "positive": "EU"}, {"as_is": "blanks"}),
    ],
)
def test_a_study_saved_before_an_ambiguity_check_existed_keeps_its_column_options(tmp_path, frame, plan, fix_options):
    frame.to_csv(data_path := tmp_path / "a.csv", index=False)
    data = FileSource.from_path(data_path)
    record = {"format": "cutline study", "version": 1, "data": {"name": "a.csv", "sha256": data.sha256}, "plan": plan}
    (path := tmp_path / "old.cutline").write_text(json.dumps(record))
    workspace, expected = Workspace(), explore(data_path, **plan, **fix_options)
    upload.receive_file(workspace, FileSource.from_path(path), tmp_path)
    for study in (explore(path), workspace.study, pickle.loads(pickle.dumps(explore(path)))):
        assert study.cases.column_options == expected.cases.column_options
    for study in (explore(path), workspace.study):
        assert "which is kept" in study.cases.row_summary.warnings[-1]


@pytest.mark.parametrize("scale", [1, 100])
def test_a_confidence_below_a_half_is_still_a_probability(scale):
    risks = expit(LOGITS - 0.5).round(4)
    is_predicted_positive = risks >= 0.25
    frame = pd.DataFrame(
        {
            "label": Y_TRUE * 1,
            "pred": is_predicted_positive * 1,
            "p": np.where(is_predicted_positive, risks, 1 - risks) * scale,
        }
    )
    study = explore(frame, score="p", label="label", confidence_in="pred", at=0.2 * scale)
    assert study.chosen.counts.predicted_positives == np.count_nonzero(risks >= 0.2)


def test_a_case_rated_average_is_not_a_summary_row(tmp_path):
    scores = [*range(30, 71), 50]
    labels, ratings = np.resize([0, 1, 1], 42), [*np.resize(["good", "poor"], 41), "average"]
    frame = pd.DataFrame({"rating": ratings, "score": scores, "label": np.where(labels, "sick", "healthy")})
    frame.iloc[[*range(20), 41, *range(20, 41)]].to_csv(path := tmp_path / "a.csv", index=False)
    assert explore(path).cases.row_summary.used_count == 42


def test_a_study_that_numbered_its_columns_opens_once_the_header_is_found(tmp_path):
    BASE_FRAME.assign(site=np.resize(["a", "b", "b"], 300)).to_csv(tmp_path / "a.csv", index=False)
    explore(tmp_path / "a.csv", group="site", at=1).save(path := tmp_path / "a.cutline")
    expected, saved_study = explore(path).to_dict(), json.loads(path.read_text())
    saved_study["plan"] |= {"score": "1", "label": "2", "group": "3"}
    path.write_text(json.dumps(saved_study))
    assert explore(path).to_dict() == expected


@pytest.mark.parametrize(
    ("name", "values", "row_count", "is_ambiguous"),
    [
        ("client", [f"v1.{minor}" for minor in range(20)], 300, True),
        ("client_code", ["web2", "ios17", "android14"], 28, True),
        ("patient_id", [f"P{number:02}" for number in range(10)], 300, False),
        ("customer", [f"{number * 7919:x}-{number * 104729}" for number in range(1, 21)], 300, False),
    ],
)
def test_only_identifier_like_values_are_clustered_automatically(name, values, row_count, is_ambiguous):
    frame = BASE_FRAME[:row_count].assign(**{name: np.resize(values, row_count)})
    if is_ambiguous:
        with pytest.raises(InputError, match="one patient's"):
            explore(frame)
    else:
        assert explore(frame).cases.row_summary.cluster_count == len(values)


def test_stacked_models_are_detected_by_values_and_a_balanced_design_by_identifiers():
    stacked_frame = STACKED_MODELS.drop(columns="model_id")
    with pytest.raises(InputError, match="name=rf"):
        explore(stacked_frame.assign(name=np.repeat(["lr", "rf"], 300)))
    runs_frame = stacked_frame.assign(run=np.repeat(["a", "b"], 300))
    with pytest.raises(InputError, match="run=b"):
        explore(runs_frame)
    assert explore(runs_frame.assign(sample=[f"S{index}" for index in range(600)])).cases.row_summary.used_count == 600


@pytest.mark.parametrize("captions", [["Median"], ["Median", "IQR"], ["Median", "Q1", "Q3"]])
def test_a_median_row_below_a_short_table_is_excluded(captions, tmp_path):
    columns = SCORES[:30].round(2).reshape(15, 2)
    rows = [[index, *row] for index, row in enumerate(columns, 1)] + [
        [caption, *np.median(columns, 0)] for caption in captions
    ]
    pd.DataFrame(rows, columns=["no", "control", "patient"]).to_csv(path := tmp_path / "a.csv", index=False)
    assert explore(path, class_column=["control", "patient"], positive="patient").cases.row_summary.used_count == 30
