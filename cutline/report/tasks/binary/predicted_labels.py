"""The presenter of predicted labels for two classes."""

from typing import Any, override

import numpy as np

from cutline.metrics.classification.registry import METRICS
from cutline.metrics.decision.rules import PredictedLabelRule
from cutline.report.tasks.binary.scores import BinaryPresenter
from cutline.report.tasks.binary.slider_table import build_metric_columns
from cutline.report.tasks.predicted_labels import PredictedLabelPresenter
from cutline.study.context import StudyContext


class BinaryPredictedLabelPresenter(PredictedLabelPresenter, BinaryPresenter):
    """The presenter of `BinaryPredictedLabelTask`."""

    panel_template = "explore_binary_labels.html"
    score_role = "prediction"

    @override
    def build_direction_warning(self) -> str:
        return ""

    @override
    def describe_index_test(self) -> str:
        return (
            f"We evaluated {self.cases.score_name} as a test for {self.positive_condition}, taking its predictions as "
            "given."
        )

    @override
    def build_static_texts(self, study: StudyContext) -> dict[str, str]:
        stops = np.array([PredictedLabelRule().effective_threshold])
        columns = build_metric_columns(self.cases, study.setting, study.plan.show_intervals, stops, METRICS)
        return {key: text for key, [text] in columns.items()}

    @override
    def build_explore_context(self, study: StudyContext) -> dict[str, Any]:
        return {"visible_parts": ("matrix", "numbers"), "has_count_inputs": False}
