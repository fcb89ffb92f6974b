"""Render HTML components on the page.

User-supplied text is rendered only through these templates, which escape it, and never as Markdown.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from cutline.report.analyses import build_analysis_section
from cutline.report.document.elements import Section
from cutline.report.document.messages import ClassNames
from cutline.report.document.templating import TEMPLATE_DIRECTORY, get_template_environment
from cutline.report.interactive.panel import select_explore_template
from cutline.study.analyses.base import Analysis
from cutline.ui.actions import Button
from cutline.ui.state.workspace import Workspace

_UI_DIRECTORY = Path(__file__).parents[1]
STATIC_DIRECTORY = _UI_DIRECTORY / "static"


def get_workspace() -> Workspace:
    """Return the workspace of the current Streamlit session."""
    workspace: Workspace = st.session_state["workspace"]
    return workspace


@cache
def _concatenate_files(*paths: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@st.cache_resource(show_spinner=False)
def register_component(name: str, *scripts: str) -> Any:
    """Register the Streamlit component `name` from the JavaScript files `scripts`, and return it."""
    paths = (
        STATIC_DIRECTORY / script if (STATIC_DIRECTORY / script).exists() else TEMPLATE_DIRECTORY / script
        for script in scripts
    )
    return st.components.v2.component(f"cutline_{name}", js=_concatenate_files(*paths), isolate_styles=False)


def add_styles() -> None:
    """Add the app's stylesheets to the page."""
    stylesheets = (
        TEMPLATE_DIRECTORY / "style.css",
        TEMPLATE_DIRECTORY / "panel.css",
        STATIC_DIRECTORY / "controls.css",
        STATIC_DIRECTORY / "page.css",
    )
    st.html(f"<style>{_concatenate_files(*stylesheets)}</style>")


def render_template(template: str, **context: Any) -> str:
    """Render `template` to HTML with the variables in `context`."""
    return get_template_environment(_UI_DIRECTORY / "templates").get_template(template).render(context)


def prepare_caches() -> None:
    """Load the default example and compile its templates while the browser is still loading."""
    study = Workspace().study
    template, context = select_explore_template(study)
    render_template(template, **context)
    render_template("control.html", name="toast", arguments=[None])


def draw_notice(text: str, kind: str = "error") -> None:
    """Draw `text` in the style `kind`: "error", "question", "lead" or "note"."""
    st.html(render_template("notice.html", text=text, kind=kind))


def mount_view(key: str, html: str, width: Any = "stretch", **data: Any) -> None:
    """Display `html` as an interactive view with the widget `key` and `width`, and send it `data`.

    In `data`, `live` holds a table of stops for each of the slider's thresholds, and `fields` holds the field values.
    """
    view_component = register_component("view", "charts.js", "copy.js", "slider.js", "view.js")
    # Streamlit forwards bytes unchanged. It would encode a dict twice, and import pandas to search it for DataFrames.
    message = json.dumps(
        {"html": html, "last_event_id": get_workspace().last_event_id, **data}, separators=(",", ":")
    ).encode()
    view_component(key=key, data=message, width=width)


def draw_control(macro_name: str, key: str, *arguments: Any, width: str = "content", **data: Any) -> None:
    """Render the macro `macro_name` of controls.html with `arguments`, and mount it.

    `key`, `width` and `data` are passed to `mount_view`.
    """
    mount_view(key, render_template("control.html", name=macro_name, arguments=arguments), width, **data)


def build_field_state(values: Mapping[str, object]) -> dict[str, object]:
    """Return the state with which a control's fields display `values`.

    After a rejected edit, the field that caused it keeps the text that the user typed.
    """
    notice = get_workspace().notice
    return {"values": values, "has_error": bool(notice and notice.is_error)}


def draw_download_button(label: str, download_name: str, is_primary: bool = False) -> None:
    """Draw a button with `label` that downloads `download_name`, highlighted if `is_primary`."""
    draw_control("render_download_button", f"download_{download_name}", label, download_name, is_primary)


def draw_section(
    section: Section,
    show_title: bool = True,
    buttons: Mapping[str, Sequence[Button]] | None = None,
    class_names: ClassNames = ("", ""),
) -> None:
    """Draw the report `section`, with its title if `show_title`.

    `buttons` maps the key of a table row or column to its buttons. `class_names` labels the section's
    confusion matrices.
    """
    html = render_template(
        "section.html", section=section, names=class_names, buttons=buttons or {}, show_title=show_title
    )
    mount_view(f"section_{section.title.lower().replace(' ', '_')}", html)


def check_applicable(analysis: Analysis[Any]) -> bool:
    """Return whether `analysis` applies to the current study. If it does not, draw the reason."""
    if reason := analysis.get_unsupported_reason(get_workspace().study):
        draw_notice(reason, "note")
    return not reason


def draw_analysis(analysis: Analysis[Any], **preview_options: Any) -> None:
    """Draw the section of `analysis`. `preview_options` apply to it without being added to the plan."""
    with st.spinner("Working…", show_time=True):
        study = get_workspace().build_preview_study(**preview_options) if preview_options else get_workspace().study
        section = build_analysis_section(study, analysis)
    if section:
        draw_section(section, show_title=False)
