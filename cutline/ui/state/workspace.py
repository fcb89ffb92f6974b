"""One session's state, undo history and result cache.

The application state is the single source of truth: pages read it, and change it only through `Workspace` methods.
"""

import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from cutline.api.study import Study
from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix
from cutline.io.count_matrix import parse_matrix
from cutline.io.datasets.dataset import Dataset, load_dataset
from cutline.io.datasets.saved_data import load_saved_dataset, read_saved_dataset
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import FileSource
from cutline.io.sources.lazy import LazySource
from cutline.metrics.strategies.base import Cut
from cutline.options import get_options
from cutline.study.analyses.bootstrap import is_bootstrap_fast
from cutline.study.derived_choices import recompute_derived_options
from cutline.study.plan import Plan
from cutline.study.slider import find_default_cut, get_slider_options
from cutline.tasks import Capability
from cutline.ui.actions import REDO_BUTTON, UNDO_BUTTON, Button
from cutline.ui.state.examples import DEFAULT_EXAMPLE, EXAMPLES
from cutline.ui.state.pending_upload import PendingUpload
from cutline.ui.state.snapshot import AppState, DatasetState
from cutline.utils.cache import ResultCache

MAX_UNDO_STEPS = 100
MAX_CACHED_DATASETS = 3  # parsed datasets that are cached with their results
MAX_SESSION_BYTES = 2**31  # total size of one session's files


@dataclass(frozen=True)
class Notice:
    """A message about the result or failure of the last action. It is displayed until the next action."""

    text: str
    is_error: bool = False
    button: Button | None = None
    fixes: tuple[SuggestedFix, ...] = ()  # fixes that would make a rejected change valid


