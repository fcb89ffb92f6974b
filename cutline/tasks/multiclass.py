"""Tasks in which each case is predicted to be one of several classes."""

from dataclasses import replace
from typing import override

from cutline.metrics.classification.settings import Costs, Setting
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.strategies.base import Strategy
from cutline.metrics.strategies.presets import DEFAULT_MULTICLASS_STRATEGIES
from cutline.tasks.base import Capability, PredictedLabelTask, ScoreTask, Task
from cutline.utils.cache import ResultCache


class _MulticlassBase(Task):
    @override
    def adapt_setting(self, binary_setting: Setting, wrong_cost: float | None, grey_cost: float | None) -> Setting:
        # The binary costs, the amounts and the prevalence apply only to a one-vs-rest view.
        costs = None if wrong_cost is None else Costs(wrong=wrong_cost, grey=grey_cost)
        return replace(binary_setting, costs=costs, prevalence=None, has_amounts=False, many_classes=True)

    @override
    def estimate_auc(self, cases: LabeledScores, cache: ResultCache) -> AucEstimate:
        assert cases.predictions
        return cases.predictions.macro_auc


class MulticlassTask(_MulticlassBase, ScoreTask):
    """A predicted class with a confidence. A case whose confidence is below the threshold stays undecided."""

    capabilities = Capability.SCORE | Capability.COLUMNS | Capability.SINGLE_ROWS
    default_strategies = DEFAULT_MULTICLASS_STRATEGIES

    @override
    def supports_strategy(self, strategy: Strategy) -> bool:
        return strategy.objective.supports_multiclass


class MulticlassPredictedLabelTask(_MulticlassBase, PredictedLabelTask):
    """Predicted labels for several classes, with no confidence."""

    capabilities = Capability.COLUMNS | Capability.SINGLE_ROWS
