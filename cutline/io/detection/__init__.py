"""Infer the role of each column, and detect ambiguous input."""
