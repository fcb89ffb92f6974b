"""Write the example data files. Run it from the repository root: `python data/make_examples.py`."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy.special import expit, ndtri
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

OUTPUT_DIRECTORY = Path(__file__).parent


def sample_stratified_normal(
    size: int, mean: float, standard_deviation: float, rng: np.random.Generator
) -> npt.NDArray[np.float64]:
    """Draw `size` values with `rng` from a normal distribution with `mean` and `standard_deviation`.

    One value comes from each of `size` equiprobable strata, so that the tail frequencies match the distribution's.
    """
    return np.asarray(mean + standard_deviation * ndtri((np.arange(size) + rng.random(size)) / size))


def shuffle_and_add_ids(frame: pd.DataFrame, id_column: str, prefix: str) -> pd.DataFrame:
    """Return `frame` shuffled, with a first column `id_column` of sequential IDs that start with `prefix`."""
    shuffled_frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    shuffled_frame.insert(0, id_column, [f"{prefix}{row_number:05d}" for row_number in range(1, len(frame) + 1)])
    return shuffled_frame


def make_clinic_data() -> pd.DataFrame:
    """Simulate cell counts for 1,400 sick and 2,600 healthy patients at three sites."""
    rng = np.random.default_rng(0)
    sick_scores, healthy_scores = (
        sample_stratified_normal(1400, 800, 200, rng),
        sample_stratified_normal(2600, 290, 153, rng),
    )
    frame = pd.DataFrame(
        {
            "cell_count": np.abs(np.concatenate((sick_scores, healthy_scores))).round().astype(int),
            "diagnosis": ["sick"] * len(sick_scores) + ["healthy"] * len(healthy_scores),
            "site": rng.choice(["north", "south", "east"], len(sick_scores) + len(healthy_scores)),
        }
    )
    return shuffle_and_add_ids(frame, "patient_id", "P")


def make_accuracy_trap_data() -> pd.DataFrame:
    """Simulate 100 patients whose counts at threshold 550 are TN = 95, FP = 3, TP = 1 and FN = 1."""
    true_negative_scores = (
        sample_stratified_normal(95, 300, 90, np.random.default_rng(0)).clip(60, 530).round().astype(int)
    )
    frame = pd.DataFrame(
        {"cell_count": [*true_negative_scores, 575, 610, 660, 480, 720], "diagnosis": ["healthy"] * 98 + ["sick"] * 2}
    )
    return shuffle_and_add_ids(frame, "patient_id", "P")


def make_breast_cancer_data() -> pd.DataFrame:
    """Return six features and the diagnosis from scikit-learn's breast cancer dataset."""
    dataset = load_breast_cancer(as_frame=True)
    feature_names = [
        "worst perimeter",
        "worst concave points",
        "mean radius",
        "mean texture",
        "mean smoothness",
        "area error",
    ]
    return pd.DataFrame(dataset.data[feature_names].assign(diagnosis=dataset.target_names[dataset.target]))


def make_digits_data() -> pd.DataFrame:
    """Return the labels and out-of-fold class probabilities for scikit-learn's digits dataset.

    The model uses only ten principal components, so that misclassifications are frequent.
    """
    images, labels = load_digits(return_X_y=True)
    model = make_pipeline(PCA(10, random_state=0), LogisticRegression(C=0.01, max_iter=2000))
    splitter = StratifiedKFold(5, shuffle=True, random_state=1)
    scores = cross_val_predict(model, images, labels, cv=splitter, method="predict_proba").round(4)
    return pd.DataFrame({"digit": labels} | {f"prob_{digit}": column for digit, column in enumerate(scores.T)})


def make_fraud_data() -> pd.DataFrame:
    """Simulate 20,000 transactions, each with two models' scores, an outcome, a segment, a period and an amount."""
    rng, row_count = np.random.default_rng(0), 20_000
    segment = rng.choice(["in store", "online", "phone"], row_count, p=[0.5, 0.4, 0.1])
    base_rate = np.select([segment == "online", segment == "phone"], [0.025, 0.02], 0.006)
    is_fraud = rng.random(row_count) < base_rate
    class_separation = np.where(segment == "phone", 1.6, 2.5)
    signal = rng.normal(size=row_count) + class_separation * is_fraud
    prior_log_odds = np.log(base_rate / (1 - base_rate))
    noisy_signal = signal + rng.normal(scale=0.8, size=row_count)
    frame = pd.DataFrame(
        {
            # new_model is the true posterior probability; old_model has a noisier input and is overconfident.
            "new_model": expit(prior_log_odds + class_separation * signal - class_separation**2 / 2),
            "old_model": expit(prior_log_odds + 2 * noisy_signal - 2),
            "outcome": np.where(is_fraud, "fraud", "legitimate"),
            "segment": segment,
            "period": rng.choice(["train", "test"], row_count, p=[0.7, 0.3]),
        }
    )
    frame["amount"] = np.exp(rng.normal(3.6 + 0.9 * is_fraud, 1.0)).clip(1, 999).round(2)
    return shuffle_and_add_ids(frame, "transaction_id", "T")


if __name__ == "__main__":
    generators = {
        "clinic.csv": make_clinic_data,
        "accuracy_trap.csv": make_accuracy_trap_data,
        "breast_cancer.csv": make_breast_cancer_data,
        "fraud.csv": make_fraud_data,
        "digits.csv": make_digits_data,
    }
    for file_name, make_data in generators.items():
        make_data().to_csv(OUTPUT_DIRECTORY / file_name, index=False, float_format="%.5g", lineterminator="\n")
