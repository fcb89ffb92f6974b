"""What the views of tasks with a score share: strategies, and the export of a threshold."""

import secrets
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import override

import streamlit as st

from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.report.document.elements import Section
from cutline.report.sections import overview
from cutline.report.tasks import get_task_presenter
from cutline.study.context import filter_feasible_cuts
from cutline.ui.actions import REMOVE_CUT_BUTTON, Action, Button
from cutline.ui.components import rendering, widgets
from cutline.ui.components.rule_code import draw_rule_code
from cutline.ui.components.strategy_form import StrategyFormOptions, show_strategy_dialog
from cutline.ui.tasks.base import Tabs, TaskView


class ScoreView(TaskView):
    """The view of a task whose threshold can be moved."""

    actions = TaskView.actions | {
        Action.MOVE_SLIDER,
        Action.PIN_THRESHOLD,
        Action.SELECT_CUT,
        Action.EXPLORE_CUT,
        Action.EDIT_STRATEGY,
    }
    score_role = "score"
    cut_table_title = "Strategies and pins"
    tables_tab_title = "Tables and figures"

    @abstractmethod
    def build_strategy_form_options(self) -> StrategyFormOptions:
        """Return the metrics, presets and cost fields that the strategy form offers."""

    def draw_strategy_settings(self) -> None:
        """Draw the controls that precede the button that adds a strategy."""
        self.draw_settings_form()

    @override
    def draw_strategy_controls(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self.draw_strategy_settings()
            widgets.draw_button("Add a strategy", partial(widgets.make_view_setter("editing"), ""), type="primary")

    @override
    def draw_strategy_comparison(self, section: Section) -> None:
        buttons = {outcome.id: _list_outcome_buttons(outcome) for outcome in self.study.listed_outcomes.values()}
        rendering.draw_section(replace(section, lead=""), show_title=False, buttons=buttons)

    @override
    def draw_strategy_details(self) -> None:
        workspace, study = self.workspace, self.study
        cuts = filter_feasible_cuts(study.listed_outcomes)
        rendering.draw_section(get_task_presenter(study).build_charts_section(study, cuts))
        if cuts:
            rendering.draw_section(
                overview.build_metrics_section(study, cuts, cuts_per_table=7), class_names=study.cases.class_names
            )
        if (edited_id := workspace.view_state.pop("editing", None)) is not None:
            old_strategy = next((strategy for strategy in workspace.plan.strategy if strategy.id == edited_id), None)
            options = self.build_strategy_form_options()
            show_strategy_dialog(workspace, options, old_strategy, f"form_{secrets.token_hex(4)}")

    @override
    def build_export_tabs(self) -> Tabs:
        return {"The rule as code": lambda: draw_rule_code(self.study), **super().build_export_tabs()}

    @override
    def list_table_downloads(self) -> dict[str, list[str]]:
        return super().list_table_downloads() | {"Every threshold": ["thresholds.csv", "thresholds.json"]}

    @override
    def draw_tables_tab(self) -> None:
        super().draw_tables_tab()
        rendering.draw_section(
            get_task_presenter(self.study).build_charts_section(self.study, self.study.reported_cuts), show_title=False
        )


def _list_outcome_buttons(outcome: StrategyOutcome) -> list[Button]:
    buttons = []
    if isinstance(outcome, Cut) and not outcome.groups:
        buttons.append(Button("Explore", Action.EXPLORE_CUT))
    if outcome.strategy:
        buttons.append(Button("Edit", Action.EDIT_STRATEGY))
    return [*buttons, REMOVE_CUT_BUTTON]
