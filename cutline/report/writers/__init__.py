"""One module for each output format. `output` selects one and writes it atomically."""
