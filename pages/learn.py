"""The Learn page: an introduction to the metrics."""

from cutline.api.study import Study
from cutline.report.document.elements import ReportTable
from cutline.report.figures.axis import get_axis
from cutline.report.figures.thresholds import build_empty_score_figure
from cutline.report.interactive import panel
from cutline.ui.actions import Action
from cutline.ui.components import rendering, tutorial


def draw_interactive_lesson(key: str, action: Action, study: Study, with_dot_plot: bool = False) -> None:
    """Draw the lesson `key` with a slider on `study` that sends `action`, and one dot per case if `with_dot_plot`."""
    threshold = rendering.get_workspace().view_state.get(action, tutorial.DEFAULT_THRESHOLD)
    slider_tables, context = (
        panel.build_single_slider_data(study, threshold, action=action),
        panel.build_panel_context(study),
    )
    if with_dot_plot:
        columns = slider_tables[0]["columns"]
        columns["people"] = tutorial.encode_case_cells(study, columns["value"])
        context |= {
            "dots": tutorial.compute_dot_positions(study),
            "empty_score_figure": build_empty_score_figure(get_axis(study), study.cases.score_name),
        }
    rendering.mount_view(key, rendering.render_template(f"{key}.html", **context), live=slider_tables)


def draw_static_lesson(key: str, **context: ReportTable | str) -> None:
    """Draw the lesson `key` with the template variables in `context`."""
    rendering.mount_view(
        key,
        rendering.render_template(
            f"{key}.html", names=tutorial.load_example_study("clinic").cases.class_names, **context
        ),
    )


draw_interactive_lesson(
    "learn_dot_plot", Action.MOVE_DOT_PLOT_SLIDER, tutorial.build_dot_plot_study(), with_dot_plot=True
)
draw_static_lesson(
    "learn_strategies", analyst_table=tutorial.build_analyst_table(), **tutorial.build_grey_zone_context()
)
draw_interactive_lesson("learn_accuracy_trap", Action.MOVE_ACCURACY_TRAP_SLIDER, tutorial.load_example_study("trap"))
draw_static_lesson(
    "learn_prevalence", prevalence_table=tutorial.build_prevalence_table(), glossary=tutorial.build_glossary_table()
)
