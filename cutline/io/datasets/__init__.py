"""Build a validated `Dataset` from a table and its column options."""
