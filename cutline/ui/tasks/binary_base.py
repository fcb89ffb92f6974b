"""What the views of tasks with a positive and a negative class share."""

from typing import override

import streamlit as st

from cutline.report.document import messages
from cutline.ui.actions import Action
from cutline.ui.components import rendering, widgets
from cutline.ui.components.row_lists import draw_cell_rows
from cutline.ui.components.settings_form import TextField, draw_setting_fields
from cutline.ui.tasks.base import TaskView


class BinaryBaseView(TaskView):
    """The view of a task whose confusion matrix has the cells TP, FP, FN and TN."""

    actions = TaskView.actions | {
        Action.SET_COST_TP,
        Action.SET_COST_FP,
        Action.SET_COST_FN,
        Action.SET_COST_TN,
        Action.SET_PREVALENCE,
    }

    @override
    def draw_settings_form(self) -> None:
        plan, sweep = self.workspace.plan, self.study.sweep
        cost_tooltip = (
            f"A sum, or a share of the row's {plan.amount}, such as 2%."
            if plan.amount
            else "A sum. For a share of each row's amount, such as 2%, choose that column under Change columns."
        )
        fields = [
            TextField("A miss costs", Action.SET_COST_FN, "0", cost_tooltip),
            TextField("A false alarm costs", Action.SET_COST_FP, "0", cost_tooltip),
        ]
        if plan.rule_in is not None or any(strategy.has_grey_zone for strategy in plan.strategy):
            grey_tooltip = "To test it again. It is then taken as decided rightly."
            fields.append(TextField("A grey case costs", Action.SET_COST_GREY, "0", grey_tooltip))
        prevalence_field = TextField(
            "Prevalence (%)",
            Action.SET_PREVALENCE,
            f"{100 * sweep.positives / sweep.total:.3g}, as sampled",
            "The share of positives where the threshold will be used, if that differs from this sample.",
        )
        menu_fields = [
            TextField("A found case costs", Action.SET_COST_TP, "0"),
            TextField("A cleared case costs", Action.SET_COST_TN, "0"),
        ]
        draw_setting_fields(plan, [*fields, prevalence_field], menu_fields)

    def draw_row_order_selector(self, cell: str, closest_first: bool) -> None:
        """Draw the control for `closest_first`, which orders the rows of `cell`. There is none without a score."""

    @override
    def draw_rows_tab(self) -> None:
        cut, view_state = self.study.chosen, self.workspace.view_state
        assert cut
        counts = (cut.unweighted_counts or cut.counts).score_only_cells
        cell_names = messages.build_cell_labels(self.study.cases.class_names, cut.rule.has_grey_zone)
        cell_labels = {key: f"{cell_name} ({counts[key]:,})" for key, cell_name in cell_names.items()}
        cell = view_state["cell"] if view_state.get("cell") in cell_names else "fn"
        closest_first = view_state.get("closest", True)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            widgets.draw_select("Cell of the matrix", cell_labels, cell, widgets.make_view_setter("cell"), width=280)
            self.draw_row_order_selector(cell, closest_first)
            rendering.draw_download_button("This cell's rows", f"{cell}.csv")
            rendering.draw_download_button("Every row with its decision", "decisions.csv")
        draw_cell_rows(cut, cell, closest_first)
