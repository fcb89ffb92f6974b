"""Outcomes: how a table's columns become each row's true class and weight. There is one module for each kind."""
