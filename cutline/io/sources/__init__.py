"""Where data comes from: a file, an in-memory frame, or a lazy frame of DuckDB, Polars or Spark."""
