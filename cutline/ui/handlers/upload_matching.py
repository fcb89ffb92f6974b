"""Match an upload to earlier files: it is a missing file, a corrected or related copy, or new data."""

from dataclasses import replace

from cutline.exceptions import AmbiguousInputError, InputError, join_truncated
from cutline.io.datasets.dataset import Dataset, match_class_labels
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import Source
from cutline.metrics.inputs.labels import normalize_label
from cutline.options import get_options
from cutline.study.analyses.external_validation import format_validation_overrides
from cutline.study.plan import Plan
from cutline.study.study_file import DataReference
from cutline.ui.state import query_params
from cutline.ui.state.pending_upload import PendingUpload
from cutline.ui.state.snapshot import AppState, DatasetState

_MAX_SPREAD_RATIO = 6  # a larger ratio of score spreads suggests another unit; mg/dL against mg/L gives 10


def build_pending_upload(
    file: Source, app_state: AppState, format_options: FormatOptions | None = None
) -> PendingUpload:
    """Open `file` with the read options of its closest match in `app_state`, if it has the same columns.

    `format_options` holds the format options that the user chose for this file.
    """
    user_files = app_state.user_datasets
    matching_keys = [key for key in user_files if user_files[key].matches_file(file)]
    matching_keys += [key for key in user_files if key == app_state.active_key and not user_files[key].data.source]
    matching_keys += [key for key in user_files if user_files[key].data.name == file.name] + list(user_files)
    unmatched_upload = PendingUpload(
        file,
        DatasetState.create_empty().inherit_user_options(app_state.dataset_state),
        ReadOptions().merge_options(format_options or FormatOptions()),
    )
    if not matching_keys:
        return unmatched_upload.open_source()
    dataset_state = user_files[matching_keys[0]]
    matched_upload = open_with_saved_options(
        PendingUpload(
            file,
            dataset_state,
            dataset_state.plan.extract_options(ReadOptions).merge_options(
                format_options or dataset_state.plan.extract_options(FormatOptions)
            ),
            matching_keys[0],
        )
    )
    is_expected = dataset_state.matches_file(file) or dataset_state.data.name in (file.name, "")
    if is_expected or _is_related_file(matched_upload):
        return matched_upload
    if matched_upload.table and matched_upload.table.format_options == unmatched_upload.read_options.extract_options(
        FormatOptions
    ):
        return unmatched_upload.with_table(matched_upload.table)
    return unmatched_upload.open_source()


def build_validation_upload(file: Source, app_state: AppState) -> PendingUpload:
    """Open `file` as a validation source, with the read options of the active dataset in `app_state`.

    If it is the validation source that the plan names, the plan's `validate_with` overrides apply too.
    """
    dataset_state, read_options = (
        app_state.dataset_state,
        ReadOptions().merge_options(app_state.dataset_state.plan.adapt_to_new_data()),
    )
    if dataset_state.validation_file and (
        dataset_state.needs_validation_file
        or dataset_state.validation_file.sha256 == file.sha256
        or dataset_state.validation_file.name == file.name
    ):
        read_options = replace(read_options, **dataset_state.plan.validation_overrides)
    pending_upload = open_with_saved_options(
        PendingUpload(
            file,
            DatasetState(DataReference("", file.sha256), Plan().merge_options(read_options)),
            read_options,
            app_state.active_key,
            is_validation=True,
        )
    )
    return replace(pending_upload, base_state=dataset_state)


def _is_related_file(pending_upload: PendingUpload) -> bool:
    """Return whether a file with another name has the same columns, positive class and score unit as its base.

    If `pending_upload` has an unresolved ambiguity, its unit is checked after that is resolved.
    """
    plan = pending_upload.base_state.plan
    if not (pending_upload.table and all(pending_upload.table.has_column(name) for name in plan.columns if name)):
        return False
    if not pending_upload.error:
        return has_same_score_unit(pending_upload.base_state, pending_upload.load_dataset())
    return all(normalize_label(text) in pending_upload.labels for text in pending_upload.read_options.positive)


