"""What the presenters of data without a score have in common."""

from abc import abstractmethod
from typing import Any, override

from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.strategies.base import Cut
from cutline.report.document.elements import Section
from cutline.report.document.json_records import JsonObject
from cutline.report.tasks.base import TaskPresenter
from cutline.study.compatibility import SCORE_REQUIRED_MESSAGE
from cutline.study.context import StudyContext


class PredictedLabelPresenter(TaskPresenter):
    """A mixin that removes the parts of a presenter that need a threshold. It must come first among the bases."""

    rule_heading = "Prediction"
    deferred_case_name = ""

    @abstractmethod
    def build_static_texts(self, study: StudyContext) -> dict[str, str]:
        """Return the panel's display texts for `study`, keyed like the columns of a slider table."""

    @override
    def describe_auc(self, study: StudyContext) -> str:
        return SCORE_REQUIRED_MESSAGE

    @override
    def describe_rule(self, cut: Cut) -> str:
        return f"{self.cases.score_name} against {self.cases.label_name}"

    @override
    def describe_strategy(self, cut: Cut) -> str:
        return ""

    @override
    def build_flow_legend(self, cut: Cut) -> list[str]:
        return []

    @override
    def build_strategy_sections(self, study: StudyContext) -> list[Section]:
        return self.build_comparison_sections(study) if study.setting.costs else []

    @override
    def format_rule_phrase(self, rule: DecisionRule) -> str:
        return "model"

    @override
    def serialize_average_precision(self) -> JsonObject:
        return super().serialize_average_precision() | {"value": None}

    @override
    def format_decision_rule(self, rule: DecisionRule) -> str:
        return "as predicted"

    @override
    def build_panel_context(self, study: StudyContext) -> dict[str, Any]:
        return {"static_texts": self.build_static_texts(study), "score_required_message": SCORE_REQUIRED_MESSAGE}
