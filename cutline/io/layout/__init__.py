"""Locate the data among a file's rows: separator, header, footer and summary rows."""
