"""Translate a score expression to an expression tree. There is one function for each kind of score."""

import math
from collections.abc import Mapping
from functools import singledispatch

import numpy as np
import pyarrow.compute as pc

from cutline.io.parsing.numeric import is_missing, is_number
from cutline.io.scores.base import ScoreExpression
from cutline.io.scores.confidence import BinaryConfidenceScore, MulticlassConfidenceScore
from cutline.io.scores.numeric import ListElementScore, NumericScore
from cutline.io.scores.ordinal import OrdinalScore
from cutline.io.scores.special_values import SpecialValues
from cutline.io.scores.top_class import TopClassScore
from cutline.metrics.inputs.labels import normalize_label
from cutline.report.codegen.expression import (
    INFINITY_SENTINEL,
    Conditional,
    Difference,
    ElementReader,
    Expression,
    IsMissing,
    Maximum,
    build_conditional,
    clip_infinity,
)
from cutline.report.codegen.translation.context import TranslationContext


@singledispatch
def translate_score(score: ScoreExpression, context: TranslationContext) -> Expression:
    """Build the expression that computes `score` from the source columns in `context`."""
    raise NotImplementedError(f"No translation is registered for {type(score).__name__}.")


@translate_score.register
def _translate_number(score: NumericScore, context: TranslationContext) -> Expression:
    return _substitute_special_values(context.build_number(score.column), score, context)


@translate_score.register
def _translate_list_element(score: ListElementScore, context: TranslationContext) -> Expression:
    if not (length := len(context.dataset.table.read_numbers(score.column).elements)):
        return _translate_number(score, context)
    first, *subtrahends = (
        ElementReader(score.column, int(position) - 1, length) for position in score.element.split("-")
    )
    return _substitute_special_values(Difference(first, subtrahends[0]) if subtrahends else first, score, context)


@translate_score.register
def _translate_grade(score: OrdinalScore, context: TranslationContext) -> Expression:
    table, scale = context.dataset.table, context.dataset.scale
    categories, ranked_words = table.read_categories(score.column), _rank_words(score.special_values)
    text_values = np.full(len(categories.texts), np.nan)
    text_values[categories.codes] = score.evaluate(table).values
    value_by_key = dict(zip(map(normalize_label, scale.level_names), scale.levels, strict=False))
    value_by_key |= {normalize_label(word): value for word, value in ranked_words.items()}
    for text, value, row_count in zip(categories.texts, text_values.tolist(), categories.row_counts, strict=True):
        if row_count:
            value_by_key[normalize_label(text)] = clip_infinity(value)
    predicates = context.match_categories(
        score.column,
        lambda text: None if math.isnan(value := value_by_key.get(normalize_label(text), math.nan)) else value,
        (*scale.level_names, *ranked_words),
    )
    return Conditional(
        tuple((predicates[value], value) for value in sorted(predicates)), _get_blank_score(ranked_words)
    )


@translate_score.register
def _translate_confidence(
    score: BinaryConfidenceScore | MulticlassConfidenceScore, context: TranslationContext
) -> Expression:
    """Read the stored confidence as it is. The decision accounts for the predicted class."""
    return translate_score(score.confidence, context)


@translate_score.register
def translate_top_class(score: TopClassScore, context: TranslationContext) -> Maximum:
    """Build the maximum of the class scores of `score`, from the source columns in `context`."""
    return Maximum(tuple(translate_score(class_score, context) for class_score in score.class_scores))


def _rank_words(special_values: SpecialValues) -> dict[str, float]:
    """Return the score of each word that ranks below or above every number."""
    lowest_scores = dict.fromkeys(special_values.lowest, -INFINITY_SENTINEL)
    return lowest_scores | dict.fromkeys(special_values.highest, INFINITY_SENTINEL)


def _get_blank_score(ranked_words: Mapping[str, float]) -> float | None:
    """Return the score of a blank or missing cell if `ranked_words` lists such cells, otherwise None."""
    return max((value for word, value in ranked_words.items() if is_missing(word)), default=None)


def _substitute_special_values(number: Expression, score: NumericScore, context: TranslationContext) -> Expression:
    """Wrap `number`, the value of the column of `score`, in the branches for its special values."""
    column, special_values = score.column, score.special_values
    numbers, ranked_words = context.dataset.table.read_numbers(column), _rank_words(special_values)
    blank_score = _get_blank_score(ranked_words)
    value_by_word: dict[str, float | None] = dict.fromkeys(special_values.missing) if blank_score else {}
    value_by_word |= ranked_words
    value_by_word = {word: value for word, value in value_by_word.items() if not (is_missing(word) or is_number(word))}
    if value_by_word and len(numbers.unreadable_indices):
        value_by_key = {normalize_label(word): value for word, value in value_by_word.items()}
        spellings = pc.unique(
            context.columns[column].expand_to_rows().texts.take(numbers.unreadable_indices)
        ).to_pylist()
        value_by_word |= {
            text: value_by_key[normalize_label(text)] for text in spellings if normalize_label(text) in value_by_key
        }
    branches = context.build_word_branches(column, value_by_word)
    missing_ranges = [(code, code) for code in special_values.missing_codes]
    precision = context.get_precision(numbers.values.dtype)
    branches += [(predicate, None) for predicate in precision.build_range_predicates(number, missing_ranges)]
    if blank_score:
        branches.append((IsMissing(number), blank_score))
    return build_conditional(branches, number)
