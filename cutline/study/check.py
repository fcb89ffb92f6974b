"""The result types of `cutline check`."""

from dataclasses import dataclass

from cutline.metrics.inference.constraint_tests import ConstraintTest, get_worst_status
from cutline.metrics.strategies.base import Cut
from cutline.study.context import StudyContext


@dataclass(frozen=True)
class ConstraintResult:
    """The test of one constraint on all rows or on one group."""

    group: str | None  # None for all the rows
    threshold_name: str  # "rule out" or "rule in" if the constraint applies to one threshold of a grey zone; else ""
    case_count: int
    constraint_test: ConstraintTest


@dataclass(frozen=True)
class CheckResult:
    """The result of `cutline check`: the evaluated cut and the test of each constraint."""

    study: StudyContext
    cut: Cut
    constraint_results: tuple[ConstraintResult, ...]
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str | None:
        """The worst verdict of all constraint tests, or None if there are no tests."""
        return get_worst_status(result.constraint_test for result in self.constraint_results)
