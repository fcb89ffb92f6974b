"""Sentences and labels that describe cuts, preferring counts of cases to rates."""

import math

from cutline.metrics.classification.confusion_counts import Counts, baselines
from cutline.metrics.classification.registry import METRICS, RECALL, Metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Costs, Setting
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.strategies.constraint_forecast import FORECAST_CONFIDENCE, ConstraintForecast
from cutline.metrics.strategies.objectives import Constraint
from cutline.metrics.strategies.tradeoffs import compute_break_even_cost_ratio
from cutline.report.document.elements import RESTATED_MARKER
from cutline.utils.number_format import (
    format_count,
    format_count_with_noun,
    format_exact,
    format_exact_percent,
    format_money,
    format_percent,
    format_probability,
    format_significant,
)

ClassNames = tuple[str, str]  # (positive, negative)
VERDICT_NOTE = (
    "A limit is met, or breached, only when that holds with 95% confidence; otherwise the test is inconclusive."
)


def build_cell_labels(class_names: ClassNames, has_grey: bool = False) -> dict[str, str]:
    """Return a label for each confusion matrix cell, using `class_names`, with grey-zone cells if `has_grey`.

    The keys are in the order in which `Counts` lists the cells that the score decides.
    """
    positive, negative = class_names
    if has_grey:
        outcomes = ("found", "grey", "missed", "false alarm", "grey", "cleared")
        cell_keys = ("tp", "gp", "fn", "fp", "gn", "tn")
        return {
            cell: f"{class_names[index // 3]}, {outcome}"
            for index, (cell, outcome) in enumerate(zip(cell_keys, outcomes, strict=True))
        }
    return {
        "tp": f"{positive}, found",
        "fn": f"{positive}, missed",
        "fp": f"{negative}, false alarm",
        "tn": f"{negative}, cleared",
    }


def format_metric_label(metric: Metric, class_names: ClassNames, setting: Setting) -> str:
    """Return the label of `metric`, with the class from `class_names` that it describes.

    The label ends in an asterisk if `setting` restates the metric for another prevalence.
    """
    positive, negative = class_names
    labels = {
        "recall": f"Sensitivity (recall of {positive})",
        "precision": f"PPV (precision of {positive})",
        "f1": f"F1 of {positive}",
        "specificity": f"Specificity (recall of {negative})",
        "npv": f"NPV (precision of {negative})",
        "f1_negative": f"F1 of {negative}",
        "fbeta": f"F-beta (β = {format_exact(setting.beta)})",
    }
    return labels.get(metric.key, metric.name) + (RESTATED_MARKER if metric.is_prevalence_adjusted(setting) else "")


def get_journal_term(metric: Metric) -> str:
    """Return the term that journals use for `metric`, such as "sensitivity" for recall."""
    return "sensitivity" if metric is RECALL else metric.inline_name


def format_binary_headline(counts: Counts, cases: LabeledScores) -> str:
    """Summarize the binary confusion `counts` of `cases` in one line."""
    weighted_suffix = ", weighted" if cases.sweep.is_weighted else ""
    if counts.grey:
        zone_fractions = (zone.predicted_positives / zone.total for zone in counts.zones.values())
        rule_out_text, grey_text, rule_in_text = (
            f"{fraction:.0%}" if fraction in (0, 1) else format_probability(fraction) for fraction in zone_fractions
        )
        return (
            f"Rules out {rule_out_text}, missing {format_count(counts.fn)} {cases.class_names[0]}; rules in "
            f"{rule_in_text}, with "
            f"{format_count_with_noun(counts.fp, 'false alarm')}; {grey_text} need another test{weighted_suffix}"
        )
    true_positive_text = f"Finds {format_count(counts.tp)} of {format_count(counts.positives)} {cases.class_names[0]}"
    return f"{true_positive_text}; {format_count_with_noun(counts.fp, 'false alarm')}{weighted_suffix}"


def format_constraint(constraint: Constraint, setting: Setting) -> str:
    """Format `constraint` as an inequality, with its bound formatted under `setting`."""
    return (
        f"{constraint.metric.inline_name} {'>=' if constraint.is_lower_bound else '<='} "
        f"{constraint.metric.format_value(constraint.bound, setting)}"
    )


def build_restated_notes(setting: Setting) -> list[str]:
    """Return the footnote for restated values if `setting` has a prevalence, otherwise an empty list."""
    if setting.prevalence is None:
        return []
    return [
        f"{RESTATED_MARKER} Restated for a population in which {format_exact_percent(setting.prevalence)} are positive."
    ]


def build_unused_setting_notes(setting: Setting, binary_setting: Setting) -> list[str]:
    """Return a note if `setting` is multiclass, and so ignores a prevalence or costs in `binary_setting`."""
    if not (setting.many_classes and (binary_setting.prevalence or binary_setting.costs)):
        return []
    return ["A prevalence, and the costs of a miss and a false alarm, are used only for one class against the rest."]


