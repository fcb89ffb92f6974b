"""Tests of action ids: every one that is sent exists, and unknown or stale ones cause no damage."""

import re

import pytest

from cutline import InputError, tasks
from cutline.report.interactive import panel
from cutline.report.sections import overview
from cutline.ui.actions import REMOVE_CUT_BUTTON, Action, Button
from cutline.ui.components import rendering
from cutline.ui.handlers import events
from cutline.ui.server import event_channel
from cutline.ui.state.workspace import Workspace
from cutline.ui.tasks import VIEW_TYPES
from tests.support.helpers import ROOT

# Each pattern captures a literal action id from one way of sending an event.
ACTION_PATTERNS = {
    "attribute": r'data-(?:action|group|upload)="([^"{]+)"',
    "field": r'data-field="([^"{]+)"',
    "selector": r"\[data-action=([^\]]+)\]",
    "macro": r'\b(?:render_text_field|answers)\((?:"[^"]*"|[\w.]+), "([^"]+)"',
    "call": r'\b(?:sendEvent|uploadFile)\("([^"]+)"',
    "comparison": r'\baction === "([^"]+)"',
}


@pytest.mark.parametrize("pattern", ACTION_PATTERNS.values(), ids=ACTION_PATTERNS)
def test_every_action_in_a_template_or_script_exists(pattern):
    paths = [path for suffix in ("html", "js") for path in (ROOT / "cutline").rglob(f"*.{suffix}")]
    action_ids = {action_id for path in paths for action_id in re.findall(pattern, path.read_text(encoding="utf-8"))}
    assert action_ids
    assert action_ids <= set(Action)


def test_the_sliders_send_known_actions():
    workspace = Workspace()
    [slider_data] = panel.build_single_slider_data(workspace.study, 550)
    assert slider_data["action"] == Action.MOVE_SLIDER
    event_channel.apply_event(workspace, Action.SPLIT_SLIDER, "550")
    grey_zone_data = panel.build_grey_zone_slider_data(workspace.study, workspace.study.slider_cut.rule)
    assert [data["action"] for data in grey_zone_data] == [Action.MOVE_SLIDER, Action.MOVE_RULE_IN_SLIDER]


def test_every_action_has_a_handler_and_is_offered():
    offered_actions = event_channel.GLOBAL_ACTIONS.union(*(view_type.actions for view_type in VIEW_TYPES.values()))
    assert offered_actions == events.HANDLERS.keys() == set(Action)


def test_every_task_has_a_view():
    assert VIEW_TYPES.keys() == {value for value in vars(tasks).values() if isinstance(value, tasks.Task)}


def test_a_table_button_displays_its_label_and_sends_its_action(monkeypatch):
    workspace, views = Workspace(), []
    workspace.set_options(at=(400.0,))
    monkeypatch.setattr(rendering, "mount_view", lambda key, html: views.append(html))
    buttons = {workspace.study.pinned_cuts[0].id: [Button("Any label", Action.SELECT_CUT), REMOVE_CUT_BUTTON]}
    rendering.draw_section(overview.build_pinned_section(workspace.study), buttons=buttons)
    assert re.findall(r'data-action="([^"]+)"[^<]*>([^<]+)</button>', views[0]) == [
        (Action.SELECT_CUT, "Any label"),
        (Action.REMOVE_CUT, "✕"),
    ]


@pytest.mark.parametrize("action_id", ["Remove", "Undo", ""])
def test_an_unknown_action_raises(action_id):
    with pytest.raises(InputError, match="Unknown action"):
        event_channel.apply_event(Workspace(), action_id)


def test_an_unknown_action_is_reported_once_and_does_not_block_later_events():
    workspace = Workspace()
    unknown_event = {"id": 1, "action": "Show", "value": ""}
    event_channel.apply_events(workspace, [unknown_event])
    assert workspace.last_event_id == 1
    assert workspace.notice.is_error
    assert "Show" in workspace.notice.text

    workspace.notice = None
    event_channel.apply_events(workspace, [unknown_event])
    assert workspace.notice is None

    event_channel.apply_events(workspace, [unknown_event | {"id": 2}, {"id": 3, "action": "move", "value": "600"}])
    assert (workspace.last_event_id, workspace.plan.slider) == (3, 600)


@pytest.mark.parametrize(
    ("example", "action", "value"),
    [
        ("counts", Action.MOVE_SLIDER, "600"),
        ("digits", Action.SPLIT_SLIDER, "0.5"),
        ("digits", Action.SET_PREVALENCE, "2"),
        ("clinic", Action.PIN_MATRIX, ""),
        ("clinic", Action.OPEN_ONE_VS_REST, "sick"),
    ],
)
def test_an_action_from_a_stale_view_is_ignored(example, action, value):
    workspace = Workspace()
    workspace.select_dataset(example)
    app_state = workspace.app_state
    event_channel.apply_event(workspace, action, value)
    assert workspace.app_state is app_state
    assert workspace.notice is None
