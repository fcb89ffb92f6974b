"""The base class of tasks, and the capabilities that a task can have."""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, override

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import PredictedLabelRule
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.strategies.base import Cut, Strategy
from cutline.metrics.strategies.evaluation import cut_at, evaluate_rule
from cutline.utils.cache import ResultCache

type NamedMatrices = Sequence[tuple[str, Counts]]


class Capability(enum.Flag):
    """Something that a dataset provides, and that an analysis or a page can require."""

    NONE = 0
    SCORE = enum.auto()  # a threshold can be moved
    TWO_CLASSES = enum.auto()  # there is one positive and one negative class
    COLUMNS = enum.auto()  # the data is a table, so it can have groups, a split and other columns
    SINGLE_ROWS = enum.auto()  # each row is in memory, not aggregated into bins or counts


class Task(ABC):
    """A kind of classification problem. It is selected once, when the data is loaded, and holds no data."""

    capabilities: ClassVar[Capability]
    default_strategies: ClassVar[tuple[Strategy, ...]] = ()  # for a plan that specifies no cut

    def supports(self, capability: Capability) -> bool:
        """Return whether this task has every flag in `capability`."""
        return capability in self.capabilities

    def supports_strategy(self, strategy: Strategy) -> bool:
        """Return whether `strategy` can select a rule for this task, given the costs that it needs."""
        return False

    def adapt_setting(self, binary_setting: Setting, wrong_cost: float | None, grey_cost: float | None) -> Setting:
        """Return the setting for this task, from `binary_setting` and the multiclass `wrong_cost` and `grey_cost`."""
        return binary_setting

    def estimate_sweep_auc(self, sweep: Sweep, cache: ResultCache) -> AucEstimate:
        """Return the AUC of `sweep`, stored in `cache`. It is NaN unless one score separates two classes."""
        return AucEstimate(math.nan)

    def estimate_auc(self, cases: LabeledScores, cache: ResultCache) -> AucEstimate:
        """Return the AUC that summarizes `cases`, stored in `cache`."""
        return self.estimate_sweep_auc(cases.sweep, cache)

    @abstractmethod
    def build_fixed_cuts(
        self, cases: LabeledScores, setting: Setting, thresholds: Sequence[float], matrices: NamedMatrices
    ) -> list[Cut]:
        """Return the cuts of `cases` under `setting` that no strategy selects, from `thresholds` or `matrices`."""


class ScoreTask(Task):
    """A task whose predictions come from a threshold on a score."""

    @override
    def build_fixed_cuts(
        self, cases: LabeledScores, setting: Setting, thresholds: Sequence[float], matrices: NamedMatrices
    ) -> list[Cut]:
        return [cut_at(cases.sweep, threshold, setting) for threshold in thresholds]


class PredictedLabelTask(Task):
    """A task whose predictions are final, so that its only cut is the data's own."""

    @override
    def build_fixed_cuts(
        self, cases: LabeledScores, setting: Setting, thresholds: Sequence[float], matrices: NamedMatrices
    ) -> list[Cut]:
        return [evaluate_rule(PredictedLabelRule(name=cases.score_name), cases.sweep, setting)]
