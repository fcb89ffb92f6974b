"""The inputs of a study (dataset, plan and cache), and the cuts computed from them."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase

from cutline.exceptions import InputError, join_truncated, quote_value
from cutline.io.count_matrix import format_matrix_title, parse_matrix
from cutline.io.datasets.dataset import Dataset
from cutline.io.detection.groups import RowGroups
from cutline.io.sources.base import Source
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import DecisionRule, GreyZoneRule, Rule
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.inference.holdout import (
    HoldoutSet,
    SplitMasks,
    choose_on_training_rows,
    compute_split_masks,
    split_rows,
)
from cutline.metrics.strategies.base import Cut, StrategyOutcome, filter_feasible
from cutline.metrics.strategies.evaluation import evaluate_rule
from cutline.metrics.strategies.objectives import Strategy
from cutline.metrics.strategies.presets import PRIMARY_STRATEGY
from cutline.study.plan import Plan
from cutline.utils.cache import ResultCache


@dataclass(frozen=True, eq=False, repr=False)
class StudyContext:
    """A dataset and a plan, with lazily computed cuts.

    The analyses and the report take this type. Its subclass `Study` adds the methods of the public API.
    """

    cases: Dataset
    plan: Plan
    validation_source: Source | None = None  # the data that `plan.validate` names
    cache: ResultCache = field(default_factory=ResultCache)
    uses_presets: bool = True  # whether a plan that specifies no cut gets the default strategies
    notes: tuple[str, ...] = ()  # messages from loading, such as the saved options that were dropped for this data

    def __post_init__(self) -> None:
        if self.plan.needs_groups and not self.cases.grouping:
            with suppress(InputError):  # `drop_inapplicable_options` then drops the groups and reports the error
                object.__setattr__(self, "cases", self.attach_rule_groups(self.cases))

    def get_groups(self, cases: Dataset, column: str | None, bands: str | None) -> RowGroups:
        """Return the group of each row of `cases`, from `column`, optionally binned by `bands`."""
        if not column:
            raise InputError("Bands, periods and a threshold for each group need a column of groups.", "group")
        return self.cache(Dataset.compute_groups, cases, column, bands, max_entries=4)

    def attach_rule_groups(self, cases: Dataset) -> Dataset:
        """Return `cases` with the groups that the plan's per-group strategies need, or unchanged if there are none.

        `cases` may be this study's dataset or another one, such as the validation data.
        """
        if not self.plan.needs_groups:
            return cases
        if self.plan.rule_grouping[0] == cases.label_name:
            raise InputError(
                f"A rule cannot depend on {quote_value(cases.label_name)}, which is the true label.", "group"
            )
        return self.cache(Dataset.with_groups, cases, self.get_groups(cases, *self.plan.rule_grouping), max_entries=4)

    @property
    def sweep(self) -> Sweep:
        """The confusion counts of the whole dataset at every threshold."""
        return self.cases.sweep

    @property
    def setting(self) -> Setting:
        """The plan's costs, prevalence and confidence interval method."""
        return self.plan.setting

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        """The strategies to evaluate, including the defaults if `uses_presets` is true."""
        return self.plan.strategies if self.uses_presets else self.plan.strategy

    def estimate_auc(self, sweep: Sweep) -> AucEstimate:
        """Return the AUC of `sweep` with its confidence interval, or NaN unless one score separates two classes.

        `sweep` is of this study's dataset, or of data of the same kind.
        """
        return self.cases.task.estimate_sweep_auc(sweep, self.cache)

    @property
    def auc(self) -> AucEstimate:
        """The AUC with its confidence interval: NaN without a score, and the one-vs-rest mean if multiclass."""
        return self.cases.task.estimate_auc(self.cases, self.cache)

    @property
    def rule(self) -> DecisionRule:
        """The decision rule of the chosen cut. Reading it raises `InputError` if there is no chosen cut."""
        if not self.chosen:
            raise InputError("Decisions need a threshold or a possible strategy.")
        return self.chosen.rule

    @cached_property
    def split_masks(self) -> SplitMasks:
        """The masks of the training rows and the test rows, from `plan.split` and `plan.test`."""
        if not self.plan.split:
            raise InputError("The test rows need the column that holds their values.", "split")
        return self.cache(
            compute_split_masks, self.cases.table.read_categories(self.plan.split).group_column, self.plan.test
        )

    @cached_property
    def train_test_split(self) -> tuple[Sweep, HoldoutSet]:
        """The training rows and the test rows of `plan.split`."""
        return self.cache(split_rows, self.cases, self.split_masks, self.plan.other_people)

    @property
    def training_sweep(self) -> Sweep:
        """The sweep on which strategies select their rules. It excludes the test rows of `plan.split`."""
        return self.train_test_split[0] if self.plan.split else self.sweep

    def evaluate_strategies(self, sweep: Sweep, training_sweep: Sweep) -> list[StrategyOutcome]:
        """Select each strategy's rule on `training_sweep` and evaluate it on `sweep`.

        `training_sweep` covers all or a subset of the rows of `sweep`.
        """
        return [
            self.cache(choose_on_training_rows, sweep, training_sweep, strategy, self.setting, max_entries=64)
            for strategy in self.strategies
        ]

    @cached_property
    def strategy_outcomes(self) -> list[StrategyOutcome]:
        """The outcome of each strategy, selected on the training rows and evaluated on all rows."""
        return self.evaluate_strategies(self.sweep, self.training_sweep)

    @cached_property
    def pinned_cuts(self) -> list[Cut]:
        """The cuts at the fixed thresholds in `plan.at`.

        Without a score, they are the predicted labels as given, or the confusion matrices that were typed in.
        """
        matrices = [parse_matrix(text) for text in (self.plan.matrix, *self.plan.pinned) if text]
        named_matrices = [(format_matrix_title(counts), counts) for counts in matrices]
        return self.cases.task.build_fixed_cuts(self.cases, self.setting, self.plan.at, named_matrices)

    @cached_property
    def slider_cut(self) -> Cut | None:
        """The cut at the slider's threshold or grey zone, or None if the slider is not set."""
        rules = [Rule.from_sweep(self.sweep, threshold) for threshold in self.plan.slider_thresholds]
        return (
            evaluate_rule(GreyZoneRule(*rules) if len(rules) > 1 else rules[0], self.sweep, self.setting)
            if rules
            else None
        )

    @cached_property
    def listed_outcomes(self) -> dict[str, StrategyOutcome]:
        """The strategy outcomes and then the pinned cuts, keyed by the letters that tables and figures show."""
        outcomes: list[StrategyOutcome] = [*self.strategy_outcomes, *self.pinned_cuts]
        return {_format_letter_label(index): outcome for index, outcome in enumerate(outcomes)}

    @cached_property
    def candidate_cuts(self) -> dict[str, Cut]:
        """Every feasible cut that `plan.chosen` can refer to, keyed by ID."""
        return {
            cut.id: cut for cut in (*filter_feasible(self.listed_outcomes.values()), *filter(None, [self.slider_cut]))
        }

    @cached_property
    def chosen(self) -> Cut | None:
        """The cut that the report describes, or None if there is no feasible cut.

        If the slider's rule equals a strategy's rule, the strategy's cut is preferred, as it records how the rule was
        selected.
        """
        cuts, requested_id = self.candidate_cuts, self.plan.chosen
        if requested_id is None and not self.plan.has_explicit_cut and (default_cut := cuts.get(PRIMARY_STRATEGY.id)):
            return default_cut
        if requested_id is None:
            matching_cuts = [cut for cut in cuts.values() if not self.slider_cut or cut.rule == self.slider_cut.rule]
            return max(matching_cuts, key=self._is_cut_prespecified, default=None)
        if requested_id not in cuts:
            cut_names = join_truncated([quote_value(cut.name) for cut in cuts.values()]) or "none"
            raise InputError(
                f"No possible cut is named {quote_value(self.plan.get_cut_name(requested_id))}. The names are "
                f"{cut_names}."
            )
        return cuts[requested_id]

    @cached_property
    def reported_outcomes(self) -> dict[str, StrategyOutcome]:
        """The outcomes that a report shows: `listed_outcomes`, plus the slider's cut if it is the chosen one."""
        if self.chosen and self.chosen not in self.listed_outcomes.values():
            return self.listed_outcomes | {_format_letter_label(len(self.listed_outcomes)): self.chosen}
        return self.listed_outcomes

    @property
    def is_prespecified(self) -> bool:
        """Whether all thresholds of the chosen cut were fixed in advance."""
        return bool(self.chosen and self._is_cut_prespecified(self.chosen))

    def _is_cut_prespecified(self, cut: Cut) -> bool:
        """Return whether `cut` was set manually and all its thresholds are in `plan.prespecified`."""
        thresholds = set(cut.rule.thresholds.values())
        return bool(thresholds and cut.is_fixed) and thresholds <= set(self.plan.prespecified)

    @property
    def reported_cuts(self) -> dict[str, Cut]:
        """The feasible cuts in `reported_outcomes`, keyed by letter."""
        return filter_feasible_cuts(self.reported_outcomes)


def filter_feasible_cuts(outcomes: dict[str, StrategyOutcome]) -> dict[str, Cut]:
    """Return the entries of `outcomes` that are feasible cuts, with their keys."""
    return {letter: outcome for letter, outcome in outcomes.items() if isinstance(outcome, Cut)}


def _format_letter_label(index: int) -> str:
    return f"{ascii_uppercase[index % 26]}{index // 26 or ''}"