class Workspace:
    """The mutable state of one browser tab: application state, undo history, pending upload and caches."""

    def __init__(self, app_state: AppState | None = None) -> None:
        self.app_state = app_state or AppState({DEFAULT_EXAMPLE: DatasetState.from_example(DEFAULT_EXAMPLE)})
        self.undo_stack: tuple[AppState, ...] = ()
        self.redo_stack: tuple[AppState, ...] = ()
        self.pending_upload: PendingUpload | None = None
        self.notice: Notice | None = None
        self.view_state: dict[str, Any] = {}  # UI state, such as the open tab; it never affects a result
        self.received_files: dict[str, FileSource] = {}  # by upload id, until the page sends the matching upload event
        self.last_event_id = 0  # the id of the last event that was applied
        self.purge_count = 0
        self.lock = threading.RLock()
        self._cached_datasets: list[tuple[Dataset, ResultCache]] = []
        self._cached_study: tuple[DatasetState, Study] | None = None

    @property
    def plan(self) -> Plan:
        """The plan of the active dataset."""
        return self.app_state.dataset_state.plan

    @property
    def needs_data_file(self) -> bool:
        """Whether the active dataset's file is not in memory, and must be uploaded."""
        return self.app_state.dataset_state.data.source is None

    @property
    def has_unresolved_ambiguity(self) -> bool:
        """Whether a pending upload of a main dataset has an unresolved ambiguity.

        Pages then hide the results for the previous data, which would be misleading.
        """
        return bool(
            self.pending_upload
            and not self.pending_upload.is_validation
            and isinstance(self.pending_upload.error, AmbiguousInputError)
        )

    @property
    def study(self) -> Study:
        """The study of the active dataset, cached until its state changes."""
        with self.lock:
            dataset_state = self.app_state.dataset_state
            if not (self._cached_study and self._cached_study[0] is dataset_state):
                cases, cache = self._load_dataset(dataset_state)
                validation_source = dataset_state.validation_file.source if dataset_state.validation_file else None
                plan = (
                    dataset_state.plan
                    if validation_source
                    else dataset_state.plan.without_options("validate", "validate_with")
                )
                is_binned = cases.unresolved_bins or isinstance(validation_source, LazySource)
                self._cached_study = (
                    dataset_state,
                    Study.from_dataset(cases, plan, validation_source)[0]
                    if is_binned
                    else Study(cases, plan, validation_source, cache),
                )
            return self._cached_study[1]

    def build_preview_study(self, **options: Any) -> Study:
        """Return the study with extra `options`, for an analysis that a page displays by default.

        The options are not added to the plan, so the analysis is not in the report.
        """
        study = self.study
        return Study.from_dataset(
            study.cases, replace(study.plan, **options), study.validation_source, study.cache, explicit_options=options
        )[0]

    def reload_dataset(self, column_options: ColumnOptions) -> Dataset:
        """Return the active table loaded with `column_options`.

        A cached dataset is reused, so that returning to the multiclass view does not read the data again.
        """
        table = self.study.cases.table
        cached_matches = (
            cases
            for cases, _ in self._cached_datasets
            if cases.table is table and cases.column_options == column_options
        )
        return next(cached_matches, None) or load_dataset(table, column_options)

    def set_options(self, **options: Any) -> None:
        """Set `options` on the plan. If one is invalid for the data, the state does not change.

        The `InputError` is then raised, unless it has suggested fixes, in which case it becomes a notice.
        """
        try:
            self.commit_state(
                self.app_state.active_key,
                self.app_state.dataset_state.with_options(**options),
                requested_options=options,
            )
        except InputError as error:
            if not error.fixes:
                raise
            fixes = tuple(replace(fix, option_values={**options, **fix.option_values}) for fix in error.fixes)
            self.notice = Notice(str(error), is_error=True, fixes=fixes)

    def select_dataset(self, key: str) -> None:
        """Make the file or example `key` the active dataset, and restore its last state."""
        dataset_state = self.app_state.dataset_states.get(key) or DatasetState.from_example(key).inherit_user_options(
            self.app_state.dataset_state
        )
        self.commit_state(
            key, dataset_state, "" if key in self.app_state.dataset_states else dataset_state.inherited_settings_message
        )
        self.pending_upload = None

    def commit_state(
        self,
        key: str,
        dataset_state: DatasetState,
        message: str = "",
        cases: Dataset | None = None,
        requested_options: Collection[str] = (),
    ) -> None:
        """Store `dataset_state` under `key` as the active dataset, and record an undo step.

        Every edit goes through this method. The plan is reconciled with the data (`cases`, if already loaded). An
        option that does not apply raises `InputError` if it is in `requested_options`, and is dropped otherwise. The
        notice shows `message` and what was dropped.
        """
        messages: list[str] = []
        if dataset_state.data.source:
            dataset_state, messages = self._reconcile_with_data(key, dataset_state, cases, requested_options)
        app_state = self.app_state.with_active_dataset(key, dataset_state)
        if (
            app_state.active_key != self.app_state.active_key
            or replace(dataset_state, score_spread=self.app_state.dataset_state.score_spread)
            != self.app_state.dataset_state
        ):
            if not (self.undo_stack and _is_continuous_edit(self.undo_stack[-1], self.app_state, app_state)):
                self.undo_stack = (*self.undo_stack[1 - MAX_UNDO_STEPS :], self.app_state)
            self.app_state, self.redo_stack = app_state, ()
        text = " ".join(filter(None, [message, *messages, self._enforce_memory_limit()]))
        self.notice = Notice(text, button=UNDO_BUTTON if self.undo_stack else None) if text else None

    def clear_undo_history(self) -> None:
        """Clear the undo stack, so that a new session's initial state cannot be undone."""
        self.undo_stack = ()
        if self.notice and self.notice.button == UNDO_BUTTON:
            self.notice = replace(self.notice, button=None)

    def undo(self) -> None:
        """Restore the previous application state, if any, and discard the pending upload."""
        if self.undo_stack:
            self.redo_stack, self.app_state, self.undo_stack = (
                (*self.redo_stack, self.app_state),
                self.undo_stack[-1],
                self.undo_stack[:-1],
            )
            self.pending_upload = None
            change = self.app_state.describe_change(self.redo_stack[-1])
            self.notice = Notice(f"Undid the change of {change}.", button=REDO_BUTTON)

    def redo(self) -> None:
        """Restore the most recently undone application state, if any, and discard the pending upload."""
        if self.redo_stack:
            self.undo_stack, self.app_state, self.redo_stack = (
                (*self.undo_stack, self.app_state),
                self.redo_stack[-1],
                self.redo_stack[:-1],
            )
            self.pending_upload = None
            self.notice = Notice("The change was made again.", button=REDO_BUTTON if self.redo_stack else None)

    def purge_user_files(self) -> None:
        """Release the user's files immediately. Undo restores the plans, whose files must then be uploaded again."""
        state_without_data = self.app_state.without_data()
        self.release_data()
        example_states = {
            key: dataset_state.without_validation_files()
            for key, dataset_state in state_without_data.dataset_states.items()
            if key in EXAMPLES
        }
        self.app_state = AppState(example_states) if example_states else Workspace().app_state
        self.undo_stack, self.purge_count = (state_without_data,), self.purge_count + 1
        self.notice = Notice("Your files are no longer in memory.", button=UNDO_BUTTON)

    def release_data(self) -> None:
        """Release the user's files, the undo history, the view state and the caches. The plans are retained."""
        with self.lock:
            self.app_state, self.undo_stack, self.redo_stack, self.pending_upload, self.notice = (
                self.app_state.without_data(),
                (),
                (),
                None,
                None,
            )
            self.received_files.clear()
            self.view_state.clear()
            self.clear_caches()

    def clear_caches(self) -> None:
        """Clear the cached datasets and results, which can be recomputed from the files."""
        self._cached_datasets, self._cached_study = [], None

    def copy(self) -> Workspace:
        """Return a workspace with the same state, undo history and cached datasets, for a duplicated tab."""
        duplicate = Workspace(self.app_state)
        duplicate.undo_stack, duplicate.redo_stack = self.undo_stack, self.redo_stack
        duplicate.pending_upload = self.pending_upload
        duplicate.view_state = dict(self.view_state)
        duplicate._cached_datasets = list(self._cached_datasets)
        return duplicate

    def get_user_files(self) -> set[FileSource]:
        """Return the user's files in the current state, the undo and redo stacks, and pending uploads."""
        files = {
            file
            for app_state in (self.app_state, *self.undo_stack, *self.redo_stack)
            for file in app_state.get_user_files()
        }
        return files | {
            *self.received_files.values(),
            *(
                [self.pending_upload.source]
                if self.pending_upload and isinstance(self.pending_upload.source, FileSource)
                else []
            ),
        }

    def count_file_bytes(self) -> int:
        """Return the total size of the user's files in bytes."""
        return sum(len(file.data) for file in self.get_user_files())

    def _enforce_memory_limit(self) -> str:
        """Release memory while the files exceed `MAX_SESSION_BYTES`, and return a message about what was freed.

        The undo stack is cleared first; then the least recently active files are released.
        """
        messages = []
        if self.undo_stack and self.count_file_bytes() > MAX_SESSION_BYTES:
            self.undo_stack = ()
            messages.append("To save memory, earlier changes can no longer be undone.")
        for key, dataset_state in list(self.app_state.dataset_states.items())[:-1]:
            if self.count_file_bytes() > MAX_SESSION_BYTES and key not in EXAMPLES and dataset_state.data.source:
                self.app_state = self.app_state.without_data([key])
                messages.append(f"{dataset_state.data.name} was let go; its plan stays, for when you upload it again.")
        if messages:
            self._cached_datasets = self._cached_datasets[-1:]
        return " ".join(messages)

    def _load_dataset(
        self, dataset_state: DatasetState, preloaded: Dataset | None = None
    ) -> tuple[Dataset, ResultCache]:
        source, read_options = dataset_state.data.source, dataset_state.plan.extract_options(ReadOptions)
        assert source
        same_table_entries = [
            entry
            for entry in self._cached_datasets
            if entry[0].source is source
            and entry[0].table.format_options == read_options.extract_options(FormatOptions)
        ]
        cache_entry = next((entry for entry in same_table_entries if entry[0].read_options == read_options), None)
        if not cache_entry:
            cases = preloaded or (
                load_saved_dataset(same_table_entries[0][0].table, read_options.extract_options(ColumnOptions))
                if same_table_entries
                else read_saved_dataset(source, read_options)
            )
            cache_entry = cases, ResultCache()
        self._cached_datasets = [*(entry for entry in self._cached_datasets if entry is not cache_entry), cache_entry][
            -MAX_CACHED_DATASETS:
        ]
        return cache_entry

    def _reconcile_with_data(
        self, key: str, dataset_state: DatasetState, preloaded: Dataset | None, requested_options: Collection[str]
    ) -> tuple[DatasetState, list[str]]:
        cases, cache = self._load_dataset(dataset_state, preloaded)
        messages = []
        if (
            dataset_state.has_stale_direction
            and dataset_state.plan.rivals
            and cases.supports(Capability.SCORE | Capability.TWO_CLASSES)
            and cases.sweep.auc < 0.5
        ):
            dataset_state = dataset_state.with_read_options(
                replace(cases.read_options, lower_is_positive=not cases.lower_is_positive)
            )
            cases, cache = self._load_dataset(dataset_state)
            dataset_state = replace(dataset_state, has_stale_options=True)
            messages.append(f"{cases.score_name} was reversed, as it ranked these classes backwards.")
        dataset_state = (
            dataset_state if requested_options else dataset_state.with_compatible_strategies(cases.read_options)
        )
        # A validation source that is not loaded stays in the plan.
        deferred_options = (
            dataset_state.plan.get_values("validate", "validate_with") if dataset_state.needs_validation_file else {}
        )
        validation_source = dataset_state.validation_file.source if dataset_state.validation_file else None
        plan = replace(
            dataset_state.plan.without_options(*deferred_options), at=tuple(sorted(set(dataset_state.plan.at)))
        )
        if plan.slider is None and cases.supports(Capability.SCORE):
            cut = _find_initial_cut(Study.from_dataset(cases, plan, validation_source, cache)[0])
            strategy = None if cut.is_fixed else plan.get_cut_reference(cut.id)
            plan = replace(plan, **get_slider_options(cut), slider_strategy=strategy)
        study, dropped_options = Study.from_dataset(cases, plan, validation_source, cache, requested_options)
        messages += map(str, dropped_options)
        if study.slider_cut and study.plan.slider_thresholds != plan.slider_thresholds:
            name = study.plan.get_cut_name(study.plan.slider_strategy or "")
            messages.append(f"The slider followed “{name}” to {study.slider_cut.rule}.")
        plan, changes = recompute_derived_options(study) if dataset_state.has_stale_options else (study.plan, [])
        plan, messages = (
            replace(plan, **deferred_options, slider_strategy=_find_slider_strategy(study)),
            [*messages, *changes],
        )
        if (
            self._is_bootstrap_stale(key, dataset_state, plan)
            and not is_bootstrap_fast(study)
            and "bootstrap" not in requested_options
        ):
            plan = plan.without_options("bootstrap")
            messages.append("Dropped the bootstrap, which no longer applies and is slow to repeat. Run it on Validate.")
        dataset_state = replace(dataset_state, has_stale_options=False, has_stale_direction=False)
        return replace(
            dataset_state, plan=plan, sheet=cases.table.metadata.sheet_name, score_spread=cases.sweep.interquartile_span
        ), messages

    def _is_bootstrap_stale(self, key: str, dataset_state: DatasetState, plan: Plan) -> bool:
        if not (plan.bootstrap and (previous_state := self.app_state.dataset_states.get(key))):
            return False

        def get_bootstrap_inputs(plan: Plan) -> tuple[object, ...]:
            return (
                plan.extract_options(ReadOptions),
                plan.strategy,
                plan.setting,
                plan.bootstrap,
                plan.needs_groups and plan.rule_grouping,
            )

        was_run = get_bootstrap_inputs(plan) in map(
            get_bootstrap_inputs, (previous_state.plan, *previous_state.inactive_plans)
        )
        return bool(previous_state.plan.bootstrap or previous_state.inactive_plans) and not (
            was_run and dataset_state.data.sha256.startswith(previous_state.data.sha256)
        )


