"""Cutline: choose a decision threshold and evaluate its costs. docs/library.md describes the exported names."""

from typing import TYPE_CHECKING, Any

from cutline import metrics
from cutline.metrics import InputError, Rule
from cutline.version import VERSION as __version__

# These are lazy, so that users of cutline.metrics alone do not pay for importing the file readers.
lazy from cutline import migrations
lazy from cutline.api.explore import explore
lazy from cutline.api.study import Study
lazy from cutline.study.plan import Plan

if TYPE_CHECKING:
    from cutline.estimator import ThresholdClassifier as ThresholdClassifier

# ThresholdClassifier is omitted so that `import *` and `inspect.getmembers` do not require scikit-learn.
__all__ = ["InputError", "Plan", "Rule", "Study", "__version__", "explore", "metrics", "migrations"]


def __getattr__(name: str) -> Any:
    if name != "ThresholdClassifier":
        raise AttributeError(f"module 'cutline' has no attribute {name!r}")
    from cutline.estimator import ThresholdClassifier

    return ThresholdClassifier


def __dir__() -> list[str]:
    return __all__
