"""The presenter of each analysis in `cutline.study.analyses`, in a module of the same name."""

import importlib
from typing import Any

from cutline.report.analyses.base import Presenter
from cutline.report.document.elements import Section
from cutline.study.analyses.base import Analysis
from cutline.study.context import StudyContext


def get_presenter[Result](analysis: Analysis[Result]) -> Presenter[Result]:
    """Return the presenter of `analysis`: `PRESENTER` in this package's module of the same name."""
    module_name = type(analysis).__module__.rpartition(".")[2]
    presenter: Presenter[Result] = importlib.import_module(f"{__name__}.{module_name}").PRESENTER
    return presenter


def build_analysis_section(study: StudyContext, analysis: Analysis[Any]) -> Section | None:
    """Run `analysis` on `study` and return its section, or None if it is not requested or has nothing to show."""
    if not analysis.is_requested(study.plan):
        return None
    return get_presenter(analysis).build_section(study, analysis.compute_result(study))
