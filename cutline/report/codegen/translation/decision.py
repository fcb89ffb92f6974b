"""Translate a rule's decision to a program that compares the translated score with thresholds."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial, singledispatch

import numpy as np

from cutline.io.scores.base import ScoreExpression
from cutline.io.scores.confidence import BinaryConfidenceScore, MulticlassConfidenceScore
from cutline.io.scores.top_class import TopClassScore
from cutline.metrics.decision.rules import (
    PREDICTED_NEGATIVE,
    PREDICTED_POSITIVE,
    Rule,
)
from cutline.metrics.decision.rules.expression import DecisionExpression, DecisionStep
from cutline.metrics.inputs.labels import normalize_label
from cutline.report.codegen.expression import (
    ArgMaxName,
    BandLookup,
    Branch,
    Comparison,
    Conditional,
    Expression,
    IsMissing,
    Program,
    ScoreReference,
    build_conditional,
    clip_infinity,
)
from cutline.report.codegen.translation.context import TranslationContext
from cutline.report.codegen.translation.date_formats import derive_date_reader
from cutline.report.codegen.translation.matching import (
    combine_predicates,
)
from cutline.report.codegen.translation.score import translate_score, translate_top_class

type ThresholdConverter = Callable[[float], float]  # from a rule's threshold to the literal in the generated code

_NO_SCORE_BRANCH: Branch = (IsMissing(ScoreReference()), None)


@singledispatch
def build_program(score: ScoreExpression, decision: DecisionExpression, context: TranslationContext) -> Program:
    """Build the program that computes `score` and `decision` for one row of the source columns in `context`.

    Only a score whose decision also depends on a predicted class registers its own implementation.
    """
    branches = _translate_steps(
        decision, context.dataset.lower_is_positive, partial(_convert_threshold, context), context
    )
    conditional = Conditional((_NO_SCORE_BRANCH, *branches), decision.default)
    return Program(translate_score(score, context), conditional, decision.result_name)


@build_program.register
def _build_binary_confidence_program(
    score: BinaryConfidenceScore, decision: DecisionExpression, context: TranslationContext
) -> Program:
    """Compare the stored confidence with separate thresholds for each predicted class."""
    is_positive_by_key = score.classify_predictions(context.dataset.table)
    predicates = context.match_categories(
        score.prediction_column, lambda text: is_positive_by_key.get(normalize_label(text))
    )
    branches = [_NO_SCORE_BRANCH]
    for predicts_positive, predicate in predicates.items():
        is_upper_bound = context.dataset.lower_is_positive == predicts_positive
        convert_threshold = partial(_convert_confidence_threshold, score, predicts_positive, context)
        steps = _translate_steps(decision, is_upper_bound, convert_threshold, context)
        branches.append((predicate, Conditional(steps, decision.default)))
    return Program(translate_score(score, context), Conditional(tuple(branches), None), decision.result_name)


@build_program.register
def _build_top_class_program(
    score: TopClassScore, decision: DecisionExpression, context: TranslationContext
) -> Program:
    maximum = translate_top_class(score, context)
    return _build_multiclass_program(maximum, ArgMaxName(maximum, score.scored_classes), [], decision, context)


@build_program.register
def _build_multiclass_confidence_program(
    score: MulticlassConfidenceScore, decision: DecisionExpression, context: TranslationContext
) -> Program:
    predicates = context.match_categories(score.prediction_column, score.match_class, score.class_names)
    predicted_class = Conditional(tuple((predicate, name) for name, predicate in predicates.items()), None)
    has_no_class = IsMissing(Conditional(((combine_predicates(list(predicates.values())), 1.0),), None))
    return _build_multiclass_program(
        translate_score(score, context), predicted_class, [(has_no_class, None)], decision, context
    )


def _build_multiclass_program(
    confidence: Expression,
    predicted_class: Expression,
    missing_branches: list[Branch],
    decision: DecisionExpression,
    context: TranslationContext,
) -> Program:
    """Build a program that gives `predicted_class` if `confidence` meets the one threshold of `decision`."""
    [(is_confident, _)] = _translate_steps(decision, False, partial(_convert_threshold, context), context)
    branches = (_NO_SCORE_BRANCH, *missing_branches, (is_confident, predicted_class))
    return Program(confidence, Conditional(branches, "undecided"), "top_class")


def _translate_steps(
    decision: DecisionExpression,
    is_upper_bound: bool,
    convert_threshold: ThresholdConverter,
    context: TranslationContext,
) -> tuple[Branch, ...]:
    """Build one branch for each step of `decision`. If `is_upper_bound`, a score meets a threshold from below."""
    operator = "<=" if is_upper_bound else ">="
    return tuple(
        (Comparison(ScoreReference(), operator, _translate_threshold(step, convert_threshold, context)), step.result)
        for step in decision.steps
    )


def _convert_threshold(context: TranslationContext, threshold: float) -> float:
    dataset = context.dataset
    return context.get_precision(dataset.scores.dtype).compute_bound(threshold, dataset.lower_is_positive)


def _convert_confidence_threshold(
    score: BinaryConfidenceScore, predicts_positive: bool, context: TranslationContext, threshold: float
) -> float:
    """Convert `threshold` to the scale of the stored confidences in one predicted class.

    The threshold is transformed instead of the confidence, so that the generated code does no arithmetic that could
    round it.
    """
    dataset, bound = context.dataset, clip_infinity(threshold)
    if not predicts_positive:
        bound = float(score.total - Decimal(repr(bound)))
    if score.are_logarithms:
        bound = math.log(bound) if bound > 0 else -math.inf

    # Cutline's transformed scores are rounded. Clamp the bound between its predicted negatives and positives.
    confidences, is_positive_by_key = (
        score.confidence.evaluate(dataset.table).values,
        score.classify_predictions(dataset.table),
    )
    predicted_labels = dataset.table.read_categories(score.prediction_column)
    has_prediction = predicted_labels.map_keys(lambda key: is_positive_by_key.get(key) == predicts_positive)
    is_upper_bound = dataset.lower_is_positive == predicts_positive
    direction = -1 if is_upper_bound else 1
    oriented_scores = direction * confidences[has_prediction]
    decisions = Rule(threshold, dataset.lower_is_positive).compute_decisions(dataset.scores[has_prediction])
    min_bound = np.nextafter(oriented_scores[decisions == PREDICTED_NEGATIVE].max(initial=-np.inf), np.inf)
    max_bound = oriented_scores[decisions == PREDICTED_POSITIVE].min(initial=np.inf)
    oriented_bound = min(max(direction * bound, float(min_bound)), float(max_bound))
    return context.get_precision(confidences.dtype).compute_bound(direction * oriented_bound, is_upper_bound)


def _translate_threshold(
    step: DecisionStep, convert_threshold: ThresholdConverter, context: TranslationContext
) -> Expression:
    """Build the threshold of `step`: a literal, or a lookup by the row's group."""
    fallback = convert_threshold(step.threshold)
    if not (grouping := step.grouping):
        return fallback
    column = grouping.column
    literal_by_threshold = {threshold: convert_threshold(threshold) for _, threshold in step.group_thresholds}

    def get_group_threshold(group_name: str) -> float:
        return literal_by_threshold.get(step.get_threshold(group_name), fallback)

    if not grouping.bands:
        predicates = context.match_categories(
            column,
            lambda text: None if (threshold := get_group_threshold(text)) == fallback else threshold,
            [group_name for group_name, _ in step.group_thresholds],
        )
        return build_conditional([(predicate, threshold) for threshold, predicate in predicates.items()], fallback)

    band_value: Expression
    if grouping.is_by_period:
        band_value = derive_date_reader(column, context.columns[column], include_time=False)
        precision = context.get_precision(np.dtype(np.float64))
    else:
        band_value = context.build_number(column)
        precision = context.get_precision(context.dataset.table.read_numbers(column).values.dtype)
    threshold_by_start = {-math.inf: fallback}
    for group_name, (start, end) in zip(grouping.names, grouping.ranges, strict=False):
        threshold_by_start |= {start: get_group_threshold(group_name), end: fallback}
    edges, band_thresholds = [], [threshold_by_start.pop(-math.inf)]
    for start, threshold in threshold_by_start.items():
        if threshold != band_thresholds[-1] and math.isfinite(start):
            edges.append(precision.compute_bound(start, False))
            band_thresholds.append(threshold)
    if {*band_thresholds} == {fallback}:
        return fallback
    return BandLookup(band_value, tuple(edges), tuple(band_thresholds), fallback)
