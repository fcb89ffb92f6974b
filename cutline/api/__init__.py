"""The entry points of the library. They join the analysis in `study` to the presentation in `report`."""
