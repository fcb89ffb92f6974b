"""The presentation of each kind of decision rule, and of the objectives that select it."""

from cutline.metrics.decision.rules import DecisionRule, GreyZoneRule, GroupRule
from cutline.report.rules.base import RulePresenter
from cutline.report.rules.grey_zone import GreyZonePresenter
from cutline.report.rules.group import GroupPresenter

_PRESENTERS = {DecisionRule: RulePresenter(), GreyZoneRule: GreyZonePresenter(), GroupRule: GroupPresenter()}


def get_rule_presenter(rule: DecisionRule) -> RulePresenter:
    """Return the presenter for the class of `rule`, or else for its nearest base class."""
    return next(_PRESENTERS[rule_type] for rule_type in type(rule).__mro__ if rule_type in _PRESENTERS)
