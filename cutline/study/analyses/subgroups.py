"""Subgroup analysis: evaluate the chosen rule in each group, and select a rule for each group separately."""

from typing import override

from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.groups import RowGroups
from cutline.metrics.inference.subgroups import (
    Subgroup,
    SubgroupMetrics,
    compute_subgroup_metrics,
    split_into_groups,
)
from cutline.metrics.strategies.base import Cut
from cutline.study.analyses.base import Analysis
from cutline.study.context import StudyContext
from cutline.tasks import Capability


def evaluate_subgroups(study: StudyContext, cut: Cut) -> SubgroupMetrics:
    """Return the metrics of `cut` in each of the groups that the plan of `study` defines."""
    row_groups = study.get_groups(study.cases, study.plan.group, study.plan.bands)
    groups = study.cache(_split_cases, study.cases, row_groups)
    return study.cache(compute_subgroup_metrics, row_groups.grouping.column, groups, cut, max_entries=4)


def _split_cases(cases: Dataset, row_groups: RowGroups) -> tuple[Subgroup, ...]:
    return split_into_groups(cases, row_groups.codes, row_groups.grouping)


class SubgroupAnalysis(Analysis[SubgroupMetrics | None]):
    """The analysis of the chosen cut's metrics in each subgroup."""

    key, title, option_names = "subgroups", "the subgroups", ("group", "bands")
    required_capabilities = Capability.TWO_CLASSES | Capability.COLUMNS
    unsupported_reasons = frozendict(
        {
            Capability.TWO_CLASSES: "Subgroups are for two classes: take one class against the rest.",
            Capability.COLUMNS: "Four counts have no groups.",
        }
    )

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        study.get_groups(study.cases, study.plan.group, study.plan.bands)

    @override
    def compute_result(self, study: StudyContext) -> SubgroupMetrics | None:
        return evaluate_subgroups(study, study.chosen) if study.chosen else None


SUBGROUPS = SubgroupAnalysis()
