"""Convert the cells of one column to numbers, categories, ordinal levels or cluster identifiers."""
