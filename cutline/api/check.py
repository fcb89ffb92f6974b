"""`cutline check`: test whether a saved rule still meets its constraints on new data, without reselecting it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cutline.api.loading import open_study, parse_saved_plan
from cutline.api.study import Study
from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.detection.row_ambiguities import is_model_column
from cutline.io.sources.base import FileSource
from cutline.io.tables.row_filter import split_condition
from cutline.metrics.classification.registry import GREY_COUNT, GREY_FRACTION, list_available_metrics
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.constraint_tests import (
    INCONCLUSIVE,
    Requirement,
    evaluate_constraints,
)
from cutline.metrics.inference.excluded_cases import UnresolvedCases
from cutline.metrics.strategies.base import Cut
from cutline.metrics.strategies.objectives import Constraint
from cutline.metrics.strategies.objectives.per_group import adapt_setting_to_group
from cutline.metrics.strategies.parser import parse_constraint
from cutline.report.document.messages import build_unused_setting_notes
from cutline.study import study_file
from cutline.study.analyses import ANALYSES
from cutline.study.analyses.subgroups import SUBGROUPS
from cutline.study.check import CheckResult, ConstraintResult
from cutline.study.plan import Plan
from cutline.study.saved_rule import SavedRule, build_saved_rule
from cutline.tasks import Capability

UNUSED_OPTIONS = (
    *(
        "per",
        "dialect",
        "show_intervals",
        "seed",
        "all_metrics",
        "suggested",
        "prespecified",
        "picked_from",
        "slider",
        "slider_strategy",
        "rule_in",
        "chosen",
        "trade",
    ),
    *(name for analysis in ANALYSES if analysis is not SUBGROUPS for name in analysis.option_names),
)


def _load_saved_rule(study_path: Path) -> SavedRule | None:
    """Return the rule stored in the study file at `study_path`, or None for predicted labels.

    An older study file has no "locked" key. Its rule is recomputed from the data file in the same directory.
    """
    saved_study = study_file.parse_study(FileSource.from_path(study_path))
    if saved_study.saved_rule or saved_study.options.get("predicted"):
        return saved_study.saved_rule
    if not saved_study.data.find_in_directory(study_path.parent):
        raise InputError(
            f"{quote_value(study_path.name)} holds no locked rule, and its data, "
            f"{quote_value(saved_study.data.name)}, is missing or has "
            "changed. Save it again from its data, or give --at."
        )
    return build_saved_rule(open_study(study_path, {}))


def _check_saved_filter(study: Study) -> None:
    """Raise `AmbiguousInputError` if the `where` filter saved in `study` excludes rows.

    A filter on a past period would otherwise silently exclude all the new rows.
    """
    table, conditions = study.cases.table, study.plan.where
    unfiltered_table = table.original_table
    if table.filter_exclusions and not all(
        is_model_column(unfiltered_table, split_condition(condition, unfiltered_table)[0]) for condition in conditions
    ):
        raise AmbiguousInputError(
            f"The study uses only the rows with {join_truncated(list(map(quote_value, conditions)))}, and this "
            f"file has others. "
            "Which rows are to be checked?",
            "where",
            [SuggestedFix("The same", {"where": conditions}), SuggestedFix("All rows", {"where": ("",)})],
        )


def _open_study_for_check(
    data: Any, options: Mapping[str, Any], study_path: Path | None
) -> tuple[Study, SavedRule | None]:
    if any(not strategy.has_fixed_threshold for strategy in options.get("strategy", ())):
        raise InputError("A check chooses nothing. Save the strategy's rule with report --save, and give that study.")
    if len([*options.get("at", ()), *options.get("strategy", ())]) > 1:
        raise InputError("A check tests one rule. Give only one --at or --strategy.")
    if options.get("rivals"):
        raise InputError("A check tests one score. Give only one --score.")
    saved_rule = _load_saved_rule(study_path) if study_path else None
    plan_values = Plan().get_values("at", "strategy", *UNUSED_OPTIONS) | dict(options)
    # Pass the saved groups as explicit options, so that a mismatch with the data raises instead of dropping them.
    if study_path and not options.keys() & {"group", "bands"}:
        saved_plan = parse_saved_plan(study_file.parse_study(FileSource.from_path(study_path)), study_path.name)
        column, bands = (saved_plan.group, saved_plan.bands) if saved_plan.group else saved_plan.rule_grouping
        plan_values |= {"group": column, "bands": bands} if column else {}
    if saved_rule and not (plan_values["at"] or plan_values["strategy"]):
        if "lower_is_positive" in options:
            raise InputError("--lower-is-positive cannot change the direction of the study's rule. Give --at too.")
        plan_values |= Plan.parse_options(
            {"strategy" if saved_rule.rule_text.startswith(("rule", "per")) else "at": saved_rule.rule_text}
        )
    study = open_study(data, plan_values, study_path)
    if "where" not in options:
        _check_saved_filter(study)
    if study.cases.supports(Capability.SCORE) and not study.plan.has_explicit_cut:
        raise InputError("Give the rule to check: a study file with --study, or a threshold with --at.")
    return study, saved_rule


def _resolve_constraints(
    requirements: Sequence[str], saved_rule: SavedRule | None, study: Study
) -> list[tuple[str, Constraint]]:
    """Return (threshold name, constraint) pairs parsed from `requirements`, or else from `saved_rule`.

    Saved constraints on counts are scaled to the size of the dataset in `study`.
    """
    if requirements:
        return [("", parse_constraint(clause)) for text in requirements for clause in text.casefold().split(" and ")]
    if not (saved_rule and saved_rule.constraints):
        raise InputError('Say what the rule must meet, as in --require "recall >= 80%".')
    saved_constraints = (
        (threshold_name, parse_constraint(text))
        for threshold_name, constraint_texts in saved_rule.constraints.items()
        for text in constraint_texts
    )
    return [
        (threshold_name, saved_constraint.scale_to_fraction(study.sweep.total / saved_rule.case_count))
        for threshold_name, saved_constraint in saved_constraints
    ]


def _iter_subsets(study: Study) -> Iterator[tuple[str | None, Sweep, UnresolvedCases | None]]:
    """Yield (name, sweep, unresolved cases) for all rows (name None), then each group, even an empty one."""
    yield None, study.sweep, study.cases.select_unresolved()
    column, bands = (study.plan.group, study.plan.bands) if study.plan.group else study.plan.rule_grouping
    if column:
        groups = study.get_groups(study.cases, column, bands)
        for group_code in np.unique(groups.codes):
            row_mask = groups.codes == group_code
            yield (
                groups.grouping.names[group_code],
                study.cases.build_sweep(row_mask),
                study.cases.select_unresolved(row_mask),
            )


def run_check(
    data: Any, options: Mapping[str, Any], study_path: Path | None, requirements: Sequence[str]
) -> CheckResult:
    """Test a fixed rule on `data` against `requirements`, on all rows and in each of the plan's groups.

    The rule comes from the plan values in `options` or from the study file at `study_path`. If `requirements` is empty,
    the constraints saved with the rule are tested.
    """
    study, saved_rule = _open_study_for_check(data, options, study_path)
    if not (cut := study.chosen):
        raise InputError(
            next(outcome.reason for outcome in study.listed_outcomes.values() if not isinstance(outcome, Cut))
        )
    constraints = _resolve_constraints(requirements, saved_rule, study)
    grey_metrics = (GREY_COUNT, GREY_FRACTION) if cut.rule.has_grey_zone else ()
    available_metric_keys = {metric.key for metric in (*list_available_metrics(study.setting), *grey_metrics)}
    for _, constraint in constraints:
        if constraint.metric.key not in available_metric_keys:
            raise InputError(
                f"{constraint.metric.name} cannot be checked here: it needs costs, or another kind of rule."
            )
        if constraint.metric.uses_amounts(study.setting) or (grey_metrics and constraint.metric.needs_costs):
            raise InputError(
                f"{constraint.metric.name} has no bound here, so it cannot be checked. Require a share of cases."
            )
    test_labels, test_inputs = [], []
    for group_name, sweep, unresolved in _iter_subsets(study):
        setting = (
            adapt_setting_to_group(study.setting, study.sweep, sweep)
            if sweep.has_both_classes
            else replace(study.setting, prevalence=None)
        )
        for threshold_name, constraint in constraints:
            test_labels.append((group_name, threshold_name, sweep.unweighted.total))
            scaled_constraint = constraint.scale_to_fraction(sweep.total / study.sweep.total)
            test_inputs.append(
                Requirement(scaled_constraint, cut.rule.get_component(threshold_name), sweep, setting, unresolved)
            )
    results = [
        ConstraintResult(
            group_name,
            threshold_name,
            case_count,
            constraint_test if case_count else replace(constraint_test, status=INCONCLUSIVE, reason=""),
        )
        for (group_name, threshold_name, case_count), constraint_test in zip(
            test_labels, evaluate_constraints(test_inputs), strict=True
        )
    ]
    notes = list(dict.fromkeys(result.constraint_test.reason for result in results if result.constraint_test.reason))
    notes += build_unused_setting_notes(study.setting, study.plan.binary_setting)
    if study.cases.supports(Capability.TWO_CLASSES) and not (
        cut.cells.predicted_positives and cut.cells.predicted_negatives
    ):
        notes.append("The rule treats every case alike. The scores may be on another scale.")
    return CheckResult(study, cut, tuple(results), tuple(notes))
