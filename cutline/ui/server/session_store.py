"""Store each open tab's workspace outside Streamlit's sessions, so that it survives a reload or a disconnection.

A page generates a random token when it loads, which is the only key to its workspace. Links never contain a token.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cutline.ui.state.workspace import Workspace

MAX_DISCONNECTED_SECONDS = 24 * 3600  # for a tab that lost its connection but was not closed
MAX_DISCONNECTED_BYTES = 2**31  # total file size of all disconnected sessions
MAX_DISCONNECTED_SESSIONS = 1_000


@dataclass
class SessionEntry:
    """A tab's workspace and connection status."""

    workspace: Workspace
    last_seen_at: float
    connection_count: int = 0
    closed_at: float | None = None


class SessionStore:
    """A thread-safe store of workspaces, keyed by tab token."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        """Create an empty store that measures time with `clock`.

        The default monotonic clock stops while the machine is suspended, so that time does not count towards expiry.
        """
        self._sessions: dict[str, SessionEntry] = {}
        self._clock = clock
        self._lock = threading.Lock()

    def get_workspace(self, token: str) -> Workspace | None:
        """Return the workspace for `token`, or None."""
        session = self._sessions.get(token)
        return session.workspace if session else None

    def add_workspace(self, token: str, workspace: Workspace) -> None:
        """Store `workspace` under `token`."""
        with self._lock:
            self._sessions[token] = SessionEntry(workspace, self._clock())

    def reclaim_workspace(self, token: str) -> Workspace | None:
        """Remove and return the workspace that a reloaded tab had under its previous `token`, or return None.

        If the page with that token is still open, the new tab is a duplicate of it, and gets a copy instead.
        """
        with self._lock:
            if not (session := self._sessions.get(token)):
                return None
            if session.connection_count and session.closed_at is None:
                return session.workspace.copy()
            return self._sessions.pop(token).workspace

    def update_connection_count(self, token: str, delta: int) -> None:
        """Add `delta` to the connection count of the session `token`, and update its last-seen time."""
        with self._lock:
            if session := self._sessions.get(token):
                session.connection_count, session.last_seen_at = max(0, session.connection_count + delta), self._clock()

    def mark_closed(self, token: str) -> None:
        """Record that the tab with `token` was closed."""
        if session := self._sessions.get(token):
            session.closed_at = self._clock()

    def purge_user_files(self, workspace: Workspace) -> None:
        """Release the files of `workspace`, and the data of closed sessions that hold any of the same files.

        Such a session remains when a page's reload arrives before its close notification.
        """
        files = workspace.get_user_files()
        with self._lock:
            closed_duplicates = [
                session
                for session in self._sessions.values()
                if session.closed_at is not None and session.workspace.get_user_files() & files
            ]
        for duplicate in closed_duplicates:
            duplicate.workspace.release_data()
        workspace.purge_user_files()

    def evict_expired(self, timeout_seconds: float) -> None:
        """Evict sessions closed at least `timeout_seconds` ago, and disconnected sessions that exceed a limit.

        The remaining sessions lose their cached results once they have been disconnected for `timeout_seconds`.
        """
        now, retained_bytes, evicted_workspaces = self._clock(), 0, []
        with self._lock:
            disconnected = [
                pair for pair in self._sessions.items() if not pair[1].connection_count or pair[1].closed_at is not None
            ]
            for rank, (token, session) in enumerate(sorted(disconnected, key=lambda pair: -pair[1].last_seen_at)):
                file_bytes = session.workspace.count_file_bytes()
                is_closed = session.closed_at is not None and now - session.closed_at >= timeout_seconds
                is_over_limit = rank >= MAX_DISCONNECTED_SESSIONS or (
                    retained_bytes + file_bytes > MAX_DISCONNECTED_BYTES
                    and now - session.last_seen_at >= timeout_seconds
                )
                if is_closed or is_over_limit or now - session.last_seen_at >= MAX_DISCONNECTED_SECONDS:
                    evicted_workspaces.append(self._sessions.pop(token).workspace)
                    continue
                retained_bytes += file_bytes
                if now - session.last_seen_at >= timeout_seconds:
                    session.workspace.clear_caches()
        for workspace in evicted_workspaces:
            workspace.release_data()  # Streamlit may still hold a reference to the workspace


SESSION_STORE = SessionStore()
