"""`Plan`: all the user's options, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, override

from cutline.exceptions import InputError, quote_value
from cutline.io.options import (
    ROW_LEVEL_AS_IS_VALUES,
    SCORE_PARSING_OPTIONS,
    ColumnOptions,
    ReadOptions,
    format_order,
)
from cutline.io.parsing.ordinal import build_ordinal_scale
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.classification.settings import Costs, Setting
from cutline.metrics.decision.rules import format_fixed_id
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.metrics.strategies.objectives import Strategy
from cutline.options import (
    Option,
    OptionFlag,
    get_options,
)
from cutline.pickling import Picklable, Record
from cutline.study.options import AnalysisOptions, CutOptions, SettingOptions, ViewOptions
from cutline.tasks import Capability
from cutline.utils.number_format import parse_cost
from cutline.utils.scalars import ensure_list
from cutline.utils.text import normalize_name

# Display name -> baseline key, for the policies that ignore the score.
CONSTANT_POLICIES = {"Treat everyone": "always_positive", "Treat no one": "always_negative"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan(ViewOptions, AnalysisOptions, SettingOptions, CutOptions, ReadOptions, Picklable):
    """The immutable options of a study. The fields are also the CLI options and the study file's keys.

    The fields are ordered from the last base class to the first.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        for strategy in self.strategy:  # checks that need the data are in `drop_inapplicable_options`
            needs_binary_costs = strategy.needs_costs and strategy.objective.supports_binary and self.cost_wrong is None
            if (
                needs_binary_costs
                and self.task.supports(Capability.TWO_CLASSES)
                and (error := strategy.find_incompatibility(self.setting))
            ):
                raise error
        if self.rule_in is not None and not self._is_valid_rule_in(self.rule_in):
            raise InputError(
                "The two thresholds cannot pass each other, and the second (rule_in) needs the first (slider)."
            )
        _ = self.binary_setting, self.validation_overrides  # these properties validate their inputs
        if self.rivals and not self.score:
            raise InputError("Scores can be compared only with a main score.", "score")
        if self.pinned and not self.matrix:
            raise InputError("Matrices can be compared only with a main one.", "matrix")
        if len(self.trade) not in (0, 2):
            raise InputError("A trade is between two cuts. Name both.", "trade")
        object.__setattr__(self, "chosen", self.resolve_cut_id(self.chosen) if self.chosen else None)
        object.__setattr__(self, "trade", tuple(map(self.resolve_cut_id, self.trade)))

    @override
    def to_record(self) -> Record:
        return self.to_keywords()  # as a study file holds it

    @classmethod
    @override
    def from_record(cls, record: Record) -> Self:
        return cls(**cls.parse_options(record))

    def _is_valid_rule_in(self, rule_in: float) -> bool:
        return self.slider is not None and (
            rule_in <= self.slider if self.lower_is_positive else rule_in >= self.slider
        )

    @property
    def slider_thresholds(self) -> tuple[float, ...]:
        """The values of `slider` and `rule_in` that are set, in that order."""
        return tuple(threshold for threshold in (self.slider, self.rule_in) if threshold is not None)

    @classmethod
    @override
    def parse_options(
        cls, raw_options: Mapping[str, Any], get_display_name: Callable[[Option], str] = lambda option: option.name
    ) -> dict[str, Any]:
        """Parse `raw_options` into field values, using `get_display_name` to name an option in error messages.

        In addition to the base class's forms, `order` and bands may be lists, a threshold may be an ordinal level or a
        titre such as "1:80", and a cost may include its currency.
        """
        raw_options = dict(raw_options)
        for name in [name for name in raw_options if name.startswith("cost_") and name in get_options(cls)]:
            match ensure_list(raw_options[name]):
                case [str(cost)] if not cost.strip().endswith("%"):
                    raw_options[name], currency = parse_cost(cost, get_display_name(get_options(cls)[name]))
                    if currency and [currency] != ensure_list(raw_options.setdefault("currency", currency)):
                        raise InputError(f"The cost {quote_value(cost)} is in another currency than the others.")
        for name in ("bands", "rule_bands"):
            if len(edges := ensure_list(raw_options.get(name))) > 1:
                raw_options[name] = ",".join(map(str, edges))
        if len(order_items := ensure_list(raw_options.get("order"))) > 1:
            raw_options["order"] = format_order(order_items)
        ordinal_levels = ColumnOptions(
            **ColumnOptions.parse_options({"order": raw_options.get("order")})
        ).ordinal_levels
        scale = build_ordinal_scale(ordinal_levels) if ordinal_levels else ScoreScale(prefix="1:")
        for name in raw_options.keys() & {"at", "slider", "rule_in", "prespecified"}:
            if raw_options[name] is not None:
                raw_options[name] = [
                    scale.parse_threshold(threshold)
                    if isinstance(threshold, str) and (ordinal_levels or ":" in threshold)
                    else threshold
                    for threshold in ensure_list(raw_options[name])
                ]
        return super().parse_options(raw_options, get_display_name)

    @cached_property
    def setting(self) -> Setting:
        """The costs, prevalence and confidence interval method for the plan's task, binary or multiclass."""
        return self.task.adapt_setting(self.binary_setting, self.cost_wrong, self.cost_grey)

    @cached_property
    def binary_setting(self) -> Setting:
        """The setting for binary classification, including a one-vs-rest view of multiclass data."""
        costs = {cell: cost for cell in CELLS if (cost := getattr(self, f"cost_{cell}")) is not None}
        return Setting(
            Costs(**costs, grey=self.cost_grey) if costs else None,
            self.prevalence,
            self.currency,
            self.interval,
            self.beta,
            bool(self.amount),
        )

    @property
    def needs_groups(self) -> bool:
        """Whether any strategy selects a threshold per group."""
        return any(strategy.needs_groups for strategy in self.strategy)

    @property
    def has_explicit_cut(self) -> bool:
        """Whether the plan specifies a strategy, a fixed threshold or a slider position."""
        return bool(self.strategy or self.at) or self.slider is not None

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        """The strategies in `strategy`, or the defaults if the plan specifies no cut."""
        return self.strategy if self.has_explicit_cut else self.task.default_strategies

    def supports_strategy(self, strategy: Strategy) -> bool:
        """Return whether `strategy` applies to the plan's task and has the costs that it needs."""
        has_required_costs = bool(self.setting.costs) or not strategy.needs_costs
        return has_required_costs and self.task.supports_strategy(strategy)

    @property
    def compared_score_directions(self) -> dict[str, bool]:
        """The value of `lower_is_positive` for each compared score, keyed by column name."""
        return {name: self.lower_is_positive != (name in self.opposite) for name in self.rivals}

    def get_cut_names_by_id(self) -> dict[str, str]:
        """Return the name of every cut or policy that `chosen` or `trade` can refer to, keyed by ID."""
        fixed_ids = [
            *map(format_fixed_id, self.at),
            *([format_fixed_id(*self.slider_thresholds)] if self.slider_thresholds else []),
        ]
        return {strategy.id: strategy.title for strategy in self.strategies} | {
            name: name for name in (*fixed_ids, *CONSTANT_POLICIES)
        }

    def resolve_cut_id(self, name: str) -> str:
        """Return the ID of the cut whose ID or display name is `name`, or `name` itself if it is unknown."""
        names_by_id = self.get_cut_names_by_id()
        return (
            name
            if name in names_by_id
            else next((cut_id for cut_id, title in names_by_id.items() if title == name), name)
        )

    def get_cut_name(self, cut_id: str) -> str:
        """Return the display name of the cut with `cut_id`, or `cut_id` itself if it is unknown."""
        return self.get_cut_names_by_id().get(cut_id, cut_id)

    def get_cut_reference(self, cut_id: str) -> str:
        """Return the name of the cut with `cut_id` if that name resolves to it, else `cut_id`.

        The name is preferred because it stays the same when the strategy is edited.
        """
        return self.get_cut_name(cut_id) if self.resolve_cut_id(self.get_cut_name(cut_id)) == cut_id else cut_id

    def with_compared_scores(self, directions: dict[str, bool]) -> Plan:
        """Return a copy that compares the scores in `directions`, which maps each to its `lower_is_positive`."""
        opposite = tuple(
            name for name, lower_is_positive in directions.items() if lower_is_positive != self.lower_is_positive
        )
        return replace(self, rivals=tuple(directions), opposite=opposite)

    def get_column_options_for_score(self, score: str) -> ColumnOptions:
        """Return the column options that make `score` the main score.

        A compared score keeps its direction. Options that are specific to the current score are reset.
        """
        column_options = self.extract_options(ColumnOptions)
        if self.score and normalize_name(score) == normalize_name(self.score):
            return column_options
        directions = {
            normalize_name(name): lower_is_positive
            for name, lower_is_positive in self.compared_score_directions.items()
        }
        as_is = tuple(ambiguity_name for ambiguity_name in self.as_is if ambiguity_name in ROW_LEVEL_AS_IS_VALUES)
        lower_is_positive = directions.get(normalize_name(score), self.lower_is_positive)
        return replace(
            column_options.without_options(*SCORE_PARSING_OPTIONS, "predicted", "class_score"),
            score=score,
            lower_is_positive=lower_is_positive,
            as_is=as_is,
        )

    def without_manual_thresholds(self) -> Plan:
        """Return a copy without manually entered thresholds, except `slider` and `at`.

        They are meaningless for another score or for the opposite direction.
        """
        return replace(
            self,
            rule_in=None,
            slider_strategy=None,
            prespecified=(),
            strategy=tuple(strategy for strategy in self.strategy if not strategy.has_fixed_threshold),
        )

    def with_column_options(self, column_options: ColumnOptions) -> Plan:
        """Return a copy that uses `column_options`, without the options that the change invalidates.

        If the score changes, its thresholds are dropped. If the new score was a compared score, the old one replaces it
        in the comparison.
        """
        plan, directions = self.without_options("rivals"), self.compared_score_directions
        if column_options.lower_is_positive != self.lower_is_positive:
            plan = plan.without_manual_thresholds()
        plan = plan.merge_options(column_options)
        if self.score_key and column_options.score_key and column_options.score_key != self.score_key:
            plan = plan.without_options(
                *plan.get_values_with_flag(OptionFlag.SCORE_SPECIFIC)
            ).without_manual_thresholds()
            if directions.pop(column_options.score or "", None) is not None and self.score:
                directions[self.score] = self.lower_is_positive
        changed_names = {
            name for name in get_options(ColumnOptions) if getattr(column_options, name) != getattr(self, name)
        }
        if changed_names & {"label", "positive", "negative"}:
            changed_names |= {"positive", "negative"}
            plan = plan.without_options("prespecified") if self.positive else plan  # prespecified for another outcome
        if (
            self.label
            and column_options.outcome_key != self.outcome_key
            and not column_options.has_swapped_classes(self)
        ):
            plan = plan.without_options("picked_from")  # the score was picked by its AUC for another outcome
        remaining_overrides = [
            assignment for assignment in self.validate_with if assignment.partition("=")[0] not in changed_names
        ]
        return replace(plan, validate_with=tuple(remaining_overrides)).with_compared_scores(
            directions if column_options.score else {}
        )
