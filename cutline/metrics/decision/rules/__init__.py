"""Decision rules, one module for each kind."""

from cutline.metrics.decision.rules.base import (
    GREY,
    PREDICTED_NEGATIVE,
    PREDICTED_POSITIVE,
    UNDECIDED,
    DecisionRule,
    EncodedGroups,
    format_fixed_id,
)
from cutline.metrics.decision.rules.expression import DecisionExpression, DecisionStep
from cutline.metrics.decision.rules.grey_zone import ZONE_DECISIONS, GreyZoneRule
from cutline.metrics.decision.rules.group import GroupRule
from cutline.metrics.decision.rules.predicted_label import PredictedLabelRule
from cutline.metrics.decision.rules.threshold import Rule

__all__ = [
    "GREY",
    "PREDICTED_NEGATIVE",
    "PREDICTED_POSITIVE",
    "UNDECIDED",
    "ZONE_DECISIONS",
    "DecisionExpression",
    "DecisionRule",
    "DecisionStep",
    "EncodedGroups",
    "GreyZoneRule",
    "GroupRule",
    "PredictedLabelRule",
    "Rule",
    "format_fixed_id",
]
