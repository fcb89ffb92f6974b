"""List the sections of a report. The text and HTML reports share this list."""

from cutline.report.document.elements import Section
from cutline.report.sections import overview
from cutline.report.sections.stard_flow import build_flow_section
from cutline.report.tasks import get_task_presenter
from cutline.study.context import StudyContext


def build_report_sections(study: StudyContext) -> list[Section]:
    """Build the sections of the report on `study`, in display order."""
    presenter, cut = get_task_presenter(study), study.chosen
    sections = [overview.build_data_section(study)]
    if cut:
        sections += [build_flow_section(study.cases, cut), *presenter.build_cut_sections(study, cut)]
    sections += presenter.build_strategy_sections(study)
    if cut:
        sections.append(overview.build_metrics_section(study, study.reported_cuts))
    return [*sections, presenter.build_baseline_section(study), *overview.build_analysis_sections(study)]
