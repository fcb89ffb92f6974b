"""Handlers for the events that a view's buttons and fields send. Events arrive in order and are applied once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cutline.exceptions import InputError, SuggestedFix, quote_value
from cutline.io.count_matrix import format_matrix_title, parse_matrix
from cutline.io.detection.groups import parse_bands, suggest_bands
from cutline.io.options import ReadOptions
from cutline.io.sources.base import FileSource
from cutline.metrics.classification.confusion_counts import CELLS
from cutline.metrics.decision.rules import format_fixed_id
from cutline.metrics.strategies.objectives import GreyZoneObjective, PerGroupObjective, Strategy, ThresholdObjective
from cutline.report.figures.axis import get_axis
from cutline.study import score_ranking
from cutline.study.slider import get_slider_options
from cutline.tasks import Capability
from cutline.ui.actions import Action
from cutline.ui.handlers import matrix_events, upload
from cutline.ui.state.workspace import Notice, Workspace
from cutline.utils.number_format import parse_money, parse_number
from cutline.utils.scalars import validate_number

MAX_PINS = MAX_STRATEGIES = 12
_GREY_ZONE_HALF_WIDTH = 0.08  # as a fraction of the score axis


def run_callback(workspace: Workspace, callback: Callable[[], object]) -> None:
    """Run `callback` under the lock of `workspace`, and turn `InputError` or `MemoryError` into a notice.

    A rejected edit leaves the application state unchanged.
    """
    with workspace.lock:
        try:
            callback()
        except InputError as error:
            workspace.notice = Notice(str(error), is_error=True)
        except MemoryError:
            workspace.notice = Notice("There is not enough memory for that.", is_error=True)


def dispatch_event(workspace: Workspace, action: Action, value: str = "") -> None:
    """Call the handler of `action` with `workspace` and `value`. The caller checks that `action` applies."""
    run_callback(workspace, partial(HANDLERS[action], workspace, value))


def _parse_threshold(workspace: Workspace, text: str) -> float:
    cases = workspace.study.cases
    return cases.scale.parse_threshold(text, cases.lower_is_positive)


def _move_slider(workspace: Workspace, text: str, option: str = "slider", **extra_options: Any) -> None:
    _set_thresholds(workspace, {option: _parse_threshold(workspace, text)}, **extra_options)


def _set_thresholds(workspace: Workspace, thresholds: dict[str, Any], **extra_options: Any) -> None:
    """Set the slider options in `thresholds`. If they change, the slider becomes the cut to report."""
    study = workspace.study
    if study.plan.get_values(*thresholds) == thresholds:
        workspace.set_options(**extra_options)
        return
    is_chosen_off_slider = study.chosen and study.slider_cut and study.chosen.rule != study.slider_cut.rule
    message = (
        f"Export now follows the slider, in place of “{study.chosen.name}”."
        if study.chosen and is_chosen_off_slider
        else ""
    )
    workspace.commit_state(
        workspace.app_state.active_key,
        workspace.app_state.dataset_state.with_options(**extra_options, **thresholds, chosen=None),
        message,
    )


def _toggle_intervals(workspace: Workspace, text: str) -> None:
    thresholds = {"slider": _parse_threshold(workspace, text)} if workspace.plan.task.supports(Capability.SCORE) else {}
    _set_thresholds(workspace, thresholds, show_intervals=not workspace.plan.show_intervals)


def _pin_threshold(workspace: Workspace, text: str) -> None:
    pins = {*workspace.plan.at, _parse_threshold(workspace, text)}
    if len(pins) > max(MAX_PINS, len(workspace.plan.at)):
        raise InputError(f"At most {MAX_PINS} thresholds can be pinned. Remove one first.")
    _move_slider(workspace, text, at=tuple(pins))


def _split_slider(workspace: Workspace, text: str) -> None:
    """Split the slider into two thresholds: those of an existing grey zone, or else one on each side of `text`."""
    study = workspace.study
    if grey_zone_cut := next((cut for cut in study.candidate_cuts.values() if cut.cells.grey_count), None):
        _set_thresholds(workspace, get_slider_options(grey_zone_cut))
        return
    axis = get_axis(study)
    stops, position = axis.stops, axis.to_position(_parse_threshold(workspace, text))
    low_index, high_index = axis.to_position(stops).searchsorted(
        [position - _GREY_ZONE_HALF_WIDTH, position + _GREY_ZONE_HALF_WIDTH]
    )
    endpoints = stops[[max(0, low_index - 1), min(high_index, len(stops) - 1)]].tolist()
    rule_out, rule_in = sorted(endpoints, reverse=study.plan.lower_is_positive)
    _set_thresholds(workspace, {"slider": rule_out, "rule_in": rule_in})


def _merge_sliders(workspace: Workspace, _: str) -> None:
    axis = get_axis(workspace.study)
    midpoint = np.mean(axis.to_position(workspace.study.plan.slider_thresholds))
    nearest_index = np.abs(axis.to_position(axis.stops) - midpoint).argmin()
    _set_thresholds(workspace, {"slider": float(axis.stops[nearest_index]), "rule_in": None})


def _save_grey_zone(workspace: Workspace, _: str) -> None:
    if len(thresholds := workspace.plan.slider_thresholds) == 2:
        name = f"Grey from {' to '.join(map(workspace.study.sweep.format_threshold, thresholds))}".replace(":", "/")
        save_strategy(workspace, Strategy(GreyZoneObjective(*thresholds), name), None)
        workspace.notice = Notice("Added this grey zone to Strategies.")


def build_per_group_strategy(strategy: Strategy, name: str) -> Strategy:
    """Return a strategy called `name` that optimizes the objective of `strategy` in each group."""
    assert isinstance(strategy.objective, ThresholdObjective)
    return Strategy(PerGroupObjective(strategy.objective), name)


def add_per_group_strategy(workspace: Workspace, strategy: Strategy, column: str) -> None:
    """Add a per-group version of `strategy` to `workspace`, and open the Strategies page.

    If the plan has no group column, it is grouped by `column`.
    """
    if not workspace.plan.group:
        set_group_column(workspace, column)
    group_strategy = build_per_group_strategy(strategy, strategy.name and f"{strategy.name}, by group")
    plan = workspace.plan
    group_strategy = next(
        (existing for existing in plan.strategy if existing.objective == group_strategy.objective), group_strategy
    )
    if group_strategy not in plan.strategy or plan.rule_group:
        save_strategy(
            workspace,
            group_strategy,
            group_strategy if group_strategy in plan.strategy else None,
            rule_group=None,
            rule_bands=None,
        )
    if plan.rule_group and plan.needs_groups:
        workspace.notice = Notice(f"Every strategy by group now goes by {plan.group}, not {plan.rule_group}.")
    workspace.view_state["next_page"] = "pages/strategies.py"


def set_group_column(workspace: Workspace, column: str) -> None:
    """Group the subgroup analysis of `workspace` by `column`, or remove the grouping if `column` is empty.

    Per-group strategies keep their own group column and bands, as `rule_group` and `rule_bands`.
    """
    plan = workspace.plan
    rule_group, rule_bands = plan.rule_grouping if plan.needs_groups else (None, None)
    if column == rule_group:
        workspace.set_options(group=rule_group, bands=rule_bands, rule_group=None, rule_bands=None)
        return
    default_bands = suggest_bands(workspace.study.cases.table.original_table, column) if column else None
    workspace.set_options(group=column or None, bands=default_bands, rule_group=rule_group, rule_bands=rule_bands)


def _get_candidate_score(workspace: Workspace, name: str) -> score_ranking.CandidateScore:
    if not (
        matches := [
            candidate
            for candidate in score_ranking.rank_candidate_scores(workspace.study).candidates
            if candidate.name == name
        ]
    ):
        raise InputError(f"{quote_value(name)} is not among the scores.")
    return matches[0]


def _set_score_compared(workspace: Workspace, name: str, is_compared: bool) -> None:
    other_directions = {
        score_name: lower_is_positive
        for score_name, lower_is_positive in workspace.plan.compared_score_directions.items()
        if score_name != name
    }
    added_direction = {name: _get_candidate_score(workspace, name).lower_is_positive} if is_compared else {}
    workspace.set_options(
        **workspace.plan.with_compared_scores(other_directions | added_direction).get_values("rivals", "opposite")
    )


def _set_main_score(workspace: Workspace, name: str) -> None:
    dataset_state = workspace.app_state.dataset_state
    cases = workspace.reload_dataset(
        replace(
            dataset_state.get_column_options(name),
            lower_is_positive=_get_candidate_score(workspace, name).lower_is_positive,
        )
    )
    new_state = dataset_state.with_read_options(cases.read_options).with_options(
        picked_from=max(2, len(score_ranking.rank_candidate_scores(workspace.study).candidates))
    )
    # The previous main score may now be a compared score, and its direction may need to be reversed.
    new_state = replace(new_state, has_stale_options=True)
    workspace.commit_state(workspace.app_state.active_key, new_state, f"Every page is now about {name}.", cases)
    workspace.pending_upload = None


def _set_bands(workspace: Workspace, text: str) -> None:
    workspace.set_options(bands=parse_bands(text, "The bands") if text.strip() else None)
    if workspace.plan.needs_groups and not workspace.plan.rule_group and not workspace.notice:
        workspace.notice = Notice("Your strategies by group now use these bands.")


def _flip_direction(workspace: Workspace, _: str) -> None:
    read_options = replace(
        workspace.plan.extract_options(ReadOptions), lower_is_positive=not workspace.plan.lower_is_positive
    )
    workspace.commit_state(
        workspace.app_state.active_key, workspace.app_state.dataset_state.with_read_options(read_options)
    )
    if workspace.pending_upload and workspace.pending_upload.base_key == workspace.app_state.active_key:
        upload.update_pending_upload(workspace, lower_is_positive=read_options.lower_is_positive)


def _select_cut(workspace: Workspace, cut_id: str) -> None:
    if cut := workspace.study.candidate_cuts.get(cut_id):
        workspace.set_options(**get_slider_options(cut), chosen=cut.id)


def _explore_cut(workspace: Workspace, cut_id: str) -> None:
    _select_cut(workspace, cut_id)
    workspace.view_state["next_page"] = "pages/explore.py"


def _remove_cut(workspace: Workspace, cut_id: str) -> None:
    plan = workspace.plan
    strategies = tuple(strategy for strategy in plan.strategy if strategy.id != cut_id)
    options: dict[str, Any] = {"strategy": strategies} if strategies != plan.strategy else {}
    options |= {"at": tuple(pin for pin in plan.at if format_fixed_id(pin) != cut_id)}
    options |= {
        "pinned": tuple(matrix for matrix in plan.pinned if format_matrix_title(parse_matrix(matrix)) != cut_id)
    }
    options |= {"trade": ()} if cut_id in plan.trade else {}
    options |= {} if any(strategy.needs_groups for strategy in strategies) else {"rule_group": None, "rule_bands": None}
    if plan.get_values(*options) != options:
        workspace.commit_state(
            workspace.app_state.active_key,
            workspace.app_state.dataset_state.with_options(**options),
            f"Removed “{plan.get_cut_name(cut_id)}”.",
        )


def _edit_strategy(workspace: Workspace, strategy_id: str) -> None:
    workspace.view_state["editing"] = strategy_id


def save_strategy(
    workspace: Workspace, strategy: Strategy, old_strategy: Strategy | None, **extra_options: Any
) -> None:
    """Add `strategy` to the plan of `workspace`, or replace `old_strategy` with it, and set `extra_options`."""
    plan = workspace.plan
    other_strategies = [existing for existing in plan.strategy if existing != old_strategy]
    if old_strategy is None and len(other_strategies) >= MAX_STRATEGIES:
        raise InputError(f"At most {MAX_STRATEGIES} strategies can be compared. Remove one first.")
    if strategy.title in [existing.title for existing in other_strategies]:
        raise InputError(
            f"There is already a strategy called {quote_value(strategy.title)}. Give this one another name."
        )
    strategies = (
        [strategy if existing == old_strategy else existing for existing in plan.strategy]
        if old_strategy in plan.strategy
        else [*other_strategies, strategy]
    )
    new_ids = {old_strategy.id: strategy.id} if old_strategy else {}
    # Redirect references to old_strategy. If the new strategy is infeasible, commit() drops them and reports that.
    chosen, *trade = (new_ids.get(cut_id or "", cut_id) for cut_id in (plan.chosen, *plan.trade))
    dataset_state, options = workspace.app_state.dataset_state, {"strategy": tuple(strategies), **extra_options}
    if old_strategy and old_strategy.title == plan.slider_strategy:
        options["slider_strategy"] = strategy.title
    workspace.commit_state(
        workspace.app_state.active_key,
        dataset_state.with_options(**options, chosen=chosen, trade=tuple(trade)),
        requested_options=options,
    )


def parse_costs(currency: str, **cost_texts: str) -> dict[str, Any]:
    """Parse `cost_texts`, keyed by matrix cell, into the plan's cost and currency options.

    Raise `InputError` if a misclassification cost is negative, or if a currency symbol conflicts with `currency`.
    """
    options: dict[str, Any] = {}
    for cell, text in cost_texts.items():
        is_percentage = text.strip().endswith("%")
        cost, symbol = (text, "") if is_percentage else parse_money(text, "A cost") if text.strip() else (None, "")
        if cell in ("fn", "fp", "wrong") and validate_number(cost or 0, "A cost") < 0:
            raise InputError("A mistake cannot cost less than nothing. Enter a gain under More, as a negative cost.")
        if symbol and currency and symbol != currency:
            raise InputError(f"The costs are in {currency}, not {symbol}. Change the currency under More.")
        options |= {f"cost_{cell}": cost} | ({"currency": symbol} if symbol else {})
    return options


def _set_cost(cell: str, workspace: Workspace, text: str) -> None:
    workspace.set_options(**parse_costs(workspace.plan.currency, **{cell: text}))


def _set_prevalence(workspace: Workspace, text: str) -> None:
    prevalence = parse_number(f"{text.strip().removesuffix('%')}%", "Prevalence") if text.strip() else None
    workspace.set_options(prevalence=prevalence)


def _set_lesson_threshold(action: Action, workspace: Workspace, text: str) -> None:
    workspace.view_state[action] = parse_number(text, "The threshold")


def _handle_upload(receive_file: Callable[[Workspace, FileSource], None], workspace: Workspace, upload_id: str) -> None:
    if not (file := workspace.received_files.pop(upload_id, None)):
        raise InputError("The file did not arrive. Upload it again.")
    workspace.notice = None
    receive_file(workspace, file)


def _raise_client_error(_: Workspace, reason: str) -> None:
    raise InputError(reason[:500])


def _apply_notice_fix(workspace: Workspace, fix_key: str) -> None:
    if fix := _find_fix(workspace.notice.fixes if workspace.notice else (), fix_key):
        workspace.set_options(**fix.option_values)


def _apply_upload_fix(workspace: Workspace, fix_key: str) -> None:
    if fix := _find_fix(
        workspace.pending_upload.error.fixes if workspace.pending_upload and workspace.pending_upload.error else (),
        fix_key,
    ):
        upload.resolve_ambiguity(workspace, fix.option_values)


def _find_fix(fixes: Sequence[SuggestedFix], fix_key: str) -> SuggestedFix | None:
    """Return the fix whose index and text match `fix_key`, or None.

    The text is compared too, so that a double click cannot resolve the next ambiguity.
    """
    return next((fix for index, fix in enumerate(fixes) if fix_key == f"{index} {fix.text}"), None)


def _dismiss_notice(workspace: Workspace, _: str) -> None:
    workspace.notice = None


HANDLERS: dict[Action, Callable[[Workspace, str], None]] = {
    Action.UPLOAD_FILE: partial(_handle_upload, upload.receive_file),
    Action.UPLOAD_VALIDATION_FILE: partial(_handle_upload, upload.receive_validation_file),
    Action.APPLY_UPLOAD_FIX: _apply_upload_fix,
    Action.APPLY_NOTICE_FIX: _apply_notice_fix,
    Action.DISMISS_NOTICE: _dismiss_notice,
    Action.SHOW_ERROR: _raise_client_error,
    Action.UNDO: lambda workspace, _: workspace.undo(),
    Action.REDO: lambda workspace, _: workspace.redo(),
    Action.SELECT_CUT: _select_cut,
    Action.EXPLORE_CUT: _explore_cut,
    Action.REMOVE_CUT: _remove_cut,
    Action.EDIT_STRATEGY: _edit_strategy,
    Action.ADD_COMPARED_SCORE: partial(_set_score_compared, is_compared=True),
    Action.REMOVE_COMPARED_SCORE: partial(_set_score_compared, is_compared=False),
    Action.SET_MAIN_SCORE: _set_main_score,
    Action.FLIP_DIRECTION: _flip_direction,
    Action.MOVE_DOT_PLOT_SLIDER: partial(_set_lesson_threshold, Action.MOVE_DOT_PLOT_SLIDER),
    Action.MOVE_ACCURACY_TRAP_SLIDER: partial(_set_lesson_threshold, Action.MOVE_ACCURACY_TRAP_SLIDER),
    Action.MOVE_SLIDER: _move_slider,
    Action.MOVE_RULE_IN_SLIDER: partial(_move_slider, option="rule_in"),
    Action.PIN_THRESHOLD: _pin_threshold,
    Action.SPLIT_SLIDER: _split_slider,
    Action.MERGE_SLIDERS: _merge_sliders,
    Action.SAVE_GREY_ZONE: _save_grey_zone,
    Action.TOGGLE_INTERVALS: _toggle_intervals,
    Action.SET_CURRENCY: lambda workspace, text: workspace.set_options(currency=text.strip()),
    Action.SET_PREVALENCE: _set_prevalence,
    Action.SET_INTERVAL_METHOD: lambda workspace, text: workspace.set_options(interval=text),
    Action.SET_BANDS: _set_bands,
    **{Action(f"cost_{cell}"): partial(_set_cost, cell) for cell in (*CELLS, "grey", "wrong")},
    **matrix_events.MATRIX_HANDLERS,
}
