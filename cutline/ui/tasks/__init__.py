"""What the pages draw and offer for each task of `cutline.tasks`.

Each task has one module. They share code through `ScoreView`, `BinaryBaseView` and `MulticlassBaseView`.
"""

from cutline import tasks
from cutline.ui.state.workspace import Workspace
from cutline.ui.tasks.base import TaskView
from cutline.ui.tasks.binary import BinaryView
from cutline.ui.tasks.binary_predicted_labels import BinaryPredictedLabelView
from cutline.ui.tasks.count_matrix import CountMatrixView
from cutline.ui.tasks.multiclass import MulticlassView
from cutline.ui.tasks.multiclass_predicted_labels import MulticlassPredictedLabelView

VIEW_TYPES: dict[tasks.Task, type[TaskView]] = {
    tasks.BINARY: BinaryView,
    tasks.BINARY_PREDICTED_LABELS: BinaryPredictedLabelView,
    tasks.COUNT_MATRIX: CountMatrixView,
    tasks.MULTICLASS: MulticlassView,
    tasks.MULTICLASS_PREDICTED_LABELS: MulticlassPredictedLabelView,
}


def create_task_view(workspace: Workspace) -> TaskView:
    """Return the view for the task of the active dataset in `workspace`."""
    return VIEW_TYPES[workspace.plan.task](workspace)
