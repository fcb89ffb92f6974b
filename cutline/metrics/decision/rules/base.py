"""The base class of decision rules, and the codes of their decisions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy.typing as npt

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.multiclass_matrix import MulticlassConfusionMatrix
from cutline.metrics.decision.rules.expression import DecisionExpression
from cutline.metrics.inputs.grouping import Grouping
from cutline.pickling import Picklable
from cutline.utils.arrays import Array, Numeric
from cutline.utils.number_format import format_exact

PREDICTED_POSITIVE, PREDICTED_NEGATIVE, GREY, UNDECIDED = 1, 0, 2, -1
type EncodedGroups = tuple[Array, Sequence[str]]  # each row's group code, and the names indexed by code


def format_fixed_id(*thresholds: float) -> str:
    """Return the ID of a cut at fixed `thresholds`. No strategy text has this form, so IDs cannot collide."""
    return f"Fixed at {' and '.join(map(format_exact, thresholds))}"


class DecisionRule(Picklable, ABC):
    """A rule that maps each case to a decision. Each kind is a frozen dataclass in its own module."""

    grouping: Grouping | None = None  # set if a decision depends on the case's group
    has_grey_zone: ClassVar[bool] = False

    @property
    @abstractmethod
    def thresholds(self) -> dict[str, float]:
        """The scores at which the decision changes, by name."""

    @property
    @abstractmethod
    def expression(self) -> DecisionExpression:
        """The decision as plain data."""

    @abstractmethod
    def compute_decisions(self, scores: npt.ArrayLike, groups: EncodedGroups | None = None) -> Array:
        """Return the decision code for each of `scores`, which is `UNDECIDED` for NaN.

        `groups` is required if the rule has a `grouping`, and is otherwise ignored.
        """

    @abstractmethod
    def compute_counts(self, sweep: Sweep) -> Counts:
        """Return the confusion counts on `sweep`, which must have the same score direction as this rule."""

    @abstractmethod
    def compute_moments(self, sweep: Sweep) -> Moments | None:
        """Return the moments of the counts on `sweep`, or None if its cases are neither clustered nor weighted."""

    @abstractmethod
    def format_threshold(self, threshold: float) -> str:
        """Format `threshold`, which need not be this rule's own, on the rule's score scale."""

    @abstractmethod
    def format_saved_text(self) -> str:
        """Return the text that a study file stores: a threshold, or a strategy with fixed thresholds."""

    @abstractmethod
    def to_dict(self) -> dict[str, object]:
        """Return the comparison operator and the thresholds, as the JSON report has them."""

    @cached_property  # unlike a plain property, it can be overridden by a dataclass field
    def threshold(self) -> float:
        """The single threshold, or NaN if the rule has none."""
        return math.nan

    @property
    def cut_id(self) -> str:
        """The identifier of this rule's cut if no strategy selected it."""
        return format_fixed_id(*self.thresholds.values())

    @property
    def cut_name(self) -> str:
        """The display name of this rule's cut if no strategy selected it."""
        return f"Fixed at {' and '.join(map(self.format_threshold, self.thresholds.values()))}"

    def format_rule(self) -> str:
        """Return the full description, which `str()` may truncate."""
        return str(self)

    def get_component(self, threshold_name: str) -> DecisionRule:
        """Return the rule that the constraints on `threshold_name` apply to. The name "" means the whole rule."""
        return self

    def get_group_rule(self, group_name: str) -> DecisionRule:
        """Return the rule that applies to the group `group_name`."""
        return self

    def has_group(self, group_name: str) -> bool:
        """Return whether the group `group_name` has a threshold of its own."""
        return False

    def list_case_thresholds(self, groups: EncodedGroups | None = None) -> list[Numeric]:
        """Return the thresholds that apply to the cases of `groups`: each is a number, or an array by case."""
        return list(self.thresholds.values())

    def split_by_group(self, sweep: Sweep) -> Mapping[str, Sweep]:
        """Return the groups of `sweep` that the rule decides separately, by name."""
        return {}

    def compute_zone_moments(self, sweep: Sweep) -> dict[str, Moments | None]:
        """Return the moments on `sweep` of each of the rule's zones, by name. See `Counts.zones`."""
        return {}

    def build_multiclass_matrix(self, sweep: Sweep) -> MulticlassConfusionMatrix | None:
        """Return the confusion matrix of a multiclass `sweep`, or None for a binary one.

        The cases whose confidence meets the threshold are decided, and the others are undecided.
        """
        return None
