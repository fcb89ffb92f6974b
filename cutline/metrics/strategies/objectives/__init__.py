"""Objectives, one module for each kind. Each selects its own rule and builds its own cut."""

from cutline.metrics.decision.rules.group import quote_group_name
from cutline.metrics.strategies.base import Objective, Strategy
from cutline.metrics.strategies.constraints import Constraint, get_tolerance
from cutline.metrics.strategies.objectives.constrained import ConstrainedObjective
from cutline.metrics.strategies.objectives.fixed_group_thresholds import FixedGroupThresholds
from cutline.metrics.strategies.objectives.grey_zone import GreyZoneObjective
from cutline.metrics.strategies.objectives.guarantee import Guarantee
from cutline.metrics.strategies.objectives.min_cost_grey_zone import MinCostGreyZone
from cutline.metrics.strategies.objectives.per_group import PerGroupObjective
from cutline.metrics.strategies.objectives.threshold import ThresholdObjective

__all__ = [
    "ConstrainedObjective",
    "Constraint",
    "FixedGroupThresholds",
    "GreyZoneObjective",
    "Guarantee",
    "MinCostGreyZone",
    "Objective",
    "PerGroupObjective",
    "Strategy",
    "ThresholdObjective",
    "get_tolerance",
    "quote_group_name",
]
