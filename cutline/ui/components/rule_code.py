"""The chosen rule as source code."""

import streamlit as st

from cutline.api.study import Study
from cutline.report.codegen import SPREADSHEET_TITLES
from cutline.report.codegen.writers.dialects import DIALECTS
from cutline.ui.components import rendering, widgets


def draw_rule_code(study: Study) -> None:
    """Draw the chosen rule of `study` as Python, SQL and spreadsheet formulas."""
    snippets = study.code()

    def draw_snippet(key: str, title: str, language: str | None) -> None:
        # Streamlit's own Copy button is hidden by client.disableDataExport.
        rendering.mount_view(key, rendering.render_template("code_heading.html", title=title, code=snippets.get(title)))
        if language == "sql":
            dialects = {name: dialect.name for name, dialect in DIALECTS.items()}
            on_change = widgets.make_plan_setter("dialect")
            widgets.draw_segmented_control(
                "Dialect", dialects, study.plan.dialect, on_change, label_visibility="collapsed"
            )
        if title in snippets:
            st.code(snippets[title], language=language, wrap_lines=True)
        else:
            rendering.draw_notice(f"Withheld. {snippets.withheld[title]}")

    draw_snippet("python", "Python", "python")
    draw_snippet("sql", DIALECTS[study.plan.dialect].title, "sql")
    for index, title in enumerate(SPREADSHEET_TITLES.values()):
        draw_snippet(f"formula-{index}", title, None)
