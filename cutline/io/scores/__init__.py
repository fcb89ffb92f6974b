"""Score expressions: how a table's columns become one score for each row. There is one module for each kind."""
