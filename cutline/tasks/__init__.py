"""The kinds of classification problem. `ColumnOptions.task` selects one."""

from cutline.tasks.base import Capability, Task
from cutline.tasks.binary import BinaryPredictedLabelTask, BinaryTask, CountMatrixTask
from cutline.tasks.multiclass import MulticlassPredictedLabelTask, MulticlassTask

__all__ = [
    "BINARY",
    "BINARY_PREDICTED_LABELS",
    "COUNT_MATRIX",
    "MULTICLASS",
    "MULTICLASS_PREDICTED_LABELS",
    "Capability",
    "Task",
]

BINARY = BinaryTask()
BINARY_PREDICTED_LABELS = BinaryPredictedLabelTask()
COUNT_MATRIX = CountMatrixTask()
MULTICLASS = MulticlassTask()
MULTICLASS_PREDICTED_LABELS = MulticlassPredictedLabelTask()
