"""The rule stored in a study file: its numeric thresholds, and the constraints that it was selected to meet."""

from dataclasses import dataclass

from cutline.study.context import StudyContext


@dataclass(frozen=True)
class SavedRule:
    """A study's chosen rule as plain data, stored under the study file's "locked" key."""

    rule_text: str  # a threshold, or the text of a strategy that specifies its thresholds
    constraints: dict[str, list[str]]  # keyed by threshold name ("rule out", "rule in"), or "" for the whole rule
    case_count: float  # the sample size that constraints on counts refer to


def build_saved_rule(study: StudyContext) -> SavedRule | None:
    """Return the chosen rule of `study` with its constraints, or None if there is no score or no chosen cut."""
    if not ((cut := study.chosen) and cut.rule.thresholds):
        return None
    constraints_by_threshold = cut.strategy.objective.constraints_by_threshold if cut.strategy else {}
    constraint_texts = {
        name: list(map(str, constraints)) for name, constraints in constraints_by_threshold.items() if constraints
    }
    return SavedRule(cut.rule.format_saved_text(), constraint_texts, float(cut.cells.total))
