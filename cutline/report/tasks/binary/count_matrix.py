"""The presenter of a confusion matrix that was entered as four counts."""

from collections.abc import Iterable, Sequence
from typing import Any, override

from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.strategies.base import Cut
from cutline.report.tasks.binary.predicted_labels import BinaryPredictedLabelPresenter
from cutline.study.context import StudyContext


class CountMatrixPresenter(BinaryPredictedLabelPresenter):
    """The presenter of `CountMatrixTask`. Its pins are other matrices, which can have other class sizes."""

    pinned_title = "Pinned matrices"

    @override
    def describe_subject(self) -> str:
        return "four counts"

    @override
    def format_title(self) -> str:
        return f"Study of {self.describe_subject()}"

    @override
    def describe_columns(self) -> str:
        return "The matrix was typed as four counts."

    @override
    def describe_rule(self, cut: Cut) -> str:
        return cut.name

    @override
    def has_different_class_sizes(self, cuts: Iterable[Cut]) -> bool:
        return len({(cut.counts.positives, cut.counts.negatives) for cut in cuts}) > 1

    @override
    def label_pinned_cuts(self, cuts: Sequence[Cut]) -> list[tuple[str, str]]:
        return [("As typed", ""), *((f"Pin {index}", cut.id) for index, cut in enumerate(cuts[1:], 1))]

    @override
    def describe_index_test(self) -> str:
        return "We analysed a two-by-two table of counts."

    @override
    def format_rule_phrase(self, rule: DecisionRule) -> str:
        return "test"

    @override
    def build_explore_context(self, study: StudyContext) -> dict[str, Any]:
        return super().build_explore_context(study) | {"has_count_inputs": True}
