"""Read a file or DataFrame as a table, infer its column roles, and load a validated dataset."""
