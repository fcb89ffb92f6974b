"""Load an uploaded file, a study file or a link into a workspace."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cutline.api.loading import parse_saved_plan
from cutline.exceptions import AmbiguousInputError, InputError
from cutline.io.datasets.dataset import Dataset
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import FileSource
from cutline.io.sources.lazy import LazySource
from cutline.metrics.decision.rules import format_fixed_id
from cutline.options import get_options
from cutline.study import study_file
from cutline.study.analyses.external_validation import EXTERNAL_VALIDATION, check_validation_data
from cutline.study.study_file import DataReference
from cutline.tasks import Capability
from cutline.ui.actions import UNDO_BUTTON
from cutline.ui.handlers.upload_matching import (
    build_pending_upload,
    build_validation_upload,
    get_validation_overrides,
    has_same_score_unit,
    open_with_saved_options,
)
from cutline.ui.state import query_params
from cutline.ui.state.examples import EXAMPLES
from cutline.ui.state.pending_upload import CLASS_OPTIONS, PendingUpload
from cutline.ui.state.snapshot import DatasetState
from cutline.ui.state.workspace import Notice, Workspace


def receive_file(workspace: Workspace, file: FileSource | LazySource, data_directory: Path | None = None) -> None:
    """Load `file` into `workspace`, or hold it as a pending upload if it is ambiguous or invalid.

    If `file` is a study file, its data is also searched for in `data_directory`.
    """
    dataset_state = workspace.app_state.dataset_state
    if isinstance(file, LazySource):
        _try_commit_upload(workspace, build_pending_upload(file, workspace.app_state))
    elif study_file.is_study_file(file):
        _open_study_file(workspace, file, data_directory)
    elif (
        dataset_state.needs_validation_file
        and dataset_state.validation_file
        and dataset_state.validation_file.sha256 == file.sha256
    ):
        validation_file = replace(
            dataset_state.validation_file, source=FileSource(dataset_state.validation_file.name, file.data)
        )
        message = f"{file.name} is the second file again."
        workspace.commit_state(
            workspace.app_state.active_key,
            dataset_state.with_validation_file(validation_file, dataset_state.plan.validate_with),
            message,
        )
    else:
        _try_commit_upload(workspace, build_pending_upload(file, workspace.app_state))


def receive_validation_file(workspace: Workspace, file: FileSource) -> None:
    """Load `file` as the validation source of `workspace`, or hold it as a pending upload."""
    _try_commit_upload(workspace, build_validation_upload(file, workspace.app_state))


def open_file_form(workspace: Workspace, is_form_expanded: bool = False) -> None:
    """Open the file form for the active dataset of `workspace`; `is_form_expanded` shows its format fields."""
    dataset_state, cases = workspace.app_state.dataset_state, workspace.study.cases
    pending_upload = PendingUpload(
        cases.source,
        dataset_state,
        cases.read_options,
        workspace.app_state.active_key,
        table=cases.table.original_table,
    )
    workspace.pending_upload = replace(pending_upload, is_form_expanded=is_form_expanded).with_default_classes()


def open_validation_form(workspace: Workspace) -> None:
    """Open the file form for the validation source of `workspace`."""
    dataset_state, cases = workspace.app_state.dataset_state, EXTERNAL_VALIDATION.load_validation_data(workspace.study)
    pending_upload = PendingUpload(
        cases.source,
        dataset_state,
        cases.read_options,
        workspace.app_state.active_key,
        True,
        cases.table.original_table,
    )
    workspace.pending_upload = pending_upload.with_default_classes()


def resolve_ambiguity(workspace: Workspace, options: Mapping[str, Any]) -> None:
    """Apply `options` to the pending upload of `workspace`, then load it or stop at its next ambiguity."""
    if workspace.pending_upload:
        pending_upload = workspace.pending_upload.with_options(options)
        # The file has only now been opened, so it could not be matched to an earlier file before.
        if pending_upload.table and not (workspace.pending_upload.table or pending_upload.base_key):
            pending_upload = build_pending_upload(
                pending_upload.source, workspace.app_state, pending_upload.read_options.extract_options(FormatOptions)
            )
            _try_commit_upload(workspace, pending_upload)
            return
        _try_commit_upload(
            workspace, pending_upload.with_table(pending_upload.table) if pending_upload.table else pending_upload
        )


def update_pending_upload(workspace: Workspace, **options: Any) -> None:
    """Set `options` from the file form on the pending upload of `workspace`.

    An option that resolves an ambiguity about the file's format takes effect without confirmation.
    """
    if not (pending_upload := workspace.pending_upload):
        return
    if (
        isinstance(pending_upload.error, AmbiguousInputError)
        and pending_upload.error.option in options.keys() & get_options(FormatOptions).keys()
    ):
        resolve_ambiguity(workspace, options)
    else:
        pending_upload = pending_upload.with_options(options)
        workspace.pending_upload = (
            pending_upload if options.keys() & set(CLASS_OPTIONS) else pending_upload.with_default_classes()
        )


def confirm_upload(workspace: Workspace, **options: Any) -> None:
    """Load the pending upload of `workspace` with the form's current values, overridden by `options`."""
    if not workspace.pending_upload:
        return
    pending_upload = replace(workspace.pending_upload.with_options(options), inferred_options=frozenset())
    read_options, error = pending_upload.read_options, None
    needs_binary_labels = pending_upload.labels and not pending_upload.can_be_multiclass
    if not ((read_options.score_key and read_options.label) or read_options.class_column) or (
        needs_binary_labels and not read_options.positive
    ):
        error = AmbiguousInputError("Choose the true label, the class to find, and the score.")
    elif needs_binary_labels and len(pending_upload.labels) > 2 and not read_options.negative:
        error = AmbiguousInputError("Choose which labels are negative.")
    _try_commit_upload(workspace, replace(pending_upload, error=error))