def _find_initial_cut(study: Study) -> Cut:
    """Return the slider's initial cut: the chosen cut, else a strategy's, else the default cut of a report."""
    if study.plan.chosen and study.chosen and get_slider_options(study.chosen):
        return study.chosen
    cut = find_default_cut(study.candidate_cuts.values()) or Study.from_dataset(study.cases, Plan())[0].chosen
    assert cut
    return cut


def _find_slider_strategy(study: Study) -> str | None:
    """Return a reference to the optimized strategy whose rule equals the slider's, or None."""
    if not study.slider_cut or study.is_prespecified:
        return None
    cut_ids = [
        cut.id for cut in study.candidate_cuts.values() if not cut.is_fixed and cut.rule == study.slider_cut.rule
    ]
    cut_id = study.chosen.id if study.chosen and study.chosen.id in cut_ids else next(iter(cut_ids), None)
    return cut_id and study.plan.get_cut_reference(cut_id)


def _is_continuous_edit(*app_states: AppState) -> bool:
    """Return whether `app_states` differ only by slider drags or edits of one count, which form one undo step."""
    plans = [app_state.dataset_state.plan for app_state in app_states]
    matrices = [parse_matrix(plan.matrix).to_dict() for plan in plans if plan.matrix]
    changed_cells = {cell for matrix in matrices for cell, count in matrix.items() if count != matrices[0][cell]}
    fixed_parts = [
        (
            app_state.active_key,
            len(plan.slider_thresholds),
            replace(app_state.dataset_state, plan=Plan(), score_spread=0),
            _get_non_slider_options(plan),
        )
        for app_state, plan in zip(app_states, plans, strict=True)
    ]
    return len(changed_cells) <= 1 and all(fixed_part == fixed_parts[0] for fixed_part in fixed_parts)


def _get_non_slider_options(plan: Plan) -> dict[str, Any]:
    """Return the options of `plan` that neither a slider drag nor a count edit changes."""
    return plan.get_values(*get_options(Plan).keys() - {"slider", "rule_in", "slider_strategy", "matrix"})
