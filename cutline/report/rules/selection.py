"""The Methods sentences on how an objective selected its rule.

The objectives that select one threshold are here. The others are registered in the module of the rule that they select.
"""

from functools import singledispatch

from cutline.metrics.classification.registry import DECIDED_FRACTION
from cutline.metrics.strategies.objectives import ConstrainedObjective, Guarantee, Objective, ThresholdObjective
from cutline.report.document.messages import get_journal_term
from cutline.study.context import StudyContext
from cutline.utils.number_format import format_exact_percent


@singledispatch
def describe_selection(
    objective: Objective | float, study: StudyContext, tie_breaker: str, subject: str = "The threshold"
) -> str:
    """Describe how `objective`, which may be a fixed threshold, selected a rule in `study`.

    `subject` opens the sentence, and `tie_breaker` names what decided between equally good thresholds.
    """
    raise NotImplementedError(f"No Methods sentence is registered for {type(objective).__name__}.")


def describe_training_data(study: StudyContext) -> str:
    """Return the phrase for the cases of `study` on which rules are selected."""
    return "the cases outside the test rows" if study.plan.split else "these data"


def _describe_constraints(objective: ThresholdObjective) -> str:
    return " and ".join(
        f"{get_journal_term(constraint.metric)} of at {'least' if constraint.is_lower_bound else 'most'} "
        f"{constraint.bound_text}"
        for constraint in objective.constraints
    )


@describe_selection.register
def _describe_fixed_threshold(
    threshold: float | int, study: StudyContext, tie_breaker: str, subject: str = "The threshold"
) -> str:
    is_dragged = threshold in study.plan.slider_thresholds
    return f"{subject} was set by the analyst{' with these data in view' if is_dragged else ''}."


@describe_selection.register
def _describe_optimum(
    objective: ConstrainedObjective, study: StudyContext, tie_breaker: str, subject: str = "The threshold"
) -> str:
    if objective.metric is DECIDED_FRACTION and objective.maximize and not objective.constraints:
        return "No case was left undecided."
    constraints_text = f" subject to {_describe_constraints(objective)}" if objective.constraints else ""
    return (
        f"{subject} was chosen on {describe_training_data(study)}, by an exact search of all cut-offs, to "
        f"{'maximise' if objective.maximize else 'minimise'} {get_journal_term(objective.metric)}{constraints_text}; "
        f"ties went to {tie_breaker}."
    )


@describe_selection.register
def _describe_guarantee(
    objective: Guarantee, study: StudyContext, tie_breaker: str, subject: str = "The threshold"
) -> str:
    sample_size_text = ", at a cautious effective sample size," if study.sweep.design else ""
    return (
        f"{subject} was chosen by the binomial order-statistic rule{sample_size_text} to give "
        f"{_describe_constraints(objective)} in future cases from the same population with "
        f"{format_exact_percent(objective.confidence)} confidence."
    )
