"""The immutable application state of one session. Undo restores an earlier value of it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cutline.exceptions import InputError
from cutline.io.options import SCORE_PARSING_OPTIONS, ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import FileSource, Source
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.strategies.objectives import Strategy
from cutline.metrics.strategies.parser import to_strategy
from cutline.metrics.strategies.presets import DEFAULT_STRATEGIES
from cutline.options import OptionFlag, get_options
from cutline.study import study_file
from cutline.study.plan import Plan
from cutline.study.study_file import DataReference, StudyFile
from cutline.tasks import Capability
from cutline.ui.state.examples import EXAMPLES
from cutline.utils.number_format import format_exact_percent

PORTABLE_OPTIONS = frozenset(Plan().get_values_with_flag(OptionFlag.PORTABLE))
COST_OPTIONS = frozenset({*(f"cost_{cell}" for cell in CELLS), "cost_grey", "cost_wrong", "currency"})
_OPTION_DISPLAY_NAMES = {
    "at": "pins",
    "pinned": "pins",
    "matrix": "counts",
    "slider": "threshold",
    "rule_in": "grey zone",
    "chosen": "the cut to report",
    "validate": "second file",
    "validate_with": "second file",
    "test": "test rows",
    "rivals": "compared scores",
    "opposite": "compared scores",
    "per": "counts",
    "show_intervals": "intervals",
}


@dataclass(frozen=True)
class DatasetState:
    """One file or example with its plan. If `data.source` is None, the file must be uploaded again."""

    data: DataReference
    plan: Plan
    validation_files: tuple[DataReference, ...] = ()  # the validation sources that its plans name
    user_options: frozenset[str] = (
        PORTABLE_OPTIONS  # names of the options that the user set, as opposed to an example's defaults
    )
    inactive_plans: tuple[Plan, ...] = ()  # the last plan for each of the file's other scores and directions
    sheet: str | None = None  # the sheet that was read, whether detected or chosen by the user
    score_spread: float = 0.0  # used to detect a copy of the file whose scores are in another unit
    inactive_strategies: tuple[Strategy, ...] = ()  # strategies for the other task type (binary or multiclass)
    has_stale_options: bool = False  # until the next commit: the plan was made for another outcome or file
    has_stale_direction: bool = False  # until the next commit: the outcome changed, but not the score's direction

    @classmethod
    def from_example(cls, key: str) -> DatasetState:
        """Return the initial state of the example `key`."""
        return cls(EXAMPLES[key].data, EXAMPLES[key].plan, user_options=frozenset())

    @classmethod
    def create_empty(cls) -> DatasetState:
        """Return a state with no data and the default strategies."""
        return cls(DataReference("", ""), Plan(strategy=DEFAULT_STRATEGIES), user_options=frozenset())

    @property
    def validation_file(self) -> DataReference | None:
        """The validation source that the plan names, if any. Its content may not be loaded."""
        return self.get_validation_file(self.plan)

    def get_validation_file(self, plan: Plan) -> DataReference | None:
        """Return a reference to the validation source that `plan` names, or None if it names none."""
        matches = (reference for reference in self.validation_files if reference.name == plan.validate)
        return next(matches, DataReference(plan.validate, "")) if plan.validate else None

    @property
    def needs_validation_file(self) -> bool:
        """Whether the plan names a validation source that is not loaded."""
        return bool(self.validation_file and not self.validation_file.source)

    def with_validation_file(self, reference: DataReference, overrides: tuple[str, ...]) -> DatasetState:
        """Return a copy that is validated on `reference`, with `overrides` as its `validate_with` option."""
        return replace(
            self.with_options(validate=reference.name, validate_with=overrides), validation_files=(reference,)
        )

    def get_column_options(self, score: str) -> ColumnOptions:
        """Return the column options with which `score` was last read, combined with the current label."""
        saved_plan = next((plan for plan in (self.plan, *reversed(self.inactive_plans)) if plan.score == score), None)
        column_options = self.plan.get_column_options_for_score(score)
        return (
            replace(column_options, **saved_plan.get_values("lower_is_positive", "as_is", *SCORE_PARSING_OPTIONS))
            if saved_plan
            else column_options
        )

    def matches_file(self, file: Source) -> bool:
        """Return whether `file` has the SHA-256 of this state's data.

        Only a prefix is compared, because a link holds a truncated hash.
        """
        return bool(self.data.sha256) and file.sha256.startswith(self.data.sha256)

    def with_options(self, **options: Any) -> DatasetState:
        """Return a copy whose plan has `options` set, and record the portable ones as set by the user."""
        if "strategy" in options:
            unchanged_names = {strategy.name for strategy in self.plan.strategy if strategy in options["strategy"]}
            options["suggested"] = tuple(name for name in self.plan.suggested if name in unchanged_names)
        if any(
            options.get(name, threshold) != threshold
            for name, threshold in self.plan.get_values("slider", "rule_in").items()
        ):
            options["slider_strategy"] = None
        return replace(
            self,
            plan=replace(self.plan, **options),
            user_options=self.user_options | (PORTABLE_OPTIONS & options.keys()),
            inactive_plans=tuple(
                _sync_holdout_options(inactive_plan, options) for inactive_plan in self.inactive_plans
            ),
        )

    def with_data(self, data: DataReference) -> DatasetState:
        """Return a copy for another file's `data`, without the options that were derived from the earlier file."""
        plan, *inactive_plans = (plan.without_options("picked_from") for plan in (self.plan, *self.inactive_plans))
        return replace(self, data=data, plan=plan, inactive_plans=tuple(inactive_plans), has_stale_options=True)

    def inherit_user_options(self, previous_state: DatasetState) -> DatasetState:
        """Return a copy with the strategies and settings that the user set in `previous_state`.

        An example's defaults are not inherited, except for costs that an inherited strategy needs.
        """
        user_options = set(previous_state.user_options)
        needs_costs = any(
            strategy.needs_costs for strategy in (previous_state if "strategy" in user_options else self).plan.strategy
        )
        if user_options & COST_OPTIONS or (needs_costs and not self.plan.setting.costs):
            user_options |= COST_OPTIONS
        if needs_costs and not previous_state.plan.setting.costs:
            user_options -= COST_OPTIONS
        plan = replace(self.plan, **previous_state.plan.without_manual_thresholds().get_values(*user_options))
        plan = plan.without_options("suggested") if "strategy" in user_options else plan
        inactive_strategies = tuple(
            strategy
            for strategy in previous_state.inactive_strategies
            if "strategy" in user_options and not strategy.has_fixed_threshold
        )
        return replace(self, plan=plan, user_options=frozenset(user_options), inactive_strategies=inactive_strategies)

    def with_compatible_strategies(self, read_options: ReadOptions) -> DatasetState:
        """Return a copy whose plan has only the strategies that apply to data read with `read_options`.

        The remainder move to `inactive_strategies`. If that leaves none, the default strategies are used.
        """
        plan = self.plan.without_options("strategy").merge_options(read_options)
        all_strategies = tuple(dict.fromkeys((*self.plan.strategy, *self.inactive_strategies)))
        compatible, incompatible = (
            tuple(strategy for strategy in all_strategies if plan.supports_strategy(strategy) == is_compatible)
            for is_compatible in (True, False)
        )
        if set(self.plan.strategy) & set(incompatible) and not compatible:
            compatible = plan.task.default_strategies
        return replace(self, plan=replace(plan, strategy=compatible), inactive_strategies=incompatible)

    @property
    def inherited_settings_message(self) -> str:
        """A message that lists the inherited prevalence and costs, which affect the results on new data."""
        plan = self.plan
        parts = [f"prevalence of {format_exact_percent(prevalence)}"] if (prevalence := plan.setting.prevalence) else []
        parts += ["costs"] if plan.setting.costs and self.user_options & COST_OPTIONS else []
        page_hint = "; see Strategies" if plan.task.supports(Capability.SCORE) else ""
        return f"Your {' and '.join(parts)} came along{page_hint}." if parts else ""

    def with_read_options(self, read_options: ReadOptions) -> DatasetState:
        """Return a copy whose plan uses `read_options`.

        Each score and direction keeps its own thresholds and analyses in `inactive_plans` while another one is active.
        """
        plan, column_options = (
            self.plan.merge_options(read_options.extract_options(FormatOptions)),
            read_options.extract_options(ColumnOptions),
        )
        if not plan.score_key or _get_score_key(plan) == _get_score_key(column_options):
            is_stale = _is_outcome_changed(plan, column_options)
            return replace(
                self,
                plan=plan.with_column_options(column_options),
                has_stale_options=is_stale,
                has_stale_direction=is_stale,
            )
        inactive_plans = tuple(
            candidate
            for candidate in self.inactive_plans
            if _get_score_key(candidate) != _get_score_key(column_options)
        )
        if saved_plan := next(
            (candidate for candidate in self.inactive_plans if candidate not in inactive_plans), None
        ):
            portable_options = plan.without_manual_thresholds().get_values(*PORTABLE_OPTIONS)
            portable_options["strategy"] += tuple(
                strategy for strategy in saved_plan.strategy if strategy.has_fixed_threshold
            )
            plan = replace(saved_plan.merge_options(read_options.extract_options(FormatOptions)), **portable_options)
        else:
            plan = plan.without_options("slider", "slider_strategy", "rule_in", "chosen")
        return replace(
            self,
            plan=plan.with_column_options(column_options),
            inactive_plans=(*inactive_plans, self.plan),
            has_stale_options=_is_outcome_changed(plan, column_options),
        )

    def iter_files(self) -> Iterator[FileSource]:
        """Yield the loaded data file and validation files."""
        return (
            reference.source
            for reference in (self.data, *self.validation_files)
            if isinstance(reference.source, FileSource)
        )

    def without_validation_files(self) -> DatasetState:
        """Return a copy with no validation source in any of its plans."""
        plan, *inactive_plans = (
            original_plan.without_options("validate", "validate_with")
            for original_plan in (self.plan, *self.inactive_plans)
        )
        return replace(self, plan=plan, validation_files=(), inactive_plans=tuple(inactive_plans))

    def without_data(self, is_example: bool) -> DatasetState:
        """Return a copy without the content of its files. If `is_example`, the main file's content is retained."""
        data = self.data if is_example else replace(self.data, source=None)
        return replace(
            self,
            data=data,
            validation_files=tuple(replace(reference, source=None) for reference in self.validation_files),
        )


