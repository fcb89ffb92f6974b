"""The Explore page: the threshold slider, and the metrics that update as it is dragged."""

import streamlit as st

from cutline.report.sections import overview
from cutline.report.tasks import get_task_presenter
from cutline.ui.actions import REMOVE_CUT_BUTTON, Button
from cutline.ui.components import rendering
from cutline.ui.tasks import create_task_view


def draw_page() -> None:
    """Draw the task's panel, followed by the pinned cuts and the baselines."""
    view = create_task_view(rendering.get_workspace())
    study = view.study
    view.draw_explore_panel()
    if study.plan.at or study.plan.pinned:
        buttons = {pin.id: (Button("Show", view.select_pin_action), REMOVE_CUT_BUTTON) for pin in study.pinned_cuts}
        rendering.draw_section(
            overview.build_pinned_section(study), buttons=buttons, class_names=study.cases.class_names
        )
    view.draw_explore_details()
    with st.expander("Dummies to beat", type="compact"):
        rendering.draw_section(get_task_presenter(study).build_baseline_section(study), show_title=False)


draw_page()