def find_best_baseline(positives: int, negatives: int, class_names: ClassNames, setting: Setting) -> tuple[str, float]:
    """Return the one of `class_names` that is the most accurate constant prediction, and that accuracy.

    `positives` and `negatives` are the class sizes, and accuracy is computed under `setting`.
    """
    baseline_counts = baselines(positives, negatives)
    candidates = zip(class_names, (baseline_counts["always_positive"], baseline_counts["always_negative"]), strict=True)
    return max(
        ((name, float(METRICS["accuracy"](counts, setting))) for name, counts in candidates), key=lambda pair: pair[1]
    )


def describe_forecast(forecast: ConstraintForecast) -> str:
    """Describe what `forecast` expects of a constrained metric on new cases."""
    expected_text = (
        "" if math.isnan(forecast.expected_value) else f"near {format_percent(forecast.expected_value)}, and "
    )
    text = (
        f"On new cases, expect {forecast.constraint.metric.inline_name} {expected_text or 'of '}at least "
        f"{format_percent(forecast.lower_confidence_bound)} "
        f"with {FORECAST_CONFIDENCE:.0%} confidence."
    )
    if math.isnan(forecast.satisfaction_probability):
        return text
    return (
        f"{text} The chance that it reaches {forecast.constraint.bound_text} is "
        f"{format_probability(forecast.satisfaction_probability)}."
    )


def format_difference(difference: float, noun: str) -> str:
    """Format the signed `difference` in a count of `noun`, as in "3 fewer misses"."""
    return (
        f"{format_count(abs(difference))} {'more' if difference > 0 else 'fewer'} {noun}"
        if difference
        else f"as many {noun}"
    )


def describe_error_costs(setting: Setting) -> tuple[str, str]:
    """Return the phrases for the two terms of the cost ratio under `setting`: a miss, and false alarms.

    If correct predictions also have a cost, only the difference from that cost counts.
    """
    costs = setting.costs or Costs()
    miss_text = "a miss, less the cost of a found case," if costs.tp else "a miss"
    return miss_text, "false alarms, each less the cost of a cleared case" if costs.tn else "false alarms"


def describe_tradeoff(
    first: tuple[str, Counts], second: tuple[str, Counts], class_names: ClassNames, setting: Setting = DEFAULT_SETTING
) -> str:
    """Describe the trade-off between `first` and `second`, each a (name, counts) pair, using `class_names`.

    The counts must already be restated for the prevalence of `setting`, which also supplies the costs.
    """
    (sensitive_name, sensitive_counts), (specific_name, specific_counts) = sorted(
        (first, second), key=lambda option: (-option[1].tp, option[1].fp)
    )
    extra_tp, extra_fp = sensitive_counts.tp - specific_counts.tp, sensitive_counts.fp - specific_counts.fp
    if sensitive_counts.grey_count or specific_counts.grey_count:
        return _describe_grey_zone_tradeoff(first, second, setting)
    if not extra_tp and not extra_fp:
        return f"“{sensitive_name}” and “{specific_name}” make the same calls."
    gain_text = (
        f"“{sensitive_name}” finds {format_count_with_noun(extra_tp, f'more {class_names[0]} case')} than "
        f"“{specific_name}”"
    )
    if not extra_tp:
        reduction_text = format_count_with_noun(-extra_fp, "fewer false alarm")
        sentence = (
            f"“{sensitive_name}” finds as many {class_names[0]} cases as “{specific_name}” with {reduction_text}."
        )
    elif extra_fp <= 0:
        sentence = f"{gain_text} with no more false alarms."
    else:
        ratio_text = format_significant(compute_break_even_cost_ratio(sensitive_counts, specific_counts))
        sentence = f"{gain_text} for {format_count_with_noun(extra_fp, 'more false alarm')}: {ratio_text} for each."
        if not (setting.costs and (setting.costs.tp or setting.costs.tn or setting.costs.percentage_cells)):
            return f"{sentence} It is the cheaper one when a miss costs more than {ratio_text} false alarms."
    if not setting.costs:
        return f"{sentence} So it is never worse."
    return f"{sentence} {_describe_cost_difference(first, second, setting)}"


def _describe_cost_difference(first: tuple[str, Counts], second: tuple[str, Counts], setting: Setting) -> str:
    first_cost, second_cost = (float(METRICS["cost"].compute(counts, setting)) for _, counts in (first, second))
    if math.isclose(first_cost, second_cost):
        return "At these costs they come out the same."
    return (
        f"At these costs “{(first if first_cost < second_cost else second)[0]}” is cheaper, by "
        f"{format_money(abs(first_cost - second_cost), setting.currency)}."
    )


def _describe_grey_zone_tradeoff(first: tuple[str, Counts], second: tuple[str, Counts], setting: Setting) -> str:
    (name, counts), (other_name, other_counts) = sorted((first, second), key=lambda option: -option[1].grey_count)
    sentence = (
        f"“{name}” tests {format_count_with_noun(counts.grey_count - other_counts.grey_count, 'more case')} again "
        f"than “{other_name}”, for "
        f"{format_difference(counts.fn - other_counts.fn, 'misses')} and "
        f"{format_difference(counts.fp - other_counts.fp, 'false alarms')}."
    )
    return (
        f"{sentence} {_describe_cost_difference(first, second, setting).removesuffix('.')}, if that test is "
        f"always right."
        if setting.costs and setting.costs.grey is not None
        else sentence
    )
