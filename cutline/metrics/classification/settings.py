"""Inputs to metrics other than the confusion counts: costs, a target prevalence and method options."""

from dataclasses import dataclass
from functools import cached_property

from cutline.exceptions import InputError, quote_value
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.utils.number_format import format_exact_percent
from cutline.utils.scalars import validate_number

INTERVAL_METHODS = ("wilson", "exact")
MAX_COST = 1e15


def validate_cost(value: object, description: str) -> float | str:
    """Return `value` as a cost: a float, or text such as "2%" for a fraction of each case's amount.

    Error messages start with `description`.
    """
    cost = validate_number(value, description)
    if abs(cost) > MAX_COST:
        raise InputError(f"{description} must be no larger than {MAX_COST:g}, not {cost:g}.")
    return format_exact_percent(cost) if isinstance(value, str) and value.strip().endswith("%") else cost


def validate_fixed_cost(value: object, description: str) -> float:
    """Return `value` as a non-negative cost that is not a percentage. Errors start with `description`."""
    cost = validate_cost(value, description)
    if isinstance(cost, str) or cost < 0:
        raise InputError(f"{description} must be a fixed amount of 0 or more, not {quote_value(value)}.")
    return cost


@dataclass(frozen=True)
class Costs:
    """The cost of one case in each cell of the confusion matrix.

    A negative cost is a gain. A cost such as "2%" is that fraction of the case's amount.
    """

    fn: float | str = 0.0
    fp: float | str = 0.0
    tp: float | str = 0.0
    tn: float | str = 0.0
    grey: float | None = None  # the cost of resolving one grey or undecided case
    wrong: float = 0.0  # the cost of one wrong multiclass prediction

    def __post_init__(self) -> None:
        for cell in CELLS:
            object.__setattr__(self, cell, validate_cost(getattr(self, cell), "A cost"))
        object.__setattr__(self, "wrong", validate_fixed_cost(self.wrong, "The cost of a wrong prediction"))
        if self.grey is not None:
            object.__setattr__(self, "grey", validate_fixed_cost(self.grey, "A grey case's cost"))

    @cached_property
    def rates(self) -> dict[str, float]:
        """Each cell's cost as a number: per case, or per unit of amount for the cells in `percentage_cells`."""
        return {cell: validate_number(getattr(self, cell), "A cost") for cell in ("fn", "fp", "tp", "tn")}

    @cached_property
    def percentage_cells(self) -> frozenset[str]:
        """The cells whose cost is a fraction of the case's amount."""
        return frozenset(cell for cell in CELLS if isinstance(getattr(self, cell), str))


@dataclass(frozen=True)
class Setting:
    """The costs, target prevalence and method options with which metrics and intervals are computed."""

    costs: Costs | None = None
    prevalence: float | None = None
    currency: str = ""
    interval: str = "wilson"
    beta: float = 2.0
    has_amounts: bool = False  # if true, reports include the metrics that need amounts
    tail: float = 0.025  # the probability in each tail of a confidence interval
    many_classes: bool = False  # if true, the counts are of correct and wrong predictions, decided or undecided

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", validate_number(self.beta, "Beta"))
        object.__setattr__(self, "tail", validate_number(self.tail, "The tail probability"))
        if self.prevalence is not None:
            object.__setattr__(self, "prevalence", validate_number(self.prevalence, "Prevalence"))
        if not isinstance(self.costs, Costs | None):
            raise InputError(f"Costs are given as Costs(fn=10, fp=1), not {quote_value(self.costs)}.")
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise InputError(
                "Prevalence must lie between 0 and 1, such as 0.02 or 2%, "
                f"not {self.prevalence:g} ({100 * self.prevalence:g}%)."
            )
        if self.interval not in INTERVAL_METHODS:
            raise InputError(f"The interval must be wilson or exact, not {quote_value(self.interval)}.")
        if not 0 < self.beta <= 1000:
            raise InputError(f"Beta must be above 0 and at most 1,000, not {self.beta:g}.")
        if not 0 < self.tail <= 0.5:
            raise InputError(f"The tail probability must be above 0 and at most 0.5, not {self.tail:g}.")
        if len(self.currency) > 8:
            raise InputError(
                "The currency must be a sign or a code of at most 8 characters, such as € or PLN, "
                f"not {quote_value(self.currency)}."
            )
        if self.many_classes and self.prevalence is not None:
            raise InputError("A prevalence needs two classes: take one class against the rest.", "positive")


DEFAULT_SETTING = Setting()
