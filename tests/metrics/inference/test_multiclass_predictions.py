"""`top_calls` matches each label to exactly one score column, or raises `InputError`."""

import numpy as np
import pytest

from cutline import InputError
from cutline.metrics import top_calls

SCORES = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize("classes", [["a", "a", "b"], ["a", "b", "A"], ["a", "a"]])
def test_duplicate_classes_are_rejected(classes):
    with pytest.raises(InputError, match="classes has one class twice"):
        top_calls(["a", "b"], SCORES, classes=classes)


def test_two_spellings_of_a_label_need_explicit_classes():
    y_true, scores = ["a", "b", "A"], [*SCORES, [0.7, 0.3]]
    with pytest.raises(InputError, match="y_true has one class twice"):
        top_calls(y_true, scores)
    assert top_calls(y_true, scores, classes=["a", "b"]).sweep.positives == 3


def test_labels_of_mixed_types_need_explicit_classes():
    y_true = np.array(["a", 1], object)
    with pytest.raises(InputError, match=r"int and str.*classes="):
        top_calls(y_true, SCORES)
    assert top_calls(y_true, SCORES, classes=y_true).sweep.positives == 2
