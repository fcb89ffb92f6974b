"""Translate a score expression and a rule to a program that reads the source columns."""
