"""A scikit-learn meta-estimator for any strategy. This is the only module that requires scikit-learn."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from cutline.api.explore import explore
from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.prediction import predict_decisions
from cutline.io.options import ReadOptions
from cutline.metrics.decision.rules import PREDICTED_NEGATIVE, PREDICTED_POSITIVE, UNDECIDED
from cutline.metrics.inference.multiclass_predictions import find_top_class
from cutline.metrics.inputs.labels import MISSING_LABELS, normalize_label
from cutline.metrics.strategies.base import Impossible
from cutline.metrics.strategies.parser import to_strategy
from cutline.options import get_options
from cutline.utils.arrays import Array

_RESPONSE_METHODS = ("predict_proba", "decision_function")
_MIN_AGREEMENT = 0.8  # between the argmax of the scores and `predict`, which may break ties differently


def _get_weight_keywords(estimator: Any) -> list[str]:
    """Return the keywords by which `estimator.fit` accepts sample weights; the list is empty if it takes none."""
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    if isinstance(estimator, Pipeline):
        return [f"{estimator.steps[-1][0]}__{name}" for name in _get_weight_keywords(estimator[-1])]
    if has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    warnings.warn(
        f"{type(estimator).__name__} takes no sample_weight, so only the threshold is weighted.", stacklevel=3
    )
    return []


def _require_estimator_method(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class ThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose decision threshold is selected by a strategy, on pooled out-of-fold scores.

    Parameters
    ----------
    estimator : a classifier with `predict_proba` or `decision_function`.
    strategy : text such as "max specificity if recall >= 95%". It is optimized over every distinct threshold.
    cv : a number of folds, a splitter, or "prefit" for a fitted estimator and data that it was not trained on.
    response_method : "predict_proba" or "decision_function"; "auto" uses the first that the estimator has.
    pos_label : the positive class; by default `classes_[1]`.
    group_by : for a strategy `per group`, the column of X that holds the groups.
    undecided : the value that `predict` returns for an undecided multiclass case. It must not be a class.
    options : additional keyword arguments of `cutline.explore`, such as cost_fn or prevalence.
    n_jobs : the number of folds to fit in parallel.

    Attributes
    ----------
    estimator_ : the estimator, fitted on all the data.
    study_ : the study that selected the rule. It holds the scores and their labels.
    rule_, threshold_ : the decision rule, and its threshold if it has exactly one.
    """

    def __init__(
        self,
        estimator: Any,
        strategy: str = "max f1",
        *,
        cv: Any = 5,
        response_method: str = "auto",
        pos_label: Any = None,
        group_by: str | int | None = None,
        undecided: Any = -1,
        options: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.strategy, self.cv, self.response_method = estimator, strategy, cv, response_method
        self.pos_label, self.group_by, self.undecided = pos_label, group_by, undecided
        self.options, self.n_jobs = options, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags, estimator_tags = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.classifier_tags.multi_class = estimator_tags.input_tags, False
        return tags

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, amounts: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the estimator on `X` and `y`, and select the decision rule on its out-of-fold scores.

        Rows that share a value of `groups` stay in one fold, and form one cluster in the study. `sample_weight` weights
        the rule selection and, if the estimator supports it, the fit. `amounts` holds each row's amount, for costs
        written with %. `fit_params` are passed to the estimator's `fit`.
        """
        if y is None:
            raise InputError("ThresholdClassifier requires y to be passed, but the target y is None.")
        X, y = indexable(X, column_or_1d(y, warn=True))
        check_classification_targets(y)
        self._check_classes(np.unique(y))
        is_prefit = isinstance(self.cv, str) and self.cv == "prefit"
        splits = [] if is_prefit else self._make_splits(X, y, groups)
        if is_prefit:
            check_is_fitted(self.estimator)
        elif sample_weight is not None:
            fit_params |= dict.fromkeys(_get_weight_keywords(self.estimator), np.asarray(sample_weight))
        self.estimator_ = self.estimator if is_prefit else clone(self.estimator).fit(X, y, **fit_params)
        self.classes_ = np.asarray(self.estimator_.classes_)
        self._check_classes(self.classes_)
        if len(unknown_classes := np.setdiff1d(y, self.classes_)):
            raise InputError(f"y holds {quote_value(unknown_classes[0])}, a class that the estimator does not know.")
        scores = self._compute_scores(X) if is_prefit else self._compute_out_of_fold_scores(X, y, splits, fit_params)
        self._check_class_scores(X)
        row_indices = np.arange(len(y)) if is_prefit else np.concatenate([test for _, test in splits])
        attributes_by_role = {"cluster": groups, "weight": sample_weight, "amount": amounts}
        row_attributes = {
            role: np.asarray(values)[row_indices] for role, values in attributes_by_role.items() if values is not None
        }
        self._select_rule(
            X if self.group_by is None else _safe_indexing(X, row_indices), y[row_indices], scores, row_attributes
        )
        return self

    def _check_classes(self, classes: Array) -> None:
        strategy = to_strategy(self.strategy)
        if len(classes) < 2:
            raise InputError(f"A threshold needs two classes, but there is {'one class' if len(classes) else 'none'}.")
        if len(classes) > 2 and not strategy.objective.supports_multiclass:
            raise InputError(
                f"Only binary classification is supported by {quote_value(strategy.title)}. For {len(classes)} "
                f"classes, "
                'use one such as "max decided_share if accuracy_decided >= 99%".'
            )
        if self.pos_label is not None and (len(classes) > 2 or self.pos_label not in classes.tolist()):
            raise InputError(f"pos_label must be one of two classes, and the classes are {classes.tolist()}.")
        if (not strategy.objective.supports_binary or len(classes) > 2) and self.undecided in classes.tolist():
            raise InputError(
                f"undecided={self.undecided!r} is also a class, so predict could not tell them apart. "
                "Pass another value as undecided."
            )
        if strategy.needs_groups and self.group_by is None:
            raise InputError(f"{quote_value(strategy.title)} needs group_by, the column of X that holds the groups.")

    def _check_class_scores(self, X: Any) -> None:
        """Raise `InputError` unless `decision_function(X)` has one column per class and its argmax is predicted.

        With three classes, one-versus-one scores also have three columns, so checking the shape is not enough.
        """
        if len(self.classes_) == 2 or self._response_method_name != "decision_function":
            return
        scores = self._compute_scores(X)
        has_class_columns = scores.shape[1:] == self.classes_.shape
        if (
            not has_class_columns
            or np.mean(self.classes_[scores.argmax(axis=1)] == self.estimator_.predict(X)) < _MIN_AGREEMENT
        ):
            raise InputError(
                "decision_function does not give one score for each class; it may be one-versus-one. "
                'Use decision_function_shape="ovr", or an estimator with predict_proba.'
            )

    @property
    def _response_method_name(self) -> str:
        candidate_methods = _RESPONSE_METHODS if self.response_method == "auto" else [self.response_method]
        if not (
            available_methods := [
                name for name in candidate_methods if name in _RESPONSE_METHODS and hasattr(self.estimator_, name)
            ]
        ):
            raise InputError(
                f"The estimator gives no score with response_method={self.response_method!r}. "
                f"It needs {' or '.join(_RESPONSE_METHODS)}."
            )
        return available_methods[0]

    def _compute_scores(self, X: Any) -> Array:
        return np.asarray(getattr(self.estimator_, self._response_method_name)(X))

    def _make_splits(self, X: Any, y: Array, groups: Any) -> list[tuple[Array, Array]]:
        is_grouped = groups is not None and isinstance(self.cv, Integral | None)
        splitter = StratifiedGroupKFold(self.cv or 5) if is_grouped else check_cv(self.cv, y, classifier=True)
        splits = list(splitter.split(X, y, groups))
        if np.bincount(np.concatenate([test for _, test in splits])).max() > 1:
            raise InputError("cv tests some rows more than once, which would count them twice. Use plain folds.")
        for train, test in splits if groups is not None else ():
            if not set(np.asarray(groups)[train].tolist()).isdisjoint(np.asarray(groups)[test].tolist()):
                raise InputError(
                    "cv puts rows of one group on both sides of a split. Give a number of folds, or GroupKFold."
                )
        return splits

    def _compute_out_of_fold_scores(
        self, X: Any, y: Array, splits: list[tuple[Array, Array]], fit_params: dict[str, Any]
    ) -> Array:
        """Return the scores of the test rows of each of `splits`, concatenated in order.

        Rows that no split tests, such as the first rows of a time series, get no score.
        """
        method = self._response_method_name

        def fit_and_score_fold(train: Array, test: Array) -> Any:
            fold_params = {
                name: _safe_indexing(value, train) if np.shape(value)[:1] == y.shape else value
                for name, value in fit_params.items()
            }
            model = clone(self.estimator).fit(_safe_indexing(X, train), y[train], **fold_params)
            if len(model.classes_) < len(self.classes_):
                raise InputError(
                    f"A training fold has only {len(model.classes_)} of the {len(self.classes_)} classes. "
                    "Use fewer folds in cv."
                )
            return getattr(model, method)(_safe_indexing(X, test))

        return np.concatenate(Parallel(self.n_jobs)(delayed(fit_and_score_fold)(*split) for split in splits))

    @property
    def _positive_index(self) -> int:
        return 1 if self.pos_label is None else int(self.classes_.tolist().index(self.pos_label))

    def _build_rule_inputs(self, X: Any, scores: Array) -> dict[str, Any]:
        """Return the columns that the rule reads, keyed by name: `scores`, and any group column of `X`."""
        if self._is_multiclass:
            class_scores = scores.T if scores.ndim == 2 else (-scores, scores)
            return {f"score_{class_code}": column for class_code, column in enumerate(class_scores)}
        score = scores[:, self._positive_index] if scores.ndim == 2 else scores if self._positive_index else -scores
        return {"score": score} | ({} if self.group_by is None else {"group": _safe_indexing(X, self.group_by, axis=1)})

    @property
    def _is_multiclass(self) -> bool:
        return len(self.classes_) > 2 or not to_strategy(self.strategy).objective.supports_binary

    def _select_rule(self, X: Any, y: Array, scores: Array, row_attributes: dict[str, Any]) -> None:
        class_codes = (y[:, None] == self.classes_).argmax(axis=1)
        data = self._build_rule_inputs(X, scores)
        column_options: dict[str, Any] = {"group": "group"} if "group" in data else {}
        if self._is_multiclass:
            column_options["class_score"] = [
                f"{name}={column}" for name, column in zip(self._class_names, data, strict=True)
            ]
        else:
            column_options |= {"score": "score", "positive": self._class_names[self._positive_index]}
        if reserved_options := (self.options or {}).keys() & {*get_options(ReadOptions), "strategy", "at"}:
            raise InputError(f"options cannot set {min(reserved_options)}: the estimator's own arguments do that.")
        data |= row_attributes | {"truth": self._class_names[class_codes]}
        column_options |= {role: role for role in row_attributes} | {
            "label": "truth",
            "as_is": ["codes", "count", "confidence"],
        }
        self.study_ = explore(data, strategy=self.strategy, **{**(self.options or {}), **column_options})
        if isinstance(outcome := next(iter(self.study_.listed_outcomes.values())), Impossible):
            raise InputError(f"{quote_value(outcome.name)} is impossible. {outcome.reason}")
        self.rule_, self.threshold_ = outcome.rule, outcome.threshold

    @property
    def _class_names(self) -> Array:
        """The classes as strings, or "class N" if the data reader would merge some or treat one as missing."""
        names = list(map(str, self.classes_))
        label_keys = set(map(normalize_label, names)) - MISSING_LABELS
        return np.array(
            names if len(label_keys) == len(names) else [f"class {class_code}" for class_code in range(len(names))]
        )

    def decide(self, X: Any) -> Any:
        """Return the rule's decision for each row of `X`, as `study_.predict` does.

        The decisions are booleans; "out", "grey" or "in" for a grey zone; or class names for multiclass data, with NA
        for an undecided case.
        """
        check_is_fitted(self)
        decisions = self.study_.predict(self._build_rule_inputs(X, self._compute_scores(X)))
        return decisions.set_axis(X.index) if hasattr(X, "reindex") else decisions

    def predict(self, X: Any) -> Array:
        """Predict the class of each row of `X`.

        A case in a grey zone is not ruled out, so it gets the positive class. An undecided multiclass case gets
        `undecided`.
        """
        check_is_fitted(self)
        columns = self._build_rule_inputs(X, self._compute_scores(X))
        if self._is_multiclass:
            class_codes, confidence = find_top_class(list(columns.values()))
            is_numeric = self.classes_.dtype.kind in "if" and isinstance(self.undecided, int | float)
            output_labels = np.array([*self.classes_, self.undecided], None if is_numeric else object)
            return np.asarray(
                output_labels[np.where(self.rule_.compute_decisions(confidence) == PREDICTED_POSITIVE, class_codes, -1)]
            )
        if self.rule_.grouping:
            decisions = predict_decisions(columns, self.study_.cases, self.rule_)
        else:
            decisions = self.rule_.compute_decisions(columns["score"])
        if (decisions == UNDECIDED).any():
            raise InputError(
                f"The estimator returned no score for {(decisions == UNDECIDED).sum():,} of the rows of X."
            )
        return np.asarray(
            self.classes_[np.where(decisions == PREDICTED_NEGATIVE, 1 - self._positive_index, self._positive_index)]
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rule_")

    @_require_estimator_method("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the fitted estimator's class probabilities for `X`."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @_require_estimator_method("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Return the fitted estimator's decision function for `X`."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the estimator saw during `fit`."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the estimator saw during `fit`."""
        return self.estimator_.feature_names_in_
