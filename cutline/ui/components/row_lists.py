"""List the rows in one cell of the confusion matrix."""

import streamlit as st

from cutline.metrics.strategies.base import Cut
from cutline.report.tasks.multiclass.heatmap import describe_matrix_cell
from cutline.report.writers.row_decisions import select_cell_rows
from cutline.ui.components import rendering
from cutline.ui.handlers.matrix_events import get_selected_cell
from cutline.utils.number_format import format_count_with_noun

MAX_DISPLAYED_ROWS = 500


def draw_cell_rows(cut: Cut, cell: str, closest_first: bool) -> None:
    """Draw a table of the rows in `cell` of the confusion matrix of `cut`.

    With `closest_first`, the rows nearest to the threshold come first.
    """
    study = rendering.get_workspace().study
    rows = study.cache(select_cell_rows, study.cases, cut.rule, cell, closest_first, MAX_DISPLAYED_ROWS + 1)
    if not len(rows):
        rendering.draw_notice("No case is in this cell.", "note")
        return
    st.dataframe(rows[:MAX_DISPLAYED_ROWS], hide_index=True, height=min(420, 38 + 35 * len(rows)))
    if len(rows) > MAX_DISPLAYED_ROWS:
        rendering.draw_notice(f"The first {MAX_DISPLAYED_ROWS} rows are shown. The download has them all.", "note")


def describe_selected_cell(cut: Cut) -> str:
    """Return the name and case count of the selected cell in the multiclass confusion matrix of `cut`."""
    assert cut.confusion
    true_code, predicted_code = get_selected_cell(rendering.get_workspace())
    return (
        f"{describe_matrix_cell(cut.confusion.sweep.class_names, true_code, predicted_code)}: "
        f"{format_count_with_noun(cut.confusion.matrix[true_code, predicted_code].item(), 'case')}"
    )


@st.dialog("Cases", width="large")
def show_cell_dialog() -> None:
    """Show a dialog that lists the rows in the selected cell of the multiclass confusion matrix."""
    workspace = rendering.get_workspace()
    study, (true_code, predicted_code) = workspace.study, get_selected_cell(workspace)
    cut = study.slider_cut or study.pinned_cuts[0]
    with st.container(horizontal=True, vertical_alignment="center"):
        rendering.draw_notice(describe_selected_cell(cut), "lead")
        rendering.draw_download_button("Download", f"cell-{true_code}-{predicted_code}-at-slider.csv")
    draw_cell_rows(cut, f"{true_code},{predicted_code}", closest_first=False)
