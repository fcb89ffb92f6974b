"""The ranking of candidate score columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cutline
from cutline.study import score_ranking
from tests.support.helpers import CANCER


def test_candidate_scores_are_ranked_by_auc_in_their_better_direction():
    frame, study = pd.read_csv(CANCER), cutline.explore(CANCER, score="worst perimeter", positive="malignant")
    candidates = score_ranking.rank_candidate_scores(study).candidates
    expected_aucs = [
        roc_auc_score(frame[study.cases.label_name] == "malignant", frame[candidate.name]) for candidate in candidates
    ]
    assert len(candidates) == len(frame.select_dtypes(float).columns)
    assert [candidate.lower_is_positive for candidate in candidates] == [auc < 0.5 for auc in expected_aucs]
    assert [candidate.auc.value for candidate in candidates] == pytest.approx(
        sorted(np.maximum(expected_aucs, 1 - np.array(expected_aucs)))[::-1]
    )
