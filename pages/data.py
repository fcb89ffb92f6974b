"""The Data page: the rows that were used or excluded, and a preview of the table."""

import streamlit as st

from cutline.report.sections import data_preview
from cutline.tasks import Capability
from cutline.ui.components import rendering, widgets
from cutline.ui.handlers import upload
from cutline.ui.server.memory import release_memory
from cutline.ui.server.session_store import SESSION_STORE
from cutline.ui.tasks import create_task_view

TEMPLATE_CSV = "patient_id,score,label\nA1,612,sick\nA2,305,healthy\nA3,548,healthy\nA4,790,sick\nA5,470,sick\n"
workspace = rendering.get_workspace()


def purge_user_files() -> None:
    """Release the user's files, and return the memory to the operating system."""
    SESSION_STORE.purge_user_files(workspace)
    release_memory()


def draw_page() -> None:
    """Draw the row summary, the file controls and the table preview."""
    cases = workspace.study.cases
    rendering.draw_section(data_preview.build_row_summary_section(cases), show_title=False)
    with st.container(horizontal=True):
        help_text = "Header row, separator, decimal mark, encoding, sheet"
        if cases.supports(Capability.COLUMNS):
            widgets.draw_button(
                "Read it differently", lambda: upload.open_file_form(workspace, is_form_expanded=True), help=help_text
            )
        rendering.draw_control("render_paste_menu", "paste")
        st.download_button(
            "Template", TEMPLATE_CSV, "cutline-template.csv", on_click="ignore", icon=":material/download:"
        )
        if workspace.count_file_bytes():
            widgets.draw_button(
                "Forget my data", purge_user_files, help="Free every file of yours from the app's memory now"
            )
    column_roles = create_task_view(workspace).get_column_roles()
    rendering.draw_section(data_preview.build_preview_section(cases.table, 20, column_roles))


draw_page()
