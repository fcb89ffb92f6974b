"""Synthetic multiclass data, and the path of the digits example."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from tests.support.helpers import ROOT

DIGITS = ROOT / "data" / "digits.csv"
PET_CLASSES = ["bird", "cat", "dog"]


def sample_multiclass_scores(size=120, class_count=3, seed=0, separation=1.5):
    rng = np.random.default_rng(seed)
    y_true = rng.integers(class_count, size=size)
    return y_true, softmax(rng.normal(size=(size, class_count)) + separation * np.eye(class_count)[y_true], axis=1)


def build_pet_frame(size=120, seed=0, column_template="prob_{}", class_names=PET_CLASSES):
    y_true, scores = sample_multiclass_scores(size, len(class_names), seed)
    columns = {
        column_template.format(name): column for name, column in zip(class_names, scores.round(3).T, strict=True)
    }
    return pd.DataFrame({"label": np.array(class_names)[y_true], **columns})


def predict_top_class(frame, class_names=PET_CLASSES):
    return np.array(class_names)[frame.iloc[:, 1 : 1 + len(class_names)].to_numpy().argmax(axis=1)]
