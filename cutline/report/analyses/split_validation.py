"""Present the validation on the test rows of the main file."""

from typing import override

from cutline.report.analyses.holdout import HoldoutPresenter
from cutline.study.context import StudyContext


class SplitValidationPresenter(HoldoutPresenter):
    """The presenter of the results on the test rows."""

    heading = "Test on held-out rows"

    @override
    def get_json_key(self, study: StudyContext) -> str:
        return "split_validation" if study.plan.validate else "validation"


PRESENTER = SplitValidationPresenter()
