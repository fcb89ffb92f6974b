"""Sections that compare strategies for two classes: their counts, trade-offs, and the cheapest by cost ratio."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import METRICS
from cutline.metrics.strategies.base import Cut, StrategyOutcome, filter_feasible
from cutline.metrics.strategies.objectives.constrained import NEAR_OPTIMAL_TOLERANCE
from cutline.metrics.strategies.tradeoffs import find_optimal_cost_ratio_ranges
from cutline.report.document import messages
from cutline.report.document.elements import (
    RESTATED_MARKER,
    Cell,
    ReportTable,
    Row,
    Section,
    build_strategy_cell,
    format_grey_count,
)
from cutline.report.rules import get_rule_presenter
from cutline.study.context import StudyContext
from cutline.study.plan import CONSTANT_POLICIES
from cutline.utils.number_format import format_count, format_exact_percent, format_money, format_significant


@dataclass(frozen=True)
class Alternative:
    """A named option in a comparison: a feasible cut, or a policy that ignores the score."""

    name: str
    counts: Counts  # in the sample, before any restatement for another prevalence


def _scale_to_study(study: StudyContext, counts: Counts) -> Counts:
    """Return `counts` at the study's class sizes. Only a pinned matrix can have other sizes."""
    if not study.plan.matrix:
        return counts
    return counts.scale_classes(study.sweep.positives / counts.positives, study.sweep.negatives / counts.negatives)


