"""Render a study as a self-contained HTML report."""

from importlib import resources
from pathlib import Path

from cutline.io.sources.base import FileSource, FrameSource
from cutline.report.document.reproduce_command import build_reproduction_instructions
from cutline.report.document.templating import get_template_environment
from cutline.report.sections import manuscript
from cutline.report.sections.outline import build_report_sections
from cutline.report.tasks import get_task_presenter
from cutline.report.writers.rule_code import generate_rule_code
from cutline.report.writers.standalone import render_standalone_panel
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.version import VERSION


def get_plotly_script_path() -> Path:
    """Return the path of the plotly.min.js file in the installed Plotly package."""
    return Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


def render_html_report(study: StudyContext) -> str:
    """Render `study` as one HTML document with its styles, scripts and figures embedded."""
    cases, cut = study.cases, study.chosen
    sources = [
        source
        for source in (cases.source, study.validation_source)
        if cases.supports(Capability.COLUMNS) and isinstance(source, FileSource | FrameSource)
    ]
    command_line, run_instructions = build_reproduction_instructions(study)
    panel, rule_code = "", None
    if cases.supports(Capability.SCORE):
        panel, rule_code = render_standalone_panel(study), generate_rule_code(study) if cut else None
    return (
        get_template_environment()
        .get_template("report.html")
        .render(
            study=study,
            names=cases.class_names,
            cut=cut,
            presenter=get_task_presenter(study),
            panel=panel,
            sections=build_report_sections(study),
            paragraphs={
                "Methods": manuscript.build_methods_paragraph(study),
                "Results": manuscript.build_results_paragraph(study),
            },
            rule_code=rule_code,
            sources=sources,
            run_instructions=run_instructions,
            command=f"{command_line} --format=html -o report.html",
            version=VERSION,
            plotly=get_plotly_script_path().read_text(encoding="utf-8"),
        )
    )
