"""Infer the role of a column from its name."""

import enum
import re
import unicodedata

from cutline.io.parsing import identifier_names
from cutline.utils.text import normalize_name, parse_word_set


class ColumnRoleHint(enum.Enum):
    """The role that a column's name suggests."""

    GROUND_TRUTH = enum.auto()  # unambiguously the true label
    LABEL = enum.auto()  # usually the true label, though some tools give their predictions this name
    POSSIBLE_LABEL = enum.auto()
    SCORE = enum.auto()
    PREDICTION = enum.auto()  # a predicted label, or a score
    POSSIBLE_SCORE = enum.auto()
    COUNT = enum.auto()
    WEIGHT = enum.auto()
    POSSIBLE_COUNT = enum.auto()
    ROW_INDEX = enum.auto()
    IDENTIFIER = enum.auto()  # identifies a case or a subject
    UNIT = enum.auto()
    COVARIATE = enum.auto()  # a numeric column that is rarely the score


_CLASS_PATTERN = r"(labels?|class(es)?|values?|y|outcome|target|diagnosis)"
_TRUE_PATTERN = r"(true|actual|observed|real|gold|reference|ground ?truth|gt)"
_PREDICTED_PATTERN = (
    r"(y?(pred|preds|predict|predicted|predictions?)(label|class|\d+)?|y ?hat|scored labels?"
    r"|(svm|svc|xgb|xgboost|lgbm|catboost|rf|knn|mlp|cnn|bert|model|clf|classifier) (label|class)"
    r"|predykcja|vorhersage|prediccion|predicho|previsto)"
)
# The first pattern that matches the entire normalized name determines the hint.
_PATTERN_BY_HINT = {
    ColumnRoleHint.GROUND_TRUTH: rf"{_TRUE_PATTERN} ?{_CLASS_PATTERN}|{_CLASS_PATTERN} "
    rf"?(true|test|actual|obs)|truth|ground ?truth|gt|actuals?|obs|observed"
    r"|gold( standard)?|reference standard",
    ColumnRoleHint.LABEL: r"labels?|y|targets?|class|outcome|diagnosis|diagnoza|etykieta|klasa",
    ColumnRoleHint.SCORE: r"scores?|y (score|proba?)|proba?|probability|pred prob|predicted probability",
    ColumnRoleHint.IDENTIFIER: identifier_names.IDENTIFIER,
    ColumnRoleHint.ROW_INDEX: identifier_names.ROW_NUMBER,
    ColumnRoleHint.POSSIBLE_SCORE: r".*(score|prob|logit|confidence|likelihood|konfidenz).*|p ?[01]|p "
    r"?\(.*\)|conf|risk",
    ColumnRoleHint.PREDICTION: rf"(.* )?{_PREDICTED_PATTERN}([ (].*)?",
    ColumnRoleHint.POSSIBLE_LABEL: r"survived|died|dead|death|disease|cancer|churn|default|fraud|event|status",
    ColumnRoleHint.UNIT: r"(result |value )?(units?|uom)|einheit|jednostka|unidad|unite",
    ColumnRoleHint.COUNT: r"n|counts?|cnt|freq|frequency|(n )?cases|n rows|count ?(star)? ?\(.*\)",
    ColumnRoleHint.WEIGHT: r"(sample|sampling|case|survey|design) weights?|pw|pweights?|ipw|wgt|wt(mec|int)2yr",
    ColumnRoleHint.POSSIBLE_COUNT: r"patients|subjects|people|persons|participants|customers"
    r"|rows|samples|total|number|num|size"
    rf"|liczba|anzahl|(n|num|number|no|count) .*|({identifier_names.CASE_NOUN}|row) count",
    ColumnRoleHint.COVARIATE: r"age( .*)?|wiek|alter|edad|sex|gender|year|month|day|visit|fold|epoch|zip|site|batch"
    r"|height|weight|bmi",
}

_GENERIC_WORDS = parse_word_set("""label labels class target outcome result status state
    group truth true gold reference test response
    diagnosis category type flag value sentiment condition y positive negative unnamed: column""")


def normalize_column_name(name: str) -> str:
    """Return `name` as lowercase words without accents, so that PatientID equals patient_id."""
    text = unicodedata.normalize("NFD", normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return " ".join(re.sub(r"[_.#-]", " ", re.sub("[\u0300-\u036f]", "", text)).split())


def get_role_hint(name: str) -> ColumnRoleHint | None:
    """Return the role that the column name `name` suggests, or None."""
    normalized_name = normalize_column_name(name)
    if normalize_name(name) == "no":  # may be the class "No" of a probability column, not short for "number"
        return None
    return next((hint for hint, pattern in _PATTERN_BY_HINT.items() if re.fullmatch(pattern, normalized_name)), None)


def is_known_heading(name: str) -> bool:
    """Return whether `name` has so strong a role hint that a cell containing it must be a heading."""
    return bool(normalize_column_name(name)) and get_role_hint(name) in (
        ColumnRoleHint.GROUND_TRUTH,
        ColumnRoleHint.LABEL,
        ColumnRoleHint.SCORE,
        ColumnRoleHint.COUNT,
        ColumnRoleHint.IDENTIFIER,
        ColumnRoleHint.ROW_INDEX,
    )


def extract_event_name(name: str) -> str:
    """Return the event that a binary column's `name` describes ("died"), or "" if it is generic ("label")."""
    is_generic = get_role_hint(name) not in (None, ColumnRoleHint.POSSIBLE_LABEL) or _GENERIC_WORDS & set(
        normalize_column_name(name).split()
    )
    event_name = " ".join(re.sub("[_?]", " ", name).split())
    return "" if is_generic or not 2 < len(event_name) <= 24 or not any(map(str.isalpha, event_name)) else event_name
