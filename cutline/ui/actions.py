"""The ids of the events that a browser can send, and the buttons that send them."""

from dataclasses import dataclass
from enum import StrEnum, auto

from cutline.exceptions import InputError, quote_value


class Action(StrEnum):
    """The id of an event. Templates and scripts name it by its value, which is never displayed."""

    UPLOAD_FILE = auto()
    UPLOAD_VALIDATION_FILE = auto()
    APPLY_UPLOAD_FIX = auto()
    APPLY_NOTICE_FIX = auto()
    DISMISS_NOTICE = auto()
    SHOW_ERROR = auto()
    UNDO = auto()
    REDO = auto()
    SELECT_CUT = auto()
    EXPLORE_CUT = auto()
    REMOVE_CUT = auto()
    EDIT_STRATEGY = auto()
    ADD_COMPARED_SCORE = auto()
    REMOVE_COMPARED_SCORE = auto()
    SET_MAIN_SCORE = auto()
    FLIP_DIRECTION = auto()
    SET_COUNTS = auto()
    PIN_MATRIX = auto()
    SELECT_MATRIX = auto()
    MOVE_DOT_PLOT_SLIDER = auto()
    MOVE_ACCURACY_TRAP_SLIDER = auto()

    # The panels in `cutline.report` send these.
    MOVE_SLIDER = "move"
    MOVE_RULE_IN_SLIDER = "move_in"
    PIN_THRESHOLD = "pin"
    SPLIT_SLIDER = "split"
    MERGE_SLIDERS = "join"
    SAVE_GREY_ZONE = "keep"
    TOGGLE_INTERVALS = "intervals"
    OPEN_ONE_VS_REST = "open"
    OPEN_CELL_DIALOG = "list"

    # A field sends the name of the plan option that it edits.
    SET_COST_TP = "cost_tp"
    SET_COST_FP = "cost_fp"
    SET_COST_FN = "cost_fn"
    SET_COST_TN = "cost_tn"
    SET_COST_GREY = "cost_grey"
    SET_COST_WRONG = "cost_wrong"
    SET_CURRENCY = "currency"
    SET_PREVALENCE = "prevalence"
    SET_INTERVAL_METHOD = "interval"
    SET_BANDS = "bands"


def parse_action(action_id: str) -> Action:
    """Return the action whose value is `action_id`, or raise `InputError` if there is none."""
    if action_id not in Action:
        raise InputError(f"Unknown action {quote_value(action_id)}. Reload the page, and try again.")
    return Action(action_id)


@dataclass(frozen=True)
class Button:
    """A button that displays `label` and sends `action`."""

    label: str
    action: Action


UNDO_BUTTON = Button("Undo", Action.UNDO)
REDO_BUTTON = Button("Redo", Action.REDO)
REMOVE_CUT_BUTTON = Button("Remove", Action.REMOVE_CUT)
