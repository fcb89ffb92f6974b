"""Parse the one-line strategy syntax. The text is never evaluated as code."""

import json
import math
import re

from cutline.exceptions import InputError, quote_value
from cutline.metrics.classification.registry import GREY_COUNT, GREY_FRACTION, RECALL, SPECIFICITY, metric
from cutline.metrics.inputs.labels import normalize_group_name
from cutline.metrics.strategies.objectives import (
    ConstrainedObjective,
    Constraint,
    FixedGroupThresholds,
    GreyZoneObjective,
    Guarantee,
    MinCostGreyZone,
    Objective,
    PerGroupObjective,
    Strategy,
    ThresholdObjective,
)
from cutline.utils.number_format import parse_cost, parse_number, strip_group_separators

MAX_STRATEGY_LENGTH = 10_000
STRATEGY_EXAMPLES = '"max f1", "max specificity if recall >= 95%" or "guarantee recall >= 95%"'
_OBJECTIVE_START_PATTERN = re.compile(r"(?:^|:) ?(?=max|min|guarantee|rule|per group)", re.IGNORECASE)
_GROUP_THRESHOLD_PATTERN = re.compile(r' ?("(?:[^"\\]|\\.)*"|[^;="]+?) ?= ?([^;=]+);')


def to_strategy(value: object) -> Strategy:
    """Return `value` if it is a `Strategy`, or parse it if it is a string. Otherwise raise `InputError`."""
    if isinstance(value, Strategy):
        return value
    if not isinstance(value, str):
        raise InputError(f"A strategy is text such as {STRATEGY_EXAMPLES}, not {quote_value(value)}.")
    return parse_strategy(value)


def parse_strategy(text: str) -> Strategy:
    """Parse `text`, an objective with an optional "name:" prefix. Raise `InputError` if it is invalid."""
    if len(text) > MAX_STRATEGY_LENGTH:
        raise InputError(f"A strategy may have at most {MAX_STRATEGY_LENGTH:,} characters.")
    text = " ".join(text.split())
    # The name is free text, and a titre or a group name may contain a colon, so the objective is the shortest
    # valid suffix.
    errors = []
    for match in reversed(list(_OBJECTIVE_START_PATTERN.finditer(text))):
        try:
            return Strategy(_parse_objective(text[match.end() :]), text[: match.start()].strip())
        except InputError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    name, _, objective_text = text.rpartition(":")
    return Strategy(_parse_objective(objective_text.strip()), name.strip())


def _parse_objective(original_text: str) -> Objective:
    text = original_text.casefold().replace("≥", ">=").replace("≤", "<=")
    if text.startswith("per group "):
        return _parse_group_thresholds(original_text[len("per group ") :])
    if text.startswith("rule"):
        if not (thresholds_match := re.fullmatch(r"rule[ -]out (.+?) ?[;,] ?rule[ -]in (.+)", text)):
            raise InputError(
                f'The strategy {quote_value(original_text)} is not understood. Write it like "rule out 335; rule '
                f'in 700".'
            )
        return GreyZoneObjective(
            _parse_objective_or_threshold(thresholds_match[1]), _parse_objective_or_threshold(thresholds_match[2])
        )
    if zone_match := re.fullmatch(r"(.*) with (?:a )?gr[ea]y zone(?: if (.*))?", text):
        return _parse_min_cost_grey_zone(zone_match[1], zone_match[2])
    if text.endswith(" per group"):
        return PerGroupObjective(_parse_threshold_objective(text.removesuffix(" per group")))
    return _parse_threshold_objective(text)


def _parse_threshold(text: str) -> float:
    return parse_number(text.strip().removeprefix("1:"), "A threshold")


def _parse_objective_or_threshold(text: str) -> ThresholdObjective | float:
    return _parse_threshold_objective(text) if re.match("max|min|guarantee", text) else _parse_threshold(text)


def _parse_group_thresholds(text: str) -> FixedGroupThresholds:
    group_thresholds: dict[str, float] = {}
    offset = 0
    while match := _GROUP_THRESHOLD_PATTERN.match(text, offset):
        try:
            name = json.loads(match[1]) if match[1].startswith('"') else match[1]
        except ValueError:
            break
        if normalize_group_name(name) in map(normalize_group_name, group_thresholds):
            raise InputError(f"The group {quote_value(name)} has two thresholds.")
        group_thresholds[name], offset = _parse_threshold(match[2]), match.end()
    if not (group_thresholds and (fallback_match := re.fullmatch(r" ?else (.+)", text[offset:], re.IGNORECASE))):
        raise InputError(
            'Write cut-offs like "per group men = 0.1; women = 0.2; else 0.15", with one for any other group.'
        )
    return FixedGroupThresholds(tuple(group_thresholds.items()), _parse_threshold(fallback_match[1]))


