"""The Compare page: other scores, subgroups and calibration."""

from functools import partial

import streamlit as st

from cutline.io.detection.groups import list_bandable_columns
from cutline.metrics.inference.calibration import convert_percent_to_probability, has_probability_scores
from cutline.metrics.inputs.grouping import PERIODS
from cutline.metrics.strategies.objectives import Strategy
from cutline.study.analyses.calibration import CALIBRATION
from cutline.study.analyses.subgroups import SUBGROUPS
from cutline.tasks import Capability
from cutline.ui.components import rendering, widgets
from cutline.ui.components.selectors import INCLUDE_IN_REPORT_LABEL, draw_cut_selector, list_unused_categorical_columns
from cutline.ui.handlers.events import add_per_group_strategy, set_group_column
from cutline.ui.tasks import create_task_view

workspace = rendering.get_workspace()
_MAX_PREVIEW_ROWS = 2_000_000


def draw_subgroups_tab() -> None:
    """Draw the grouping controls and the metrics by subgroup."""
    if not rendering.check_applicable(SUBGROUPS):
        return
    study, plan, table = workspace.study, workspace.plan, workspace.study.cases.table
    categorical_columns = list_unused_categorical_columns(study)
    usable_columns = {*categorical_columns, *study.cache(list_bandable_columns, table)} - set(plan.columns)
    if not (
        columns := widgets.build_select_options(
            [name for name in table.column_names if name in usable_columns], plan.group
        )
    ):
        rendering.draw_notice(
            "Subgroups need another column, such as a site, an age or a date. This file has none.", "question"
        )
        return
    can_preview = study.sweep.row_count <= _MAX_PREVIEW_ROWS and study.cases.supports(Capability.SINGLE_ROWS)
    default_column = next(
        (name for name in categorical_columns if can_preview and 1 < len(set(table.sample[name])) <= 12), None
    )
    column = plan.group or default_column
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.draw_select(
            "Group by", columns, column, partial(set_group_column, workspace), width=220, placeholder="Choose a column"
        )
        if plan.bands in PERIODS:
            widgets.draw_select(
                "Period",
                widgets.build_select_options(PERIODS),
                plan.bands,
                widgets.make_plan_setter("bands"),
                width=130,
            )
        elif plan.group in study.cache(list_bandable_columns, table):
            rendering.draw_control(
                "render_bands_field",
                "bands",
                fields=rendering.build_field_state({"bands": (plan.bands or "").replace(",", ", ")}),
            )
        draw_cut_selector(study, "Shared threshold")
        subgroup_result = (
            SUBGROUPS.compute_result(study if plan.group else workspace.build_preview_study(group=column))
            if column
            else None
        )
        if (
            column
            and subgroup_result
            and study.cases.supports(Capability.SCORE)
            and subgroup_result.group_objective.supports_per_group
        ):
            shared_strategy = subgroup_result.cut.strategy
            base_strategy = (
                shared_strategy
                if shared_strategy and shared_strategy.objective == subgroup_result.group_objective
                else Strategy(subgroup_result.group_objective)
            )
            widgets.draw_button(
                "Give each group its own", partial(add_per_group_strategy, workspace, base_strategy, column)
            )
        if column:
            widgets.draw_toggle(
                INCLUDE_IN_REPORT_LABEL,
                bool(plan.group),
                lambda is_included: set_group_column(workspace, column if is_included else ""),
            )
    if not column:
        rendering.draw_notice(
            "Subgroups need a column such as a site, an age or a date. None here has just a few values; choose one, "
            "and its numbers are cut into bands, or its dates into periods.",
            "question",
        )
        return
    rendering.draw_analysis(SUBGROUPS, **({} if plan.group else {"group": column}))


def draw_calibration_tab() -> None:
    """Draw the calibration analysis, if the score can be a probability or a percentage."""
    if not rendering.check_applicable(CALIBRATION):
        return
    study, plan = workspace.study, workspace.plan
    if has_probability_scores(study.sweep) and not plan.percent:
        widgets.draw_toggle(
            "This score is a probability: put this in the report",
            plan.probabilities,
            widgets.make_plan_setter("probabilities"),
        )
        if plan.probabilities or study.sweep.row_count <= _MAX_PREVIEW_ROWS:
            rendering.draw_analysis(CALIBRATION, **({} if plan.probabilities else {"probabilities": True}))
        rendering.draw_notice("All this holds only if a score of 0.2 claims a chance of 20%.", "note")
    elif has_probability_scores(study.cache(convert_percent_to_probability, study.sweep)):
        if not plan.percent:
            rendering.draw_notice(
                "Calibration and net benefit need a risk. Does a score of 20 claim a chance of 20%?", "question"
            )
        widgets.draw_toggle(
            "This score is a risk in percent: put this in the report", plan.percent, widgets.make_plan_setter("percent")
        )
        rendering.draw_analysis(CALIBRATION)
    else:
        rendering.draw_notice(
            "Calibration and net benefit need a risk, from 0 to 1 or from 0 to 100, where higher means positive.",
            "question",
        )


widgets.draw_tabs(
    "compare",
    {
        "Scores": create_task_view(workspace).draw_scores_tab,
        "Subgroups": draw_subgroups_tab,
        "Calibration": draw_calibration_tab,
    },
)
