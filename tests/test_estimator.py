"""Tests of `ThresholdClassifier`, which wraps a strategy as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from cutline import InputError, ThresholdClassifier

X, Y = make_classification(600, weights=[0.8], class_sep=0.7, random_state=0)
MIN_RECALL_STRATEGY = "max specificity if recall >= 95%"


@pytest.mark.slow
@parametrize_with_checks([ThresholdClassifier(LogisticRegression(), cv=2)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_estimator_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, np.arange(600) % 3 + 0.5])
def test_fit_selects_the_best_threshold_on_pooled_out_of_fold_scores(weights):
    model = ThresholdClassifier(LogisticRegression(), MIN_RECALL_STRATEGY).fit(X, Y, sample_weight=weights)
    scores = cross_val_predict(LogisticRegression(), X, Y, method="predict_proba", params={"sample_weight": weights})[
        :, 1
    ]
    highest_feasible_threshold = max(
        threshold for threshold in scores[Y == 1] if recall_score(Y, scores >= threshold, sample_weight=weights) >= 0.95
    )
    assert np.array_equal(scores >= model.threshold_, scores >= highest_feasible_threshold)
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= model.threshold_)


def test_the_classifier_supports_pipelines_clone_and_pickle():
    labels = np.array(["well", "ill"])[Y]
    pipeline = make_pipeline(StandardScaler(), ThresholdClassifier(LinearSVC(), MIN_RECALL_STRATEGY, pos_label="ill"))
    fitted_pipeline = pickle.loads(pickle.dumps(clone(pipeline).fit(X, labels)))
    assert recall_score(labels, fitted_pipeline.predict(X), pos_label="ill") >= 0.93
    assert "ill when score >=" in fitted_pipeline[-1].study_.report()


def test_rows_of_a_cluster_stay_in_one_fold():
    noise, cluster_ids = np.random.default_rng(0).normal(size=(200, 5)), np.tile(np.arange(200), 3)
    model = ThresholdClassifier(KNeighborsClassifier(1))
    assert model.fit(noise[cluster_ids], Y[cluster_ids]).study_.auc.value > 0.95
    with pytest.raises(InputError, match="both sides"):
        model.set_params(cv=KFold()).fit(noise[cluster_ids], Y[cluster_ids], groups=cluster_ids)
    study = model.set_params(cv=np.int64(5)).fit(noise[cluster_ids], Y[cluster_ids], groups=cluster_ids).study_
    assert (study.auc.value < 0.65, study.cases.row_summary.cluster_count) == (True, 200)


def test_weights_reach_the_last_pipeline_step_and_time_series_split_pools_only_test_rows():
    weights, pipeline = 1 + 9 * Y, make_pipeline(StandardScaler(), LogisticRegression())
    model = ThresholdClassifier(pipeline, cv=TimeSeriesSplit()).fit(X, Y, sample_weight=weights)
    expected_intercept = pipeline.fit(X, Y, logisticregression__sample_weight=weights)[-1].intercept_
    assert (model.estimator_[-1].intercept_, model.study_.cases.row_summary.used_count) == (expected_intercept, 500)


def test_a_prefit_model_is_not_refitted_and_an_infeasible_strategy_raises_its_reason():
    prefit_estimator = LogisticRegression().fit(X[:300], Y[:300])
    model = ThresholdClassifier(prefit_estimator, "min cost", cv="prefit", options={"cost_fn": 9, "cost_fp": 1})
    assert model.fit(X[300:], Y[300:]).estimator_ is prefit_estimator
    with pytest.raises(InputError, match="No threshold gives precision >= 99%"):
        ThresholdClassifier(LogisticRegression(), "max f1 if recall >= 99% and precision >= 99%").fit(X, Y)


def test_predict_supports_grey_zones_groups_and_multiclass():
    grey_zone_model = ThresholdClassifier(LogisticRegression(), "rule out 0.1; rule in 0.6").fit(X, Y)
    assert np.array_equal(grey_zone_model.predict(X), grey_zone_model.decide(X) != "out")
    assert set(grey_zone_model.decide(X)) == {"out", "grey", "in"}
    frame = pd.DataFrame(X).rename(columns=str).assign(site=np.arange(600) % 2)
    per_group_model = ThresholdClassifier(
        LogisticRegression(), f"{MIN_RECALL_STRATEGY} per group", group_by="site"
    ).fit(frame, Y)
    assert per_group_model.decide(frame[::-1]).index.equals(frame.index[::-1])
    thresholds = np.array([per_group_model.rule_.get_group_rule(site).threshold for site in "01"])[frame.site]
    assert np.array_equal(per_group_model.predict(frame), per_group_model.predict_proba(frame)[:, 1] >= thresholds)
    features, y_true = make_classification(600, n_classes=3, n_informative=5, random_state=0)
    multiclass_model = ThresholdClassifier(LogisticRegression(), "max decided_share if accuracy_decided >= 85%").fit(
        features, y_true
    )
    scores = multiclass_model.predict_proba(features)
    assert np.array_equal(
        multiclass_model.predict(features), np.where(scores.max(1) >= multiclass_model.threshold_, scores.argmax(1), -1)
    )


def test_the_undecided_value_must_not_be_a_class():
    features, labels = make_classification(300, n_informative=4, n_classes=3, random_state=0)
    strategy = "max decided_share if accuracy_decided >= 85%"
    with pytest.raises(InputError, match="undecided=-1 is also a class"):
        ThresholdClassifier(LogisticRegression(), strategy).fit(features, labels - 1)
    model = ThresholdClassifier(LogisticRegression(), strategy, undecided=9).fit(features, labels - 1)
    assert ((model.predict(features) == 9) == model.decide(features).isna()).all()
    assert 9 in model.predict(features)


@pytest.mark.parametrize("class_count", [3, 4])
def test_one_versus_one_scores_are_refused(class_count):
    features, labels = make_classification(300, n_informative=4, n_classes=class_count, random_state=0)
    one_versus_one = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    with pytest.raises(InputError, match="one-versus-one"):
        ThresholdClassifier(one_versus_one, "max decided_share").fit(features, labels)
    model = ThresholdClassifier(SVC(), "max decided_share").fit(features, labels)
    assert np.mean(model.predict(features) == model.estimator_.predict(features)) > 0.95
