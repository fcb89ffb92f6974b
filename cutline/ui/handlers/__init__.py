"""Handlers that change a session's state in response to events and uploads."""
