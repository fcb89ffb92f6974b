"""The presenter of predicted labels for several classes."""

from typing import override

from cutline.metrics.classification.registry import MULTICLASS_METRICS
from cutline.metrics.strategies.base import Cut
from cutline.report.document.elements import FlowBox
from cutline.report.tasks.multiclass import sections
from cutline.report.tasks.multiclass.headline import describe_accuracy, format_matrix_headline
from cutline.report.tasks.multiclass.scores import MulticlassPresenter
from cutline.report.tasks.predicted_labels import PredictedLabelPresenter
from cutline.study.context import StudyContext


class MulticlassPredictedLabelPresenter(PredictedLabelPresenter, MulticlassPresenter):
    """The presenter of `MulticlassPredictedLabelTask`."""

    holdout_metrics = (MULTICLASS_METRICS["accuracy"], MULTICLASS_METRICS["macro_f1"])
    panel_template = "explore_multiclass_labels.html"

    @override
    def describe_prediction_columns(self) -> str:
        return f"The prediction is {self.cases.column_options.predicted}."

    @override
    def format_headline(self, cut: Cut) -> str:
        return format_matrix_headline(sections.get_matrix(cut), self.cases.sweep, describe_accuracy)

    @override
    def build_result_boxes(self, cut: Cut) -> list[FlowBox]:
        decided_box, _ = super().build_result_boxes(cut)
        return [decided_box]

    @override
    def describe_index_test(self) -> str:
        return (
            f"We compared the predictions in {self.cases.score_name} with {self.cases.label_name}, over "
            f"{len(self.predictions.class_names)} classes."
        )

    @override
    def build_static_texts(self, study: StudyContext) -> dict[str, str]:
        assert study.chosen
        texts = sections.get_heat_map(study).format_matrix(sections.get_matrix(study.chosen), study.setting)
        return texts | {"headline": self.format_headline(study.chosen)}
