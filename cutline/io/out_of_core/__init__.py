"""Aggregate the rows of a lazy source into score bins inside its engine."""
