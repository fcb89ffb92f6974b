"""Confusion counts, cost settings, and the registry of metrics that are computed from them."""
