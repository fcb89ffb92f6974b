"""The form that sets a file's read options: column roles and format overrides. It is the same for every file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import streamlit as st

from cutline.exceptions import AmbiguousInputError, InputError, join_truncated
from cutline.io.detection.class_score_columns import format_pairs, infer_class_columns
from cutline.io.detection.groups import MAX_GROUPS
from cutline.io.detection.score_and_label import find_categorical_columns, find_score_candidates
from cutline.io.layout.dialect import SEPARATORS
from cutline.io.options import FormatOptions, format_order
from cutline.io.parsing.clusters import find_cluster_column
from cutline.io.parsing.column_names import ColumnRoleHint, get_role_hint
from cutline.io.parsing.numeric import MISSING_NUMBER_TOKENS
from cutline.io.tables.base import Table
from cutline.io.tables.row_filter import split_condition
from cutline.metrics.classification.multiclass import MAX_CLASSES
from cutline.metrics.inputs.labels import sort_naturally
from cutline.options import get_options
from cutline.report.sections.data_preview import build_preview_section
from cutline.ui.actions import Action
from cutline.ui.components import rendering, widgets
from cutline.ui.components.widgets import build_select_options
from cutline.ui.handlers import upload
from cutline.ui.state.pending_upload import FIX_ONLY_OPTIONS, PendingUpload
from cutline.ui.state.workspace import Workspace
from cutline.utils.scalars import ensure_list

_ENCODINGS = ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "cp1254", "iso-8859-2", "cp932", "gbk"]
_DECIMAL_SEPARATOR_LABELS = {".": "point: 1.5", ",": "comma: 1,5"}
_DIRECTION_LABELS = {False: "high (>=)", True: "low (<=)"}
_SCORE_KIND_LABELS = {"score": "One score", "predicted": "Predicted labels", "class_score": "A score for each class"}
_PLACEHOLDER, _POSITIVE_FIELD_LABEL = "Choose…", "is (the class to find)"
_MAX_FIX_BUTTONS = 8


def _make_upload_setter(option: str) -> Callable[[Any], None]:
    workspace = rendering.get_workspace()
    return lambda value: upload.update_pending_upload(workspace, **{option: value})


def _draw_optional_select(
    label: str, options: dict[Any, str], pending_upload: PendingUpload, option: str, empty_label: str = "automatic"
) -> None:
    value = getattr(pending_upload.read_options, option) or ""
    on_change = _make_upload_setter(option)
    widgets.draw_select(
        label,
        {"": empty_label} | build_select_options([], value or None) | options,
        value,
        lambda selected: on_change(selected or None),
    )


def _get_score_kind(pending_upload: PendingUpload) -> str:
    read_options = pending_upload.read_options
    return "class_score" if read_options.class_score else "predicted" if read_options.predicted else "score"


def _set_score_kind(workspace: Workspace, kind: str) -> None:
    """Switch the pending upload to the score kind `kind`, and preselect the most likely columns."""
    pending_upload = workspace.pending_upload
    if not (pending_upload and pending_upload.table):
        return
    available_columns = [
        name for name in pending_upload.table.column_names if name != pending_upload.read_options.label
    ]
    numeric_columns = [
        name for name in find_score_candidates(pending_upload.table) if name in available_columns
    ] or available_columns
    if kind == "class_score":
        if not 2 <= len(pending_upload.labels) <= MAX_CLASSES:
            raise InputError(f"First choose a true label with 2 to {MAX_CLASSES} classes.")
        class_names = [pending_upload.labels[key].text for key in sort_naturally(pending_upload.labels)]
        column_by_class = infer_class_columns(
            pending_upload.table, numeric_columns, pending_upload.read_options.label or "", pending_upload.labels
        )[0] or dict(zip(class_names, cycle(column for column in available_columns if column in numeric_columns)))
        upload.update_pending_upload(workspace, class_score=format_pairs(column_by_class), positive=())
    else:
        candidate_columns = (
            [name for name in available_columns if get_role_hint(name) is ColumnRoleHint.PREDICTION]
            if kind == "predicted"
            else numeric_columns
        )
        upload.update_pending_upload(workspace, **{kind: (candidate_columns or available_columns)[0]})


def _draw_class_score_fields(pending_upload: PendingUpload, columns: list[str]) -> None:
    workspace, column_by_class = rendering.get_workspace(), pending_upload.read_options.class_scores

    def set_column(class_name: str, column: str) -> None:
        upload.update_pending_upload(workspace, class_score=format_pairs(column_by_class | {class_name: column}))

    with st.container(horizontal=True):
        for index, (class_name, column) in enumerate(column_by_class.items()):
            with st.container(width=170, gap=None):
                rendering.draw_notice(class_name, "note")  # a widget's label would be parsed as Markdown
                on_change = partial(set_column, class_name)
                widgets.draw_select(
                    f"Score of class {index + 1}",
                    build_select_options(columns),
                    column,
                    on_change,
                    label_visibility="collapsed",
                )


def _draw_column_fields(pending_upload: PendingUpload, columns: list[str]) -> None:
    """Draw the fields for the label, positive class, score and direction, laid out as one sentence."""
    read_options, labels, kind = pending_upload.read_options, pending_upload.labels, _get_score_kind(pending_upload)
    label_options = {
        label.text: f"{label.text} ({label.case_count:,})" if label.case_count else label.text
        for label in labels.values()
    }
    if not (read_options.class_column or pending_upload.is_validation):
        widgets.draw_segmented_control(
            "The file holds",
            _SCORE_KIND_LABELS,
            kind,
            partial(_set_score_kind, rendering.get_workspace()),
            label_visibility="collapsed",
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not read_options.class_column:
            widgets.draw_select(
                "The true label",
                build_select_options(columns),
                read_options.label,
                _make_upload_setter("label"),
                placeholder=_PLACEHOLDER,
            )
        if len(labels) == 2 and not pending_upload.can_be_multiclass:
            positive_label = next(iter(read_options.positive), None)
            widgets.draw_select(
                _POSITIVE_FIELD_LABEL,
                label_options,
                positive_label,
                _make_upload_setter("positive"),
                placeholder=_PLACEHOLDER,
            )
        else:
            placeholder = "Every class" if pending_upload.can_be_multiclass else _PLACEHOLDER
            widgets.draw_multiselect(
                _POSITIVE_FIELD_LABEL,
                label_options,
                read_options.positive,
                _make_upload_setter("positive"),
                placeholder=placeholder,
            )
        if kind == "predicted":
            widgets.draw_select(
                "as predicted in",
                build_select_options(columns),
                read_options.predicted,
                _make_upload_setter("predicted"),
            )
        elif kind == "score":
            if read_options.score or not read_options.class_column:
                widgets.draw_select(
                    "when the score",
                    build_select_options(columns),
                    read_options.score,
                    _make_upload_setter("score"),
                    placeholder=_PLACEHOLDER,
                )
            on_change = _make_upload_setter("lower_is_positive")
            widgets.draw_select(
                "is",
                _DIRECTION_LABELS,
                read_options.lower_is_positive,
                on_change,
                width=130,
                disabled=pending_upload.is_validation,
            )
    if kind == "class_score":
        _draw_class_score_fields(pending_upload, columns)
    elif len(labels) > 2 and (read_options.positive or not pending_upload.can_be_multiclass):
        prompt = "These labels are negative; any others are left out and counted"
        placeholder = "All the others" if pending_upload.can_be_multiclass else _PLACEHOLDER
        widgets.draw_multiselect(
            prompt, label_options, read_options.negative, _make_upload_setter("negative"), placeholder=placeholder
        )
        excluded_labels = [
            str(label) for label in labels.values() if label.text not in read_options.positive + read_options.negative
        ]
        if read_options.positive and read_options.negative and excluded_labels:
            rendering.draw_notice(f"Will be left out: {join_truncated(excluded_labels)}.", "note")


def _draw_format_fields(pending_upload: PendingUpload) -> None:
    with st.container(horizontal=True):
        if pending_upload.sheet_names:
            _draw_optional_select("Sheet", build_select_options(pending_upload.sheet_names), pending_upload, "sheet")
        else:
            _draw_optional_select("Separator", build_select_options(list(SEPARATORS)), pending_upload, "separator")
            _draw_optional_select("Encoding", build_select_options(_ENCODINGS), pending_upload, "encoding")
        _draw_optional_select("Decimal mark", _DECIMAL_SEPARATOR_LABELS, pending_upload, "decimal")
        header_row = pending_upload.read_options.header_row
        widgets.draw_integer_input(
            "Header row (0 for none)", header_row, 0, 300, _make_upload_setter("header_row"), placeholder="automatic"
        )


def _draw_row_attribute_fields(pending_upload: PendingUpload, sample: dict[str, list[str]]) -> None:
    """Draw the fields for the cluster, weight, amount and count columns."""
    workspace, read_options = rendering.get_workspace(), pending_upload.read_options
    detected_column, columns = find_cluster_column(sample), list(sample)
    options: dict[Any, str] = {"": f"automatic: {detected_column}, if it repeats"} if detected_column else {}
    options |= {True: "none: rows are independent"} | build_select_options(columns)

    def set_cluster_column(selected: str | bool) -> None:
        upload.update_pending_upload(
            workspace,
            cluster=selected if isinstance(selected, str) and selected else None,
            independent=selected is True,
        )

    with st.container(horizontal=True):
        widgets.draw_select(
            "Patient",
            options,
            read_options.cluster or read_options.independent or ("" if detected_column else True),
            set_cluster_column,
        )
        _draw_optional_select("Sampling weight", build_select_options(columns), pending_upload, "weight", "none")
        _draw_optional_select("Amount, for costs in %", build_select_options(columns), pending_upload, "amount", "none")
        _draw_optional_select(
            "Count of cases", build_select_options(columns), pending_upload, "count", "none: each row is one case"
        )
    if read_options.weight:
        label = "Each class was sampled separately, as in a case-control study"
        widgets.draw_toggle(label, read_options.weights_by_class, _make_upload_setter("weights_by_class"))
    if read_options.cluster or (detected_column and not read_options.independent):
        widgets.draw_toggle(
            "Keep only each patient's first row", read_options.first_row_only, _make_upload_setter("first_row_only")
        )


def _draw_row_filter(workspace: Workspace, pending_upload: PendingUpload, table: Table) -> None:
    """Draw the fields for `where`. They edit the condition on one column, and preserve the other conditions."""
    conditions = [split_condition(pair, table) for pair in pending_upload.read_options.where]
    columns = build_select_options(find_categorical_columns(table, MAX_GROUPS), *(name for name, _ in conditions))
    column = workspace.view_state.get("filter_column") or next((name for name, _ in conditions), None)
    column = column if column and column in columns and table.has_column(column) else None

    def select_values(values: list[str]) -> None:
        other_conditions = [f"{name}={value}" for name, value in conditions if name != column]
        workspace.view_state["filter_column"] = column
        upload.update_pending_upload(workspace, where=(*other_conditions, *(f"{column}={value}" for value in values)))

    try:
        column_values = (
            [label.text for label in table.read_categories(column).group_column.count_labels().values()]
            if column
            else []
        )
    except InputError:  # the rows after the sample have too many distinct values
        column_values = []
    selected_values = [value for name, value in conditions if name == column]
    with st.container(horizontal=True):
        widgets.draw_select(
            "Only rows where", columns, column, widgets.make_view_setter("filter_column"), placeholder=_PLACEHOLDER
        )
        widgets.draw_multiselect(
            "is one of",
            build_select_options(column_values, *selected_values),
            selected_values,
            select_values,
            placeholder="Any value",
            disabled=not column,
        )


def _draw_ordinal_order_fields(workspace: Workspace, pending_upload: PendingUpload) -> None:
    score_values = pending_upload.count_values(pending_upload.read_options.score)
    level_options = build_select_options(
        [label.text for key, label in score_values.items() if key not in MISSING_NUMBER_TOKENS - {"none", "-"}]
    )
    ordered_levels = [level for level in workspace.view_state.get("grades", ()) if level in level_options]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.draw_multiselect(
            "Pick them in order, lowest first",
            level_options,
            ordered_levels,
            widgets.make_view_setter("grades"),
            placeholder=_PLACEHOLDER,
        )
        widgets.draw_button(
            "Use this order",
            lambda: upload.resolve_ambiguity(workspace, {"order": format_order(ordered_levels)}),
            disabled=len(ordered_levels) < 2,
        )


def _draw_applied_fixes(workspace: Workspace, pending_upload: PendingUpload) -> None:
    applied_options = {
        name: value for name, value in pending_upload.read_options.to_keywords().items() if name in FIX_ONLY_OPTIONS
    }
    if not applied_options:
        return
    default_options = pending_upload.read_options.without_options(*applied_options).get_values(*applied_options)
    with st.container(horizontal=True, vertical_alignment="center"):
        summary = "; ".join(
            f"{name.replace('_', ' ')}: {', '.join(ensure_list(value))}" for name, value in applied_options.items()
        )
        rendering.draw_notice(f"Your earlier answers: {summary}.", "note")
        widgets.draw_button(
            "Ask me again", lambda: upload.resolve_ambiguity(workspace, default_options), type="tertiary"
        )


def _draw_fields(workspace: Workspace, pending_upload: PendingUpload, is_format_expanded: bool) -> None:
    if pending_upload.table:
        _draw_column_fields(pending_upload, pending_upload.table.column_names)
        has_row_options = any(
            pending_upload.read_options.get_values(
                "where", "cluster", "independent", "first_row_only", "weight", "amount", "count"
            ).values()
        )
        with st.expander(
            "Repeated patients, weights, amounts, counts and which rows to use",
            expanded=has_row_options,
            type="compact",
        ):
            _draw_row_attribute_fields(pending_upload, pending_upload.table.sample)
            _draw_row_filter(workspace, pending_upload, pending_upload.table)
    with st.expander("How to read the file", expanded=is_format_expanded, type="compact"):
        _draw_format_fields(pending_upload)
        _draw_applied_fixes(workspace, pending_upload)


def _draw_error(workspace: Workspace, pending_upload: PendingUpload) -> None:
    name, error = (
        f"The second file, {pending_upload.source.name}"
        if pending_upload.is_validation
        else pending_upload.source.name,
        pending_upload.error,
    )
    if isinstance(error, AmbiguousInputError):
        rendering.draw_notice(f"{name}: {error}", "question")
    elif pending_upload.is_validation or workspace.needs_data_file:
        rendering.draw_notice(f"{name}: {error}")
    else:
        rendering.draw_notice(
            f"{name}: {error} The numbers shown are still those of {workspace.app_state.dataset_state.data.name}."
        )


def draw_file_form(workspace: Workspace, pending_upload: PendingUpload) -> None:
    """Draw the file form for the `pending_upload` of `workspace`.

    An error with at most `_MAX_FIX_BUTTONS` suggested fixes is drawn as a row of buttons instead of the full form.
    """
    error, table = pending_upload.error, pending_upload.table
    option = error.option if error else None
    fixes = error.fixes if error and len(error.fixes) <= _MAX_FIX_BUTTONS else ()
    is_collapsed = (fixes or option == "order") and not pending_upload.is_form_expanded

    def expand_form() -> None:
        workspace.pending_upload = workspace.pending_upload and replace(workspace.pending_upload, is_form_expanded=True)

    with st.container(border=True, gap="xsmall"):
        if error:
            _draw_error(workspace, pending_upload)
        if fixes:
            rendering.draw_control("render_fix_buttons", "answers", fixes, Action.APPLY_UPLOAD_FIX, width="stretch")
        if option == "order" and not (fixes and is_collapsed):
            _draw_ordinal_order_fields(workspace, pending_upload)
        if not is_collapsed:
            _draw_fields(
                workspace,
                pending_upload,
                option in get_options(FormatOptions) or (pending_upload.is_form_expanded and not error),
            )
        with st.container(horizontal=True, vertical_alignment="center"):
            if is_collapsed:
                widgets.draw_button("Something else", expand_form)
            elif table:
                widgets.draw_button("Use these columns", lambda: upload.confirm_upload(workspace), type="primary")
            widgets.draw_button("Cancel", lambda: setattr(workspace, "pending_upload", None))
        if table and isinstance(error, AmbiguousInputError):
            preview_options = pending_upload.read_options.without_options(
                *(pending_upload.inferred_options if option in ("score", "label") else ())
            )
            rendering.draw_section(
                build_preview_section(table, 5, {preview_options.score: "score", preview_options.label: "true label"}),
                show_title=False,
            )
