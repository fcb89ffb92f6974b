"""The layout around every page: the workspace connection, the data bar, and the notices common to all pages."""

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from cutline.exceptions import InputError, quote_value
from cutline.report.tasks import get_dataset_presenter
from cutline.ui.actions import Action
from cutline.ui.components import rendering
from cutline.ui.components.data_bar import draw_data_bar
from cutline.ui.components.file_form import draw_file_form
from cutline.ui.server import event_channel
from cutline.ui.state import query_params
from cutline.ui.state.snapshot import DatasetState
from cutline.ui.state.workspace import Workspace
from cutline.ui.tasks import create_task_view
from cutline.utils import progress


def run_page(page: StreamlitPage) -> None:
    """Configure the browser page, connect to the tab's workspace, and draw `page`."""
    st.set_page_config(
        page_title=f"{page.title} · Cutline", page_icon=rendering.STATIC_DIRECTORY / "icon.svg", layout="wide"
    )
    st.logo(rendering.STATIC_DIRECTORY / "logo.svg")
    rendering.add_styles()
    with st.container(key="progress"):
        progress_bar = st.empty()

    def show_progress(description: str, fraction: float) -> None:
        """Update the progress bar. Streamlit aborts the script run here if the user has triggered a rerun."""
        if fraction < 1:
            progress_bar.progress(fraction, f"{description}…")
        else:
            progress_bar.empty()

    with progress.use_progress_callback(show_progress):
        if workspace := event_channel.connect_workspace():
            draw_page(page, workspace)
            event_channel.sync_browser_state(workspace, page.title)


def draw_page(page: StreamlitPage, workspace: Workspace) -> None:
    """Draw the notices, data bar and content of `page` for `workspace`."""
    st.session_state["workspace"] = workspace
    if next_page := workspace.view_state.pop("next_page", None):
        st.switch_page(next_page)
    with st.container(key="toasts"):
        rendering.draw_control("render_toast", "toast", workspace.notice)
    uses_data = page.title != "Learn"
    try:
        # Always create this container, even if it is empty, so that the page below is not remounted.
        with st.container(key="top", gap="xsmall"):
            if uses_data:
                _draw_page_header(workspace, page.title)
        if not uses_data or not (workspace.has_unresolved_ambiguity or workspace.needs_data_file):
            page.run()
    except InputError as error:
        rendering.draw_notice(str(error))


def _draw_page_header(workspace: Workspace, page_title: str) -> None:
    view = create_task_view(workspace)
    draw_data_bar(workspace, view.get_score_title)
    dataset_state = workspace.app_state.dataset_state
    if workspace.pending_upload:
        draw_file_form(workspace, workspace.pending_upload)
    elif workspace.needs_data_file:
        rendering.draw_notice(_format_upload_prompt(dataset_state), "question")
    if workspace.has_unresolved_ambiguity or workspace.needs_data_file:
        return
    if dataset_state.plan.validate and dataset_state.needs_validation_file and page_title in ("Validate", "Export"):
        name = (
            "a second file"
            if query_params.is_hashed_name(dataset_state.plan.validate)
            else quote_value(dataset_state.plan.validate)
        )
        rendering.draw_notice(
            f"The test on {name} is left out until you upload that file on Validate, under Unseen data.",
            "question",
        )
    if warning := get_dataset_presenter(workspace.study.cases).build_direction_warning():
        rendering.draw_control(
            "render_direction_warning", "wrong_way", warning, Action.FLIP_DIRECTION in view.actions, width="stretch"
        )


def _format_upload_prompt(dataset_state: DatasetState) -> str:
    if dataset_state.data.name:
        return (
            f"Upload {dataset_state.data.name} to go on. Your choices are all here, but the file itself is not "
            f"in memory."
        )
    return "Links never hold data. Upload the file that this one was made with, and its choices will apply."
