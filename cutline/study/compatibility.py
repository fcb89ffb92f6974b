"""Drop the plan options that are incompatible with the data.

Each analysis checks its own options, in `Analysis.find_option_to_drop`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cutline.exceptions import InputError, SuggestedFix, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.io.datasets.saved_data import rename_numbered_columns
from cutline.io.options import FormatOptions
from cutline.io.sources.base import Source
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.strategies.base import Strategy
from cutline.options import OptionFlag, get_options
from cutline.study.analyses import ANALYSES
from cutline.study.analyses.base import DroppedOption
from cutline.study.analyses.split_validation import SPLIT_VALIDATION
from cutline.study.analyses.subgroups import SUBGROUPS
from cutline.study.context import StudyContext
from cutline.study.plan import CONSTANT_POLICIES, Plan
from cutline.study.slider import sync_slider_with_strategy
from cutline.tasks import BINARY, Capability
from cutline.utils.cache import ResultCache
from cutline.utils.text import normalize_name

SCORE_REQUIRED_MESSAGE = "To move a threshold, Cutline needs a score for each case."


def _iter_unused_options(context: StudyContext) -> Iterator[tuple[str, str]]:
    """Yield (name, reason) for each option that would have no effect on the data in `context` if it were set."""
    plan, cases, table = context.plan, context.cases, context.cases.table.original_table
    for name in get_options(FormatOptions):
        if name not in table.supported_format_options and not (name == "sheet" and table.metadata.sheet_name):
            yield name, f"the format of {quote_value(cases.name)} has no such setting"
    if plan.element and (
        cases.task is not BINARY or plan.order or not cases.table.read_numbers(cases.score_name).elements
    ):
        yield "element", f"{quote_value(cases.score_name)} does not hold a list of numbers in each cell"
    if not cases.cluster_column:
        yield "first_row_only", "no column names a patient; name one with cluster"
    if not plan.weight:
        yield "weights_by_class", "no column is set as the weight"
    if not (plan.validate or plan.split):
        yield "other_people", "there is no second file and no split"
    if not plan.rule_group:
        yield "rule_bands", "it cuts the column of rule_group, which is not set"
    if not plan.needs_groups:
        yield "rule_group", 'no strategy is "per group"'


def find_unused_option(context: StudyContext) -> DroppedOption | None:
    """Return the first option in the plan of `context` that is set but has no effect on its data, or None."""
    plan = context.plan
    for name, reason in _iter_unused_options(context):
        if getattr(plan, name) != (default := get_options(type(plan))[name].default):
            error = InputError(f"The option {name} does not apply: {reason}.")
            return DroppedOption(f"the option {name}", error, {name: default})
    return None


def _drop_strategy(plan: Plan, strategy: Strategy, error: InputError) -> DroppedOption:
    remaining_strategies = tuple(candidate for candidate in plan.strategy if candidate != strategy)
    return DroppedOption(quote_value(strategy.title), error, {"strategy": remaining_strategies})


def find_task_conflict(context: StudyContext) -> DroppedOption | None:
    """Return the first cut option in `context` that does not apply to its kind of task, or None.

    For example, thresholds need a score, and a grey zone needs binary classification.
    """
    plan = context.plan
    if plan.has_explicit_cut and not plan.task.supports(Capability.SCORE):
        fixes = [SuggestedFix("To cut that column as a score", {"score": plan.predicted})] if plan.predicted else []
        error = InputError(SCORE_REQUIRED_MESSAGE, fixes=fixes)
        return DroppedOption("the thresholds", error, {"at": (), "strategy": (), "slider": None, "rule_in": None})
    if plan.rule_in is not None and not plan.task.supports(Capability.TWO_CLASSES):
        return DroppedOption("the grey zone", InputError("A grey zone is for two classes."), {"rule_in": None})
    for strategy in plan.strategy:
        if strategy_error := strategy.find_incompatibility(plan.setting):
            return _drop_strategy(plan, strategy, strategy_error)
    return None


def find_amount_conflict(context: StudyContext) -> DroppedOption | None:
    """Return the first cost or strategy in `context` that needs a missing amount column, or None."""
    plan, costs = context.plan, context.setting.costs
    if plan.amount:
        return None
    if costs and costs.percentage_cells:
        error = InputError(
            "A cost written with % is a share of each row's amount, and no column is set as one.", "amount"
        )
        remaining_strategies = tuple(candidate for candidate in plan.strategy if not candidate.needs_costs)
        cleared_costs = {f"cost_{cell}": None for cell in CELLS}
        return DroppedOption(
            "the costs, and any strategy that needs them", error, {**cleared_costs, "strategy": remaining_strategies}
        )
    for strategy in plan.strategy:
        if any(metric.needs_amounts for metric in strategy.objective.metrics):
            error = InputError("The amount found needs each row's amount, and no column holds one.", "amount")
            return _drop_strategy(plan, strategy, error)
    return None


def find_group_conflict(context: StudyContext) -> DroppedOption | None:
    """Return the first per-group strategy in `context` if its groups cannot be built, or None."""
    plan = context.plan
    if context.cases.grouping or not (
        strategy := next((candidate for candidate in plan.strategy if candidate.needs_groups), None)
    ):
        return None
    try:
        context.attach_rule_groups(context.cases)
        return None
    except InputError as error:
        group_error = error
    return _drop_strategy(plan, strategy, group_error)


def find_invalid_cut_reference(context: StudyContext) -> DroppedOption | None:
    """Return the `chosen` or `trade` option in `context` if it refers to no feasible cut, or None."""
    plan = context.plan
    if plan.chosen:
        try:
            _ = context.chosen
        except InputError as error:
            is_impossible = any(strategy.id == plan.chosen for strategy in plan.strategies)
            reason = (
                InputError(f"No threshold meets {quote_value(plan.get_cut_name(plan.chosen))}.")
                if is_impossible
                else error
            )
            return DroppedOption("the choice of the cut to report", reason, {"chosen": None})
    for cut_id in plan.trade:
        if cut_id not in context.candidate_cuts and cut_id not in CONSTANT_POLICIES:
            reason = InputError(f"No possible cut is named {quote_value(plan.get_cut_name(cut_id))}.")
            return DroppedOption("the pair for the trade", reason, {"trade": ()})
    return None


def drop_inapplicable_options(
    plan: Plan, cases: Dataset, validation_source: Source | None = None, cache: ResultCache | None = None
) -> tuple[Plan, list[DroppedOption]]:
    """Return the part of `plan` that applies to `cases`, and the dropped options with their reasons.

    `validation_source` is the data that `validate` names. Intermediate results are stored in `cache`.
    """
    cache, dropped_options = cache or ResultCache(), []
    plan = _resolve_column_names(rename_numbered_columns(plan, cases.table).merge_options(cases.read_options), cases)
    # These checks run first, as evaluating the strategies depends on the options that they cover.
    prerequisite_checks = (
        find_unused_option,
        find_task_conflict,
        find_amount_conflict,
        SUBGROUPS.find_option_to_drop,
        find_group_conflict,
        SPLIT_VALIDATION.find_option_to_drop,
    )
    for find_option_to_drop in (*prerequisite_checks, *(analysis.find_option_to_drop for analysis in ANALYSES)):
        while dropped_option := find_option_to_drop(StudyContext(cases, plan, validation_source, cache)):
            plan = replace(plan, **dropped_option.changes)
            dropped_options.append(dropped_option)
    plan = sync_slider_with_strategy(StudyContext(cases, plan, validation_source, cache))
    while dropped_option := find_invalid_cut_reference(StudyContext(cases, plan, validation_source, cache)):
        plan = replace(plan, **dropped_option.changes)
        dropped_options.append(dropped_option)
    return plan, dropped_options


def _resolve_column_names(plan: Plan, cases: Dataset) -> Plan:
    columns_by_normalized_name = {normalize_name(name): name for name in cases.table.column_names}
    resolved_values: dict[str, Any] = {}
    for option_name, value in plan.get_values_with_flag(OptionFlag.COLUMN).items():
        if isinstance(value, tuple):
            resolved_values[option_name] = tuple(
                columns_by_normalized_name.get(normalize_name(name), name) for name in value
            )
        elif value:
            resolved_values[option_name] = columns_by_normalized_name.get(normalize_name(value), value)
    return replace(plan, **resolved_values)
