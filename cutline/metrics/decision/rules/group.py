"""The rule with a threshold for each group."""

import json
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import override

import numpy as np
import numpy.typing as npt

from cutline.exceptions import InputError, quote_value
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.sorted_scores import SortedScores
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules.base import (
    PREDICTED_POSITIVE,
    DecisionRule,
    EncodedGroups,
)
from cutline.metrics.decision.rules.expression import DecisionExpression, DecisionStep
from cutline.metrics.decision.rules.threshold import Rule, apply_threshold
from cutline.metrics.inputs.grouping import Grouping
from cutline.metrics.inputs.labels import normalize_group_name
from cutline.utils.arrays import Array, Numeric
from cutline.utils.number_format import format_exact

_MAX_DISPLAYED_GROUPS = 4


def quote_group_name(name: str) -> str:
    """Return `name`, as a JSON string if it contains a delimiter of the strategy syntax."""
    return json.dumps(name, ensure_ascii=False) if re.search('[;:="]', name) else name


def format_group_thresholds(group_thresholds: Iterable[tuple[str, float]], fallback: float) -> str:
    """Return the strategy syntax for the (name, threshold) pairs `group_thresholds` and the `fallback` threshold."""
    assignments = "".join(
        f"{quote_group_name(name)} = {format_exact(threshold)}; " for name, threshold in group_thresholds
    )
    return f"per group {assignments}else {format_exact(fallback)}"


@dataclass(frozen=True)
class GroupRule(DecisionRule):
    """A rule with a threshold for each listed group. Any other group, new or blank too, uses `fallback`."""

    grouping: Grouping = field()  # `field()` removes the inherited default
    group_thresholds: tuple[tuple[str, float], ...]
    fallback: Rule

    @override
    def __str__(self) -> str:
        return self._format_groups(_MAX_DISPLAYED_GROUPS)

    @override
    def format_rule(self) -> str:
        return self._format_groups(len(self.group_thresholds))

    def _format_groups(self, max_groups: int) -> str:
        """Return the rule as text, listing at most `max_groups` groups."""
        group_texts = [
            f"{self.format_threshold(threshold)} for {self.grouping.column} {name}"
            for name, threshold in self.group_thresholds[:max_groups]
        ]
        group_texts += ["…"] if len(self.group_thresholds) > len(group_texts) else []
        fallback_text = (
            f"{'else ' if group_texts else ''}{self.format_threshold(self.fallback.threshold)} "
            f"{self.fallback.scale.unit}".strip()
        )
        return f"{self.fallback.comparison_operator} {', '.join([*group_texts, fallback_text])}"

    @override
    def format_threshold(self, threshold: float) -> str:
        return self.fallback.format_threshold(threshold)

    @property
    @override
    def thresholds(self) -> dict[str, float]:
        return {**dict(self.group_thresholds), "(any other)": self.fallback.threshold}

    @cached_property
    def _step(self) -> DecisionStep:
        return DecisionStep(self.fallback.threshold, True, self.grouping, self.group_thresholds)

    @property
    @override
    def expression(self) -> DecisionExpression:
        return DecisionExpression((self._step,))

    @override
    def has_group(self, group_name: str) -> bool:
        return normalize_group_name(group_name) in self._step.thresholds_by_key

    @override
    def get_group_rule(self, group_name: str) -> Rule:
        return replace(self.fallback, threshold=self._step.get_threshold(group_name))

    @override
    def split_by_group(self, sweep: Sweep) -> Mapping[str, Sweep]:
        return sweep.groups

    @override
    def list_case_thresholds(self, groups: EncodedGroups | None = None) -> list[Numeric]:
        if groups is None:
            raise InputError(f"This rule needs each case's {quote_value(self.grouping.column)} as well as its score.")
        codes, names = groups
        return [np.array([self._step.get_threshold(name) for name in names])[codes]]

    @override
    def compute_decisions(self, scores: npt.ArrayLike, groups: EncodedGroups | None = None) -> Array:
        [thresholds] = self.list_case_thresholds(groups)
        return apply_threshold(scores, self.fallback.comparison_operator, thresholds)

    @override
    def compute_counts(self, sweep: Sweep) -> Counts:
        return reduce(
            operator.add,
            (self.get_group_rule(name).compute_counts(group_sweep) for name, group_sweep in sweep.groups.items()),
        )

    @override
    def compute_moments(self, sweep: Sweep) -> Moments | None:

        def predict_positive(sorted_scores: SortedScores) -> Array:
            groups = (np.asarray(sorted_scores.row_attributes.groups), sweep.required_grouping.names)
            return np.asarray(
                self.compute_decisions(sweep.orient_scores(sorted_scores.values), groups) == PREDICTED_POSITIVE
            )

        return sweep.compute_rule_moments(predict_positive)

    @override
    def to_dict(self) -> dict[str, object]:
        return {
            "rule": self.fallback.comparison_operator,
            "threshold": self.threshold,
            "fallback": self.fallback.threshold,
        }

    @override
    def format_saved_text(self) -> str:
        if not self.group_thresholds:
            return self.fallback.format_saved_text()
        return format_group_thresholds(self.group_thresholds, self.fallback.threshold)

    def describe_fallback(self) -> str:
        """Return a sentence that says which cases use the fallback threshold."""
        return f"A case whose {self.grouping.column} is missing or new gets {self.fallback}."
