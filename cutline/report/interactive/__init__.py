"""The panel with the threshold slider, and the values that are precomputed for it."""
