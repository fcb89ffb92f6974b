"""The Strategies page: the threshold that each strategy selects, and the trade-offs between them."""

from cutline.report.tasks import get_task_presenter
from cutline.ui.components import rendering
from cutline.ui.tasks import create_task_view


def draw_page() -> None:
    """Draw the settings, the comparison of the listed cuts, and the task's details."""
    view = create_task_view(rendering.get_workspace())
    study = view.study
    view.draw_strategy_controls()
    view.draw_strategy_comparison(get_task_presenter(study).build_comparison_section(study, study.listed_outcomes))
    if cost_section := get_task_presenter(study).build_cheapest_section(study, study.listed_outcomes):
        rendering.draw_section(cost_section)
    view.draw_strategy_details()


draw_page()
