"""Each kind of score expression is resolved at load, and reproduces the loaded scores."""

from typing import Any

import numpy as np
import pytest

from cutline.io.datasets.dataset import read_dataset
from cutline.io.options import ReadOptions
from cutline.io.scores.confidence import BinaryConfidenceScore, MulticlassConfidenceScore
from cutline.io.scores.numeric import ListElementScore, NumericScore
from cutline.io.scores.ordinal import OrdinalScore
from cutline.io.scores.predicted_labels import BinaryPredictedLabels, MulticlassPredictedLabels
from cutline.io.scores.top_class import TopClassScore
from cutline.io.sources.base import FrameSource

COLUMNS = {
    "truth": [1, 0, 1, 0],
    "animal": ["cat", "dog", "fox", "cat"],
    "predicted": [1, 0, 0, 1],
    "predicted_animal": ["cat", "dog", "fox", "dog"],
    "number": [0.9, 0.6, 0.8, 0.7],
    "pair": [[0.1, 0.9], [0.8, 0.2], [0.4, 0.6], [0.3, 0.7]],
    "triple": [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5], [0.1, 0.8, 0.1]],
    "grade": ["high", "low", "high", "low"],
}


@pytest.mark.parametrize(
    ("options", "expected_type", "expected_scores"),
    [
        ({"score": "number", "missing": ("0.8",)}, NumericScore, [0.9, 0.6, np.nan, 0.7]),
        ({"score": "pair"}, ListElementScore, [0.9, 0.2, 0.6, 0.7]),
        ({"score": "pair", "element": "2-1"}, ListElementScore, [0.8, -0.6, 0.2, 0.4]),
        ({"score": "grade", "order": "low,high"}, OrdinalScore, [1, 0, 1, 0]),
        ({"score": "number", "confidence_in": "predicted"}, BinaryConfidenceScore, [0.9, 0.4, 0.2, 0.7]),
        ({"predicted": "predicted"}, BinaryPredictedLabels, [1, 0, 0, 1]),
        ({"label": "animal", "predicted": "predicted_animal"}, MulticlassPredictedLabels, [1, 1, 1, 1]),
        (
            {"label": "animal", "score": "number", "confidence_in": "predicted_animal"},
            MulticlassConfidenceScore,
            [0.9, 0.6, 0.8, 0.7],
        ),
        (
            {"label": "animal", "class_score": ("cat=triple", "dog=triple", "fox=triple")},
            TopClassScore,
            [0.7, 0.6, 0.5, 0.8],
        ),
    ],
)
def test_expression_reproduces_loaded_scores(
    options: dict[str, Any], expected_type: type, expected_scores: list[float]
) -> None:
    dataset = read_dataset(
        FrameSource("data", COLUMNS), ReadOptions(**{"label": "truth", "as_is": ("confidence",)} | options)
    )
    assert type(dataset.score_expression) is expected_type
    np.testing.assert_allclose(dataset.scores, expected_scores)
    np.testing.assert_array_equal(dataset.score_expression.evaluate(dataset.table).values, dataset.scores)
