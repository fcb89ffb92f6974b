"""The dialog that adds or edits a strategy. It builds the strategy's text form, which is then parsed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from cutline.api.study import Study
from cutline.exceptions import InputError
from cutline.metrics.classification.registry import METRICS, Metric
from cutline.metrics.inputs.grouping import NO_GROUP
from cutline.metrics.strategies.objectives import (
    ConstrainedObjective,
    Constraint,
    FixedGroupThresholds,
    Objective,
    Strategy,
    quote_group_name,
)
from cutline.metrics.strategies.parser import STRATEGY_EXAMPLES, parse_strategy
from cutline.metrics.strategies.presets import PRESETS, Preset, describe_objective, find_preset
from cutline.study.plan import Plan
from cutline.ui.components import rendering
from cutline.ui.handlers.events import build_per_group_strategy, parse_costs, save_strategy
from cutline.ui.state.workspace import Workspace
from cutline.utils.number_format import format_exact

MAX_CONSTRAINTS = 20
DEFAULT_CUSTOM_NAME = "My strategy"
BUILDER_KIND, TEXT_KIND, PER_GROUP_KIND = "Build my own", "Type it", "Cut-offs by group"


@dataclass(frozen=True, kw_only=True)
class StrategyFormOptions:
    """What the form offers for one task."""

    metrics: Mapping[str, Metric]
    supports_objective: Callable[[Objective], bool]  # filters the metrics and the presets
    default_preset: str
    missing_costs: Mapping[str, tuple[str, str]]  # the label and default text of each cost that the plan lacks, by cell
    supports_per_group: bool


def _draw_preset_fields(preset: Preset, initial_values: tuple[str, ...] | None, key_prefix: str) -> str:
    arguments = []
    for index, parameter in enumerate(preset.parameters):
        value = initial_values[index] if initial_values else parameter.default
        if parameter.choices:
            metric_names = {choice: METRICS[choice].name for choice in parameter.choices}
            arguments.append(
                st.radio(
                    parameter.label,
                    parameter.choices,
                    parameter.choices.index(value),
                    metric_names.get,
                    horizontal=True,
                    key=f"{key_prefix}_{index}",
                )
            )
        else:
            argument = st.text_input(parameter.label, value, key=f"{key_prefix}_{index}").strip()
            arguments.append(argument.removesuffix("%") if parameter.label.endswith("(%)") else argument)
    return preset.template.format(*arguments)


def _draw_objective_builder(
    form_options: StrategyFormOptions, initial_objective: ConstrainedObjective | None, key_prefix: str
) -> str:
    plan = rendering.get_workspace().plan
    metrics = form_options.metrics
    metric_names = {name: metric.name for name, metric in metrics.items()}
    metric_keys = [
        name
        for name, metric in metrics.items()
        if form_options.supports_objective(ConstrainedObjective(metric, True))
        and (plan.amount or not metric.needs_amounts)
    ]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        direction = st.selectbox(
            "Goal",
            ["Maximise", "Minimise"],
            int(bool(initial_objective and not initial_objective.maximize)),
            key=f"{key_prefix}_sense",
        )
        objective_key = st.selectbox(
            "Metric",
            metric_keys,
            metric_keys.index(initial_objective.metric.key) if initial_objective else 0,
            metric_names.__getitem__,
            key=f"{key_prefix}_objective",
        )
    constraint_texts: list[str] = []
    initial_constraints: list[Constraint] = list(initial_objective.constraints) if initial_objective else []
    filled_rows = [
        row_index
        for row_index in range(MAX_CONSTRAINTS)
        if st.session_state.get(f"{key_prefix}_metric_{row_index}", row_index < len(initial_constraints))
    ]
    for row_index in range(
        min(max(filled_rows, default=-1) + 2, MAX_CONSTRAINTS)
    ):  # plus one empty row for a new constraint
        initial_constraint = initial_constraints[row_index] if row_index < len(initial_constraints) else None
        with st.container(horizontal=True, vertical_alignment="bottom"):
            options, label = [None, *metric_keys], "and" if row_index else "as long as"
            selected_index = options.index(initial_constraint.metric.key) if initial_constraint else 0
            metric = st.selectbox(
                label,
                options,
                selected_index,
                lambda name: metric_names.get(name or "", "no condition"),
                key=f"{key_prefix}_metric_{row_index}",
            )
            if metric:
                is_lower_bound = (
                    initial_constraint.is_lower_bound
                    if initial_constraint
                    else metrics[metric].better_direction == "higher"
                )
                comparison = st.selectbox(
                    "is",
                    ["at least", "at most"],
                    int(not is_lower_bound),
                    key=f"{key_prefix}_side_{row_index}_{metric}",
                    width=120,
                )
                placeholder = "such as 90%" if metrics[metric].range[1] == 1 else "such as 200"
                bound_text = st.text_input(
                    "Level",
                    initial_constraint.bound_text if initial_constraint else "",
                    key=f"{key_prefix}_level_{row_index}",
                    placeholder=placeholder,
                    width=120,
                )
                constraint_texts += (
                    [f"{metric} {'>=' if comparison == 'at least' else '<='} {bound_text}"]
                    if bound_text.strip()
                    else [""]
                )
    if "" in constraint_texts:
        return ""
    return f"{direction} {objective_key}" + (" if " + " and ".join(constraint_texts) if constraint_texts else "")


def _draw_group_threshold_fields(study: Study, old_objective: FixedGroupThresholds | None, key_prefix: str) -> str:
    initial_objective = old_objective or FixedGroupThresholds((), study.plan.slider or 0)
    threshold_texts, clauses = (
        {name: format_exact(threshold) for name, threshold in initial_objective.group_thresholds},
        [],
    )
    group_names = [
        name for name in study.get_groups(study.cases, *study.plan.rule_grouping).grouping.names if name != NO_GROUP
    ]
    with st.container(horizontal=True):
        for index, name in enumerate(group_names):
            with st.container(width=150, gap=None):
                rendering.draw_notice(name, "note")  # a widget's label would be parsed as Markdown
                text = st.text_input(
                    f"Group {index + 1}",
                    threshold_texts.get(name, ""),
                    key=f"{key_prefix}_group_{index}",
                    label_visibility="collapsed",
                )
            clauses += [f"{quote_group_name(name)} = {text}; "] if text.strip() else []
    fallback_text = st.text_input(
        "Any other, missing or new group", format_exact(initial_objective.fallback), key=f"{key_prefix}_else"
    )
    return f"per group {''.join(clauses)}else {fallback_text}" if clauses else ""


def _draw_missing_cost_fields(
    plan: Plan, form_options: StrategyFormOptions, strategy: Strategy, key_prefix: str
) -> dict[str, Any]:
    required_fields = dict(form_options.missing_costs) if strategy.needs_costs else {}
    if strategy.objective.needs_grey_cost and plan.cost_grey is None:
        required_fields["grey"] = ("A grey case costs", "0.5")
    if not required_fields:
        return {}
    with st.container(horizontal=True):
        cost_texts = {
            cell: st.text_input(*field, key=f"{key_prefix}_cost_{cell}") for cell, field in required_fields.items()
        }
    return parse_costs(plan.currency, **cost_texts)


def _is_default_name(name: str) -> bool:
    """Return whether `name` is the default name of a strategy kind, which is replaced when the kind changes."""
    return re.sub(r" \d+$", "", name) in (*PRESETS, PER_GROUP_KIND, DEFAULT_CUSTOM_NAME)


def _find_unused_name(workspace: Workspace, base_name: str, old_strategy: Strategy | None) -> str:
    used_names = {strategy.title for strategy in workspace.plan.strategy if strategy != old_strategy}
    return next(name for name in (base_name, *(f"{base_name} {n}" for n in range(2, 99))) if name not in used_names)


@st.dialog("Strategy", width="medium")
def show_strategy_dialog(
    workspace: Workspace, form_options: StrategyFormOptions, old_strategy: Strategy | None, key_prefix: str
) -> None:
    """Show the dialog that edits `old_strategy` in `workspace`, or adds a strategy if that is None.

    `form_options` holds what the task offers. `key_prefix` makes the widget keys unique to this opening of the dialog.
    """
    objective = old_strategy.objective.pooled_objective if old_strategy else None
    is_per_group = bool(old_strategy and old_strategy.objective != objective)
    group_column = workspace.plan.rule_grouping[0]
    preset_match = find_preset(objective) if objective else None
    constrained_objective = objective if isinstance(objective, ConstrainedObjective) else None
    group_thresholds = objective if isinstance(objective, FixedGroupThresholds) else None
    preset_names = [
        name for name, preset in PRESETS.items() if form_options.supports_objective(preset.build_strategy().objective)
    ]
    if group_thresholds:
        initial_kind = PER_GROUP_KIND
    elif preset_match:
        initial_kind = preset_match[0].name
    elif constrained_objective:
        initial_kind = BUILDER_KIND
    else:
        initial_kind = TEXT_KIND if old_strategy else form_options.default_preset
    kind = st.pills(
        "Kind",
        [*preset_names, *([PER_GROUP_KIND] if group_column else []), BUILDER_KIND, TEXT_KIND],
        default=initial_kind,
        required=True,
        key=f"{key_prefix}_kind",
        label_visibility="collapsed",
        wrap=True,
    )
    if kind in PRESETS:
        text = _draw_preset_fields(
            PRESETS[kind], preset_match[1] if preset_match and kind == initial_kind else None, f"{key_prefix}_{kind}"
        )
    elif kind == BUILDER_KIND:
        text = _draw_objective_builder(form_options, constrained_objective, key_prefix)
    elif kind == PER_GROUP_KIND:
        text = _draw_group_threshold_fields(workspace.study, group_thresholds, key_prefix)
    else:
        text = st.text_input(
            "Strategy",
            str(old_strategy.objective) if old_strategy else "",
            key=f"{key_prefix}_text",
            help=f"Such as {STRATEGY_EXAMPLES}.",
        )
    strategy, costs = None, {}
    try:
        strategy = parse_strategy(text) if text.strip() else None
        if strategy and kind != TEXT_KIND and form_options.supports_per_group and strategy.objective.supports_per_group:
            help_text = None if group_column else "First choose the groups, under Compare and Subgroups."
            if st.checkbox(
                "A threshold for each group",
                is_per_group,
                f"{key_prefix}_each",
                help_text,
                disabled=not group_column,
            ):
                strategy = build_per_group_strategy(strategy, strategy.name)
        costs = _draw_missing_cost_fields(workspace.plan, form_options, strategy, key_prefix) if strategy else {}
    except InputError as error:
        strategy = None
        rendering.draw_notice(str(error))
    if strategy:
        rendering.draw_notice(
            describe_objective(strategy.objective)
            + (f", by {group_column}" if strategy.needs_groups and group_column else ""),
            "note",
        )
    # The default name is the one in the strategy text, else the old name if it still applies, else the kind's name.
    keeps_name = (
        old_strategy and old_strategy.name and (kind == initial_kind or not _is_default_name(old_strategy.name))
    )
    default_name = (
        old_strategy.name
        if old_strategy and keeps_name
        else _find_unused_name(
            workspace, DEFAULT_CUSTOM_NAME if kind in (BUILDER_KIND, TEXT_KIND, None) else str(kind), old_strategy
        )
    )
    default_name = strategy.name if strategy and strategy.name else default_name
    name = st.text_input("Name", "", 60, key=f"{key_prefix}_name", placeholder=default_name)
    if not st.button("Save", type="primary", key=f"{key_prefix}_save"):
        return
    if not text.strip():
        rendering.draw_notice("Fill in every field.")
    elif strategy:
        try:
            with workspace.lock:
                save_strategy(
                    workspace, replace(strategy, name=" ".join(name.split()) or default_name), old_strategy, **costs
                )
        except InputError as error:
            rendering.draw_notice(str(error))
        else:
            st.rerun()
