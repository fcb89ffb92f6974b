"""Selectors that several pages use."""

from cutline.api.study import Study
from cutline.io.detection.groups import MAX_GROUPS
from cutline.io.detection.score_and_label import find_categorical_columns
from cutline.metrics.strategies.base import Cut
from cutline.report.tasks.binary.comparison import build_alternatives
from cutline.tasks import Capability
from cutline.ui.components import widgets

INCLUDE_IN_REPORT_LABEL = "Put this in the report"


def draw_cut_selector(study: Study, label: str) -> None:
    """Draw a select box with `label` that sets the chosen cut of `study`. The slider's cut is one option."""
    if not study.cases.supports(Capability.SCORE):
        return
    alternatives_by_id = build_alternatives(study, study.listed_outcomes)

    def describe_cut(cut: Cut) -> str:
        if cut.strategy:
            return f"{alternatives_by_id[cut.id].name}: {cut.rule}"
        return f"{'The slider' if cut == study.slider_cut else 'Pinned'}: {cut.rule}"

    options = {key: describe_cut(cut) for key, cut in study.candidate_cuts.items()}
    widgets.draw_select(label, options, study.chosen and study.chosen.id, widgets.make_plan_setter("chosen"), width=330)


def list_unused_categorical_columns(study: Study) -> list[str]:
    """Return the categorical columns of `study` that its plan does not already read."""
    columns = study.cache(find_categorical_columns, study.cases.table, MAX_GROUPS)
    return [name for name in columns if name not in study.plan.columns]
