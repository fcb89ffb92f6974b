"""Verify that a program reproduces the decisions of its rule on the source data."""
