"""One module for each group of report sections. `outline` lists them in order."""
