"""HTTP routes, the session store, the event channel, and the layout around every page."""
