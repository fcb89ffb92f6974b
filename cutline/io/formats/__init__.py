"""One module for each file format. `detection` selects the one that reads a source."""
