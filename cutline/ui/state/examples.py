"""The example datasets in data/, and the initial plan of each."""

from dataclasses import dataclass, replace
from functools import cache

from cutline.io.count_matrix import MATRIX_SOURCE
from cutline.io.sources.base import FileSource
from cutline.metrics.strategies.presets import DEFAULT_MULTICLASS_STRATEGIES, DEFAULT_STRATEGIES, PRESETS
from cutline.paths import EXAMPLES_DIRECTORY
from cutline.study.plan import Plan
from cutline.study.study_file import DataReference

DEFAULT_EXAMPLE = "clinic"
ANALYST_THRESHOLDS = (335.0, 550.0, 700.0)


@dataclass(frozen=True)
class Example:
    """A bundled dataset with its title and initial plan."""

    title: str
    file_name: str
    plan: Plan
    landmarks: tuple[float, ...] = ()  # thresholds that are marked on the slider, but not listed in any table

    @property
    def data(self) -> DataReference:
        """A reference to the example's data file."""
        return _load_example_file(self.file_name)


@cache
def _load_example_file(file_name: str) -> DataReference:
    return DataReference.from_source(
        MATRIX_SOURCE if file_name == MATRIX_SOURCE.name else FileSource.from_path(EXAMPLES_DIRECTORY / file_name)
    )


EXAMPLES = {
    "clinic": Example(
        "Clinic (synthetic)",
        "clinic.csv",
        Plan(
            score="cell_count",
            label="diagnosis",
            positive=("sick",),
            negative=("healthy",),
            slider=550,
            strategy=(
                PRESETS["Miss no one"].build_strategy("99"),
                PRESETS["Waste no money"].build_strategy("99"),
                PRESETS["Balanced"].build_strategy(),
                replace(PRESETS["Grey zone"].build_strategy("99", "99"), name="Both clinics"),
            ),
            suggested=("Miss no one", "Waste no money", "Balanced", "Both clinics"),
            cost_fn=1000,
            cost_fp=100,
            cost_grey=30,
            currency="€",
        ),
        ANALYST_THRESHOLDS,
    ),
    "trap": Example(
        "Accuracy trap (synthetic)",
        "accuracy_trap.csv",
        Plan(
            score="cell_count",
            label="diagnosis",
            positive=("sick",),
            negative=("healthy",),
            slider=550,
            strategy=DEFAULT_STRATEGIES,
        ),
    ),
    "cancer": Example(
        "Breast cancer (real)",
        "breast_cancer.csv",
        Plan(
            score="worst perimeter",
            label="diagnosis",
            positive=("malignant",),
            negative=("benign",),
            slider=106,
            strategy=DEFAULT_STRATEGIES,
        ),
    ),
    "fraud": Example(
        "Card fraud (synthetic)",
        "fraud.csv",
        Plan(
            score="new_model",
            label="outcome",
            positive=("fraud",),
            negative=("legitimate",),
            slider=0.1,
            strategy=(
                PRESETS["Limited capacity"].build_strategy("2%"),
                PRESETS["Lowest cost"].build_strategy(),
                PRESETS["Balanced"].build_strategy(),
            ),
            suggested=("Limited capacity", "Lowest cost", "Balanced"),
            amount="amount",
            cost_fn="100%",
            cost_fp="2%",
            currency="$",
        ),
    ),
    "digits": Example(
        "Ten digits (real)",
        "digits.csv",
        Plan(
            label="digit",
            class_score=tuple(f"{digit}=prob_{digit}" for digit in range(10)),
            slider=0.8,
            strategy=DEFAULT_MULTICLASS_STRATEGIES,
        ),
    ),
    "counts": Example(
        "Type four counts",
        MATRIX_SOURCE.name,
        Plan(matrix="tp=1,fp=3,fn=1,tn=95", positive=("positive",), negative=("negative",)),
    ),
}


def get_landmarks(key: str, plan: Plan) -> tuple[float, ...]:
    """Return the landmarks of the example `key`, if `plan` still has that example's score and label."""
    example = EXAMPLES.get(key)
    is_same_task = example and example.plan.get_values("score", "label") == plan.get_values("score", "label")
    return example.landmarks if example and is_same_task else ()
