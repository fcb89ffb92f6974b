"""The Validate page: a threshold's performance on cases that were not used to select it."""

import math

import streamlit as st

from cutline.metrics.inference.bootstrap import MAX_RESAMPLES
from cutline.report.sections import overview
from cutline.study.analyses.bootstrap import BOOTSTRAP, estimate_resamples_per_second
from cutline.study.analyses.external_validation import EXTERNAL_VALIDATION
from cutline.study.analyses.split_validation import SPLIT_VALIDATION
from cutline.ui.actions import Action
from cutline.ui.components import rendering, widgets
from cutline.ui.components.selectors import INCLUDE_IN_REPORT_LABEL, list_unused_categorical_columns
from cutline.ui.handlers import upload
from cutline.utils.number_format import format_count_with_noun

workspace = rendering.get_workspace()
HOLDOUT_METHOD_LABELS = {"file": "A second file", "rows": "Rows of this file"}


def draw_bootstrap_tab() -> None:
    """Draw the bootstrap's controls and results. It runs automatically if it takes at most about a second."""
    study, plan = workspace.study, workspace.plan
    if not rendering.check_applicable(BOOTSTRAP):
        rendering.draw_section(
            overview.build_metrics_section(study, study.reported_cuts),
            show_title=False,
            class_names=study.cases.class_names,
        )
        return
    if not plan.strategy:
        rendering.draw_notice(
            "The bootstrap lets each strategy choose again. Add one on the Strategies page.", "question"
        )
        return
    preview_resamples = next((count for count in (1000, 500, 200) if count <= estimate_resamples_per_second(study)), 0)
    resample_count = plan.bootstrap or preview_resamples or 1000
    with st.container(horizontal=True, vertical_alignment="center"):
        if plan.bootstrap or preview_resamples:
            widgets.draw_toggle(
                INCLUDE_IN_REPORT_LABEL,
                bool(plan.bootstrap),
                lambda is_included: workspace.set_options(bootstrap=resample_count if is_included else 0),
            )
        else:
            duration_text = format_count_with_noun(
                math.ceil(resample_count / estimate_resamples_per_second(study)), "second"
            )
            widgets.draw_button(
                f"Run the bootstrap: about {duration_text}",
                lambda: workspace.set_options(bootstrap=resample_count),
                type="primary",
            )
        with st.popover("Resamples and seed", type="tertiary"), st.container(horizontal=True):
            widgets.draw_integer_input(
                "Resamples",
                resample_count,
                10,
                MAX_RESAMPLES,
                widgets.make_plan_setter("bootstrap"),
                step=100,
                width=150,
            )
            widgets.draw_integer_input(
                "Seed", min(plan.seed, 2**53 - 1), 0, 2**53 - 1, widgets.make_plan_setter("seed"), width=150
            )
    if plan.bootstrap or preview_resamples:
        rendering.draw_analysis(BOOTSTRAP, **({} if plan.bootstrap else {"bootstrap": preview_resamples}))
    else:
        rendering.draw_notice(
            "A threshold looks better on the data that chose it. The bootstrap says what to expect on new cases.",
            "note",
        )
        rendering.draw_section(
            overview.build_metrics_section(study, study.reported_cuts),
            show_title=False,
            class_names=study.cases.class_names,
        )


def select_split_column(column: str | None) -> None:
    """Select `column` in the split selector, and clear the plan's split until test values are chosen."""
    workspace.view_state["split"] = column
    workspace.set_options(split=None, test=())


def draw_split_selector() -> None:
    """Draw the selectors for the split column and for the values that identify its test rows."""
    study, plan = workspace.study, workspace.plan
    columns = widgets.build_select_options(list_unused_categorical_columns(study), plan.split)
    column = plan.split or (workspace.view_state.get("split") if workspace.view_state.get("split") in columns else None)
    widgets.draw_select("Split by", columns, column, select_split_column, placeholder="Choose a column", width=220)
    column_values = (
        study.cases.table.original_table.read_categories(column).group_column.count_labels().values() if column else ()
    )
    options = widgets.build_select_options([label.text for label in column_values if label.text], *plan.test)

    def set_test_values(values: list[str]) -> None:
        workspace.view_state["split"] = column
        workspace.set_options(split=column if values else None, test=tuple(values))

    widgets.draw_multiselect(
        "Test rows",
        options,
        plan.test,
        set_test_values,
        disabled=not column,
        placeholder="Choose one or more values",
        width=280,
    )


def draw_holdout_tab() -> None:
    """Draw the controls and results for validation on a second file or on held-out rows."""
    if not rendering.check_applicable(SPLIT_VALIDATION):
        return
    rendering.draw_notice("Lock the thresholds, and test them on a second file or on some of this file's rows.", "note")
    plan = workspace.plan
    holdout_method = workspace.view_state.get("way") or ("rows" if plan.split and not plan.validate else "file")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.draw_segmented_control(
            "Test on", HOLDOUT_METHOD_LABELS, holdout_method, widgets.make_view_setter("way")
        )
        if holdout_method == "rows":
            draw_split_selector()
        else:
            rendering.draw_control(
                "render_upload_button",
                "second",
                "Choose the second file",
                Action.UPLOAD_VALIDATION_FILE,
                "A file to test the thresholds on",
            )
            if workspace.study.validation_source:
                widgets.draw_button(
                    "Change its columns", lambda: upload.open_validation_form(workspace), type="tertiary"
                )
            if plan.validate:
                widgets.draw_button(
                    "Remove it", lambda: workspace.set_options(validate=None, validate_with=()), type="tertiary"
                )
    rendering.draw_analysis(SPLIT_VALIDATION if holdout_method == "rows" else EXTERNAL_VALIDATION)


widgets.draw_tabs("validate", {"What to expect": draw_bootstrap_tab, "Unseen data": draw_holdout_tab})
