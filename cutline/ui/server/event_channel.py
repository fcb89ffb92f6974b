"""The channel between a browser tab and its workspace: the handshake, incoming events, and client-side state."""

import secrets
from functools import partial
from typing import Any

import streamlit as st

from cutline.ui.actions import Action, parse_action
from cutline.ui.components import rendering
from cutline.ui.handlers import events, upload
from cutline.ui.server import launch
from cutline.ui.server.routes import get_max_upload_bytes
from cutline.ui.server.session_store import SESSION_STORE
from cutline.ui.state import query_params
from cutline.ui.state.snapshot import AppState
from cutline.ui.state.workspace import Workspace
from cutline.ui.tasks import create_task_view

_MIN_TOKEN_LENGTH = 32
_UPLOAD_ACTIONS = (Action.UPLOAD_FILE, Action.UPLOAD_VALIDATION_FILE)
# These apply to every task, and also while the data is not loaded.
GLOBAL_ACTIONS = frozenset(
    {
        Action.UPLOAD_FILE,
        Action.APPLY_UPLOAD_FIX,
        Action.DISMISS_NOTICE,
        Action.SHOW_ERROR,
        Action.UNDO,
        Action.REDO,
        Action.MOVE_DOT_PLOT_SLIDER,
        Action.MOVE_ACCURACY_TRAP_SLIDER,
    }
)


@st.cache_resource(
    scope="session", show_spinner=False, on_release=lambda token: SESSION_STORE.update_connection_count(token, -1)
)
def _register_connection(token: str, workspace_id: int) -> str:
    """Count a connection for `token`. Streamlit releases this cached resource when the connection ends."""
    SESSION_STORE.update_connection_count(token, 1)
    return token


def connect_workspace() -> Workspace | None:
    """Return the tab's workspace with its new events applied, or None until the handshake is complete."""
    state = st.session_state
    nonce = state.setdefault("nonce", secrets.token_hex(8))
    with st.container(key="line"):
        channel = rendering.register_component("tab", "event_channel.js")(
            key="tab", data={"max_upload_bytes": get_max_upload_bytes()}, on_message_change=lambda: None
        )
    spinner_container = st.container(key="waiting")
    message: dict[str, Any] = channel.get("message") or {}
    token = str(message.get("tab", ""))
    if not (workspace := SESSION_STORE.get_workspace(token)):
        # A stale handshake would restore stale plans, so accept only one that echoes this session's nonce.
        if message.get("handshake", {}).get("nonce") != nonce or len(token) < _MIN_TOKEN_LENGTH:
            _send_to_browser({"nonce": nonce})
            return None
        with spinner_container, st.spinner("Reading the file…", show_time=True):
            SESSION_STORE.add_workspace(token, workspace := restore_workspace(message["handshake"]))
            del state["nonce"]
    _register_connection(token, id(workspace))
    new_events = [event for event in message.get("events", ()) if event["id"] > workspace.last_event_id]
    if any(event["action"] in _UPLOAD_ACTIONS for event in new_events):
        with spinner_container, st.spinner("Reading the file…", show_time=True):
            apply_events(workspace, new_events)
    else:
        apply_events(workspace, new_events)
    return workspace


def restore_workspace(handshake: dict[str, Any]) -> Workspace:
    """Return the workspace for a tab that sent `handshake`.

    Reuse the tab's previous workspace if the server still has it, or else rebuild it from the plans that the browser
    stored. Then apply any link or access key in the URL.
    """
    query = str(handshake.get("query", ""))
    workspace = SESSION_STORE.reclaim_workspace(str(handshake.get("previous_token")))
    app_state = None if workspace else AppState.from_json(str(handshake.get("plans")))
    is_new = not (workspace or app_state)
    workspace = workspace or Workspace(app_state)
    workspace.last_event_id, workspace.notice = 0, None
    if (is_new or handshake.get("is_new_address")) and query_params.has_state_parameters(query):
        events.run_callback(workspace, partial(upload.open_link, workspace, query))
    if launch.verify_access_key(query):
        events.run_callback(workspace, lambda: upload.receive_file(workspace, *launch.load_startup_file()))
    if is_new:
        workspace.clear_undo_history()
    return workspace


def apply_events(workspace: Workspace, pending_events: list[dict[str, Any]]) -> None:
    """Apply to `workspace` each of `pending_events` that is new, in order.

    An unknown action becomes an error notice. Its event counts as applied, because the tab resends an event until it is
    acknowledged.
    """
    with workspace.lock:
        for event in pending_events:
            if event["id"] > workspace.last_event_id:
                workspace.last_event_id = event["id"]
                events.run_callback(
                    workspace, partial(apply_event, workspace, str(event["action"]), str(event["value"]))
                )


def apply_event(workspace: Workspace, action_id: str, value: str = "") -> None:
    """Apply the action `action_id` with `value` to `workspace`, or raise `InputError` if it is unknown.

    An action that the current state does not offer is ignored, because it comes from a view that has been replaced.
    """
    action = parse_action(action_id)
    if action in GLOBAL_ACTIONS or (not workspace.needs_data_file and action in create_task_view(workspace).actions):
        events.dispatch_event(workspace, action, value)


def sync_browser_state(workspace: Workspace, page_title: str) -> None:
    """Send the tab `page_title`, the URL and plans of `workspace` to store, and the last applied event id."""
    with workspace.lock:
        app_state, last_event_id = workspace.app_state, workspace.last_event_id
    _send_to_browser(
        {
            "page": page_title,
            "query": query_params.build_query(app_state.active_key, app_state.dataset_state),
            "plans": app_state.to_json(),
            "last_event_id": last_event_id,
            "purge_count": workspace.purge_count,
        }
    )


def _send_to_browser(data: dict[str, Any]) -> None:
    with st.container(key="keeper"):
        rendering.register_component("keeper", "state_sync.js")(key="keep", data=data)
