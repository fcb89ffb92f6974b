"""Synthetic files in the layouts that models and laboratories write."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.support.helpers import build_zip, sample_binormal

IS_POSITIVE, LATENT_SCORES = sample_binormal(120, prevalence=0.4, separation=1.5)
Y, RISK = IS_POSITIVE * 1, expit(LATENT_SCORES - 0.7).round(4)
PREDICTED, CONFIDENCE = (RISK >= 0.5) * 1, np.maximum(RISK, 1 - RISK).round(4)
DIAGNOSES, AGE = np.where(IS_POSITIVE, "sick", "healthy"), np.random.default_rng(1).integers(20, 90, 120)
RISK_GRADE = np.digitize(RISK, [0.2, 0.4, 0.6, 0.8])
FRAME = pd.DataFrame({"label": Y, "score": RISK})
AUC, GRADE_AUC = roc_auc_score(Y, RISK), roc_auc_score(Y, RISK_GRADE)


def build_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def format_rows(template, *columns):
    return [template.format(*values) for values in zip(*columns, strict=True)]


def format_probability_pairs(template):
    return format_rows(template, (1 - RISK).round(4), RISK)


SENTIMENT_LABELS = np.array(["NEGATIVE", "POSITIVE"])
DIPSTICK_GRADES = np.array(["neg", "trace", "1+", "2+", "3+"])[RISK_GRADE]
CROSS_TABLE = pd.crosstab(RISK_GRADE, DIAGNOSES).rename_axis("score").reset_index()
AMBIGUOUS_FILES = {
    "a prediction called label": (build_csv(label=PREDICTED, probability=RISK, churned=Y), ["churned"], AUC),
    "two names for the truth": (build_csv(label=PREDICTED, probability=RISK, groundtruth=Y), ["groundtruth"], AUC),
    "a label that only agrees": (build_csv(label=np.where(AGE > 80, 1 - Y, Y), score=RISK, died=Y), ["died"], AUC),
    "a passenger's class": (build_csv(**{"survived": Y, "class": AGE % 2, "prob": RISK}), ["survived"], AUC),
    "a log-probability": (build_csv(truth=Y, pred=PREDICTED, logprob=np.log(CONFIDENCE)), ["The confidence"], AUC),
    "PyCaret 3": (build_csv(churn=Y, prediction_label=PREDICTED, prediction_score=CONFIDENCE), ["The confidence"], AUC),
    "PyCaret 2": (
        build_csv(age=AGE, Survived=Y, Label=PREDICTED, Score=CONFIDENCE),
        ["Survived", "The confidence"],
        AUC,
    ),
    "a text pipeline": (
        build_csv(truth=Y, label=format_rows("LABEL_{}", PREDICTED), score=CONFIDENCE),
        ["truth", "The confidence"],
        AUC,
    ),
    "per cent": (
        build_csv(actual=Y, predicted=SENTIMENT_LABELS[PREDICTED], confidence=(100 * CONFIDENCE).round(2)),
        ["The confidence"],
        AUC,
    ),
    "a true probability above a half": (build_csv(y_true=Y, y_pred=1, score=0.5 + RISK / 2), ["The probability"], AUC),
    "a wrapped score beside a prediction": (
        build_csv(y_true=Y, y_pred=PREDICTED, out=format_rows("[{}]", RISK)),
        ["out"],
        AUC,
    ),
    "logits": (build_csv(label=Y, logits=format_rows("[{}, {}]", AGE, AGE + RISK)), ["The second less"], AUC),
    "classes that sort the other way": (
        build_csv(label=np.where(IS_POSITIVE, "fraud", "legit"), p=format_probability_pairs("[{1} {0}]")),
        ["Number 1"],
        AUC,
    ),
    "titres beside age": (
        build_csv(age=AGE, titre=format_rows("1:{}", 20 * 2**RISK_GRADE), diagnosis=DIAGNOSES),
        ["titre"],
        GRADE_AUC,
    ),
    "grades beside age": (
        build_csv(age=AGE, dipstick=DIPSTICK_GRADES, diagnosis=DIAGNOSES),
        ["dipstick", "neg < trace < 1+"],
        GRADE_AUC,
    ),
    "grades alone": (build_csv(dipstick=DIPSTICK_GRADES, diagnosis=DIAGNOSES), ["neg < trace"], GRADE_AUC),
    "a count by another name": (
        CROSS_TABLE.melt("score", var_name="label", value_name="patients").to_csv(index=False),
        ["Yes"],
        GRADE_AUC,
    ),
    "a count by no name": (
        CROSS_TABLE.melt("score", var_name="label", value_name="ile").to_csv(index=False),
        ["Yes"],
        GRADE_AUC,
    ),
    "a marker called count": (build_csv(crp=RISK, count=AGE, diagnosis=DIAGNOSES), ["crp", "No"], AUC),
    "a column of counts for each class": (CROSS_TABLE.to_csv(index=False), ["healthy and sick count"], GRADE_AUC),
    "a column of scores for each class": (
        build_csv(Controls=pd.Series(RISK[~IS_POSITIVE]), Patients=pd.Series(RISK[IS_POSITIVE])),
        ["Yes, Controls and Patients"],
        AUC,
    ),
    "a word beyond the numbers": (
        build_csv(ct=np.where(RISK < 0.2, "Undetected", RISK), diagnosis=DIAGNOSES),
        ['"Undetected" ranks below'],
        roc_auc_score(Y, RISK * (RISK >= 0.2)),
    ),
    "two files in an archive": (build_zip(a=FRAME[:9].to_csv(), b=FRAME.to_csv()), ["b"], AUC),
}
