"""What the views of tasks with several classes share."""

from typing import Any, ClassVar, override

import streamlit as st

from cutline.report.interactive import panel
from cutline.report.tasks.multiclass.sections import build_one_vs_rest_section
from cutline.ui.actions import Action
from cutline.ui.components import rendering, widgets
from cutline.ui.components.row_lists import describe_selected_cell, draw_cell_rows, show_cell_dialog
from cutline.ui.components.settings_form import TextField, draw_setting_fields
from cutline.ui.handlers.matrix_events import get_selected_cell, list_one_vs_rest_classes
from cutline.ui.tasks.base import TaskView


class MulticlassBaseView(TaskView):
    """The view of a task whose confusion matrix has a row for each class."""

    actions = TaskView.actions | {Action.SET_COST_WRONG, Action.OPEN_ONE_VS_REST, Action.OPEN_CELL_DIALOG}
    cost_fields: ClassVar[tuple[TextField, ...]] = (TextField("A wrong call costs", Action.SET_COST_WRONG, "0"),)
    extra_predictions: ClassVar[tuple[str, ...]] = ()  # the columns of the confusion matrix that follow the classes

    @override
    def get_score_title(self) -> str | None:
        return "Each class's score" if self.study.cases.column_options.class_score else super().get_score_title()

    @override
    def get_column_roles(self) -> dict[str | None, str]:
        score_columns = self.study.cases.column_options.class_scores.values()
        return dict.fromkeys(score_columns, "score") | super().get_column_roles()

    @override
    def draw_settings_form(self) -> None:
        draw_setting_fields(self.workspace.plan, self.cost_fields)

    def draw_matrix_panel(self, slider_data: list[dict[str, Any]] | None = None) -> None:
        """Draw the confusion matrix, with a slider if `slider_data` is given, and the cell dialog if requested."""
        template, context = panel.select_explore_template(self.study)
        html = rendering.render_template(
            template, **context | {"one_vs_rest_classes": list_one_vs_rest_classes(self.study.cases)}
        )
        rendering.mount_view("explore", html, live=slider_data)
        if self.workspace.view_state.pop("lists_square", False):
            show_cell_dialog()

    @override
    def draw_explore_details(self) -> None:
        study = self.study
        assert study.cases.predictions
        cut = study.slider_cut or study.pinned_cuts[0]
        widgets.draw_expander(
            "Intervals, and each class's AUC" if study.cases.predictions.class_scores else "Intervals",
            lambda: rendering.draw_section(build_one_vs_rest_section(study, cut), show_title=False),
        )

    @override
    def draw_scores_tab(self) -> None:
        if cut := self.study.chosen:
            rendering.draw_section(build_one_vs_rest_section(self.study, cut))
        else:
            super().draw_scores_tab()

    @override
    def draw_rows_tab(self) -> None:
        cut, class_names = self.study.chosen, self.study.sweep.class_names
        assert cut
        true_code, predicted_code = get_selected_cell(self.workspace)
        true_options = dict(enumerate(class_names))
        predicted_options = dict(enumerate((*class_names, *self.extra_predictions)))
        select_cell = widgets.make_view_setter("square")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            widgets.draw_select(
                "True class", true_options, true_code, lambda code: select_cell((code, predicted_code)), width=200
            )
            widgets.draw_select(
                "Predicted", predicted_options, predicted_code, lambda code: select_cell((true_code, code)), width=200
            )
            rendering.draw_download_button("This cell's rows", f"cell-{true_code}-{predicted_code}.csv")
            rendering.draw_download_button("Every row with its decision", "decisions.csv")
        rendering.draw_notice(describe_selected_cell(cut), "note")
        draw_cell_rows(cut, f"{true_code},{predicted_code}", closest_first=False)

    @override
    def list_table_downloads(self) -> dict[str, list[str]]:
        return super().list_table_downloads() | {"Each class": ["classes.csv"]}
