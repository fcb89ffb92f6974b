"""Benchmarks of Cutline against other libraries in the same run. docs/speed.md has the method and results."""
