"""The Export page: the report, the study file, the rule as code, the cases and the tables."""

import streamlit as st

from cutline.report.sections import manuscript, overview
from cutline.report.sections.stard_flow import build_flow_section
from cutline.report.tasks import get_task_presenter
from cutline.ui.components import rendering, widgets
from cutline.ui.components.selectors import draw_cut_selector
from cutline.ui.tasks import create_task_view

workspace = rendering.get_workspace()


def draw_summary() -> None:
    """Draw the cut selector, the main download buttons and a summary of the chosen cut."""
    study = workspace.study
    assert study.chosen
    with st.container(horizontal=True, vertical_alignment="bottom"):
        draw_cut_selector(study, "Threshold to export")
        rendering.draw_download_button("Download the report", "report.html", is_primary=True)
        rendering.draw_control("render_save_menu", "save", not study.cases.unresolved_bins)
    presenter = get_task_presenter(study)
    rendering.draw_notice(
        f"{presenter.describe_rule(study.chosen)}. {presenter.format_headline(study.chosen)}.", "lead"
    )


def set_prespecified(is_prespecified: bool) -> None:
    """Record whether the chosen cut was fixed before the data were seen, according to `is_prespecified`."""
    cut = workspace.study.chosen
    workspace.set_options(prespecified=tuple(cut.rule.thresholds.values()) if cut and is_prespecified else ())


def draw_manuscript_tab() -> None:
    """Draw the Methods and Results text, the metrics table and the flow diagram."""
    study = workspace.study
    assert study.chosen
    with st.spinner("Working…", show_time=True):
        paragraphs = {
            "Methods": manuscript.build_methods_paragraph(study),
            "Results": manuscript.build_results_paragraph(study),
        }
    text_column, figure_column = st.columns([3, 2], gap="large")
    is_slider_cut = not study.plan.chosen and study.slider_cut and study.slider_cut.rule == study.chosen.rule
    with text_column:
        if study.chosen.rule.thresholds and (study.chosen.is_fixed or is_slider_cut):
            widgets.draw_toggle(
                "This threshold was fixed before the data were seen", study.is_prespecified, set_prespecified
            )
        rendering.mount_view("paragraphs", rendering.render_template("paragraphs.html", paragraphs=paragraphs))
        rendering.draw_notice("Analyses that you put in the report, on Validate and Compare, are added here.", "note")
        metrics_section = overview.build_metrics_section(
            study, {letter: cut for letter, cut in study.reported_cuts.items() if cut == study.chosen}
        )
        rendering.draw_section(metrics_section, class_names=study.cases.class_names)
    with figure_column:
        rendering.draw_section(build_flow_section(study.cases, study.chosen), show_title=False)


draw_summary()
widgets.draw_tabs("export", {"For a paper": draw_manuscript_tab, **create_task_view(workspace).build_export_tabs()})
