"""Choose the operating point of a strategy."""

from cutline.metrics.classification.settings import DEFAULT_SETTING, Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.strategies.base import Strategy, StrategyOutcome
from cutline.metrics.strategies.parser import to_strategy


def choose(sweep: Sweep, strategy: Strategy | str, setting: Setting = DEFAULT_SETTING) -> StrategyOutcome:
    """Search all thresholds of `sweep` for the cut that `strategy` selects under `setting`.

    Return `Impossible` if no threshold satisfies the strategy. Raise `InputError` if it does not apply to `setting`.
    """
    return to_strategy(strategy).choose_cut(sweep, sweep.adapt_setting(setting))
