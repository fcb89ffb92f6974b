"""The elements of a report, and the sentences and templates that all formats share."""
