"""Apply a decision rule to a sweep."""

from dataclasses import replace

from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import DecisionRule, Rule
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.multiclass_cut import MulticlassCut


def evaluate_rule(rule: DecisionRule, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> Cut:
    """Apply `rule` to the cases of `sweep`, and return the cut, whose metrics use `setting`."""
    setting = sweep.adapt_setting(setting)
    unweighted_counts = rule.compute_counts(sweep.unweighted) if sweep.is_weighted else None
    counts = rule.compute_counts(sweep)
    zones = {
        zone: Cut(
            rule,
            counts.zones[zone],
            setting,
            unweighted_counts=unweighted_counts and unweighted_counts.zones[zone],
            moments=moments,
        )
        for zone, moments in rule.compute_zone_moments(sweep).items()
    }
    groups = {
        name: evaluate_rule(rule.get_group_rule(name), group_sweep, replace(setting, prevalence=None))
        for name, group_sweep in rule.split_by_group(sweep).items()
    }
    confusion = rule.build_multiclass_matrix(sweep)
    cut_type = MulticlassCut if confusion else Cut
    return cut_type(
        rule,
        counts,
        setting,
        unweighted_counts=unweighted_counts,
        moments=rule.compute_moments(sweep),
        zones=zones,
        groups=groups,
        confusion=confusion,
    )


def cut_at(sweep: Sweep, threshold: float, setting: Setting = DEFAULT_SETTING) -> Cut:
    """Return the cut of `sweep` at a fixed `threshold`, whose metrics use `setting`."""
    return evaluate_rule(Rule.from_sweep(sweep, threshold), sweep, setting)
