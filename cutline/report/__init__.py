"""Build report sections (sentences, tables and figures) from a study, and render them in each output format."""
