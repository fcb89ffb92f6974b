"""Threshold selection strategies: objectives, their parser, the search algorithms and cost trade-offs."""
