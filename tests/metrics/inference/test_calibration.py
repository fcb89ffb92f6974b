"""Calibration and net benefit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import cutline
from cutline.metrics import calibration, decision_curve, sweep
from tests.support.helpers import sample_binormal


def test_the_percent_option_is_rejected_for_probabilities():
    with pytest.raises(cutline.InputError, match="No score is above 1"):
        cutline.explore({"score": [0.1, 0.4, 0.5, 0.9], "label": [0, 1, 0, 1]}, percent=True)


def test_percentages_and_probabilities_give_the_same_brier_score():
    y_true, scores = sample_binormal(500)
    risk = np.round(1 / (1 + np.exp(-scores)), 2)
    frames = (pd.DataFrame({"score": np.round(risk * scale, 2), "label": y_true}) for scale in (1, 100))
    probability_calibration, percent_calibration = (
        cutline.explore(frame, **{flag: True}).to_dict()["calibration"]
        for frame, flag in zip(frames, ("probabilities", "percent"), strict=True)
    )
    assert (
        percent_calibration["brier"] == pytest.approx(probability_calibration["brier"]) == np.mean((risk - y_true) ** 2)
    )


@pytest.mark.parametrize("size", [600, 250_000])
def test_calibration_and_net_benefit_match_reference_values(size):
    y_true, scores = sample_binormal(size)
    risks = special.expit(1.7 * scores - 0.4).round(4).clip(1e-4, 1 - 1e-4)
    result = sweep(y_true, risks)
    fit, logit = calibration(result), special.logit(risks)
    assert fit.brier == pytest.approx(sk.brier_score_loss(y_true, risks))
    assert (fit.intercept, fit.slope) == pytest.approx(sm.Logit(y_true, sm.add_constant(logit)).fit(disp=0).params)
    assert [fit.intercept_at_slope_1] == pytest.approx(sm.Logit(y_true, np.ones(size), offset=logit).fit(disp=0).params)
    np.testing.assert_allclose((fit.observed, fit.predicted), calibration_curve(y_true, risks, n_bins=10))
    curve = decision_curve(result, [0.2])
    assert curve.model == pytest.approx(np.mean((risks >= 0.2) * np.where(y_true, 1, -0.25)))
    assert curve.treat_all == pytest.approx(np.mean(np.where(y_true, 1, -0.25)))
