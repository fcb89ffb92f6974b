"""Labels, groups, score scales and the other per-row inputs of a sweep."""