def _parse_min_cost_grey_zone(objective_text: str, condition: str | None) -> MinCostGreyZone:
    constraints = (
        (parse_constraint(condition.replace("gray", "grey")),) if condition and " and " not in condition else ()
    )
    has_grey_upper_bound = any(
        not constraint.is_lower_bound and constraint.metric in (GREY_COUNT, GREY_FRACTION) for constraint in constraints
    )
    if str(_parse_threshold_objective(objective_text)) != "min cost" or (condition and not has_grey_upper_bound):
        raise InputError(
            'A grey zone is searched for only as "min cost with grey zone", with "if grey <= 20%" at most.'
        )
    return MinCostGreyZone(constraints)


def _parse_threshold_objective(text: str) -> ThresholdObjective:
    keyword, _, remainder = text.partition(" ")
    if re.search("per group|gr[ea]y", remainder):
        raise InputError(
            'A grey zone is "rule out …; rule in …" or "min cost with grey zone", and cannot be per group.'
        )
    if keyword == "guarantee" and remainder:
        return _parse_guarantee(remainder)
    if not re.fullmatch(r"(max|min)(imi[sz]e)?", keyword) or not remainder:
        raise InputError(f"The strategy {quote_value(text)} is not understood. Write it like {STRATEGY_EXAMPLES}.")
    metric_name, has_conditions, conditions = f"{remainder} ".partition(" if ")
    if re.search("[<>=]", metric_name):
        raise InputError(
            f'Put "if" before the conditions of {quote_value(text)}, as in "max recall if precision >= 90%".'
        )
    constraints = tuple(map(parse_constraint, conditions.split(" and "))) if has_conditions else ()
    return ConstrainedObjective(metric(metric_name.strip()), keyword.startswith("max"), constraints)


def parse_constraint(text: str) -> Constraint:
    """Parse `text` of the form "recall >= 95%". Raise `InputError` if the bound is outside the metric's range."""
    match = re.fullmatch(r"([^<>=]+)(>=|<=)([^<>=]+)", text.strip())
    if not match:
        raise InputError(
            f'The condition {quote_value(text)} is not understood. Use >= or <=, as in "recall >= 95%", '
            'and join conditions with "and".'
        )
    constrained_metric, bound_text = metric(match[1].strip()), match[3].strip()
    description = f"The bound on {constrained_metric.key}"
    if constrained_metric.needs_costs and not bound_text.endswith("%"):
        bound = parse_cost(bound_text, description)[0]
    else:
        bound = parse_number(
            strip_group_separators(bound_text) if constrained_metric.style == "count" else bound_text, description
        )
    if bound_text.endswith("%") and constrained_metric.key in ("flagged", "grey"):
        constrained_metric = metric(f"{constrained_metric.key}_share")
    elif bound_text.endswith("%") and constrained_metric.range[1] != 1:
        raise InputError(
            f"{constrained_metric.name} is not a proportion, so its bound cannot be {bound_text}. Remove the % sign."
        )
    elif constrained_metric.style == "count" and 0 < bound < 1:
        raise InputError(
            f'{constrained_metric.name} is a number of cases, not {bound_text}. Write a proportion like "flagged '
            f'<= 5%".'
        )
    low, high = constrained_metric.range
    if not (low <= bound <= high and math.isfinite(bound)):
        hint = (
            f" For a percentage, write {bound_text}%."
            if high == 1 and 1 < bound <= 100 and "%" not in bound_text
            else ""
        )
        range_text = f"lies between {low:.0%} and 100%" if high == 1 else f"is finite and at least {low:g}"
        raise InputError(f"{constrained_metric.name} {range_text}, so its bound cannot be {bound_text}.{hint}")
    return Constraint(constrained_metric, match[2] == ">=", bound)


def _parse_guarantee(text: str) -> Guarantee:
    condition, _, confidence_text = text.partition(" with ")
    constraint = parse_constraint(condition)
    if constraint.metric not in (RECALL, SPECIFICITY) or not constraint.is_lower_bound:
        raise InputError(
            "Only a lower bound on recall or specificity can be guaranteed, "
            f'as in "guarantee recall >= 95%", not {quote_value(condition)}.'
        )
    confidence = parse_number(confidence_text.replace("confidence", ""), "The confidence") if confidence_text else 0.95
    if not 0 < confidence < 1:
        raise InputError(f"The confidence of a guarantee must lie above 0% and below 100%, not {100 * confidence:g}%.")
    return Guarantee(constraint, confidence)
