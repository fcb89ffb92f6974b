"""Event handlers for the confusion matrix: edit its four counts, or open one class or cell of multiclass data."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from cutline.exceptions import InputError
from cutline.io.count_matrix import format_matrix_title, parse_cell_count, parse_matrix
from cutline.io.datasets.dataset import Dataset
from cutline.io.options import ColumnOptions
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.decision.multiclass_matrix import find_most_common_error
from cutline.report.tasks.multiclass.sections import get_heat_map
from cutline.tasks import Capability
from cutline.ui.actions import Action
from cutline.ui.state.workspace import Workspace

MAX_PINNED_MATRICES = 6


def _set_counts(workspace: Workspace, fields_json: str) -> None:
    """Set the matrix from `fields_json`.

    It holds the text of all four fields, so that a rejected count is sent again with the next edit.
    """
    fields = json.loads(fields_json)
    workspace.set_options(matrix={cell: parse_cell_count(fields[f"count_{cell}"], cell) for cell in CELLS})


def _pin_matrix(workspace: Workspace, _: str) -> None:
    plan = workspace.plan
    if len(plan.pinned) >= MAX_PINNED_MATRICES:
        raise InputError(f"At most {MAX_PINNED_MATRICES} matrices can be pinned. Remove one first.")
    if plan.matrix not in plan.pinned:
        workspace.set_options(pinned=(*plan.pinned, plan.matrix))


def _select_pinned_matrix(workspace: Workspace, cut_id: str) -> None:
    if pinned_matrix := next(
        (matrix for matrix in workspace.plan.pinned if format_matrix_title(parse_matrix(matrix)) == cut_id), None
    ):
        workspace.set_options(matrix=pinned_matrix)


def list_one_vs_rest_classes(cases: Dataset) -> list[str]:
    """Return the classes of the multiclass `cases` that can be opened as a one-vs-rest binary problem.

    There are none with a single confidence column, which gives no score for the classes that were not predicted.
    """
    assert cases.predictions
    if cases.column_options.confidence_in:
        return []
    scored_classes = cases.column_options.class_scores or cases.predictions.class_names
    return [
        name
        for name, case_count in zip(cases.predictions.class_names, cases.row_summary.class_sizes, strict=True)
        if case_count and name in scored_classes
    ]


def is_one_vs_rest(cases: Dataset) -> bool:
    """Return whether `cases` is a one-vs-rest view of multiclass data."""
    options = cases.column_options
    has_many_labels = len(cases.classes.negative) > 1 or "many" in options.as_is
    return cases.supports(Capability.TWO_CLASSES) and bool(
        options.class_score or (options.predicted and has_many_labels)
    )


def _switch_column_options(workspace: Workspace, column_options: ColumnOptions) -> None:
    cases = workspace.reload_dataset(column_options)
    workspace.commit_state(
        workspace.app_state.active_key,
        workspace.app_state.dataset_state.with_read_options(cases.read_options),
        cases=cases,
    )
    workspace.pending_upload = None


def _open_one_vs_rest(workspace: Workspace, name: str) -> None:
    if name in list_one_vs_rest_classes(cases := workspace.study.cases):
        _switch_column_options(workspace, replace(cases.column_options, positive=(name,)))


def show_all_classes(workspace: Workspace) -> None:
    """Switch `workspace` from a one-vs-rest view back to the multiclass view."""
    if is_one_vs_rest(cases := workspace.study.cases):
        binary_options = ("score", "element", "lower_is_positive", "positive", "negative", "highest", "lowest")
        _switch_column_options(workspace, cases.column_options.without_options(*binary_options))


def get_selected_cell(workspace: Workspace) -> tuple[int, int]:
    """Return the true and predicted class codes of the matrix cell that is selected in `workspace`.

    The default is the most frequent misclassification.
    """
    matrix, selected_cell = get_heat_map(workspace.study).full_matrix, workspace.view_state.get("square")
    if selected_cell and selected_cell[0] < matrix.shape[0] and selected_cell[1] < matrix.shape[1]:
        return selected_cell[0], selected_cell[1]
    return find_most_common_error(matrix) or (0, 0)


def _open_cell_dialog(workspace: Workspace, cell_key: str) -> None:
    if re.fullmatch(r"\d{1,3},\d{1,3}", cell_key):
        workspace.view_state |= {"square": tuple(map(int, cell_key.split(","))), "lists_square": True}


MATRIX_HANDLERS: dict[Action, Callable[[Workspace, str], None]] = {
    Action.SET_COUNTS: _set_counts,
    Action.PIN_MATRIX: _pin_matrix,
    Action.SELECT_MATRIX: _select_pinned_matrix,
    Action.OPEN_ONE_VS_REST: _open_one_vs_rest,
    Action.OPEN_CELL_DIALOG: _open_cell_dialog,
}
