"""General helpers for arrays, text, numbers, caching and progress reporting."""
