"""The `Table` interface, which every file format implements, and views of a table."""
