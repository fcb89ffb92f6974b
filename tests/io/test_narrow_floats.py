"""A score stored as 0.7 in a low-precision float type is predicted positive at the threshold 0.7."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cutline import explore
from cutline.metrics import sweep
from tests.support.helpers import get_confusion_counts, load_csv, write_to_bytes


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stata_score_is_compared_in_its_storage_type(dtype):
    frame = pd.DataFrame({"score": np.array([0.1, 0.7, 0.7, np.nan] * 5, dtype), "label": [0, 1, 0, 1] * 5})
    dataset = load_csv(write_to_bytes(lambda sink: frame.to_stata(sink, write_index=False)))
    assert dataset.scores.dtype == dtype
    assert get_confusion_counts(explore(dataset.source, at=0.7).chosen.counts) == (5, 5, 0, 5)


def test_a_float16_frame_preserves_every_three_digit_score():
    scores = np.arange(1, 1000) / 1000
    dataset = explore({"score": scores.astype(np.float16), "label": np.arange(999) % 2}).cases
    assert dataset.scores.tolist() == scores.tolist()


def test_a_lazy_float16_score_equals_its_threshold():
    frame = pl.LazyFrame({"score": np.array([0.05, 0.1] * 5, np.float16), "label": [0, 1] * 5})
    assert get_confusion_counts(explore(frame, at=0.1).chosen.counts) == (5, 0, 0, 5)


def test_a_float16_score_is_predicted_positive_at_an_equal_threshold():
    scores = np.array([0.1, 0.1, 0.3, 0.6], np.float16)
    assert [sweep([0, 1, 0, 1], scores).at(threshold).predicted_positives for threshold in (0.1, 0.3, 0.6)] == [4, 2, 1]
