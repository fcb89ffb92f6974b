"""Recompute options that were derived from one outcome and file when the outcome or the file changes."""

from dataclasses import replace

from cutline.exceptions import quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.study.analyses.score_comparison import MAX_COMPARED_SCORES
from cutline.study.context import StudyContext
from cutline.study.plan import Plan


def recompute_derived_options(study: StudyContext) -> tuple[Plan, list[str]]:
    """Return the plan of `study`, updated for its new outcome or data, and a note for each change."""
    plan, notes = study.plan, []
    directions = {
        score_column: study.cache(
            Dataset.with_score, study.cases, score_column, False, max_entries=MAX_COMPARED_SCORES
        ).sweep.auc
        < 0.5
        for score_column in plan.rivals
    }
    if directions != plan.compared_score_directions:
        plan = plan.with_compared_scores(directions)
        notes.append("Each compared score now runs in its better direction for this outcome.")
    if plan.group and plan.group == plan.label:
        plan = replace(plan, group=None, bands=None)
        notes.append(f"Dropped the subgroups, as {quote_value(plan.label)} is now the true label.")
    return plan, notes