def _is_outcome_changed(plan: Plan, column_options: ColumnOptions) -> bool:
    return bool(plan.positive) and plan.outcome_key != column_options.outcome_key


def _sync_holdout_options(inactive_plan: Plan, options: Mapping[str, Any]) -> Plan:
    """Return `inactive_plan` with the validation and split edits in `options`, which all scores have in common."""
    shared_options = {name: options[name] for name in options.keys() & {"validate", "validate_with", "split", "test"}}
    if "validate_with" in shared_options:
        score_options = {"score", "predicted", "class_score", *SCORE_PARSING_OPTIONS}
        existing_pairs = (
            inactive_plan.validate_with
            if shared_options.get("validate", inactive_plan.validate) == inactive_plan.validate
            else ()
        )
        shared_options["validate_with"] = (
            *(pair for pair in shared_options["validate_with"] if pair.partition("=")[0] not in score_options),
            *(pair for pair in existing_pairs if pair.partition("=")[0] in score_options),
        )
    return replace(inactive_plan, **shared_options) if shared_options else inactive_plan


def _get_score_key(column_options: ColumnOptions) -> tuple[tuple[str, ...], bool]:
    return column_options.score_key, column_options.lower_is_positive


@dataclass(frozen=True)
class AppState:
    """The state of every dataset that one session has opened."""

    dataset_states: Mapping[str, DatasetState]  # keyed by example name or file number; the active dataset is last

    @property
    def active_key(self) -> str:
        """The key of the active dataset."""
        return next(reversed(list(self.dataset_states)))

    @property
    def dataset_state(self) -> DatasetState:
        """The state of the active dataset."""
        return self.dataset_states[self.active_key]

    @property
    def user_datasets(self) -> dict[str, DatasetState]:
        """The states of the user's own files by key, the most recently active first."""
        return {
            key: dataset_state
            for key, dataset_state in reversed(list(self.dataset_states.items()))
            if key not in EXAMPLES
        }

    def get_next_key(self) -> str:
        """Return an unused key for a new file."""
        return str(max(map(int, self.user_datasets), default=0) + 1)

    def with_active_dataset(self, key: str, dataset_state: DatasetState) -> AppState:
        """Return a copy in which `dataset_state` is stored under `key` and is active."""
        return AppState(
            {
                **{
                    other_key: other_state for other_key, other_state in self.dataset_states.items() if other_key != key
                },
                key: dataset_state,
            }
        )

    def describe_change(self, other_state: AppState) -> str:
        """Return a short name for the first difference between this state and `other_state`."""
        if self.active_key != other_state.active_key or self.dataset_state.data != other_state.dataset_state.data:
            return "data"
        plan, other_plan = self.dataset_state.plan, other_state.dataset_state.plan
        changed_options = [name for name in get_options(Plan) if getattr(plan, name) != getattr(other_plan, name)]
        first_option = next(iter(changed_options), "validate")
        return _OPTION_DISPLAY_NAMES.get(first_option) or (
            "how the data is read" if first_option in get_options(ReadOptions) else first_option.split("_")[0]
        )

    def get_user_files(self) -> set[FileSource]:
        """Return the loaded files, except those of the examples."""
        example_files = {EXAMPLES[key].data.source for key in self.dataset_states if key in EXAMPLES}
        return {
            file
            for dataset_state in self.dataset_states.values()
            for file in dataset_state.iter_files()
            if file not in example_files
        }

    def without_data(self, keys: list[str] | None = None) -> AppState:
        """Return a copy without the content of the user's files, for the datasets in `keys` (default: all)."""
        return AppState(
            {
                key: dataset_state.without_data(key in EXAMPLES) if keys is None or key in keys else dataset_state
                for key, dataset_state in self.dataset_states.items()
            }
        )

    def to_json(self) -> str:
        """Serialize every plan, without any data rows.

        The browser stores the result, so that it can restore a session that the server has lost.
        """
        records = [
            {
                "key": key,
                "own": sorted(dataset_state.user_options),
                "sheet": dataset_state.sheet,
                "spread": dataset_state.score_spread,
                "shelved": list(map(str, dataset_state.inactive_strategies)),
                "studies": [
                    study_file.to_record(
                        StudyFile(plan.to_keywords(), dataset_state.data, dataset_state.get_validation_file(plan))
                    )
                    for plan in (dataset_state.plan, *dataset_state.inactive_plans)
                ],
            }
            for key, dataset_state in self.dataset_states.items()
        ]
        return json.dumps(records)

    @classmethod
    def from_json(cls, text: str) -> AppState | None:
        """Parse `text` as written by `to_json`. Return None if it is invalid."""
        try:
            dataset_states = {str(record["key"]): _parse_dataset_state(record) for record in json.loads(text)}
        except InputError, ValueError, LookupError, TypeError, AttributeError:
            return None
        return (
            cls(dataset_states)
            if dataset_states and all(key in EXAMPLES or key.isdecimal() for key in dataset_states)
            else None
        )


def _parse_dataset_state(record: dict[str, Any]) -> DatasetState:
    saved_studies = list(map(study_file.from_record, record["studies"]))
    plan, *inactive_plans = (Plan(**Plan.parse_options(saved_study.options)) for saved_study in saved_studies)
    data = EXAMPLES[record["key"]].data if record["key"] in EXAMPLES else saved_studies[0].data
    validation_files = tuple(
        dict.fromkeys(saved_study.validation_data for saved_study in saved_studies if saved_study.validation_data)
    )
    user_options, inactive_strategies = (
        PORTABLE_OPTIONS & set(record["own"]),
        tuple(map(to_strategy, record.get("shelved", ()))),
    )
    return DatasetState(
        data,
        plan,
        validation_files,
        user_options,
        tuple(inactive_plans),
        record["sheet"],
        float(record["spread"]),
        inactive_strategies,
    )