def open_with_saved_options(initial_upload: PendingUpload) -> PendingUpload:
    """Open `initial_upload` with its saved format options, and retry with fewer of them if that fails."""
    dataset_state, format_options = (
        initial_upload.base_state,
        initial_upload.read_options.extract_options(FormatOptions),
    )
    if not dataset_state.matches_file(initial_upload.source):
        initial_upload = replace(
            initial_upload, read_options=initial_upload.read_options.without_options("skip_unreadable")
        )
    if format_options.sheet and query_params.is_hashed_name(format_options.sheet):
        sheet_names = (
            replace(initial_upload, read_options=initial_upload.read_options.without_options("sheet"))
            .open_source()
            .sheet_names
        )
        format_options = query_params.resolve_hashes(dataset_state.plan, sheet_names, "sheet").extract_options(
            FormatOptions
        )
    attempts = []
    for candidate_format in dict.fromkeys(
        [
            format_options,
            replace(format_options, sheet=format_options.sheet or dataset_state.sheet),
            format_options.without_options("sheet"),
            FormatOptions(),
        ]
    ):
        pending_upload = replace(
            initial_upload, read_options=initial_upload.read_options.merge_options(candidate_format)
        ).open_source()
        if pending_upload.table and not dataset_state.data.name:
            pending_upload = _apply_link_plan(
                replace(
                    pending_upload,
                    read_options=initial_upload.read_options.merge_options(candidate_format),
                    inferred_options=frozenset(),
                )
            )
        if pending_upload.table and not pending_upload.error:
            pending_upload = _check_labels(pending_upload)
            if not pending_upload.error:
                return pending_upload
        attempts.append(pending_upload)
    return next((pending_upload for pending_upload in attempts if pending_upload.table), attempts[0])


def _apply_link_plan(pending_upload: PendingUpload) -> PendingUpload:
    assert pending_upload.table
    try:
        plan = query_params.resolve_hashed_names(pending_upload.base_state.plan, pending_upload.table)
    except InputError:
        plan = pending_upload.base_state.plan
    column_options = replace(
        plan.extract_options(ColumnOptions), skip_unreadable=pending_upload.read_options.skip_unreadable
    )
    pending_upload = replace(
        pending_upload,
        base_state=replace(pending_upload.base_state, plan=plan),
        read_options=pending_upload.read_options.merge_options(column_options),
    ).with_table(pending_upload.table)
    has_positive_class = plan.positive and not any(map(query_params.is_hashed_name, plan.positive))
    if plan.score and not (has_positive_class or plan.is_multiclass) and not pending_upload.error:
        return replace(
            pending_upload,
            error=AmbiguousInputError("The link does not tell which class it was made to find.", "label"),
        )
    return pending_upload


def _check_labels(pending_upload: PendingUpload) -> PendingUpload:
    """Return `pending_upload`, with an error set if it has a label that the earlier file did not have."""
    assert pending_upload.table
    try:
        column_options = match_class_labels(
            pending_upload.table, pending_upload.read_options.extract_options(ColumnOptions)
        )
        pending_upload = replace(pending_upload, read_options=pending_upload.read_options.merge_options(column_options))
        cases = pending_upload.load_dataset()
    except InputError as error:
        return replace(pending_upload, error=error)
    if (unknown_labels := cases.classes.excluded) and not pending_upload.base_state.matches_file(pending_upload.source):
        ambiguity = AmbiguousInputError(
            f"Should the labels {join_truncated(list(map(str, unknown_labels.values())))} be left out?", "label"
        )
        return replace(pending_upload, error=ambiguity)
    return pending_upload


def has_same_score_unit(dataset_state: DatasetState, cases: Dataset) -> bool:
    """Return whether the scores of `cases` appear to be in the same unit as those of `dataset_state`.

    They must have a similar spread, and the slider's threshold must be in or near their range.
    """
    if (
        dataset_state.score_spread
        and cases.sweep.interquartile_span
        and not 1 / _MAX_SPREAD_RATIO < cases.sweep.interquartile_span / dataset_state.score_spread < _MAX_SPREAD_RATIO
    ):
        return False
    lowest, highest = cases.sweep.finite_range
    margin, slider = highest - lowest, dataset_state.plan.slider
    return slider is None or lowest - margin <= float(cases.sweep.to_oriented_score(slider)) <= highest + margin


def get_validation_overrides(read_options: ReadOptions, main_options: ColumnOptions) -> tuple[str, ...]:
    """Return the `read_options` that differ from `main_options`, as NAME=VALUE pairs for `validate_with`."""
    default_options = ReadOptions().merge_options(main_options.adapt_to_new_data())
    names = {name for name in get_options(ReadOptions) if getattr(read_options, name) != getattr(default_options, name)}
    names |= {"positive", "negative"} if names & {"positive", "negative"} else set()
    return format_validation_overrides(read_options.get_values(*sorted(names)))