def build_alternatives(study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> dict[str, Alternative]:
    """Return the feasible cuts in `outcomes` and the two constant policies for `study`, keyed by ID.

    A cut whose name is not unique gets its letter as a suffix.
    """
    cuts = {cut.id: (letter, cut) for letter, cut in outcomes.items() if isinstance(cut, Cut)}
    name_counts = Counter([*(cut.name for _, cut in cuts.values()), *CONSTANT_POLICIES])
    baseline_counts = study.sweep.baselines
    return {
        cut_id: Alternative(
            cut.name if name_counts[cut.name] == 1 else f"{cut.name} ({letter})", _scale_to_study(study, cut.counts)
        )
        for cut_id, (letter, cut) in cuts.items()
    } | {name: Alternative(name, baseline_counts[baseline_key]) for name, baseline_key in CONSTANT_POLICIES.items()}


def scale_for_display(study: StudyContext, counts: Counts) -> Counts:
    """Return `counts` restated for the prevalence of `study`, and scaled to `per` cases if its plan sets that."""
    return counts.with_prevalence(study.setting.prevalence).scale_to_total(study.plan.per or counts.total)


def describe_population(study: StudyContext) -> str:
    """Return the caption that says which population the displayed counts of `study` refer to."""
    population_size, prevalence = study.plan.per, study.setting.prevalence
    text = f"Per {population_size:,} people" if population_size else f"Among all {study.sweep.unweighted.total:,} cases"
    if study.plan.pinned:
        text += ", with each pinned matrix scaled to these classes' sizes"
    if study.sweep.is_weighted:
        text += ", weighted" if population_size else f", weighted to {format_count(study.sweep.total)}"
    return text + (f", restated for a prevalence of {format_exact_percent(prevalence)}" if prevalence else "")


def describe_alternative_tradeoff(study: StudyContext, first: Alternative, second: Alternative) -> str:
    """Describe the trade-off between the alternatives `first` and `second`, in the displayed counts of `study`."""
    named_counts = [(alternative.name, scale_for_display(study, alternative.counts)) for alternative in (first, second)]
    return messages.describe_tradeoff(named_counts[0], named_counts[1], study.cases.class_names, study.setting)


def get_tradeoff_keys(study: StudyContext, alternatives_by_key: Mapping[str, Alternative]) -> tuple[str, ...]:
    """Return the two keys of `alternatives_by_key` that the plan of `study` selects, or else the first two."""
    return (
        study.plan.trade
        if study.plan.trade and set(study.plan.trade) <= alternatives_by_key.keys()
        else tuple(alternatives_by_key)[:2]
    )


def build_comparison_section(
    study: StudyContext, outcomes: Mapping[str, StrategyOutcome], build_notes: Callable[[StrategyOutcome], list[str]]
) -> Section:
    """Build the section that compares `outcomes`, keyed by letter, in the displayed counts of `study`.

    `build_notes` returns the notes under an outcome's row.
    """
    setting = study.setting
    alternatives_by_key = build_alternatives(study, outcomes)

    def has_comparable_cost(counts: Counts) -> bool:
        """Return whether `counts` has a cost to compare.

        The cost of a grey zone is excluded, because it assumes a perfect second test.
        """
        return bool(setting.costs and not counts.grey_count)

    costs = [
        METRICS["cost"](alternative.counts, setting)
        for alternative in alternatives_by_key.values()
        if has_comparable_cost(alternative.counts)
    ]
    strategy_metric_keys = {metric.key for strategy in study.plan.strategies for metric in strategy.objective.metrics}
    has_flagged_column = bool(strategy_metric_keys & {"flagged", "flagged_share"})
    has_grey = any(alternative.counts.grey for alternative in alternatives_by_key.values())

    def build_value_cells(counts: Counts) -> list[Cell | str]:
        display_counts = scale_for_display(study, counts)
        cells: list[Cell | str] = [
            Cell("", icons=display_counts),
            Cell(
                format_count(display_counts.score_only_cells["tp"]),
                format_grey_count(display_counts, "tp"),
                is_detail_required=True,
            ),
            format_count(display_counts.fn),
            format_count(display_counts.fp),
        ]
        cells += [format_count(display_counts.grey_count) if display_counts.grey else ""] if has_grey else []
        cells += [format_count(display_counts.predicted_positives)] if has_flagged_column else []
        if not costs:
            return cells
        cost = METRICS["cost"](counts, setting)
        return [
            *cells,
            Cell(
                format_money(cost * display_counts.total / counts.total, setting.currency),
                is_best=has_comparable_cost(counts) and cost <= min(costs),
            ),
        ]

    def build_row(letter: str, outcome: StrategyOutcome) -> Row:
        name_cell, notes = build_strategy_cell(letter, outcome), build_notes(outcome)
        if not isinstance(outcome, Cut):
            return Row([name_cell, "impossible"], notes, outcome.id)
        rule_cell = get_rule_presenter(outcome.rule).build_rule_cell(outcome)
        return Row(
            [name_cell, rule_cell, *build_value_cells(alternatives_by_key[outcome.id].counts)], notes, outcome.id
        )

    rows = [build_row(letter, outcome) for letter, outcome in outcomes.items()]
    rows += [
        Row([name, "", *build_value_cells(alternatives_by_key[name].counts)], is_muted=True)
        for name in CONSTANT_POLICIES
    ]
    count_headings = [
        "Found",
        "Missed",
        "False alarms",
        *(["Grey"] if has_grey else []),
        *(["Flagged"] if has_flagged_column else []),
        *(["Cost"] if costs else []),
    ]
    threshold_help = f"Under it: the span of thresholds within {NEAR_OPTIMAL_TOLERANCE:.0%} of the best value."
    header: list[Cell | str] = [
        "Strategy",
        Cell("Threshold", f"within {NEAR_OPTIMAL_TOLERANCE:.0%} of best", threshold_help),
        Cell("", icons=Counts(0, 0, 0, 0, grey=(0, 0) if has_grey else None)),
        *(name + RESTATED_MARKER if setting.prevalence else name for name in count_headings),
    ]
    lead = describe_alternative_tradeoff(
        study, *(alternatives_by_key[key] for key in get_tradeoff_keys(study, alternatives_by_key))
    )
    tables = [
        ReportTable(header, rows, describe_population(study)),
        *filter(None, map(build_breakdown_table, filter_feasible(outcomes.values()))),
    ]
    return Section("Strategies side by side", lead, tables, messages.build_restated_notes(setting))


def build_breakdown_table(cut: Cut) -> ReportTable | None:
    """Build a table of the zones or groups of `cut` with 95% intervals, or return None if it has neither."""
    return get_rule_presenter(cut.rule).build_breakdown_table(cut)


def _format_ratio_range(low: float, high: float) -> str:
    if math.isinf(high):
        return f"more than {format_significant(low)}" if low else "any number of"
    return f"{format_significant(low)} to {format_significant(high)}" if low else f"up to {format_significant(high)}"


def build_cheapest_section(study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section | None:
    """Build the section that shows which of `outcomes` is cheapest in each range of cost ratios.

    Return None if the costs of `study` vary from case to case.
    """
    if study.setting.costs and study.setting.costs.percentage_cells:
        return None
    candidates = [
        alternative for alternative in build_alternatives(study, outcomes).values() if not alternative.counts.grey_count
    ]
    ratio_ranges = find_optimal_cost_ratio_ranges(
        [alternative.counts.with_prevalence(study.setting.prevalence) for alternative in candidates]
    )
    miss_text, false_alarm_text = messages.describe_error_costs(study.setting)
    rows = [
        Row([candidates[index].name, f"{_format_ratio_range(low, high)} {false_alarm_text}"])
        for index, low, high in ratio_ranges
    ]
    has_grey = any(cut.counts.grey_count for cut in filter_feasible(outcomes.values()))
    notes = ["A grey zone does not compete, as its cost assumes a perfect second test."] if has_grey else []
    return Section(
        "Which is cheapest?",
        tables=[ReportTable(["Cheapest", f"When {miss_text} costs as much as"], rows)],
        notes=notes,
    )
