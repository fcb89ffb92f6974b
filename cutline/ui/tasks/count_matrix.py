"""The view of a confusion matrix that is entered as four counts."""

from typing import override

from cutline.ui.actions import Action
from cutline.ui.components import rendering
from cutline.ui.tasks.binary_predicted_labels import BinaryPredictedLabelView


class CountMatrixView(BinaryPredictedLabelView):
    """An editable confusion matrix, which can be pinned."""

    actions = BinaryPredictedLabelView.actions | {Action.SET_COUNTS, Action.PIN_MATRIX, Action.SELECT_MATRIX}
    select_pin_action = Action.SELECT_MATRIX

    @override
    def get_score_title(self) -> None:
        return None

    @override
    def draw_matrix(self) -> None:
        counts = self.study.pinned_cuts[0].counts.to_dict()
        fields = rendering.build_field_state({f"count_{cell}": str(count) for cell, count in counts.items()})
        rendering.draw_control(
            "render_matrix_form", "four_counts", self.study.cases.class_names, width="stretch", fields=fields
        )