def open_link(workspace: Workspace, query: str) -> None:
    """Apply the link with the query string `query` to `workspace`.

    If the link's file is already in memory, its plan is applied to that file immediately.
    """
    try:
        key, dataset_state = query_params.parse_link(query)
        if key != query_params.USER_FILE_KEY:
            is_new = key not in workspace.app_state.dataset_states or workspace.app_state.dataset_states[key].plan in (
                dataset_state.plan,
                EXAMPLES[key].plan,
            )
            workspace.commit_state(
                key, dataset_state, "" if is_new else "The link's choices have replaced yours for this example."
            )
            return
    except InputError as error:
        raise InputError(f"This link is damaged, so it was not applied. {error}") from None
    app_state = workspace.app_state
    matching_files = [
        (key, file)
        for key, user_state in app_state.user_datasets.items()
        if isinstance(file := user_state.data.source, FileSource) and dataset_state.matches_file(file)
    ]
    if not matching_files:
        workspace.commit_state(app_state.get_next_key(), dataset_state)
        return
    key, file = matching_files[0]
    _try_commit_upload(
        workspace,
        open_with_saved_options(
            PendingUpload(file, dataset_state, dataset_state.plan.extract_options(ReadOptions), key)
        ),
    )
    if not workspace.pending_upload and workspace.app_state is not app_state:
        workspace.notice = Notice(f"The link's choices now apply to {file.name}.", button=UNDO_BUTTON)


def _try_commit_upload(workspace: Workspace, pending_upload: PendingUpload) -> None:
    try:
        if pending_upload.error:
            raise pending_upload.error
        if pending_upload.is_validation:
            check_validation_data(workspace.study.cases, pending_upload.load_dataset())
            overrides = get_validation_overrides(
                pending_upload.load_dataset().read_options, workspace.plan.extract_options(ColumnOptions)
            )
            dataset_state = workspace.app_state.dataset_state.with_validation_file(
                DataReference.from_source(pending_upload.source), overrides
            )
            workspace.commit_state(workspace.app_state.active_key, dataset_state, requested_options=["validate"])
        else:
            _commit_dataset(workspace, pending_upload, pending_upload.load_dataset())
        workspace.pending_upload = None
    except InputError as error:
        workspace.pending_upload = replace(pending_upload, error=error.with_traceback(None)).with_default_classes()


