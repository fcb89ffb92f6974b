"""The view of predicted labels for several classes."""

from typing import override

from cutline.report.sections import overview
from cutline.ui.components import rendering, widgets
from cutline.ui.tasks.multiclass_base import MulticlassBaseView


class MulticlassPredictedLabelView(MulticlassBaseView):
    """A confusion matrix without a slider, followed by the settings and the metrics."""

    @override
    def draw_explore_panel(self) -> None:
        self.draw_matrix_panel()
        self.draw_settings_form()

    @override
    def draw_explore_details(self) -> None:
        super().draw_explore_details()
        widgets.draw_expander("Metrics", self._draw_metrics)

    def _draw_metrics(self) -> None:
        section = overview.build_metrics_section(self.study, self.study.reported_cuts)
        rendering.draw_section(section, show_title=False, class_names=self.study.cases.class_names)
