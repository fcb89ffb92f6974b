"""Render the interactive panel without a server, for a notebook cell or the HTML report."""

import hashlib
import json
from functools import cache

from cutline.metrics.strategies.base import filter_feasible
from cutline.report.document.templating import TEMPLATE_DIRECTORY, get_template_environment
from cutline.report.figures.axis import get_axis
from cutline.report.interactive import panel
from cutline.report.tasks import get_task_presenter
from cutline.report.writers.text import render_summary
from cutline.study.context import StudyContext
from cutline.tasks import Capability

_STOP_COUNT, _LARGE_HEAT_MAP_STOP_COUNT = 240, 100


@cache
def _build_custom_element() -> tuple[str, str]:
    """Return the tag name of the panel's custom element, and the script that defines it.

    The tag name includes a hash of the code, so that outputs of two Cutline versions can coexist on one page.
    """
    css, script = (
        "\n".join((TEMPLATE_DIRECTORY / file_name).read_text(encoding="utf-8") for file_name in file_names)
        for file_names in (("style.css", "panel.css", "standalone.css"), ("slider.js", "standalone.js"))
    )
    tag = f"cutline-panel-{hashlib.sha256((css + script).encode()).hexdigest()[:8]}"
    return tag, f"{{\n{script}\ndefinePanel({json.dumps(tag)}, {json.dumps(css)});\n}}"


def _get_initial_threshold(study: StudyContext) -> float:
    """Return the threshold at which the slider of `study` starts.

    A rule with several thresholds cannot be dragged without a server, so the slider starts at one of them.
    """
    cuts = [*filter(None, [study.chosen]), *filter_feasible(study.listed_outcomes.values())]
    return next(
        (threshold for cut in cuts for threshold in reversed(cut.rule.thresholds.values())),
        float(get_axis(study).stops[0]),
    )


def render_standalone_panel(study: StudyContext) -> str:
    """Render the panel of `study` as self-contained HTML, which shows a text summary if scripts are disabled."""
    template_name, context = panel.select_explore_template(study)
    content: dict[str, object] = {
        "html": get_template_environment().get_template(template_name).render(context | {"in_app": False})
    }
    if study.cases.supports(Capability.SCORE):
        stops = get_axis(study).compute_even_stops(
            _STOP_COUNT if len(study.sweep.class_names) < 20 else _LARGE_HEAT_MAP_STOP_COUNT
        )
        content["live"] = panel.build_single_slider_data(study, _get_initial_threshold(study), stops=stops)
    tag, script = _build_custom_element()
    presenter, cases = get_task_presenter(study), study.cases
    description = " ".join(
        [cases.row_summary.summary, *cases.row_summary.warnings, *study.notes, presenter.build_direction_warning()]
    )
    if (cut := study.chosen) and len(set(cut.rule.thresholds.values())) > 1:
        description = (
            f"This tries one threshold. The study's own rule is {cut.rule}. "
            f"{presenter.format_headline(cut)}. {description}"
        )
    return (
        get_template_environment()
        .get_template("standalone.html")
        .render(tag=tag, script=script, content=content, description=description, summary=render_summary(study))
    )
