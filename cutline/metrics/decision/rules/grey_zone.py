"""The rule with a grey zone between two thresholds."""

import math
from dataclasses import dataclass
from functools import partial
from typing import override

import numpy as np
import numpy.typing as npt

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules.base import (
    GREY,
    PREDICTED_NEGATIVE,
    PREDICTED_POSITIVE,
    DecisionRule,
    EncodedGroups,
)
from cutline.metrics.decision.rules.expression import DecisionExpression, DecisionStep
from cutline.metrics.decision.rules.threshold import Rule
from cutline.utils.arrays import Array

RULE_OUT, RULE_IN = "rule out", "rule in"  # the names of the thresholds
ZONE_DECISIONS = {"out": PREDICTED_NEGATIVE, "grey": GREY, "in": PREDICTED_POSITIVE}
_NEGATED_OPERATORS = {">=": "<", "<=": ">"}


def format_grey_zone(rule_out_text: str, rule_in_text: str) -> str:
    """Return the strategy syntax of a grey zone whose thresholds are given by `rule_out_text` and `rule_in_text`."""
    return f"{RULE_OUT} {rule_out_text}; {RULE_IN} {rule_in_text}"


@dataclass(frozen=True)
class GreyZoneRule(DecisionRule):
    """A rule with two thresholds and a grey zone between them.

    A case is ruled out if `rule_out` predicts negative, and ruled in if `rule_in` predicts positive. Any other case
    needs another test, and is counted as correctly decided.
    """

    rule_out: Rule
    rule_in: Rule

    has_grey_zone = True

    @property
    @override
    def threshold(self) -> float:
        """The common threshold if the two rules are equal, otherwise NaN."""
        return self.rule_out.threshold if self.rule_out == self.rule_in else math.nan

    @override
    def __str__(self) -> str:
        if self.rule_out == self.rule_in:
            return str(self.rule_in)
        return (
            f"out {_NEGATED_OPERATORS[self.rule_out.comparison_operator]} "
            f"{self.format_threshold(self.rule_out.threshold)}, in {self.rule_in}"
        )

    @override
    def format_threshold(self, threshold: float) -> str:
        return self.rule_out.format_threshold(threshold)

    @property
    @override
    def thresholds(self) -> dict[str, float]:
        return {RULE_OUT: self.rule_out.threshold, RULE_IN: self.rule_in.threshold}

    @override
    def compute_decisions(self, scores: npt.ArrayLike, groups: EncodedGroups | None = None) -> Array:
        rule_out_decisions, rule_in_decisions = (
            self.rule_out.compute_decisions(scores),
            self.rule_in.compute_decisions(scores),
        )
        return np.where(rule_out_decisions == rule_in_decisions, rule_out_decisions, np.int8(GREY))

    @override
    def compute_counts(self, sweep: Sweep) -> Counts:
        return Counts.from_grey_zone(self.rule_out.compute_counts(sweep), self.rule_in.compute_counts(sweep))

    @override
    def compute_moments(self, sweep: Sweep) -> Moments | None:
        def predict_positive(sorted_scores: SortedScores) -> Array:
            decisions = self.compute_decisions(sweep.orient_scores(sorted_scores.values))
            return np.asarray(
                decisions != PREDICTED_NEGATIVE if sorted_scores is sweep.positive else decisions == PREDICTED_POSITIVE
            )

        return sweep.compute_rule_moments(predict_positive)

    @override
    def compute_zone_moments(self, sweep: Sweep) -> dict[str, Moments | None]:
        def is_in_zone(decision: int, sorted_scores: SortedScores) -> Array:
            return np.asarray(self.compute_decisions(sweep.orient_scores(sorted_scores.values)) == decision)

        return {
            zone: sweep.compute_rule_moments(partial(is_in_zone, decision)) for zone, decision in ZONE_DECISIONS.items()
        }

    @override
    def to_dict(self) -> dict[str, object]:
        thresholds = {"rule_out": self.rule_out.threshold, "rule_in": self.rule_in.threshold}
        return {"rule": self.rule_out.comparison_operator, "threshold": self.threshold, **thresholds}

    @override
    def format_saved_text(self) -> str:
        return format_grey_zone(self.rule_out.format_saved_text(), self.rule_in.format_saved_text())

    @override
    def get_component(self, threshold_name: str) -> DecisionRule:
        return {RULE_OUT: self.rule_out, RULE_IN: self.rule_in}.get(threshold_name, self)

    @property
    @override
    def expression(self) -> DecisionExpression:
        steps = (DecisionStep(self.rule_in.threshold, "in"), DecisionStep(self.rule_out.threshold, "grey"))
        return DecisionExpression(steps, "out", "zone")
