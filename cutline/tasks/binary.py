"""Tasks with a positive and a negative class."""

from collections.abc import Sequence
from typing import override

from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import PredictedLabelRule
from cutline.metrics.inference.delong import AucEstimate, auc_interval
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.strategies.base import Cut, Strategy
from cutline.metrics.strategies.presets import DEFAULT_STRATEGIES
from cutline.tasks.base import Capability, NamedMatrices, PredictedLabelTask, ScoreTask
from cutline.utils.cache import ResultCache


class BinaryTask(ScoreTask):
    """One score that separates two classes."""

    capabilities = Capability.SCORE | Capability.TWO_CLASSES | Capability.COLUMNS | Capability.SINGLE_ROWS
    default_strategies = DEFAULT_STRATEGIES

    @override
    def supports_strategy(self, strategy: Strategy) -> bool:
        return strategy.objective.supports_binary

    @override
    def estimate_sweep_auc(self, sweep: Sweep, cache: ResultCache) -> AucEstimate:
        return cache(auc_interval, sweep, max_entries=4)


class BinaryPredictedLabelTask(PredictedLabelTask):
    """Predicted labels for two classes, with no score."""

    capabilities = Capability.TWO_CLASSES | Capability.COLUMNS | Capability.SINGLE_ROWS


class CountMatrixTask(BinaryPredictedLabelTask):
    """The four counts of a confusion matrix, entered in place of a file."""

    capabilities = Capability.TWO_CLASSES

    @override
    def build_fixed_cuts(
        self, cases: LabeledScores, setting: Setting, thresholds: Sequence[float], matrices: NamedMatrices
    ) -> list[Cut]:
        return [Cut(PredictedLabelRule(name=name), counts, setting) for name, counts in matrices]
