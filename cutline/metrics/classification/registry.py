"""The metric registry. A metric added here appears in every interface.

With the class sizes fixed, a metric must be monotonic in TP and monotonic in FP. The strategy search relies on this,
and a test checks it for every entry.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cutline.exceptions import InputError, quote_value, suggest_close_match
from cutline.metrics.classification import multiclass
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.utils import number_format
from cutline.utils.arrays import Numeric


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """A metric's definition: its names, formula, display style and the function that computes it."""

    key: str
    name: str
    formula: str
    description: str
    compute: Callable[[Counts, Setting], Numeric]
    synonyms: tuple[str, ...] = ()
    style: Literal["percent", "decimal", "ratio", "count", "money"] = "decimal"
    range: tuple[float, float] = (0, 1)
    better_direction: Literal["higher", "lower"] | None = "higher"
    needs_prevalence: bool = True
    undefined_when: str = "a class is empty"
    # For a proportion: returns its numerator and denominator.
    fraction_terms: Callable[[Counts], tuple[Numeric, Numeric]] | None = None
    log_variance: Callable[[Counts], Numeric] | None = None  # for a ratio: returns the variance of its logarithm
    needs_amounts: bool = False
    needs_per_class_counts: bool = False  # whether it reads `Counts.classes`

    def __repr__(self) -> str:
        return f"metric({self.key!r})"

    def __reduce__(self) -> tuple[Callable[[str], Metric], tuple[str]]:
        """Resolve a copy or a pickle to the registry's entry, so that metrics can be compared by identity."""
        return metric, (self.key,)

    def __call__(self, counts: Counts, setting: Setting = DEFAULT_SETTING) -> Numeric:
        """Compute the metric from `counts`, at the target prevalence of `setting`. The result is NaN for 0/0."""
        if not isinstance(counts, Counts):
            raise InputError(
                f"counts must be Counts, not {type(counts).__name__}. For a cut, use cut.value({self.key!r})."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            float_counts = counts.float_counts
            adjusted_counts = (
                float_counts.with_prevalence(setting.prevalence) if self.needs_prevalence else float_counts
            )
            return self.resolve_variant(setting).compute(adjusted_counts, setting)

    def resolve_variant(self, setting: Setting) -> Metric:
        """Return this metric's multiclass variant if `setting` is multiclass and one exists, otherwise `self`."""
        return MULTICLASS_METRICS.get(self.key, self) if setting.many_classes else self

    @property
    def inline_name(self) -> str:
        """The name as it is written inside a sentence: lowercase, unless it is an acronym or a proper name."""
        keeps_case = self.name[1:] != self.name[1:].lower() or not self.name[1].isalpha()
        return self.name if keeps_case else self.name.lower()

    @property
    def needs_costs(self) -> bool:
        """Whether the metric can be computed only if costs are set."""
        return self.style == "money"

    @property
    def scales_with_case_count(self) -> bool:
        """Whether the metric is a total, such as a count or a cost, that is proportional to the number of cases."""
        return self.style in ("count", "money")

    def uses_amounts(self, setting: Setting) -> bool:
        """Return whether the metric depends on the rows' amounts under `setting`."""
        return self.needs_amounts or bool(self.needs_costs and setting.costs and setting.costs.percentage_cells)

    def is_prevalence_adjusted(self, setting: Setting) -> bool:
        """Return whether the metric is adjusted to a target prevalence under `setting`."""
        return self.needs_prevalence and setting.prevalence is not None

    def format_value(self, value: float, setting: Setting = DEFAULT_SETTING) -> str:
        """Format `value` in this metric's style, using the currency of `setting` for a cost."""
        return (
            number_format.format_money(value, setting.currency)
            if self.style == "money"
            else _FORMATTERS[self.style](value)
        )


_FORMATTERS: dict[str, Callable[[float], str]] = {
    "percent": number_format.format_percent,
    "decimal": number_format.format_decimal,
    "ratio": number_format.format_significant,
    "count": number_format.format_count,
}


def _define_proportion(
    key: str,
    name: str,
    formula: str,
    description: str,
    fraction_terms: Callable[[Counts], tuple[Numeric, Numeric]],
    **metric_fields: Numeric,
) -> Metric:
    return Metric(
        key,
        name,
        formula,
        description,
        lambda c, _: np.divide(*fraction_terms(c)),
        style="percent",
        fraction_terms=fraction_terms,
        **metric_fields,
    )


def _define_count(
    key: str, name: str, formula: str, description: str, attribute: str, **metric_fields: Numeric
) -> Metric:
    return Metric(
        key,
        name,
        formula,
        description,
        lambda c, _: getattr(c, attribute),
        style="count",
        range=(0, math.inf),
        **metric_fields,
    )


def _define_binary_averages(
    key: str, name: str, positive_metric: Metric, negative_metric: Metric, *synonyms: str
) -> tuple[Metric, Metric]:
    undefined_prefix = f"one class's {name} is"
    macro_metric = Metric(
        f"macro_{key}",
        f"Macro {name}",
        f"({name} of positives + {name} of negatives) / 2",
        f"The plain mean of the two classes' {name}: each class counts the same.",
        lambda c, s: (positive_metric.compute(c, s) + negative_metric.compute(c, s)) / 2,
        synonyms,
        positive_metric.style,
        needs_prevalence=positive_metric.needs_prevalence,
        undefined_when=f"{undefined_prefix} undefined",
    )
    weighted_metric = Metric(
        f"weighted_{key}",
        f"Weighted {name}",
        f"(P × {name} of positives + N × {name} of negatives) / (P + N)",
        f"The mean of the two classes' {name}, weighted by class size.",
        lambda c, s: (
            (c.positives * positive_metric.compute(c, s) + c.negatives * negative_metric.compute(c, s)) / c.total
        ),
        style=positive_metric.style,
        undefined_when=f"{undefined_prefix} undefined",
    )
    return macro_metric, weighted_metric


def _compute_f_score(tp: Numeric, fn: Numeric, fp: Numeric, beta: float = 1) -> Numeric:
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


def _compute_cost(counts: Counts, setting: Setting) -> Numeric:
    if setting.costs is None:
        raise InputError("Cost needs a price: say what a miss and a false alarm cost.", "cost_fn")
    total, max_magnitude = 0, 0.0
    for cell, rate in setting.costs.rates.items():
        quantities = counts.amounts if cell in setting.costs.percentage_cells else counts
        if quantities is None:
            raise InputError("A cost written with % is a share of each case's amount, and these have none.", "amount")
        total = total + rate * getattr(quantities, cell)
        class_total = quantities.positives if cell in ("tp", "fn") else quantities.negatives
        max_magnitude += abs(rate) * float(np.fmax.reduce(np.abs(class_total), axis=None, initial=0))
    if counts.grey and setting.costs.grey:
        total = total + setting.costs.grey * counts.grey_count
        max_magnitude += setting.costs.grey * float(np.fmax.reduce(counts.total, axis=None, initial=0))
    # Terms that cancel leave a rounding error, which would hide a cut whose cost is exactly 0.
    return (
        np.round(total, min(200, max(0, 13 - math.ceil(math.log10(max_magnitude))))) + 0.0 if max_magnitude else total
    )


def _compute_amount_recall(counts: Counts, _: Setting) -> Numeric:
    amounts = counts.amounts or counts
    return np.divide(amounts.tp, amounts.positives)


RECALL = _define_proportion(
    "recall",
    "Recall",
    "TP / (TP + FN)",
    "Of the positive cases, the share that is found.",
    lambda c: (c.tp, c.positives),
    synonyms=("sensitivity", "true positive rate", "tpr", "hit rate", "sens"),
    needs_prevalence=False,
    undefined_when="there are no positive cases",
)
SPECIFICITY = _define_proportion(
    "specificity",
    "Specificity",
    "TN / (TN + FP)",
    "Of the negative cases, the share that is cleared.",
    lambda c: (c.tn, c.negatives),
    synonyms=("negative recall", "true negative rate", "tnr", "selectivity", "spec"),
    needs_prevalence=False,
    undefined_when="there are no negative cases",
)
PRECISION = _define_proportion(
    "precision",
    "Precision",
    "TP / (TP + FP)",
    "Of the flagged cases, the share that is really positive.",
    lambda c: (c.tp, c.predicted_positives),
    synonyms=("positive predictive value", "ppv"),
    undefined_when="nobody is flagged",
)
NPV = _define_proportion(
    "npv",
    "NPV",
    "TN / (TN + FN)",
    "Of the cases not flagged, the share that is really negative.",
    lambda c: (c.tn, c.predicted_negatives),
    synonyms=("negative predictive value", "negative precision"),
    undefined_when="everyone is flagged",
)
F1 = Metric(
    "f1",
    "F1",
    "2 TP / (2 TP + FP + FN)",
    "The harmonic mean of precision and recall: high only when both are.",
    lambda c, _: _compute_f_score(c.tp, c.fn, c.fp),
    ("f1 score", "f score", "f measure", "dice"),
)
F1_NEGATIVE = Metric(
    "f1_negative",
    "F1 of negatives",
    "2 TN / (2 TN + FP + FN)",
    "The harmonic mean of NPV and specificity.",
    lambda c, _: _compute_f_score(c.tn, c.fp, c.fn),
)
MACRO_PRECISION, WEIGHTED_PRECISION = _define_binary_averages("precision", "precision", PRECISION, NPV)
MACRO_RECALL, WEIGHTED_RECALL = _define_binary_averages("recall", "recall", RECALL, SPECIFICITY, "balanced accuracy")

_BINARY_ENTRIES = (
    RECALL,
    PRECISION,
    F1,
    SPECIFICITY,
    NPV,
    F1_NEGATIVE,
    _define_proportion(
        "accuracy",
        "Accuracy",
        "(TP + TN) / (P + N)",
        "The share of all calls that are right.",
        lambda c: (c.tp + c.tn, c.total),
    ),
    MACRO_PRECISION,
    MACRO_RECALL,
    *_define_binary_averages("f1", "F1", F1, F1_NEGATIVE),
    Metric(
        "f1_of_macros",
        "F1 of macros",
        "2 / (1 / macro precision + 1 / macro recall)",
        "The harmonic mean of macro precision and macro recall, which some tutorials call macro F1.",
        lambda c, s: 2 / (1 / MACRO_PRECISION.compute(c, s) + 1 / MACRO_RECALL.compute(c, s)),
        undefined_when="nobody or everyone is flagged",
    ),
    WEIGHTED_PRECISION,
    WEIGHTED_RECALL,
    Metric(
        "fbeta",
        "F-beta",
        "(1 + β²) TP / ((1 + β²) TP + β² FN + FP)",
        "Like F1, but recall matters β times as much as precision; β is 2 unless you set it.",
        lambda c, s: _compute_f_score(c.tp, c.fn, c.fp, s.beta),
    ),
    Metric(
        "mcc",
        "MCC",
        "(TP × TN − FP × FN) / √(P × N × flagged × not flagged)",
        "The correlation between the call and the truth; 0 is chance.",
        lambda c, _: (
            (c.tp * c.tn - c.fp * c.fn)
            / np.sqrt(c.positives * c.negatives * c.predicted_positives * c.predicted_negatives)
        ),
        ("matthews correlation", "matthews", "phi"),
        range=(-1, 1),
        undefined_when="nobody or everyone is flagged",
    ),
    Metric(
        "kappa",
        "Kappa",
        "2 (TP × TN − FP × FN) / (flagged × N + P × not flagged)",
        "Agreement with the truth beyond what chance would give.",
        lambda c, _: (
            2
            * (c.tp * c.tn - c.fp * c.fn)
            / (c.predicted_positives * c.negatives + c.positives * c.predicted_negatives)
        ),
        ("cohen's kappa", "cohen kappa"),
        range=(-1, 1),
    ),
    Metric(
        "youden",
        "Youden's J",
        "recall + specificity − 1",
        "How much more often a positive case is flagged than a negative one.",
        lambda c, _: c.tp / c.positives - c.fp / c.negatives,
        ("youden index", "informedness", "j"),
        range=(-1, 1),
        needs_prevalence=False,
    ),
    Metric(
        "lr_pos",
        "Positive likelihood ratio",
        "recall / (1 − specificity)",
        "What a flag multiplies the odds of being positive by.",
        lambda c, _: c.tp * c.negatives / (c.fp * c.positives),
        ("lr+", "plr"),
        "ratio",
        (0, math.inf),
        needs_prevalence=False,
        undefined_when="nobody is flagged",
        log_variance=lambda c: 1 / c.tp - 1 / c.positives + 1 / c.fp - 1 / c.negatives,
    ),
    Metric(
        "lr_neg",
        "Negative likelihood ratio",
        "(1 − recall) / specificity",
        "What no flag multiplies the odds of being positive by.",
        lambda c, _: c.fn * c.negatives / (c.tn * c.positives),
        ("lr-", "nlr"),
        "ratio",
        (0, math.inf),
        "lower",
        needs_prevalence=False,
        undefined_when="everyone is flagged",
        log_variance=lambda c: 1 / c.fn - 1 / c.positives + 1 / c.tn - 1 / c.negatives,
    ),
    Metric(
        "dor",
        "Odds ratio",
        "(TP × TN) / (FP × FN)",
        "The odds of a flag for a positive case, over those for a negative one.",
        lambda c, _: c.tp * c.tn / (c.fp * c.fn),
        ("diagnostic odds ratio",),
        "ratio",
        (0, math.inf),
        needs_prevalence=False,
        undefined_when="nobody or everyone is flagged",
        log_variance=lambda c: 1 / c.tp + 1 / c.fp + 1 / c.fn + 1 / c.tn,
    ),
    _define_proportion(
        "fpr",
        "False alarm rate",
        "FP / (TN + FP)",
        "Of the negative cases, the share that is flagged.",
        lambda c: (c.fp, c.negatives),
        synonyms=("false positive rate", "fall-out"),
        better_direction="lower",
        needs_prevalence=False,
    ),
    _define_proportion(
        "flagged_share",
        "Share flagged",
        "(TP + FP) / (P + N)",
        "The share of all cases that is flagged.",
        lambda c: (c.predicted_positives, c.total),
        synonyms=("alert rate",),
        better_direction=None,
    ),
    _define_count(
        "flagged", "Flagged", "TP + FP", "How many cases are flagged.", "predicted_positives", better_direction=None
    ),
    _define_count("found", "Found", "TP", "Positive cases that are flagged.", "tp", synonyms=("true positives", "tp")),
    _define_count(
        "missed",
        "Missed",
        "FN",
        "Positive cases that are not flagged.",
        "fn",
        synonyms=("false negatives", "fn", "misses"),
        better_direction="lower",
    ),
    _define_count(
        "false_alarms",
        "False alarms",
        "FP",
        "Negative cases that are flagged.",
        "fp",
        synonyms=("false positives", "fp"),
        better_direction="lower",
    ),
    _define_count(
        "support",
        "Positive cases",
        "P = TP + FN",
        "The size of the positive class.",
        "positives",
        better_direction=None,
    ),
    _define_count(
        "support_negative",
        "Negative cases",
        "N = TN + FP",
        "The size of the negative class.",
        "negatives",
        better_direction=None,
    ),
    Metric(
        "amount_recall",
        "Amount found",
        "amount of TP / amount of P",
        "Of the positive cases' total amount, the share that is found.",
        _compute_amount_recall,
        style="percent",
        needs_prevalence=False,
        undefined_when="the positive cases' amounts add up to 0",
        needs_amounts=True,
    ),
    Metric(
        "cost",
        "Cost",
        "Σ cell count × cell cost",
        "The total cost of all cases.",
        _compute_cost,
        ("total cost",),
        "money",
        (-math.inf, math.inf),
        "lower",
    ),
)
METRICS = {entry.key: entry for entry in _BINARY_ENTRIES}
# These two apply only to a grey zone rule, so they are not in `METRICS`, which single-threshold searches use.
GREY_COUNT = _define_count(
    "grey",
    "Grey cases",
    "cases between the lines",
    "How many cases need another test.",
    "grey_count",
    better_direction="lower",
)
GREY_FRACTION = Metric(
    "grey_share",
    "Share grey",
    "grey / (P + N)",
    "The share of all cases that needs another test.",
    lambda c, _: np.divide(c.grey_count, c.total),
    style="percent",
    better_direction="lower",
)


DECIDED_FRACTION = _define_proportion(
    "decided_share",
    "Share decided",
    "decided / all",
    "The share of all cases that is given a class.",
    lambda c: (c.predicted_positives, c.total),
    synonyms=("decided", "coverage"),
)
ACCURACY_DECIDED = _define_proportion(
    "accuracy_decided",
    "Accuracy when decided",
    "right / decided",
    "Of the cases that are given a class, the share that is given the right one.",
    lambda c: (c.tp, c.predicted_positives),
    undefined_when="no case is decided",
)


def _define_multiclass_averages(binary_metric: Metric, undefined_when: str) -> list[Metric]:
    return [
        replace(
            METRICS[f"{average}_{binary_metric.key}"],
            formula=f"Σ {formula}",
            description=f"The mean of the classes' {binary_metric.inline_name}{description_suffix}.",
            compute=multiclass.make_class_average(binary_metric.compute, is_weighted=average == "weighted"),
            undefined_when=undefined_when,
            needs_per_class_counts=True,
        )
        for average, formula, description_suffix in (
            ("macro", f"{binary_metric.inline_name} / classes", ": each class counts the same"),
            ("weighted", f"size × {binary_metric.inline_name} / all", ", weighted by class size"),
        )
    ]


_MULTICLASS_ENTRIES = (
    DECIDED_FRACTION,
    ACCURACY_DECIDED,
    _define_proportion(
        "accuracy",
        "Accuracy",
        "right / all",
        "The share of all cases that is given the right class; an undecided one is not.",
        lambda c: (c.tp, c.total),
    ),
    *_define_multiclass_averages(PRECISION, "a class is never predicted"),
    *_define_multiclass_averages(RECALL, "a predicted class has no cases"),
    *_define_multiclass_averages(F1, "there are no cases"),
    replace(
        METRICS["mcc"],
        compute=multiclass.compute_mcc,
        undefined_when="all calls are the same",
        needs_per_class_counts=True,
    ),
    replace(METRICS["kappa"], compute=multiclass.compute_kappa, needs_per_class_counts=True),
    _define_count(
        "wrong", "Wrong", "decided − right", "How many cases are given a wrong class.", "fp", better_direction="lower"
    ),
    _define_count(
        "undecided",
        "Undecided",
        "all − decided",
        "How many cases are given no class.",
        "predicted_negatives",
        better_direction="lower",
    ),
    replace(METRICS["cost"], compute=multiclass.compute_cost),
)
MULTICLASS_METRICS = {entry.key: entry for entry in _MULTICLASS_ENTRIES}


def _normalize_metric_name(name: str) -> str:
    return re.sub(r"[\s_'’]|-(?=\w)", "", name.casefold())


_METRICS_BY_NAME = {
    _normalize_metric_name(name): entry
    for entry in (*_MULTICLASS_ENTRIES, *_BINARY_ENTRIES, GREY_COUNT, GREY_FRACTION)
    for name in (entry.key, entry.name, *entry.synonyms)
}


def metric(name: str) -> Metric:
    """Return the metric whose key, display name or synonym is `name`. Raise `InputError` if there is none."""
    if match := _METRICS_BY_NAME.get(_normalize_metric_name(name)):
        return match
    names = [alias for entry in (*_BINARY_ENTRIES, *_MULTICLASS_ENTRIES) for alias in (entry.key, *entry.synonyms)]
    hint = suggest_close_match(name.casefold(), names) or f" The metrics are {', '.join(METRICS)}."
    raise InputError(f"There is no metric called {quote_value(name)}.{hint}")


def list_available_metrics(setting: Setting) -> list[Metric]:
    """Return the metrics that can be computed under `setting`."""
    return [
        entry
        for entry in (_MULTICLASS_ENTRIES if setting.many_classes else _BINARY_ENTRIES)
        if (setting.costs or not entry.needs_costs) and (setting.has_amounts or not entry.needs_amounts)
    ]
