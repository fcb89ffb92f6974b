"""The base class of task views."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import streamlit as st

from cutline.api.study import Study
from cutline.report.document.elements import Section
from cutline.report.tasks import get_task_presenter
from cutline.study.analyses.score_comparison import SCORE_COMPARISON
from cutline.study.compatibility import SCORE_REQUIRED_MESSAGE
from cutline.tasks import Capability
from cutline.ui.actions import Action
from cutline.ui.components import rendering
from cutline.ui.state.workspace import Workspace

type Tabs = dict[str, Callable[[], None]]  # the function that draws each tab, by title


class TaskView(ABC):
    """The parts of the pages that differ by task. The defaults are for a task that has no score."""

    # The actions that apply to the task's data. Any other one comes from a stale view.
    actions: ClassVar[frozenset[Action]] = frozenset(
        {
            Action.UPLOAD_VALIDATION_FILE,
            Action.APPLY_NOTICE_FIX,
            Action.REMOVE_CUT,
            Action.TOGGLE_INTERVALS,
            Action.SET_COST_GREY,
            Action.SET_CURRENCY,
            Action.SET_INTERVAL_METHOD,
            Action.SET_BANDS,
        }
    )
    select_pin_action: ClassVar[Action] = Action.SELECT_CUT
    score_role: ClassVar[str] = "prediction"
    cut_table_title: ClassVar[str] = "Metrics"
    tables_tab_title: ClassVar[str] = "Tables"

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @property
    def study(self) -> Study:
        """The study of the active dataset. It is not stored, because Streamlit's callbacks can retain a view."""
        return self.workspace.study

    def get_score_title(self) -> str | None:
        """Return the data bar's name for what is compared with the true label, or None if there are no columns."""
        return self.study.cases.score_name

    def get_column_roles(self) -> dict[str | None, str]:
        """Return the role of each column that is read, by column name."""
        cases = self.study.cases
        return {cases.score_name: self.score_role, cases.label_name: "true label", cases.column_options.count: "count"}

    @abstractmethod
    def draw_settings_form(self) -> None:
        """Draw the fields for the task's costs and other settings."""

    @abstractmethod
    def draw_explore_panel(self) -> None:
        """Draw the main panel of the Explore page."""

    def draw_explore_details(self) -> None:  # noqa: B027
        """Draw the task's expanders on the Explore page. There are none by default."""

    def draw_strategy_controls(self) -> None:
        """Draw the controls at the top of the Strategies page."""
        rendering.draw_notice(f"A strategy chooses a threshold. {SCORE_REQUIRED_MESSAGE}", "note")
        self.draw_settings_form()

    def draw_strategy_comparison(self, section: Section) -> None:
        """Draw `section`, which compares the listed cuts."""
        rendering.draw_section(section)

    def draw_strategy_details(self) -> None:  # noqa: B027
        """Draw what follows the comparison on the Strategies page. There is nothing by default."""

    def draw_scores_tab(self) -> None:
        """Draw the Scores tab of the Compare page: by default, why scores cannot be compared, and the baselines."""
        rendering.check_applicable(SCORE_COMPARISON)
        rendering.draw_section(get_task_presenter(self.study).build_baseline_section(self.study))

    def build_export_tabs(self) -> Tabs:
        """Return the task's tabs on the Export page."""
        tabs: Tabs = {}
        if self.study.cases.supports(Capability.SINGLE_ROWS):
            tabs["The cases"] = self.draw_rows_tab
        return tabs | {self.tables_tab_title: self.draw_tables_tab}

    @abstractmethod
    def draw_rows_tab(self) -> None:
        """Draw the selectors for a cell of the confusion matrix, and the rows in that cell."""

    def list_table_downloads(self) -> dict[str, list[str]]:
        """Return the download names of each table, by title."""
        return {self.cut_table_title: ["cuts.csv", "report.json"]}

    def draw_tables_tab(self) -> None:
        """Draw the download buttons for the tables."""
        for title, file_names in self.list_table_downloads().items():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{title}**", width=160)
                for file_name in file_names:
                    rendering.draw_download_button(file_name.rpartition(".")[2].upper(), file_name)