def _commit_dataset(workspace: Workspace, pending_upload: PendingUpload, cases: Dataset) -> None:
    file, app_state = pending_upload.source, workspace.app_state
    # The state may have changed while the form was open. For a link, only pending_upload has the resolved names.
    base_state = (
        app_state.dataset_states.get(pending_upload.base_key or "", pending_upload.base_state)
        if pending_upload.base_state.data.name
        else pending_upload.base_state
    )
    is_same_data, is_same_score = (
        base_state.matches_file(file),
        base_state.plan.score_key == cases.column_options.score_key,
    )
    earlier_name = (
        "the earlier copy" if base_state.data.name == file.name else base_state.data.name or "the link's file"
    )
    message = ""
    if not (is_same_data or is_same_score):
        if pending_upload.base_key or workspace.needs_data_file:
            message = (
                f"{file.name} has other scores, so it starts afresh. Your earlier work stays in the list of files."
            )
        base_state = DatasetState.create_empty().inherit_user_options(base_state)
        message = f"{message} {base_state.inherited_settings_message}".strip()
    if is_same_score:
        base_state = replace(
            base_state, plan=replace(base_state.plan, score=cases.column_options.score)
        )  # its spelling may differ
    dataset_state, data = base_state.with_read_options(cases.read_options), DataReference.from_source(file)
    dataset_state = replace(dataset_state, data=data) if is_same_data else dataset_state.with_data(data)
    replaces_base = is_same_data or (is_same_score and base_state.data.name in (file.name, ""))
    if is_same_score and not is_same_data:
        message = f"{file.name} is not the same data as {earlier_name}. It keeps the choices made for that."
        if not has_same_score_unit(base_state, cases):
            dataset_state = replace(
                dataset_state, plan=dataset_state.plan.without_options("slider", "rule_in", "at"), inactive_plans=()
            )
            message += " Dropped the threshold and the pins, as its scores seem to be in other units."
    workspace.commit_state(
        pending_upload.base_key if pending_upload.base_key and replaces_base else app_state.get_next_key(),
        dataset_state,
        message,
        cases,
    )


def _open_study_file(workspace: Workspace, file: FileSource, data_directory: Path | None) -> None:
    saved_study, app_state = study_file.parse_study(file), workspace.app_state
    plan = parse_saved_plan(saved_study, file.name)

    def resolve_reference(reference: DataReference) -> DataReference:
        matching_files = (user_file for user_file in app_state.get_user_files() if user_file.sha256 == reference.sha256)
        source = reference.source or next(
            (FileSource(reference.name, user_file.data) for user_file in matching_files), None
        )
        source = source or (reference.find_in_directory(data_directory) if data_directory else None)
        return replace(reference, source=source, sha256=source.sha256) if source else reference

    # The app always has a slider and lists the strategies explicitly. Set `chosen` so that the report keeps its cut.
    plan = replace(plan, strategy=plan.strategies)
    if plan.slider is None and plan.task.supports(Capability.SCORE) and not plan.chosen:
        plan = replace(plan, chosen=plan.strategy[0].id if plan.strategy else format_fixed_id(plan.at[0]))
    dataset_state = DatasetState(
        resolve_reference(saved_study.data),
        plan,
        (resolve_reference(saved_study.validation_data),) if saved_study.validation_data else (),
    )
    inactive_plans = tuple(
        parse_saved_plan(replace(saved_study, options=options), file.name) for options in saved_study.other_plans
    )
    inactive_strategies = (
        strategy
        for inactive_plan in inactive_plans
        if inactive_plan.is_multiclass != plan.is_multiclass
        for strategy in inactive_plan.strategy
    )
    dataset_state = replace(
        dataset_state,
        inactive_plans=inactive_plans,
        inactive_strategies=tuple(strategy for strategy in inactive_strategies if not plan.supports_strategy(strategy)),
    )
    data_by_key = {key: example.data for key, example in EXAMPLES.items()} | {
        key: user_state.data for key, user_state in app_state.user_datasets.items()
    }
    key = next(
        (key for key, data in data_by_key.items() if data.sha256 == saved_study.data.sha256), app_state.get_next_key()
    )
    message = f"Opened {file.name}."
    if key in app_state.dataset_states and app_state.dataset_states[key].plan not in (
        dataset_state.plan,
        EXAMPLES[key].plan if key in EXAMPLES else None,
    ):
        message += f" Its choices have replaced yours for {app_state.dataset_states[key].data.name}."
    workspace.commit_state(
        key, replace(dataset_state, data=data_by_key[key]) if key in EXAMPLES else dataset_state, message
    )
    workspace.pending_upload = None
