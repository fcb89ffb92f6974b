"""The selectors for two cuts, and the trade-off between them."""

from functools import partial

import streamlit as st

from cutline.report.tasks.binary import comparison
from cutline.ui.components import rendering, widgets
from cutline.ui.state.workspace import Workspace


def _set_tradeoff_cut(workspace: Workspace, cut_ids: tuple[str, ...], index: int, selected_id: str) -> None:
    """Replace the cut at `index` of the pair `cut_ids` with `selected_id`.

    Selecting the pair's other cut swaps the two.
    """
    other_id = cut_ids[index] if selected_id == cut_ids[1 - index] else cut_ids[1 - index]
    workspace.set_options(trade=(other_id, selected_id) if index else (selected_id, other_id))


def draw_tradeoff(workspace: Workspace) -> None:
    """Draw two selectors for the cuts of `workspace`, and a sentence about the trade-off between the selected cuts."""
    study = workspace.study
    alternatives = comparison.build_alternatives(study, study.listed_outcomes)
    cut_ids = comparison.get_tradeoff_keys(study, alternatives)
    *selector_columns, text_column = st.container(key="trade").columns([1, 1, 4.6], vertical_alignment="center")
    for index, label in enumerate(("The trade between", "and")):
        with selector_columns[index]:
            widgets.draw_select(
                label,
                {cut_id: alternative.name for cut_id, alternative in alternatives.items()},
                cut_ids[index],
                partial(_set_tradeoff_cut, workspace, cut_ids, index),
            )
    with text_column:
        rendering.draw_notice(
            comparison.describe_alternative_tradeoff(study, alternatives[cut_ids[0]], alternatives[cut_ids[1]]),
            "lead",
        )
