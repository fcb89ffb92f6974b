"""A session's state: immutable snapshots, undo history, and their encoding in the URL."""
