"""The base class of objectives, a strategy, and its outcomes.

They share a module because they are mutually recursive: an objective builds a cut, which refers to its strategy.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self, override

from cutline.exceptions import InputError, quote_value
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import GREY_FRACTION, METRICS, MULTICLASS_METRICS, Metric, metric
from cutline.metrics.classification.settings import DEFAULT_SETTING, Costs, Setting
from cutline.metrics.curves.survey_design import Moments
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.confidence_intervals import Estimate, compute_confidence_interval
from cutline.metrics.decision.multiclass_matrix import MulticlassConfusionMatrix
from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.strategies.constraint_forecast import ConstraintForecast
from cutline.metrics.strategies.constraints import Constraint


class Objective(ABC):
    """A criterion that selects a decision rule. Each kind is a frozen dataclass in its own module.

    `str()` gives the syntax that the strategy parser reads.
    """

    needs_groups: ClassVar[bool] = False
    needs_grey_cost: ClassVar[bool] = False
    has_grey_zone: ClassVar[bool] = False
    supports_per_group: ClassVar[bool] = False  # whether a `PerGroupObjective` can wrap it

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]:
        """The metrics to report, of which the first is the one to compare outcomes by."""

    @abstractmethod
    def select_rule(self, sweep: Sweep, setting: Setting = DEFAULT_SETTING) -> DecisionRule | None:
        """Return the rule for `sweep` under `setting`, or None if the objective is infeasible.

        This is faster than `build_cut`, which selects the same rule.
        """

    @abstractmethod
    def build_cut(self, strategy: Strategy, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        """Return the outcome of `strategy`, which has this objective, on `sweep` under `setting`, with its notes."""

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        """The constraints on the whole rule."""
        return ()

    @property
    def constraints_by_threshold(self) -> dict[str, tuple[Constraint, ...]]:
        """All constraints, by the threshold name that `DecisionRule.get_component` takes."""
        return {"": self.constraints}

    @property
    def has_fixed_threshold(self) -> bool:
        """Whether the objective contains a literal threshold, which does not transfer to another score."""
        return False

    @property
    def supports_binary(self) -> bool:
        """Whether the objective applies to data with two classes."""
        return all(
            objective_metric.key in METRICS or objective_metric.key not in MULTICLASS_METRICS
            for objective_metric in self.metrics
        )

    @property
    def supports_multiclass(self) -> bool:
        """Whether the objective applies to data with more than two classes."""
        return False

    # Unlike a plain property, a cached property can be overridden by a dataclass field.
    @cached_property
    def metric(self) -> Metric:
        """The metric to compare outcomes by."""
        return self.metrics[0]

    @cached_property
    def maximize(self) -> bool:
        """Whether the objective prefers a higher value of `metric`."""
        return self.metric.better_direction == "higher"

    @property
    def pooled_objective(self) -> Objective:
        """The objective that is optimized in each group, if there is one, or else this objective."""
        return self

    def scale_to_fraction(self, fraction: float) -> Self:
        """Return the objective for a subset with `fraction` of the cases, with bounds on counts and totals scaled."""
        return self

    def rename_groups(self, rename: Callable[[str], str]) -> Self:
        """Return the objective with `rename` applied to each group name that it contains."""
        return self

    def estimate_extra_searches(self, row_count: int) -> int:
        """Return the work of `select_rule` on `row_count` rows beyond one search per threshold, in searches."""
        return 0

    def list_constraint_rules(self, rule: DecisionRule) -> list[tuple[Constraint, DecisionRule]]:
        """Return each constraint with the rule that it applies to: `rule`, or one of its components."""
        return [
            (constraint, rule.get_component(threshold_name))
            for threshold_name, constraints in self.constraints_by_threshold.items()
            for constraint in constraints
        ]


@dataclass(frozen=True)
class Strategy:
    """An objective with an optional display name."""

    objective: Objective
    name: str = ""

    @property
    def id(self) -> str:
        """The name and objective as text. The name alone is not unique."""
        return str(self)

    @property
    def title(self) -> str:
        """The name, or the objective as text if there is no name."""
        return self.name or str(self.objective)

    @property
    def needs_costs(self) -> bool:
        """Whether any metric of the objective depends on costs."""
        return any(metric.needs_costs for metric in self.objective.metrics)

    @property
    def needs_groups(self) -> bool:
        """Whether the objective has a threshold for each group."""
        return self.objective.needs_groups

    @property
    def has_grey_zone(self) -> bool:
        """Whether the objective has rule-out and rule-in thresholds."""
        return self.objective.has_grey_zone

    @property
    def has_fixed_threshold(self) -> bool:
        """Whether the objective contains a literal threshold, which does not transfer to another score."""
        return self.objective.has_fixed_threshold

    def find_incompatibility(self, setting: Setting) -> InputError | None:
        """Return the error that explains why the strategy cannot be used with `setting`, or None if it can."""
        name, costs = quote_value(self.title), setting.costs
        if setting.many_classes:
            return self._find_multiclass_incompatibility(costs)
        if not self.objective.supports_binary:
            return InputError(f"{name} is for a score for each class.", "class_score")
        if self.needs_costs and not costs:
            return InputError(f"{name} needs to know what a miss and a false alarm cost.", "cost_fn")
        if self.objective.needs_grey_cost and costs and costs.grey is None:
            return InputError(f"{name} needs to know what a grey case costs.", "cost_grey")
        return None

    def _find_multiclass_incompatibility(self, costs: Costs | None) -> InputError | None:
        name = quote_value(self.title)
        if not self.objective.supports_multiclass:
            return InputError(
                f"{name} is for two classes. With more, a strategy chooses the confidence, as in "
                '"max decided_share if accuracy_decided >= 99%". Or take one class against the rest.',
                "positive",
            )
        if self.needs_costs and not (costs and costs.wrong and costs.grey is not None):
            missing_option = "cost_grey" if costs and costs.wrong else "cost_wrong"
            return InputError(f"{name} needs to know what a wrong call and an undecided case cost.", missing_option)
        return None

    def choose_cut(self, sweep: Sweep, setting: Setting) -> StrategyOutcome:
        """Return the outcome on `sweep` under `setting`, or raise `InputError` if the strategy is incompatible."""
        if error := self.find_incompatibility(setting):
            raise error
        return self.objective.build_cut(self, sweep, setting)

    @override
    def __str__(self) -> str:
        return f"{self.name}: {self.objective}" if self.name else str(self.objective)


@dataclass(frozen=True, repr=False)
class Cut:
    """An operating point: a decision rule with its confusion counts, and the strategy that chose it, if any."""

    rule: DecisionRule
    cells: Counts  # what metrics are computed from, for every task; `counts` is what users see
    setting: Setting = DEFAULT_SETTING
    strategy: Strategy | None = None
    notes: tuple[str, ...] = ()
    tied_thresholds: tuple[float, ...] = ()  # equally good, with more false negatives and fewer false positives
    near_optimal_range: tuple[float, float] | None = None  # the range of thresholds that are nearly as good
    unweighted_counts: Counts | None = None  # set only if `counts` are weighted
    # One for each lower bound on recall or specificity.
    forecasts: tuple[ConstraintForecast, ...] = field(default=(), compare=False)
    moments: Moments | None = field(default=None, compare=False, repr=False)
    zones: Mapping[str, Cut] = field(default_factory=dict, compare=False, repr=False)  # see `Counts.zones`
    groups: Mapping[str, Cut] = field(default_factory=dict, compare=False, repr=False)  # only for a `GroupRule`
    confusion: MulticlassConfusionMatrix | None = field(default=None, compare=False, repr=False)  # see `MulticlassCut`
    # For a `GroupRule`: the cut that applies one threshold to all groups.
    single_threshold_cut: Cut | None = field(default=None, compare=False, repr=False)

    feasible = True

    @override
    def __repr__(self) -> str:
        return f"<Cut {self.name!r}: {self.rule}, {self.counts}>"

    @property
    def id(self) -> str:
        """The identifier by which a plan refers to this cut."""
        return self.strategy.id if self.strategy else self.rule.cut_id

    @property
    def name(self) -> str:
        """The display name: the strategy's title, or a description of the fixed rule."""
        return self.strategy.title if self.strategy else self.rule.cut_name

    @property
    def is_fixed(self) -> bool:
        """Whether the user specified the thresholds, so that no search chose them."""
        return not self.strategy or self.strategy.has_fixed_threshold

    @property
    def threshold(self) -> float:
        """The rule's threshold, or NaN if it has no single threshold."""
        return self.rule.threshold

    @property
    def expected_cells(self) -> Counts:
        """The expected `cells` at the target prevalence, or the observed ones if none is set."""
        return self.cells.with_prevalence(self.setting.prevalence)

    @property
    def counts(self) -> Counts:
        """The confusion counts."""
        return self.cells

    @property
    def classes(self) -> dict[str, Cut]:
        """The one-vs-rest cut of each class, by name; empty for binary data."""
        return {}

    def value(self, name: str) -> float:
        """Return the value of the metric called `name`."""
        return float(metric(name)(self.cells, self.setting))

    def estimate(self, name: str) -> Estimate:
        """Return the value and confidence interval of the metric called `name`."""
        if self.zones and metric(name) is GREY_FRACTION:
            return self.zones["grey"].estimate("flagged_share")
        requested_metric = metric(name).resolve_variant(self.setting)
        return Estimate(
            self.value(name),
            *map(float, compute_confidence_interval(requested_metric, self.cells, self.setting, self.moments)),
        )


@dataclass(frozen=True)
class Impossible:
    """The outcome of a strategy that no threshold satisfies, with the reason."""

    strategy: Strategy
    setting: Setting
    reason: str

    feasible = False

    @property
    def id(self) -> str:
        """The identifier of the strategy."""
        return self.strategy.id

    @property
    def name(self) -> str:
        """The title of the strategy."""
        return self.strategy.title


StrategyOutcome = Cut | Impossible


def filter_feasible(outcomes: Iterable[StrategyOutcome]) -> list[Cut]:
    """Return the `outcomes` that are cuts, omitting the impossible strategies."""
    return [outcome for outcome in outcomes if isinstance(outcome, Cut)]
