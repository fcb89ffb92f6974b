"""The toolbar above each page: file upload, dataset selector, and a summary of the loaded data."""

from collections import Counter
from collections.abc import Callable

import streamlit as st

from cutline.tasks import Capability
from cutline.ui.actions import UNDO_BUTTON, Action
from cutline.ui.components import rendering, widgets
from cutline.ui.handlers import upload
from cutline.ui.handlers.matrix_events import is_one_vs_rest, show_all_classes
from cutline.ui.state.examples import EXAMPLES
from cutline.ui.state.snapshot import AppState
from cutline.ui.state.workspace import Workspace


def _get_dataset_titles(app_state: AppState) -> dict[str, str]:
    titles, name_counts = {key: example.title for key, example in EXAMPLES.items()}, Counter[str]()
    for key in sorted(app_state.user_datasets, key=int):
        name = app_state.dataset_states[key].data.name or "The link's file"
        name_counts[name] += 1
        titles[key] = name if name_counts[name] == 1 else f"{name} ({name_counts[name]})"
    return titles


def draw_data_bar(workspace: Workspace, get_score_title: Callable[[], str | None]) -> None:
    """Draw the data toolbar for `workspace`. `get_score_title` is called only if its data is loaded."""
    has_data = not workspace.needs_data_file
    with st.container(horizontal=True, vertical_alignment="center", key="bar"):
        rendering.draw_control(
            "render_upload_button",
            "upload",
            "Upload",
            Action.UPLOAD_FILE,
            "Upload a file of scores and labels, or a study",
            True,
        )
        app_state = workspace.app_state
        widgets.draw_select(
            "Example",
            _get_dataset_titles(app_state),
            app_state.active_key,
            workspace.select_dataset,
            label_visibility="collapsed",
            width=215,
        )
        if has_data and not workspace.has_unresolved_ambiguity:
            if is_one_vs_rest(workspace.study.cases):
                widgets.draw_button("All classes", lambda: show_all_classes(workspace), icon=":material/arrow_back:")
            st.html(
                rendering.render_template(
                    "data_summary.html", cases=workspace.study.cases, score_title=get_score_title()
                )
            )
        else:
            st.space("stretch")
        if workspace.undo_stack and not (workspace.notice and workspace.notice.button == UNDO_BUTTON):
            widgets.draw_button("Undo", workspace.undo, type="tertiary", icon=":material/undo:")
        can_change_columns = has_data and workspace.pending_upload is None
        if workspace.plan.task.supports(Capability.COLUMNS):
            widgets.draw_button(
                "Change columns",
                lambda: upload.open_file_form(workspace),
                disabled=not can_change_columns,
                key="change",
            )
