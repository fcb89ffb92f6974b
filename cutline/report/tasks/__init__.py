"""The presenter of each task in `cutline.tasks`. Sections and writers call it, and never test the kind of task."""

from cutline import tasks
from cutline.io.datasets.dataset import Dataset
from cutline.report.tasks.base import TaskPresenter
from cutline.report.tasks.binary.count_matrix import CountMatrixPresenter
from cutline.report.tasks.binary.predicted_labels import BinaryPredictedLabelPresenter
from cutline.report.tasks.binary.scores import BinaryPresenter
from cutline.report.tasks.multiclass.predicted_labels import MulticlassPredictedLabelPresenter
from cutline.report.tasks.multiclass.scores import MulticlassPresenter
from cutline.study.context import StudyContext
from cutline.tasks import Task

_PRESENTER_TYPES: dict[type[Task], type[TaskPresenter]] = {
    type(tasks.BINARY): BinaryPresenter,
    type(tasks.BINARY_PREDICTED_LABELS): BinaryPredictedLabelPresenter,
    type(tasks.COUNT_MATRIX): CountMatrixPresenter,
    type(tasks.MULTICLASS): MulticlassPresenter,
    type(tasks.MULTICLASS_PREDICTED_LABELS): MulticlassPredictedLabelPresenter,
}


def get_dataset_presenter(cases: Dataset) -> TaskPresenter:
    """Return the presenter of the task of `cases`."""
    return _PRESENTER_TYPES[type(cases.task)](cases)


def get_task_presenter(study: StudyContext) -> TaskPresenter:
    """Return the presenter of the task of `study`."""
    return get_dataset_presenter(study.cases)
