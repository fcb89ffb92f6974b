"""Present the validation on a separate file."""

from typing import override

from cutline.report.analyses.holdout import HoldoutPresenter
from cutline.report.tasks import get_dataset_presenter
from cutline.study.analyses.holdout import HoldoutEvaluation


class ExternalValidationPresenter(HoldoutPresenter):
    """The presenter of the results on the validation data."""

    heading = "Test on a second file"

    @override
    def list_notes(self, result: HoldoutEvaluation) -> list[str]:
        cases = result.cases
        columns_text = get_dataset_presenter(cases).describe_columns()
        return [f"{cases.name}: {cases.row_summary.summary} {columns_text}", *result.notes]


PRESENTER = ExternalValidationPresenter()
