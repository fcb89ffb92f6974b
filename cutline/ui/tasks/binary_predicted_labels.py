"""The view of predicted labels for two classes."""

from typing import override

import streamlit as st

from cutline.report.interactive import panel
from cutline.study.compatibility import SCORE_REQUIRED_MESSAGE
from cutline.ui.components import rendering
from cutline.ui.tasks.binary_base import BinaryBaseView


class BinaryPredictedLabelView(BinaryBaseView):
    """A confusion matrix and the settings, beside the metrics."""

    @override
    def draw_explore_panel(self) -> None:
        matrix_column, metrics_column = st.columns(2, gap="large")
        with matrix_column:
            self.draw_matrix()
            self.draw_settings_form()
            rendering.draw_notice(SCORE_REQUIRED_MESSAGE, "note")
        with metrics_column:
            self._draw_panel_half("numbers")

    def draw_matrix(self) -> None:
        """Draw the confusion matrix."""
        self._draw_panel_half("matrix")

    def _draw_panel_half(self, half: str) -> None:
        template, context = panel.select_explore_template(self.study)
        rendering.mount_view(half, rendering.render_template(template, **context | {"visible_parts": [half]}))
